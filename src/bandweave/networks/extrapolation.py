"""The last step of `weave`: every band from its own samples, each extrapolated along shared guide images.

    band(p) = sum over the four nearest samples s of tent(p - s) (offset(s) + sum_r slope_r(s) guide_r(p))

`guides` is (N, R, rows, columns). `lines` is (N, R + 1, positions, tile rows + 2, tile columns + 2): each
sample's R slopes and its offset, with one tile of halo. The result is (N, positions, rows, columns).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bandweave.parallel import kernel
from bandweave.rows import UNCACHED_VALUES, blend_row, borrowed, widen
from bandweave.vectors import finish_stores, lanes


def extrapolate(guides: Tensor, lines: Tensor, period: tuple[int, int]) -> Tensor:
    if guides.device.type == "cpu":
        return _Fused.apply(guides.contiguous(), lines.contiguous(), period)
    return extrapolate_unfused(guides, lines, period)


def extrapolate_unfused(guides: Tensor, lines: Tensor, period: tuple[int, int]) -> Tensor:
    """The definition, in operations that run on any device."""
    m, n = period
    position = torch.arange(m * n, device=guides.device)
    across, down = _tents(position % n, n), _tents(position // n, m)
    rows, columns = lines.shape[-2] - 2, lines.shape[-1] - 2
    cube = None
    for term, line in enumerate(lines.unbind(1)):
        wide = _total(line[..., x : x + columns, None] * across[:, x, None, None] for x in range(3)).flatten(3)
        spread = _total(wide[:, :, y : y + rows, None] * down[:, y, None, :, None] for y in range(3)).flatten(2, 3)
        spread = spread * guides[:, term, None] if term < guides.shape[1] else spread
        cube = spread if cube is None else cube + spread
    assert cube is not None
    return cube


def _tents(phases: Tensor, period: int) -> Tensor:
    """(positions, 3, period): along one axis, the weight in a tile of the samples before it, in it and after it."""
    steps = torch.arange(max(period, 3), device=phases.device)
    distance = phases[:, None, None] + (steps[:3, None] - 1) * period - steps[:period]
    return (1 - distance.abs() / period).clamp(min=0)


def _total(terms: Iterator[Tensor]) -> Tensor:
    return sum(terms, next(terms))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, guides: Tensor, lines: Tensor, period: tuple[int, int]) -> Tensor:
        context.save_for_backward(guides, lines)
        context.period = period
        positions = np.arange(lines.shape[2])
        gains = np.ones(positions.size, np.float32)
        out = guides.new_empty(len(guides), positions.size, *guides.shape[-2:])
        for guide, line, cube in zip(guides.detach().numpy(), lines.detach().numpy(), out.numpy(), strict=True):
            whole, shapes = (0, 0, cube.shape[1], cube.shape[2]), (lanes(period[1]), lanes(len(guide)))
            extrapolate_into(
                guide, line, None, positions, gains, *shapes, whole, cube, (0, 0), scratch_for(line, period)
            )
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        guides, lines = (tensor.detach() for tensor in context.saved_tensors)
        by_guides, by_lines = torch.zeros_like(guides), torch.zeros_like(lines)
        arrays = [tensor.numpy() for tensor in (gradient.contiguous(), guides, lines, by_guides, by_lines)]
        for by_cube, guide, line, by_guide, by_line in zip(*arrays, strict=True):
            _adjoint(by_cube, guide, line, by_guide, by_line, lanes(context.period[1]))
        return by_guides, by_lines, None


def scratch_for(lines: np.ndarray, period: tuple[int, int]) -> np.ndarray:
    """Two widened rows of each position's lines, and one row of output."""
    return np.empty((lines.shape[1] + 1, 2, len(lines), lines.shape[3] * period[1]), np.float32)


@kernel
def extrapolate_into(
    guides: np.ndarray,
    lines: np.ndarray,
    samples: np.ndarray | None,
    positions: np.ndarray,
    gains: np.ndarray,
    lanes: tuple[int, ...],
    ranks: tuple[int, ...],
    part: tuple[int, int, int, int],
    out: np.ndarray,
    corner: tuple[int, int],
    scratch: np.ndarray,
) -> None:
    """Write a part of one patch's chosen positions, times their gains, into `out` at `corner`.

    With `samples`, the measured values are written back. `scratch` comes from `scratch_for`.
    """
    n, rank = len(lanes), len(ranks)
    m = lines.shape[1] // n
    top, left, height, width = part
    lines, wide, out = borrowed(lines), borrowed(scratch), borrowed(out)
    target = wide[-1, 0, 0]
    # Unsigned indices spare the loop a test for negative ones.
    from_guide = np.uint64(left)
    for cell in range(top // m - 1, (top + height - 1) // m + 2):
        for index in range(positions.size):
            row, column = divmod(positions[index], n)
            above, under, gain = wide[index, cell % 2], wide[index, (cell + 1) % 2], gains[index]
            for term in range(rank + 1):
                widen(lines[term, positions[index], cell + 1], (0,), lanes, under[term])
            first, from_wide = row + (cell - 1) * m, np.uint64(n - column + left)
            for y in range(max(first, top), min(first + m, top + height)):
                below = np.float32((y - first) / m)
                for x in range(np.uint64(width)):
                    upper, lower = above[rank, from_wide + x], under[rank, from_wide + x]
                    for r in range(rank):
                        guide = guides[r, y, from_guide + x]
                        upper += above[r, from_wide + x] * guide
                        lower += under[r, from_wide + x] * guide
                    target[x] = gain * (upper + below * (lower - upper))
                if samples is not None and y == first:
                    for at in range((column - left) % n, width, n):
                        target[at] = gain * samples[y, left + at]
                done = out[index, corner[0] + y - top, corner[1] : corner[1] + width]
                blend_row(done, target, target, np.float32(0), out.size > UNCACHED_VALUES)
    finish_stores()


@kernel
def _adjoint(
    gradient: np.ndarray,
    guides: np.ndarray,
    lines: np.ndarray,
    by_guides: np.ndarray,
    by_lines: np.ndarray,
    lanes: tuple[int, ...],
) -> None:
    """Add the gradients of `extrapolate_into`'s inputs."""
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
