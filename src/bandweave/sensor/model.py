"""The description of a mosaic sensor that every method receives."""

import numpy as np
from numpy.typing import ArrayLike


class Sensor:
    """A filter array: which band each position of the repeating tile measures, and what the bands are."""

    def __init__(
        self,
        pattern: ArrayLike,
        wavelengths: ArrayLike | None = None,
        *,
        responses: tuple[ArrayLike, ArrayLike] | None = None,
        fwhm: ArrayLike | None = None,
    ) -> None:
        self.pattern = np.array(pattern, np.int64)
        self.bands = int(self.pattern.max()) + 1
        self.wavelengths = None if wavelengths is None else np.array(wavelengths, np.float64)
        self.fwhm = None if fwhm is None else np.array(fwhm, np.float64)
        self.responses = None if responses is None else (np.array(responses[0], float), np.array(responses[1], float))
