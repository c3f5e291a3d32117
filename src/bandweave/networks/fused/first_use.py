"""On a first use, a second process compiles the slowest kernels, which a frame reaches last."""

import numpy as np

from bandweave._kernels.aside import start_aside
from bandweave._kernels.compiling import never_compiled
from bandweave._kernels.products import multiply
from bandweave._kernels.threads import THREADS
from bandweave.networks.fused.grid import Grid, images_of
from bandweave.networks.fused.mixing import Factors, FusedMixing
from bandweave.networks.fused.winograd import Convolution
from bandweave.networks.weave.extrapolation_cpu import extrapolate_into
from bandweave.sensor.model import Area


def share_compiling(width: int, tile_width: int, *, extrapolates: bool, mixes: bool = False) -> None:
    names = ["winograd._convolve", "grid._interleave"]
    if extrapolates:
        names += ["products._multiply", "mixing._mix" if mixes else "extrapolation_cpu._extrapolate"]
    if THREADS > 1 and never_compiled(names[0]):
        start_aside(names, use_once, width, tile_width, extrapolates, mixes)


def use_once(width: int, tile_width: int, extrapolates: bool, mixes: bool) -> None:
    grid, period = Grid(1, 1), (1, tile_width)
    Convolution(_zeros(width, 16, 3, 3))(grid, _zeros(grid.height, grid.stride, 16))
    images_of(_zeros(1, tile_width, 32), period)
    if not extrapolates:
        return
    multiply(_zeros(8, 8), _zeros(8, 32))
    images, lines = _zeros(1, 1, 32 * tile_width), _zeros(4, 2, tile_width, 32)
    part, positions, gains, out = Area(0, tile_width, 1, 1), np.zeros(1, np.int64), _zeros(1), _zeros(1, 1, 1)
    if mixes:
        mixing = FusedMixing(_zeros(tile_width, tile_width), _zeros(tile_width, tile_width), period)
        mixing.write(Factors(images, lines, lines, images), images[0], 0, part, positions, gains, out)
    else:
        extrapolate_into(images, lines, images[0], 0, period, part, positions, gains, out)


def _zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)
