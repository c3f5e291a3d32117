"""The default network for multispectral tiles, in the form that trains and that runs on a GPU."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bandweave.networks.base import convolution, mixed_precision, trunk_type, with_samples
from bandweave.networks.devices import has_triton
from bandweave.networks.request import Request
from bandweave.networks.tile_filters import separable_weights, tent_taps
from bandweave.networks.tile_layers import ResidualBlock, convolve, filter_tiles, fixed_filter, replicated, to_tiles
from bandweave.networks.weave.aberration import Aberration, traces_in_samples
from bandweave.networks.weave.band_prior import (
    COSINES,
    ESTIMATES,
    ROUGHNESS_LEVELS,
    cosine_features,
    least_squares_filters,
    mixing_priors,
)
from bandweave.networks.weave.design import (
    DAMPING,
    INPUT_BASIS,
    LAST_GAIN,
    OUTPUT_BASIS,
    knot_shares,
    position_shares,
    weave_reach,
)
from bandweave.networks.weave.extrapolation import extrapolate
from bandweave.networks.weave.local_fit import Head, Ratios, factors, local_means, local_power, local_ratios
from bandweave.networks.weave.mixing import Matrices, Mixing, wide_colour
from bandweave.networks.weave.trunk import TrunkNetwork
from bandweave.sensor.model import Sensor
from bandweave.sensor.profile import band_profiles

_GATE_WIDTH = 32


class SensorLayers(NamedTuple):
    """The layers that are generated from the sensor, for each of N sensors."""

    lifts: list[Tensor]
    """For each stage, a 3x3 convolution as (N, 9 x inputs, width)."""
    colour_basis: Tensor
    """(N, positions, OUTPUT_BASIS)."""
    layout: Tensor
    """(N, gate width): what the gates know of the layout."""
    spectra: Tensor
    """The last layer, (N, width, (rank + 1) x positions)."""
    knots: Tensor
    """(N, positions, KNOTS), for the aberration; without one, the last axis is empty."""
    mixing: Matrices | None


class Fit(NamedTuple):
    """What the trunk knows at each tile."""

    features: Tensor
    brightness: Tensor
    colour: Tensor
    """Each sample's ratio to the brightness around it."""
    unexplained: Tensor
    level: Tensor
    aberration: tuple[Tensor, ...]
    """The effects and the amounts of its terms, or nothing if the network does not measure it."""


class Stage(nn.Module):
    """Takes in what the current fit leaves unexplained at the samples, and improves the brightness image."""

    def __init__(self, positions: int, width: int, blocks: int, inputs: int, gated: bool, gain: float) -> None:
        super().__init__()
        self.by_wavelength = nn.ModuleList(
            convolution(positions * INPUT_BASIS, width, gain=gain) for _ in range(inputs)
        )
        self.by_estimate = nn.ModuleList(
            convolution(positions * ESTIMATES, width, 1, gain=2 * gain) for _ in range(inputs)
        )
        self.gate_first = nn.Linear(OUTPUT_BASIS + 2, _GATE_WIDTH) if gated else None
        self.gate_last = nn.Linear(_GATE_WIDTH, width) if gated else None
        if self.gate_last is not None:
            nn.init.ones_(self.gate_last.bias)
        self.blocks = nn.ModuleList(ResidualBlock(width) for _ in range(blocks))
        self.brightness_last = convolution(width, positions, 1, gain=0)

    def lift(self, basis: Tensor, filters: Tensor) -> Tensor:
        """The first convolution for each sensor, from its wavelengths and its least-squares filters."""
        count, positions = basis.shape[:2]
        parts = []
        for direct, mixer in zip(self.by_wavelength.parameters(), self.by_estimate.parameters(), strict=True):
            weights = torch.einsum(
                "otpj,npj->ntpo", direct.permute(0, 2, 3, 1).reshape(-1, 9, positions, INPUT_BASIS), basis
            )
            parts.append(weights + (filters @ mixer.flatten(1).T).view(count, 9, positions, -1))
        return torch.cat(parts, 2).flatten(1, 2)


