"""Response curves on an axis that spans the sensor's own range, so that sensors can be compared by shape."""

import numpy as np

from bandweave.sensor.model import Sensor

PROFILE_AXIS = np.linspace(-0.1, 1.1, 73)
"""0 and 1 are the ends of the sensor's range."""


def spectral_range(nm: np.ndarray, curves: np.ndarray) -> tuple[float, float]:
    """The wavelengths between which the sensor gathers all but 2% of its light at either end."""
    weights = curves.clip(0) * np.gradient(nm)
    gathered = np.cumsum((weights / weights.sum(1, keepdims=True)).mean(0))
    low, high = np.interp([0.02, 0.98], gathered, nm)
    return float(low), float(max(high, low + 1))


def resampling_matrix(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """(len(target), len(source)) weights of linear interpolation, constant beyond the ends."""
    position = np.interp(target, source, np.arange(len(source)))
    return (1 - np.abs(position[:, None] - np.arange(len(source)))).clip(0)


def band_profiles(sensor: Sensor) -> np.ndarray:
    """(bands, len(PROFILE_AXIS)) weights that sum to 1 for each band. They are even where nothing is known."""
    known = sensor.curves()
    if known is None:
        return np.full((sensor.bands, PROFILE_AXIS.size), 1 / PROFILE_AXIS.size, np.float32)
    nm, curves = known
    low, high = spectral_range(nm, curves)
    weights = (curves.clip(0) * np.gradient(nm)) @ resampling_matrix(PROFILE_AXIS, (nm - low) / (high - low))
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)
