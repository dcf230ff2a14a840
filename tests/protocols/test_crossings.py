"""The scores of several tracks, on cases counted by hand, and the composed clips."""

import numpy as np
import pytest

from facebench import Box, InputError, Scene
from facebench.base import Request
from facebench_protocols.composed_clips import EVENTS, ComposedClip
from facebench_protocols.crossings import Crossings
from facebench_protocols.finding import as_jpeg
from facebench_protocols.mot import Counts, Truth, count_errors


def at(places):
    return {number: Box(x, 0, 10, 10) for number, x in places.items()}


def counted(*frames):
    """Each frame is the x of each visible person, of each track, and perhaps of each hidden one."""
    truths = [Truth(at(people), at(hidden[0] if hidden else {})) for people, _, *hidden in frames]
    return count_errors(truths, [at(frame[1]) for frame in frames])


TWO = {1: 0, 2: 50}


def test_two_tracks_that_swap_make_two_switches_and_two_transfers():
    counts = counted(*[(TWO, {7: 0, 8: 50})] * 3, (TWO, {8: 0, 7: 50}))
    assert counts == Counts(faces=8, hits=8, switches=2, transfers=2, identity_hits=6)
    assert (counts.mota, counts.idf1) == (0.75, 0.75)


def test_a_new_track_after_a_gap_is_a_switch_but_no_transfer():
    counts = counted(({1: 0}, {7: 0}), ({1: 0}, {}), ({1: 0}, {8: 0}), ({1: 0}, {8: 0, 9: 30}))
    assert counts == Counts(faces=4, hits=3, false_alarms=1, switches=1, identity_hits=2)
    assert (counts.mota, counts.idf1) == (0.25, 0.5)


def test_a_track_that_passes_to_a_new_person_is_a_transfer_but_no_switch():
    counts = counted(({1: 0}, {7: 0}), ({2: 0}, {7: 0}))
    assert counts == Counts(faces=2, hits=2, transfers=1, identity_hits=1)


def test_a_pair_lasts_while_it_hits_even_if_another_track_is_nearer():
    counts = counted(({1: 0}, {7: 0}), ({1: 0}, {7: 3, 8: 0}))
    assert counts == Counts(faces=2, hits=2, false_alarms=1, identity_hits=2)


def test_as_many_people_as_possible_get_a_track():
    assert counted(({1: 0, 2: 3}, {7: 0, 8: -3})).hits == 2


def test_identities_are_paired_for_the_whole_clip_and_not_greedily():
    frames = [({1: 0}, {7: 0})] * 3 + [({1: 0, 2: 50}, {8: 0, 7: 50})] * 2
    assert counted(*frames).identity_hits == 4


@pytest.mark.parametrize("tracks", [{}, {7: 0}])
def test_a_hidden_face_costs_nothing_whether_tracked_or_not(tracks):
    counts = counted(({1: 0}, {7: 0}), ({}, tracks, {1: 0}), ({1: 0}, {7: 0}))
    assert counts == Counts(faces=2, hits=2, identity_hits=2)


@pytest.mark.parametrize("event", EVENTS)
def test_a_composed_clip_shows_each_visible_head_in_its_box(event):
    colours = 200 * np.eye(3, dtype=np.uint8)[: len(EVENTS[event])]
    heads = [[Scene(as_jpeg(np.tile(c, (80, 80, 1))), (Box(20, 20, 40, 40),))] for c in colours]
    clip = ComposedClip(event, heads, as_jpeg(np.zeros((9, 9, 3), np.uint8)), False, (0,))
    seen, hidden = set(), set()
    for frame, truth in clip.render():
        for person, box in {**truth.visible, **truth.hidden}.items():
            x, y, side, _ = np.rint(box).astype(int)
            share = np.mean(frame[y : y + side, x : x + side, person - 1] > 80)
            assert share > 0.55 if person in truth.visible else share < 0.65
        seen, hidden = seen | truth.visible.keys(), hidden | truth.hidden.keys()
    assert len(seen) == len(heads)
    assert bool(hidden) == (event != "cut")


def test_backdrops_that_are_missing_or_damaged_are_named(tmp_path):
    with pytest.raises(InputError, match="absent is not a folder"):
        Crossings().load(Request(data=tmp_path / "absent"))
    (tmp_path / "wall.jpg").write_text("no picture")
    with pytest.raises(InputError, match=r"wall\.jpg"):
        Crossings().load(Request(data=tmp_path))


@pytest.mark.slow
def test_no_tested_picture_is_tuned_or_trained_on(real_data, monkeypatch):
    for folder in ("pointing04", "lfwa", "scenes"):
        monkeypatch.setenv("FACEBENCH_DATA", str(real_data(folder).parent))

    def pictures(people):
        experiment = Crossings(1, people).load(Request())
        data, splits = experiment.samples.data, [s.splits[0] for s in experiment.settings]
        clips = [clip for split in splits for clip in data[split.test]]
        shown = {scene.encoded for clip in clips for head in clip.people for scene in head}
        return shown, {scene.encoded for scene in data[splits[0].train]}

    tested, trained = pictures("test")
    assert tested
    assert not tested & (trained | pictures("tuning")[0])
