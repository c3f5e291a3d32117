"""The state of a run, saved so that it can go on after a kill."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from safetensors.torch import save_file
from torch import Tensor

from bandweave._support.files import whole_file
from bandweave.errors import InputError
from bandweave.networks.shipped import WEIGHTS
from bandweave.networks.weights import read_tensors
from bandweave.training.recipe import Recipe

FORMAT_VERSION = 1
_KEY = "bandweave-checkpoint"
Groups = dict[str, dict[str, Tensor]]


class Scores(BaseModel):
    """Over the validation patches: mean PSNR in dB, that of the worst tenth, and the mean angle in degrees."""

    psnr: float
    worst: float
    angle: float
    grid: float | None = None
    """The level in dB of the error that repeats with the tile, if the recipe trains against it."""
    doubt: float | None = None
    """The uncertainty head's loss, if the recipe trains only that."""

    def beats(self, other: "Scores", grid_weight: float | None) -> bool:
        """By PSNR, and by the grid with the weight that the loss gives it."""
        if self.doubt is not None and other.doubt is not None:
            return self.doubt < other.doubt
        if self.grid is None or other.grid is None or not grid_weight:
            return self.psnr > other.psnr
        return self.psnr - other.psnr > grid_weight * (self.grid - other.grid)


class Progress(BaseModel):
    format_version: int = FORMAT_VERSION
    identity: dict[str, Any]
    """The recipe without its budget, and the sensor: what a run must share with the one it resumes."""
    step: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    before: Scores
    latest: Scores
    best: Scores


def checkpoint_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


def save_checkpoint(path: Path, progress: Progress, groups: Groups) -> None:
    tensors = {f"{g}/{name}": t.cpu().contiguous() for g, group in groups.items() for name, t in group.items()}
    with whole_file(path, overwrite=True) as partial:
        save_file(tensors, partial, {_KEY: progress.model_dump_json()})


def read_progress(path: Path) -> Progress:
    return _progress(path, read_tensors(path, _KEY, "pt")[1])


def _progress(path: Path, text: str) -> Progress:
    try:
        return Progress.model_validate_json(text)
    except ValidationError:
        raise InputError(f"{path} is a checkpoint that this release cannot read; upgrade bandweave.") from None


def is_of(progress: Progress, stage: Recipe, *apart_from: str) -> bool:
    """Whether a checkpoint is of this stage, on whatever sensor and frames."""
    return _agree(progress.identity, stage.identity(), ("fingerprint", "frames", *apart_from))


def as_begun(path: Path, stage: Recipe) -> Recipe:
    """The stage, with the network and the loss that it has in this checkpoint, if there is one."""
    if not path.exists():
        return stage
    stored = read_progress(path)
    if not is_of(stored, stage, "network", "loss"):
        return stage
    return Recipe.model_validate(stage.model_dump() | {key: stored.identity[key] for key in ("network", "loss")})


def load_checkpoint(path: Path, identity: dict[str, Any]) -> tuple[Progress, Groups]:
    tensors, text = read_tensors(path, _KEY, "pt")
    progress = _progress(path, text)
    if progress.format_version > FORMAT_VERSION or not _agree(progress.identity, identity, ()):
        raise InputError(f"{path} is from another recipe or sensor; delete it, or choose another output name.")
    groups: Groups = {}
    for key, tensor in tensors.items():
        group, name = key.split("/", 1)
        # A copy, since Windows cannot replace a file while tensors map it.
        groups.setdefault(group, {})[name] = tensor.clone()
    return progress, groups


def _agree(stored: dict[str, Any], wanted: dict[str, Any], apart_from: tuple[str, ...]) -> bool:
    # The data's terms are only a label. A later stage starts from whatever the one before it left, and a shipped
    # tile's recipe from whichever weights its release ships.
    start = wanted["start"]
    any_start = start is None or (wanted["tile"] is not None and (WEIGHTS / f"{start}.safetensors").is_file())
    ignored = ("terms", *apart_from, *(["start"] if any_start else []))
    return _stated(stored, ignored) == _stated(wanted, ignored)


def _stated(settings: object, ignored: tuple[str, ...]) -> object:
    """Without the keys that are unset, so that a release which adds a key still resumes earlier checkpoints."""
    if not isinstance(settings, dict):
        return settings
    return {key: _stated(value, ignored) for key, value in settings.items() if value is not None and key not in ignored}
