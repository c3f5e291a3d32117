"""The demo's scene: text, shapes, foliage and cloth in the near infrared, made with no download."""

import numpy as np
import torch

from bandweave.cube import Cube
from bandweave.sensor.profile import PROFILE_AXIS
from bandweave.simulation.dice import seeded
from bandweave.simulation.scenes import Synthesiser

_PANELS = (("text", "foliage"), ("cloth", "shapes"))
_SIDE = 240


def demo_scene(seed: int = 10) -> Cube:
    def panel(kind: str) -> np.ndarray:
        synthesiser = Synthesiser(seed, paintings=1, kinds=[kind])
        cube = synthesiser.scenes(torch.eye(PROFILE_AXIS.size)[None], (_SIDE, _SIDE))[0]
        return (cube / cube.max()).numpy()

    with seeded(torch.device("cpu"), seed):
        data = np.block([[panel(kind) for kind in row] for row in _PANELS])
    return Cube(np.moveaxis(data, 0, 2), wavelengths=695 + 300 * PROFILE_AXIS, metadata={"source": "demo"})
