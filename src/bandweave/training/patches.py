"""Sources of training patches. A seed and a step decide a batch, so a resumed run sees the same data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from bandweave.sensor import Sensor, mosaic
from bandweave.sensor.profile import band_profiles
from bandweave.simulation.pictures import log_uniform
from bandweave.simulation.random_sensors import random_layout, random_sensor
from bandweave.simulation.scenes import Synthesiser, busiest, random_crop
from bandweave.tiles import repeated

Generator = np.random.Generator
_BLAS = ThreadpoolController().select(internal_api="openblas")


class Patch(NamedTuple):
    raw: np.ndarray
    truth: np.ndarray
    """(bands, rows, columns)."""
    levels: np.ndarray
    """Each band's level in the frame that the patch stands for a part of."""
    sensor: Sensor


class Batch(NamedTuple):
    raw: torch.Tensor
    truth: torch.Tensor
    levels: torch.Tensor
    sensors: list[Sensor]


class Source(ABC):
    pixels: int | None = None
    """How many pixels make one epoch; None for an endless source."""

    @abstractmethod
    def draw(self, rng: Generator, shape: tuple[int, int]) -> Patch: ...

    def batch(self, rng: Generator, count: int, shape: tuple[int, int], device: torch.device) -> Batch:
        # NumPy's BLAS threads would go on spinning, and take the cores from the training step.
        with _BLAS.limit(limits=1):
            *arrays, sensors = zip(*(self.draw(rng, shape) for _ in range(count)), strict=True)
        raw, truth, levels = (torch.from_numpy(np.stack(a, dtype=np.float32)).to(device) for a in arrays)
        return Batch(raw, truth, levels, list(sensors))


def captured(
    rng: Generator, truth: np.ndarray, sensor: Sensor, noisy: bool, gains: np.ndarray | None = None
) -> np.ndarray:
    """The mosaic of a patch that peaks near 1, with shot noise, read noise and pixels of unequal gain.

    `gains` is how much each band was amplified to balance it, and its noise with it.
    """
    raw = mosaic(truth.transpose(1, 2, 0), sensor)
    if not noisy:
        return raw
    electrons = log_uniform(rng, 1e3, 3e5)
    read, unevenness = log_uniform(rng, 3, 30) / electrons, log_uniform(rng, 5e-4, 8e-3)
    gain = 1 if gains is None else repeated(gains[sensor.pattern], raw.shape)
    variance = np.abs(raw) * gain / electrons + (read * gain) ** 2 + (unevenness * raw) ** 2
    return raw + np.sqrt(variance) * rng.standard_normal(raw.shape, np.float32)


class SyntheticPatches(Source):
    """Synthetic scenes through one sensor or, with `random_sensors`, through new ones with its tile."""

    def __init__(self, synthesiser: Synthesiser, sensor: Sensor, *, random_sensors: bool, flaws: bool) -> None:
        self.synthesiser, self.sensor, self.flaws = synthesiser, sensor, flaws
        self.random_sensors = random_sensors
        self.profiles = band_profiles(sensor)
        self.kind: str | None = None

    def draw(self, rng: Generator, shape: tuple[int, int]) -> Patch:
        sensor, profiles = self.sensor, self.profiles
        if self.random_sensors or sensor.wavelengths is None:
            actual, described = random_sensor(rng, sensor.pattern, self._order(rng))
            sensor, profiles = described if self.random_sensors else sensor, band_profiles(actual)
        truth = self.synthesiser.scene(rng, profiles, shape, self.kind)
        truth /= truth.max()
        if self.flaws and rng.random() < 0.04:
            truth = np.minimum(truth * np.float32(rng.uniform(1.2, 3)), self._tint(rng, profiles, 0.2)[:, None, None])
        own = truth.mean((1, 2))
        elsewhere = own.mean() * self._tint(rng, profiles, rng.uniform(0, 0.4))
        levels = (own + rng.random() ** 0.5 * (elsewhere - own)) * log_uniform(rng, 0.3, 3)
        if self.flaws:
            levels = levels * np.exp(rng.normal(0, log_uniform(rng, 0.001, 0.02), len(levels)))
        raw = captured(rng, truth, sensor, self.flaws and rng.random() < 0.75, self._tint(rng, profiles, rng.random()))
        if rng.random() < 0.15:
            shadow = np.float32(log_uniform(rng, 0.05, 0.5))
            raw, truth = raw * shadow, truth * shadow
        return Patch(raw, truth, levels, sensor)

    def _tint(self, rng: Generator, profiles: np.ndarray, strength: float) -> np.ndarray:
        return profiles @ self.synthesiser.spectra.tint(rng, strength).astype(np.float32)

    def _order(self, rng: Generator) -> np.ndarray:
        """Each band's rank by wavelength."""
        bands = self.sensor.bands
        if bands == self.sensor.pattern.size:
            order = np.empty(bands, int)
            order[self.sensor.pattern] = random_layout(rng, self.sensor.period)
            return order
        return np.arange(bands) if rng.random() < 0.7 else rng.permutation(bands)


