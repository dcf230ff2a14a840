"""Clips as sets of frame vectors, through every way of running a method."""

import numpy as np
import pytest

import facebench as fb
from facebench.base import Pairs, object_array
from facebench.evaluation.lineup import Lineup
from facebench.pipeline.adapters import MOST_FRAMES
from facebench.pipeline.chains import read_method
from facebench.pipeline.compatibility import Problem
from facebench.pipeline.estimator import MethodEstimator
from facebench.testing import ContractError, check_part
from facebench_methods.representations.hog import Hog
from facebench_methods.representations.lda import Lda
from facebench_protocols import Arrays

CHAINS = ["lbp+mmd+nearest", "lbp+mda+mmd+nearest", "lbp+ksanp+nearest"]


def clips_of(seed, each=4):
    """Three people, each a pattern under noise, in clips of 1 to 12 frames."""
    patterns = np.random.default_rng(0).uniform(40, 215, (3, 24, 24))
    random, people = np.random.default_rng(seed), np.repeat(np.arange(3), each)
    lengths = np.r_[1, random.integers(2, 13, len(people) - 1)]
    noise = (random.normal(0, 6, (length, 24, 24)) for length in lengths)
    clips = [(patterns[p] + own).astype(np.uint8) for p, own in zip(people, noise, strict=True)]
    return clips, np.array(["ann", "bo", "cy"])[people]


def sets_of(chain, clips, labels):
    return (
        fb.pipeline(chain, kind="clips").fit(clips, labels).fitted_.head.fitted_kernels_[0].training
    )


def test_each_frame_gets_its_own_vector():
    clips, labels = clips_of(1)
    for found, clip in zip(sets_of("hog+mmd+nearest", clips, labels), clips, strict=True):
        assert found == pytest.approx(Hog().transform(clip))


def test_a_projection_learns_from_frames_with_the_labels_of_their_clips():
    clips, labels = clips_of(1)
    frames = Hog().transform(np.concatenate(clips))
    expected = Lda().fit_transform(frames, np.repeat(labels, list(map(len, clips))))
    found = np.concatenate(sets_of("hog+lda+ksanp+nearest", clips, labels))
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_a_long_clip_gives_evenly_spaced_frames():
    clip = np.random.default_rng(0).integers(256, size=(3 * MOST_FRAMES, 4, 4), dtype=np.uint8)
    long, thinned = sets_of("pixels+mmd+nearest", [clip, clip[1::3]], ["a", "b"])
    assert np.array_equal(long, thinned)


@pytest.mark.parametrize("chain", [*CHAINS, "mda+mmd+svm", "pca+ksanp+ridge"])
def test_a_stored_model_answers_as_the_fitted_one(chain, tmp_path):
    (clips, labels), (new, truth) = clips_of(1), clips_of(2)
    model = fb.fit(Arrays(clips, labels, size=24), chain, jobs=1)
    model.save(tmp_path / "sets.model")
    opened = fb.load_model(tmp_path / "sets.model").estimator
    new = object_array(new)
    assert np.array_equal(opened.decision_function(new), model.estimator.decision_function(new))
    assert opened.predict(new).tolist() == truth.tolist()


def test_the_default_tables_for_clips_have_the_methods_for_sets():
    results = fb.compare(Arrays(*clips_of(1), size=24), splits=1, jobs=1)
    accuracy = {r.method: r.value for r in results.records if r.metric == "accuracy"}
    assert [accuracy[chain] for chain in CHAINS] == [1, 1, 1]
    assert {"ldm+lg+svm", "ldm+martin+svm", "ldm+kl+svm", "lbp+linear+nearest"} <= accuracy.keys()


def test_a_solver_at_its_limit_marks_its_row():
    results = fb.compare(
        Arrays(*clips_of(1), size=24), CHAINS, splits=1, jobs=1, set={"ksanp.max_iter": 1}
    )
    marked = [
        row.chain for row in results.run.rows if "limit of 1 it" in str(row.outcomes[0].notes)
    ]
    assert marked == ["lbp+ksanp+nearest"]


def test_pairs_of_clips_are_verified_as_sets():
    clips, labels = clips_of(1)
    pairs = Pairs(np.array([1, 1]), np.array([2, 5]), np.array([True, False]))
    problem = Problem(fb.registry().make(fb.Task, "verification"), "clips")
    method = read_method("lbp+ksanp", fb.registry(), problem)
    fitted = MethodEstimator(method, "clips", problem.task).fit(clips, labels)
    opened = MethodEstimator(method, "clips", problem.task).restore(fitted.export())
    genuine, impostor = opened.score_pairs(clips, pairs)
    assert genuine > impostor


def test_the_grid_crosses_them_on_clips_only():
    registry = fb.registry()
    task = registry.make(fb.Task, "identity")
    on_clips, on_pictures = (
        Lineup(registry, Problem(task, kind), pins={}, tune={}, seed=0)
        for kind in ("clips", "pictures")
    )
    for lineup in (on_clips, on_pictures):
        lineup.rows_of_grid((), (), ())
    wanted = {"lbp+mmd+nearest", "hog+ksanp+svm", "pca+mmd+nearest", "mda+mmd+nearest"}
    assert wanted <= set(on_clips.variants)
    assert all("Sets come from clips" in on_pictures.left_out[chain] for chain in wanted)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda frames: frames.T, "differ only in length"),
        (lambda frames: frames[1:], "aren't empty"),
        (lambda frames: frames * np.nan, "NaN"),
    ],
)
def test_the_contract_refuses_faulty_sets(change, fault):
    class Faulty(fb.Representation):
        takes = gives = ("sets",)

        def transform(self, X):
            return object_array(list(map(change, X)))

    with pytest.raises(ContractError, match=fault):
        check_part(Faulty())
