"""A seeded synthetic scene with edges, text, foliage and glints, as any sensor sees it."""

from functools import cache
from unittest.mock import patch

import numpy as np
import torch

from bandweave.sensor.profile import PROFILE_AXIS, band_profiles
from bandweave.simulation.dice import seeded
from bandweave.simulation.scenes import Synthesiser

_ACROSS, _SIDE = 3, 60


@cache
def _spectra():
    close_and_calibrated = patch.multiple("bandweave.simulation.scenes", _AERIAL_SHARE=0, _UNEVEN_SHARE=0)
    with seeded(torch.device("cpu"), 4321), close_and_calibrated:
        every_wavelength = torch.eye(PROFILE_AXIS.size).expand(_ACROSS**2, -1, -1)
        panels = Synthesiser(4321, paintings=1).scenes(every_wavelength, (_SIDE, _SIDE))
    panels = (panels / panels.amax((1, 2, 3), keepdim=True)).unflatten(0, (_ACROSS, _ACROSS))
    return panels.permute(0, 3, 1, 4, 2).reshape(_ACROSS * _SIDE, _ACROSS * _SIDE, -1).numpy()


def synthetic_cube(sensor):
    return np.ascontiguousarray(_spectra() @ band_profiles(sensor).T)
