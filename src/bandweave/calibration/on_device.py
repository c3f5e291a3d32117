"""The per-frame calibration kernels in torch operations, for frames on a GPU. A test holds the two forms equal."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bandweave.calibration import bad_pixels
from bandweave.calibration.bad_pixels import DEFECTIVE, HIGHLIGHT_COUNT, SATURATED, SEARCH_TILES


def calibrate(
    raw: Tensor, dark: Tensor, gain: Tensor, defective: Tensor, factor: float, level: float | None
) -> tuple[Tensor, Tensor, int]:
    """The values, the flags, and a number that is zero if nothing was flagged."""
    counts = raw.float()
    values = (counts - dark).mul_(gain).mul_(factor)
    saturated = (counts >= (torch.inf if level is None else level)).to(torch.uint8) * SATURATED
    flags = saturated.masked_fill_((defective != 0) | ~values.isfinite(), DEFECTIVE)
    return values, flags, int(flags.any())


def fill(values: Tensor, flags: Tensor, pattern: np.ndarray, *, saturated: bool = True) -> None:
    rows, columns = flags.nonzero().unbind(1)
    steps = torch.arange(-SEARCH_TILES, SEARCH_TILES + 1, device=flags.device)
    near = np.s_[:, SEARCH_TILES - 1 : SEARCH_TILES + 2, SEARCH_TILES - 1 : SEARCH_TILES + 2]
    (m, n), outside = pattern.shape, SEARCH_TILES * max(pattern.shape)
    padded_flags = functional.pad(flags, [outside] * 4, value=DEFECTIVE)

    def around(padded: Tensor, down: int, across: int) -> Tensor:
        return padded[
            rows[:, None, None] + (outside + steps[:, None] * down), columns[:, None, None] + (outside + steps * across)
        ]

    their_flags = around(padded_flags, m, n)
    good = their_flags == 0
    theirs = torch.where(good, around(functional.pad(values, [outside] * 4), m, n), 0)
    means = theirs[near].sum((1, 2)) / good[near].sum((1, 2))
    means = torch.where(means.isnan(), theirs.sum((1, 2)) / good.sum((1, 2)), means)
    company = (torch.cat([their_flags[near], around(padded_flags, 1, 1)[near]], 1) == SATURATED).sum((1, 2))
    kept = (flags[rows, columns] == SATURATED) & ((company > HIGHLIGHT_COUNT * saturated) | means.isnan())
    filled = torch.where(kept, values[rows, columns], means)
    values[rows, columns] = filled
    if filled.isnan().any():
        on_host = values.cpu().numpy()
        bad_pixels.fill_with_band_means(on_host, pattern)
        values.copy_(torch.from_numpy(on_host))


def dilated(flags: Tensor, down: int, across: int) -> np.ndarray:
    window = (2 * down + 1, 2 * across + 1)
    return (functional.max_pool2d(flags[None].half(), window, 1, (down, across))[0] > 0).cpu().numpy()
