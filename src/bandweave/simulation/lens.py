"""A random lens, whose focus and position drift with wavelength."""

import torch
from torch import Tensor
from torch.nn import functional

from bandweave.sensor.profile import PROFILE_AXIS
from bandweave.simulation.dice import Dice

RADIUS = 4
_AXIS = (float(PROFILE_AXIS[0]), float(PROFILE_AXIS[-1]), PROFILE_AXIS.size)
_SHIFT_WAVES = 4


def through_random_lens(dice: Dice, sharp: Tensor, profiles: Tensor) -> Tensor:
    """Cubes (patches, bands, rows, columns), less RADIUS on each side. `profiles` is (patches, bands, samples)."""
    axis = torch.linspace(*_AXIS, device=dice.device)
    softness = dice.either(0.45, dice.uniform(0.25, 0.55, 1), dice.log_uniform(0.55, 1.2, 1)).square()
    off_focus = (axis - dice.uniform(0.15, 0.85, 1)).abs()
    strength = dice.either(0.35, dice.uniform(0, 1, 1), dice.uniform(1, 4.5, 1))
    defocus = strength * torch.lerp(off_focus, 2 * off_focus.square(), dice.uniform(0, 1, 1))
    spread = (profiles * defocus.square().clamp(max=6)[:, None]).sum(2)

    orders = torch.arange(1, _SHIFT_WAVES + 1, device=dice.device)
    waves = profiles @ (torch.cos(torch.pi * axis[:, None] * orders) / orders)
    shift = waves @ dice.normal(_SHIFT_WAVES, 2) * dice.log_uniform(0.015, 0.25, 1, 1)
    shift = shift + dice.either(1 / 3, 0.02 * dice.normal(sharp.shape[1], 2), 0)

    # Out of focus, a real lens keeps a sharp core inside a halo.
    core, halo = (_gaussian(softness + share * spread, shift) for share in (0.15, 1))
    taps = functional.threshold(torch.lerp(core, halo, dice.uniform(0.3, 1, 1, 1, 1)), 1e-6, 0)
    down, across = taps.flatten(0, 1).unbind(1)
    planes = functional.conv2d(sharp.flatten(0, 1)[None], down[:, None, :, None], groups=len(down))
    return functional.conv2d(planes, across[:, None, None], groups=len(down))[0].unflatten(0, sharp.shape[:2])


def _gaussian(variance: Tensor, shift: Tensor) -> Tensor:
    """Taps down and across, for a `variance` of (patches, bands) and a `shift` of (patches, bands, 2)."""
    distance = torch.arange(-RADIUS, RADIUS + 1, device=shift.device) - shift[..., None]
    return torch.softmax(-0.5 * distance.square() / variance[..., None, None], 3)
