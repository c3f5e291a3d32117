"""Statistics over regions, against NumPy's on the same pixels."""

import csv
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from inputs import flat
from matplotlib.path import Path as Outline
from PIL import Image

from bandweave import Cube, InputError, InputWarning, Sensor
from bandweave.io import Storage, write_cube
from bandweave.regions import stats

NM = np.array([800.0, 670, 720])
VALUES = np.random.default_rng(0).uniform(0.1, 0.9, (20, 30, 3)).astype(np.float32)
NDVI = (VALUES[..., 0] - VALUES[..., 1]) / (VALUES[..., 0] + VALUES[..., 1])
MASK = np.random.default_rng(1).random((20, 30)) < 0.2
CUBE = Cube(VALUES, wavelengths=NM, mask=MASK, metadata={"quantity": "reflectance"})
LABELS = np.zeros((20, 30), np.uint8)
LABELS[2:6, 3:10], LABELS[10:20, 25:30] = 1, 7
BOXES = [[[3, 2], [10, 2], [10, 6], [3, 6], [3, 2]], [[25, 10], [30, 10], [30, 20], [25, 20]]]


def agrees(measurement, inside):
    kept = inside & ~MASK
    assert (measurement.count, measurement.masked) == (kept.sum(), (inside & MASK).sum())
    for kind in ("mean", "std", "median"):
        expected = getattr(np, kind)(VALUES[kept].astype(float), 0)
        np.testing.assert_allclose(getattr(measurement.bands, kind), expected, atol=1e-7)
        assert getattr(measurement.indices["ndvi"], kind) == pytest.approx(getattr(np, kind)(NDVI[kept]), abs=1e-6)


def feature(name, *rings, kind="Polygon"):
    return {"type": "Feature", "properties": {"Name": name}, "geometry": {"type": kind, "coordinates": list(rings)}}


def collection(*features):
    return {"type": "FeatureCollection", "features": list(features)}


