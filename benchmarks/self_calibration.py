"""How well frames show their own phase and hot pixels: the tables in docs/cameras.md.

python benchmarks/self_calibration.py ../shared/data
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from bandweave import InputError, Sensor
from bandweave._engine.tiles import repeated
from bandweave.calibration.hot_pixels import steady_hot_pixels
from bandweave.io import read_frame
from bandweave.io.cubes.scenes import find_scenes, read_scene
from bandweave.sensor.phase import find_location, given_location, phase_conflict
from bandweave.simulation import simulate

HEIGHT, WIDTH = 400, 500
REAL = ("orchard1.png", "orchard2.png", "saturated.png", "three_equal_channels.tif")
COLUMNS = ("right", "refused", "wrong", "flipped", "caught", "false alarms")
FLIPS = (0, 1, (0, 1))
EXCESSES = (0.05, 0.15, 0.4)
"""Of a hot pixel, as shares of full scale."""
rng = np.random.default_rng(0)


def score_phase(name: str, sensor: Sensor, frames: list[np.ndarray], crops_each: int) -> None:
    tally, seconds = Counter(), []
    for frame in frames * crops_each:
        row, column = rng.integers(frame.shape[0] - HEIGHT), rng.integers(frame.shape[1] - WIDTH)
        crop = frame[row : row + HEIGHT, column : column + WIDTH]
        started = time.process_time()
        try:
            tally["right" if find_location([crop], sensor).tile == sensor.shifted(row, column) else "wrong"] += 1
        except InputError:
            tally["refused"] += 1
        seconds.append(time.process_time() - started)
        try:
            find_location([np.flip(crop, FLIPS[len(seconds) % len(FLIPS)])], sensor)
        except InputError:
            tally["flipped"] += 1
        down, across = divmod(rng.integers(1, sensor.pattern.size), sensor.period[1])
        for key, offset in (("false alarms", (row, column)), ("caught", (row + down, column + across))):
            tally[key] += phase_conflict(crop, sensor, given_location(sensor, crop.shape, offset)) is not None
    shares = [f"{tally[key] / len(seconds):.1%}" for key in COLUMNS]
    print(f"| {name} | {len(seconds)} | {' | '.join(shares)} | {1000 * np.median(seconds):.1f} |")


def score_hot_pixels(name: str, sensor: Sensor, frames: list[np.ndarray], full_scale: float) -> None:
    places = rng.choice(frames[0].size, (len(EXCESSES), 100), replace=False)
    excess = np.zeros(frames[0].shape, np.float32)
    excess.flat[places] = np.repeat(EXCESSES, 100) * full_scale
    found = steady_hot_pixels([np.minimum(frame + excess, full_scale) for frame in frames], sensor.period)
    shares = " | ".join(f"{share:.0%}" for share in found.flat[places].mean(1))
    print(f"| {name} | {shares} | {np.count_nonzero(found & (excess == 0))} |")


def main(data: Path) -> None:
    def load(identity: str, filter_set: str | None = None) -> Sensor:
        return Sensor.load(next(data.glob(f"calibration/*-{identity}.xml")), filter_set=filter_set)

    ximea = load("5.6.17.9", "hsi_675-975")
    real = [read_frame(data / "frames/ximea5x5" / name).data[ximea.area.slices] for name in REAL]
    scenes = [read_scene(path) for path in find_scenes([data / "cubes/cave", data / "cubes/cave_more"])]
    print(
        "| Frames | Crops | Right | Refused | Wrong | Flipped ones refused | Wrong offsets caught | False alarms | ms |"
    )
    score_phase("Real 5x5", ximea.tile, real, 250)
    for name, sensor, shift in (("4x4", load("9.4.10.10").tile, 0), ("5x5", load("13.8.15.1").tile, 275)):
        counts, flat_fielded = [], []
        for scene in scenes:
            _, raw, white = simulate(scene, sensor, shift=shift, full_well=5000)
            counts.append(raw)
            flat_fielded.append(raw / repeated(white[sensor.pattern], raw.shape))
        score_phase(f"Simulated {name}, counts", sensor, counts, 10)
        score_phase(f"Simulated {name}, flat-fielded", sensor, flat_fielded, 10)
    print(f"| Twelve frames | {' | '.join(f'+{excess:.0%}' for excess in EXCESSES)} | Good pixels taken |")
    panned = [real[1][:600, 25 * step : 25 * step + 1000] for step in range(12)]
    score_hot_pixels("A real scene, panned", ximea, panned, 255)
    score_hot_pixels("Simulated, of different scenes", sensor, counts[:12], 1)
    score_hot_pixels("Simulated, still", sensor, [rng.poisson(5000 * counts[0]) / 5000 for _ in range(12)], 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
