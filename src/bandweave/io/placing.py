"""Writing pieces of a large file at given positions, through the system's file cache or past it."""

import errno
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

Place = Callable[[int, np.ndarray], None]
"""Writes a contiguous array's bytes at a position."""
_BLOCK = mmap.PAGESIZE
_BUFFER_BYTES = 4 * 2**20


@contextmanager
def placing(path: Path, *, direct: bool = False) -> Iterator[Place]:
    """A writer into an existing file.

    Filling the cache can cost as much processor time as computing a cube, and a recording overflows it anyway.
    So `direct` sends the bytes straight to the disk, where the system and the file system can.
    """
    if direct and _allows_direct(path):
        descriptor = os.open(path, os.O_RDWR | os.O_DIRECT)
        try:
            yield partial(_place_directly, descriptor, _aligned(_BUFFER_BYTES))
        finally:
            os.close(descriptor)
        return
    with path.open("r+b") as file:

        def place(position: int, piece: np.ndarray) -> None:
            file.seek(position)
            file.write(piece.data)

        yield place


def _aligned(size: int) -> np.ndarray:
    memory = np.empty(size + _BLOCK, np.uint8)
    return memory[-memory.ctypes.data % _BLOCK :][:size]


def _allows_direct(path: Path) -> bool:
    if not hasattr(os, "O_DIRECT"):
        return False
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:
            file.readinto(_aligned(_BLOCK).data)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return False
    return True


def _place_directly(descriptor: int, buffer: np.ndarray, position: int, piece: np.ndarray) -> None:
    """Direct transfers are whole blocks from aligned memory, so a block that is only partly new is read first."""
    left = piece.reshape(-1).view(np.uint8)
    size = max(os.fstat(descriptor).st_size, position + left.size)
    while left.size:
        head = position % _BLOCK
        start, end = position - head, min(head + left.size, buffer.size)
        blocks = buffer[: -(-end // _BLOCK) * _BLOCK]
        for edge in {offset - offset % _BLOCK for offset in (head, end) if offset % _BLOCK}:
            blocks[edge : edge + _BLOCK] = 0
            os.preadv(descriptor, [blocks[edge : edge + _BLOCK].data], start + edge)
        blocks[head:end] = left[: end - head]
        if os.pwrite(descriptor, blocks.data, start) < blocks.size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        position, left = start + end, left[end - head :]
    if os.fstat(descriptor).st_size > size:
        os.ftruncate(descriptor, size)
