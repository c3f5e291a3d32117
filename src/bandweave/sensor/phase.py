"""Where the tile starts in a frame: finding that, and noticing an offset, flip or filter set that does not fit."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from bandweave.errors import InputError
from bandweave.sensor.filter_sets import behind_other_filters
from bandweave.sensor.model import Area, Sensor, checked_offset
from bandweave.sensor.phase_evidence import Evidence, Spectra, glance, phase_evidence, sampled_spectra

Offset = Sequence[int] | np.ndarray | Literal["auto"]
CheckedOffset = tuple[int, int] | Literal["auto"]
_CLEAR, _CLEAR_WITHOUT_MODEL = 6.0, 20.0
"""The best phase must lead by so much support: more where the bands are not what their wavelengths suggest."""
_TOLERABLE_MISFIT = 0.07
_DOUBTING_OFFSET, _DOUBTING_FLIP, _DOUBTING_FILTERS = 6.0, 10.0, 6.0
"""So much more is asked before doubting what the user gave."""
_FLIP_LEAD, _FLIP_LEAD_WITHOUT_CURVES = 1.0, 3.0
"""A phase is unclear where a flip fits better by this much. Evenly spaced bands fit their own reversal as well."""
_LEAST_BANDS = 5
"""Fewer say too little about smoothness to contradict anyone."""
_SAME_SCENE = 0.1
_REMEMBERED = 16
_FLIPS = {"rows": (True, False), "columns": (False, True), "rows and columns": (True, True)}


class Location(NamedTuple):
    """A frame's offset on the sensor, and what `Sensor.locate` gives for it."""

    offset: tuple[int, int]
    area: Area
    tile: Sensor
    phase: tuple[int, int] | None = None
    """How far into the tile the frame starts, where its spectra have shown that."""


class _Best(NamedTuple):
    phase: tuple[int, int]
    support: float
    needed: float
    """The lead that makes a difference clear."""
    is_clear: bool


def offset_or_auto(offset: Offset | None) -> CheckedOffset | None:
    if isinstance(offset, str) and offset.lower() == "auto":
        return "auto"
    return None if offset is None else checked_offset(offset)


def given_location(sensor: Sensor, shape: tuple[int, ...], offset: tuple[int, int] | None) -> Location:
    """Place a frame by its offset, or else by its size."""
    return Location(offset or sensor.offset_by_size(shape) or (0, 0), *sensor.locate(shape, offset))


def find_location(frames: Sequence[np.ndarray], sensor: Sensor, stated: tuple[int, int] | None = None) -> Location:
    """Place frames of one size and offset by their spectra.

    The offset is right only up to whole tiles. If the spectra are unclear, a `stated` offset or one that the frames'
    size implies is kept, and with neither the frames are refused.
    """
    shape = frames[0].shape
    known = stated or sensor.offset_by_size(shape)
    start = known or _first_guess(sensor, shape)
    assumed = given_location(sensor, shape, start)
    if sensor.wavelengths is None and known is None:
        raise InputError(f'`offset="auto"` needs wavelengths, which sensor {sensor.name} lacks; give `offset`.')
    spectra = _spectra([frame[assumed.area.slices] for frame in frames], assumed.tile)
    best = None if spectra is None else _best(phase_evidence(spectra, assumed.tile), sensor)
    if spectra is not None and best is not None:
        # No phase is right for a flipped frame, so less doubt than for a warning is enough to refuse it.
        rivals = _flipped_rivals(spectra, sensor, assumed)
        flip = _fitting_flip(spectra, rivals, best.support + _CLEAR / 2, sensor, assumed, shape)
        if conflict := flip or _fitting_filters(spectra, best.support, sensor, assumed):
            raise InputError(conflict)
        flipped = max(rival.support for rival in rivals.values())
        if flipped - best.support > (_FLIP_LEAD_WITHOUT_CURVES if sensor.responses is None else _FLIP_LEAD):
            best = None
    if best is None or not best.is_clear:
        if known is not None:
            return assumed
        raise InputError(
            f"The frame does not show clearly where the tile of sensor {sensor.name} starts; "
            "give `offset`, or a larger frame of a colourful, well-exposed scene."
        )
    origin = (0, 0) if sensor.area is None else sensor.area[:2]
    row, column = (int(n) for n in (np.add(start, best.phase) - origin) % sensor.period)
    if (offset := _shifted_offset(sensor, shape, start, best.phase)) is None:
        # The frame fills the sensor, whose description must be what is off.
        return assumed._replace(tile=assumed.tile.shifted(*best.phase), phase=(row, column))
    return given_location(sensor, shape, offset)._replace(phase=(row, column))


def phase_conflict(frame: np.ndarray, sensor: Sensor, location: Location) -> str | None:
    """One line on how the frame clearly contradicts its offset, flip or filter set, and what fits; or None."""
    if sensor.wavelengths is None or sensor.bands < _LEAST_BANDS:
        return None
    # A frame much like the last of its kind has the same answer, which spares a stream nearly all the work.
    seen = glance(frame[location.area.slices], sensor.period)
    last = _last_checked(location.tile, sensor.name, frame.shape, location.offset)
    remembered = last.get("answer")
    if remembered is None or not _alike(seen, remembered[0]):
        remembered = last["answer"] = (seen, _conflict(frame, sensor, location))
    return remembered[1]


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    if a.shape != b.shape or not a.size:
        return False
    return bool(np.abs(a - b).mean() <= _SAME_SCENE * a.std((1, 2)).mean())


