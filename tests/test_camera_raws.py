import numpy as np
import pytest
import rawpy
import tifffile
from inputs import scene

from bandweave import Pipeline, Sensor, mosaic
from bandweave.io import read_cube

NEUTRAL = np.array([0.5, 1, 0.625])
BLACKS = np.array([[200, 260], [300, 380]])
TRUTH = scene((120, 160), 3) * 0.8 * NEUTRAL


def write_dng(path, order="RGGB", orientation=1, margin=(0, 0), linear=False):
    """The pattern and the black levels start at the active area's corner, as DNG has it."""
    sensor = Sensor.load(order)
    visible = mosaic(TRUTH, sensor) * (4000 - 380) + np.tile(BLACKS, (60, 80))
    stored = np.pad(visible, ((margin[0], 0), (margin[1], 0))).round().astype(np.uint16)
    matrix = (
        np.array([[3.24, -1.54, -0.5], [-0.97, 1.88, 0.04], [0.06, -0.2, 1.06]]) * NEUTRAL[:, None] * 1000
    ).astype(int)
    tags = [
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test camera"),
        (50717, "I", 1, 4000),
        (50721, "2i", 9, [n for value in matrix.flat for n in (value, 1000)]),
        (50728, "2I", 3, [n for value in NEUTRAL for n in (int(value * 1000), 1000)]),
        (50778, "H", 1, 21),
    ]
    if linear:
        return tifffile.imwrite(
            path,
            np.stack([stored] * 3, 2),
            photometric="linear_raw",
            planarconfig="contig",
            extratags=tags,
            metadata=None,
        )
    tags += [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, sensor.pattern.ravel().tolist()),
        (50713, "H", 2, (2, 2)),
        (50714, "H", 4, BLACKS.ravel().tolist()),
        (50829, "I", 4, (*margin, *stored.shape)),
    ]
    return tifffile.imwrite(path, stored, photometric="cfa", extratags=tags, metadata=None)


@pytest.mark.parametrize("order", ["RGGB", "GBRG"])
@pytest.mark.parametrize("margin", [(0, 0), (4, 2), (3, 5)])
def test_levels_pattern_and_margins_are_honoured(tmp_path, order, margin):
    write_dng(tmp_path / "a.dng", order, margin=margin)
    cube = Pipeline(method="hqli", colour="linear")(tmp_path / "a.dng")
    # LibRaw may drop an odd margin's first row and column.
    truth = TRUTH[-cube.shape[0] :, -cube.shape[1] :]
    assert cube.shape[0] >= 119 and cube.metadata["quantity"] == "linear camera RGB"
    np.testing.assert_allclose(cube.data.mean((0, 1)), truth.mean((0, 1)), atol=1e-3)
    assert np.abs(cube.data - truth).mean() < 0.015


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_the_picture_matches_libraws_rendering(run, orientation):
    write_dng("a.dng", orientation=orientation)
    run("demosaic a.dng -o a.tif")
    picture, brightness = tifffile.imread("a.tif"), read_cube("a.tif").metadata["brightness"]
    # LibRaw measures the range from the lowest black level, and the DNG specification from the highest.
    brightness *= (4000 - BLACKS.min()) / (4000 - BLACKS.max())
    with rawpy.imread("a.dng") as raw:
        expected = raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, bright=brightness, gamma=(2.4, 12.92), output_bps=16
        )
    assert (picture.dtype, picture.shape) == (np.uint16, expected.shape)
    assert np.abs(picture / 65535 - expected / 65535).mean() < 0.015
    assert abs(picture.mean() - expected.mean()) / 65535 < 0.003


def test_a_raw_with_no_mosaic_is_refused(refused):
    write_dng("a.dng", linear=True)
    assert "no mosaic" in refused("demosaic a.dng -o a.tif")