def table(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def saved(name, content):
    if isinstance(content, np.ndarray):
        tifffile.imwrite(name, content) if name.endswith(".tif") else Image.fromarray(content).save(name)
    else:
        Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def palette_picture():
    picture = Image.fromarray(LABELS)
    picture.putpalette(list(range(255, 231, -1)))
    picture.save("palette.png")
    return "palette.png"


def colours(background):
    return np.array([background, (0, 0, 200), *[background] * 5, (255, 0, 0)], np.uint8)[LABELS]


FORMS = {
    "labels": (lambda: LABELS, "1 7"),
    "rectangles": (lambda: {"a": (2, 3, 4, 7), "b": [10, 25, 10, 5]}, "a b"),
    "masks": (lambda: {"a": LABELS == 1, "b": LABELS == 7}, "a b"),
    "text": (lambda: "a=2,3,4,7; b = (10, 25, 10, 5)", "a b"),
    "16 bits": (lambda: saved("r.png", LABELS.astype(np.uint16) * 300), "300 2100"),
    "floats": (lambda: saved("r.tif", np.where(LABELS, LABELS, np.nan).astype("f4")), "1 7"),
    "grey as RGB": (lambda: saved("r.PNG", np.dstack([LABELS] * 3)), "1 7"),
    "palette": (palette_picture, "1 7"),
    "on black": (lambda: saved("r.png", colours((0, 0, 0))), "#0000c8 #ff0000"),
    "on white": (lambda: saved("r.png", colours((255, 255, 255))), "#0000c8 #ff0000"),
    "on glass": (lambda: saved("r.png", np.dstack([colours((9, 8, 7)), LABELS.clip(0, 1) * 255])), "#0000c8 #ff0000"),
    "table": (lambda: saved("r.csv", "name,row,column,height,width\n007,2,3,4,7\nb,10,25,10,5\n"), "007 b"),
    "x and y": (lambda: saved("r.csv", "Plots\n\nX (px);Y (px);W;H;Plot\n3;2;7;4,0;a\n;;;;\n25;10;5;10;b"), "a b"),
    "sums": (lambda: saved("r.csv", "id,y,x,h,w\n,px,px,px,px\na,2,3,4,7\nb,10,25,10,5\nTotal,12,28,14,12"), "a b"),
    "polygons": (lambda: saved("r.geojson", collection(*map(feature, "ab", BOXES))), "a b"),
    "QGIS": (lambda: collection(*(feature(n, np.multiply(box, [1, -1])) for n, box in enumerate(BOXES))), "0 1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_regions_gives_the_same_pixels(here, form):
    make, names = FORMS[form]
    found = stats(CUBE, make(), index="ndvi")
    assert [measurement.region for measurement in found] == names.split()
    for measurement, label in zip(found, (1, 7), strict=True):
        agrees(measurement, label == LABELS)


@given(st.integers(0, 10_000))
def test_a_polygon_holds_the_pixels_whose_centres_are_inside(seed):
    outline, hole, second = np.random.default_rng(seed).uniform(0, [30, 20], (3, 6, 2))
    centres = np.indices((20, 30))[::-1].reshape(2, -1).T + 0.5
    a, b, c = (Outline(ring).contains_points(centres).reshape(20, 30) for ring in (outline, hole, second))
    (found,) = stats(CUBE, feature("a", [outline, hole], [second], kind="MultiPolygon"), index="ndvi")
    agrees(found, (a ^ b) | c)


@pytest.mark.parametrize(
    ("regions", "words"),
    [
        ({"a": (15, 0, 10, 5)}, "does not lie within"),
        ({"a": (1, 2, 0, 4)}, "four whole numbers"),
        ("1.5,2,3,4", "four whole numbers"),
        ("a=1,2,3,4;a=1,2,3,5", "Two regions are named"),
        (LABELS.T, "30x20 but the cube is 20x30"),
        (0 * LABELS, "no regions"),
        (NDVI, "whole numbers"),
        (feature("a", [[13.41, 12.52], [13.42, 12.52], [13.42, 12.53]]), "not degrees"),
        (feature("a", np.add(BOXES[0], 500_000)), "holds no pixel"),
        (feature("a", 1, 2, kind="Point"), "is a Point"),
        (feature("a", [[0, 0], [np.nan, 5], [5, 5]]), "three or more corners"),
        ({"type": "FeatureCollection", "features": [3]}, "not GeoJSON"),
    ],
)
def test_regions_that_cannot_be_meant_are_refused(regions, words):
    with pytest.raises(InputError, match=words):
        stats(CUBE, regions)


def test_missing_values_are_left_out_and_a_masked_region_is_empty():
    values = VALUES.copy()
    values[0, :2, 1] = np.nan, np.inf
    (whole,) = stats(Cube(values))
    np.testing.assert_allclose(whole.bands.median[1], np.median(VALUES[..., 1].ravel()[2:]))
    np.testing.assert_allclose(whole.bands.mean[0], VALUES[..., 0].mean(), 1e-6)
    with pytest.warns(InputWarning, match="is masked"):
        (row,) = stats(CUBE, {"a": MASK}, index="ndvi").rows()
    assert (row["count"], row["ndvi_mean"], row["800.0nm_median"]) == (0, None, None)


def test_the_command_tabulates_a_folder_of_any_formats_and_goes_on_past_a_bad_cube(run):
    stored = {"a.hdr": Storage(), "b.hdr": Storage(interleave="bip"), "c.tif": Storage(split_bands=True), "d.npy": None}
    for name, storage in stored.items():
        write_cube(f"cubes/{name}", CUBE, storage)
    Path("cubes/0.tif").write_bytes(b"II*\0 cut")
    regions = saved("r.geojson", collection(feature("=1+1", BOXES[0]), feature("é,$x^$", BOXES[1])))
    printed = run(f"stats cubes --regions {regions} --index ndvi,R800/R720 -o p.csv --plot p.png", status=1)
    assert "NIR at 800.0 nm" in printed and "1 of 5 cubes" in printed
    rows = table("p.csv")
    assert [(Path(row["cube"]).name, row["region"]) for row in rows] == [
        (name, region) for name in stored for region in ("'=1+1", "é,$x^$")
    ]
    kept = (LABELS == 7) & ~MASK
    for row in rows[1::2]:
        assert float(row["ndvi_mean"]) == pytest.approx(NDVI[kept].mean(), abs=1e-6)
        assert float(row["670.0nm_median"]) == pytest.approx(np.median(VALUES[kept, 1]))
    assert np.asarray(Image.open("p.png")).std() > 0


def test_a_flight_with_a_panel_gives_each_plots_ndvi_as_cubes_as_a_recording_and_as_maps(run):
    sensor = Sensor.load(saved("camera.toml", "pattern = [[0, 1], [2, 3]]\nwavelengths = [550, 670, 720, 800]"))
    gains, plots = np.array([500, 900, 700, 300]), {"crop": [0.1, 0.05, 0.3, 0.45], "soil": [0.2, 0.2, 0.25, 0.3]}
    field = np.hstack([flat(sensor, gains * spectrum, (20, 20)) for spectrum in (0.5, *plots.values())])
    Path("flight").mkdir()
    for name, light in (("a", 1), ("b", 0.6)):
        saved(f"flight/{name}.tif", light * field)
    demosaic = "demosaic flight --sensor camera.toml -m bilinear --white-region 2,2,16,16 --panel 0.5"
    for output, options in (("cubes/", ""), ("flight.zarr", ""), ("maps/", "--index ndvi")):
        run(f"{demosaic} {options} -o {output}")
        run(f"stats {output} -r crop=4,24,12,12 -r soil=4,44,12,12 --index ndvi --overwrite")
        assert [float(row["ndvi_mean"]) for row in table("stats.csv")] == pytest.approx([0.8, 0.2] * 2, abs=1e-5)


def test_each_cube_can_have_its_own_regions(run):
    Path("drawn").mkdir()
    for name, height in (("a", 2), ("b", 3)):
        write_cube(f"{name}.hdr", Cube(VALUES))
        saved(f"drawn/{name}.csv", f"name,row,column,height,width\nplot,0,0,{height},10")
    run("stats a.hdr b.hdr --regions drawn")
    assert [row["count"] for row in table("stats.csv")] == ["20", "30"]


def test_the_command_replaces_nothing_that_it_reads(refused):
    write_cube("a.hdr", CUBE)
    saved("r.csv", "name,row,column,height,width\na,2,3,4,7")
    assert "is an input" in refused("stats a.hdr --regions r.csv -o r.csv --overwrite")
    assert "is an input" in refused(f"stats a.hdr --regions {saved('r.png', LABELS)} --plot r.png --overwrite")
    assert "already exists" in refused("stats a.hdr -o r.csv")
    assert "No band covers Green" in refused("stats a.hdr --index gndvi")


def test_one_cube_is_held_at_a_time():
    stats(Cube(VALUES))
    tracemalloc.start()
    stats(Cube(np.full((200, 200, 8), 1, np.float32)) for _ in range(20))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * 200 * 200 * 8 * 4


def test_a_raw_frame_is_not_measured_as_one_band(tmp_path):
    grey = np.random.default_rng(0).normal(500, 5, (120, 160))
    tifffile.imwrite(tmp_path / "grey.tif", grey.astype(np.uint16))
    tifffile.imwrite(tmp_path / "raw.tif", (grey * np.tile([[1, 0.5], [0.7, 0.2]], (60, 80))).astype(np.uint16))
    assert stats(tmp_path / "grey.tif")[0].count == grey.size
    with pytest.raises(InputError, match="raw frame with a 2x2 mosaic"):
        stats(tmp_path / "raw.tif")


def test_a_generator_may_use_one_cubes_memory_for_the_next():
    def cubes():
        values = np.empty_like(VALUES)
        for level in (1, 2, 3):
            values[:] = level
            yield Cube(values, wavelengths=NM)

    assert [found.bands.mean[0] for found in stats(cubes())] == [1, 2, 3]
