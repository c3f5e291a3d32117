"""The cubes to measure, each with its name and not yet read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path

from bandweave.cube import Cube
from bandweave.errors import InputError
from bandweave.io.axes import BandAxis
from bandweave.io.cubes.reading import cube_paths, read_cube
from bandweave.sensor.period import detect_period

CubeSource = Cube | str | PathLike[str]
Cubes = CubeSource | Iterable[CubeSource] | Mapping[str, CubeSource]
NamedCube = tuple[str, Callable[[], Cube]]


def named_cubes(cubes: Cubes, band_axis: BandAxis | None = None) -> Iterator[NamedCube]:
    """A file is named by its path, and a cube in memory by its key, its frame or its number."""
    if isinstance(cubes, Mapping):
        for name, source in cubes.items():
            yield str(name), partial(_cube, source, band_axis)
        return
    sources = [cubes] if isinstance(cubes, str) or not isinstance(cubes, Iterable) else cubes
    seen = set()
    for number, source in enumerate(sources, 1):
        if not isinstance(source, str | PathLike):
            cube = _cube(source, band_axis)
            yield str(cube.metadata.get("source", f"cube {number}")), partial(_cube, cube, band_axis)
            continue
        for path in cube_paths(Path(source)):
            if path not in seen:
                seen.add(path)
                yield str(path), partial(_cube, path, band_axis)


def _cube(source: object, band_axis: BandAxis | None) -> Cube:
    if isinstance(source, str | PathLike):
        cube = read_cube(source, band_axis=band_axis)
        _refuse_mosaic(source, cube)
        return cube
    if not isinstance(source, Cube):
        raise InputError(f"Statistics need cubes or their files, not {type(source).__name__}; see bandweave.Cube.")
    return source


def _refuse_mosaic(source: object, cube: Cube) -> None:
    """A raw frame in a TIFF reads as a cube of one band, whose statistics would mix all the sensor's bands."""
    if cube.shape[2] == 1 and cube.data.dtype.kind == "u":
        down, across = detect_period(cube.data[..., 0])
        if down and across and min(down, across) > 1:
            raise InputError(f"{source} is a raw frame with a {down}x{across} mosaic; demosaic it first.")
