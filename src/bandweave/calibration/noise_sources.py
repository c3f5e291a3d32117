"""Where a frame's noise comes from: the caller, its file, stacks of references, or the frame itself."""

import math

import numpy as np

from bandweave._engine.tensors import on_host
from bandweave._engine.tiles import repeated
from bandweave.calibration.chain import Calibrated
from bandweave.calibration.noise import FrameNoise, Noise, estimate_noise
from bandweave.calibration.references import References
from bandweave.calibration.scales import same_gain
from bandweave.errors import InputError
from bandweave.io.frame import Frame


def checked_noise(noise: tuple[float, float] | None, denoise: bool) -> Noise | None:
    if noise is None:
        return None
    if not denoise:
        raise InputError("Stated noise is only for denoising; pass `denoise=True`, or leave out `noise`.")
    try:
        shot, read = (float(number) for number in noise)
    except (TypeError, ValueError):
        shot = read = math.nan
    if not (0 <= shot < math.inf and 0 <= read < math.inf):
        raise InputError(f"`noise` takes two numbers of 0 or more, the shot factor and the read noise, not {noise!r}.")
    return Noise(shot, read)


def noise_of(
    calibrated: Calibrated,
    stated: Noise | None = None,
    frame: Frame | None = None,
    references: References | None = None,
) -> FrameNoise:
    tile, gain = calibrated.tile, _whole_gain(calibrated)
    if stated is not None:
        return FrameNoise.of(stated, tile.period, gain, "stated")
    if frame is not None and frame.noise is not None and len(frame.noise) == tile.bands:
        shot, read_variance = np.moveaxis(frame.noise.clip(0)[tile.pattern], 2, 0)
        return FrameNoise(shot, np.sqrt(read_variance), gain, "the file")
    measured = _from_stacks(frame, references) if frame and references else None
    if measured is not None:
        return FrameNoise.of(measured, tile.period, gain, "the references")
    return FrameNoise.of(estimate_noise(on_host(calibrated.values), tile.period, gain), tile.period, gain, "the frame")


def _whole_gain(calibrated: Calibrated) -> np.ndarray:
    """All that the dark-subtracted counts were multiplied by: a tile if that will do, and else a frame."""
    plane = on_host(calibrated.maps.gain)
    if len(plane) == 1:
        return calibrated.gains.astype(np.float32)
    gain = plane * repeated(calibrated.gains.astype(np.float32), plane.shape)
    # Where a reference failed, samples are filled from their neighbours, and are about as noisy.
    return gain if gain.all() else np.where(gain > 0, gain, gain[gain > 0].mean())


def _from_stacks(frame: Frame, references: References) -> Noise | None:
    """From how darks and whites change from one frame to the next, if there are several of each at this gain."""
    darks = [(dark.flicker, dark.count) for dark in references.darks if dark.flicker and same_gain(dark.frame, frame)]
    lit = [r.flicker for r in (references.white, references.flat) if r and r.flicker and same_gain(r.frame, frame)]
    if not darks or not lit:
        return None
    ((black, read_variance), dark_count), (level, variance) = darks[0], lit[0]
    if level <= black or variance <= read_variance:
        return None
    # Subtracting the darks' mean adds what noise is left in it.
    return Noise((variance - read_variance) / (level - black), math.sqrt(read_variance * (1 + 1 / dark_count)))
