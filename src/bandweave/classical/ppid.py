"""Pseudo-panchromatic image difference: Mihoubi, Losson, Mathon and Macaire, IEEE TCI 2017."""

from typing import NamedTuple

import numpy as np

from bandweave.classical.taps import bilinear_taps
from bandweave.engine import Strip, StripEngine
from bandweave.parallel import kernel
from bandweave.rows import UNCACHED_VALUES, blend_row, borrowed, finish_stores, interleave, lanes
from bandweave.sensor import Sensor
from bandweave.tiles import band_peaks, to_planes, window

EDGE_FLOOR = 1 / 255
"""Differences below this share of the frame's range do not count as edges."""
_RUN_TILES = 512


class Panchromatic(NamedTuple):
    """Planes over a strip's tiles and a halo, on the scale where every band peaks at 1.

    Each row has `PanchromaticEstimator.margin` more tiles at both ends, whose values mean nothing.
    """

    balanced: np.ndarray
    image: np.ndarray
    closeness: np.ndarray
    """How smooth the frame is toward each of the 3x3 directions; 1 for the centre."""


class PanchromaticEstimator:
    """Steps 1 to 4: the mean of all bands at every pixel, refined along edges."""

    def __init__(self, pattern: np.ndarray) -> None:
        self.pattern = pattern
        self.shares = (1 / ((pattern.max() + 1) * np.bincount(pattern.ravel())))[pattern].astype(np.float32)
        self.margin = 2 if min(pattern.shape) > 1 else 3
        """The tiles of context that it uses up."""

    def __call__(self, frame: np.ndarray, peaks: np.ndarray, strip: Strip, halo: int) -> Panchromatic:
        m, n = self.pattern.shape
        planes = to_planes(
            window(frame, (m, n), strip.top, strip.rows, halo + self.margin, peaks[self.pattern]), (m, n)
        )
        image, closeness = _refine(planes, _box(planes, self.shares), n, self.margin)
        return Panchromatic(planes[:, self.margin : -self.margin], image, closeness)


