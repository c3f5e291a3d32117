"""The result of demosaicing a frame."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(eq=False)
class Cube:
    """A spectral cube and what is known about it."""

    data: np.ndarray
    """(rows, columns, bands). Memory is usually band-major."""
    wavelengths: np.ndarray | None = None
    """Band centres in nm."""
    fwhm: np.ndarray | None = None
    """Band widths in nm."""
    mask: np.ndarray | None = None
    """(rows, columns), True where a pixel's spectrum rests on a bad or saturated sample."""
    band_names: tuple[str, ...] | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    """JSON-compatible facts: the sensor, the settings, the quantity held, exposure, time and GPS."""
