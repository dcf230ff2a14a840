import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facebench import InputError, Samples
from facebench.base import Request
from facebench.datasets.splits import drawn_settings, folds_by_person, random_splits

PEOPLE = np.repeat(["ann", "bob", "cy"], [4, 7, 100])


def counts(indices):
    return np.unique(PEOPLE[indices], return_counts=True)[1].tolist()


def samples(data, lost=None):
    return Samples(data.reshape(-1, 1, 1), "pictures", PEOPLE, PEOPLE, failed_to_acquire=lost)


@pytest.mark.parametrize("groups", [None, np.arange(111)])
@pytest.mark.parametrize(
    ("train", "expected"),
    [(3, [3, 3, 3]), (0.5, [2, 3, 50]), (0.29, [1, 2, 29]), (0.01, [1, 1, 1])],
)
def test_each_class_trains_on_its_share_and_tests_on_the_rest(train, expected, groups):
    for split in random_splits(PEOPLE, train, 3, 0, groups):
        assert counts(split.train) == expected
        assert sorted([*split.train, *split.test]) == list(range(111))


@pytest.mark.parametrize("groups", [None, np.arange(111) // 2])
def test_a_split_depends_on_the_seed_and_its_place_alone(groups):
    def trains(splits, seed):
        return [tuple(split.train) for split in random_splits(PEOPLE, 2, splits, seed, groups)]

    assert trains(2, seed=0) == trains(5, seed=0)[:2]
    assert len({*trains(5, seed=0), *trains(5, seed=1)}) == 10


def test_smaller_training_sets_lie_within_larger_ones():
    (small,), (large,) = (random_splits(PEOPLE, train, 1, 7) for train in (1, 3))
    assert set(small.train) < set(large.train)


def test_every_sample_is_as_likely_to_train():
    trained = np.concatenate([split.train for split in random_splits(PEOPLE, 2, 2000, 0)])
    assert np.bincount(trained)[:11] / 2000 == pytest.approx([2 / 4] * 4 + [2 / 7] * 7, abs=0.04)


@given(st.integers(0, 1000), st.sampled_from([1, 3, 0.5, 0.9]), st.booleans())
def test_a_group_stays_on_one_side_and_every_class_is_on_both(seed, train, across_classes):
    groups = np.arange(111) % 3 if across_classes else np.arange(111) // 3
    (split,) = random_splits(PEOPLE, train, 1, seed, groups)
    assert not set(groups[split.train]) & set(groups[split.test])
    assert len(counts(split.train)) == len(counts(split.test)) == 3


def test_identical_samples_stay_on_one_side_and_join_their_groups():
    data, groups = np.arange(111), np.arange(111)
    data[20], groups[21] = data[60], groups[20]
    (setting,) = drawn_settings(samples(data), Request(), (0.5,), 20, groups)
    assert {np.isin([20, 21, 60], split.train).sum() for split in setting.splits} == {0, 3}


def test_lost_samples_are_not_taken_for_copies_of_each_other():
    lost = np.arange(111) % 2 == 0
    (setting,) = drawn_settings(samples(np.arange(111) * ~lost, lost), Request(), (2,), 1)
    assert setting.groups is None


def test_the_request_overrides_the_defaults():
    settings = drawn_settings(samples(np.arange(111)), Request(train=(2.0, 0.5), splits=4), (3,), 9)
    assert [(s.name, len(s.splits)) for s in settings] == [("train-2", 4), ("train-0.5", 4)]


def test_for_pose_the_count_is_of_all_samples():
    (setting,) = drawn_settings(samples(np.arange(111)), Request(), (50,), 1, stratified=False)
    assert len(setting.splits[0].train) == 50


@pytest.mark.parametrize(
    ("train", "splits", "groups", "cause"),
    [
        (7, 1, None, "needs at least 8 .* ann has 4, bob has 7"),
        (2.5, 1, None, "whole number"),
        (0, 1, None, "whole number"),
        (np.inf, 1, None, "whole number"),
        (2, 0, None, "--splits is 0"),
        (2, 1, np.maximum(np.arange(111), 3), "ann: all samples are identical or in one group"),
        (1, 1, np.r_[0, 0, 1, 1, 1, [2] * 6, 2, [0] * 99], "No split of whole groups"),
    ],
)
def test_an_impossible_draw_is_refused(train, splits, groups, cause):
    with pytest.raises(InputError, match=cause):
        random_splits(PEOPLE, train, splits, 0, groups)


def test_folds_test_each_person_once_and_never_train_on_them():
    people = np.repeat(np.arange(11), 3)
    folds = folds_by_person(people, 5, 0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(33))
    assert sorted(len(fold.test) for fold in folds) == [6, 6, 6, 6, 9]
    assert not any(set(people[fold.train]) & set(people[fold.test]) for fold in folds)


def test_a_tie_can_leave_the_other_classes_splits_as_they_were():
    labels, groups = np.repeat(list("abcd"), 10), np.r_[0, 0, 2:40]
    data = Samples(np.arange(40)[:, None], "vectors", labels, labels, duplicate_groups=groups)
    tied = drawn_settings(data, Request(seed=3), (0.5,), 8)[0].splits
    for split, plain in zip(tied, random_splits(labels, 0.5, 8, 3), strict=True):
        assert np.array_equal(split.train[split.train >= 10], plain.train[plain.train >= 10])
        assert (0 in split.train) == (1 in split.train)
