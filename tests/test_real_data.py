"""Real calibration files and frames, read from ../shared/data."""

import numpy as np
import pytest
import rawpy
import tifffile
from checks import check_corrected_bands

from bandweave import Sensor
from bandweave.io import read_cube
from bandweave.io.containers.envi_header import Header
from bandweave.sensor.loading import filter_sets

pytestmark = pytest.mark.filterwarnings("ignore:The exposures")


def calibration(data, name):
    (path,) = data.glob(f"calibration/*-{name}.xml")
    return path


@pytest.mark.parametrize("name", ["12.12.10.8", "9.4.10.10", "5.6.17.9", "5.5.9.2", "13.7.8.4", "13.8.15.1"])
def test_every_real_sensor_corrects_grey_and_lines(data, name):
    path = calibration(data, name)
    for filter_set in filter_sets(str(path)) or [None]:
        sensor = Sensor.load(path, filter_set=filter_set)
        assert sensor.name == name
        assert (np.diff(sensor.wavelengths) >= 0).all()
        check_corrected_bands(sensor)


def test_wavelengths_agree_with_imecs_software(data):
    sensor = Sensor.load(calibration(data, "5.6.17.9"), filter_set="hsi_675-975")
    written = Header(data / "frames/imec_cube_header.hdr").numbers("wavelength")
    np.testing.assert_allclose(sensor.correction("reflectance").wavelengths, written, atol=1e-5)


def test_the_first_listed_peak_is_not_trusted(data):
    sensor = Sensor.load(calibration(data, "13.8.15.1"))
    assert sensor.wavelengths[sensor.pattern[4]].tolist() == [916, 676, 689, 702, 713]


def test_real_frames_go_through_the_command(data, run, here):
    frames, small = data / "frames", "--region 100,100,120,120"
    camera = ["--sensor", calibration(data, "5.6.17.9"), "--filter-set hsi_675-975", small]
    printed = run("demosaic", frames / "ximea5x5/three_equal_channels.tif", *camera, "-o a.hdr")
    assert "note" not in printed.replace("note: Compiling", "")
    references = ["--dark", frames / "ximea5x5/dark.tif", "--white", frames / "ximea5x5/flat.tif"]
    assert "dim (11 counts" in run("demosaic", frames / "ximea5x5/orchard1.png", *camera, *references, "-o b.hdr")
    run("demosaic", frames / "imec_swir/dark.raw", "--sensor", calibration(data, "12.12.10.8"), "-o c.hdr")
    (here / "4x4.toml").write_text(f"pattern = {np.arange(16).reshape(4, 4).tolist()}")
    run("demosaic", frames / "imec4x4/chart.tif", "--sensor 4x4.toml", small, "-o d.hdr")
    (here / "silios.toml").write_text("pattern = [[7, 0, 1], [6, 8, 2], [5, 4, 3]]\norigin = [2, 0]")
    references = ["--dark", frames / "silios3x3/dark.png", "--flat", frames / "silios3x3/flat.png"]
    run("demosaic", frames / "silios3x3/scene.png", "--sensor silios.toml", *references, small, "-o e.hdr")
    shapes = [read_cube(f"{name}.hdr").shape for name in "abcde"]
    assert shapes == [(120, 120, 25), (120, 120, 24), (510, 639, 9), (120, 120, 16), (120, 120, 9)]
    assert "side by side" in run(
        "demosaic", frames / "not_mosaics/tiled_bands.tif", "--sensor 4x4.toml -m binned -o f.hdr"
    )


def test_a_real_dng_matches_libraw_in_colour_and_geometry(data, run):
    path = data / "frames/bayer/canon_chart.dng"
    run("demosaic", path, "-o a.tif")
    brightness = read_cube("a.tif").metadata["brightness"]
    with rawpy.imread(str(path)) as raw:
        options = {"use_camera_wb": True, "no_auto_bright": True, "adjust_maximum_thr": 0, "output_bps": 16}
        expected = raw.postprocess(bright=brightness, gamma=(2.4, 12.92), **options) / 65535
    picture = tifffile.imread("a.tif") / 65535
    np.testing.assert_allclose(picture.mean((0, 1)), expected.mean((0, 1)), atol=0.004)
    shifts = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)]
    errors = [np.square(np.roll(picture[..., 1], shift, (0, 1)) - expected[..., 1]).mean() for shift in shifts]
    assert np.argmin(errors) == 0
