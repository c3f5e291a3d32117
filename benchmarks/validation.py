"""Score methods against ppid on synthetic scenes that no network was trained on.

    python benchmarks/validation.py [METHOD ...] [--tile 5 5] [--scenes 12]

Each kind of scene is seen through random sensors: ordered and shuffled layouts, narrow and leaky filters,
with noise, shadows and clipping. Cells are the gain over ppid in dB: the mean, and the worst scene's.
"""

import argparse

import numpy as np

from bandweave import Sensor, demosaic
from bandweave.evaluation import psnr
from bandweave.simulation.scenes import Synthesiser
from bandweave.training.patches import SyntheticPatches

SEED = 2026
"""Training draws its pictures from odd seeds."""
SIDE, MARGIN = 180, 10


def main(methods: list[str], tile: list[int], scenes: int) -> None:
    synthesiser = Synthesiser(SEED, paintings=4)
    sensor = Sensor(np.arange(np.prod(tile)).reshape(tile))
    source = SyntheticPatches(synthesiser, sensor, random_sensors=True, flaws=True)
    inner = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]
    print(f"{'':10}{'ppid dB':>10}" + "".join(f"{method:>18}" for method in methods))
    for source.kind in synthesiser.kinds:
        rng, scores = np.random.default_rng([SEED, *source.kind.encode()]), []
        for _ in range(scenes):
            raw, truth, _, seen = source.draw(rng, (SIDE, SIDE))
            raw, truth = raw / truth.max(), np.moveaxis(truth, 0, 2) / truth.max()
            scores.append([psnr(demosaic(raw, seen, method)[inner], truth[inner]) for method in ("ppid", *methods)])
        baseline, *others = np.transpose(scores)
        cells = (f"{(own - baseline).mean():+.2f} / {(own - baseline).min():+.2f}" for own in others)
        print(f"{source.kind:10}{baseline.mean():10.2f}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="*", default=["weave"])
    parser.add_argument("--tile", type=int, nargs=2, default=[5, 5])
    parser.add_argument("--scenes", type=int, default=12)
    main(**vars(parser.parse_args()))