class Weave(TrunkNetwork):
    """Predicts a few full-resolution guide images, and each sample's slopes along them.

    Tensors at tile resolution are (N, tile rows, tile columns, channels). The samples s have one channel for each of
    the tile's P positions, and <.> is a binomial mean over 3x3 tiles. The start is

        brightness  Y = the frame under a tent filter                                      P channels
        level       l = mean over positions of |<s>|                                       1
        colour      c = <s> / l,   unexplained  u = s - <s>                                P each

    and each stage then does

        features    F += lift(u, u c / (c^2 + 0.1))         a 3x3 layer made for the sensor    `width`
        gate        g = clip(MLP(c, log l, log mean|u| / l), 0, 2)                             `width`
        each block  F += conv(g relu(conv(F)))
                    Y += linear(F),   c = (<s Y> + e l <s>) / (<Y^2> + e l^2),   u = s - c Y

    where e is `PRIOR`. With k the root mean square of F, linear layers of F give `rank` - 1 detail images D, and at
    each sample the numbers a_0 .. a_rank, and at each tile a smoothing t. A sample q predicts its band at pixel p as

        c(q) Y(p) + (1 - t) u(q) + a_rank + a_0 (Y(p) - Y(q)) / (l + k) + sum_r a_r (D_r(p) - D_r(q)) / k

    and the cube, (N, bands, rows, columns) without one tile on each side, is the bilinear mean of the predictions of
    each band's four nearest samples. With `aberration`, Y is seen through each band's measured blur and shift.
    With `mixing`, the bands at each pixel then correct each other.

    The trunk has no biases, and sees colour and brightness only through gates. So the detail that it predicts
    grows with the contrast of the scene, and is exactly zero where the scene is flat.
    """

    def __init__(
        self,
        pattern: np.ndarray,
        *,
        width: int = 96,
        blocks: int = 2,
        stages: int = 2,
        rank: int = 4,
        gated: bool = True,
        aberration: bool = False,
        mixing: bool = False,
        by_peaks: bool = False,
        uncertainty: bool = False,
    ) -> None:
        super().__init__(pattern, width, uncertainty)
        if rank < 2 or stages < 1:
            raise ValueError("it needs a rank of 2 or more, and a stage")
        positions = pattern.size
        self.rank, self.gated, self.by_peaks = rank, gated, by_peaks
        self.reach = weave_reach(stages * blocks, aberration)
        self.embedding = nn.Sequential(nn.Linear(COSINES, 64), nn.GELU(), nn.Linear(64, INPUT_BASIS - 1 + OUTPUT_BASIS))
        self.layout = nn.Linear(positions * INPUT_BASIS, _GATE_WIDTH)
        self.stages = nn.ModuleList(
            Stage(positions, width, blocks, 1 + gated, gated, 0.5 if s else 0.8) for s in range(stages)
        )
        self.details_last = convolution(width, positions * (rank - 1), 1, gain=0.3)
        self.spectra_last = convolution(width, (rank + 1) * (OUTPUT_BASIS + positions), 1, gain=0)
        self.smoothing_last = convolution(width, 1, 1, gain=0)
        self.smoothing = nn.Parameter(torch.zeros(1))
        self.aberration = Aberration(self.period, width) if aberration else None
        self.mixing = Mixing(self.period, width) if mixing else None
        with torch.no_grad():
            for parameter in self.embedding[2].parameters():
                parameter.mul_(0.2)
        self.damping: Tensor
        self.register_buffer("damping", torch.tensor(DAMPING), persistent=False)
        tent = separable_weights(tent_taps(self.period[0]), tent_taps(self.period[1]), self.period)
        self.tent: Tensor
        self.register_buffer("tent", fixed_filter(tent), persistent=False)
        self.places = np.argsort(pattern.ravel())
        self.positions: Tensor
        self.register_buffer("positions", torch.from_numpy(self.places), persistent=False)
        self.shares: Tensor
        self.register_buffer("shares", torch.from_numpy(position_shares(pattern)), persistent=False)
        self.in_order = bool((np.diff(pattern.ravel()) > 0).all())
        self.folded: SensorLayers | None = None

    def describe(self, sensors: Sequence[Sensor]) -> Tensor:
        """Each position's cosines, the least-squares filters, the mixing's priors, and each position's knots."""
        rows = []
        for sensor in sensors:
            profiles = band_profiles(sensor)[self.pattern.ravel()]
            knots = [] if self.aberration is None else [knot_shares(profiles)]
            priors = [] if self.mixing is None else [mixing_priors(profiles)]
            parts = [cosine_features(profiles), least_squares_filters(profiles, self.period), *priors, *knots]
            rows.append(np.concatenate(parts, axis=None))
        return torch.from_numpy(np.stack(rows))

    def sensor_layers(self, known: Tensor) -> SensorLayers:
        positions = len(self.positions)
        levels = 0 if self.mixing is None else len(ROUGHNESS_LEVELS)
        sizes = [positions * COSINES, 9 * ESTIMATES * positions**2, 2 * levels * positions**2]
        cosines, filters, priors, knots = known.tensor_split(list(accumulate(sizes)), 1)
        cosines, filters = cosines.unflatten(1, (positions, -1)), filters.unflatten(1, (9 * positions, -1))
        priors = priors.unflatten(1, (2, positions, positions, levels))
        knots = knots.unflatten(1, (positions, knots.shape[1] // positions))
        inward, outward = self.embedding(cosines).split([INPUT_BASIS - 1, OUTPUT_BASIS], 2)
        ones = torch.ones_like(cosines[..., :1])
        inward = torch.cat([ones, cosines[..., : INPUT_BASIS - 1] + inward], 2)
        outward = torch.cat([ones, cosines[..., : OUTPUT_BASIS - 1] / self.damping], 2) + outward
        head = self.spectra_last.weight.flatten(1).unflatten(0, (self.rank + 1, -1))
        spectra = outward[:, None] @ head[:, :OUTPUT_BASIS] + head[:, OUTPUT_BASIS:]
        lifts = [stage.lift(inward, filters) for stage in self._stages]
        return SensorLayers(
            lifts,
            outward * (3 / positions),
            self.layout(inward.flatten(1)),
            LAST_GAIN * spectra.flatten(1, 2).mT,
            knots,
            self.mixing.matrices(priors, outward) if self.mixing else None,
        )

    def fold(self, sensor: Sensor) -> None:
        super().fold(sensor)
        self.folded = self.sensor_layers(self.known)
        self.stages.to(trunk_type(self.device))

    def fit(self, raw: Tensor, layers: SensorLayers) -> Fit:
        samples = to_tiles(raw, self.period)
        brightness = filter_tiles(replicated(samples), self.tent, padding=0)
        mean, level, (colour, unexplained) = local_means(samples)
        features = None
        aberration: tuple[Tensor, ...] = ()
        for stage, lift in zip(self._stages, layers.lifts, strict=True):
            with mixed_precision(raw.device):
                inputs = [unexplained]
                if self.gated:
                    # The same in units of brightness, in which shading is alike in every band.
                    inputs.append(unexplained * colour / (colour * colour + 0.1))
                lifted = filter_tiles(torch.cat([x.to(trunk_type(raw.device)) for x in inputs], 3), lift, padding=1)
                features = lifted if features is None else lifted.add_(features)
                gate = _gate(stage, layers, colour, unexplained, level)
                for block in stage.blocks:
                    features = block(features, gate)
                brightness = brightness + convolve(stage.brightness_last, features)
            seen = brightness
            if self.aberration is not None:
                effects = self.aberration.effects(brightness)
                if aberration:
                    amounts = aberration[1]
                else:
                    ratios = local_ratios(samples, brightness, mean, level)
                    traces = traces_in_samples(effects, brightness, ratios.colour, local_power(brightness, level))
                    amounts = self.aberration(
                        traces, ratios.unexplained, features, _contrast(features, level), layers.knots
                    )
                seen, aberration = brightness + (effects * amounts).sum(3), (effects, amounts)
            colour, unexplained = local_ratios(samples, seen, mean, level)
        assert features is not None
        return Fit(features, brightness, colour, unexplained, level, aberration)

    def factors(self, fit: Fit, layers: SensorLayers) -> tuple[Tensor, Tensor]:
        features, brightness, colour, unexplained, level, aberration = fit
        count, rows, columns = features.shape[:3]
        flat = features.flatten(1, 2).mT
        with mixed_precision(features.device):
            details, spectra = (
                _product(weights, flat).view(count, -1, self.pattern.size, rows, columns)
                for weights in (self.details_last.weight.flatten(1), layers.spectra.mT)
            )
            smoothing = convolve(self.smoothing_last, features)
        contrast = _contrast(features, level)
        head = Head(details, spectra, 1 - self.smoothing - smoothing / contrast, contrast)
        return factors(head, brightness, level, Ratios(colour, unexplained), aberration, self.period)

    def estimate_with_features(self, raw: Tensor, known: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        m, n = self.period
        layers = self.folded or self.sensor_layers(known)
        fit = self.fit(raw, layers)
        guides, lines = self.factors(fit, layers)
        cube = extrapolate(guides, lines, self.period)
        if self.mixing and layers.mixing:
            with mixed_precision(raw.device):
                weakening = convolve(self.mixing.strength_last, fit.features)
            strength = 1 - weakening / _contrast(fit.features, fit.level)
            cube = self.mixing(cube, guides[:, :1], wide_colour(fit.colour, fit.level), strength, layers.mixing)
        if self.bands < m * n:
            weighted = cube * self.shares.repeat(1, cube.shape[2] // m, cube.shape[3] // n)
            cube = cube.new_zeros(len(cube), self.bands, *cube.shape[2:]).index_add(1, self.tile.flatten(), weighted)
        elif not self.in_order:
            cube = cube.index_select(1, self.positions)
        return with_samples(cube, raw[:, m:-m, n:-n], self.tile), fit.features, fit.level

    def write(self, raw: Tensor, request: Request[Tensor]) -> None:
        """With Triton, an extrapolation that is the last step goes straight into `out`."""
        if self.folded is None or self.mixing or self.bands < self.pattern.size or not has_triton(raw.device):
            return super().write(raw, request)
        from bandweave.networks.weave.extrapolation_cuda import write_cube

        fit = self.fit(raw[None], self.folded)
        self._write_errors(fit.features, fit.level, request)
        guides, lines = (factor[0] for factor in self.factors(fit, self.folded))
        positions = self.places[request.bands]
        return write_cube(guides, lines, raw, positions, request.gains, self.period, request.part, request.out)

    @property
    def _stages(self) -> list[Stage]:
        return [stage for stage in self.stages if isinstance(stage, Stage)]


def _product(weights: Tensor, flat: Tensor) -> Tensor:
    # For one patch, the batched product takes twice as long.
    return weights.flatten(0, -2) @ flat[0] if len(flat) == 1 else weights.expand(len(flat), -1, -1) @ flat


def _contrast(features: Tensor, level: Tensor) -> Tensor:
    energy = torch.linalg.vector_norm(features, dim=3, keepdim=True).float().square() / features.shape[3]
    return (energy + 1e-6 * level * level).sqrt()


def _gate(stage: Stage, layers: SensorLayers, colour: Tensor, unexplained: Tensor, level: Tensor) -> Tensor | None:
    """A factor from 0 to 2 for each hidden channel, from the local colour, brightness and contrast."""
    if stage.gate_first is None or stage.gate_last is None:
        return None
    tint = ((colour - 1).flatten(1, 2) @ layers.colour_basis).unflatten(1, level.shape[1:3])
    contrast = unexplained.abs().mean(3, keepdim=True) / level
    context = torch.cat([tint, (level.log() / 3).to(tint.dtype), ((contrast + 0.003).log() / 3 + 1).to(tint.dtype)], 3)
    hidden = stage.gate_first(context) + layers.layout[:, None, None].to(tint.dtype)
    return functional.hardtanh_(stage.gate_last(hidden.relu_()), 0, 2)
