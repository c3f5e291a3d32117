"""Tables of whole commands. Each function yields its heading, and then its rows."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import imagecodecs
import tifffile
from frames import PAPER, SENSORS, TENFOLD, USUAL, frame, recording
from timing import Row, call, command, milliseconds

from bandweave import Pipeline
from bandweave.io import write_cube


def commands() -> Iterator[Row]:
    def row(name: str, line: str, repeats: int = 3, **environment: str) -> Row:
        timing = command(*line.split(), repeats=repeats, **environment)
        return name, f"{timing.seconds:.2f}", f"{timing.megabytes:,.0f}"

    Path("usual.png").write_bytes(imagecodecs.png_encode(frame(PAPER, USUAL)))
    tifffile.imwrite("tenfold.tif", frame(PAPER, TENFOLD))
    tifffile.imwrite("bayer.tif", frame(SENSORS["Bayer"], (4000, 6000)))
    usual, tenfold = (f"demosaic {name} -s paper25 -o cube.hdr --overwrite" for name in ("usual.png", "tenfold.tif"))
    yield "Command", "Seconds", "MB"
    yield row("`--help`", "--help")
    yield row("`demosaic`, usual frame, `ppid`", f"{usual} -m ppid")
    yield row("The same, `weave`", usual)
    yield row("The same, for the first time", usual, 1, NUMBA_CACHE_DIR=str(Path("empty").resolve()))
    yield row("`view` of its cube", "view cube.hdr --overwrite", 2)
    yield row("A 256x256 region, `weave`", f"{usual} --region 300,300,256,256")
    yield row("Tenfold frame, `ppid`", f"{tenfold} -m ppid", 1)
    yield row("The same, `weave`", tenfold, 1)
    yield row("24-megapixel Bayer frame, `weave`", "demosaic bayer.tif -s RGGB -o cube.hdr --overwrite", 1)


def batches(count: int) -> Iterator[Row]:
    raw = frame(PAPER, USUAL)
    sources = recording("frame", raw, count)
    cube = Pipeline(PAPER, "bilinear")(raw)

    def writing_alone(direct: bool) -> str:
        shutil.rmtree("out", ignore_errors=True)
        start = time.perf_counter()
        for index in range(count):
            write_cube(f"out/{index}.hdr", cube, direct=direct)
        return milliseconds((time.perf_counter() - start) / count)

    yield "Work", f"ms a frame, over {count}", "Computing alone", f"MB for {count // 10} frames", f"MB for {count}"
    # A disk's rate changes once it has written and deleted a recording, so this comes first.
    yield "Writing alone, through the file cache", writing_alone(direct=False), "", "", ""
    yield "Writing alone, directly, as batches do", writing_alone(direct=True), "", "", ""
    for method in ("ppid", "weave"):
        computing, timings = call(partial(Pipeline(PAPER, method), raw, out=cube), 2).seconds, []
        for frames in (sources[: count // 10], sources):
            shutil.rmtree("out")
            timings.append(command("demosaic", *frames, "-s", "paper25", "-m", method, "-o", "out", repeats=1))
        peaks = (f"{timing.megabytes:,.0f}" for timing in timings)
        yield f"`{method}`", milliseconds(timings[-1].seconds / count), milliseconds(computing), *peaks
