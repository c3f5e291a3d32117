"""Synthetic scenes: structure from pictures, spectra at random, and a lens that differs by band.

A whole batch is drawn at once and without branches, so that a GPU can make its own training data.
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
import torch
from torch import Tensor

from bandweave.simulation import lens
from bandweave.simulation.atlas import Atlas, Shelf
from bandweave.simulation.dice import Dice
from bandweave.simulation.gloss import highlights
from bandweave.simulation.pictures import PAINTERS, defocused, light_parts, outline, paint, reduced
from bandweave.simulation.spectra import SpectrumBank

_PHOTO_SHARE = 0.6
_SOFT_SHARE = 0.1
_OVERLAY_ODDS = (0.5, 0.15)
_GLOSSY_SHARE = 0.4
_REVERSED_SHARE = 0.15
_UNEVEN_SHARE = 0.3
_AERIAL_SHARE, _ALIASING = 0.19, 3
_KIND_WEIGHTS = {"shapes": 2, "solids": 3}
_STENCILS = ("shapes", "text", "chart", "foliage", "cloth")
_CPU = torch.device("cpu")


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
    kinds
        The kinds of painting that scenes are made of.
    """

    def __init__(
        self,
        seed: int,
        photos: Sequence[np.ndarray] = (),
        measured: tuple[np.ndarray, np.ndarray] | None = None,
        paintings: int = 40,
        *,
        kinds: Sequence[str] = tuple(PAINTERS),
        device: torch.device = _CPU,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.device, bank = device, SpectrumBank(rng, measured)
        primaries = np.stack([bank.primaries(rng) for _ in range(100 * paintings)])
        self.primaries, self.materials, self.waves, self.edges = (
            torch.tensor(table, dtype=torch.float32, device=device)
            for table in (primaries, bank.spectra, bank.waves, bank.edges)
        )
        self.orders = torch.tensor([(0, 1, 2)] * 18 + list(permutations(range(3))), device=device)
        painted = {kind: [paint(kind, rng) for _ in range(paintings)] for kind in kinds}
        shelves = [Shelf(painted[kind], (1 - _PHOTO_SHARE) / 10 * _KIND_WEIGHTS.get(kind, 1)) for kind in kinds]
        smaller = [reduced(photo, rng.uniform(0.45, 0.8)) for photo in photos]
        shelves += [Shelf(pictures, _PHOTO_SHARE / 2) for pictures in (photos, smaller)]
        sharp = [*photos, *(picture for pictures in painted.values() for picture in pictures[::4])]
        shelves.append(Shelf([defocused(picture, rng) for picture in sharp], _SOFT_SHARE * (1 if photos else 0.4)))
        # Paintings alone are busier than real scenes already.
        emphasis = 0.6 if photos else 0
        self.pictures = Atlas(shelves, device, emphasis)
        stencils = [light_parts(picture) for kind in _STENCILS for picture in painted.get(kind, ())]
        outlines = [outline(rng) for _ in range(2 * paintings)]
        self.covers = Atlas([Shelf(outlines, 0.65), Shelf(stencils, 0.35)], device, emphasis)

    def scenes(self, profiles: Tensor, shape: tuple[int, int]) -> Tensor:
        """White-balanced (patches, bands, rows, columns), from each patch's `sensor.profile.band_profiles`."""
        near = len(profiles) - int(_AERIAL_SHARE * len(profiles))
        padded = (shape[0] + 2 * lens.RADIUS, shape[1] + 2 * lens.RADIUS)
        close_ups = self._close_ups(profiles[:near], padded)
        return close_ups if near == len(profiles) else torch.cat([close_ups, self._from_above(profiles[near:], padded)])

    def _close_ups(self, profiles: Tensor, padded: tuple[int, int]) -> Tensor:
        dice = Dice(len(profiles), self.device)
        base, primaries = self._linear(dice, padded), dice.pick(self.primaries)
        # Materials that a photograph tells apart by colour or lightness differ in other ways too.
        share = _segment(dice, base) * dice.chance(0.5, 1, 1, 1)
        layers, spectra = [base * (1 - share), base * share], [primaries, self._dyed(dice, primaries)]
        layers += [_negative(dice, base), _gloss(dice, base)]
        spectra += [self._dyed(dice, dice.pick(self.edges, 1)), self._tint(dice, 0.1)[:, None]]
        overlaid = dice.uniform(0, 1, 1, 1, 1)
        for odds in _OVERLAY_ODDS:
            cover = self.covers.crops(dice, padded)[0] * ((overlaid < odds) / 255)
            layers = [*(layer * (1 - cover) for layer in layers), self._overlay(dice, padded) * cover]
            spectra.append(self._dyed(dice, dice.pick(self.primaries)))
        lit = profiles * self._tint(dice, dice.uniform(0, 0.6, 1))[:, None]
        colours = lit / lit.sum(2, keepdim=True) @ torch.cat(spectra, 1).mT
        roughness = dice.either(0.3, dice.log_uniform(0.003, 0.03, 1, 1), 0)
        colours = colours * (1 + roughness * dice.normal(*colours.shape[1:]))
        # Glare, or the air in a view from above.
        haziness = dice.either(0.85, dice.log_uniform(0.003, 0.3, 1), dice.log_uniform(0.3, 4, 1))
        haze = (haziness * base.mean((1, 2, 3))[:, None] + 1e-4) * self._haze_colour(dice, profiles)
        sharp = (colours @ torch.cat(layers, 1).flatten(2)).unflatten(2, padded)
        seen = lens.through_random_lens(dice, sharp, profiles)
        # A black level that was left in follows each band's gain, which is anything but smooth.
        unevenness = dice.either(_UNEVEN_SHARE, dice.log_uniform(0.03, 0.4, 1), 0)
        return seen + (haze * (unevenness * dice.normal(haze.shape[1])).exp())[:, :, None, None]

    def _from_above(self, profiles: Tensor, padded: tuple[int, int]) -> Tensor:
        """Land through haze: pale, with detail finer than a pixel, and with another picture past the red edge."""
        dice = Dice(len(profiles), self.device)
        ground = self._linear(dice, (_ALIASING * padded[0], _ALIASING * padded[1]))[..., ::_ALIASING, ::_ALIASING]
        ground, canopy = (
            layer / layer.mean((1, 2, 3), keepdim=True) for layer in (ground, self._linear(dice, padded)[:, :1])
        )
        leaves = _segment(dice, ground) * dice.uniform(0, 1, 1, 1, 1) + canopy * dice.uniform(0, 0.6, 1, 1, 1)
        primaries, edge = dice.pick(self.primaries), dice.pick(self.edges, 1)
        pale = torch.lerp(primaries, primaries.mean(1, keepdim=True), dice.uniform(0.5, 1, 1, 1))
        spectra = torch.cat([pale * (1 - edge * dice.uniform(0, 1, 1, 1)), edge * self._tint(dice, 0.2)[:, None]], 1)
        sharp = (profiles @ spectra.mT @ torch.cat([ground, leaves], 1).flatten(2)).unflatten(2, padded)
        inner = slice(lens.RADIUS, -lens.RADIUS)
        seen = dice.either(0.7, sharp[..., inner, inner], lens.through_random_lens(dice, sharp, profiles))
        return seen + (dice.log_uniform(0.3, 5, 1) * self.band_tint(dice, profiles, 0.4))[:, :, None, None]

    def band_tint(self, dice: Dice, profiles: Tensor, strength: Tensor | float) -> Tensor:
        """(patches, bands): a smooth positive curve around 1, such as a lamp's, as the bands see it."""
        return (profiles * self._tint(dice, strength)[:, None]).sum(2)

    def _haze_colour(self, dice: Dice, profiles: Tensor) -> Tensor:
        """Balancing amplifies stray light most where a sensor is weakest, at one end of its range."""
        from_end = torch.linspace(-0.1, 1.1, profiles.shape[2], device=dice.device).expand(dice.patches, -1)
        from_end = dice.either(0.6, from_end, from_end.flip(1)).clamp(min=0)
        weakness = dice.either(0.45, dice.uniform(0.5, 3, 1), 0) * (-from_end / dice.log_uniform(0.04, 0.25, 1)).exp()
        curve = self._tint(dice, dice.uniform(0.1, 0.6, 1)) * weakness.exp()
        return (profiles * curve[:, None]).sum(2)

    def _tint(self, dice: Dice, strength: Tensor | float) -> Tensor:
        return (strength * dice.pick(self.waves)).exp()

    def _linear(self, dice: Dice, shape: tuple[int, int]) -> Tensor:
        picture = self.pictures.crops(dice, shape)[0]
        picture = picture.gather(1, dice.pick(self.orders)[:, :, None, None].expand_as(picture))
        gamma = dice.uniform(1.1, 3.1, 1, 1, 1).clamp(max=2.4)
        linear = (((picture + 1e-3) / 255).log() * gamma).exp()
        # Dyed and painted things are more saturated than most photographs.
        return linear - dice.either(0.3, dice.uniform(0.3, 0.95, 1, 1, 1), 0) * linear.amin(1, keepdim=True)

    def _dyed(self, dice: Dice, primaries: Tensor) -> Tensor:
        material = dice.pick(self.materials, 1)
        dye = (material / material.amax(2, keepdim=True)) ** dice.uniform(0.1, 1, 1, 1)
        return primaries * dye * dice.log_uniform(0.7, 1.6, 1, 1)

    def _overlay(self, dice: Dice, shape: tuple[int, int]) -> Tensor:
        layer = self._linear(dice, shape)
        plainness = dice.either(0.45, dice.uniform(0.7, 1, 1, 1, 1), 0)
        gain = dice.either(0.25, dice.log_uniform(0.02, 0.2, 1, 1, 1), dice.log_uniform(0.5, 2, 1, 1, 1))
        return layer * (gain * (1 - plainness)) + layer.mean((2, 3), keepdim=True) * (gain * plainness)


def _gloss(dice: Dice, picture: Tensor) -> Tensor:
    strength = dice.either(_GLOSSY_SHARE, dice.log_uniform(1, 40, 1, 1, 1), 0)
    return highlights(dice, picture) * (strength * picture.mean((1, 2, 3), keepdim=True))


def _negative(dice: Dice, picture: Tensor) -> Tensor:
    """Bright where the picture is dark. Past the red edge, leaves outshine the soil and water around them."""
    top = torch.minimum(picture.amax((2, 3), keepdim=True), 2.5 * picture.mean((2, 3), keepdim=True))
    negative = ((top - picture).clamp(min=0) * dice.uniform(0, 1, 3, 1, 1).square()).sum(1, keepdim=True)
    return negative * dice.either(_REVERSED_SHARE, dice.log_uniform(0.15, 2, 1, 1, 1), 0)


def _segment(dice: Dice, layer: Tensor) -> Tensor:
    """A soft split of each picture by a random mix of its colours."""
    brightness = layer.mean(1, keepdim=True)
    score = (dice.normal(3, 1, 1) * layer).sum(1, keepdim=True)
    score = score / (brightness + brightness.mean((2, 3), keepdim=True) + 1e-6)
    score = score - score.mean((2, 3), keepdim=True)
    score = score / (score.square().mean((2, 3), keepdim=True).sqrt() + 0.03)
    return (0.5 + (score - 0.5 * dice.normal(1, 1, 1)) * dice.log_uniform(0.2, 1, 1, 1, 1)).clamp(0, 1)
