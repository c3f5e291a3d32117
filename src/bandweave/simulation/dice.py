"""Random numbers for a batch of patches, drawn on the device that will use them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


@contextmanager
def seeded(device: torch.device, *seed: int) -> Iterator[None]:
    """Inside, torch's random numbers on the CPU and on `device` follow the seed. Afterwards they go on as before."""
    number = int(np.random.SeedSequence(seed).generate_state(1)[0])
    on_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if on_cpu else [device], device_type="cuda" if on_cpu else device.type):
        torch.default_generator.manual_seed(number)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(number)
        elif device.type == "mps":
            torch.mps.manual_seed(number)
        yield


class Dice(NamedTuple):
    """Every draw has the shape (patches, *shape)."""

    patches: int
    device: torch.device

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(self.patches, *shape, device=self.device)

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self.patches, *shape, device=self.device)

    def chance(self, odds: float, *shape: int) -> Tensor:
        return torch.rand(self.patches, *shape, device=self.device) < odds

    def either(self, odds: float, first: Tensor, second: Tensor | float) -> Tensor:
        """For each patch, its part of `first` with these odds, and else of `second`."""
        return torch.where(self.chance(odds, *[1] * (first.ndim - 1)), first, second)

    def integers(self, count: int, *shape: int) -> Tensor:
        return torch.randint(count, (self.patches, *shape), device=self.device)

    def pick(self, table: Tensor, *shape: int) -> Tensor:
        return table[self.integers(len(table), *shape)]