@lru_cache(maxsize=_REMEMBERED)
def _last_checked(*kind: object) -> dict[str, tuple[np.ndarray, str | None]]:
    return {}


def _conflict(frame: np.ndarray, sensor: Sensor, given: Location) -> str | None:
    if (spectra := _spectra([frame[given.area.slices]], given.tile)) is None:
        return None
    evidence = phase_evidence(spectra, given.tile)
    best = _best(evidence, sensor)
    rivals = _flipped_rivals(spectra, sensor, given)
    flip = _fitting_flip(spectra, rivals, max(best.support, 0) + _DOUBTING_FLIP, sensor, given, frame.shape)
    if conflict := flip or _fitting_filters(spectra, best.support, sensor, given):
        return conflict
    if not best.is_clear or best.support - evidence.support[0, 0] < best.needed + _DOUBTING_OFFSET:
        return None
    found = f"The frame's spectra contradict the offset {given.offset} on sensor {sensor.name}"
    if (offset := _shifted_offset(sensor, frame.shape, given.offset, best.phase)) is not None:
        return f'{found}, and fit the offset {offset}; give that as `offset`, or `offset="auto"`.'
    return f'{found}, and fit a phase {best.phase} further into its tile; check `sensor`, or pass `offset="auto"`.'


def _spectra(frames: Sequence[np.ndarray], tile: Sensor) -> Spectra | None:
    if tile.wavelengths is None or tile.pattern.size < 2:
        return None
    return sampled_spectra(frames, tile.period)


def _best(evidence: Evidence, sensor: Sensor) -> _Best:
    row, column = (int(index) for index in np.unravel_index(evidence.support.argmax(), sensor.period))
    second, first = np.sort(evidence.support, None)[-2:]
    trusted = sensor.responses is not None or evidence.misfit[row, column] < _TOLERABLE_MISFIT
    needed = _CLEAR if trusted else _CLEAR_WITHOUT_MODEL
    return _Best((row, column), float(first), needed, bool(first - max(second, _CLEAR / 2) >= needed))


def _fitting_filters(spectra: Spectra, to_beat: float, sensor: Sensor, given: Location) -> str | None:
    """What to say if another filter set has clearly more support than `to_beat`."""
    for name, other in behind_other_filters(given.tile).items():
        rival = _best(phase_evidence(spectra, other), other)
        if rival.is_clear and rival.support - to_beat >= rival.needed + _DOUBTING_FILTERS:
            return (
                f"The frame's spectra contradict the filter set {sensor.filter_set} of sensor {sensor.name}; "
                f'`filter_set="{name}"` fits them.'
            )
    return None


def _flipped_rivals(spectra: Spectra, sensor: Sensor, given: Location) -> dict[str, _Best]:
    return {
        name: _best(phase_evidence(spectra.flipped(rows, columns), given.tile), sensor)
        for name, (rows, columns) in _FLIPS.items()
    }


def _fitting_flip(
    spectra: Spectra, rivals: dict[str, _Best], to_beat: float, sensor: Sensor, given: Location, shape: tuple[int, ...]
) -> str | None:
    """What to say if a flip has clearly more support than `to_beat`."""
    top = max(rivals.values(), key=lambda rival: rival.support)
    if not top.is_clear or top.support - to_beat < top.needed:
        return None
    fitting = [name for name, rival in rivals.items() if rival.support > top.support - top.needed]

    def support_as_given(name: str) -> float:
        rows, columns = _FLIPS[name]
        tile = sensor.flipped(shape, rows=rows, columns=columns).locate(shape, given.offset)[1]
        return phase_evidence(spectra, tile).support[0, 0]

    # Reversing a spectrum keeps it smooth, so two flips may fit; the frame's size may single one out.
    in_phase = [name for name in fitting if sensor.size and support_as_given(name) > top.support - top.needed]
    names = in_phase or fitting
    keywords = [", ".join(f"{axis}=True" for axis in name.split(" and ")) for name in names]
    return (
        f"The frame's spectra fit sensor {sensor.name} only if it is flipped, with its {' or its '.join(names)} "
        f"reversed; add or remove {' or '.join(f'`Sensor.flipped({words})`' for words in keywords)}."
    )


def _first_guess(sensor: Sensor, shape: tuple[int, ...]) -> tuple[int, int]:
    """The active area's corner, or as near to it as the frame fits."""
    if sensor.area is None or sensor.size is None:
        return 0, 0
    return max(0, min(sensor.area.row, sensor.size[0] - shape[0])), max(
        0, min(sensor.area.column, sensor.size[1] - shape[1])
    )


def _shifted_offset(
    sensor: Sensor, shape: tuple[int, ...], offset: tuple[int, int], phase: tuple[int, int]
) -> tuple[int, int] | None:
    """The nearest offset that lies `phase` further into the tile, under the filters if it can; None if none fits."""
    found = []
    for axis, period in enumerate(sensor.period):
        last = np.inf if sensor.size is None else sensor.size[axis] - shape[axis]
        first_covered = 0 if sensor.area is None else sensor.area[axis]
        further = offset[axis] + phase[axis]
        fitting = [start for start in (further, further - period) if 0 <= start <= last]
        if not fitting:
            return None
        found.append(min(fitting, key=lambda start: (start < first_covered, abs(start - offset[axis]))))
    return found[0], found[1]