class Ppid(StripEngine):
    """Each band's difference from the pseudo-panchromatic image, interpolated along edges.

    Notes
    -----
    Bands are balanced by robust maxima, which a hot pixel cannot ruin. Where bands repeat in the tile,
    each still weighs the same in the panchromatic image, and is interpolated on its own lattice.
    """

    reach = 4
    strip_pixels = 130_000

    def __init__(self, sensor: Sensor) -> None:
        super().__init__(sensor)
        self.taps = bilinear_taps(sensor.pattern)
        self.served = np.repeat(np.arange(self.taps.starts.size - 1) % sensor.pattern.size, np.diff(self.taps.starts))
        """The tile position that each tap is for."""
        self.panchromatic = PanchromaticEstimator(sensor.pattern)

    def measure(self, frame: np.ndarray) -> np.ndarray:
        return band_peaks(frame, self.sensor.pattern)

    def render_strip(self, frame: np.ndarray, statistics: np.ndarray, strip: Strip) -> None:
        balanced, image, closeness = self.panchromatic(frame, statistics, strip, 1)
        (m, n), wide = self.sensor.period, image.shape[2]
        position, down, across, direction = self.taps.sources.T
        # Where each tap's samples and edge weights lie in the flattened planes, relative to its pixel's tile.
        offsets = np.stack(
            [position * image[0].size + down * wide + across, (direction * m * n + self.served) * image[0].size]
        )
        scratch = np.zeros((n * len(strip.bands) + n + 1, max(1, _RUN_TILES // wide) * wide), np.float32)
        planes = ((balanced - image).ravel(), image, closeness.ravel(), scratch)
        taps = (self.taps.starts, offsets, self.taps.weights)
        left = 1 + self.panchromatic.margin
        _interpolate(*planes, *taps, statistics, lanes(n), left, strip.rows, strip.bands, strip.out, strip.start)


# The kernels run over each plane's rows laid end to end, so that their loops are long.


@kernel
def _run(planes: np.ndarray, n: int, y: int, x: int) -> np.ndarray:
    """The pixels from (y, x) onward, a tile apart."""
    m = planes.shape[0] // n
    return planes[y % m * n + x % n].ravel()[y // m * planes.shape[2] + x // n :]


@kernel
def _box(planes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The mean over one tile's extent around each pixel, except in the outermost tiles."""
    m, n = shares.shape
    across, smooth = np.zeros_like(planes), np.zeros_like(planes)
    size, wide = planes[0].size, planes.shape[2]
    for y in range(m):
        for x in range(n, 2 * n):
            target = _run(across, n, y, x)
            for dx in range(-(n // 2), n // 2 + 1):
                weight = shares[y, (x + dx) % n] * np.float32(0.5 if 2 * abs(dx) == n else 1)
                source = _run(planes, n, y, x + dx)
                for t in range(size - 2):
                    target[t] += weight * source[t]
    for y in range(m, 2 * m):
        for x in range(n):
            target = _run(smooth, n, y, x)
            for dy in range(-(m // 2), m // 2 + 1):
                weight = np.float32(0.5 if 2 * abs(dy) == m else 1)
                source = _run(across, n, y + dy, x)
                for t in range(size - 2 * wide):
                    target[t] += weight * source[t]
    return smooth


@kernel
def _refine(planes: np.ndarray, smooth: np.ndarray, n: int, margin: int) -> tuple[np.ndarray, np.ndarray]:
    m = planes.shape[0] // n
    rows, wide = planes.shape[1] - 2 * margin, planes.shape[2]
    count = rows * wide - 2 * margin
    image = np.zeros((m * n, rows, wide), np.float32)
    closeness = np.empty((9, m * n, rows * wide), np.float32)
    closeness[4] = 1
    total = np.empty(count, np.float32)
    floor, two = np.float32(EDGE_FLOOR), np.float32(2)
    for position in range(m * n):
        y, x = margin * m + position // n, margin * n + position % n
        correction, own = image[position].ravel()[margin:], _run(planes, n, y, x)
        total[:] = 0
        for direction in (0, 1, 2, 3, 5, 6, 7, 8):
            a, b = direction // 3 - 1, direction % 3 - 1
            weights = closeness[direction, position, margin:]
            sides = ((0, 0), (a, 0), (0, b)) if a and b else ((0, 0), (b, a), (-b, -a))
            for side in range(3):
                v, u = y + sides[side][0], x + sides[side][1]
                here, there = _run(planes, n, v, u), _run(planes, n, v + a * m, u + b * n)
                ahead, beyond = _run(planes, n, v + a, u + b), _run(planes, n, v + a + a * m, u + b + b * n)
                if side == 0:
                    for t in range(count):
                        weights[t] = floor + two * (two * abs(here[t] - there[t]) + abs(ahead[t] - beyond[t]))
                else:
                    for t in range(count):
                        weights[t] += two * abs(here[t] - there[t]) + abs(ahead[t] - beyond[t])
            mean, sample = _run(smooth, n, y + a * m, x + b * n), _run(planes, n, y + a * m, x + b * n)
            for t in range(count):
                weight = np.float32(1) / weights[t]
                weights[t] = weight
                correction[t] += weight * (mean[t] - sample[t])
                total[t] += weight
        for t in range(count):
            correction[t] = own[t] + correction[t] / total[t]
    return image, closeness


@kernel
def _interpolate(
    differences: np.ndarray,
    image: np.ndarray,
    closeness: np.ndarray,
    scratch: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    peaks: np.ndarray,
    lanes: tuple[int, ...],
    left: int,
    rows: int,
    bands: np.ndarray,
    out: np.ndarray,
    start: int,
) -> None:
    n = len(lanes)
    m, wide = image.shape[0] // n, image.shape[2]
    image, scratch, out = borrowed(image), borrowed(scratch), borrowed(out)
    step, row, total = scratch.shape[1] // wide, scratch[-n - 1 : -1].ravel(), scratch[-1]
    for first in range(0, image.shape[1] - 2, step):
        tile_rows = min(step, image.shape[1] - 2 - first)
        at, count = (first + 1) * wide + left, np.uint64(tile_rows * wide - 2 * left)
        for position in range(m * n):
            base = image[position].ravel()[at:]
            # All bands in turn, while this position's edge weights are in the cache.
            for index in range(bands.size):
                peak, line = peaks[bands[index]], scratch[index * n + position % n]
                tap, stop = starts[bands[index] * m * n + position], starts[bands[index] * m * n + position + 1]
                a, ea, wa = np.uint64(at + offsets[0, tap]), np.uint64(at + offsets[1, tap]), weights[tap]
                b, eb, wb = (
                    np.uint64(at + offsets[0, stop - 1]),
                    np.uint64(at + offsets[1, stop - 1]),
                    weights[stop - 1],
                )
                if stop - tap <= 2:
                    for t in range(count):
                        ga, gb = wa * closeness[ea + t], wb * closeness[eb + t]
                        line[t] = peak * (base[t] + (ga * differences[a + t] + gb * differences[b + t]) / (ga + gb))
                elif stop - tap == 4:
                    c, ec, wc = (
                        np.uint64(at + offsets[0, tap + 1]),
                        np.uint64(at + offsets[1, tap + 1]),
                        weights[tap + 1],
                    )
                    d, ed, wd = (
                        np.uint64(at + offsets[0, tap + 2]),
                        np.uint64(at + offsets[1, tap + 2]),
                        weights[tap + 2],
                    )
                    for t in range(count):
                        ga, gb = wa * closeness[ea + t], wb * closeness[eb + t]
                        gc, gd = wc * closeness[ec + t], wd * closeness[ed + t]
                        upper = ga * differences[a + t] + gb * differences[b + t]
                        lower = gc * differences[c + t] + gd * differences[d + t]
                        line[t] = peak * (base[t] + (upper + lower) / (ga + gb + gc + gd))
                else:
                    line[:] = 0
                    total[:] = 0
                    for other in range(tap, stop):
                        c, ec = np.uint64(at + offsets[0, other]), np.uint64(at + offsets[1, other])
                        for t in range(count):
                            line[t] += weights[other] * closeness[ec + t] * differences[c + t]
                            total[t] += weights[other] * closeness[ec + t]
                    for t in range(count):
                        line[t] = peak * (base[t] + line[t] / total[t])
            for index in range(bands.size if position % n == n - 1 else 0):
                interleave(scratch[index * n : index * n + n], lanes, row[: np.intp(count) * n])
                for y in range(first * m + position // n, min((first + tile_rows) * m, rows), m):
                    done = row[(y // m - first) * wide * n :]
                    blend_row(out[index, start + y], done, done, np.float32(0), out.size > UNCACHED_VALUES)
    finish_stores()
