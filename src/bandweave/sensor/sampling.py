"""Sampling a cube as a sensor does."""

import numpy as np

from bandweave.sensor.model import Sensor


def mosaic(cube: np.ndarray, sensor: Sensor) -> np.ndarray:
    """The raw frame that `sensor` records of `cube`, with the tile starting at the first pixel."""
    rows, columns = np.indices(cube.shape[:2], sparse=True)
    height, width = sensor.pattern.shape
    return cube[rows, columns, sensor.pattern[rows % height, columns % width]]
