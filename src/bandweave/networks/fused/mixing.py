"""The twin of `networks.weave.mixing`. It extrapolates and mixes one row at a time, which then stays in the cache."""

from typing import NamedTuple

import numpy as np

from bandweave._kernels.compiling import helper, vector_kernel
from bandweave._kernels.memory import flat_memory, recycled_floats
from bandweave._kernels.products import PANEL, WHOLE_PANEL
from bandweave._kernels.rows import UNCACHED_VALUES, copy_run
from bandweave._kernels.vectors import BLOCK_ROWS, Vector, block_sums, filled, finish_stores, load, store
from bandweave._support.arithmetic import round_up
from bandweave.networks.fused.filters import each_alike
from bandweave.networks.fused.grid import Grid
from bandweave.networks.weave.design import LEAST_COLOUR, WIDE_TAPS
from bandweave.networks.weave.extrapolation_cpu import extrapolate_row, keep_samples, vector_sizes
from bandweave.sensor.model import Area


class _Tables(NamedTuple):
    """A run holds a number for each column of a panel that starts at any place of the tile."""

    mixing: np.ndarray
    """(positions and a few more, positions)."""
    pinning: np.ndarray
    """(the tile's rows, positions, run)."""
    columns: np.ndarray
    """(the tile's columns, run): 1 where a pixel lies in that column."""


class _Scratch(NamedTuple):
    """The first three hold one image row for each position, and the last two one panel."""

    cube: np.ndarray
    colours: np.ndarray
    done: np.ndarray
    departures: np.ndarray
    changes: np.ndarray


class Factors(NamedTuple):
    """Of a run of tile rows. The wide `colour` lies as `lines` of one term, and `strength` as a guide."""

    guides: np.ndarray
    lines: np.ndarray
    colour: np.ndarray
    strength: np.ndarray


class FusedMixing:
    def __init__(self, mixing: np.ndarray, pinning: np.ndarray, period: tuple[int, int]) -> None:
        (m, n), positions = period, len(mixing)
        self.period, phases = period, np.arange(n + PANEL) % n
        self.tables = _Tables(
            np.pad(mixing, ((0, round_up(positions, BLOCK_ROWS) - positions), (0, 0))),
            pinning.reshape(positions, m, n).swapaxes(0, 1).take(phases, 2),
            np.eye(n, dtype=np.float32).take(phases, 1),
        )
        taps = np.array(WIDE_TAPS)
        self.down, self.across = each_alike(taps[:, None], positions + 1), each_alike(taps[None], positions + 1)

    def wide_colour(self, grid: Grid, colour: np.ndarray, level: np.ndarray) -> np.ndarray:
        """Planes. Their margin is zero, and is room for vectors to run into."""
        weighted = recycled_floats(len(colour), colour.shape[1] + 1, colour.shape[2])
        np.multiply(colour, level, out=weighted[:, :-1])
        weighted[:, -1:] = level
        sums = self.across.wide(grid, self.down.wide(grid, weighted))
        return np.divide(sums[:, :-1], np.maximum(sums[:, -1:], 1e-30), out=recycled_floats(*colour.shape))

    def write(
        self,
        factors: Factors,
        samples: np.ndarray,
        inset: int,
        part: Area,
        positions: np.ndarray,
        gains: np.ndarray,
        out: np.ndarray,
    ) -> None:
        """As `extrapolate_into`, with the mixing."""
        memory, (band_step, out_row, _) = flat_memory(out)
        count, length = factors.lines.shape[2], factors.guides.shape[2]
        cube, colours = recycled_floats(2, count, length)
        # Panels run past the part, and must find ordinary numbers there.
        cube[:] = colours[:] = 0
        departures, changes = recycled_floats(2, len(self.tables.mixing), PANEL)
        scratch = _Scratch(cube, colours, recycled_floats(len(positions), length), departures, changes)
        sizes, stream = vector_sizes(self.period), memory.size > UNCACHED_VALUES
        wanted = (samples, inset, positions, gains, *sizes, *part)
        _mix(factors, self.tables, scratch, *wanted, memory, band_step, out_row, stream)


@vector_kernel
def _mix(
    factors: Factors,
    tables: _Tables,
    scratch: _Scratch,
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
    stream: bool,
) -> None:
    (guides, lines, colour, strength), (mixing, pinning, columns) = factors, tables
    cube, colours, done, departures, changes = scratch
    n, (count, length), run, one = len(tile_width), cube.shape, columns.shape[1], np.float32(1)
    for y in range(top, top + height):
        for position in range(count):
            at = position * length
            extrapolate_row(guides, lines, position, one, y, left, width, m, tile_width, pixels, cube, at)
            extrapolate_row(guides, colour, position, one, y, left, width, m, tile_width, pixels, colours, at)
        for start in range(left // PANEL * PANEL, left + width, PANEL):
            x = start if start < length - PANEL else length - PANEL
            _change(load(guides, y * length + x, WHOLE_PANEL), cube, colours, x, mixing, departures, changes)
            at_sample, local = filled(0, WHOLE_PANEL), load(strength, y * length + x, WHOLE_PANEL)
            for column in range(n):
                change = load(changes, (y % m * n + column) * PANEL, WHOLE_PANEL)
                at_sample += change * load(columns, column * run + x % n, WHOLE_PANEL)
            for index in range(positions.size):
                position = positions[index]
                follows = load(pinning, (y % m * count + position) * run + x % n, WHOLE_PANEL)
                change = load(changes, position * PANEL, WHOLE_PANEL) - follows * at_sample
                scale = abs(load(colours, position * length + x, WHOLE_PANEL)) + LEAST_COLOUR
                mixed = load(cube, position * length + x, WHOLE_PANEL) + local * scale * change
                store(done, index * length + x, gains[index] * mixed)
        for index in range(positions.size):
            keep_samples(samples, inset, positions[index], gains[index], y, left, width, m, n, done, index * length)
            copy_run(done, index * length + left, out, index * band_step + (y - top) * out_row, width, stream)
    finish_stores()


@helper
def _change(
    brightness: Vector,
    cube: np.ndarray,
    colours: np.ndarray,
    x: int,
    mixing: np.ndarray,
    departures: np.ndarray,
    changes: np.ndarray,
) -> None:
    """For the panel of pixels from `x`."""
    count, length = cube.shape
    for position in range(count):
        colour = load(colours, position * length + x, WHOLE_PANEL)
        departure = load(cube, position * length + x, WHOLE_PANEL) - colour * brightness
        store(departures, position * PANEL, departure / (abs(colour) + LEAST_COLOUR))
    for row in range(0, len(mixing), BLOCK_ROWS):
        to = row * PANEL
        for sums in block_sums(mixing, row * count, (count, 1), departures, 0, count, WHOLE_PANEL, (0, 0)):
            store(changes, to, sums)
            to += PANEL
