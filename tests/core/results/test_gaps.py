"""The test of the largest gap, against SciPy and in simulations."""

import numpy as np
import pytest
from scipy import stats

from facebench import Results
from facebench.tasks.regression import MAE
from gap_simulations import called_real, one_split, simulated_run


def gap_of(people, groups, errors):
    splits = one_split(people, None)
    run = simulated_run(people, groups, np.zeros(len(people)), splits, [MAE], [errors])
    return Results(run).records[-1]


def test_people_in_both_subgroups_give_the_paired_t_test():
    rng = np.random.default_rng(0)
    errors = 1000 + 3 * rng.normal(size=(30, 1)) + rng.normal([0, 0.5], size=(30, 2))
    gap = gap_of(np.arange(60) // 2, np.arange(60) % 2, errors.ravel())
    expected = stats.ttest_rel(*errors.T[::-1])
    assert gap.value == pytest.approx(np.ptp(errors.mean(axis=0)))
    assert gap.p_adjusted == pytest.approx(expected.pvalue, rel=0.05)
    assert (gap.low, gap.high) == pytest.approx(expected.confidence_interval(), abs=0.005)


def test_subgroups_of_other_people_give_welchs_test_times_the_number_of_pairs():
    errors = np.random.default_rng(0).normal([1000, 1000.3, 1000.8], size=(40, 3))
    gap = gap_of(np.arange(120), np.arange(120) % 3, errors.ravel())
    tests = (
        stats.ttest_ind(a, b, equal_var=False)
        for a, b in zip(errors.T, np.roll(errors.T, 1, 0), strict=True)
    )
    assert gap.p_adjusted == pytest.approx(3 * min(test.pvalue for test in tests), rel=0.05)


def test_a_small_subgroup_without_a_rare_error_is_no_gap():
    errors = np.r_[np.arange(1000) % 20 == 0, np.zeros(20)]
    assert gap_of(np.arange(1020), np.arange(1020) // 1000, errors).tied


def test_constant_subgroups_have_a_test_but_no_interval():
    groups = np.arange(40) % 2
    gap = gap_of(np.arange(40), groups, 1.0 + groups)
    assert (gap.value, gap.low, gap.tied) == (1, None, False)
    assert gap_of(np.arange(40), groups, np.ones(40)).p_adjusted == 1


@pytest.mark.parametrize(
    "world",
    [
        "5 and 5 people of 20",
        "100 and 6 people of 20, near 98%",
        "15 people across 2 poses, 40 and 2 pictures",
        "30 and 8 people of 10, skewed errors",
        "Nearest mean, 40 people, 10 splits",
        "All pairs, 8 and 8 people of 8",
    ],
)
def test_equal_subgroups_are_seldom_called_unequal(world):
    assert max(called_real(world, 150).values()) <= 0.06


def test_a_true_gap_is_found():
    assert called_real("15 people across 7 poses", 30, worse=1.5)["MAE"] > 0.9
