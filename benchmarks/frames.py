"""The sensors and frames that are timed, all made here."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import tifffile
from timing import Timing, call

from bandweave import Sensor, demosaic, mosaic
from bandweave._engine.tiles import repeated
from bandweave.sensor.model import Correction
from bandweave.simulation.demo_scene import demo_scene

SMALL, USUAL, TENFOLD = (240, 240), (1080, 2045), (3420, 6465)
PAPER = Sensor.load("paper25")
SENSORS = {
    "5x5": PAPER,
    "4x4": Sensor(np.arange(16).reshape(4, 4), np.linspace(470, 620, 16)),
    "3x3": Sensor(np.arange(9).reshape(3, 3), np.linspace(550, 830, 9)),
    "Monno": Sensor.load("monno5"),
    "Bayer": Sensor.load("RGGB"),
}
scene = cache(demo_scene)


def frame(sensor: Sensor, shape: tuple[int, int]) -> np.ndarray:
    """Ten-bit counts with shot noise."""
    bands = np.linspace(8, 64, sensor.bands).astype(int)
    electrons = np.random.default_rng(0).poisson(9000 * mosaic(scene().data[..., bands], sensor).clip(0))
    return repeated((electrons // 10).astype(np.uint16), shape).copy()


def recording(name: str, raw: np.ndarray, count: int) -> list[Path]:
    """TIFF files in the working folder, of a 5x5 frame that moves by a tile in each."""
    paths = [Path(f"{name}{index:04d}.tif") for index in range(count)]
    for index, path in enumerate(paths):
        tifffile.imwrite(path, np.roll(raw, 5 * index, 1))
    return paths


def timed_method(sensor: Sensor, method: str, raw: np.ndarray, budget: float = 0.3) -> Timing:
    """`method` may end with "+denoise"."""
    work = partial(demosaic, raw, sensor, method.removesuffix("+denoise"), denoise=method.endswith("+denoise"))
    return call(partial(work, out=work()), budget)


def calibrated_camera() -> tuple[Sensor, np.ndarray, np.ndarray]:
    """A sensor with a matrix, a dark with hot pixels, and a white."""
    rng = np.random.default_rng(0)
    matrix = np.eye(24, 25) + rng.normal(0, 0.05, (24, 25))
    correction = Correction("test", "reflectance", matrix, PAPER.wavelengths[:24])
    dark, white = (rng.poisson(level, USUAL).astype(np.uint16) for level in (8, 800))
    dark[rng.random(USUAL) < 1e-4] = 300
    return Sensor(PAPER.pattern, PAPER.wavelengths, corrections=(correction,)), dark, white
