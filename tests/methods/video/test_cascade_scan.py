"""The cascade's scan, against scikit-image's."""

from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut, lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from facebench_methods.video.cascade_scan import passing_windows
from facebench_methods.video.merging import count_matches, overlaps

GREY = np.asarray(Image.fromarray(astronaut()).convert("L"))
SMALL = np.asarray(Image.fromarray(GREY[20:230, 110:340]).resize((83, 76)))
# Its sums need more digits than single precision has, and its flat parts then tie or don't.
BRIGHT = np.pad(GREY[:250, 100:350] // 16 + 240, ((700, 0), (500, 0)), constant_values=255)


def rounded_power(base, exponents, dtype):
    """NumPy's float32 power, without the error in its last bit that AVX-512 brings."""
    return (float(dtype(base)) ** exponents.astype(dtype).astype(float)).astype(dtype)


def low_power(base, exponents, dtype):
    return np.nextafter(rounded_power(base, exponents, dtype), dtype(0))


def plain_windows(grey, smallest, power=rounded_power):
    cascade = Cascade(lbp_frontal_face_cascade_filename())
    sizes = (smallest,) * 2, (min(grey.shape),) * 2
    with patch.object(np, "power", power):
        found = cascade.detect_multi_scale(grey, 1.15, 1, *sizes, 0, 2)
    return sorted([window[key] for key in ("c", "r", "width", "height")] for window in found)


@pytest.mark.parametrize(
    ("grey", "smallest"),
    [(SMALL, 24), (GREY[:250], 36), (GREY[:, 100:350], 60), (GREY, 84), (BRIGHT, 90)],
    ids=["small", "wide", "high", "a step of 3.5", "bright"],
)
def test_it_passes_the_windows_that_scikit_image_does(grey, smallest):
    expected = plain_windows(grey, smallest)
    assert len(expected) > 3
    assert passing_windows(grey, smallest).tolist() == expected


def test_its_windows_dont_depend_on_the_last_bit_of_numpys_powers():
    grey = GREY[:250, 100:350]
    expected = passing_windows(grey, 80).tolist()
    assert plain_windows(grey, 80) == expected != plain_windows(grey, 80, low_power)
    with patch.object(np, "power", low_power):
        assert passing_windows(grey, 80).tolist() == expected


@pytest.mark.parametrize("shape", [(24, 24), (25, 5000), (5000, 25)])
def test_a_blank_picture_of_any_shape_has_no_window(shape):
    assert passing_windows(np.zeros(shape, np.uint8), 24).shape == (0, 4)


def test_matches_are_counted_by_intersection_over_union():
    boxes = np.random.default_rng(0).integers(10, 30, (60, 4)).astype(float)
    expected = [np.sum(overlaps(boxes, box)[0] > 0.4) for box in boxes]
    assert count_matches(boxes).tolist() == expected
