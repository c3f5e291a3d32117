"""Weighted bilinear interpolation (WB): Brauers and Aach, "A color filter array based multispectral camera", 2006."""

from typing import Any

import numpy as np

from bandweave.classical.taps import band_lattice, bilinear_taps, interpolate_band
from bandweave.engine import Strip, StripEngine
from bandweave.parallel import kernel
from bandweave.rows import UNCACHED_VALUES, blend_row, borrowed, finish_stores, lanes, widen
from bandweave.sensor import Sensor
from bandweave.tiles import to_planes, window


class Bilinear(StripEngine):
    """Each band from its own samples, under the tent (1 - |i|/m)(1 - |j|/n).

    Notes
    -----
    A band that repeats in the tile uses the tent of its own lattice. One with an irregular layout uses the
    tile's tent, normalised, and keeps its samples. Borders repeat the nearest sample of the same position.
    """

    strip_pixels = 600_000

    def __init__(self, sensor: Sensor) -> None:
        super().__init__(sensor)
        lattices = [band_lattice(sensor.pattern, band) for band in range(sensor.bands)]
        self.single = np.bincount(sensor.pattern.ravel()) == 1
        self.origins = np.array([lattice[:2] if lattice else (0, 0) for lattice in lattices])
        self.taps = None if self.single.all() else bilinear_taps(sensor.pattern)

    def render_strip(self, frame: np.ndarray, statistics: Any, strip: Strip) -> None:
        period = self.sensor.period
        padded = window(frame, period, strip.top, strip.rows, 1)
        if self.taps is not None:
            planes = to_planes(padded, period)
            for band, image in zip(strip.bands, strip.target, strict=True):
                if not self.single[band]:
                    interpolate_band(planes, self.taps, band, lanes(period[1]), image)
        outputs = np.flatnonzero(self.single[strip.bands])
        origins = self.origins[strip.bands]
        lines = np.empty((2, padded.shape[1]), np.float32)
        _separable(padded, lines, origins, outputs, period[0], lanes(period[1]), strip.out, strip.start, strip.rows)


@kernel
def _separable(
    padded: np.ndarray,
    lines: np.ndarray,
    origins: np.ndarray,
    outputs: np.ndarray,
    m: int,
    lanes: tuple[int, ...],
    out: np.ndarray,
    start: int,
    rows: int,
) -> None:
    """Bands with one sample a tile: widen each row of samples once, then blend pairs of them."""
    n = len(lanes)
    padded, lines, out = borrowed(padded), borrowed(lines), borrowed(out)
    for index in outputs:
        row, column = origins[index]
        widen(padded[row, column:], lanes, lanes, lines[0])
        for cell in range(padded.shape[0] // m - 1):
            widen(padded[row + (cell + 1) * m, column:], lanes, lanes, lines[(cell + 1) % 2])
            above, below = lines[cell % 2, n - column :], lines[(cell + 1) % 2, n - column :]
            first = row + (cell - 1) * m
            for y in range(max(first, 0), min(first + m, rows)):
                blend_row(out[index, start + y], above, below, np.float32((y - first) / m), out.size > UNCACHED_VALUES)
    finish_stores()
