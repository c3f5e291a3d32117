"""The step after `extrapolation`, in which the bands at each pixel correct each other."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bandweave.networks.base import band_map, convolution
from bandweave.networks.tile_layers import from_tiles
from bandweave.networks.weave.band_prior import ROUGHNESS_LEVELS, mixing_matrices
from bandweave.networks.weave.design import LEAST_COLOUR, MIXING_GAIN, OUTPUT_BASIS, WIDE_TAPS
from bandweave.networks.weave.extrapolation import extrapolate


class Matrices(NamedTuple):
    """For each of N sensors, (N, positions, positions)."""

    mixing: Tensor
    pinning: Tensor
    """Column p says how each position's band follows the band at position p."""


class Mixing(nn.Module):
    """Each band is extrapolated from samples of its own, so its errors are its own too, and roughen the spectrum.

    A scene's spectra may be rough as well, but then alike over an area. So only a pixel's departure from the colour w
    of the wide area around it is smoothed. With Y the brightness, and p the pixel's position in the tile:

        scale = |w| + 0.1,    o = mixing (cube - w Y) / scale,    cube += strength scale (o - pinning[:, p] o[p])

    The last term undoes the change at the measured band, and so draws the bands near it toward the sample.
    Both matrices are made from the sensor's curves. The trunk gives each pixel's strength.
    """

    def __init__(self, period: tuple[int, int], width: int) -> None:
        super().__init__()
        self.period, positions = period, period[0] * period[1]
        # Both start as the weakest smoothing alone.
        self.smoothings, self.pinnings = (
            nn.Parameter(torch.eye(len(ROUGHNESS_LEVELS))[0] / MIXING_GAIN) for _ in range(2)
        )
        self.between_bases = nn.Parameter(torch.zeros(OUTPUT_BASIS, OUTPUT_BASIS))
        self.strength_last = convolution(width, positions, 1, gain=0)
        self.tile: Tensor
        self.register_buffer("tile", torch.arange(positions).view(period), persistent=False)

    def matrices(self, priors: Tensor, basis: Tensor) -> Matrices:
        return Matrices(*mixing_matrices(priors, basis, self.smoothings, self.pinnings, self.between_bases))

    def forward(self, cube: Tensor, brightness: Tensor, colour: Tensor, strength: Tensor, matrices: Matrices) -> Tensor:
        """`cube` is (N, positions, rows, columns), and `brightness` the same with one channel.

        The wide `colour` and the `strength` are at tile resolution, with one more tile on each side.
        """
        (m, n), (count, _, _, columns) = self.period, cube.shape
        slopes = functional.pad(colour.permute(0, 3, 1, 2)[:, None], (0, 0, 0, 0, 0, 0, 0, 1))
        colour = extrapolate(torch.ones_like(brightness), slopes, self.period)
        scale = colour.abs() + LEAST_COLOUR
        departure = torch.addcmul(cube, colour, brightness, value=-1) / scale
        change = (matrices.mixing.expand(count, -1, -1) @ departure.flatten(2)).view_as(cube)
        at_sample = change.gather(1, band_map(self.tile, cube).expand_as(brightness))
        pinning = matrices.pinning.unflatten(2, (1, m, n)).repeat(1, 1, 1, 1, columns // n)
        change = change - (pinning * at_sample.unflatten(2, (-1, m))).flatten(2, 3)
        strength = from_tiles(strength.permute(0, 3, 1, 2)[:, None, :, 1:-1, 1:-1], self.period)
        return torch.addcmul(cube, change, scale * strength)


def wide_colour(colour: Tensor, level: Tensor) -> Tensor:
    """The mean of the colour around each tile, in which bright tiles count more."""
    # By slices, since CUDA rounds a convolution's inputs, and cannot record copying a kernel from the host.
    reach = len(WIDE_TAPS) // 2
    sums = functional.pad(torch.cat([colour * level, level], 3), (0, 0, reach, reach, reach, reach))
    for axis in (1, 2):
        parts = [tap * sums.narrow(axis, start, colour.shape[axis]) for start, tap in enumerate(WIDE_TAPS) if tap]
        sums = sum(parts[1:], parts[0])
    return sums[..., :-1] / sums[..., -1:]
