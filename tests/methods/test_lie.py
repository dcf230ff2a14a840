import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from benchmarks.plain_forms import group_matrix, lie_distance
from facebench_methods import lie_distances
from facebench_methods.kernels.lie import LieGroup

# logm's warning is about exp(log) of a badly scaled matrix, which the comparisons here outweigh.
pytestmark = pytest.mark.filterwarnings("ignore:logm result may be inaccurate")


def elements(seed, count=3, order=6, means=3, spread=0.1, shear=0.1, shift=1.0):
    random = np.random.default_rng(seed)
    rows = np.triu(random.normal(size=(count, order, order + means)), 1)
    rows[:, :, :order] *= shear
    rows[:, :, order:] *= shift
    rows[:, range(order), range(order)] = np.exp(random.uniform(-spread, spread, (count, order)))
    return rows


def by_logm(left, right):
    return np.array([[lie_distance(group_matrix(a), group_matrix(b)) for b in right] for a in left])


def assert_matches_logm(left, right):
    np.testing.assert_allclose(lie_distances(left, right), by_logm(left, right), rtol=1e-4)


@given(
    seed=st.integers(0, 2**16),
    order=st.integers(1, 13),
    means=st.integers(0, 9),
    spread=st.sampled_from([0.01, 0.1, 0.3, 1, 3, 7]),
    shear=st.sampled_from([0, 0.02, 0.2, 1]),
    shift=st.sampled_from([1e-3, 1, 1e4]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
@pytest.mark.slow
def test_matches_logm_at_any_size_and_spread(seed, order, means, spread, shear, shift, dtype):
    rows = elements(seed, 4, order, means, spread, shear, shift).astype(dtype)
    assert_matches_logm(rows[:2], rows[2:])
    assert lie_distances(rows, rows).dtype == dtype


@pytest.mark.parametrize("size", np.geomspace(0.01, 3, 12))
def test_matches_logm_on_the_way_from_near_to_far(size):
    rows = elements(0, 5, 40, 15, spread=size, shear=size / 4, shift=0.2)
    assert_matches_logm(rows[:2], rows[2:])


@pytest.mark.parametrize("strength", [0.3, 0.6, 1.3, 4, 30])
def test_a_chain_that_hides_its_error_from_the_first_nodes(strength):
    # Equal diagonals and a long U make the integrand look flat, until the fourth power of R.
    left = np.eye(8, 9)[None]
    right = left + strength * np.eye(8, 9, 1)
    right[0, :, 8] = 1e3 * np.array([1, 0, 0, 0, 0.25 / strength, 0, 0, 0])
    assert_matches_logm(left, right)


def errors_from_the_identity(logarithms):
    """The oracle goes the other way: the distance to exp(L) is ‖L‖."""
    order, columns = logarithms.shape[1:]
    rows = linalg.expm(np.pad(logarithms, ((0, 0), (0, columns - order), (0, 0))))[:, :order]
    distances = lie_distances(np.eye(order, columns)[None], np.triu(rows))[0]
    return np.abs(distances / np.linalg.norm(logarithms, axis=(1, 2)) - 1)


@pytest.mark.parametrize(
    "start",
    [np.eye(8, 9), np.eye(8, 9, 1), np.triu(np.ones((8, 9))) / 4],
    ids=["diagonal", "chain", "full"],
)
def test_a_search_for_the_worst_pair_stays_within_the_tolerance(start):
    random = np.random.default_rng(0)
    best = np.multiply.outer([0.2, 0.4, 0.6], start)
    best[:, :, 8] = 1
    for step in np.geomspace(0.3, 0.02, 30):
        shape = (16, *best.shape)
        changes = np.triu(random.normal(size=shape)) * (random.random(shape) < 0.05)
        tried = best * np.exp(step * random.normal(size=(*shape[:2], 1, 1))) + step * changes
        tried[0] = best
        errors = errors_from_the_identity(tried.reshape(-1, 8, 9)).reshape(shape[:2])
        best = tried[errors.argmax(axis=0), range(len(best))]
    assert 1e-5 < errors.max() < 1e-4  # the lower limit shows that the search has force


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-7, 1e-12])
def test_near_pairs_keep_their_digits(gap):
    left = elements(1, 1, spread=2, shear=1)
    right = left + gap * elements(2, 1)
    step = np.zeros((9, 9))
    step[:6] = linalg.solve_triangular(left[0, :, :6], (right - left)[0])
    series = sum(-np.linalg.matrix_power(-step, power) / power for power in range(1, 30))
    assert lie_distances(left, right)[0, 0] == pytest.approx(np.linalg.norm(series), 1e-4, abs=0)


