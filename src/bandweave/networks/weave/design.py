"""The numbers and fixed tables of `weave`, which its trainable and its fused forms share."""

import numpy as np

from bandweave.sensor.profile import PROFILE_AXIS

INPUT_BASIS, OUTPUT_BASIS = 8, 16
"""How many numbers describe a band to the first layers, and to the gates and the last layer."""
DAMPING = 1 + np.arange(OUTPUT_BASIS - 1, dtype=np.float32) / 4
"""The output basis starts as cosines, each divided by this."""
LAST_GAIN = 0.3
DARKNESS = 1e-3
"""Local brightness is at least this share of the frame's."""
PRIOR = 0.003
"""How strongly a ratio is drawn toward that of the local means, which decides it where the image is dark."""

MIXING_GAIN = 3
"""The mixing's few numbers are stored divided by this, so that they learn faster."""
LEAST_COLOUR = 0.1
WIDE_TAPS = (1, 0, 2, 0, 3, 0, 2, 0, 1)
"""Over tiles. The colours that they average are means over three tiles already."""

TERMS = 3
"""A lens's differences between bands: blur, and a shift down and across."""
KNOTS = 8
"""The terms are measured at so many wavelengths, and interpolated between them."""
WINDOW_RADIUS = 22
"""They are measured over so many tiles each way."""


def weave_reach(blocks: int, aberration: bool) -> int:
    """Samples more tiles away than this change a result by less than a thousandth of the contrast."""
    return blocks + (WINDOW_RADIUS if aberration else 4)


def knot_shares(profiles: np.ndarray) -> np.ndarray:
    """(..., KNOTS): how much of each band's response lies near each knot."""
    distance = PROFILE_AXIS.clip(0, 1)[:, None] * (KNOTS - 1) - np.arange(KNOTS)
    return profiles @ (1 - np.abs(distance)).clip(0).astype(np.float32)


def position_shares(pattern: np.ndarray) -> np.ndarray:
    """(positions, m, n): where a band repeats, each pixel leans on the positions whose samples are nearest."""
    m, n = pattern.shape
    rows, columns = np.divmod(np.arange(m * n), n)
    down, across = np.abs(rows[:, None] - rows), np.abs(columns[:, None] - columns)
    nearness = (0.5 + np.minimum(down, m - down) ** 2 + np.minimum(across, n - across) ** 2) ** -2.0
    same_band = pattern.ravel()[:, None] == pattern.ravel()
    return (nearness / (same_band @ nearness)).reshape(-1, m, n).astype(np.float32)
