"""Metrics and comparisons of methods."""

from bandweave.evaluation.cases import Case, find_cases, frame_cases
from bandweave.evaluation.comparison import Comparison, compare
from bandweave.evaluation.metrics import band_ssim, grid_energy, mean_angle, psnr, spectral_angles

__all__ = [
    "Case",
    "Comparison",
    "band_ssim",
    "compare",
    "find_cases",
    "frame_cases",
    "grid_energy",
    "mean_angle",
    "psnr",
    "spectral_angles",
]