@pytest.mark.parametrize("ratio", [1e3, 1e6, 1e-12, 1e40, 1e-100])
def test_far_diagonals_give_the_closed_form(ratio):
    left, right = np.array([[[1.0, 0.0]]]), np.array([[[ratio, 5.0]]])
    expected = abs(np.log(ratio)) * np.hypot(1, 5 / (ratio - 1))
    assert lie_distances(left, right)[0, 0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("scale", [1e-300, 1e-42, 1e-19, 1e19, 1e38, 1e300])
@pytest.mark.parametrize("spread", [0.1, 7])
def test_a_common_scale_changes_nothing(scale, spread):
    rows = elements(3, spread=spread)
    scaled = rows * scale
    np.testing.assert_allclose(lie_distances(scaled, scaled), lie_distances(rows, rows), rtol=1e-4)


def test_left_multiplication_by_an_ill_conditioned_element_changes_nothing():
    rows = elements(4)
    moved = elements(5, 1, spread=5, shear=2, shift=1e3) @ [group_matrix(row) for row in rows]
    np.testing.assert_allclose(lie_distances(moved, moved), lie_distances(rows, rows), rtol=1e-4)


def test_equal_samples_are_at_distance_zero():
    rows = elements(6, spread=7, shear=3)
    assert not lie_distances(rows, rows.copy()).diagonal().any()


def test_swapping_the_stacks_transposes_the_matrix():
    left, right = elements(12, 9), elements(13, 20)
    np.testing.assert_allclose(lie_distances(left, right), lie_distances(right, left).T, rtol=1e-6)


def test_a_distance_depends_on_neither_threads_nor_neighbours():
    easy, middling, hard = (elements(7, n, spread=s) for n, s in ((970, 0.1), (25, 0.4), (5, 4)))
    rows = np.random.default_rng(0).permutation(np.concatenate([easy, middling, hard]))
    whole = lie_distances(rows, rows)
    with joblib.parallel_config(n_jobs=3):
        np.testing.assert_array_equal(lie_distances(rows, rows), whole)
    np.testing.assert_array_equal(lie_distances(rows[5:300], rows[301:]), whole[5:300, 301:])
    np.testing.assert_array_equal(whole, whole.T)
    np.testing.assert_allclose(whole[-3:, :3], by_logm(rows[-3:], rows[:3]), rtol=1e-4)


def test_empty_stacks_views_and_lists():
    rows = elements(8)
    assert lie_distances(rows[:0], rows).shape == (0, 3)
    assert lie_distances(rows, rows[:0]).shape == (3, 0)
    assert_matches_logm(np.asfortranarray(rows[:2]), rows[:1:-1])
    assert lie_distances([[[1, 0]]], [[[1, 3]]])[0, 0] == pytest.approx(3)


def spoiled(row, column, value):
    rows = elements(9)
    rows[1, row, column] = value
    return rows


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (spoiled(0, 7, np.nan), r"right\[1\] has an entry that isn't finite"),
        (spoiled(3, 1, 0.5), "isn't upper triangular"),
        (spoiled(2, 2, 0), "isn't positive"),
        (spoiled(2, 8, 1e200), "more than 1e150"),
        (elements(9)[0], "must be a stack"),
        (elements(9).mT, "must be a stack"),
        (elements(9) + 0j, "real numbers"),
        (elements(9, means=2), "can't be compared"),
    ],
)
def test_refuses_invalid_input(right, message):
    with pytest.raises(ValueError, match=message):
        lie_distances(elements(10), right)


def test_warns_when_float64_is_not_enough():
    # The logarithm is small, and the matrix so huge that its rounding hides the logarithm.
    right = linalg.expm(300 * np.eye(16, k=1))[None]
    with pytest.warns(linalg.LinAlgWarning, match="ill-conditioned"):
        lie_distances(np.eye(16)[None], right)


def test_the_frobenius_variant_ignores_the_group():
    rows, kernel = elements(11), LieGroup(distance="frobenius")
    prepared = kernel.prepare(rows)
    expected = np.linalg.norm(rows[:, None] - rows, axis=(2, 3))
    np.testing.assert_allclose(kernel.pairwise(prepared, prepared), expected, rtol=1e-5)
