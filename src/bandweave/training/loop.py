"""The one loop that trains every network."""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bandweave.errors import InputError
from bandweave.networks.base import Network
from bandweave.networks.devices import choose_device
from bandweave.networks.shipped import WEIGHTS
from bandweave.networks.tile_layers import ResidualBlock
from bandweave.networks.weights import Card, load_weights
from bandweave.sensor import Sensor
from bandweave.sensor.matching import colour_preset
from bandweave.simulation.dice import seeded
from bandweave.training.checkpoints import Progress, Scores, load_checkpoint, save_checkpoint
from bandweave.training.datasets import make_tasks
from bandweave.training.examples import Examples
from bandweave.training.optimisers import Optimiser
from bandweave.training.recipe import Recipe, Schedule
from bandweave.training.steps import Stepper

CHECKPOINT_SECONDS = 30.0
VALIDATIONS = 10
_JUDGED_SHARE = 2 / 3
"""An owner's frames that were kept back join the rest after this much of a run, if they have shown a gain."""
Weights = dict[str, torch.Tensor]


class Run:
    """One stage of a recipe, from the weights that `start` names."""

    def __init__(
        self,
        stage: Recipe,
        sensor: Sensor | None,
        root: Path,
        *,
        start: str | None,
        examples: Examples | None,
        device: str | None,
        checkpoint: Path,
    ) -> None:
        self.stage, self.checkpoint, self.device = stage, checkpoint, choose_device(device)
        sensor = (sensor or _recipe_sensor(stage, root)).tile
        sensor = _in_usual_phase(sensor) if stage.data.kind == "rgb" else sensor
        self.card = _card(stage, sensor)
        self.identity: dict[str, Any] = stage.identity() | {"fingerprint": sensor.fingerprint}
        self.identity["frames"] = examples and examples.digest
        self.network = _starting_network(stage, self.card, start_file(start, root)).to(self.device)
        self.task, self.held_out, self.with_held_out = make_tasks(stage, sensor, root, self.network, examples)
        self.optimiser, data = Optimiser(self.network, stage.schedule), stage.data
        with seeded(self.device, 0):
            counts = [min(data.batch, left) for left in range(data.validation_patches, 0, -data.batch)]
            self.validation = [self.held_out.draw(count) for count in counts]

    def finish(self, *, compiled: bool, report: Callable[[float, Progress], None]) -> tuple[Progress, Weights]:
        """Train to the end of the budget. Returns the progress, and the weights that validated best."""
        schedule, saved_at = self.stage.schedule, -CHECKPOINT_SECONDS
        steps_per_epoch = _steps_per_epoch(schedule, self.task.epoch_patches, self.stage.data.batch)
        stepper = cache(partial(Stepper, self.optimiser, recipe=self.stage, compiled=compiled))
        progress, best = self._resumed() if self.checkpoint.exists() else self._begun()
        while (share := _share_done(schedule, progress, steps_per_epoch)) < 1:
            if progress.seconds - saved_at >= CHECKPOINT_SECONDS:
                groups = {"network": self.network.state_dict(), "optimiser": self.optimiser.tensors(), "best": best}
                save_checkpoint(self.checkpoint, progress, groups)
                saved_at = progress.seconds
            started, cpu_started = time.perf_counter(), time.process_time()
            judged = share > _JUDGED_SHARE and progress.best != progress.before
            take_step = stepper(self.with_held_out if judged and self.with_held_out else self.task)
            take_step(progress.step, _rate_factor(schedule, progress.step, share, steps_per_epoch))
            progress.step += 1
            progress.seconds += time.perf_counter() - started
            progress.cpu_seconds += time.process_time() - cpu_started
            now = min(_share_done(schedule, progress, steps_per_epoch), 1)
            if int(now * VALIDATIONS) > int(share * VALIDATIONS):
                progress.latest = self._validate()
                if progress.latest.beats(progress.best, self.stage.loss.grid):
                    progress.best, best = progress.latest, _snapshot(self.network)
            report(now, progress)
        return progress, best

    def _begun(self) -> tuple[Progress, Weights]:
        scores = self._validate()
        return Progress(identity=self.identity, before=scores, latest=scores, best=scores), _snapshot(self.network)

    def _resumed(self) -> tuple[Progress, Weights]:
        progress, groups = load_checkpoint(self.checkpoint, self.identity)
        # Validation scenes may differ between releases, so the best weights are scored again.
        self.network.load_state_dict(groups["best"])
        scores = self._validate()
        if progress.best == progress.before:
            progress.before = scores
        progress.best = scores
        self.network.load_state_dict(groups["network"])
        self.optimiser.restore(groups.get("optimiser", {}))
        return progress, groups["best"]

    @torch.no_grad()
    def _validate(self) -> Scores:
        self.network.eval()
        return self.held_out.scores(self.validation)


