from itertools import count
from pathlib import Path

import numpy as np
import pytest
import tifffile
from inputs import frame, scene

from bandweave import InputError, Pipeline, Sensor, demosaic, mosaic
from bandweave.networks.weights import read_weights
from bandweave.training import examples, tune, tuning
from bandweave.training.checkpoints import Scores
from bandweave.training.examples import examples_from
from bandweave.training.loop import Run

SENSOR = Sensor([[4, 2, 0], [1, 5, 3]], [440, 480, 520, 560, 600, 640])
SHAPE = (72, 108)


@pytest.fixture(autouse=True)
def few_scenes(monkeypatch):
    monkeypatch.setattr(tuning, "_PAINTINGS", 1)
    monkeypatch.setattr(tuning, "_VALIDATION_PATCHES", 12)


def largest(found):
    """The first training example, as it was before it was balanced."""
    example = found.training[0]
    return example.cube[..., :-1].astype(float) * example.levels, example.cube[..., -1]


def test_the_command_tunes_on_calibrated_frames(run):
    Path("flight").mkdir()
    for seed in range(3):
        tifffile.imwrite(f"flight/{seed}.tif", (40 + 900 * frame(SENSOR, SHAPE, seed)).astype(np.uint16))
    tifffile.imwrite("dark.tif", np.full(SHAPE, 40, np.uint16))
    Path("flight/cut.tif").write_bytes(b"II*\0")
    Path("s.toml").write_text(f"pattern = {SENSOR.pattern.tolist()}\nwavelengths = {SENSOR.wavelengths.tolist()}")
    printed = run("tune --sensor s.toml --frames flight --dark dark.tif --minutes 0.005 -o mine.safetensors")
    assert "1 of the frames are left out" in printed and "frames kept back" in printed
    assert "the owner's frames" in read_weights(Path("mine.safetensors"))[1].data
    truth = scene(SHAPE, 6, 7)
    cube = Pipeline(SENSOR, "mine.safetensors", denoise=True, uncertainty=True)(mosaic(truth, SENSOR))
    assert (
        np.abs(cube.data - truth).mean()
        < 0.6 * np.abs(demosaic(mosaic(truth, SENSOR), SENSOR, "bilinear") - truth).mean()
    )
    assert cube.uncertainty.shape == SHAPE


def test_one_bayer_frame_of_any_order_will_do(here):
    sensor, truth = Sensor.load("GBRG"), scene((140, 140), 3)
    raw = mosaic(truth, sensor)
    assert tune(sensor, "a.safetensors", frames=[1000 * raw], minutes=0.003).step > 0
    tuned, plain = (np.abs(demosaic(raw, sensor, method) - truth).mean() for method in ("a.safetensors", "bilinear"))
    assert tuned < 0.5 * plain


def test_a_long_recording_is_sampled_evenly_and_some_frames_are_kept_back(here, monkeypatch):
    monkeypatch.setattr(examples, "MOST_FRAMES", 5)
    tifffile.imwrite("long.tif", np.stack([frame(SENSOR, (40, 60)) + n for n in range(41)]), photometric="minisblack")
    pipeline, seen = Pipeline(SENSOR, "bilinear"), []
    calibrate = pipeline.calibrate
    monkeypatch.setattr(pipeline, "calibrate", lambda read: seen.append(int(read.data.min())) or calibrate(read))
    found = examples_from(["long.tif"], pipeline)[0]
    assert seen == [0, 10, 20, 30, 40]
    # Each frame is there at four scales.
    assert (len(found.training), len(found.validation)) == (16, 4)


@pytest.mark.parametrize("gain", [0, 1])
def test_frames_kept_back_are_learnt_from_only_late_and_only_once_they_have_shown_a_gain(here, monkeypatch, gain):
    scores, learnt = (Scores(psnr=30 + gain * n, worst=0, angle=0) for n in count()), []
    monkeypatch.setattr(Run, "_validate", lambda run: next(scores))
    monkeypatch.setattr("bandweave.training.loop.Stepper", lambda _, task, **rest: lambda *step: learnt.append(task))
    recipe, sensor = tuning.tuning_recipe(SENSOR)
    recipe.set_budget(None, 10)
    found = examples_from([frame(SENSOR, SHAPE, seed) for seed in range(2)], Pipeline(SENSOR, "bilinear"))[0]
    run = Run(recipe, sensor, here, start=None, examples=found, device="cpu", checkpoint=here / "checkpoint")
    run.finish(compiled=False, report=lambda share, progress: None)
    assert learnt == [run.task] * 7 + [run.with_held_out if gain else run.task] * 3


def test_masked_pixels_are_not_trusted():
    raw = frame(SENSOR, (40, 60))
    raw[10:14, 30:36] = 5
    trusted = largest(examples_from([raw, raw], Pipeline(SENSOR, "bilinear", saturation=5))[0])[1]
    assert (trusted[6:9, 18:22] < 0.99).all() and (trusted[12:] > 0.99).all()


def test_a_noisy_frames_noise_is_in_the_inputs_and_not_in_the_targets(monkeypatch):
    # Reducing would hide noise too.
    monkeypatch.setattr(examples, "_SCALES", (1,))
    rng, truth = np.random.default_rng(0), np.linspace(100, 200, 60) * np.ones((40, 1))
    raws = [truth + rng.normal(0, 20, truth.shape) for _ in range(2)]
    found = examples_from(raws, Pipeline(SENSOR, "bilinear"))[0]
    targets = largest(found)[0]
    assert np.std(targets * (truth.mean() / targets.mean()) - truth[..., None]) < 6
    shot, floor = found.training[0].noise.mean(1)
    assert np.sqrt(shot + floor) == pytest.approx(20 / 150, rel=0.35)


@pytest.mark.parametrize("frames", [[np.ones(SHAPE)] * 3, [np.eye(12)], [np.ones((4, 4, 4))]])
def test_frames_that_teach_nothing_are_refused(here, frames):
    with pytest.raises(InputError, match="no usable frames"):
        tune(SENSOR, "a.safetensors", frames=frames)
    assert not list(here.iterdir())


def test_calibration_without_frames_is_refused(refused):
    tifffile.imwrite("dark.tif", np.zeros(SHAPE))
    assert "--frames" in refused("tune --sensor brauers6 --dark dark.tif -o a.safetensors")
