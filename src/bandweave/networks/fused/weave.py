"""The twin of `networks.weave.network.Weave`, for one sensor. Arrays are planes or features of a `Grid`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bandweave._engine.tiles import repeated
from bandweave._kernels.memory import recycled_floats
from bandweave._kernels.products import multiply
from bandweave._kernels.threads import THREADS
from bandweave.networks.fused.aberration import FusedAberration
from bandweave.networks.fused.filters import Filter, binomial_blur
from bandweave.networks.fused.first_use import share_compiling
from bandweave.networks.fused.grid import MARGIN, Grid, images_of, planes_from
from bandweave.networks.fused.local_fit import Ratios, contrast_of, lines_of, local_ratios
from bandweave.networks.fused.mixing import Factors
from bandweave.networks.fused.runner import FusedRunner, deliver
from bandweave.networks.fused.sensor_layers import FusedLayers, Gate, Weights
from bandweave.networks.request import Request
from bandweave.networks.tile_filters import POINT, separable_weights, tent_taps
from bandweave.networks.views import View
from bandweave.networks.weave.design import DARKNESS, TERMS, position_shares, weave_reach
from bandweave.networks.weave.extrapolation_cpu import extrapolate_into
from bandweave.sensor.model import Area

_HEAD_TILES = 4500
"""The last steps take about so many tiles at a time, which then stay in the cache."""
LastStep = Callable[[np.ndarray, np.ndarray, np.ndarray], None]
"""Takes positions and their gains, and fills the array of their images."""


class Fit(NamedTuple):
    """What the trunk knows at each tile, as in the trainable form."""

    features: np.ndarray
    brightness: np.ndarray
    ratios: Ratios
    level: np.ndarray
    lens: tuple[np.ndarray, np.ndarray] | None
    """The effects and the amounts of the aberration's terms."""
    wide_colour: np.ndarray | None
    """For the mixing."""


