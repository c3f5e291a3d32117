"""From a recipe's data table to training and validation sources that share no scene."""

import math
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from bandweave._kernels.threads import in_parallel
from bandweave._support.arithmetic import ceil_div
from bandweave._support.tables import read_spectra
from bandweave.errors import InputError
from bandweave.io.cubes.photos import find_photos, read_photo
from bandweave.networks.base import Network
from bandweave.networks.denoising.network import Denoiser
from bandweave.networks.levels import network_levels
from bandweave.sensor import Sensor
from bandweave.simulation.atlas import Shelf
from bandweave.simulation.dice import seeded
from bandweave.simulation.pictures import PAINTERS, paint, reduced, retaken, with_smooth_colour
from bandweave.simulation.random_sensors import DescribedSensor, random_sensors
from bandweave.simulation.scenes import Synthesiser
from bandweave.training.examples import Examples
from bandweave.training.noisy_patches import NoisyPatches
from bandweave.training.patches import CubePatches, ExamplePatches, MixedPatches, RgbPatches, Source, SyntheticPatches
from bandweave.training.recipe import Data, Recipe
from bandweave.training.tasks import Demosaicing, Denoising, Task

T = TypeVar("T")
MAX_PHOTO_SIDE = 2048
"""Larger photographs are reduced, which also removes their own demosaicing's traces."""
_SYNTHETIC_AMONG_EXAMPLES = 0.25
"""So that weights tuned on a few frames do not forget other kinds of scene."""
_KEPT_BACK_SHARE = 0.25
"""Twice their share of the frames, since they join late."""
_SENSORS_A_PATCH, _MOST_SENSORS = 100, 6000
"""How many random sensors are prepared: so many for each patch of a batch, up to the limit."""


def split_by_scene(scenes: Sequence[T], share: float, seed: int) -> tuple[list[T], list[T]]:
    """Training and validation scenes. A single scene goes to training."""
    order = np.random.default_rng(seed).permutation(len(scenes))
    held = min(max(1, round(share * len(scenes))), max(len(scenes) - 1, 0))
    return [scenes[i] for i in order[held:]], [scenes[i] for i in order[:held]]


class Tasks(NamedTuple):
    training: Task
    validation: Task
    both: Task | None = None
    """For an owner's frames, which are too few to leave any unlearnt."""


def make_tasks(recipe: Recipe, sensor: Sensor, root: Path, network: Network, examples: Examples | None) -> Tasks:
    """What the network is to do on the recipe's data. Relative paths are under `root`."""
    data = recipe.data
    parts = _parts(recipe, root)
    if isinstance(network, Denoiser):
        first, second = (Denoising(network, _noisy_patches(part, data, root, network)) for part in parts)
        return Tasks(first, second)
    (m, n), margin = sensor.period, recipe.loss.margin
    shape = (ceil_div(data.patch, m) * m, ceil_div(data.patch, n) * n)
    if 2 * margin >= min(shape):
        raise InputError(f"A margin of {margin} leaves nothing of a {data.patch}-pixel patch.")
    if recipe.loss.kind == "uncertainty" and not network.gives_uncertainty:
        raise InputError("The loss for uncertainty needs a weave network with uncertainty = true.")
    training = _source(parts[0], recipe, sensor, root, network)
    task = partial(Demosaicing, network, shape=shape, loss=recipe.loss)
    if examples is None:
        return Tasks(task(training), task(_source(parts[1], recipe, sensor, root, network)))
    training = MixedPatches(ExamplePatches(examples.training, sensor), training, _SYNTHETIC_AMONG_EXAMPLES)
    validation = ExamplePatches(examples.validation, sensor)
    return Tasks(task(training), task(validation), task(MixedPatches(training, validation, _KEPT_BACK_SHARE)))


class _Part(NamedTuple):
    """The training or the validation side of the data."""

    photos: list[Path]
    cubes: list[Path]
    seed: int
    paintings: int
    sensors: int
    scenes: int


def _parts(recipe: Recipe, root: Path) -> tuple[_Part, _Part]:
    data = recipe.data
    for path in filter(None, (*data.photos, *data.cubes, *(data.responses or ()), data.spectra)):
        if not (root / path).exists():
            raise InputError(
                f"The recipe's data {root / path} is missing; give `root`, `photos`, `cubes` or `procedural`."
            )
    photos = split_by_scene(find_photos([root / p for p in data.photos]), data.validation_share, 0)
    cubes = split_by_scene(_find_cubes(data, root), data.validation_share, 0)
    if data.kind == "cubes" and not cubes[1]:
        raise InputError("Training on cubes needs at least two, one of them to validate on; give them with `cubes`.")
    if data.kind == "rgb" and not photos[1] and not data.paintings:
        raise InputError("This recipe needs at least two photographs; give a folder of them with `photos`.")
    if data.kind != "rgb" and not data.cubes and not data.paintings:
        raise InputError("Synthetic scenes need paintings; set data.paintings to 1 or more.")
    sensors, checked = min(_SENSORS_A_PATCH * data.batch, _MOST_SENSORS), data.validation_patches
    # The validation scenes do not depend on the seed, so that runs can be compared.
    return (
        _Part(photos[0], cubes[0], 2 * recipe.seed + 1, data.paintings, sensors, data.scenes or sensors),
        _Part(photos[1], cubes[1], 0, min(data.paintings, 6), checked, checked),
    )


