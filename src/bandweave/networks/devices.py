"""Choosing where networks run."""

import torch

from bandweave.errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or else CUDA, then MPS, then the CPU."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name is None or name == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"Unknown device {name!r}; choose auto, cpu, cuda, cuda:N or mps.") from None
    absent_card = device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count()
    if not available.get(device.type) or absent_card:
        raise InputError(f"This PyTorch sees no {device} device; use --device cpu, or install a build that does.")
    return device
