"""Specialising `weave` to one sensor."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from bandweave.errors import InputError
from bandweave.io.outputs.protection import check_outputs
from bandweave.methods import DEFAULT_METHOD, METHODS, MethodChoice, check_method, weights_for
from bandweave.networks.views import views_of
from bandweave.networks.weights import read_weights
from bandweave.pipeline import Pipeline
from bandweave.sensor import Sensor
from bandweave.training.checkpoints import Progress, as_begun, checkpoint_path
from bandweave.training.examples import FrameSources, examples_from
from bandweave.training.recipe import Data, Design, Loss, Recipe, Schedule, check_minutes, load_recipe
from bandweave.training.stages import train

_TILES_A_SIDE = 14
_PAINTINGS, _VALIDATION_PATCHES = 40, 240


def tune(
    camera: Sensor | Pipeline,
    output: str | PathLike[str],
    *,
    frames: FrameSources | str | PathLike[str] = (),
    minutes: float = 5,
    photos: Sequence[Path] = (),
    cubes: Sequence[Path] = (),
    seed: int = 0,
    overwrite: bool = False,
    report: Callable[[float, Progress], None] = lambda share, progress: None,
) -> Progress:
    """Specialise `weave` to one camera, with no ground truth.

    Parameters
    ----------
    camera
        A sensor; or a pipeline, which also says how to read and calibrate the frames, which method to start
        from and on which device.
    output
        The weights file to write. A run that was killed goes on when it is repeated.
    frames
        The camera's own raw frames: files, folders, globs or arrays. An even sample of up to 32 is read, and one
        in eight is kept back to judge the weights. Once those have improved, the last third learns from all.
        Without frames, synthetic scenes are simulated.
    photos, cubes
        Photographs to take structure from, and reflectance cubes to simulate.

    Returns
    -------
    The steps and the validation scores. If `best` equals `before`, nothing improved, and the starting weights
    were written.

    Examples
    --------
    >>> done = tune(Sensor.load("camera.xml"), "mine.safetensors", frames="flight")  # doctest: +SKIP
    >>> done.best.psnr > done.before.psnr  # doctest: +SKIP
    True
    """
    pipeline, output = camera if isinstance(camera, Pipeline) else Pipeline(camera), Path(output)
    frames = [frames] if isinstance(frames, str | PathLike) else frames
    check_outputs([output], inputs=[list(frames), photos, cubes, pipeline.files], overwrite=overwrite)
    check_minutes(minutes)
    method = _tunable(pipeline.method)
    examples, sensor = examples_from(frames, pipeline) if len(frames) else (None, pipeline.sensor)
    if sensor is None:
        raise InputError("Tuning needs to know the sensor; give `sensor`.")
    recipe, seen = _recipe(sensor, method, minutes, photos, cubes, seed, from_frames=examples is not None)
    if examples is not None and (start := _start(method, sensor)):
        # Crops are flipped and turned at random, so only the bands' numbers must follow the network's.
        examples = examples.renumbered(views_of(read_weights(start)[1], sensor, start.name)[0].bands)
    # An earlier release may have chosen another network and loss.
    recipe = as_begun(checkpoint_path(output), recipe)
    return train(
        recipe, output, sensor=seen, examples=examples, device=pipeline.device, overwrite=overwrite, report=report
    )


def tuning_recipe(
    sensor: Sensor,
    *,
    method: str | PathLike[str] = DEFAULT_METHOD,
    minutes: float = 5,
    photos: Sequence[Path] = (),
    cubes: Sequence[Path] = (),
    seed: int = 0,
) -> tuple[Recipe, Sensor]:
    """The recipe that `tune` follows without frames, to change before giving it to `train`.

    Parameters
    ----------
    method
        Its weights for this tile are the start. If there are none, training starts from scratch.

    Returns
    -------
    The recipe, and the sensor to train it on, in those weights' phase and band numbers.

    Examples
    --------
    >>> tuning_recipe(Sensor.load("paper25"))[0].start
    'weave-5x5'
    """
    check_minutes(minutes)
    return _recipe(sensor, _tunable(method), minutes, photos, cubes, seed, from_frames=False)


def _tunable(method: MethodChoice) -> str | Path:
    checked = check_method(method)
    names = [name for name, entry in METHODS.items() if not entry.classical and not entry.own_architecture]
    if isinstance(checked, Path) or (isinstance(checked, str) and checked in names):
        return checked
    raise InputError(f"Only {', '.join(names)} and weights files can be tuned, not {checked}.")


def _start(method: str | Path, sensor: Sensor) -> Path | None:
    return method if isinstance(method, Path) else weights_for(method, sensor)


def _recipe(
    sensor: Sensor,
    method: str | Path,
    minutes: float,
    photos: Sequence[Path],
    cubes: Sequence[Path],
    seed: int,
    *,
    from_frames: bool,
) -> tuple[Recipe, Sensor]:
    owned = {"frames": from_frames, "photographs": photos, "cubes": cubes}
    terms = ["Procedural scenes", *(f"the owner's {kind}" for kind, given in owned.items() if given)]
    if start := _start(method, sensor):
        card = read_weights(start)[1]
        sensor = views_of(card, sensor, start.name)[0].sensor
        design = Design(architecture=card.architecture, **card.options)
        rate = 0.0015 if from_frames else 0.002 / 3
        schedule = Schedule(minutes=minutes, learning_rate=rate / 4, muon_rate=rate, decay_share=1)
        terms.append(f"starting from weights trained on: {card.data}")
    else:
        design = load_recipe("weave-fast-5x5" if method == "weave-fast" else "weave-5x5").stages()[-1].network
        schedule = Schedule(minutes=minutes, decay_share=1)
    if design.architecture in ("weave", "weave-bayer"):
        design = Design.model_validate(design.model_dump() | {"uncertainty": True})
    rgb = design.architecture == "weave-bayer"
    if rgb and not photos and not from_frames:
        raise InputError(
            "A colour camera's network knows its sensor already, so only `frames` or `photos` can tune it."
        )
    data = Data(
        kind="rgb" if rgb else "synthetic",
        photos=[str(path) for path in photos],
        cubes=[str(path) for path in cubes],
        terms="; ".join(terms),
        patch=max(_TILES_A_SIDE * max(sensor.period), 48),
        paintings=_PAINTINGS,
        validation_patches=_VALIDATION_PATCHES,
    )
    loss = Loss(margin=2) if rgb else Loss(angle=0.3, grid=0.06)
    origin = None if start is None else str(start) if isinstance(method, Path) else start.stem
    recipe = Recipe(
        sensor=sensor.name, start=origin, seed=seed + 1000, network=design, data=data, schedule=schedule, loss=loss
    )
    return recipe, sensor
