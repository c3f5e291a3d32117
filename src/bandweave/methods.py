"""The one table of methods, read by the API, the command, the docs and the tests."""

import hashlib
import re
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from bandweave._engine.engine import Engine
from bandweave._engine.own_method import FunctionEngine, MethodFunction, OwnMethod
from bandweave.classical.taps import dense_band
from bandweave.errors import InputError, InputWarning
from bandweave.networks.shipped import shipped_weights
from bandweave.sensor import Sensor

MethodChoice = str | PathLike[str] | MethodFunction | OwnMethod
"""A name in `METHODS`, a weights file, a function (raw, sensor) -> cube, or "mine.py:function"."""
DEFAULT_METHOD = "weave"
_VIEWS_OF_OWN_WEIGHTS = 2
_WEAVE_TILES = "5x5, 4x4, 3x3, 2x3, 3x2, 2x2, Monno, Bayer, X-Trans, quad Bayer"
_ESTIMATES_SAMPLES = {"samples": "it estimates the measured values too"}


@dataclass(frozen=True)
class Method:
    summary: str
    serves: str = "any pattern"
    classical: str | None = None
    """The engine's class in the module of the method's name; None for a network."""
    views: int = 1
    """More than one makes it an ensemble: of the default network, or of larger weights of its own, on fewer views."""
    own_architecture: bool = False
    """Whether `bandweave train NAME` makes weights for a sensor that it does not serve."""
    waives: dict[str, str] = field(default_factory=dict)
    """The clauses of the contract that it cannot keep (size, flat, samples, strips), each with the reason."""


METHODS = {
    "weave": Method("The default network, which adapts to the sensor", _WEAVE_TILES),
    "weave-fast": Method("A smaller weave", "5x5, 4x4, Bayer"),
    "weave-best": Method(
        "The mean over mirrored views of the frame, of a larger weave for 5x5, 4x4 and Bayer", _WEAVE_TILES, views=4
    ),
    "eca": Method(
        "The multispectral paper's channel-attention network",
        "paper25",
        own_architecture=True,
        waives=_ESTIMATES_SAMPLES | {"strips": "its attention pools over the whole frame"},
    ),
    "channelwise": Method(
        "The Bayer paper's three networks",
        "Bayer",
        own_architecture=True,
        waives=_ESTIMATES_SAMPLES | {"flat": "its layers have biases"},
    ),
    "resnet3d": Method(
        "A 3-D residual network, after Shinoda et al.", "paper25", own_architecture=True, waives=_ESTIMATES_SAMPLES
    ),
    "dcnet": Method(
        "A network on the sparse cube, after Wisotzky et al.",
        "paper25",
        own_architecture=True,
        waives=_ESTIMATES_SAMPLES,
    ),
    "bilinear": Method("Each band from its own samples (WB)", classical="Bilinear"),
    "difference": Method("Interpolated band differences (Brauers and Aach)", classical="Difference"),
    "btes": Method("Edge-sensing doubling (Miao et al.)", classical="Btes"),
    "dwt": Method("Haar detail substitution (Wang et al.)", classical="Dwt"),
    "guided": Method("Guided filtering (Monno et al.)", classical="Guided"),
    "ppid": Method("Differences from a panchromatic image (Mihoubi et al.)", classical="Ppid"),
    "hqli": Method("Gradient-corrected linear filters (Malvar et al.)", "Bayer", classical="Hqli"),
    "binned": Method("One pixel per tile, as vendors give", classical="Binned", waives={"size": "one pixel per tile"}),
}


class Prepared(NamedTuple):
    name: str
    """The method that really runs."""
    engine: Engine


def prepare(method: MethodChoice, sensor: Sensor, device: str | None = None, *, fall_back: bool = True) -> Prepared:
    """A method made ready for a sensor whose tile starts at the frame's first pixel.

    Where the default method has no weights for the pattern, a classical one runs, unless `fall_back` is False.
    """
    checked = check_method(method)
    if isinstance(checked, OwnMethod):
        return Prepared(checked.name, FunctionEngine(checked, sensor))
    if fall_back and checked == DEFAULT_METHOD and weights_for(DEFAULT_METHOD, sensor) is None:
        checked = "ppid" if dense_band(sensor.pattern) is None else "guided"
        message = f"weave has no weights for this pattern, so {checked} runs; bandweave tune trains some in minutes."
        warnings.warn(message, InputWarning, stacklevel=3)
    name = checked.name if isinstance(checked, Path) else checked
    if (network := network_weights(checked, sensor)) is None:
        return Prepared(name, _classical(name, sensor))
    weights, views = network
    return Prepared(name, _network(weights, weights.stat().st_mtime_ns, sensor, device, views))


