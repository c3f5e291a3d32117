import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from inputs import scene, write_cave

from bandweave import Cube, InputError, InputWarning, Sensor, mosaic
from bandweave.io import read_cube, read_frame, write_cube
from bandweave.sensor.profile import band_profiles
from bandweave.simulation import read_scene, simulate
from bandweave.simulation.atlas import Atlas, Shelf
from bandweave.simulation.dice import Dice, seeded
from bandweave.simulation.illuminants import illuminant_power
from bandweave.simulation.random_sensors import random_sensors
from bandweave.simulation.scenes import Synthesiser

NM = np.arange(400, 701, 10.0)
SCENE = Cube(scene((32, 40), 31), wavelengths=NM)
CPU = torch.device("cpu")
BRAUERS = Sensor.load("brauers6")


def write_matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["ref"], file["bands"] = SCENE.data.T, NM[:, None]
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


WRITERS = {
    "toy_ms": lambda path: write_cave(path / "toy_ms", SCENE.data),
    "v5.mat": lambda path: scipy.io.savemat(path, {"ref": SCENE.data, "rgb": SCENE.data[..., :3]}),
    "v73.mat": write_matlab_73,
    "a.npz": lambda path: np.savez(path, cube=SCENE.data, wavelengths=NM / 1000),
    "a.hdr": lambda path: write_cube(path, SCENE),
    "a.tif": lambda path: write_cube(path, SCENE),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_scene_is_read(tmp_path, name):
    WRITERS[name](tmp_path / name)
    read = read_scene(tmp_path / name)
    np.testing.assert_allclose(read.data, SCENE.data, atol=1e-5)
    np.testing.assert_allclose(read.wavelengths, NM)


def test_a_plain_tiff_needs_its_wavelengths(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(SCENE.data, 2, 0))
    with pytest.raises(InputError, match="`scene_range`"):
        read_scene(tmp_path / "a.tif")
    assert np.array_equal(read_scene(tmp_path / "a.tif", (400, 700)).data, SCENE.data)


@pytest.mark.parametrize("illuminant", ["E", "A", "D65", "F12"])
def test_formation_is_the_sum_over_each_nanometre(illuminant):
    nm = np.arange(400, 701.0)
    curves = np.random.default_rng(0).random((6, nm.size))
    sensor = Sensor(BRAUERS.pattern, BRAUERS.wavelengths, responses=(nm, curves))
    reference, raw, _ = simulate(SCENE, sensor, illuminant=illuminant)
    expected = curves @ (illuminant_power(illuminant, nm, (440, 640)) * np.interp(nm, NM, SCENE.data[5, 7]))
    np.testing.assert_allclose(reference.data[5, 7] / reference.data[5, 7, 0], expected / expected[0], rtol=1e-5)
    assert reference.data.max() == 1
    assert np.array_equal(raw, mosaic(reference.data, sensor))


def test_illuminants_have_the_cies_values_and_say_where_they_are_extended():
    for name, ratio in (("A", 198.261 / 100), ("D65", 71.6091 / 100)):
        at_560, at_700 = illuminant_power(name, np.array([560.0, 700]), (560, 700))
        assert at_700 / at_560 == pytest.approx(ratio, rel=1e-4)
    for name in ("D65", "F12"):
        with pytest.warns(InputWarning, match="is continued"):
            assert simulate(SCENE, Sensor.load("paper25"), illuminant=name, shift=295).white.min() > 0


def test_a_measured_light_that_leaves_a_band_dark_is_reported(tmp_path):
    (tmp_path / "lamp.csv").write_text("400,0\n470,0\n475,1\n700,1\n")
    with pytest.warns(InputWarning, match="bands at 440 nm"):
        simulate(SCENE, BRAUERS, illuminant=str(tmp_path / "lamp.csv"))


def test_a_sensor_outside_the_scene_names_both_ranges():
    with pytest.raises(InputError, match=r"699-992 nm.*400-700 nm"):
        simulate(SCENE, Sensor.load("paper25"))


def test_noise_has_its_stated_variance_and_follows_the_seed():
    grey = Cube(np.ones((100, 120, 31), np.float32), wavelengths=NM)
    first, again, other = (simulate(grey, BRAUERS, full_well=400, read_noise=15, seed=seed).raw for seed in (1, 1, 2))
    assert first.std() == pytest.approx(25 / 400, rel=0.03)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_the_command_writes_a_reference_and_its_mosaic(run):
    write_cave("toy_ms", SCENE.data)
    run("simulate toy_ms --sensor brauers6 --bits 10 -o toy.hdr")
    raw = read_frame("toy.mosaic.tif").data
    assert raw.dtype == np.uint16 and raw.max() <= 1023
    assert np.array_equal(raw, mosaic(read_cube("toy.hdr").data, BRAUERS))


@pytest.fixture(scope="module")
def synthesiser():
    return Synthesiser(0, [(255 * scene((50, 50), 3)).astype(np.uint8)], (NM, SCENE.data[0]), paintings=1)


@given(seed=st.integers(0, 10**6), period=st.sampled_from([(5, 5), (2, 3), (1, 2)]))
def test_synthetic_scenes_are_positive_and_follow_their_seed(synthesiser, seed, period):
    def draw():
        sensors = random_sensors(np.random.default_rng(seed), np.arange(np.prod(period)).reshape(period), 6)
        profiles = torch.from_numpy(np.stack([band_profiles(sensor.actual) for sensor in sensors]))
        with seeded(profiles.device, seed):
            return synthesiser.scenes(profiles, (30, 42)).numpy()

    cube = draw()
    assert cube.shape == (6, period[0] * period[1], 30, 42)
    assert np.isfinite(cube).all() and cube.min() > 0
    assert np.array_equal(cube, draw())


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 40))
def test_crops_are_unbroken_pieces_of_one_image(seed, rows, columns):
    images = [np.dstack([*np.indices(shape), np.full(shape, n)]) for n, shape in enumerate([(50, 41), (7, 90)])]
    with seeded(CPU, seed):
        crops, numbers = Atlas([Shelf(images)], CPU).crops(Dice(8, CPU), (rows, columns))
    assert crops.shape == (8, 3, rows, columns)
    assert (crops[:, 2] == numbers[:, None, None]).all()
    for axis in (2, 3):
        steps = crops.diff(dim=axis).abs().sum(1)
        assert (steps <= 1).all() and (steps[numbers == 0] == 1).all()


def test_crops_follow_the_shelves_shares_and_prefer_detail():
    plain, busy = np.zeros((64, 64, 1), np.uint8), np.random.default_rng(0).integers(0, 255, (64, 64, 1), np.uint8)
    atlas = Atlas([Shelf([plain, busy], 0.8), Shelf([plain], 0.2)], CPU, emphasis=1)
    with seeded(CPU, 0):
        numbers = atlas.crops(Dice(4000, CPU), (4, 4))[1]
    assert (numbers.bincount() / 4000).tolist() == pytest.approx([0, 0.8, 0.2], abs=0.03)
