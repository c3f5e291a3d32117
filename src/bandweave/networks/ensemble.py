"""One network run on mirrored views of a frame. Its errors differ from view to view, so their mean has less."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bandweave.networks.base import Network
from bandweave.sensor.matching import align, as_trained
from bandweave.sensor.model import Area, Sensor

# Transposed and shifted views did harm: they make layouts that real sensors, and so training, seldom have.
_FLIPS = [(), (0, 1), (0,), (1,)]


class View(NamedTuple):
    network: Network
    flips: tuple[int, ...]
    start: tuple[int, int]
    """The pixel of the flipped frame at which the network's first tile starts."""
    bands: np.ndarray
    """The network's number for each band."""


class Ensemble(Network):
    """For inference with weights that serve any layout of their tile."""

    def __init__(self, network: Network, views: int) -> None:
        super().__init__(network.pattern)
        self.network, self.flips = network, _FLIPS[:views]
        self.balances_bands = network.balances_bands
        self.views: list[View] = []
        self.reach = network.reach and network.reach + 1
        self.block_pixels = min(network.block_pixels, 32_000_000 // self.bands)

    def measure(self, frame: np.ndarray, pattern: np.ndarray) -> np.ndarray:
        return self.network.measure(frame, pattern)

    def fold(self, sensor: Sensor) -> None:
        self.known = torch.empty(1, 0)
        trained = Sensor(self.pattern)
        for flips in self.flips:
            seen = Sensor(
                np.flip(self.pattern, flips), sensor.wavelengths, fwhm=sensor.fwhm, responses=sensor.responses
            )
            alignment = align(trained, seen, by="structure" if trained.rgb_bands is None else "colour")
            assert alignment is not None
            row, column = (-shift % side for shift, side in zip(alignment.shift, trained.period, strict=True))
            view = View(copy.deepcopy(self.network), flips, (row, column), alignment.bands)
            view.network.fold(as_trained(seen, self.pattern, alignment))
            self.views.append(view)

    def estimate(self, raw: Tensor, known: Tensor) -> Tensor:
        """Two tiles on each side are left out."""
        (m, n), ones = self.pattern.shape, np.ones(self.bands, np.float32)
        _, rows, columns = raw.shape
        means = raw.new_zeros(len(raw), self.bands, rows - 4 * m, columns - 4 * n)
        cube = torch.empty_like(means[0])
        for patch, mean in zip(raw, means, strict=True):
            for network, flips, (row, column), bands in self.views:
                whole_tiles = patch.flip(flips)[row : rows - (-row % m), column : columns - (-column % n)].contiguous()
                network.write(
                    whole_tiles, ones, bands, Area(2 * m - row, 2 * n - column, *cube.shape[1:]), cube, (0, 0)
                )
                for image, target in zip(cube, mean, strict=True):
                    target.add_(image.flip(flips), alpha=1 / len(self.views))
        return means
