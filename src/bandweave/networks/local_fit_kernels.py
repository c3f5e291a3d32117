"""The steps of `local_fit` for one patch, a row at a time. Arrays are (tile rows, tile columns x channels)."""

import numpy as np

from bandweave.parallel import kernel
from bandweave.rows import borrowed, interleave


@kernel
def _blur_across(padded: np.ndarray, out: np.ndarray) -> None:
    """The second half of a binomial blur. `padded` has one more tile on each side."""
    positions = (padded.size - out.size) // 2
    middle, right = padded[positions:], padded[2 * positions :]
    for i in range(out.size):
        out[i] = (padded[i] + right[i] + np.float32(2) * middle[i]) * np.float32(1 / 16)


@kernel
def _repeat(values: np.ndarray, out: np.ndarray) -> None:
    """Each tile's value at all its positions."""
    tiles = out.reshape(values.size, -1)
    for x in range(values.size):
        for p in range(tiles.shape[1]):
            tiles[x, p] = values[x]


@kernel
def local_means(
    darkness: float,
    samples: np.ndarray,
    mean: np.ndarray,
    level: np.ndarray,
    colour: np.ndarray,
    unexplained: np.ndarray,
) -> None:
    rows, size = samples.shape
    positions = size // level.shape[1]
    padded, levels = np.empty(size + 2 * positions, np.float32), np.empty(size, np.float32)
    sums, tiles = padded[positions:-positions], mean.reshape(rows, -1, positions)
    for y in range(rows):
        above, here, below = samples[max(y - 1, 0)], samples[y], samples[min(y + 1, rows - 1)]
        for i in range(size):
            sums[i] = above[i] + below[i] + np.float32(2) * here[i]
        for p in range(positions):
            padded[p], padded[size + positions + p] = sums[p], sums[size - positions + p]
        _blur_across(padded, mean[y])
        for x in range(level.shape[1]):
            total = np.float32(0)
            for p in range(positions):
                total += abs(tiles[y, x, p])
            level[y, x] = total / np.float32(positions) + np.float32(darkness)
        _repeat(level[y], levels)
        for i in range(size):
            colour[y, i], unexplained[y, i] = mean[y, i] / levels[i], here[i] - mean[y, i]


@kernel
def local_ratios(
    prior: float,
    samples: np.ndarray,
    image: np.ndarray,
    mean: np.ndarray,
    level: np.ndarray,
    colour: np.ndarray,
    unexplained: np.ndarray,
) -> None:
    rows, size = samples.shape
    positions = size // level.shape[1]
    padded, work = np.zeros((2, size + 2 * positions), np.float32), np.empty((3, size), np.float32)
    products, squares = padded[0, positions:-positions], padded[1, positions:-positions]
    agreement, power, levels = work[0], work[1], work[2]
    for y in range(rows):
        for i in range(size):
            doubled = np.float32(2) * image[y, i]
            products[i], squares[i] = doubled * samples[y, i], doubled * image[y, i]
        for near in (y - 1, y + 1):
            if 0 <= near < rows:
                sample, guide = samples[near], image[near]
                for i in range(size):
                    products[i] += guide[i] * sample[i]
                    squares[i] += guide[i] * guide[i]
        _blur_across(padded[0], agreement)
        _blur_across(padded[1], power)
        _repeat(level[y], levels)
        for i in range(size):
            pull = np.float32(prior) * levels[i]
            colour[y, i] = (agreement[i] + pull * mean[y, i]) / (power[i] + pull * levels[i])
        for i in range(size):
            unexplained[y, i] = samples[y, i] - image[y, i] * colour[y, i]


@kernel
def _transpose(row: np.ndarray, out: np.ndarray) -> None:
    """A row of tiles as (channels, tile columns)."""
    tiles = row.reshape(out.shape[1], -1)
    # Four columns at a time keep the compiler from a gather or scatter, which is slower than single moves.
    whole = len(tiles) // 4 * 4
    for channel in range(len(out)):
        for x in range(0, whole, 4):
            at = np.uint64(x)
            for step in range(np.uint64(4)):
                out[channel, at + step] = tiles[at + step, channel]
        for x in range(whole, len(tiles)):
            out[channel, x] = tiles[x, channel]


@kernel
def factors(
    lanes: tuple[int, ...],
    effects: np.ndarray | None,
    amounts: np.ndarray | None,
    spread: np.ndarray,
    contrast: np.ndarray,
    brightness: np.ndarray,
    level: np.ndarray,
    colour: np.ndarray,
    unexplained: np.ndarray,
    details: np.ndarray,
    spectra: np.ndarray,
    guides: np.ndarray,
    lines: np.ndarray,
    images: np.ndarray,
    work: np.ndarray,
) -> None:
    """`images` is scratch of (guides, positions, tile columns), and `work` of six such planes."""
    details, spectra, guides, lines = borrowed(details), borrowed(spectra), borrowed(guides), borrowed(lines)
    images, work, n, rank = borrowed(images), borrowed(work), len(lanes), len(spectra) - 1
    positions, rows, columns = lines.shape[1:]
    ratios, rests, terms, by_level, by_contrast = work[0], work[1], work[2:5], work[5, 0], work[5, 1]
    image_row = np.empty(columns * n, np.float32)
    for y in range(rows):
        _transpose(brightness[y], images[0])
        _transpose(colour[y], ratios)
        _transpose(unexplained[y], rests)
        if effects is not None and amounts is not None:
            _transpose(effects[y], images[rank:].reshape(-1, columns))
            _transpose(amounts[y], terms.reshape(-1, columns))
        for x in range(columns):
            by_level[x] = np.float32(1) / (level[y, x] + contrast[y, x])
            by_contrast[x] = np.float32(1) / contrast[y, x]
        for p in range(positions):
            offset = lines[-1, p, y]
            for x in range(columns):
                offset[x] = rests[p, x] * spread[y, x] + spectra[rank, p, y, x]
            for r in range(rank):
                guide, scale = images[r, p], by_contrast if r else by_level
                slope, predicted = lines[r, p, y], spectra[r, p, y]
                if r:
                    for x in range(columns):
                        guide[x] = details[r - 1, p, y, x]
                for x in range(columns):
                    slope[x] = predicted[x] * scale[x]
                for x in range(columns):
                    offset[x] -= slope[x] * guide[x]
            for x in range(columns):
                lines[0, p, y, x] += ratios[p, x]
            for r in range(rank, len(guides)):
                for x in range(columns):
                    lines[r, p, y, x] = ratios[p, x] * terms[r - rank, p, x]
        if 0 < y < rows - 1:
            for r in range(len(guides)):
                for p in range(0, positions, n):
                    interleave(images[r, p : p + n], lanes, image_row)
                    target, inner = guides[r, ((y - 1) * positions + p) // n], image_row[n:]
                    for x in range(target.size):
                        target[x] = inner[x]
