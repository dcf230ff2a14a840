"""Tracking by appearance, on generated patches and with a detector that the test decides."""

import gc
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from facebench import Box, Detection, Detector, Tracker, registry
from facebench.testing import check_part
from facebench_methods.video.appearance import Look, Tones, sample
from facebench_methods.video.cascade import LbpCascade
from facebench_methods.video.kalman import Kalman

SIDE = 40


def texture(seed, size, tint=(1, 1, 1), cells=9):
    coarse = np.random.default_rng(seed).integers(40, 220, (cells, cells), dtype=np.uint8)
    return (np.asarray(Image.fromarray(coarse).resize(size))[..., None] * tint).astype(np.uint8)


WALL = texture(0, (260, 120), cells=5)
HEADS = {
    "anna": texture(1, (SIDE, SIDE), (1, 0.8, 0.7)),
    "bert": texture(2, (SIDE, SIDE), (0.9, 0.8, 0.5)),
    "carl": texture(3, (SIDE, SIDE), (0.8, 0.8, 0.8)),
}


class Told(Detector):
    def detect(self, frame):
        return self.faces

    def search(self, frame, boxes):
        return [next((f for f in self.faces if f.box.hits(box)), None) for box in boxes]


class ToldCascade(Told, LbpCascade):
    pass


def follow(script, tracker=None, detector=None):
    """Each frame lists (name, x, confidence) from the rear. A face half covered isn't found."""
    detector = detector or Told()

    def frames():
        for heads in script:
            frame, detector.faces = WALL.copy(), []
            for index, (name, x, confidence) in enumerate(heads):
                frame[40 : 40 + SIDE, x : x + SIDE] = HEADS[name]
                if confidence and all(abs(x - front[1]) > 25 for front in heads[index + 1 :]):
                    box, eyes = Box(x, 40, SIDE, SIDE), ((x + 10, 50), (x + 30, 50))
                    detector.faces.append(Detection(box, confidence, roll=5, keypoints=eyes))
            yield frame

    return (tracker or Kalman()).track(frames(), detector)


def people_by_track(script, **options):
    """Whom each track was on, in the frames where nobody overlaps."""
    seen = {}
    for heads, faces in zip(script, follow(script, **options), strict=True):
        if (np.diff(sorted(x for _, x, _ in heads)) >= SIDE).all():
            for number, face in faces.items():
                name = min(heads, key=lambda head: abs(head[1] - face.box.x))[0]
                seen.setdefault(number, set()).add(name)
    return sorted(map(sorted, seen.values()))


def path(*places, frames=60):
    return np.interp(np.linspace(0, 1, frames), np.linspace(0, 1, len(places)), places).astype(int)


def meeting(rear, front):
    return [[("anna", a, 0.99), ("bert", b, 0.99)] for a, b in zip(rear, front, strict=True)]


@pytest.mark.parametrize(
    "script",
    [
        meeting(path(30, 190), path(190, 30)),
        meeting(path(30, 110, 30), path(190, 110, 190)),
        meeting(path(110, 110, frames=90), path(190, 110, 110, 30, frames=90)),
    ],
    ids=["cross", "turn back", "hide for longer than the patience"],
)
def test_two_faces_that_meet_keep_their_tracks(script):
    assert people_by_track(script) == [["anna"], ["bert"]]
    assert len(list(follow(script))[-1]) == 2


def test_someone_else_who_comes_out_from_behind_gets_a_new_track():
    script = [
        [("anna" if t < 30 else "carl", 110, 0.99), ("bert", x, 0.99)]
        for t, x in enumerate(path(190, 110, 110, 20))
    ]
    assert people_by_track(script) == [["anna"], ["bert"], ["carl"]]


def test_a_cut_to_someone_else_before_the_same_wall_starts_a_new_track():
    script = [[("anna" if t < 12 else "bert", 110, 0.99)] for t in range(24)]
    assert people_by_track(script) == [["anna"], ["bert"]]


@pytest.mark.parametrize("blanks", [0, 3])
def test_a_cut_ends_all_tracks_also_across_blank_frames(blanks):
    class OnlyLit(Detector):
        def detect_in_clip(self, frame, expected, scan):
            return [Detection(Box(100, 40, SIDE, SIDE), 0.99)] if frame.any() else []

    before, after = WALL.copy(), 255 - WALL
    before[25:95, 85:155] = after[25:95, 85:155] = texture(1, (70, 70))
    frames = [before] * 9 + [0 * WALL] * blanks + [after] * 9
    assert list(list(Kalman().track(frames, OnlyLit()))[-1]) == [2]


