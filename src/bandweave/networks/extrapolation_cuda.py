"""`extrapolation.extrapolate_into` as a Triton kernel. Importing this needs Triton, which comes with CUDA PyTorch."""

from typing import no_type_check

import triton
import triton.language as tl
from torch import Tensor

_COLUMNS = 256


def extrapolate_into(
    guides: Tensor,
    lines: Tensor,
    samples: Tensor,
    positions: Tensor,
    gains: Tensor,
    period: tuple[int, int],
    corner: tuple[int, int],
    out: Tensor,
) -> None:
    """Fill `out` with the chosen positions' images from `corner` on, times their gains and with the samples kept."""
    strides = (*guides.stride()[:2], *lines.stride()[:3], samples.stride(0), *out.stride()[:2])
    grid = (triton.cdiv(out.shape[1], period[0]) + 2, triton.cdiv(out.shape[2], _COLUMNS))
    sizes = (*out.shape[1:], len(positions), len(guides), *period, _COLUMNS)
    _kernel[grid](guides, lines, samples, positions, gains, out, *strides, *corner, *sizes)


@triton.jit
@no_type_check
def _kernel(
    guides,
    lines,
    samples,
    positions,
    gains,
    out,
    guide_step,
    guide_row,
    term_step,
    position_step,
    line_row,
    sample_row,
    out_step,
    out_row,
    top,
    left,
    height,
    width,
    bands: tl.constexpr,
    rank: tl.constexpr,
    m: tl.constexpr,
    n: tl.constexpr,
    columns: tl.constexpr,
):
    """Each program takes the rows between two rows of a position's samples, so that it loads their lines once."""
    cell, across = top // m + tl.program_id(0), tl.program_id(1) * columns + tl.arange(0, columns)
    x = left + tl.minimum(across, width - 1)
    for index in range(bands):
        position, gain = tl.load(positions + index).to(tl.int32), tl.load(gains + index)
        first, over = (cell - 1) * m + position // n, x + n - position % n
        if (first + m > top) & (first < top + height):
            right = (over % n).to(tl.float32) / n
            corner = lines + position * position_step + cell * line_row + over // n
            uppers, lowers = (), ()
            for term in tl.static_range(rank + 1):
                at = corner + term * term_step
                uppers += (tl.load(at) * (1 - right) + tl.load(at + 1) * right,)
                lowers += (tl.load(at + line_row) * (1 - right) + tl.load(at + line_row + 1) * right,)
            for step in tl.static_range(m):
                y = tl.minimum(tl.maximum(first + step, top), top + height - 1)
                upper, lower = uppers[rank], lowers[rank]
                for term in tl.static_range(rank):
                    guide = tl.load(guides + term * guide_step + y * guide_row + x)
                    upper += uppers[term] * guide
                    lower += lowers[term] * guide
                value = upper + (step / m) * (lower - upper)
                if step == 0:
                    value = tl.where(over % n == 0, tl.load(samples + y * sample_row + x), value)
                target = out + tl.cast(index, tl.int64) * out_step + (y - top).to(tl.int64) * out_row + across
                tl.store(target, value * gain, (across < width) & (y == first + step))
