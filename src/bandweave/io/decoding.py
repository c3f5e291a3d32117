"""Turning the many errors of file decoders into one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bandweave.errors import InputError

# It logs a damaged file's faults to stderr before raising them.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{path} is cut short, damaged or not a {path.suffix} file ({reason}).") from error


def require_bytes(path: Path, expected: int) -> None:
    if (actual := path.stat().st_size) < expected:
        raise InputError(f"{path} is cut short: it should hold {expected} bytes but has {actual}; copy it again.")
