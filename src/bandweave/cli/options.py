"""Options that several subcommands share, and the parsing of lists of numbers."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bandweave.errors import InputError

if TYPE_CHECKING:
    from bandweave.io.buffers import BufferLayout
    from bandweave.sensor import Sensor

_SENSOR_HELP = (
    "An imec .xml or context folder, a sensor .toml, or a preset: RGGB, BGGR, GRBG, GBRG, paper25, brauers6, monno5."
)

SensorName = Annotated[str, Option("--sensor", "-s", metavar="SENSOR", help=_SENSOR_HELP)]
OptionalSensor = Annotated[str | None, Option("--sensor", "-s", metavar="SENSOR", help=_SENSOR_HELP)]
FilterSet = Annotated[
    str | None, Option(metavar="NAME", help="The mounted filters, where the calibration file has two sets.")
]
Method = Annotated[
    str, Option("--method", "-m", metavar="METHOD", help="A weights file, or a name from: bandweave info methods")
]
Offset = Annotated[str | None, Option(metavar="ROW,COLUMN", help="A cropped frame's first pixel on the sensor.")]
Size = Annotated[str | None, Option(metavar="ROWS,COLUMNS", help="The size of frames in headerless files.")]
PixelFormat = Annotated[
    str | None, Option(metavar="NAME", help="Their GenICam format, such as Mono8, Mono12 or Mono12p.")
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="Where networks run: cpu, cuda, cuda:N or mps. Default: the best present.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing outputs.")]
Seed = Annotated[int, Option(min=0, help="For everything random.")]
Photos = Annotated[
    list[Path] | None, Option(metavar="PATH", help="A folder of photographs to take structure from. Repeatable.")
]
Cubes = Annotated[
    list[Path] | None,
    Option(
        metavar="PATH", help="Scenes of reflectance (CAVE, .mat, ENVI, TIFF, .npz), or a folder of them. Repeatable."
    ),
]
Illuminant = Annotated[str, Option(metavar="LIGHT", help="E (even), A, D65, F12, or a CSV spectrum.")]
Shift = Annotated[
    float, Option(metavar="NM", help="Move the scene's wavelengths, so a visible scene stands in for an infrared one.")
]
SceneRange = Annotated[
    str | None, Option(metavar="FIRST,LAST", help="The scene's evenly spaced wavelengths, if its file has none.")
]
Bits = Annotated[int | None, Option(help="Quantise to this depth.")]
FullWell = Annotated[
    float | None, Option(metavar="ELECTRONS", help="Add shot noise, with this many electrons at the brightest value.")
]
ReadNoise = Annotated[float, Option(metavar="ELECTRONS", help="Add read noise of this standard deviation.")]


def numbers(option: str, text: str | None, count: int | None = None, kind: type = int) -> Any:
    """A tuple from text such as "3,0", or None from None."""
    if text is None:
        return None
    try:
        values = tuple(kind(part) for part in re.split(r"[,;\s]+", text.strip(" ()[]")))
    except ValueError:
        values = ()
    if not values or len(values) != (count or len(values)) or not all(map(math.isfinite, values)):
        wanted = f"{count or 'some'} {'whole ' * (kind is int)}numbers"
        raise InputError(f"{option} takes {wanted} with commas between them, not {text!r}.")
    return values


def buffer_layout(size: str | None, pixel_format: str | None) -> "BufferLayout | None":
    from bandweave.io.buffers import BufferLayout

    if (size is None) != (pixel_format is None):
        raise InputError("Headerless files need both --size ROWS,COLUMNS and --pixel-format.")
    return None if pixel_format is None else BufferLayout(numbers("--size", size, 2), pixel_format)


def load_sensor(name: str | None, filter_set: str | None, f_number: float | None = None) -> "Sensor | None":
    from bandweave.sensor import Sensor

    if name is None and (filter_set or f_number):
        raise InputError("--filter-set and --f-number describe a sensor; give --sensor too.")
    return None if name is None else Sensor.load(name, filter_set=filter_set, f_number=f_number)
