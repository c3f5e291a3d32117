"""What every demosaicing method implements."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from bandweave.sensor import Sensor


class Engine(ABC):
    """One method, prepared for one sensor whose tile starts at the frame's first pixel.

    Frames are finite, C-contiguous float32, at least one tile large, and never modified.
    An engine keeps nothing between calls, so threads may share it.
    """

    reach: tuple[int, int] | None
    """How many rows and columns away a sample can affect a pixel; None if the whole frame does."""

    def __init__(self, sensor: Sensor) -> None:
        self.sensor = sensor

    def measure(self, frame: np.ndarray) -> Any:
        """Frame-wide statistics, computed once and handed to every `render` of that frame or a part of it."""
        return None

    @abstractmethod
    def render(self, frame: np.ndarray, statistics: Any, top: int, bands: np.ndarray, out: np.ndarray) -> None:
        """Write the cube's rows from `top`, a multiple of the tile's height, into `out`.

        `out` is float32 of shape (len(bands), rows, frame columns), and each of its rows is contiguous.
        """
