"""The innermost loops over float32 rows, in explicit vectors where the compiler would not find them.

A tile's width is passed as a tuple of that length (see `lanes`), so that it is known when compiling.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from bandweave.parallel import kernel

UNCACHED_VALUES = 12_000_000
"""An output with more values than this will not be in the cache when it is next read."""
_LINE = 16
_MIXED_BANDS, _MIXED_PIXELS = 6, 64
"""A block of sums that fills the vector registers."""
_FUSED = ("contract",)
_INT = ir.IntType(32)


def lanes(count: int) -> tuple[int, ...]:
    return (0,) * count


@intrinsic
def borrowed(typing: Any, array: Any) -> Any:
    """The same array, whose views are not reference-counted. Only for a kernel's arguments, which outlive it.

    Counting is atomic: threads wait for each other on it, and it drains streamed stores at every row.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), generate


class _Vectors:
    """Emits vector instructions on the arrays among an intrinsic's arguments."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder, self.types, self.arguments = context, builder, signature.args, arguments

    def address(self, argument: int, index: Any, count: int) -> Any:
        array = self.context.make_array(self.types[argument])(self.context, self.builder, self.arguments[argument])
        return self.builder.bitcast(
            self.builder.gep(array.data, [index]), ir.VectorType(ir.FloatType(), count).as_pointer()
        )

    def extent(self, argument: int, kind: str) -> Any:
        """The first of an array's `shape` or `strides`."""
        array = self.context.make_array(self.types[argument])(self.context, self.builder, self.arguments[argument])
        return self.builder.extract_value(getattr(array, kind), 0)

    def plane_step(self, argument: int) -> Any:
        step = self.extent(argument, "strides")
        return self.builder.sdiv(step, step.type(4))

    def load(self, argument: int, index: Any, count: int = _LINE) -> Any:
        return self.builder.load(self.address(argument, index, count), align=4)

    def pick(self, first: Any, order: Any, second: Any = None) -> Any:
        mask = ir.VectorType(_INT, len(order))([_INT(int(index)) for index in order])
        return self.builder.shuffle_vector(first, first if second is None else second, mask)

    def blend(self, start: Any, end: Any, share: Any) -> Any:
        return self.builder.fadd(start, self.builder.fmul(share, self.builder.fsub(end, start)))

    def scaled(self, index: Any, factor: int, plus: int = 0) -> Any:
        return self.builder.add(self.builder.mul(index, index.type(factor)), index.type(plus))


@intrinsic
def _widen_line(typing: Any, samples: Any, stride: Any, width: Any, line: Any, t: Any) -> Any:
    def generate(*site: Any) -> None:
        v, step, n = _Vectors(*site), len(stride), len(width)
        at, spread = v.arguments[4], np.arange(_LINE * n) // n * step
        left = v.pick(v.load(0, v.scaled(at, step), _LINE * step), spread)
        right = v.pick(v.load(0, v.scaled(at, step, 1), _LINE * step), spread + step - 1)
        shares = left.type([float(np.float32(x % n / n)) for x in range(_LINE * n)])
        v.builder.store(v.blend(left, right, shares), v.address(3, v.scaled(at, n), _LINE * n), align=4)

    return numba.void(samples, stride, width, line, numba.intp), generate


@kernel
def widen(samples: np.ndarray, stride: tuple[int, ...], lanes: tuple[int, ...], line: np.ndarray) -> None:
    """Interpolate `len(lanes)` values from each of every `len(stride)`-th sample toward the next."""
    step, n = len(stride), len(lanes)
    count = (samples.size - 1) // step
    if count >= _LINE:
        for t in range(0, count, _LINE):
            _widen_line(samples, stride, lanes, line, min(t, count - _LINE))
        return
    for t in range(count):
        for j in range(n):
            line[t * n + j] = samples[t * step] + (samples[t * step + step] - samples[t * step]) * np.float32(j / n)


