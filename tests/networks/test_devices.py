"""The GPU's forms of each step against the CPU's. Those in plain torch run everywhere; the rest need CUDA."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from inputs import flat, frame, plain_sensor

from bandweave import InputError, InputWarning, Pipeline, Sensor, demosaic
from bandweave._engine.tiles import band_contrasts, band_levels, padded_part
from bandweave.classical.bilinear import Bilinear
from bandweave.classical.hqli import Hqli
from bandweave.networks.devices import chosen_gpu
from bandweave.networks.starts import Start
from bandweave.sensor.model import Area, Correction
from bandweave.training import Recipe, loop, train

PAPER, BAYER = Sensor.load("paper25"), Sensor.load("GRBG")
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
sensors = st.sampled_from([PAPER, BAYER, Sensor.load("brauers6"), Sensor.load("monno5")])
shapes = st.tuples(st.integers(10, 40), st.integers(10, 40))


@given(sensors, shapes)
def test_tensors_are_measured_and_padded_as_arrays_are(sensor, shape):
    raw, (m, n) = frame(sensor, shape) - 0.3, sensor.period
    for measure in (band_levels, band_contrasts):
        np.testing.assert_allclose(measure(torch.tensor(raw), sensor.pattern), measure(raw, sensor.pattern), rtol=1e-5)
    area, divisors = Area(-m - 1, -n, 9 * m, 11 * n), 1 + sensor.pattern.astype(np.float32)
    np.testing.assert_allclose(padded_part(torch.tensor(raw), area, divisors), padded_part(raw, area, divisors), 1e-6)


def recording(dtype=np.uint16):
    """A frame with a hot pixel and a highlight, and its references."""
    dark = np.full((60, 70), 20.0)
    dark[11, 13] = 900
    raw = (dark + 800 * frame(PAPER)).clip(0, 1023)
    raw[30:40, 30:44] = 1023
    return raw.astype(dtype), {"dark": dark.astype(dtype), "white": (dark + 700).astype(dtype)}


@pytest.mark.parametrize("engine", [Bilinear(PAPER), Bilinear(Sensor.load("monno5")), Bilinear(BAYER), Hqli(BAYER)])
def test_a_starts_filter_equals_its_kernel(engine):
    start, raw = Start(engine), torch.tensor(frame(engine.sensor, (40, 60)))[None]
    torch.testing.assert_close(start.filtered(raw)[..., 2:-2, 2:-2], start(raw)[..., 2:-2, 2:-2], atol=1e-6, rtol=0)


def test_a_gpu_without_kernels_leaves_the_work_to_the_cpu(monkeypatch):
    def ones(*size, device, real=torch.ones):
        if device.type == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return real(*size, device=device)

    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.warns(InputWarning, match="cannot run on the cuda device"):
        assert chosen_gpu(None) is None
    with pytest.raises(InputError, match="cannot run on cuda"):
        chosen_gpu("cuda")


FORKING = """
import multiprocessing, numpy, bandweave

def work(method):
    return bandweave.demosaic(numpy.ones((60, 60)), bandweave.Sensor.load("paper25"), method, device="cpu").mean()

methods = ["weave", "dcnet"]
before = list(map(work, methods))
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert numpy.allclose(pool.map_async(work, methods).get(100), before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
def test_networks_run_again_in_a_forked_child():
    subprocess.run([sys.executable, "-c", FORKING], env=os.environ | {"OMP_NUM_THREADS": "2"}, check=True)


@cuda
@pytest.mark.parametrize(
    ("method", "sensor"),
    [
        *[
            (method, PAPER.shifted(1, 3))
            for method in ("weave", "weave-fast", "weave-best", "eca", "dcnet", "resnet3d")
        ],
        ("weave", plain_sensor()),
        *[(method, BAYER) for method in ("weave", "weave-best", "channelwise", "hqli")],
        *[(method, Sensor.load(name)) for method in ("weave", "weave-best") for name in ("brauers6", "monno5")],
    ],
)
def test_cuda_gives_the_cpus_cube(method, sensor):
    raw = frame(sensor, (93, 311))
    raw[40, 50] = np.nan
    expected = demosaic(raw, sensor, method, device="cpu")
    np.testing.assert_allclose(demosaic(raw, sensor, method), expected, atol=1e-2)
    cubes = demosaic(torch.tensor(np.stack([raw, 2 * raw])).cuda(), sensor, method)
    assert cubes.is_cuda
    np.testing.assert_allclose(cubes.cpu(), [expected, 2 * expected], atol=2e-2)


@cuda
def test_cuda_keeps_a_flat_field_flat():
    levels = np.linspace(0.3, 1, 25)
    cube = demosaic(torch.tensor(flat(PAPER, levels, (60, 70))).cuda(), PAPER)
    np.testing.assert_allclose(cube.cpu() - levels, 0, atol=1e-5)


@cuda
@pytest.mark.parametrize("method", ["weave", "weave-fast"])
def test_the_triton_kernel_equals_the_trainable_form(monkeypatch, method):
    raw = torch.tensor(frame(PAPER, (93, 311))).cuda()
    fused = demosaic(raw, PAPER, method)
    for module in ("network", "extrapolation"):
        monkeypatch.setattr(f"bandweave.networks.weave.{module}.has_triton", lambda device: False)
    torch.testing.assert_close(fused, demosaic(raw, PAPER, method), atol=1e-4, rtol=0)


@cuda
@pytest.mark.filterwarnings("ignore::bandweave.InputWarning")
@pytest.mark.parametrize("options", [{}, {"region": (7, 9, 31, 40), "wavelengths": [720, 900]}, {"correction": "none"}])
def test_a_pipeline_on_cuda_gives_the_cpus_cube_in_the_same_memory(options):
    raw, references = recording()
    mixing = Correction("mixing", "reflectance", np.eye(25)[::2] + 0.1, PAPER.wavelengths[::2], None)
    sensor = Sensor(PAPER.pattern, PAPER.wavelengths, corrections=[mixing])
    expected = Pipeline(sensor, device="cpu", **references, **options)(raw)
    pipeline, tensor = Pipeline(sensor, **references, **options), torch.tensor(raw).cuda()
    first = pipeline(torch.flip(tensor.view(torch.int16), [0]))
    cube = pipeline(tensor, out=first)
    assert cube.data is first.data and cube.data.is_cuda
    np.testing.assert_allclose(cube.data.cpu(), expected.data, atol=3e-2)
    assert np.array_equal(cube.mask, expected.mask)
    np.testing.assert_allclose(
        np.concatenate([s.copy() for _, s in pipeline.stream(tensor).strips], 1),
        np.moveaxis(expected.data, 2, 0),
        atol=3e-2,
    )


@cuda
def test_replayed_steps_learn_and_resume(here, monkeypatch):
    data = {"patch": 24, "batch": 8, "paintings": 1, "validation_patches": 16}
    recipe = Recipe(tile=(2, 3), network={"architecture": "weave", "width": 16}, data=data, schedule={"steps": 80})

    def kill(share, progress):
        if progress.step == 40:
            raise KeyboardInterrupt

    whole = train(recipe, Path("whole.safetensors"))
    assert whole.best.psnr > whole.before.psnr + 1
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, Path("resumed.safetensors"), report=kill)
    assert train(recipe, Path("resumed.safetensors")).best.psnr == pytest.approx(whole.best.psnr, abs=0.1)
