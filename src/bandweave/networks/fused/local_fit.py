"""The twin of `networks.weave.local_fit`: the closed-form steps between the layers, each in one pass over planes."""

from typing import NamedTuple

import numpy as np

from bandweave._kernels.compiling import vector_kernel
from bandweave._kernels.memory import recycled_floats
from bandweave._kernels.vectors import LINE, WHOLE_LINE, filled, load, store
from bandweave.networks.fused.grid import MARGIN
from bandweave.networks.weave.design import PRIOR

_NONE = np.empty((0, 0, 0), np.float32)


class Ratios(NamedTuple):
    """Samples as multiples of an image, laid out as the next layers read them."""

    inputs: np.ndarray
    """What is unexplained at each position, and then the same in units of brightness."""
    context: np.ndarray
    """Each position's colour, and three more planes for the gates. The first holds the mean magnitude unexplained."""

    @property
    def unexplained(self) -> np.ndarray:
        return self.inputs[:, : self.inputs.shape[1] // 2]

    @property
    def colour(self) -> np.ndarray:
        return self.context[:, :-3]


def local_ratios(samples: np.ndarray, mean: np.ndarray, level: np.ndarray, image: np.ndarray = _NONE) -> Ratios:
    """To an image with zeros around it, by least squares over 3x3 tiles. Without an image, to the level."""
    height, positions, stride = samples.shape
    ratios = Ratios(recycled_floats(height, 2 * positions, stride), recycled_floats(height, positions + 3, stride))
    for planes in ratios:
        planes[:MARGIN] = planes[-MARGIN:] = 0
    _ratios(samples, mean, level, image, *ratios)
    return ratios


@vector_kernel
def _ratios(
    samples: np.ndarray, mean: np.ndarray, level: np.ndarray, image: np.ndarray, inputs: np.ndarray, context: np.ndarray
) -> None:
    height, positions, stride = samples.shape
    row = positions * stride
    for y in range(MARGIN, height - MARGIN):
        magnitudes = (y * (positions + 3) + positions) * stride
        for line in range(0, row, stride):
            for x in range(0, stride, LINE):
                at, local = y * row + line + x, load(level, y * stride + x, WHOLE_LINE)
                agreement, power = PRIOR * local * load(mean, at, WHOLE_LINE), PRIOR * local * local
                if image.size:
                    for down in range(-1, 2):
                        for across in range(-1, 2):
                            near = at + down * row + across
                            guide = load(image, near, WHOLE_LINE)
                            weighted = guide * ((2 - down * down) * (2 - across * across) / 16)
                            agreement += weighted * load(samples, near, WHOLE_LINE)
                            power += weighted * guide
                    local = load(image, at, WHOLE_LINE)
                colour = agreement / power
                unexplained = load(samples, at, WHOLE_LINE) - colour * local
                store(inputs, at + y * row, unexplained)
                store(inputs, at + y * row + row, unexplained * colour / (colour * colour + 0.1))
                store(context, at + 3 * y * stride, colour)
                so_far = load(context, magnitudes + x, WHOLE_LINE) if line else filled(0, WHOLE_LINE)
                store(context, magnitudes + x, so_far + abs(unexplained) * (1 / positions))


def contrast_of(features: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The root mean square of a trunk's features, given as planes, kept above a small share of the level."""
    energy = np.einsum("ycx,ycx->yx", features, features)[:, None] / features.shape[1]
    return np.sqrt(energy + 1e-6 * level * level)


def lines_of(
    brightness: np.ndarray, ratios: Ratios, head: np.ndarray, scales: np.ndarray, rank: int, guides: int
) -> np.ndarray:
    """Each sample's slopes and its offset, as `extrapolate_into` takes them. A lens's slopes are left unset.

    `head` is as `FusedLayers` states. `scales` has three planes: the factors of the first slope, of the other slopes,
    and of what is unexplained.
    """
    rows, positions, stride = brightness.shape
    lines = recycled_floats(rows + 1, guides + 1, positions, stride)
    _lines(brightness, *ratios, head, scales, rank, lines)
    return lines


@vector_kernel
def _lines(
    brightness: np.ndarray,
    inputs: np.ndarray,
    context: np.ndarray,
    head: np.ndarray,
    scales: np.ndarray,
    rank: int,
    lines: np.ndarray,
) -> None:
    rows, terms, positions, stride = lines.shape
    term = positions * stride
    for y in range(rows - 1):
        for line in range(0, term, stride):
            for x in range(0, stride, LINE):
                at, scale = y * term + line + x, 3 * y * stride + x
                details, to = y * head.shape[1] * stride + line + x, y * terms * term + line + x
                spectra = details + (rank - 1) * term
                slope = load(head, spectra, WHOLE_LINE) * load(scales, scale, WHOLE_LINE)
                store(lines, to, slope + load(context, at + 3 * y * stride, WHOLE_LINE))
                offset = load(inputs, at + y * term, WHOLE_LINE) * load(scales, scale + 2 * stride, WHOLE_LINE)
                offset += load(head, spectra + rank * term, WHOLE_LINE) - slope * load(brightness, at, WHOLE_LINE)
                for r in range(1, rank):
                    slope = load(head, spectra + r * term, WHOLE_LINE) * load(scales, scale + stride, WHOLE_LINE)
                    store(lines, to + r * term, slope)
                    offset -= slope * load(head, details + (r - 1) * term, WHOLE_LINE)
                store(lines, to + (terms - 1) * term, offset)
