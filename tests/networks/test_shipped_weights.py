"""Every shipped file keeps its accuracy, and can be repeated."""

import numpy as np
import pytest
from synthetic import synthetic_cube

from bandweave import Sensor, demosaic, mosaic
from bandweave.evaluation import psnr
from bandweave.networks.shipped import WEIGHTS
from bandweave.networks.weights import read_weights
from bandweave.training import load_recipe

FILES = sorted(WEIGHTS.glob("*.safetensors"))
# In dB over bilinear, or for the denoiser over the noisy frame: half a decibel under what each file scores.
FLOORS = {
    "channelwise-bayer": 9.8,
    "dcnet-paper25": 6.5,
    "denoiser": 2.8,
    "eca-paper25": 8.6,
    "resnet3d-paper25": 5.5,
    "weave-2x2": 6.9,
    "weave-2x3": 8.2,
    "weave-3x3": 7.1,
    "weave-4x4": 7.3,
    "weave-5x5": 7.3,
    "weave-bayer": 11.9,
    "weave-best-4x4": 7.0,
    "weave-best-5x5": 7.1,
    "weave-best-bayer": 12.1,
    "weave-fast-4x4": 5.9,
    "weave-fast-5x5": 5.5,
    "weave-fast-bayer": 10.8,
    "weave-monno": 8.5,
    "weave-quad-bayer": 11.0,
    "weave-xtrans": 19.3,
}


def sensor_for(path):
    card = read_weights(path)[1]
    if card.recipe["data"].get("kind") == "rgb":
        return Sensor.load(card.recipe["sensor"])
    return Sensor(card.tile, card.wavelengths or np.linspace(500, 800, np.max(card.tile) + 1))


def gain_of(path):
    if path.stem == "denoiser":
        sensor = Sensor.load("paper25")
        truth = synthetic_cube(sensor)
        raw = mosaic(truth, sensor) + np.random.default_rng(0).normal(0, 0.05, truth.shape[:2])
        ours, plain = (demosaic(raw, sensor, "ppid", denoise=on) for on in (True, False))
    else:
        sensor = sensor_for(path)
        truth = synthetic_cube(sensor)
        ours, plain = (demosaic(mosaic(truth, sensor), sensor, method) for method in (path, "bilinear"))
    return psnr(ours, truth) - psnr(plain, truth)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_keeps_its_accuracy(path):
    assert gain_of(path) > FLOORS[path.stem]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_has_one_recipe_and_saw_no_test_data(path):
    name = path.stem if path.stem.startswith("weave") else path.stem.partition("-")[0]
    stages, card = load_recipe(name).stages(), read_weights(path)[1]
    assert stages[-1].network.model_dump() == {"architecture": card.architecture} | card.options
    assert stages[0].start is None or (WEIGHTS / f"{stages[0].start}.safetensors").is_file()
    for data in (stage.data for stage in stages):
        assert (data.photos, data.cubes) == (["photos"], [])
        assert all(name.startswith("responses/imec") for name in data.responses or ())
