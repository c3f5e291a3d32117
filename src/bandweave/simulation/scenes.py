"""Synthetic scenes: structure from pictures, spectra at random, and a lens that differs by band."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from bandweave.parallel import kernel
from bandweave.sensor.profile import PROFILE_AXIS
from bandweave.simulation.pictures import PAINTERS, log_uniform, paint, smooth_noise
from bandweave.simulation.spectra import SpectrumBank

_LENS_RADIUS = 4
_PHOTO_SHARE = 0.6
_GAMMAS = (np.arange(256, dtype=np.float32) / 255) ** np.linspace(1.2, 2.4, 7, dtype=np.float32)[:, None]


def reduced(photo: np.ndarray, factor: float) -> np.ndarray:
    size = (round(photo.shape[1] * factor), round(photo.shape[0] * factor))
    return np.asarray(Image.fromarray(photo).resize(size, Image.Resampling.LANCZOS))


def random_crop(rng: np.random.Generator, image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A flipped or turned piece of an image, which is mirrored outward if too small."""
    if rng.random() < 0.5:
        image = image.swapaxes(0, 1)
    missing = [(0, max(0, want - have)) for want, have in zip(shape, image.shape, strict=False)]
    if any(after for _, after in missing):
        image = np.pad(image, missing + [(0, 0)] * (image.ndim - 2), "symmetric")
    row, column = (int(rng.integers(have - want + 1)) for want, have in zip(shape, image.shape, strict=False))
    flips = rng.integers(2, size=2) * 2 - 1
    return image[row : row + shape[0], column : column + shape[1]][:: flips[0], :: flips[1]]


def busiest(crops: Sequence[np.ndarray]) -> np.ndarray:
    """The crop with the most fine detail."""

    def detail(crop: np.ndarray) -> float:
        green = crop[..., 1]
        return float(np.abs(green[1::3, 1::3].astype(np.int16) - green[:-1:3, :-1:3]).mean())

    return max(crops, key=detail)


