"""Cubes and regions to statistics, a cube at a time."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path

import numpy as np

from bandweave._kernels.memory import PAGE
from bandweave._kernels.threads import in_parallel
from bandweave.cube import Cube
from bandweave.errors import InputError, InputWarning
from bandweave.regions.cubes import Cubes, NamedCube, named_cubes
from bandweave.regions.measurement import CubeDescription, Measurement, Summary
from bandweave.regions.reading import SUFFIXES, Regions, is_listed, read_regions
from bandweave.regions.shapes import Rectangle, Runs, Shape, Size
from bandweave.regions.spectrometer import Readings, Spectrometer, agreement, is_reflectance
from bandweave.regions.summaries import gathered, pixel_count, summarise, unmasked
from bandweave.regions.table import Statistics
from bandweave.sensor import Sensor
from bandweave.sensor.model import check_sensor
from bandweave.spectra.indices import Index, split_indices

_VALUES_A_PAGE = PAGE // 4
_VALUES_AT_ONCE = 500_000
_INTERLEAVED_VALUES_AT_ONCE = 12_000_000
"""Where a pixel's bands lie side by side, each group of bands costs a pass over all of them."""


def stats(
    cubes: Cubes,
    regions: Regions | None = None,
    *,
    index: str | Sequence[str] = (),
    against: Readings | None = None,
    sensor: Sensor | None = None,
) -> Statistics:
    """The count, mean, deviation and median of each band and index in each region, without masked pixels.

    Parameters
    ----------
    cubes
        A `Cube`, a file, a folder or a glob; several of those; or a dictionary of them by name. Two are held at most.
    regions
        In the cube's pixels: a file (a label image, GeoJSON, or a CSV of rectangles); a folder with such a file for
        each cube; an array of labels; or a dictionary or list of (row, column, height, width) or of boolean arrays.
        By default, the whole cube.
    index
        Names or formulas, as `Cube.index` takes them.
    against
        A spectrometer's CSV file or `(nm, values)`, to compare the regions' means with.
    sensor
        The sensor that made the cubes, whose measured responses then replace Gaussians in that comparison.

    Returns
    -------
    A list with one `Measurement` for each cube and region, which also has `rows`, `to_csv` and `plot`.

    Notes
    -----
    An index is computed for each pixel and then summarised. The deviation is that of the pixels, as in `np.std`.

    Examples
    --------
    >>> cube = Cube(np.full((20, 30, 2), [0.125, 0.375]), wavelengths=np.array([670, 800]))
    >>> (plot,) = stats(cube, {"north": (0, 0, 10, 30)}, index="ndvi")
    >>> plot.count, plot.bands.mean.tolist(), plot.indices["ndvi"].median
    (300, [0.125, 0.375], 0.5)
    """
    measure = Measurer(regions, index=index, against=against, sensor=sensor)
    sources = named_cubes(cubes)
    # A generator may use one cube's memory for the next.
    if isinstance(cubes, str | PathLike | Sequence | Mapping):
        sources = measure.reading_ahead(sources)
    return Statistics(found for name, load in sources for found in measure(name, load()))


