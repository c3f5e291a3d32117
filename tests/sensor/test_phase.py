"""Finding where the tile starts, and noticing when what was given does not fit."""

import warnings
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from inputs import flat, scene

from bandweave import InputError, InputWarning, Pipeline, Sensor, demosaic, mosaic
from bandweave.io import Frame, read_frame
from bandweave.sensor.phase import find_location, given_location, phase_conflict

NM = np.arange(450, 851.0)
PATTERN = [[12, 14, 13, 15], [8, 10, 9, 11], [0, 3, 1, 2], [4, 6, 7, 5]]
GAINS = np.random.default_rng(0).uniform(0.4, 1, 16)
CURVES = GAINS[:, None] * np.exp(-0.5 * ((NM - np.linspace(500, 800, 16)[:, None]) / 6) ** 2)
SENSOR = Sensor(PATTERN, responses=(NM, CURVES))
SIZED = Sensor(PATTERN, responses=(NM, CURVES), size=(200, 242), area=(3, 1, 196, 240))
SCENE = scene((200, 242), 16)
FLAT_FIELDED, COUNTS = mosaic(SCENE, SENSOR), (1000 * mosaic(SCENE * GAINS, SENSOR)).astype(np.uint16)
WHOLE = np.roll(COUNTS, (3, 1), (0, 1))


@given(st.integers(0, 40), st.integers(0, 40), st.booleans())
def test_the_phase_of_any_crop_is_found_and_a_right_one_is_not_doubted(row, column, flat_fielded):
    crop = (FLAT_FIELDED if flat_fielded else COUNTS)[row : row + 150, column : column + 190]
    assert find_location([crop], SENSOR).offset == (row % 4, column % 4)
    assert phase_conflict(crop, SENSOR, given_location(SENSOR, crop.shape, (row, column))) is None


def test_auto_gives_the_cube_of_the_true_offset():
    crop = WHOLE[21:170, 30:220]
    expected = demosaic(crop, SIZED, "bilinear", offset=(21, 30))
    assert np.array_equal(demosaic(crop, SIZED, "bilinear", offset="auto"), expected)
    cube = Pipeline(SIZED, "bilinear", offset="auto")(crop)
    assert np.array_equal(cube.data, expected)
    assert np.array_equal(np.mod(cube.metadata["offset"], 4), [1, 2])
    # The phase does not say where a larger reference lies.
    with pytest.raises(InputError, match="not known to cover"):
        Pipeline(SIZED, "bilinear", offset="auto", flat=np.full(SIZED.size, 500.0))(crop)


@pytest.mark.parametrize(
    "raw", [np.zeros((99, 99)), np.full((99, 99), 7.0), np.random.default_rng(0).random((99, 99)), COUNTS[:9, :9]]
)
def test_an_unclear_frame_is_refused_and_raises_no_alarm(raw):
    with pytest.raises(InputError, match="does not show clearly"):
        demosaic(raw, SENSOR, "bilinear", offset="auto")
    assert phase_conflict(raw, SENSOR, given_location(SENSOR, raw.shape, None)) is None


def test_auto_needs_wavelengths():
    with pytest.raises(InputError, match="needs wavelengths"):
        demosaic(COUNTS, Sensor(PATTERN), "bilinear", offset="auto")


@given(st.integers(0, 10**6))
def test_bands_of_unrelated_levels_raise_no_alarm(seed):
    raw = flat(SENSOR, np.random.default_rng(seed).uniform(0.1, 1, 16), (80, 80))
    assert phase_conflict(raw, SENSOR, given_location(SENSOR, raw.shape, None)) is None


def test_a_contradicted_offset_or_flip_is_named():
    for _ in range(2):
        with pytest.warns(InputWarning, match=r"contradict the offset \(0, 0\).*fit the offset \(1, 2\)"):
            demosaic(COUNTS[1:, 2:], SENSOR, "bilinear")
    with pytest.warns(InputWarning, match=r"fit the offset \(21, 30\)"):
        Pipeline(SIZED, "bilinear", offset=(20, 31))(WHOLE[21:170, 30:220])
    with pytest.warns(InputWarning, match=r"with its columns reversed; add or remove `Sensor.flipped\(columns=True\)`"):
        Pipeline(SIZED, "bilinear")(WHOLE[:, ::-1])
    with pytest.raises(InputError, match="rows reversed"):
        Pipeline(SIZED, "bilinear", offset="auto")(WHOLE[::-1])
    with warnings.catch_warnings(action="error"):
        Pipeline(SIZED.flipped(columns=True), "bilinear")(WHOLE[:, ::-1])


def test_a_recording_decides_once_so_that_a_blank_frame_follows():
    frames = [Frame(np.zeros((150, 190))), Frame(COUNTS[2:152, 3:193])]
    alone = Pipeline(SENSOR, "bilinear", offset="auto")
    together = alone.for_recording(frames)
    assert [together(frame).metadata["offset"] for frame in frames] == [[2, 3], [2, 3]]
    assert together.digest(frames[0]) == alone.digest(frames[0])
    with pytest.raises(InputError, match="does not show clearly"):
        alone.for_recording(frames[:1])


def test_info_prints_the_offset(run, here):
    (here / "camera.toml").write_text(f"pattern = {PATTERN}\nwavelengths = {SENSOR.wavelengths.tolist()}")
    tifffile.imwrite("crop.tif", FLAT_FIELDED[3:, 1:])
    assert "row 3, column 1" in run("info crop.tif --sensor camera.toml")


def test_real_frames_show_their_phase_and_their_filter_set(data):
    (file,) = data.glob("calibration/*5.6.17.9.xml")
    raw, sensor = read_frame(data / "frames/ximea5x5/orchard1.png").data, Sensor.load(file, filter_set="hsi_675-975")
    for row, column in np.random.default_rng(0).integers(3, 600, (10, 2)):
        found = find_location([raw[row : row + 400, column : column + 500]], sensor)
        assert np.array_equal(np.mod(found.offset, 5), [row % 5, column % 5])
    assert phase_conflict(raw, sensor, given_location(sensor, raw.shape, None)) is None
    other = Sensor.load(file, filter_set="hsi_600-875")
    assert 'filter_set="hsi_675-975"' in phase_conflict(raw, other, given_location(other, raw.shape, None))


def test_even_clipped_crops_that_are_upside_down_seldom_get_a_phase(data):
    (file,) = data.glob("calibration/*5.6.17.9.xml")
    raw, sensor = read_frame(data / "frames/ximea5x5/saturated.png").data, Sensor.load(file, filter_set="hsi_675-975")
    placed = []
    for row, column in np.random.default_rng(0).integers(3, (680, 1500), (200, 2)):
        with suppress(InputError):
            placed.append(find_location([raw[row : row + 400, column : column + 500][::-1, ::-1]], sensor))
    assert len(placed) <= 16