class CubePatches(Source):
    """Flipped and turned crops of cubes that are already in the sensor's bands, as (rows, columns, bands)."""

    def __init__(self, cubes: Sequence[np.ndarray], sensor: Sensor, *, flaws: bool) -> None:
        self.cubes, self.sensor, self.flaws = cubes, sensor, flaws
        self.levels = [np.maximum(np.abs(cube).mean((0, 1)), 1e-6) for cube in cubes]
        # An epoch sees each of the four quarter turns.
        self.pixels = 4 * sum(cube.shape[0] * cube.shape[1] for cube in cubes)

    def draw(self, rng: Generator, shape: tuple[int, int]) -> Patch:
        index = int(rng.integers(len(self.cubes)))
        truth = random_crop(rng, self.cubes[index], shape).transpose(2, 0, 1)
        raw = captured(rng, truth, self.sensor, self.flaws and rng.random() < 0.75)
        return Patch(raw, truth, self.levels[index], self.sensor)


class RgbPatches(Source):
    """Crops of pictures through a Bayer tile. A crop starts at any pixel, which is the paper's shift augmentation.

    With `flaws`, some are as a camera delivers them: linear light, no white balance, noise.
    """

    def __init__(
        self, photos: Sequence[np.ndarray], paintings: Sequence[np.ndarray], sensor: Sensor, *, flaws: bool
    ) -> None:
        self.photos, self.paintings, self.sensor, self.flaws = photos, paintings, sensor, flaws
        # An epoch sees each of the tile's four shifts.
        self.pixels = 4 * sum(photo.shape[0] * photo.shape[1] for photo in photos) or None
        self.means = {id(picture): picture[::4, ::4].mean((0, 1)) / 255 for picture in (*photos, *paintings)}

    def draw(self, rng: Generator, shape: tuple[int, int]) -> Patch:
        painted = not self.photos or (self.paintings and rng.random() < 0.12)
        pictures = self.paintings if painted else self.photos
        picture = pictures[int(rng.integers(len(pictures)))]
        truth = busiest([random_crop(rng, picture, shape) for _ in range(2)]).transpose(2, 0, 1) / np.float32(255)
        levels = np.maximum(self.means[id(picture)], 0.02)
        linear = self.flaws and rng.random() < 0.2
        if linear:
            gains = rng.uniform([0.35, 0.9, 0.35], 1).astype(np.float32)
            truth, levels = truth**2.2 * gains[:, None, None], (levels**2.2 + 0.03) * gains
        return Patch(captured(rng, truth, self.sensor, linear and rng.random() < 0.8), truth, levels, self.sensor)


class MixedPatches(Source):
    """Equal shares of several sources."""

    def __init__(self, *sources: Source) -> None:
        self.sources = sources

    def draw(self, rng: Generator, shape: tuple[int, int]) -> Patch:
        return self.sources[rng.integers(len(self.sources))].draw(rng, shape)
