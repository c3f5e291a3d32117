"""What every architecture implements, and the pieces they share."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from bandweave.engine import Engine
from bandweave.sensor.model import Area, Sensor


class Network(nn.Module):
    """Turns raw patches of whole tiles into cubes. `pattern` is the tile that it is built for."""

    balances_bands = True
    """Whether each band is divided by its own level, rather than all by their mean."""
    reach: int | None
    """How many tiles away a sample can affect a pixel; None if the whole frame does."""
    block_pixels = 250_000
    """How much of a frame one core takes at a time."""

    def __init__(self, pattern: np.ndarray) -> None:
        super().__init__()
        self.pattern = pattern
        self.bands = int(pattern.max()) + 1

    def forward(self, raw: Tensor, levels: Tensor, sensors: Sequence[Sensor]) -> Tensor:
        """(N, bands, rows, columns) from `raw` (N, rows, columns), with each patch's band levels and sensor.

        A network may leave out an even border of up to two tiles.
        """
        if not self.balances_bands:
            levels = levels.mean(1, keepdim=True).expand_as(levels)
        cube = self.estimate(
            raw
            / levels[:, self.pattern].repeat(
                1, raw.shape[1] // len(self.pattern), raw.shape[2] // self.pattern.shape[1]
            ),
            sensors,
        )
        return cube * levels[:, :, None, None]

    def estimate(self, raw: Tensor, sensors: Sequence[Sensor]) -> Tensor:
        """As `forward`, on the scale where every band's level is 1."""
        raise NotImplementedError

    def trunk_weights(self) -> list[Tensor]:
        """The hidden convolutions, which Muon trains. Output layers have names that end in "last"."""
        named = self.named_modules()
        hidden = (layer for name, layer in named if isinstance(layer, nn.Conv2d) and not name.endswith("last"))
        return [layer.weight for layer in hidden if min(layer.weight.shape[:2]) >= 16]

    def fold(self, sensor: Sensor) -> None:
        """Simplify for inference on one sensor. The network cannot be trained or saved afterwards."""

    def write(
        self,
        raw: Tensor,
        sensor: Sensor,
        levels: np.ndarray,
        bands: np.ndarray,
        part: Area,
        out: Tensor,
        corner: tuple[int, int],
    ) -> None:
        """Put `part` of one balanced block's cube into `out` at `corner`, with each band times its level."""
        cube = self.estimate(raw[None], [sensor])[0]
        top, left = part.row - (raw.shape[0] - cube.shape[1]) // 2, part.column - (raw.shape[1] - cube.shape[2]) // 2
        source, target = Area(top, left, *part[2:]).slices, Area(*corner, *part[2:]).slices
        for band, image in zip(bands.tolist(), out, strict=True):
            torch.mul(cube[band][source].to(out.device), float(levels[band]), out=image[target])


def band_map(pattern: np.ndarray, raw: Tensor) -> Tensor:
    """The band that each pixel of `raw` measures."""
    tile = torch.as_tensor(pattern, device=raw.device)
    return tile.repeat(raw.shape[-2] // tile.shape[0], raw.shape[-1] // tile.shape[1])


def with_samples(cube: Tensor, raw: Tensor, pattern: np.ndarray) -> Tensor:
    """`cube` with the measured values written back."""
    return cube.scatter(1, band_map(pattern, raw).expand_as(raw)[:, None], raw[:, None])


def convolution(inputs: int, outputs: int, size: int = 3, *, dilation: int = 1, gain: float = 1.0) -> nn.Conv2d:
    """A bias-free convolution that keeps the image's size, and at gain 1 its variance."""
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2 * dilation, dilation=dilation, bias=False)
    nn.init.normal_(layer.weight, std=gain / (inputs * size**2) ** 0.5)
    return layer


def channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)


def classical_start(method: Callable[[Sensor], Engine], raw: Tensor, sensor: Sensor) -> Tensor:
    """A classical method's cubes of these patches, for a network to refine."""
    engine = _prepared(method, sensor)
    cubes = np.stack([engine(patch) for patch in raw.contiguous().cpu().numpy()])
    return torch.from_numpy(cubes).to(raw.device)


@lru_cache(maxsize=8)
def _prepared(method: Callable[[Sensor], Engine], sensor: Sensor) -> Engine:
    return method(sensor)


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 natively. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def trunk_type(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 for a trunk, where the device has it. What lies outside the block stays in float32."""
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", torch.bfloat16, enabled=has_bfloat16(device))