class Synthesiser:
    """Draws scenes as any sensor would see them.

    Parameters
    ----------
    photos
        8-bit RGB photographs. Without any, scenes are wholly procedural.
    measured
        Reflectance spectra to mix in, as `SpectrumBank` takes them.
    paintings
        How many procedural pictures of each kind to keep.
    """

    def __init__(
        self,
        seed: int,
        photos: Sequence[np.ndarray] = (),
        measured: tuple[np.ndarray, np.ndarray] | None = None,
        paintings: int = 40,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.spectra = SpectrumBank(rng, measured)
        self.paintings = {kind: [paint(kind, rng) for _ in range(paintings)] for kind in PAINTERS}
        self.photos = [*photos, *(reduced(photo, rng.uniform(0.45, 0.8)) for photo in photos)]
        self.blobs = [smooth_noise(rng, 256, log_uniform(rng, 15, 120)) for _ in range(paintings)]

    @property
    def kinds(self) -> list[str]:
        return [*self.paintings, *(["photo"] if self.photos else [])]

    def picture(self, rng: np.random.Generator, shape: tuple[int, int], kind: str | None = None) -> np.ndarray:
        """A uint8 RGB crop of a photograph or a painting."""
        if kind is None:
            photo = self.photos and rng.random() < _PHOTO_SHARE
            kind = "photo" if photo else str(rng.choice([*PAINTERS, "shapes"]))
        if kind != "photo":
            return random_crop(rng, self.paintings[kind][rng.integers(len(self.paintings[kind]))], shape)
        return busiest([random_crop(rng, self.photos[i], shape) for i in rng.integers(len(self.photos), size=2)])

    def scene(
        self, rng: np.random.Generator, profiles: np.ndarray, shape: tuple[int, int], kind: str | None = None
    ) -> np.ndarray:
        """White-balanced (bands, rows, columns) float32, for bands with the given `sensor.profile.band_profiles`."""
        padded = (shape[0] + 2 * _LENS_RADIUS, shape[1] + 2 * _LENS_RADIUS)
        base = self._linear(rng, padded, kind)
        layers, spectra = [base], [self.spectra.primaries(rng)]
        if rng.random() < 0.5:
            # Materials that a photograph tells apart by colour or lightness differ in other ways too.
            share = self._segment(rng, base)
            layers = [base * (1 - share), base * share]
            spectra.append(self._other_primaries(rng, spectra[0]))
        for _ in range(rng.choice(3, p=[0.5, 0.35, 0.15])):
            cover = self._cover(rng, padded)
            layers = [*(layer * (1 - cover) for layer in layers), self._overlay(rng, padded) * cover]
            spectra.append(self._other_primaries(rng, self.spectra.primaries(rng)))
        lit = profiles * self.spectra.tint(rng, rng.uniform(0, 0.6))
        colours = (lit / lit.sum(1, keepdims=True) @ np.concatenate(spectra).T).astype(np.float32)
        if rng.random() < 0.3:
            colours *= 1 + log_uniform(rng, 0.003, 0.03) * rng.standard_normal(colours.shape, np.float32)
        # Glare, or the air in a view from above.
        haziness = log_uniform(rng, 0.002, 0.1) if rng.random() < 0.85 else log_uniform(rng, 0.3, 4)
        haze = (haziness * base.mean() + 1e-4) * (profiles @ self.spectra.tint(rng, 0.3))
        sharp = (colours @ np.concatenate(layers).reshape(colours.shape[1], -1)).reshape(-1, *padded)
        return _through_lens(sharp, _lens(rng, profiles), haze.astype(np.float32))

    def _linear(self, rng: np.random.Generator, shape: tuple[int, int], kind: str | None = None) -> np.ndarray:
        picture = self.picture(rng, shape, kind).transpose(2, 0, 1)
        channels = rng.permutation(3) if rng.random() < 0.4 else np.arange(3)
        linear = _GAMMAS[min(int(rng.integers(10)), len(_GAMMAS) - 1)].take(picture[channels])
        if rng.random() < 0.3:
            # Dyed and painted things are more saturated than most photographs.
            linear -= np.float32(rng.uniform(0.3, 0.95)) * linear.min(0)
        return linear

    def _other_primaries(self, rng: np.random.Generator, primaries: np.ndarray) -> np.ndarray:
        material = self.spectra.materials(rng, 1)
        return primaries * (material / material.max()) ** rng.uniform(0.1, 1) * log_uniform(rng, 0.7, 1.6)

    def _segment(self, rng: np.random.Generator, layer: np.ndarray) -> np.ndarray:
        brightness = layer.mean(0)
        score = np.tensordot(rng.standard_normal(3).astype(np.float32), layer, 1) / (
            brightness + brightness.mean() + 1e-6
        )
        spread = score.std() + 0.03
        return (0.5 + (score - score.mean() - rng.normal(0, 0.5) * spread) * (log_uniform(rng, 0.2, 1) / spread)).clip(
            0, 1
        )

    def _cover(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        """Where an overlay hides what is under it: a smooth outline, or a painting's lighter parts."""
        if rng.random() < 0.65:
            field = random_crop(rng, self.blobs[rng.integers(len(self.blobs))], shape)
            slope = np.hypot(*np.gradient(field)) + 1e-4
            distance = (field - field.mean() - rng.uniform(0, 1) * field.std()) / slope
            return (0.5 + distance / log_uniform(rng, 1, 3)).clip(0, 1)
        kind = str(rng.choice(["shapes", "shapes", "text", "chart", "foliage", "cloth"]))
        field = _GAMMAS[-2].take(self.picture(rng, shape, kind)[..., 1])
        return (0.3 + (field - field.mean()) / (2 * field.std() + 0.02)).clip(0, 1)

    def _overlay(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        layer = self._linear(rng, shape)
        if rng.random() < 0.45:
            layer += np.float32(rng.uniform(0.7, 1)) * (layer.mean((1, 2), keepdims=True) - layer)
        return layer * np.float32(log_uniform(rng, 0.02, 0.2) if rng.random() < 0.25 else log_uniform(rng, 0.5, 2))


def _lens(rng: np.random.Generator, profiles: np.ndarray) -> np.ndarray:
    """(2, bands, taps): each band's blur down and across, with focus and position that drift with wavelength."""
    softness = rng.uniform(0.25, 0.55) if rng.random() < 0.35 else log_uniform(rng, 0.55, 1.3)
    defocus = rng.exponential(0.8) * (PROFILE_AXIS - rng.uniform(0.15, 0.85)) ** rng.choice([1, 2]) * 1.5
    variance = softness**2 + profiles @ np.minimum(defocus**2, 4)
    shift = rng.normal(0, rng.choice([0.03, 0.3]), (2, 1)) * (profiles @ (PROFILE_AXIS - 0.5))
    shift = shift + rng.normal(0, rng.choice([0, 0, 0.02]), shift.shape)
    taps = np.exp(-0.5 * (np.arange(-_LENS_RADIUS, _LENS_RADIUS + 1) - shift[..., None]) ** 2 / variance[:, None])
    taps[taps < 1e-6] = 0
    return (taps / taps.sum(-1, keepdims=True)).astype(np.float32)


@kernel
def _through_lens(sharp: np.ndarray, taps: np.ndarray, haze: np.ndarray) -> np.ndarray:
    count = 2 * _LENS_RADIUS + 1
    bands, rows, columns = sharp.shape
    out = np.empty((bands, rows - count + 1, columns - count + 1), np.float32)
    tall = np.empty(out.shape[1] * columns, np.float32)
    wide = np.empty(tall.size - count + 1, np.float32)
    for band in range(bands):
        # Rows are laid end to end, so that the loops are long enough to vectorise.
        tall[:] = 0
        wide[:] = haze[band]
        for tap in range(count):
            source, weight = sharp[band].ravel()[tap * columns :], taps[0, band, tap]
            for x in range(tall.size):
                tall[x] += weight * source[x]
        for tap in range(count):
            source, weight = tall[tap:], taps[1, band, tap]
            for x in range(wide.size):
                wide[x] += weight * source[x]
        for y in range(out.shape[1]):
            source, target = wide[y * columns :], out[band, y]
            for x in range(target.size):
                target[x] = source[x]
    return out
