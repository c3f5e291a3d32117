"""bandweave stats"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bandweave.cli import options
from bandweave.cli.printing import note, print_facts, print_table, progress_bar
from bandweave.errors import InputError

if TYPE_CHECKING:
    from bandweave.regions import Statistics

_MOST_ROWS = 20
_comparing = partial(Option, rich_help_panel="Comparing with a spectrometer")


def stats(
    cubes: Annotated[list[Path], Argument(help="Cubes: files, folders or globs.", show_default=False)],
    regions: Annotated[
        list[str] | None,
        Option(
            "--regions",
            "-r",
            metavar="FILE|AREA",
            help="A label image, GeoJSON, a CSV of rectangles, or a folder with one of those for each cube; "
            "or NAME=ROW,COLUMN,HEIGHT,WIDTH, which is repeatable. Default: the whole cube.",
        ),
    ] = None,
    index: Annotated[
        list[str] | None, Option(metavar="A,B", help="Indices such as ndvi, or formulas such as R800/R720.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The table, as CSV.")] = Path("stats.csv"),
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the mean spectra as .png, .svg or .pdf.")] = None,
    against: Annotated[
        Path | None, _comparing(metavar="CSV", help="Its spectrum, or a column for each region's name.")
    ] = None,
    sensor: Annotated[
        str | None,
        _comparing("--sensor", "-s", metavar="SENSOR", help="The cubes' sensor, for its measured responses."),
    ] = None,
    filter_set: Annotated[str | None, _comparing(metavar="NAME", help="As the cubes were made with.")] = None,
    f_number: Annotated[float | None, _comparing(metavar="NUMBER", help="Likewise.")] = None,
    band_axis: options.BandAxis = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Give the mean, deviation and median of each band and index in each region.

    \b
    bandweave stats cubes/ --regions plots.png --index ndvi -o plots.csv
    bandweave stats leaf.hdr --regions 40,60,20,20 --against leaf.csv --plot leaf.png
    """
    from bandweave._support.files import write_all
    from bandweave.io.outputs.protection import check_outputs
    from bandweave.regions import Statistics
    from bandweave.regions.cubes import named_cubes
    from bandweave.regions.measuring import Measurer
    from bandweave.regions.plot import check_plot, spectra_plot

    if output.suffix.lower() != ".csv":
        raise InputError(f"The table is CSV; end {output} in .csv.")
    if plot:
        check_plot(plot)
    sources, drawn = list(named_cubes(options.expand(cubes), band_axis)), _one_set(regions)
    inputs = [[name for name, _ in sources], _region_files(drawn), against, sensor]
    check_outputs(filter(None, [output, plot]), inputs=inputs, overwrite=overwrite)
    camera = options.load_sensor(sensor, filter_set, f_number)
    measure = Measurer(drawn, index=index or (), against=against, sensor=camera)
    found, failures = Statistics(), []
    with progress_bar() as bar:
        for name, load in bar.track(measure.reading_ahead(sources), total=len(sources)):
            try:
                found += measure(name, load())
            except InputError as error:
                failures.append(str(error) if name in str(error) else f"{name}: {error}")
    if not found:
        raise InputError(failures[0])
    files = {output: found.csv().encode(errors="replace")} | ({plot: spectra_plot(found, plot)} if plot else {})
    write_all(files, overwrite=overwrite)
    responses = "the sensor's own" if camera and camera.responses else "Gaussians of the bands' widths"
    used = list(dict.fromkeys(line for measurement in found for line in measurement.cube.indices))
    print_facts({"index": used, "responses": responses if against else None, "wrote": list(files)})
    _print_some(found)
    for failure in failures:
        note(failure, "error")
    if failures:
        note(f"{len(failures)} of {len(sources)} cubes are missing from {output}.", "error")
        raise Exit(1)


def _one_set(regions: list[str] | None) -> str | None:
    from bandweave.regions.reading import is_listed

    if regions and len(regions) > 1 and not all(map(is_listed, regions)):
        raise InputError("Only rectangles can be repeated; give --regions one file that holds all the regions.")
    return ";".join(regions) if regions else None


def _region_files(regions: str | None) -> list[Path]:
    from bandweave.regions.reading import is_listed

    if regions is None or is_listed(regions):
        return []
    return list(Path(regions).iterdir()) if Path(regions).is_dir() else [Path(regions)]


def _print_some(found: "Statistics") -> None:
    rows = [measurement.row() for measurement in found[:_MOST_ROWS]]
    headings = ["cube", "region", "count", "masked", *(f"{name}_mean" for name in found[0].indices)]
    if any("angle" in row for row in rows):
        headings += ["bias", "rmse", "angle"]
    title = f"The first {len(rows)} of {len(found)} rows" if len(found) > len(rows) else "Regions"
    print_table(title, headings, [[_cell(row.get(heading)) for heading in headings] for row in rows])


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
