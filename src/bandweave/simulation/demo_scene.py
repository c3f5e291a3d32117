"""The demo's scene: text, shapes, foliage and cloth in the near infrared, made with no download."""

import numpy as np

from bandweave.cube import Cube
from bandweave.sensor.profile import PROFILE_AXIS
from bandweave.simulation.scenes import Synthesiser

_PANELS = (("text", "foliage"), ("cloth", "shapes"))
_SIDE = 240


def demo_scene(seed: int = 10) -> Cube:
    synthesiser, rng = Synthesiser(seed, paintings=1), np.random.default_rng(seed)
    every_sample = np.eye(PROFILE_AXIS.size, dtype=np.float32)
    panels = [[synthesiser.scene(rng, every_sample, (_SIDE, _SIDE), kind) for kind in row] for row in _PANELS]
    data = np.block([[panel / panel.max() for panel in row] for row in panels])
    return Cube(np.moveaxis(data, 0, 2), wavelengths=695 + 300 * PROFILE_AXIS, metadata={"source": "demo"})