def _source(part: _Part, recipe: Recipe, sensor: Sensor, root: Path, network: Network) -> Source:
    data, rng = recipe.data, np.random.default_rng(part.seed)
    measure = partial(network_levels, sensor=sensor, by_contrast=network.by_contrast, by_peaks=network.by_peaks)
    if data.kind == "rgb":
        shelves = _rgb_shelves(rng, in_parallel(_read_photo, part.photos), part.paintings, data.smooth_colour or 0)
        return RgbPatches(shelves, sensor, measure, flaws=data.flaws, device=network.device)
    sources: list[Source] = []
    if part.cubes:
        cubes = _seen_by(sensor, part.cubes, data)
        sources.append(CubePatches(cubes, sensor, measure, flaws=data.flaws, emphasis=data.emphasis or 0))
    if data.kind == "synthetic":
        real = [_read_responses(root / path, sensor.period) for path in data.responses or ()]
        sensors = _sensors(rng, sensor, part.sensors, real, varied=recipe.tile is not None)
        sources.append(SyntheticPatches(_synthesiser(part, data, root, network), sensors, flaws=data.flaws))
    return sources[0] if len(sources) == 1 else MixedPatches(sources[0], sources[1])


def _noisy_patches(part: _Part, data: Data, root: Path, network: Network) -> NoisyPatches:
    real = [_read_responses(root / path, None) for path in data.responses or ()]
    synthesiser = _synthesiser(part, data, root, network)
    with seeded(network.device, part.seed):
        return NoisyPatches(synthesiser, np.random.default_rng(part.seed), part.scenes, ceil_div(data.patch, 5), real)


def _synthesiser(part: _Part, data: Data, root: Path, network: Network) -> Synthesiser:
    measured = None if data.spectra is None else _read_spectra(root / data.spectra)
    pictures = in_parallel(_read_photo, part.photos)
    return Synthesiser(part.seed, pictures, measured, max(part.paintings, 1), device=network.device)


def _rgb_shelves(
    rng: np.random.Generator, photos: list[np.ndarray], paintings: int, smooth_share: float
) -> list[Shelf]:
    shelves = [Shelf(photos, 0.45)]
    if paintings:
        shelves.append(Shelf([retaken(photo, rng) for photo in 4 * photos], 0.5))
        shelves.append(Shelf([paint(kind, rng) for kind in PAINTERS for _ in range(paintings)], 0.05))
    return [
        Shelf([with_smooth_colour(image, rng) if rng.random() < smooth_share else image for image in images], share)
        for images, share in shelves
    ]


def _sensors(
    rng: np.random.Generator, sensor: Sensor, count: int, real: list[Sensor], *, varied: bool
) -> list[DescribedSensor]:
    """Random sensors with this one's tile; or this one, with random filters if nothing is known of its own."""
    if not varied and sensor.wavelengths is not None:
        return [DescribedSensor(sensor, sensor)]
    drawn = random_sensors(rng, sensor.pattern, count, real)
    return drawn if varied else [DescribedSensor(actual, sensor) for actual, _ in drawn]


def _read_photo(path: Path) -> np.ndarray:
    photo = np.rint(255 * read_photo(path)).astype(np.uint8)
    excess = max(photo.shape) / MAX_PHOTO_SIDE
    return reduced(photo, 1 / excess) if excess > 1 else photo


def _find_cubes(data: Data, root: Path) -> list[Path]:
    if not data.cubes:
        return []
    from bandweave.io.cubes.scenes import find_scenes

    return find_scenes([root / path for path in data.cubes])


def _seen_by(sensor: Sensor, paths: list[Path], data: Data) -> list[np.ndarray]:
    from bandweave.io.cubes.scenes import read_scene
    from bandweave.simulation.formation import simulate

    scenes = (read_scene(path) for path in paths)
    return [
        simulate(scene, sensor, illuminant=light, shift=data.shift).reference.data
        for scene in scenes
        for light in data.illuminants
    ]


def _read_responses(path: Path, period: tuple[int, int] | None) -> Sensor:
    """With no `period`, the tile is square."""
    nm, table = read_spectra(path)
    count = table.values.shape[1]
    m, n = period or (math.isqrt(count), math.isqrt(count))
    if count != m * n:
        raise InputError(f"{path} must have a curve for each place of the {m}x{n} tile, in reading order.")
    return Sensor(np.arange(count).reshape(m, n), responses=(nm, table.values.T))


def _read_spectra(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with np.load(path) as archive:
            return archive["wavelengths"], archive["reflectance"]
    except (OSError, KeyError, ValueError, TypeError, zipfile.BadZipFile):
        raise InputError(f"{path} must be an .npz file with the arrays wavelengths and reflectance.") from None