def _snapshot(network: Network) -> Weights:
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}


def _steps_per_epoch(schedule: Schedule, patches: float | None, batch: int) -> float:
    if patches is None and (schedule.epochs or schedule.halve_every_epochs):
        raise InputError("Synthetic scenes never run out, so they have no epochs; schedule steps or minutes.")
    return max(1, (patches or 0) / batch)


def _share_done(schedule: Schedule, progress: Progress, steps_per_epoch: float) -> float:
    spent = (progress.step, progress.step / steps_per_epoch, progress.seconds / 60)
    budgets = (schedule.steps, schedule.epochs, schedule.minutes)
    return max(amount / budget for amount, budget in zip(spent, budgets, strict=True) if budget)


def _rate_factor(schedule: Schedule, step: int, share: float, steps_per_epoch: float) -> float:
    factor = min(1, (step + 1) / (schedule.warmup_steps + 1))
    if schedule.decay_share:
        factor *= min(1, (1 - share) / schedule.decay_share)
    if schedule.halve_every_epochs:
        factor /= 2 ** min(step // (schedule.halve_every_epochs * steps_per_epoch), schedule.most_halvings)
    return factor


def _recipe_sensor(recipe: Recipe, root: Path) -> Sensor:
    if isinstance(recipe.tile, tuple):
        return Sensor(np.arange(np.prod(recipe.tile)).reshape(recipe.tile))
    if recipe.tile is not None:
        return Sensor(recipe.tile)
    path = root / str(recipe.sensor)
    return Sensor.load(path if path.exists() else str(recipe.sensor), filter_set=recipe.filter_set)


def _card(recipe: Recipe, sensor: Sensor) -> Card:
    specific = recipe.tile is None and recipe.data.kind != "rgb"
    return Card(
        architecture=recipe.network.architecture,
        options=recipe.network.model_extra or {},
        tile=sensor.pattern.tolist(),
        sensor=sensor.name if specific else None,
        wavelengths=sensor.wavelengths.tolist() if specific and sensor.wavelengths is not None else None,
        data=recipe.data.terms,
    )


def _in_usual_phase(sensor: Sensor) -> Sensor:
    """Networks for colour learn one phase, such as RGGB, and serve the others by shifting the frame."""
    if (preset := colour_preset(sensor)) is None:
        raise InputError(
            f"RGB photographs train only Bayer, X-Trans and quad Bayer networks, and {sensor.name} has another tile."
        )
    return sensor if np.array_equal(sensor.pattern, preset.pattern) else preset


def start_file(start: str | None, root: Path) -> Path | None:
    if start is None:
        return None
    shipped = WEIGHTS / f"{start}.safetensors"
    path = shipped if shipped.is_file() else root / start
    if not path.is_file():
        raise InputError(f"The recipe starts from {path}, which is missing; train it first, or give `root`.")
    return path


def _starting_network(recipe: Recipe, card: Card, start: Path | None) -> Network:
    with seeded(torch.device("cpu"), recipe.seed):
        network = card.build()
    if start is not None:
        donor, own = load_weights(start)[0].state_dict(), network.state_dict()
        fitting = {name: t for name, t in donor.items() if name in own and t.shape == own[name].shape}
        network.load_state_dict(fitting, strict=False)
        for name, block in network.named_modules():
            if isinstance(block, ResidualBlock) and f"{name}.second.weight" not in donor:
                # An added block then changes nothing until it has learnt.
                torch.nn.init.zeros_(block.second.weight)
    return network