@pytest.mark.parametrize(("away", "number"), [(10, 1), (30, 2)])
def test_a_face_that_returns_in_time_resumes_its_track(away, number):
    script = [[("anna", 100, 0.99)]] * 10 + [[]] * away + [[("anna", 120, 0.99)]] * 12
    assert list(list(follow(script))[-1]) == [number]


def test_a_track_is_held_for_no_longer_than_its_detections_have_earned():
    def held(confidence, frames):
        script = [[("anna", 20 + 2 * t, confidence * (t < frames))] for t in range(frames + 40)]
        return sum(bool(faces) for faces in list(follow(script))[frames:])

    assert held(0.65, 7) == 2
    assert held(0.9, 40) == 24


def test_a_sure_face_that_a_clip_opens_with_is_tracked_from_the_first_frame():
    script = [[("anna", 50, 0.8)]] * 3
    assert [list(faces) for faces in follow(script)] == [[1]] * 3
    assert not list(follow([[], [("anna", 50, 0.8)]]))[1]


def test_a_doubtful_flash_starts_no_track_but_a_weak_profile_continues_one():
    assert not any(follow([[("anna", 50, 0.7 * (t == 0))] for t in range(9)]))
    assert all(follow([[("anna", 50, 0.99 if t < 20 else 0.45)] for t in range(100)]))


@pytest.mark.parametrize("association", ["appearance", "nearest"])
def test_a_face_has_the_key_points_of_its_own_frame_or_none(association):
    script = [[("anna", 20 + 3 * t, 0.99 * (t != 6))] for t in range(8)]
    *_, held, found = (faces[1] for faces in follow(script, Kalman(association=association)))
    assert (held.keypoints, held.confidence, held.roll) == ((), 0, 5)
    assert held.box.x == pytest.approx(38, abs=1.5)
    assert (found.keypoints, found.confidence) == (((51, 50), (71, 50)), 0.99)


def test_the_published_detectors_and_stored_trackers_keep_the_nearest_face():
    script = [[("anna" if t < 12 else "bert", 110, 0.99)] for t in range(24)]
    stored = registry().restore(Tracker, {"name": "kalman", "parameters": {}}, {})
    assert people_by_track(script, tracker=stored) == [["anna", "bert"]]
    assert people_by_track(script, detector=ToldCascade()) == [["anna", "bert"]]
    asked = Kalman(association="appearance")
    assert people_by_track(script, tracker=asked, detector=ToldCascade()) == [["anna"], ["bert"]]


def test_memory_does_not_grow_with_the_clip():
    script = [[(list(HEADS)[t // 10 % 3], 110, 0.99)] for t in range(330)]
    used = []
    tracemalloc.start()
    for index, _ in enumerate(follow(script)):
        if index in (89, 329):
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 40_000  # each of the 24 tracks in between holds over 15 kB


def test_a_sample_is_the_mean_of_its_pixels_and_repeats_the_edges():
    expected = WALL[6:36, 9:69].reshape(10, 3, 20, 3, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(sample(WALL, Box(9, 6, 60, 30), 10, 20), expected, atol=1e-3)
    assert (sample(WALL, Box(-50, -50, 20, 20), 2, 2) == WALL[0, 0]).all()


def test_grey_faces_are_no_more_alike_for_having_one_hue():
    def tones(seed):
        look = Look(texture(seed, (120, 120)), Detection(Box(40, 40, SIDE, SIDE), 1))
        remembered = Tones()
        remembered.add(look)
        return remembered, look.tones()

    (one, (bands, _, contrast)), (other, (other_bands, _, other_contrast)) = tones(1), tones(2)
    ratios = (
        np.mean((bands - other_bands) ** 2) / 0.05**2,
        np.mean((contrast - other_contrast) ** 2) / 0.03**2,
    )
    assert one.distance_to(other) == pytest.approx(np.sqrt(np.mean(ratios)), rel=1e-4)
    assert one.distance_to(one) == 0


def test_a_template_is_found_between_the_pixels_of_its_patch():
    frame, face = texture(4, (200, 200), cells=25), Detection(Box(60, 60, 80, 80), 1)
    box, change = Look(frame, face).seek(np.roll(frame, (-5, 14), (0, 1)), face.box)
    assert box[:2] == pytest.approx((74, 55), abs=1)
    assert change < 0.15
    assert Look(frame, face).change_to(Look(frame // 3, face)) < 0.02


@pytest.mark.parametrize("association", ["appearance", "nearest"])
def test_it_keeps_the_contract(association):
    check_part(Kalman(association=association))