class FusedWeave(FusedRunner[Fit]):
    def __init__(self, weights: Weights, options: Mapping[str, object], view: View) -> None:
        super().__init__(weights, options, view)
        sensor, self.positions = view.sensor, self.pattern.size
        self.layers = FusedLayers(weights, sensor)
        self.aberration = FusedAberration(weights, sensor) if "aberration.gains" in weights else None
        self.guides = self.layers.rank + (TERMS if self.aberration else 0)
        share_compiling(self.layers.width, self.period[1], extrapolates=True, mixes=bool(self.layers.mixing))
        self.reach = weave_reach(sum(len(stage.blocks) for stage in self.layers.stages), self.aberration is not None)
        # Larger blocks overlap less, but each thread holds one.
        self.block_pixels = (64_000 if self.aberration else 50_000 if THREADS <= 2 else 24_000) * self.positions
        self.tent_down = Filter(separable_weights(tent_taps(self.period[0]), POINT, self.period))
        self.tent_across = Filter(separable_weights(POINT, tent_taps(self.period[1]), self.period))
        self.blur = binomial_blur(self.positions)
        self.places = np.argsort(self.pattern.ravel())
        # Where a band is measured, that sample alone counts.
        measured = self.pattern.reshape(-1, 1, 1) == self.pattern
        own_place = np.eye(self.positions, dtype=np.float32).reshape(measured.shape)
        self.shares = np.where(measured, own_place, position_shares(self.pattern))

    def finish(self, fit: Fit, raw: np.ndarray, request: Request[np.ndarray]) -> None:
        (m, n), (part, bands, gains, out, _, _, add) = self.period, request
        step = max(4, _HEAD_TILES // fit.level.shape[2]) * m
        for start in range(part.row // m * m, part.row + part.height, step):
            top, stop = max(start, part.row), min(start + step, part.row + part.height)
            rows = slice(MARGIN + start // m - 1, MARGIN + (stop - 1) // m + 2)
            piece = Area(top - start, part.column + MARGIN * n, stop - top, part.width)
            extrapolate = self._last_step(fit, rows, raw[start:], piece)
            target = out[:, top - part.row : stop - part.row]
            if self.view.sensor.bands < self.positions:
                images = recycled_floats(self.positions, *piece[2:])
                extrapolate(np.arange(self.positions), np.ones(self.positions, np.float32), images)
                deliver(self._merged(images, piece)[bands] * gains[:, None, None], target, add)
            elif self.view.upright and not add:
                extrapolate(self.places[bands], gains, target)
            else:
                images = recycled_floats(*target.shape)
                extrapolate(self.places[bands], gains, images)
                deliver(images, target, add)

    def _merged(self, images: np.ndarray, piece: Area) -> np.ndarray:
        """Bands that repeat in the tile, from the images of all positions."""
        cube = np.zeros((self.view.sensor.bands, *images.shape[1:]), np.float32)
        shares = np.roll(self.shares, (-piece.row, -piece.column), (1, 2))
        for band, image, share in zip(self.pattern.ravel(), images, shares, strict=True):
            cube[band] += image * repeated(share, image.shape)
        return cube

    def fit(self, grid: Grid, raw: np.ndarray) -> Fit:
        samples = grid.edges_around(grid.planes_of(raw, self.period))
        brightness, mean = self.tent_across(self.tent_down(samples)), self.blur(samples)
        level = np.abs(mean, out=recycled_floats(*mean.shape)).mean(1, keepdims=True) + DARKNESS
        ratios_to = partial(local_ratios, samples, mean, level)
        ratios, features, lens = ratios_to(), None, None
        for stage in self.layers.stages:
            features = stage.lift(grid, grid.features_of(ratios.inputs, stage.lift.inputs), onto=features)
            gate = _gate(stage.gate, ratios.context, level) if stage.gate else None
            for block in stage.blocks:
                block(grid, features, gate)
            del gate, ratios
            brightness += planes_from(multiply(features, stage.brightness), self.positions)
            seen = brightness
            if self.aberration:
                effects = self.aberration.effects(grid, brightness)
                if lens is None:
                    plain = ratios_to(grid.zeros_around(brightness))
                    amounts = self.aberration.amounts(grid, effects, brightness, level, plain, features)
                seen, lens = (
                    np.einsum("ytpx,ytpx->ypx", effects, amounts, out=recycled_floats(*mean.shape)),
                    (effects, amounts),
                )
                seen += brightness
            ratios = ratios_to(grid.zeros_around(seen))
        assert features is not None
        wide_colour = self.layers.mixing.wide_colour(grid, ratios.colour, level) if self.layers.mixing else None
        return Fit(features, brightness, ratios, level, lens, wide_colour)

    def _last_step(self, fit: Fit, rows: slice, samples: np.ndarray, piece: Area) -> LastStep:
        """For these rows of the grid."""
        (m, n), rank, level, brightness = self.period, self.layers.rank, fit.level[rows], fit.brightness[rows]
        ratios = Ratios(fit.ratios.inputs[rows], fit.ratios.context[rows])
        features = planes_from(fit.features[rows], self.layers.width)
        head, contrast = multiply(self.layers.head, features), contrast_of(features, level)
        spread = 1 - self.layers.smoothing - head[:, -1:] / contrast
        scales = np.concatenate([1 / (level + contrast), 1 / contrast, spread], 1)
        guides = recycled_floats(self.guides, (len(level) - 2) * m, level.shape[2] * n)
        lines = lines_of(brightness, ratios, head, scales, rank, len(guides))
        images_of(brightness[1:-1], self.period, guides[:1])
        images_of(head[1:-1], self.period, guides[1:rank])
        if fit.lens:
            effects, amounts = (terms[rows] for terms in fit.lens)
            images_of(effects[1:-1].reshape(len(level) - 2, -1, level.shape[2]), self.period, guides[rank:])
            np.multiply(ratios.colour[:, None], amounts, out=lines[:-1, rank:-1])
        if self.layers.mixing is None or fit.wide_colour is None:
            return partial(extrapolate_into, guides, lines, samples, MARGIN * n, self.period, piece)
        strength = images_of(1 - head[1:-1, -1 - self.positions : -1] / contrast[1:-1], self.period)
        factors = Factors(guides, lines, fit.wide_colour[rows.start : rows.stop + 1, None], strength)
        return partial(self.layers.mixing.write, factors, samples, MARGIN * n, piece)


def _gate(gate: Gate, context: np.ndarray, level: np.ndarray) -> np.ndarray:
    contrast = context[:, -3:-2] / level
    context[:, -3:] = np.concatenate([np.log(level) / 3, np.log(contrast + 0.003) / 3 + 1, np.ones_like(level)], 1)
    hidden = multiply(gate.first, context, limits=(0, np.inf))
    return multiply(hidden, gate.last, transposed=True, limits=(0, 2))
