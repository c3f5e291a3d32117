"""Training examples made from an owner's raw frames, with no ground truth.

A frame's cube is right but for its finest detail. Reduced, it is right throughout: a scene of the owner's kind,
through the owner's lens, that can be mosaicked again.
"""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from bandweave._engine.tiles import band_levels
from bandweave.calibration.chain import Calibrated
from bandweave.calibration.noise_sources import noise_of
from bandweave.errors import InputError, InputWarning
from bandweave.io.frame import Frame
from bandweave.io.frames.files import FrameFile, frame_paths
from bandweave.methods import prepare
from bandweave.networks.denoising import denoised
from bandweave.networks.inference import NetworkEngine
from bandweave.networks.levels import network_levels
from bandweave.pipeline import Pipeline
from bandweave.sensor import Sensor

MOST_FRAMES = 32
MOST_VALUES = 200_000_000
"""Of all cubes together at full size. They take about a byte and a half each."""
_SCALES = (0.6, 0.45, 0.33, 0.25)
"""At larger ones, the network would learn its own errors again."""
_PIECE_TILES = 52
_LEAST_TILES = 16
_HELD_BACK_EVERY = 8
_NOISY_BELOW = 50
"""A frame with less signal than this over its noise is denoised, so that the network does not learn the noise."""

FrameSources = Sequence[str | PathLike[str] | Frame | np.ndarray]


class Example(NamedTuple):
    cube: np.ndarray
    """float16 (rows, columns, bands + 1): each band over its level in the frame, then 1 where no mask lies."""
    levels: np.ndarray
    """As shares of their mean."""
    noise: np.ndarray
    """(2, bands): the frame's variance, in the cube's units, is noise[0] x value + noise[1]."""


class Examples(NamedTuple):
    training: list[Example]
    validation: list[Example]
    """From other frames than the training's, or other parts if there is only one."""
    digest: str

    def renumbered(self, bands: np.ndarray) -> "Examples":
        """With band b as band `bands[b]`."""
        order = np.argsort(bands)

        def one(example: Example) -> Example:
            return Example(example.cube[..., [*order, -1]], example.levels[order], example.noise[:, order])

        return Examples([one(e) for e in self.training], [one(e) for e in self.validation], self.digest)


def examples_from(frames: FrameSources, pipeline: Pipeline) -> tuple[Examples, Sensor]:
    """Examples from an even sample of the frames, and the sensor's tile as the first frame has it."""
    chosen, digest = _sample(frames, pipeline), hashlib.sha256()
    by_frame: list[list[list[Example]]] = []
    problems, tile = [], None
    for source, index in chosen:
        try:
            frame = FrameFile(source, pipeline.layout).read(index) if isinstance(source, Path) else source
            calibrated = pipeline.calibrate(frame)
        except InputError as error:
            problems.append(str(error))
            continue
        tile = tile or calibrated.tile
        digest.update(np.ascontiguousarray(calibrated.values).data)
        if pieces := list(_pieces(calibrated, pipeline, MOST_VALUES // len(chosen))):
            by_frame.append(pieces)
    groups = by_frame if len(by_frame) > 1 else [[piece] for pieces in by_frame for piece in pieces]
    if tile is None or len(groups) < 2:
        cause = problems[0] if problems else f"They are flat, masked, or under {2 * _LEAST_TILES} tiles a side."
        raise InputError(f"There are no usable frames to tune on. {cause}")
    if problems:
        warnings.warn(f"{len(problems)} of the frames are left out: {problems[0]}", InputWarning, stacklevel=2)
    held = set(range(min(_HELD_BACK_EVERY, len(groups)) // 2, len(groups), _HELD_BACK_EVERY))
    training = [e for n, group in enumerate(groups) if n not in held for piece in group for e in piece]
    validation = [e for n in held for piece in groups[n] for e in piece]
    return Examples(training, validation, digest.hexdigest()[:16]), tile


def _sample(frames: FrameSources, pipeline: Pipeline) -> list[tuple[Path | Frame | np.ndarray, int]]:
    """Up to MOST_FRAMES, each as its source and its number there. No more files than that are opened."""
    sources: list[Path | Frame | np.ndarray] = []
    for given in frames:
        sources += frame_paths(Path(given)) if isinstance(given, str | PathLike) else [given]
    sources = [sources[n] for n in _spread(len(sources), MOST_FRAMES)]
    return [
        (source, index)
        for source in sources
        for index in _spread(_length(source, pipeline), MOST_FRAMES // len(sources))
    ]


def _length(source: Path | Frame | np.ndarray, pipeline: Pipeline) -> int:
    try:
        return len(FrameFile(source, pipeline.layout)) if isinstance(source, Path) else 1
    except InputError:
        # Reading it will give the reason.
        return 1


def _spread(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _pieces(calibrated: Calibrated, pipeline: Pipeline, most_values: int) -> Iterator[list[Example]]:
    """The frame's most detailed parts, each at every scale."""
    tile, values = calibrated.tile, np.asarray(calibrated.values)
    noise = noise_of(calibrated)
    if noise.signal_to_noise(values) < _NOISY_BELOW:
        values = np.asarray(denoised(values, tile, noise))
    engine = prepare(pipeline.method, tile, pipeline.device).engine
    statistics = engine.measure(values)
    # Where a classical method stands in, the network starts from scratch, and balances bands by their peaks.
    is_network = isinstance(engine, NetworkEngine)
    levels = statistics if is_network else network_levels(values, tile, by_contrast=False, by_peaks=True)
    causes = calibrated.causes()
    trusted = np.ones(values.shape, bool) if causes is None else causes == 0
    shot, floor = (band_levels(plane, tile.pattern) for plane in noise.planes())
    facts = (levels / levels.mean(), np.stack([shot / levels, floor / levels**2]))
    for rows, columns in _busiest(values, trusted, tile, most_values):
        cube = np.empty((tile.bands, rows.stop - rows.start, values[:, columns].shape[1]), np.float32)
        engine.render(np.ascontiguousarray(values[:, columns]), statistics, rows.start, np.arange(tile.bands), cube)
        planes = np.concatenate([cube / levels[:, None, None], trusted[None, rows, columns]], dtype=np.float32)
        yield [Example(_reduced(planes, scale), *facts) for scale in _SCALES]


def _busiest(values: np.ndarray, trusted: np.ndarray, tile: Sensor, most_values: int) -> list[tuple[slice, slice]]:
    m, n = tile.period
    runs = []
    for size, side in zip(values.shape, tile.period, strict=True):
        tiles = size // side
        count = max(round(tiles / _PIECE_TILES), 2 if tiles >= 2 * _LEAST_TILES else int(tiles >= _LEAST_TILES))
        runs.append([slice(tiles * k // count * side, tiles * (k + 1) // count * side) for k in range(count)])
    parts = [(rows, columns) for rows in runs[0] for columns in runs[1]]
    detail = [np.mean(np.abs(values[p][m:, n:] - values[p][:-m, :-n]) * trusted[p][m:, n:]) for p in parts]
    usable = [parts[k] for k in np.argsort(detail)[::-1] if detail[k] > 0 and trusted[parts[k]].mean() > 0.5]
    return usable[: max(2, most_values // (_PIECE_TILES**2 * m * n * tile.bands))]


def _reduced(planes: np.ndarray, scale: float) -> np.ndarray:
    images = torch.from_numpy(planes)[None]
    if scale < 1:
        images = functional.interpolate(images, scale_factor=scale, mode="bicubic", antialias=True)
    return images[0].permute(1, 2, 0).clamp(-6e4, 6e4).half().contiguous().numpy()
