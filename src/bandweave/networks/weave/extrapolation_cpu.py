"""The kernels of `extrapolation` for the CPU: the step itself, and its gradient."""

import numpy as np

from bandweave._kernels.compiling import helper, kernel, vector_kernel
from bandweave._kernels.memory import flat_memory
from bandweave._kernels.rows import UNCACHED_VALUES, copy_run, widen
from bandweave._kernels.vectors import (
    LINE,
    WHOLE_LINE,
    Vector,
    filled,
    finish_stores,
    lanes,
    load,
    prefetch,
    store,
    widened,
)
from bandweave.sensor.model import Area

_ONE = lanes(1)


def extrapolate_into(
    guides: np.ndarray,
    lines: np.ndarray,
    samples: np.ndarray,
    inset: int,
    period: tuple[int, int],
    part: Area,
    positions: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write a part of the chosen positions' images, times their gains, into `out`, whose rows are contiguous.

    `guides` is (R, rows, columns), and `lines` (tile rows + 3, R + 1, positions, tile columns), whose last row is only
    room for vectors to run into. There are more than 16 tile columns, and the part leaves out the first and the last.
    `samples` are written back unless there are none. They lie as the guides do, without the first `inset` columns.
    """
    n = period[1]
    assert lines.shape[3] > LINE and n <= part.column <= guides.shape[2] - n - part.width
    memory, (band_step, out_row, _) = flat_memory(out)
    row, stream = np.empty(guides.shape[2], np.float32), memory.size > UNCACHED_VALUES
    sizes = vector_sizes(period)
    _extrapolate(
        guides, lines, samples, inset, positions, gains, *sizes, *part, memory, band_step, out_row, row, stream
    )


def vector_sizes(period: tuple[int, int]) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    """The tile's height and width, and the most pixels that a cache line of tiles holds, as a power of two."""
    m, n = period
    return m, lanes(n), lanes(LINE << (n.bit_length() - 1))


@helper
def _spread(
    lines: np.ndarray,
    at: int,
    row_step: int,
    upper: np.float32,
    lower: np.float32,
    width: tuple[int, ...],
    size: tuple[int, ...],
) -> Vector:
    """One term of a vector's count of tiles, from two rows of samples with these weights."""
    left = upper * load(lines, at, WHOLE_LINE) + lower * load(lines, at + row_step, WHOLE_LINE)
    right = upper * load(lines, at + 1, WHOLE_LINE) + lower * load(lines, at + row_step + 1, WHOLE_LINE)
    return widened(left, right, width, size)


@helper
def extrapolate_row(
    guides: np.ndarray,
    lines: np.ndarray,
    position: int,
    gain: np.float32,
    y: int,
    left: int,
    width: int,
    m: int,
    tile_width: tuple[int, ...],
    pixels: tuple[int, ...],
    done: np.ndarray,
    to: int,
) -> None:
    """A run of one position's image, into a row of `done` that starts at `to` and is as long as the guides' are."""
    n, rank, tiles, length = len(tile_width), lines.shape[1] - 1, lines.shape[3], guides.shape[2]
    term_step, guide_step = lines.shape[2] * tiles, guides.shape[1] * length
    row_step, column = (rank + 1) * term_step, position % n
    cell, phase = divmod(y + m - position // n, m)
    lower = gain * np.float32(phase) / np.float32(m)
    upper, last = gain - lower, (length - column - len(pixels)) // n
    for start in range((left - column) // n, (left + width - column + n - 1) // n, len(pixels) // n):
        t = start if start < last else last
        at, x = cell * row_step + position * tiles + t, t * n + column
        # The rows of samples are too short for the processor to foresee.
        prefetch(lines, at + row_step + tiles + phase % (rank + 1) * term_step)
        total = _spread(lines, at + rank * term_step, row_step, upper, lower, tile_width, pixels)
        for r in range(rank):
            slope = _spread(lines, at + r * term_step, row_step, upper, lower, tile_width, pixels)
            total += slope * load(guides, r * guide_step + y * length + x, pixels)
        store(done, to + x, total)


@helper
def keep_samples(
    samples: np.ndarray,
    inset: int,
    position: int,
    gain: np.float32,
    y: int,
    left: int,
    width: int,
    m: int,
    n: int,
    done: np.ndarray,
    to: int,
) -> None:
    """Write any of the position's samples into the run that `extrapolate_row` gave."""
    if samples.size and y % m == position // n:
        for x in range(left + (position - left) % n, left + width, n):
            store(done, to + x, filled(gain * samples[np.uint64(y), np.uint64(x - inset)], _ONE))


@vector_kernel
def _extrapolate(
    guides: np.ndarray,
    lines: np.ndarray,
    samples: np.ndarray,
    inset: int,
    positions: np.ndarray,
    gains: np.ndarray,
    m: int,
    tile_width: tuple[int, ...],
    pixels: tuple[int, ...],
    top: int,
    left: int,
    height: int,
    width: int,
    out: np.ndarray,
    band_step: int,
    out_row: int,
    done: np.ndarray,
    stream: bool,
) -> None:
    n = len(tile_width)
    for cell in range(len(lines) - 2):
        for index in range(positions.size):
            position, gain = positions[index], gains[index]
            first = position // n + (cell - 1) * m
            for y in range(first, first + m):
                if top <= y < top + height:
                    extrapolate_row(guides, lines, position, gain, y, left, width, m, tile_width, pixels, done, 0)
                    keep_samples(samples, inset, position, gain, y, left, width, m, n, done, 0)
                    copy_run(done, left, out, index * band_step + (y - top) * out_row, width, stream)
    finish_stores()


@kernel
def add_gradients(
    gradient: np.ndarray,
    guides: np.ndarray,
    lines: np.ndarray,
    by_guides: np.ndarray,
    by_lines: np.ndarray,
    lanes: tuple[int, ...],
) -> None:
    """For one patch, with the shapes that `extrapolation` states."""
    n = len(lanes)
    m = lines.shape[1] // n
    rank, rows, width = guides.shape
    tiles = lines.shape[3]
    # Each term's rows of samples are widened end to end, so that the loops are long.
    wide = np.empty(lines.shape[2] * tiles * n, np.float32)
    by_wide = np.empty_like(wide)
    ones = np.ones((rows, width), np.float32)
    unused = np.zeros((rows, width), np.float32)
    for position in range(m * n):
        row, column = divmod(position, n)
        for term in range(rank + 1):
            guide, by_guide = (guides[term], by_guides[term]) if term < rank else (ones, unused)
            widen(lines[term, position].ravel(), (0,), lanes, wide)
            by_wide[:] = 0
            for y in range(rows):
                cell, phase = divmod(y + m - row, m)
                below = np.float32(phase / m)
                upper = np.uint64(cell * tiles * n + n - column)
                lower = upper + np.uint64(tiles * n)
                for x in range(np.uint64(width)):
                    by_guide[y, x] += gradient[position, y, x] * (
                        wide[upper + x] + below * (wide[lower + x] - wide[upper + x])
                    )
                for x in range(np.uint64(width)):
                    by_wide[upper + x] += (np.float32(1) - below) * gradient[position, y, x] * guide[y, x]
                for x in range(np.uint64(width)):
                    by_wide[lower + x] += below * gradient[position, y, x] * guide[y, x]
            by_line = by_lines[term, position].ravel()
            for t in range(by_line.size - 1):
                for j in range(n):
                    by_line[t] += by_wide[t * n + j] * np.float32(1 - j / n)
            for t in range(by_line.size - 1):
                for j in range(n):
                    by_line[t + 1] += by_wide[t * n + j] * np.float32(j / n)
