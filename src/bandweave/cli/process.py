"""Settings for the whole process, which the command may make and a library may not."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_START_UP_SECONDS = 4
_M_ARENA_MAX = -8
"""From glibc's malloc.h."""


def share_one_heap() -> None:
    """Call before any thread starts. With a heap for each, a batch's memory creeps up as they fragment."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@contextmanager
def collector_paused() -> Iterator[None]:
    """No garbage collection while a command starts, nor at exit.

    Numba and PyTorch make lasting objects by the hundred thousand. Walking through them again and again
    would take a fifth of a short command's time.
    """
    gc.disable()
    resuming = threading.Timer(_START_UP_SECONDS, gc.enable)
    resuming.start()
    try:
        yield
    finally:
        resuming.cancel()
        gc.freeze()
        gc.enable()
