"""What a sensor's response curves say about its bands, in forms that a network can use."""

from functools import cache

import numpy as np

from bandweave.networks.levels import Values
from bandweave.networks.weave.design import MIXING_GAIN
from bandweave.sensor.profile import PROFILE_AXIS

COSINES = 16
ESTIMATES = 3
"""The least-squares stage estimates brightness and this many less one colour components."""
ROUGHNESS_LEVELS = (0.005, 0.04, 0.3)
_COLOUR_LENGTH, _MIXING_LENGTH = 0.25, 0.14
"""Over what share of the sensor's range spectra stay alike."""
_COLOUR_STRENGTH = 0.15
_NOISE = 2e-3


def cosine_features(profiles: np.ndarray) -> np.ndarray:
    """(..., COSINES): each band's response to cosines across the sensor's range, from a half wave up."""
    span = (PROFILE_AXIS - PROFILE_AXIS[0]) / np.ptp(PROFILE_AXIS)
    cosines = np.cos(np.pi * span[:, None] * np.arange(1, COSINES + 1))
    return profiles @ (cosines - cosines.mean(0)).astype(np.float32)


@cache
def _spectral_covariance(length: float) -> np.ndarray:
    """Of colour differences between two wavelengths, with the mean over the range taken out."""
    distance = np.abs(PROFILE_AXIS[:, None] - PROFILE_AXIS) / length
    centring = np.eye(PROFILE_AXIS.size) - 1 / PROFILE_AXIS.size
    return centring @ ((1 + distance) * np.exp(-distance)) @ centring


def _colour_covariance(profiles: np.ndarray, length: float, unknown: float) -> np.ndarray:
    """Between bands. Those that nothing is known of differ independently, with the variance `unknown`."""
    colour = profiles @ _spectral_covariance(length) @ profiles.T
    return colour + unknown * np.eye(len(profiles)) if colour.trace() < 1e-4 else colour


@cache
def _spatial_covariance(period: tuple[int, int]) -> np.ndarray:
    """Between the pixels of 3x3 tiles, ordered by tile and then by position."""
    tile_row, tile_column, row, column = np.indices((3, 3, *period)).reshape(4, -1)
    y, x = tile_row * period[0] + row, tile_column * period[1] + column
    distance = np.hypot(y[:, None] - y, x[:, None] - x)
    return 0.6 * (1 + distance / 1.2) * np.exp(-distance / 1.2) + np.exp(-distance / 6)


def least_squares_filters(profiles: np.ndarray, period: tuple[int, int]) -> np.ndarray:
    """(9 x positions, ESTIMATES x positions): the best linear estimates over a tile from the 3x3 tiles around it.

    They follow from a Gaussian model of scenes, so they give the network nearly the same picture of a scene
    whatever the sensor's layout. `profiles` is (positions, samples).
    """
    positions, spatial = len(profiles), _spatial_covariance(period)
    colour = _colour_covariance(profiles, _COLOUR_LENGTH, unknown=0.15)
    bands = 1 + _COLOUR_STRENGTH * 4 * (colour + 0.003 * np.eye(positions))
    among_samples = np.tile(bands, (9, 9)) * spatial + _NOISE * np.eye(9 * positions)
    components = 2 * cosine_features(profiles)[:, : ESTIMATES - 1] * _COLOUR_STRENGTH
    loadings = np.tile(np.column_stack([np.ones(positions), components]), (9, 1))
    with_wanted = loadings[..., None] * spatial[:, None, 4 * positions : 5 * positions]
    return np.linalg.solve(among_samples, with_wanted.reshape(9 * positions, -1)).astype(np.float32)


def mixing_priors(profiles: np.ndarray) -> np.ndarray:
    """(2, positions, positions, levels), for spectra whose bands have independent errors of each of the levels.

    The first matrices give a Wiener filter's estimate of those errors. Column p of the second says how what the filter
    still gets wrong in each band goes with what it gets wrong in band p.
    """
    identity = np.eye(len(profiles))
    among_bands = 1 + _colour_covariance(profiles, _MIXING_LENGTH, unknown=10)
    rough_parts = np.stack([level * np.linalg.inv(among_bands + level * identity) for level in ROUGHNESS_LEVELS])
    left = identity - rough_parts
    return np.stack([rough_parts, left / left.diagonal(0, 1, 2)[:, None]]).transpose(0, 2, 3, 1).astype(np.float32)


def mixing_matrices(
    priors: Values, basis: Values, smoothings: Values, pinnings: Values, between_bases: Values
) -> tuple[Values, Values]:
    """The mixing and the pinning of `mixing.Mixing`, from the priors and the bands' output basis of any sensors."""
    learnt = basis @ between_bases @ basis.mT / basis.shape[-2]
    rough_parts, followers = priors[..., 0, :, :, :], priors[..., 1, :, :, :]
    return MIXING_GAIN * (learnt - rough_parts @ smoothings), MIXING_GAIN * followers @ pinnings
