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
from torch.nn import functional

from bandweave._kernels.vectors import LINE, lanes
from bandweave.networks.devices import has_triton
from bandweave.networks.weave.extrapolation_cpu import add_gradients, extrapolate_into
from bandweave.sensor.model import Area


def extrapolate(guides: Tensor, lines: Tensor, period: tuple[int, int]) -> Tensor:
    if guides.device.type == "cpu" and not torch.compiler.is_exporting():
        return _Fused.apply(guides.contiguous(), lines.contiguous(), period)
    if guides.device.type == "cuda" and torch.is_inference_mode_enabled() and has_triton(guides.device):
        from bandweave.networks.weave.extrapolation_cuda import extrapolated

        return extrapolated(guides, lines, period)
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
        n, spare = period[1], max(0, LINE + 1 - lines.shape[4])
        guides = functional.pad(guides.detach(), (n, (1 + spare) * n))
        lines = functional.pad(lines.detach().permute(0, 3, 1, 2, 4), (0, spare, 0, 0, 0, 0, 0, 1)).contiguous()
        whole, no_samples = Area(0, n, out.shape[2], out.shape[3]), np.empty((0, 0), np.float32)
        for guide, line, cube in zip(guides.numpy(), lines.numpy(), out.numpy(), strict=True):
            extrapolate_into(guide, line, no_samples, 0, period, whole, positions, gains, cube)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        guides, lines = (tensor.detach() for tensor in context.saved_tensors)
        by_guides, by_lines = torch.zeros_like(guides), torch.zeros_like(lines)
        arrays = [tensor.numpy() for tensor in (gradient.contiguous(), guides, lines, by_guides, by_lines)]
        for by_cube, guide, line, by_guide, by_line in zip(*arrays, strict=True):
            add_gradients(by_cube, guide, line, by_guide, by_line, lanes(context.period[1]))
        return by_guides, by_lines, None
