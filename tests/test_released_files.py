"""The files in released/ were written by release 0.1.0, and must keep working."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from inputs import frame
from safetensors.torch import load_file

from bandweave import Sensor, demosaic
from bandweave.training import Recipe, loop, train

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize(("name", "preset"), [("weave", "brauers6"), ("weave-bayer", "RGGB")])
def test_weights_give_the_cube_that_they_gave(name, preset):
    sensor = Sensor.load(preset)
    cube = demosaic(frame(sensor, (18, 24)), sensor, RELEASED / f"{name}.safetensors")
    np.testing.assert_allclose(cube, np.load(RELEASED / "cubes.npz")[name], atol=3e-3)


def test_a_checkpoint_is_restored_whole_and_goes_on(here, monkeypatch):
    checkpoint = Path(shutil.copy(RELEASED / "dcnet.safetensors.checkpoint", here))
    stored, saved = load_file(checkpoint), []
    monkeypatch.setattr(loop, "save_checkpoint", lambda path, progress, groups: saved.append(flattened(groups)))
    recipe = Recipe(
        sensor="brauers6",
        network={"architecture": "dcnet", "width": 16, "blocks": 1},
        data={"patch": 24, "batch": 4, "paintings": 1, "validation_patches": 8},
        schedule={"steps": 32},
    )
    steps = []
    train(recipe, Path("dcnet.safetensors"), report=lambda share, progress: steps.append(progress.step))
    assert steps == [30, 31, 32]
    torch.testing.assert_close(saved[0], stored, atol=0, rtol=0)


def flattened(groups):
    return {f"{group}/{name}": t.cpu().clone() for group, tensors in groups.items() for name, t in tensors.items()}
