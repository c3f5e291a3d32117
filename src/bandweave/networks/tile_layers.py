"""Layers at tile resolution, on tensors of (N, tile rows, tile columns, channels)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bandweave.networks.base import convolution


def to_tiles(raw: Tensor, period: tuple[int, int]) -> Tensor:
    """One channel for each position of the tile, from (N, rows, columns)."""
    return raw.unflatten(2, (-1, period[1])).unflatten(1, (-1, period[0])).transpose(2, 3).flatten(3)


def from_tiles(planes: Tensor, period: tuple[int, int]) -> Tensor:
    """Images (N, images, rows, columns) from (N, images, positions, tile rows, tile columns)."""
    return planes.unflatten(2, period).permute(0, 1, 4, 2, 5, 3).flatten(4).flatten(2, 3)


def convolve(layer: nn.Module, features: Tensor) -> Tensor:
    return layer(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def blur(planes: Tensor, padding: int = 1) -> Tensor:
    """A 3x3 binomial mean of each channel."""
    taps = planes.new_tensor([0.25, 0.5, 0.25])
    kernel = torch.outer(taps, taps).expand(planes.shape[3], 1, 3, 3)
    return functional.conv2d(planes.permute(0, 3, 1, 2), kernel, padding=padding, groups=planes.shape[3]).permute(
        0, 2, 3, 1
    )


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = convolution(width, width, gain=2**0.5)
        self.second = convolution(width, width, gain=0.4)

    def forward(self, features: Tensor, gate: Tensor | None = None) -> Tensor:
        hidden = self.first(features.permute(0, 3, 1, 2)).relu_()
        if gate is not None:
            gate = gate.permute(0, 3, 1, 2)
            hidden = hidden * gate if hidden.requires_grad else hidden.mul_(gate)
        return self.second(hidden).add_(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
