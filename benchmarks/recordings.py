"""The table of what is made from a recording, through the API and the command. The method is ppid."""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from frames import SMALL, USUAL, frame, recording
from timing import Row, call, command, milliseconds

from bandweave import Pipeline, Sensor, batch
from bandweave.regions import stats

PATTERN, WAVELENGTHS = np.arange(25).reshape(5, 5), np.linspace(660, 950, 25)
CAMERA = Sensor(PATTERN, WAVELENGTHS)
OUTPUTS = {
    "ENVI cubes": ("cubes", ()),
    "A Zarr store": ("all.zarr", ()),
    "NDVI maps": ("maps", ("ndvi",)),
    "A video": ("preview.mp4", ()),
}
WAYS = ("API", "command")


def recordings(count: int) -> Iterator[Row]:
    Path("camera.toml").write_text(f"pattern = {PATTERN.tolist()}\nwavelengths = {WAVELENGTHS.tolist()}\n")
    small, long = recording("small", frame(CAMERA, SMALL), 1), recording("long", frame(CAMERA, USUAL), count)
    yield (
        "Work",
        *(f"One 240x240 frame, {way}, ms" for way in WAYS),
        *(f"{count} usual frames, {way}, ms each" for way in WAYS),
        f"MB for {count // 10} frames",
        f"MB for {count}",
    )
    for name, (output, indices) in OUTPUTS.items():
        made = partial(_made, output=output, indices=indices)
        options = ["-s", "camera.toml", "-m", "ppid", "-o", output, *(["--index", *indices] if indices else [])]
        cleared = partial(_clear, output)
        yield name, *_cells(made, partial(_arguments, "demosaic", options), cleared, small, long)
        if output == "cubes":
            yield from _statistics(small, sorted(Path(output).glob("*.hdr")))
        cleared()


def _statistics(small: list[Path], cubes: list[Path]) -> Iterator[Row]:
    def regions(files: list[Path]) -> str:
        return f"plots-{files[0].stem}.tif"

    def measured(files: list[Path]) -> object:
        return stats(files, regions(files), index="ndvi")

    def arguments(files: list[Path]) -> list[object]:
        return ["stats", *files, "--regions", regions(files), "--index", "ndvi", "-o", "plots.csv"]

    _made(small, "one", ())
    one = sorted(Path("one").glob("*.hdr"))
    for files, shape in ((one, SMALL), (cubes, USUAL)):
        rows, columns = np.indices(shape, sparse=True)
        plots = 1 + 10 * (10 * rows // shape[0]) + 10 * columns // shape[1]
        tifffile.imwrite(regions(files), plots.astype(np.uint8))
    yield "`stats` of 100 plots, with NDVI", *_cells(measured, arguments, partial(_clear, "plots.csv"), one, cubes)
    values = np.ones(cubes[0].with_suffix(".img").stat().st_size, np.uint8)
    start = time.perf_counter()
    for cube in cubes:
        with cube.with_suffix(".img").open("rb") as file:
            file.readinto(values)
    yield "Reading those cubes alone", "", "", milliseconds((time.perf_counter() - start) / len(cubes)), "", "", ""


def _cells(
    work: Callable[[list[Path]], object],
    arguments: Callable[[list[Path]], list[object]],
    clear: Callable[[], None],
    small: list[Path],
    long: list[Path],
) -> list[str]:
    def by_command(files: list[Path]) -> tuple[float, float]:
        clear()
        return command(*arguments(files), repeats=1)

    one_call = call(lambda: (clear(), work(small))).seconds
    one_command = min(by_command(small)[0] for _ in range(2))
    clear()
    start = time.perf_counter()
    work(long)
    all_calls = time.perf_counter() - start
    (_, few_megabytes), (all_commands, megabytes) = by_command(long[: len(long) // 10]), by_command(long)
    seconds = one_call, one_command, all_calls / len(long), all_commands / len(long)
    return [*map(milliseconds, seconds), f"{few_megabytes:,.0f}", f"{megabytes:,.0f}"]


def _made(frames: list[Path], output: str, indices: tuple[str, ...]) -> None:
    outcomes = batch.run(Pipeline(CAMERA, "ppid"), batch.plan(frames, output), batch.Output(indices=indices))
    assert all(outcome.status == "written" for outcome in outcomes)


def _arguments(name: str, options: list[str], files: list[Path]) -> list[object]:
    return [name, *files, *options]


def _clear(output: str) -> None:
    """With its preview."""
    for path in Path().glob(f"{output}*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
