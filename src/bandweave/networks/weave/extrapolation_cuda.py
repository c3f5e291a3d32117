"""`extrapolation` as a Triton kernel. Importing this needs Triton, which comes with CUDA PyTorch."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from bandweave.sensor.model import Area

_COLUMNS = 256


def extrapolated(guides: Tensor, lines: Tensor, period: tuple[int, int]) -> Tensor:
    """As `extrapolate`, without gradients."""
    (m, n), positions = period, np.arange(lines.shape[2])
    out, whole = guides.new_empty(len(guides), positions.size, *guides.shape[2:]), Area(m, n, *guides.shape[2:])
    for guide, line, cube in zip(guides, lines, out, strict=True):
        write_cube(guide, line, None, positions, np.ones(positions.size), period, whole, cube)
    return out


def write_cube(
    guides: Tensor,
    lines: Tensor,
    raw: Tensor | None,
    positions: np.ndarray,
    gains: np.ndarray,
    period: tuple[int, int],
    part: Area,
    out: Tensor,
) -> None:
    """Fill `out` with a part of the chosen positions' images, times their gains, and with any `raw` samples kept."""
    (m, n), guides, lines = period, guides.contiguous(), lines.contiguous()
    planes = out if out.device == guides.device else guides.new_empty(out.shape)
    places, scales = guides.new_tensor(np.stack([positions, gains]))
    # The guides leave out a tile on each side.
    samples, corner = guides[0] if raw is None else raw[m:, n:], (part.row - m, part.column - n)
    strides = (*guides.stride()[:2], *lines.stride()[:3], samples.stride(0), *planes.stride()[:2])
    grid = (part.height, triton.cdiv(part.width, _COLUMNS))
    sizes = (part.width, len(positions), len(guides), m, n, _COLUMNS, raw is not None)
    with torch.cuda.device(guides.device):
        _kernel[grid](guides, lines, samples, places, scales, planes, *strides, *corner, *sizes)
    out.copy_(planes)


@triton.jit
def _kernel(  # type: ignore[no-untyped-def]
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
    width,
    bands: tl.constexpr,
    rank: tl.constexpr,
    m: tl.constexpr,
    n: tl.constexpr,
    columns: tl.constexpr,
    keeps_samples: tl.constexpr,
):
    row, across = tl.program_id(0), tl.program_id(1) * columns + tl.arange(0, columns)
    y, x = top + row, left + tl.minimum(across, width - 1)
    sample = tl.load(samples + y * sample_row + x)
    target = out + row.to(tl.int64) * out_row + across
    for index in range(bands):
        position = tl.load(positions + index).to(tl.int32)
        down, over = y + m - position // n, x + n - position % n
        below, right = (down % m).to(tl.float32) / m, (over % n).to(tl.float32) / n
        corner = lines + position * position_step + down // m * line_row + over // n
        value = tl.zeros([columns], tl.float32)
        for term in tl.static_range(rank + 1):
            at = corner + term * term_step
            upper = tl.load(at) * (1 - right) + tl.load(at + 1) * right
            lower = tl.load(at + line_row) * (1 - right) + tl.load(at + line_row + 1) * right
            line = upper + below * (lower - upper)
            if term < rank:
                line *= tl.load(guides + term * guide_step + y * guide_row + x)
            value += line
        if keeps_samples:
            value = tl.where((down % m == 0) & (over % n == 0), sample, value)
        tl.store(target, value * tl.load(gains + index), across < width)
        target += out_step