@intrinsic
def _interleave_line(typing: Any, phases: Any, length: Any, width: Any, row: Any, t: Any) -> Any:
    def generate(*site: Any) -> None:
        v, n = _Vectors(*site), len(width)
        at, order = v.arguments[4], np.arange(_LINE * n)
        result = ir.VectorType(ir.FloatType(), _LINE * n)(None)
        for j in range(n):
            phase = v.pick(v.load(0, v.builder.add(v.scaled(v.arguments[1], j), at)), order // n)
            result = v.pick(result, np.where(order % n == j, order + order.size, order), phase)
        v.builder.store(result, v.address(3, v.scaled(at, n), _LINE * n), align=4)

    return numba.void(phases, numba.intp, width, row, numba.intp), generate


@kernel
def interleave(phases: np.ndarray, lanes: tuple[int, ...], row: np.ndarray) -> None:
    """Write one image row from its contiguous (tile width, tile columns) phases."""
    n = len(lanes)
    done = row.size // n if row.size // n >= _LINE else 0
    for t in range(0, done, _LINE):
        _interleave_line(phases, phases.shape[1], lanes, row, min(t, done - _LINE))
    for x in range(done * n, row.size):
        row[x] = phases[x % n, x // n]


@intrinsic
def _mix_lines(typing: Any, weights: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    def generate(*site: Any) -> None:
        v = _Vectors(*site)
        builder, wide = v.builder, ir.VectorType(ir.FloatType(), _MIXED_PIXELS)
        sums = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(_MIXED_BANDS)]
        with cgutils.for_range(builder, v.extent(1, "shape")) as band:
            values = v.load(1, builder.add(v.arguments[2], builder.mul(band.index, v.plane_step(1))), _MIXED_PIXELS)
            for output, total in enumerate(sums):
                weight = v.pick(v.load(0, v.scaled(band.index, _MIXED_BANDS, output), 1), [0] * _MIXED_PIXELS)
                builder.store(
                    builder.fadd(builder.load(total), builder.fmul(weight, values, flags=_FUSED), flags=_FUSED), total
                )
        for output, total in enumerate(sums):
            index = builder.add(v.arguments[4], v.scaled(v.plane_step(3), output))
            builder.store(builder.load(total), v.address(3, index, _MIXED_PIXELS), align=4)

    return numba.void(weights, source, numba.intp, target, numba.intp), generate


@intrinsic
def _stream(typing: Any, target: Any, above: Any, below: Any, share: Any, x: Any, count: Any) -> Any:
    def generate(*site: Any) -> None:
        v, size = _Vectors(*site), len(count)
        at, one = (
            v.arguments[4],
            v.builder.insert_element(ir.VectorType(ir.FloatType(), 1)(None), v.arguments[3], _INT(0)),
        )
        value, address = (
            v.blend(v.load(1, at, size), v.load(2, at, size), v.pick(one, [0] * size)),
            v.address(0, at, size),
        )
        if size == 1:
            value, address = v.builder.bitcast(value, _INT), v.builder.bitcast(address, _INT.as_pointer())
        v.builder.store(value, address, align=4 * size).set_metadata(
            "nontemporal", v.builder.module.add_metadata([_INT(1)])
        )

    return numba.void(target, above, below, numba.float32, numba.intp, count), generate


_ONE, _WHOLE_LINE = lanes(1), lanes(_LINE)


@kernel
def blend_row(target: np.ndarray, above: np.ndarray, below: np.ndarray, share: np.float32, stream: bool) -> None:
    """target = above + share (below - above).

    An ordinary store first reads the line that it overwrites. With `stream`, stores go past the cache instead,
    which is faster for a large output. The kernel must then call `finish_stores` last.
    """
    if not stream:
        for x in range(target.size):
            target[x] = above[x] + share * (below[x] - above[x])
        return
    head = min(target.size, -(int(target.ctypes.data) // 4) % _LINE)
    tail = head + (target.size - head) // _LINE * _LINE
    for x in range(head):
        _stream(target, above, below, share, x, _ONE)
    for x in range(head, tail, _LINE):
        _stream(target, above, below, share, x, _WHOLE_LINE)
    for x in range(tail, target.size):
        _stream(target, above, below, share, x, _ONE)


@intrinsic
def finish_stores(typing: Any) -> Any:
    """Make streamed rows visible to other threads."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.fence("seq_cst")

    return numba.void(), generate


def mix_bands(matrix: np.ndarray, source: np.ndarray, target: np.ndarray, stream: bool) -> None:
    """target = matrix @ source, for (bands, rows, columns) arrays whose rows are contiguous.

    BLAS is slower at a product this thin, and starts threads of its own.
    """
    if source.shape[2] < _MIXED_PIXELS:
        np.einsum("ob,byx->oyx", matrix, source, out=target)
        return
    groups = np.zeros((-(-len(matrix) // _MIXED_BANDS) * _MIXED_BANDS, len(source)), np.float32)
    groups[: len(matrix)] = matrix
    weights = np.ascontiguousarray(groups.reshape(-1, _MIXED_BANDS, len(source)).swapaxes(1, 2))
    _mix(weights, source, np.empty((_MIXED_BANDS, source.shape[2]), np.float32), target, stream)


@kernel
def _mix(weights: np.ndarray, source: np.ndarray, mixed: np.ndarray, target: np.ndarray, stream: bool) -> None:
    weights, mixed, target = borrowed(weights), borrowed(mixed), borrowed(target)
    outputs, rows, columns = target.shape
    for y in range(rows):
        for group in range(len(weights)):
            for start in range(0, columns, _MIXED_PIXELS):
                x = min(start, columns - _MIXED_PIXELS)
                _mix_lines(weights[group], source, y * source.strides[1] // 4 + x, mixed, x)
            for output in range(group * _MIXED_BANDS, min((group + 1) * _MIXED_BANDS, outputs)):
                done = mixed[output % _MIXED_BANDS]
                blend_row(target[output, y], done, done, np.float32(0), stream)
    finish_stores()
