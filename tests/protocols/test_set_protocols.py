import numpy as np
import pytest

import facebench as fb
from facebench.base import Request, SampleSource
from facebench.preprocessing import in_view
from facebench_protocols.lfw_sets import SIZES, LfwSets, draw_sets
from facebench_protocols.picture_sets import as_clips
from facebench_protocols.qmul import Record
from facebench_protocols.qmul_clips import QmulClips, turns


@pytest.mark.parametrize("sizes", SIZES, ids=lambda sizes: sizes.name)
def test_sets_share_no_picture_and_mix_no_people(sizes):
    people = np.repeat([0, 1, 2], [sizes.total, sizes.total - 1, 50])
    each = [np.flatnonzero(people == person) for person in range(3)]
    train, test = draw_sets(each, sizes, np.random.default_rng(0))
    assert len(set(np.concatenate(train + test))) == 2 * sizes.total
    for sets, lengths in ((train, sizes.train), (test, sizes.test)):
        assert [people[rows].tolist() for rows in sets] == [
            [p] * n for p in (0, 2) for n in lengths
        ]


def test_a_turn_runs_from_frontal_to_profile():
    listed = [
        Record(None, "al", (yaw, pitch), False)
        for yaw in (20, -10, 0, 10, -20)
        for pitch in (0, 10)
    ]
    poses = {name: [listed[i].pose for i in rows] for name, rows in turns(listed).items()}
    assert len(poses) == 4
    assert poses["al pitch +0 left"] == [(10, 0), (20, 0)]
    assert poses["al pitch +10 right"] == [(-10, 10), (-20, 10)]


def test_other_views_of_a_set_are_cut_from_its_pictures():
    class Numbered(SampleSource):
        def cut(self, view):
            return np.arange(3, dtype=np.uint8)[:, None, None] + np.zeros(view.shape, np.uint8)

    names = np.array(["a", "b", "a"])
    stills = fb.Samples(np.zeros((3, 4, 4), np.uint8), "pictures", names, names, source=Numbered())
    clips = as_clips(stills, [np.array([2, 0]), np.array([1])], ["first", "second"])
    assert clips.target.tolist() == ["a", "b"]
    assert [clip[:, 7, 7].tolist() for clip in in_view(clips, fb.View(8))] == [[2, 0], [1]]


@pytest.mark.slow
def test_qmul_clips_have_the_split_of_youtube_celebrities(real_data):
    experiment = QmulClips().load(Request(data=real_data("qmul"), splits=1))
    samples, (split,) = experiment.samples, experiment.settings[0].splits
    assert experiment.reference
    assert sorted(map(len, samples.data)) == [8] + [9] * (29 * 14 - 1)
    for side, count in ((split.train, 3), (split.test, 6)):
        assert np.unique(samples.target[side], return_counts=True)[1].tolist() == [count] * 29


@pytest.mark.slow
def test_the_methods_name_lfws_people_from_20_pictures_against_5(real_data):
    least = {"lbp+mmd+nearest": 0.85, "lbp+mda+mmd+nearest": 0.95, "lbp+ksanp+nearest": 0.95}
    experiment = LfwSets().load(Request(data=real_data("lfwa"), splits=1))
    samples, (split,) = experiment.samples, experiment.settings[1].splits
    assert experiment.reference
    assert (len(split.train), len(split.test)) == (34, 68)
    for chain, accuracy in least.items():
        fitted = fb.pipeline(chain).fit(samples.data[split.train], samples.target[split.train])
        assert fitted.score(samples.data[split.test], samples.target[split.test]) >= accuracy
