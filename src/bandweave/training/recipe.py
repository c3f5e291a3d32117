"""A recipe: everything that decides what training produces."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_serializer,
    model_validator,
)

from bandweave._support.toml_files import Table, read_toml
from bandweave.errors import InputError

_PACKAGED = Path(__file__).with_name("recipes")
SHIPPED = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "recipes"
"""A wheel carries the recipes; an editable install reads the checkout's."""


class Design(Table):
    """The architecture's name; every other key is one of its options."""

    model_config = ConfigDict(extra="allow")
    architecture: str


class Data(Table):
    like: str | None = Field(default=None, exclude=True)
    """A file of these keys, beside the recipe or the shipped ones, whose values are the defaults."""
    kind: Literal["synthetic", "cubes", "rgb"] = "synthetic"
    photos: list[str] = []
    spectra: str | None = None
    responses: list[str] | None = None
    """Real sensors' curves, a column for each place of the tile, which some random sensors take after."""
    cubes: list[str] = []
    terms: str = ""
    """What the data is and under which terms; stored in the weights."""
    patch: int = Field(default=80, ge=8, le=2048)
    batch: int = Field(default=12, ge=1, le=4096)
    paintings: NonNegativeInt = 40
    """Procedural pictures of each kind."""
    emphasis: NonNegativeFloat | None = None
    """Crops of cubes are drawn by their fine detail to this power; by default, evenly."""
    scenes: PositiveInt | None = None
    """For the denoiser: how many are drawn, to be given fresh noise at every step."""
    illuminants: list[str] = ["E"]
    shift: float = 0
    """Nanometres added to the cubes' wavelengths."""
    flaws: bool = True
    """Noise, clipping and gain errors; for RGB, also linear light without white balance."""
    smooth_colour: float | None = Field(default=None, ge=0, le=1)
    validation_share: float = Field(default=0.05, gt=0, lt=1)
    validation_patches: PositiveInt = 96


class Schedule(Table):
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    minutes: PositiveFloat | None = None
    learning_rate: PositiveFloat = 0.0015
    muon_rate: NonNegativeFloat = 0.01
    """For the hidden convolutions; 0 leaves them to Adam too."""
    soap: bool | None = None
    """Whether SOAP takes Muon's place and its rate, and trains every weight matrix."""
    weight_decay: NonNegativeFloat = 0.0
    warmup_steps: NonNegativeInt = 30
    decay_share: float = Field(default=0.8, ge=0, le=1)
    """The last part of the run, over which the rates fall linearly to zero."""
    halve_every_epochs: PositiveFloat | None = None
    most_halvings: NonNegativeInt = 6

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if not (self.steps or self.epochs or self.minutes):
            raise ValueError("give steps, epochs or minutes")
        return self


class Loss(Table):
    kind: Literal["log", "wavelet", "channelwise", "uncertainty"] = "log"
    angle: NonNegativeFloat = 0.0
    grid: NonNegativeFloat | None = None
    alpha: NonNegativeFloat = 1.0
    margin: NonNegativeInt = 0
    """Pixels at each patch's edge that the loss and the scores leave out."""


class Stage(Table):
    """What changes in a later stage. The network and the data keep the keys that it leaves out."""

    seed: NonNegativeInt | None = None
    """By default, one more than the stage before."""
    network: dict[str, Any] = {}
    data: Data = Data()
    schedule: Schedule
    loss: Loss | None = None


class Recipe(Table):
    """The first stage of training, and `then` the others.

    Examples
    --------
    >>> later = {"network": {"blocks": 4}, "schedule": {"steps": 500}}
    >>> recipe = Recipe(tile=(5, 5), network={"architecture": "weave"}, schedule={"steps": 2000}, then=[later])
    >>> [(stage.schedule.steps, stage.network.model_extra) for stage in recipe.stages()]
    [(2000, {}), (500, {'blocks': 4})]
    """

    sensor: str | None = None
    filter_set: str | None = None
    tile: list[list[int]] | tuple[PositiveInt, PositiveInt] | None = None
    """Instead of a sensor: a tile's size or pattern, to train for random sensors that have it."""
    start: str | None = None
    """Weights to start from. Tensors of another shape start afresh."""
    seed: NonNegativeInt = 0
    network: Design
    data: Data = Data()
    schedule: Schedule
    loss: Loss = Loss()
    then: list[Stage] | None = None

    @model_validator(mode="after")
    def _names_a_sensor(self) -> Self:
        if (self.sensor is None) == (self.tile is None):
            raise ValueError("give either sensor or tile")
        return self

    @field_serializer("then")
    def _changes_only(self, then: list[Stage] | None) -> list[dict[str, Any]] | None:
        return [stage.model_dump(mode="json", exclude_unset=True) for stage in then] if then else None

    def stages(self) -> list["Recipe"]:
        """Each stage as a recipe of its own."""
        stages = [self.model_copy(update={"then": None})]
        for changes in self.then or ():
            last = stages[-1]
            changed = {
                "start": None,
                "seed": last.seed + 1 if changes.seed is None else changes.seed,
                "network": Design.model_validate(last.network.model_dump() | changes.network),
                "data": last.data.model_copy(update=changes.data.model_dump(exclude_unset=True)),
                "schedule": changes.schedule,
                "loss": changes.loss or last.loss,
            }
            stages.append(last.model_copy(update=changed))
        return stages

    def identity(self) -> dict[str, Any]:
        """All but the budget, which a resumed run may change."""
        return self.model_dump(mode="json", exclude={"schedule": {"steps", "epochs", "minutes"}})

    def set_data(self, **keys: Any) -> None:
        """Replace keys of the data in every stage."""
        self.data = self.data.model_copy(update=keys)
        for stage in self.then or ():
            if stage.data.model_fields_set & keys.keys():
                stage.data = Data.model_validate(stage.data.model_dump(exclude_unset=True, exclude=set(keys)))

    def set_budget(self, minutes: float | None, steps: int | None, first_stage: int = 1) -> None:
        """Share a budget among the stages from `first_stage` on, in the proportion of their steps."""
        schedules = [self.schedule, *(stage.schedule for stage in self.then or ())][first_stage - 1 :]
        total = sum(schedule.steps or 1 for schedule in schedules)
        for schedule in schedules:
            share = (schedule.steps or 1) / total
            schedule.minutes, schedule.epochs = minutes and minutes * share, None
            schedule.steps = steps and max(1, round(steps * share))


def check_minutes(minutes: float) -> None:
    if not 0 < minutes < float("inf"):
        raise InputError(f"The time must be a positive number of minutes, not {minutes}.")


def load_recipe(source: str | Path) -> Recipe:
    """Read a recipe.

    Parameters
    ----------
    source
        A TOML file, or the name of a shipped recipe.

    Returns
    -------
    The recipe, which may be changed before it is given to `train`.

    Examples
    --------
    >>> load_recipe("weave-5x5").tile
    (5, 5)
    """
    for path in (Path(source), SHIPPED / f"{source}.toml"):
        if path.is_file():
            recipe = read_toml(path, Recipe)
            if like := recipe.data.like:
                defaults = read_toml(path.parent / like if (path.parent / like).exists() else SHIPPED / like, Data)
                recipe.data = defaults.model_copy(update=recipe.data.model_dump(exclude_unset=True))
            return recipe
    names = ", ".join(sorted(path.stem for path in SHIPPED.glob("*.toml")))
    raise InputError(f"{source} is neither a recipe file nor one of: {names}.")
