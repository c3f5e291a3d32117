"""What a network is trained to do: where its batches come from, its loss, and its scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor

from bandweave._support.arithmetic import ceil_div
from bandweave.networks.base import Network, by_pixel
from bandweave.networks.denoising.network import Denoiser
from bandweave.networks.weave.trunk import TrunkNetwork
from bandweave.training.checkpoints import Scores
from bandweave.training.losses import compute_loss, denoising_loss, inner, log_grid, uncertainty_loss
from bandweave.training.noisy_patches import NoisyBatch, NoisyPatches
from bandweave.training.patches import Batch, Source
from bandweave.training.recipe import Loss

B = TypeVar("B")
_UNCERTAINTY_SHARE = 0.5
"""How much of the uncertainty's gradient reaches the trunk."""


class Task(ABC, Generic[B]):
    network: Network
    replayable = False
    """Whether every step is the same work on the network's device, so that a GPU can record one and replay it."""
    epoch_patches: float | None = None
    """How many patches make an epoch; None for endless data."""

    @abstractmethod
    def draw(self, count: int) -> B: ...

    @abstractmethod
    def loss(self, batch: B) -> Tensor: ...

    @abstractmethod
    def scores(self, batches: Sequence[B]) -> Scores: ...


class Demosaicing(Task[Batch]):
    """An uncertainty head learns alongside, from the errors that are left, and has a say in the trunk's features."""

    def __init__(self, network: Network, source: Source, shape: tuple[int, int], loss: Loss) -> None:
        self.network, self.source, self.shape, self.settings = network, source, shape, loss
        self.replayable = source.device.type == "cuda"
        self.epoch_patches = source.pixels and source.pixels / (shape[0] * shape[1])
        one_sensor = all(sensor is source.sensors[0] for sensor in source.sensors)
        self.known = network.describe(source.sensors[:1] if one_sensor else source.sensors).to(network.device)

    def draw(self, count: int) -> Batch:
        return self.source.batch(count, self.shape).to(self.network.device)

    def loss(self, batch: Batch) -> Tensor:
        estimate, truth, doubt = self._attempt(batch)
        if self.settings.kind == "uncertainty":
            return doubt
        return compute_loss(estimate, truth, self.settings, self.network.period) + doubt

    def scores(self, batches: Sequence[Batch]) -> Scores:
        errors, angles, grids, doubts = [], [], [], []
        for batch in batches:
            estimate, truth, doubt = self._attempt(batch)
            errors.append((estimate - truth).square().mean((1, 2, 3)) / (batch.truth.amax((1, 2, 3)).square() + 1e-12))
            angles.append(_angles(estimate, truth, 1))
            energy = truth.square().sum(1).mean((1, 2)) + 1e-12
            grids.append(log_grid(estimate - truth, energy, self.network.period))
            doubts.append(doubt)
        scores = _scores(torch.cat(errors), torch.cat(angles))
        if self.settings.grid:
            scores.grid = 10 / math.log(10) * torch.cat(grids).nan_to_num(0, 0, 0).mean().item()
        if self.settings.kind == "uncertainty":
            scores.doubt = torch.stack(doubts).mean().item()
        return scores

    def _attempt(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The estimate and the truth where they are compared, and the uncertainty head's loss."""
        network, known = self.network, self.known if len(self.known) == 1 else self.known[batch.sensors]
        if not isinstance(network, TrunkNetwork) or network.uncertainty is None:
            return *self._compared(network(batch.raw, batch.levels, known), batch), batch.raw.new_zeros(())
        levels = batch.levels if network.balances_bands else batch.levels.mean(1, keepdim=True).expand_as(batch.levels)
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.settings.kind != "uncertainty"):
            balanced = batch.raw / by_pixel(levels, network.tile, batch.raw)
            cube, features, level = network.estimate_with_features(balanced, known)
        estimate, truth = self._compared(cube * levels[:, :, None, None], batch)
        errors = (estimate.detach() - truth).square().mean(1, keepdim=True) / levels.square().mean(1).view(-1, 1, 1, 1)
        features = torch.lerp(features.detach(), features, _UNCERTAINTY_SHARE)
        errors, stated = inner(errors.sqrt(), network.uncertainty(features, level.detach()), 0)
        return estimate, truth, uncertainty_loss(stated, errors)

    def _compared(self, estimate: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        estimate, truth = inner(estimate, batch.truth, self.settings.margin)
        if batch.trusted is not None:
            estimate = torch.where(inner(estimate, batch.trusted, 0)[1], estimate, truth)
        return estimate, truth


class Denoising(Task[NoisyBatch]):
    network: Denoiser

    def __init__(self, network: Denoiser, source: NoisyPatches) -> None:
        self.network, self.source = network, source

    def draw(self, count: int) -> NoisyBatch:
        return self.source.batch(count)

    def loss(self, batch: NoisyBatch) -> Tensor:
        return denoising_loss(self._cleaned(batch) - batch.truth, batch.noisy.deviation(batch.truth))

    def scores(self, batches: Sequence[NoisyBatch]) -> Scores:
        errors, angles = [], []
        for batch in batches:
            cleaned, truth = self._cleaned(batch), batch.truth
            errors.append((cleaned - truth).square().mean((1, 2, 3)) / (truth.amax((1, 2, 3)).square() + 1e-12))
            angles.append(_angles(cleaned, truth, 3))
        return _scores(torch.cat(errors), torch.cat(angles))

    def _cleaned(self, batch: NoisyBatch) -> Tensor:
        bases = self.network.bases(batch.noisy, batch.cell, batch.waves, batch.facts, batch.means)
        return self.network.cleaned(batch.noisy, bases)


def _angles(estimate: Tensor, truth: Tensor, axis: int) -> Tensor:
    return torch.cosine_similarity(estimate + 1e-6, truth + 1e-6, axis).clamp(-1, 1).acos().mean((1, 2))


def _scores(relative_errors: Tensor, angles: Tensor) -> Scores:
    # The floor keeps a blank patch from deciding the mean.
    psnr = (-10 * torch.log10(relative_errors + 1e-6)).nan_to_num(0, 0, 0).sort().values
    angle = angles.nan_to_num(torch.pi).mean().rad2deg()
    return Scores(psnr=psnr.mean().item(), worst=psnr[: ceil_div(len(psnr), 10)].mean().item(), angle=angle.item())
