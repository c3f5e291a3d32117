"""The step in which the bands at each pixel correct each other."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bandweave import Sensor, demosaic, mosaic
from bandweave.networks.weave.band_prior import mixing_priors
from bandweave.networks.weave.design import OUTPUT_BASIS
from bandweave.networks.weave.mixing import Mixing, wide_colour
from bandweave.sensor.profile import band_profiles

PAPER = Sensor.load("paper25")


def mixed(cube, colour, sensor=PAPER):
    """An untrained step on (25, 20, 20), with a brightness of 1 and one colour everywhere."""
    step, priors = Mixing((5, 5), 8), torch.from_numpy(mixing_priors(band_profiles(sensor)))
    matrices, tiles = step.matrices(priors[None], torch.zeros(1, 25, OUTPUT_BASIS)), torch.ones(1, 6, 6, 25)
    return step(cube[None], torch.ones(1, 1, 20, 20), colour * tiles, tiles, matrices)[0].detach()


def errors(seed):
    return 0.05 * torch.randn(25, 20, 20, generator=torch.Generator().manual_seed(seed))


@given(st.integers(0, 1000))
def test_independent_errors_shrink_and_the_measured_band_stays(seed):
    colour = 0.5 + torch.rand(25, generator=torch.Generator().manual_seed(seed))
    truth = colour[:, None, None].expand(25, 20, 20)
    result = mixed(truth + errors(seed), colour)
    assert (result - truth).square().mean() < 0.8 * errors(seed).square().mean()
    before, after = (mosaic(cube.permute(1, 2, 0), PAPER) for cube in (truth + errors(seed), result))
    torch.testing.assert_close(after, before, atol=1e-4, rtol=0)


def test_bands_of_unknown_wavelength_are_left_alone():
    cube = 1 + errors(0)
    torch.testing.assert_close(mixed(cube, torch.ones(25), Sensor(PAPER.pattern)), cube, atol=1e-3, rtol=0)


def test_one_colour_is_its_own_wide_mean_at_any_brightness():
    colour = torch.rand(25).expand(1, 7, 12, 25)
    torch.testing.assert_close(wide_colour(colour, 0.01 + torch.rand(1, 7, 12, 1)), colour)


@pytest.mark.parametrize(("side", "tolerance"), [(80, 0.01), (30, 0.06)])
def test_weave_keeps_a_narrow_absorption_in_one_object(side, tolerance):
    rows, columns = np.indices((200, 200))
    shading = 1 + 0.2 * np.sin(rows / 3) * np.cos(columns / 4)
    truth = shading[..., None] * np.ones(25)
    truth[60 : 60 + side, 60 : 60 + side, 12] *= 0.7
    inside = np.s_[68 : 52 + side, 68 : 52 + side]
    spectrum = demosaic(mosaic(truth, PAPER), PAPER)[inside].mean((0, 1))
    np.testing.assert_allclose(spectrum, truth[inside].mean((0, 1)), atol=tolerance)
