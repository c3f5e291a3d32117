"""`weave`'s layers for one sensor, made once from the weights and the response curves."""

import math
from collections.abc import Mapping
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from bandweave._kernels.products import PANEL
from bandweave._support.arithmetic import round_up
from bandweave.networks.fused.mixing import FusedMixing
from bandweave.networks.fused.winograd import Convolution, Residual
from bandweave.networks.weave.band_prior import cosine_features, least_squares_filters, mixing_matrices, mixing_priors
from bandweave.networks.weave.design import DAMPING, INPUT_BASIS, LAST_GAIN, OUTPUT_BASIS
from bandweave.sensor.model import Sensor
from bandweave.sensor.profile import band_profiles

Weights = Mapping[str, np.ndarray]
"""float32 tensors by their names in a weights file."""


class Gate(NamedTuple):
    """Two layers, each of whose last input is a constant 1."""

    first: np.ndarray
    """(hidden, positions + 3), from each position's colour, the level and the contrast."""
    last: np.ndarray
    """(hidden, width)."""


class Stage(NamedTuple):
    lift: Convolution
    gate: Gate | None
    blocks: list[Residual]
    brightness: np.ndarray
    """(width, positions)."""


class FusedLayers:
    """`head` is the last layers as one matrix: details and spectra by term and position, and then the gates."""

    def __init__(self, weights: Weights, sensor: Sensor) -> None:
        self.weights, self.positions = weights, sensor.pattern.size
        profiles = band_profiles(sensor)[sensor.pattern.ravel()]
        self.filters = least_squares_filters(profiles, sensor.period)
        self.inward, self.outward = self._bases(cosine_features(profiles))
        self.stages = [self._stage(name) for name in numbered(weights, "stages")]
        details, smoothing = (pointwise(weights[f"{name}_last.weight"]) for name in ("details", "smoothing"))
        self.rank, self.width = len(details) // self.positions + 1, details.shape[1]
        by_term = pointwise(weights["spectra_last.weight"]).reshape(self.rank + 1, -1, self.width)
        spectra = LAST_GAIN * (self.outward @ by_term[:, :OUTPUT_BASIS] + by_term[:, OUTPUT_BASIS:])
        self.mixing = self._mixing(profiles, sensor.period) if "mixing.smoothings" in weights else None
        weakening = [pointwise(weights["mixing.strength_last.weight"])] if self.mixing else []
        self.head = np.concatenate([details, *spectra, *weakening, smoothing])
        self.smoothing = weights["smoothing"][0]

    def _linear(self, name: str, values: np.ndarray) -> np.ndarray:
        return values @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _bases(self, cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = self._linear("embedding.0", cosines)
        gelu = hidden * (1 + np.vectorize(math.erf, [np.float32])(hidden / math.sqrt(2))) / 2
        inward, outward = np.split(self._linear("embedding.2", gelu), [INPUT_BASIS - 1], 1)
        ones = np.ones_like(cosines[:, :1])
        return (
            np.hstack([ones, cosines[:, : INPUT_BASIS - 1] + inward]),
            np.hstack([ones, cosines[:, : OUTPUT_BASIS - 1] / DAMPING]) + outward,
        )

    def _mixing(self, profiles: np.ndarray, period: tuple[int, int]) -> FusedMixing:
        learnt = (self.weights[f"mixing.{name}"] for name in ("smoothings", "pinnings", "between_bases"))
        return FusedMixing(*mixing_matrices(mixing_priors(profiles), self.outward, *learnt), period)

    def _stage(self, name: str) -> Stage:
        lifts = [self._lift(direct) for direct in numbered(self.weights, f"{name}.by_wavelength")]
        return Stage(
            Convolution(np.concatenate(lifts, 1)),
            self._gate(name) if f"{name}.gate_first.weight" in self.weights else None,
            residual_blocks(self.weights, f"{name}.blocks"),
            from_features(pointwise(self.weights[f"{name}.brightness_last.weight"])),
        )

    def _lift(self, name: str) -> np.ndarray:
        direct = self.weights[f"{name}.weight"].reshape(-1, self.positions, INPUT_BASIS, 3, 3)
        mixer = pointwise(self.weights[f"{name.replace('wavelength', 'estimate')}.weight"])
        by_estimate = (self.filters @ mixer.T).reshape(3, 3, self.positions, -1)
        return np.einsum("opjyx,pj->opyx", direct, self.inward) + by_estimate.transpose(3, 2, 0, 1)

    def _gate(self, name: str) -> Gate:
        by_tint, by_rest = np.split(self.weights[f"{name}.gate_first.weight"], [OUTPUT_BASIS], 1)
        by_colour = by_tint @ self.outward.T * (3 / self.positions)
        layout = self._linear("layout", self.inward.ravel())
        # The tint is that of the colour less 1.
        bias = self.weights[f"{name}.gate_first.bias"] + layout - by_colour.sum(1)
        first = np.column_stack([by_colour, by_rest, bias])
        constant = np.eye(first.shape[1], dtype=np.float32)[-1]
        last = with_bias(self.weights, f"{name}.gate_last")
        return Gate(np.vstack([first, constant]), _in_panels(last.T))


def numbered(weights: Weights, name: str) -> list[str]:
    """The names of the modules in a list of them."""
    names = (f"{name}.{number}" for number in count())
    return list(takewhile(lambda module: any(key.startswith(f"{module}.") for key in weights), names))


def residual_blocks(weights: Weights, name: str) -> list[Residual]:
    return [
        Residual(weights[f"{block}.first.weight"], weights[f"{block}.second.weight"])
        for block in numbered(weights, name)
    ]


def with_bias(weights: Weights, name: str) -> np.ndarray:
    """A linear layer as (outputs, inputs + 1), for a last input of 1."""
    return np.column_stack([weights[f"{name}.weight"], weights[f"{name}.bias"]])


def pointwise(weights: np.ndarray) -> np.ndarray:
    """A 1x1 convolution as (outputs, inputs)."""
    return weights[..., 0, 0]


def from_features(matrix: np.ndarray) -> np.ndarray:
    """(outputs, inputs) as the right factor of features, which have a multiple of 16 channels."""
    return _in_panels(np.pad(matrix.T, ((0, -matrix.shape[1] % 16), (0, 0))))


def _in_panels(matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.pad(matrix, ((0, 0), (0, round_up(matrix.shape[1], PANEL) - matrix.shape[1]))))
