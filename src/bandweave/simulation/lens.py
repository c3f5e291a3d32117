"""A random lens, whose focus and position drift with wavelength."""

import torch
from torch import Tensor
from torch.nn import functional

from bandweave.sensor.profile import PROFILE_AXIS
from bandweave.simulation.dice import Dice

RADIUS = 4
_AXIS = (float(PROFILE_AXIS[0]), float(PROFILE_AXIS[-1]), PROFILE_AXIS.size)


def through_random_lens(dice: Dice, sharp: Tensor, profiles: Tensor) -> Tensor:
    """Cubes (patches, bands, rows, columns), less RADIUS on each side. `profiles` is (patches, bands, samples)."""
    axis = torch.linspace(*_AXIS, device=dice.device)
    softness = dice.either(0.35, dice.uniform(0.25, 0.55, 1), dice.log_uniform(0.55, 1.3, 1))
    off_focus = axis - dice.uniform(0.15, 0.85, 1)
    defocus = -1.2 * dice.uniform(1e-6, 1, 1).log() * dice.either(0.5, off_focus, off_focus.square())
    variance = softness.square() + (profiles * defocus.square().clamp(max=4)[:, None]).sum(2)
    drift = dice.normal(1, 2) * (0.03 + 0.27 * dice.chance(0.5, 1, 1))
    shift = drift * (profiles * (axis - 0.5)).sum(2, keepdim=True)
    shift = shift + dice.either(1 / 3, 0.02 * dice.normal(sharp.shape[1], 2), 0)
    return blurred(sharp, variance, shift)


def blurred(images: Tensor, variance: Tensor, shift: Tensor) -> Tensor:
    """Each image under its own Gaussian: `variance` is (patches, bands), and `shift` (patches, bands, 2)."""
    distance = torch.arange(-RADIUS, RADIUS + 1, device=images.device) - shift[..., None]
    taps = functional.threshold(torch.softmax(-0.5 * distance.square() / variance[..., None, None], 3), 1e-6, 0)
    down, across = taps.flatten(0, 1).unbind(1)
    planes = functional.conv2d(images.flatten(0, 1)[None], down[:, None, :, None], groups=len(down))
    return functional.conv2d(planes, across[:, None, None], groups=len(down))[0].unflatten(0, images.shape[:2])
