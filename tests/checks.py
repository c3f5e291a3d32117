"""Checks that run on both made-up and real sensors."""

import numpy as np
from inputs import flat

from bandweave import Pipeline


def check_corrected_bands(sensor):
    """A grey comes back grey, and a narrow line peaks where it lies. Only the second catches permuted columns."""
    nm, curves = sensor.responses

    def capture(reflectance):
        return flat(sensor, curves @ reflectance, (20, 20))

    pipeline = Pipeline(sensor.tile, "bilinear", white=capture(np.ones(nm.size)))
    grey = pipeline(capture(np.full(nm.size, 0.25)))
    np.testing.assert_allclose(grey.data, 0.25, atol=1e-3)
    assert np.array_equal(grey.wavelengths, sensor.correction("reflectance").wavelengths)
    for wavelength, width in zip(grey.wavelengths, grey.fwhm, strict=True):
        spectrum = pipeline(capture(np.exp(-0.5 * ((nm - wavelength) / 2) ** 2))).data[10, 10]
        # Some files list two corrected bands only a few nanometres apart.
        assert abs(grey.wavelengths[spectrum.argmax()] - wavelength) < width / 2