class Measurer:
    """What `stats` does to each cube. The regions and the spectra are read once."""

    def __init__(
        self, regions: Regions | None, *, index: str | Sequence[str], against: Readings | None, sensor: Sensor | None
    ) -> None:
        if sensor is not None:
            check_sensor(sensor)
            if against is None:
                raise InputError("`sensor` serves only to compare with a spectrometer; give `against` too.")
        self._indices = split_indices(index if isinstance(index, str) else ",".join(index)) if index else []
        self._spectrometer = None if against is None else Spectrometer(against, sensor)
        self._folder = Path(regions) if isinstance(regions, str | PathLike) and _is_folder(regions) else None
        self._shapes = None if regions is None or self._folder else read_regions(regions)
        self._last_runs: tuple[Size, dict[str, Runs]] | None = None
        self._last_rows = slice(0)

    def reading_ahead(self, sources: Iterable[NamedCube]) -> Iterator[NamedCube]:
        """The same sources, each read from the disk while the one before it is measured."""
        with ThreadPoolExecutor(1) as reader:
            waiting: list[NamedCube] = []
            for name, load in sources:
                waiting.append((name, reader.submit(self._fetched, load).result))
                if len(waiting) > 1:
                    yield waiting.pop(0)
            yield from waiting

    def _fetched(self, load: Callable[[], Cube]) -> Cube:
        """A mapped file is read as its pages are touched: in order here, which is much faster than region by region."""
        cube = load()
        if isinstance(cube.data, np.ndarray) and cube.data.ndim == 3:
            cube.data[self._last_rows, ::_VALUES_A_PAGE].max(initial=0)
        return cube

    def __call__(self, name: str, cube: Cube) -> list[Measurement]:
        planes = _planes(cube)
        regions = self._runs(name, planes.shape[1:])
        rows = [row for runs in regions.values() for row in (runs[:, 0].min(), runs[:, 0].max())]
        self._last_rows = slice(min(rows), max(rows) + 1)
        indices = [cube.find_index(text) for text in self._indices]
        references = self._spectrometer.references(cube, regions) if self._spectrometer else {}
        same_units = bool(references) and is_reflectance(cube)
        mask = None if cube.mask is None or not cube.mask.any() else np.ascontiguousarray(cube.mask, bool)
        kept = [runs if mask is None else unmasked(runs, mask) for runs in regions.values()]
        described = CubeDescription(
            name,
            cube.metadata.get("time"),
            cube.metadata.get("quantity"),
            cube.wavelengths,
            cube.band_labels(len(planes)),
            [index.description for index in indices],
        )
        measurements = []
        for (region, runs), summary in zip(regions.items(), _summaries(planes, kept, indices), strict=True):
            of_bands, of_indices = summary[: len(planes)], summary[len(planes) :, 1:].tolist()
            count, bands = int(of_bands[:, 0].max()), Summary(*of_bands[:, 1:].T)
            by_index = {index.name: Summary(*row) for index, row in zip(indices, of_indices, strict=True)}
            agreed = agreement(bands.mean, references[region], same_units) if region in references else None
            measurements.append(
                Measurement(described, region, count, pixel_count(runs) - count, bands, by_index, agreed)
            )
        if empty := [measurement.region for measurement in measurements if not measurement.count]:
            message = f"Every pixel of the region {empty[0]} is masked in a cube, so its cells are empty."
            warnings.warn(message, InputWarning, stacklevel=2)
        return measurements

    def _runs(self, cube_name: str, size: Size) -> dict[str, Runs]:
        if self._folder:
            return _placed(read_regions(_own_file(self._folder, cube_name)), size)
        if self._last_runs is None or self._last_runs[0] != size:
            self._last_runs = size, _placed(self._shapes or {"all": Rectangle(0, 0, *size)}, size)
        return self._last_runs[1]


def _is_folder(regions: str | PathLike[str]) -> bool:
    return not is_listed(regions) and Path(regions).is_dir()


def _planes(cube: Cube) -> np.ndarray:
    """(bands, rows, columns), in a type that the kernels take."""
    values = np.asarray(cube)
    if values.ndim != 3 or not values.size:
        raise InputError(f"A cube is (rows, columns, bands), not of shape {values.shape}.")
    # One type, whether mapped from a file or not, spares compiling the kernels again.
    planes = np.moveaxis(values.astype(np.float32, copy=False), 2, 0)
    planes.flags.writeable = False
    return planes


def _own_file(folder: Path, cube_name: str) -> Path:
    stem = Path(cube_name).stem
    for suffix in SUFFIXES:
        for path in (folder / f"{stem}{suffix}", folder / f"{stem}{suffix.upper()}"):
            if path.is_file():
                return path
    raise InputError(f"{folder} has no regions for {cube_name}; add a file such as {stem}.geojson or {stem}.png.")


def _placed(shapes: Mapping[str, Shape], size: Size) -> dict[str, Runs]:
    placed = {name: np.ascontiguousarray(shape.runs(name, size), np.int64) for name, shape in shapes.items()}
    for name, runs in placed.items():
        if not len(runs):
            raise InputError(
                f"The region {name} holds no pixel of the {size[0]}x{size[1]} cube; "
                "give it in pixels, with x as the column and y as the row."
            )
    return placed


def _summaries(planes: np.ndarray, regions: Sequence[Runs], indices: Sequence[Index]) -> np.ndarray:
    """(regions, bands + indices, 4), of what `summarise` gives."""
    interleaved = abs(planes.strides[0]) < abs(planes.strides[2])
    at_once = _INTERLEAVED_VALUES_AT_ONCE if interleaved else _VALUES_AT_ONCE
    tasks: list[tuple[Runs, np.ndarray | Index]] = []
    for runs in regions:
        step = max(1, at_once // max(1, pixel_count(runs)))
        tasks += [(runs, np.arange(band, min(band + step, len(planes)))) for band in range(0, len(planes), step)]
        tasks += [(runs, index) for index in indices]

    def summary(task: tuple[Runs, np.ndarray | Index]) -> np.ndarray:
        runs, wanted = task
        if isinstance(wanted, Index):
            bands = wanted.bands
            return summarise(wanted.within(bands)(gathered(planes, bands, runs))[None])
        return summarise(gathered(planes, wanted, runs))

    return np.concatenate(in_parallel(summary, tasks)).reshape(len(regions), -1, 4)
