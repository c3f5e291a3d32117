"""One network run on several views of a frame. Its errors differ from view to view, so their mean has less."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bandweave.networks.base import Network
from bandweave.sensor.matching import align, as_trained
from bandweave.sensor.model import Area, Sensor

# The axes to reverse, whether to transpose, and how far to move the tiles' borders, in tiles.
_VIEWS = [((), False, 0, 0), ((0, 1), False, 0.5, 0.5), ((0,), True, 0, 0.5), ((1,), True, 0.5, 0)]


class View(NamedTuple):
    flips: tuple[int, ...]
    transposed: bool
    start: tuple[int, int]
    """The pixel of the turned frame at which the network's first tile starts."""
    bands: np.ndarray
    """The network's number for each band."""
    sensor: Sensor


class Ensemble(Network):
    """For inference with weights that serve any layout of their tile."""

    def __init__(self, network: Network, views: int) -> None:
        super().__init__(network.pattern)
        self.members = nn.ModuleList([network])
        self.count = views
        self.views: list[View] = []
        self.reach = network.reach and network.reach + 1
        self.block_pixels = min(network.block_pixels, 16_000_000 // self.bands)

    def fold(self, sensor: Sensor) -> None:
        trained, (m, n) = Sensor(self.pattern), self.pattern.shape
        self.members.extend(copy.deepcopy(self.members[0]) for _ in range(self.count - 1))
        for member, (flips, transposed, down, across) in zip(self._networks, _VIEWS, strict=False):
            transposed = transposed and m == n
            turned = np.flip(self.pattern, flips).T if transposed else np.flip(self.pattern, flips)
            # Where bands repeat, only some starts give the trained tile.
            wanted = (int(down * m), int(across * n))
            for start in (wanted, *np.ndindex(m, n)):
                seen = Sensor(turned, sensor.wavelengths, fwhm=sensor.fwhm, responses=sensor.responses).shifted(*start)
                alignment = align(trained, seen, by="structure" if trained.rgb_bands is None else "colour")
                if alignment and alignment.shift == (0, 0):
                    break
            assert alignment is not None
            self.views.append(
                View(
                    flips, transposed, (start[0], start[1]), alignment.bands, as_trained(seen, self.pattern, alignment)
                )
            )
            member.fold(self.views[-1].sensor)

    def estimate(self, raw: Tensor, sensors: Sequence[Sensor]) -> Tensor:
        """Two tiles on each side are left out."""
        (m, n), ones = self.pattern.shape, np.ones(self.bands, np.float32)
        total = raw.new_zeros(len(raw), self.bands, raw.shape[1] - 4 * m, raw.shape[2] - 4 * n)
        memory = torch.empty_like(total[0]).flatten()
        for patch, mean in zip(raw, total, strict=True):
            for member, (flips, transposed, (row, column), bands, sensor) in zip(
                self._networks, self.views, strict=True
            ):
                turned = patch.flip(flips).T if transposed else patch.flip(flips)
                rows, columns = turned.shape
                whole_tiles = turned[row : rows - (-row % m), column : columns - (-column % n)].contiguous()
                part = Area(2 * m - row, 2 * n - column, rows - 4 * m, columns - 4 * n)
                cube = memory.view(self.bands, *part[2:])
                member.write(whole_tiles, sensor, ones, bands, part, cube, (0, 0))
                for image, target in zip(cube, mean, strict=True):
                    target.add_((image.T if transposed else image).flip(flips), alpha=1 / self.count)
        return total

    @property
    def _networks(self) -> list[Network]:
        return [member for member in self.members if isinstance(member, Network)]