def network_weights(method: MethodChoice, sensor: Sensor) -> tuple[Path, int] | None:
    """The weights file that a method runs on for this sensor, and on how many views; None if it is no network."""
    checked = check_method(method)
    if isinstance(checked, Path):
        return checked.resolve(), 1
    if isinstance(checked, OwnMethod) or METHODS[checked].classical:
        return None
    if (weights := weights_for(checked, sensor)) is None:
        raise InputError(_no_weights(checked, sensor))
    views = METHODS[checked].views
    return weights, min(views, _VIEWS_OF_OWN_WEIGHTS) if shipped_weights(checked, sensor) else views


def _no_weights(name: str, sensor: Sensor) -> str:
    if METHODS[name].own_architecture:
        command = f"bandweave train {name} --sensor SENSOR --procedural --minutes 60 --batch 3 -o mine.safetensors"
        return f"{name} has no weights for {sensor.name}; make some with: {command}"
    remedy = "bandweave tune trains weights in minutes" if name == DEFAULT_METHOD else f"use {DEFAULT_METHOD}"
    return f"{name} serves only {METHODS[name].serves}, not {sensor.name}; {remedy}."


def weights_for(name: str, sensor: Sensor) -> Path | None:
    """The shipped weights that a named network runs on for this sensor, if there are any."""
    own = shipped_weights(name, sensor)
    return shipped_weights(DEFAULT_METHOD, sensor) if own is None and METHODS[name].views > 1 else own


def check_method(method: MethodChoice) -> str | Path | OwnMethod:
    """The method's name in the table, its weights file, or the user's function."""
    if isinstance(method, OwnMethod):
        return method
    if callable(method):
        return OwnMethod.of(method)
    if str(method).lower() in METHODS:
        return str(method).lower()
    if in_file := re.fullmatch(r"(.+\.py):(\w+)", str(method), re.IGNORECASE):
        return OwnMethod.in_file(Path(in_file[1]), in_file[2])
    if str(method).lower().endswith(".py"):
        raise InputError(f"Name the function in {method} too, as in {method}:function.")
    if isinstance(method, str | PathLike) and Path(method).is_file():
        return Path(method)
    raise InputError(
        f"Unknown method {str(method)!r}; give a weights file, mine.py:function, or one of: {', '.join(METHODS)}."
    )


def method_name(method: MethodChoice) -> str:
    """A short label: its name in the table, its weights file's stem, or its function's name."""
    checked = check_method(method)
    return checked.stem if isinstance(checked, Path) else str(checked)


def method_file(method: MethodChoice) -> Path | None:
    """The user's weights or Python file that a method reads."""
    checked = check_method(method)
    if isinstance(checked, OwnMethod):
        return checked.file
    return checked if isinstance(checked, Path) else None


def keeps_size(method: MethodChoice) -> bool:
    """Whether its cube has a pixel for each of the frame's."""
    checked = check_method(method)
    return not isinstance(checked, str) or "size" not in METHODS[checked].waives


def is_network(method: MethodChoice) -> bool:
    """Whether it runs on weights, and so on a device of the user's choice."""
    checked = check_method(method)
    return isinstance(checked, Path) or (isinstance(checked, str) and METHODS[checked].classical is None)


def check_gives_uncertainty(method: Prepared, engine: Engine) -> None:
    """`engine` is the method's, or one that resamples its result."""
    if not method.engine.gives_uncertainty:
        raise InputError(
            f"{method.name} cannot tell its own errors; leave out `uncertainty`, "
            f"or use {DEFAULT_METHOD} or weights that this release has tuned."
        )
    if not engine.gives_uncertainty:
        raise InputError('This raw\'s picture is resampled; pass `colour="linear"` to use `uncertainty`.')


def method_digest(method: MethodChoice) -> str:
    """The method's name, or a digest of its weights file or its code."""
    checked = check_method(method)
    if isinstance(checked, Path):
        return _file_digest(checked.resolve(), checked.stat().st_mtime_ns)
    return checked.digest if isinstance(checked, OwnMethod) else checked


@lru_cache(maxsize=8)
def _file_digest(path: Path, modified: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


@lru_cache(maxsize=32)
def _classical(name: str, sensor: Sensor) -> Engine:
    return getattr(import_module(f"bandweave.classical.{name}"), str(METHODS[name].classical))(sensor)


@lru_cache(maxsize=8)
def _network(path: Path, modified: int, sensor: Sensor, device: str | None, views: int = 1) -> Engine:
    from bandweave.networks.inference import network_engine

    return network_engine(path, sensor, device, views)
