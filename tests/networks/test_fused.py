"""The CPU's fused forms against their definitions."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from inputs import frame, plain_sensor
from torch.nn import functional

from bandweave import Sensor, demosaic
from bandweave._kernels.products import PANEL, multiply
from bandweave.calibration.noise import FrameNoise, Noise
from bandweave.networks import base
from bandweave.networks.denoising import denoised
from bandweave.networks.fused.grid import Grid, planes_from
from bandweave.networks.fused.winograd import Convolution
from bandweave.networks.inference import NetworkEngine, network_engine
from bandweave.networks.shipped import WEIGHTS
from bandweave.networks.torch_runner import TorchRunner
from bandweave.networks.weights import Card, load_weights, save_weights

PAPER, BAYER, SIX = Sensor.load("paper25"), Sensor.load("GRBG"), Sensor.load("brauers6")


def plain_engine(fused):
    """The trainable form, on the same views."""
    runners = [TorchRunner(load_weights(fused.path)[0], runner.view, None) for runner in fused.runners]
    return NetworkEngine(fused.path, fused.sensor, runners)


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(base, "has_bfloat16", lambda device: False)


@given(st.integers(1, 20), st.integers(1, 20), st.booleans())
def test_products_equal_numpys(rows, inner, transposed):
    rng = np.random.default_rng(rows)
    left, right = rng.standard_normal((3, rows, inner), np.float32), rng.standard_normal((inner, 2 * PANEL), np.float32)
    found = multiply(left.mT.copy() if transposed else left, right, transposed=transposed, limits=(-1, 2))
    np.testing.assert_allclose(found, (left @ right).clip(-1, 2), atol=1e-5)


@given(st.integers(1, 23), st.integers(1, 40), st.integers(1, 50), st.integers(1, 50), st.booleans())
def test_winograds_convolution_equals_the_direct_one(rows, columns, inputs, outputs, fused):
    rng, grid = np.random.default_rng(columns), Grid(rows, columns)
    weights = rng.standard_normal((outputs, inputs, 3, 3), np.float32) / np.float32(3 * inputs**0.5)
    source, gate, onto = (rng.standard_normal((rows, n, columns), np.float32) for n in (inputs, outputs, outputs))

    def features(values):
        planes = np.ones((grid.height, values.shape[1], grid.stride), np.float32)
        planes[grid.rows, :, grid.columns] = values
        return grid.features_of(planes, values.shape[1])

    options = {"relu": True, "gate": features(gate), "onto": features(onto)} if fused else {}
    found = planes_from(Convolution(weights)(grid, features(source), **options), outputs)
    direct = functional.conv2d(torch.tensor(source.swapaxes(0, 1)), torch.tensor(weights), padding=1).numpy()
    expected = onto + gate * direct.swapaxes(0, 1).clip(0) if fused else direct.swapaxes(0, 1)
    np.testing.assert_allclose(found[grid.rows, :, grid.columns], expected, atol=3e-4)
    assert np.array_equal(found, grid.zeros_around(found.copy()))


@pytest.mark.parametrize(
    ("name", "sensor", "views"),
    [
        ("weave-5x5", PAPER.shifted(2, 1), 1),
        ("weave-fast-5x5", PAPER, 1),
        ("weave-3x3", plain_sensor(), 2),
        ("weave-2x3", Sensor(SIX.pattern.T, SIX.wavelengths), 4),
        ("weave-2x2", Sensor([[3, 0], [1, 2]]), 1),
        ("weave-monno", Sensor.load("monno5").shifted(1, 2), 2),
        ("weave-fast-bayer", BAYER, 4),
    ],
)
def test_fused_networks_equal_their_trainable_forms(float32, monkeypatch, name, sensor, views):
    monkeypatch.setattr("bandweave.networks.fused.weave._HEAD_TILES", 1)
    raw, fused = frame(sensor, (53, 98)), network_engine(WEIGHTS / f"{name}.safetensors", sensor, "cpu", views)
    np.testing.assert_allclose(fused(raw), plain_engine(fused)(raw), atol=3e-5)


@pytest.mark.parametrize(
    ("architecture", "sensor", "options"),
    [
        ("weave", SIX, {"width": 20, "stages": 3, "blocks": 1, "aberration": True, "by_peaks": True}),
        ("weave", SIX, {"width": 7, "stages": 1, "blocks": 0, "rank": 2, "gated": False}),
        ("weave", SIX, {"width": 16, "blocks": 1, "aberration": True, "mixing": True}),
        ("weave", Sensor.load("monno5"), {"width": 16, "blocks": 1, "mixing": True}),
        ("weave", Sensor([[3, 0], [1, 2]]), {"width": 16, "blocks": 1, "mixing": True}),
        ("weave-bayer", BAYER, {"width": 24, "blocks": 1, "balanced": False}),
    ],
)
def test_so_do_other_options_and_the_uncertainty(float32, tmp_path, architecture, sensor, options):
    card = Card(architecture=architecture, options=options | {"uncertainty": True}, tile=sensor.pattern.tolist())
    torch.manual_seed(0)
    state = {name: tensor + 0.02 * torch.randn_like(tensor) for name, tensor in card.build().state_dict().items()}
    save_weights(tmp_path / "mine.safetensors", state, card)
    raw, fused = frame(sensor, (31, 44)), network_engine(tmp_path / "mine.safetensors", sensor, "cpu", 2)
    found, expected = np.empty((2, 3, 25, 44), np.float32)
    for engine, out in ((fused, found), (plain_engine(fused), expected)):
        engine.render(raw, engine.measure(raw), 6, np.array([2, 0]), out[:2], errors=out[2])
    np.testing.assert_allclose(found, expected, atol=3e-5)
    assert found[2].min() > 0


@pytest.mark.parametrize(("sensor", "shape"), [(PAPER, (163, 218)), (BAYER, (51, 70)), (SIX, (3, 20))])
@pytest.mark.parametrize("vignetted", [False, True])
def test_the_fused_denoiser_equals_its_trainable_form(monkeypatch, sensor, shape, vignetted):
    rng = np.random.default_rng(0)
    raw = frame(sensor, shape) + 0.05 * rng.standard_normal(shape, np.float32)
    noise = FrameNoise.of(Noise(0.003, 0.03), sensor.period, 1 + rng.random(shape, np.float32) if vignetted else None)
    whole = denoised(raw, sensor, noise)
    np.testing.assert_allclose(whole, denoised(torch.tensor(raw), sensor, noise), atol=2e-5)
    assert np.abs(whole - raw).max() > 0.01
    monkeypatch.setattr("bandweave.networks.denoising.fused._BLOCK_CELLS", 400)
    np.testing.assert_allclose(denoised(raw, sensor, noise), whole, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "sensor"), [("weave-5x5", PAPER), ("weave-3x3", plain_sensor()), ("weave-bayer", BAYER)]
)
def test_blocks_agree_with_one_pass(name, sensor):
    raw, engine = frame(sensor, (150, 210)), network_engine(WEIGHTS / f"{name}.safetensors", sensor, "cpu")
    engine.runner.block_pixels = raw.size
    whole = engine(raw)
    engine.runner.block_pixels = 6000
    np.testing.assert_allclose(engine(raw), whole, atol=1e-3)


def test_an_ensemble_is_the_mean_over_mirrored_frames():
    raw, path = frame(SIX, (30, 36)), WEIGHTS / "weave-2x3.safetensors"
    mirrored = demosaic(raw[::-1, ::-1], Sensor(SIX.pattern[::-1, ::-1], SIX.wavelengths, fwhm=SIX.fwhm), path)
    expected = (demosaic(raw, SIX, path) + mirrored[::-1, ::-1]) / 2
    np.testing.assert_allclose(np.moveaxis(network_engine(path, SIX, "cpu", 2)(raw), 0, 2), expected, atol=1e-5)


def test_weights_serve_their_tiles_transpose():
    raw, tall = frame(SIX, (31, 40)), Sensor(SIX.pattern.T, SIX.wavelengths, fwhm=SIX.fwhm)
    np.testing.assert_allclose(demosaic(raw.T, tall).swapaxes(0, 1), demosaic(raw, SIX), atol=1e-5)


def test_weave_on_the_cpu_does_not_import_pytorch():
    program = (
        "import sys, numpy, bandweave\n"
        "bandweave.Pipeline(bandweave.Sensor.load('paper25'), device='cpu')(numpy.ones((20, 20)))\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
