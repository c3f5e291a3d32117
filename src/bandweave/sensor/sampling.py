"""Sampling a cube as a sensor does."""

from typing import Any

import numpy as np

from bandweave.errors import InputError
from bandweave.sensor.model import Sensor


def mosaic(cube: Any, sensor: Sensor) -> Any:
    """The raw frame that `sensor` records of `cube` (rows, columns, bands), with the tile at the first pixel.

    An array gives an array of the same type, and a tensor a tensor.
    """
    if not hasattr(cube, "device"):
        cube = np.asarray(cube)
    if cube.ndim != 3 or cube.shape[2] != sensor.bands:
        raise InputError(f"The cube has shape {tuple(cube.shape)}; give (rows, columns, {sensor.bands}).")
    rows, columns = np.indices(cube.shape[:2], sparse=True)
    return cube[rows, columns, sensor.pattern[rows % sensor.period[0], columns % sensor.period[1]]]
