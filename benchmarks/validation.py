"""Score methods against ppid on synthetic scenes that no network was trained on.

    python benchmarks/validation.py [METHOD ...] [--tile 5 5] [--scenes 12]

Each kind of scene is seen through random sensors: ordered and shuffled layouts, narrow and leaky filters.
The last rows take scenes of all kinds, and put half in deep shadow, add strong noise, or overexpose them.
Cells are the gain over ppid in dB: the mean, and the worst scene's.
"""

import argparse
from collections.abc import Iterator

import numpy as np

from bandweave import Sensor, demosaic, mosaic
from bandweave.evaluation import psnr
from bandweave.simulation.dice import seeded
from bandweave.simulation.pictures import PAINTERS
from bandweave.simulation.random_sensors import random_sensors
from bandweave.simulation.scenes import Synthesiser
from bandweave.training.patches import SyntheticPatches

SEED = 2026
"""Training draws its pictures from odd seeds."""
SIDE, MARGIN = 180, 10
HARDSHIPS = ("dark", "noisy", "saturated")


def captures(case: str, tile: list[int], count: int) -> Iterator[tuple[np.ndarray, np.ndarray, Sensor]]:
    rng = np.random.default_rng([SEED, *case.encode()])
    synthesiser = Synthesiser(SEED, paintings=4, kinds=list(PAINTERS) if case in HARDSHIPS else [case])
    sensors = random_sensors(rng, np.arange(np.prod(tile)).reshape(tile), 10 * count)
    source = SyntheticPatches(synthesiser, sensors, flaws=True)
    with seeded(source.device, SEED, *case.encode()):
        batch = source.batch(count, (SIDE, SIDE))
    for raw, truth, index in zip(
        batch.raw.numpy(), batch.truth.permute(0, 2, 3, 1).numpy(), batch.sensors, strict=True
    ):
        raw, truth, sensor = raw / truth.max(), truth / truth.max(), source.sensors[index]
        if case == "dark":
            truth[:, : SIDE // 2 + MARGIN] *= 0.03
        elif case == "saturated":
            truth = np.minimum(truth / np.quantile(truth, 0.7), 1)
        if case in HARDSHIPS:
            electrons = 500 if case == "noisy" else 12_000
            raw = np.minimum(rng.poisson(mosaic(truth, sensor) * electrons) / electrons, 1)
        yield raw, truth, sensor


def main(methods: list[str], tile: list[int], scenes: int) -> None:
    print(f"{'':10}{'ppid dB':>10}" + "".join(f"{method:>18}" for method in methods))
    for case in (*PAINTERS, *HARDSHIPS):
        scored = np.s_[MARGIN:-MARGIN, MARGIN : SIDE // 2 if case == "dark" else -MARGIN]
        scores = [
            [psnr(demosaic(raw, sensor, method)[scored], truth[scored]) for method in ("ppid", *methods)]
            for raw, truth, sensor in captures(case, tile, scenes)
        ]
        baseline, *others = np.transpose(scores)
        cells = (f"{(own - baseline).mean():+.2f} / {(own - baseline).min():+.2f}" for own in others)
        print(f"{case:10}{baseline.mean():10.2f}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="*", default=["weave"])
    parser.add_argument("--tile", type=int, nargs=2, default=[5, 5])
    parser.add_argument("--scenes", type=int, default=12)
    main(**vars(parser.parse_args()))
