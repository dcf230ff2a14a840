import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facebench import Box, InputError
from facebench.preprocessing import crop_picture

PICTURE = np.random.default_rng(0).integers(0, 256, (40, 50), dtype=np.uint8)


def test_a_box_at_its_own_size_is_a_slice():
    assert np.array_equal(crop_picture(PICTURE, (10, 20), Box(5, 7, 20, 10)), PICTURE[7:17, 5:25])


@given(st.integers(-15, 49), st.integers(-15, 39))
def test_a_box_that_sticks_out_repeats_the_edge(x, y):
    expected = np.pad(PICTURE, 16, mode="edge")[y + 16 : y + 32, x + 16 : x + 32]
    assert np.array_equal(crop_picture(PICTURE, 16, Box(x, y, 16, 16)), expected)


@pytest.mark.parametrize("place", [{"box": Box(-3.5, 30, 25, 20)}, {"eyes": ((10, 12), (31, 17))}])
def test_colour_is_cropped_plane_by_plane(place):
    crop = crop_picture(np.dstack([PICTURE, 255 - PICTURE, PICTURE]), (12, 9), **place)
    assert np.array_equal(crop[..., 1], crop_picture(255 - PICTURE, (12, 9), **place))


@pytest.mark.parametrize(
    "box", [Box(50, 0, 5, 5), Box(0, 0, 0, 5), Box(0, 0, 1e9, 1e9), Box(np.nan, 0, 5, 5)]
)
def test_an_impossible_box_is_refused(box):
    with pytest.raises(InputError, match="doesn't fit a picture of 50 x 40"):
        crop_picture(PICTURE, 8, box)


@given(st.floats(-0.8, 0.8), st.floats(25, 100))
def test_the_eyes_land_in_their_places(angle, span):
    half = span / 2 * np.exp(1j * angle)
    left, right = 95 + 110j - half, 95 + 110j + half
    y, x = np.mgrid[:200, :200] + 0.5
    spots = sum(np.exp(-((abs(x + 1j * y - eye) / (span / 10)) ** 2)) for eye in (left, right))
    eyes = (left.real, left.imag), (right.real, right.imag)
    crop = crop_picture(np.rint(250 * spots).astype(np.uint8), (40, 32), eyes=eyes)
    y, x = np.mgrid[:40, :32] + 0.5
    for side, expected in ((x < 16, 8 + 12j), (x > 16, 24 + 12j)):
        assert np.average(x + 1j * y, weights=crop * side) == pytest.approx(expected, abs=0.05)


def test_shrinking_by_the_eyes_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (400, 200))
    assert crop_picture(stripes, 32, eyes=((130, 150), (271, 150))).std() < 5
