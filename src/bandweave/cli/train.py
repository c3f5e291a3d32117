"""bandweave train and bandweave tune"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bandweave.cli import options
from bandweave.cli.printing import print_facts, print_table, progress_bar
from bandweave.errors import InputError

if TYPE_CHECKING:
    from bandweave.sensor import Sensor
    from bandweave.training import Recipe
    from bandweave.training.checkpoints import Progress

Weights = Annotated[
    Path, Option("--output", "-o", help="The .safetensors file to write. A killed run goes on when repeated.")
]


def train(
    recipe: Annotated[
        str, Argument(help="A recipe's TOML file, or a shipped one's name, such as eca.", show_default=False)
    ],
    output: Weights,
    sensor: options.OptionalSensor = None,
    filter_set: options.FilterSet = None,
    data: Annotated[Path, Option(help="The folder that the recipe's paths are in.")] = Path(),
    photos: options.Photos = None,
    cubes: options.Cubes = None,
    procedural: Annotated[bool, Option("--procedural", help="Leave out the recipe's photographs and spectra.")] = False,
    shift: Annotated[float | None, Option(metavar="NM", help="Move the cubes' wavelengths.")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long, instead of the recipe's budget.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Train for this many steps, likewise.")] = None,
    batch: Annotated[int | None, Option(min=1, max=4096, help="Patches in a step; on a CPU, few are best.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Instead of the recipe's.")] = None,
    device: options.Device = None,
    compiled: Annotated[bool, Option("--compile", help="Use torch.compile, for long runs on a GPU.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a network by a recipe.

    \b
    bandweave train eca --sensor camera.xml --procedural --minutes 60 --batch 3 -o mine.safetensors
    bandweave train eca-paper --cubes tt59/ -o eca.safetensors
    """
    from bandweave.training.recipe import check_minutes, load_recipe

    loaded, camera = load_recipe(recipe), options.load_sensor(sensor, filter_set)
    if minutes is not None:
        check_minutes(minutes)
    if camera is not None:
        loaded.sensor, loaded.filter_set, loaded.tile = camera.name, filter_set, None
    if procedural or photos or cubes:
        loaded.data.photos, loaded.data.cubes = ([str(p.absolute()) for p in paths or ()] for paths in (photos, cubes))
        loaded.data.spectra, loaded.data.terms = None, "The owner's data" if photos or cubes else "Procedural scenes"
    if minutes or steps:
        loaded.schedule.minutes, loaded.schedule.steps, loaded.schedule.epochs = minutes, steps, None
    loaded.data.shift = loaded.data.shift if shift is None else shift
    loaded.data.batch = batch or loaded.data.batch
    loaded.seed = loaded.seed if seed is None else seed
    _run(loaded, camera, output, data, device=device, overwrite=overwrite, compiled=compiled)


def tune(
    sensor: options.SensorName,
    output: Weights,
    filter_set: options.FilterSet = None,
    minutes: Annotated[float, Option(help="How long to train.")] = 5,
    method: Annotated[
        str, Option("--method", "-m", help="Start from weave, weave-fast, weave-best or a weights file.")
    ] = "weave",
    photos: options.Photos = None,
    cubes: options.Cubes = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Specialise weave to your sensor, with no download and no ground truth.

    \b
    bandweave tune --sensor camera.xml -o mine.safetensors
    bandweave demosaic frame.png --sensor camera.xml --method mine.safetensors -o cube.hdr
    """
    from bandweave.sensor import Sensor
    from bandweave.training import tuning_recipe

    camera = Sensor.load(sensor, filter_set=filter_set)
    recipe, camera = tuning_recipe(
        camera, method=method, minutes=minutes, photos=photos or (), cubes=cubes or (), seed=seed
    )
    _run(recipe, camera, output, Path(), device=device, overwrite=overwrite)


def _run(recipe: "Recipe", sensor: "Sensor | None", output: Path, root: Path, **settings: Any) -> None:
    from bandweave import training

    if output.suffix != ".safetensors":
        raise InputError(f"Weights are safetensors; end {output} in .safetensors.")
    with progress_bar() as bar:
        task = bar.add_task("making scenes", total=1)

        def report(share: float, progress: "Progress") -> None:
            bar.update(
                task, completed=share, description=f"step {progress.step}, validation {progress.latest.psnr:.2f} dB"
            )

        done = training.train(recipe, output, sensor=sensor, root=root, report=report, **settings)
    facts = {
        "trained": f"{done.step} steps in {done.seconds / 60:.1f} minutes",
        "wrote": f"{output}; use it with --method {output}",
    }
    print_facts(
        facts | {"kept": "the starting weights, since training did not beat them" if done.best == done.before else None}
    )
    rows = [
        [name, *(f"{v:.2f}" for v in (s.psnr, s.worst, s.angle))]
        for name, s in (("before", done.before), ("after", done.best))
    ]
    print_table("On validation scenes", ["", "PSNR dB", "Worst tenth dB", "Angle °"], rows)
