"""Li et al.'s tracker, with a detector whose answers the test decides."""

import numpy as np
import pytest
from PIL import Image

from facebench import Box, Detection, Detector
from facebench_methods.video.kalman import Kalman
from facebench_methods.video.motion import KalmanFilter
from facebench_methods.video.regions import Regions


def texture(seed, size, tint=(1, 1, 1)):
    coarse = np.random.default_rng(seed).integers(40, 220, (6, 6), dtype=np.uint8)
    return (np.asarray(Image.fromarray(coarse).resize(size))[..., None] * tint).astype(np.uint8)


WALL, FACE = texture(0, (200, 120)), texture(1, (30, 30), (1, 0.8, 0.7))


class Told(Detector):
    def detect(self, frame):
        return self.faces

    def search(self, frame, boxes):
        return [next((f for f in self.faces if f.box.hits(box)), None) for box in boxes]


def frame_with(*places, wall=WALL, face=FACE):
    frame = wall.copy()
    for x, y in places:
        frame[y : y + 30, x : x + 30] = face
    return frame


def run(script, walls=None, **parameters):
    """`script` lists each frame's faces: x, y and the confidence, which is 0 for a miss."""
    detector = Told()

    def frames():
        for faces, wall in zip(script, walls or [WALL] * len(script), strict=True):
            detector.faces = [Detection(Box(x, y, 30, 30), c, 20, 0) for x, y, c in faces if c]
            yield frame_with(*(face[:2] for face in faces), wall=wall)

    return list(Kalman(association="nearest", **parameters).track(frames(), detector))


def test_the_filter_matches_the_textbook_form():
    transition, push = np.array([[1, 1], [0, 0.8]]), np.outer([0.5, 1], [0.5, 1])
    state, covariance = np.array([3.0, 0]), 4 * np.eye(2)
    ours = KalmanFilter(np.array([3.0, 7.0]), np.array([2.0, 2.0]))
    for measured in (4.0, 6.5, 7.0, 11.0):
        state, covariance = transition @ state, transition @ covariance @ transition.T + 0.25 * push
        gain = covariance[:, :1] / (covariance[0, 0] + 4)
        state = state + gain[:, 0] * (measured - state[0])
        covariance = (np.eye(2) - gain @ [[1, 0]]) @ covariance
        ours.predict(np.full(2, 0.5))
        ours.correct(np.array([measured, np.nan]), np.full(2, 2.0))
    assert ours.values == pytest.approx([state[0], 7])


def test_each_face_keeps_its_own_track():
    tracked = run([[(10 + 5 * t, 10, 0.99), (160 - 5 * t, 70, 0.95)] for t in range(28)])
    assert all(set(faces) == {1, 2} for faces in tracked)
    assert tracked[-1][1].box[:2] == pytest.approx((145, 10), abs=1.5)
    assert tracked[-1][2].box[:2] == pytest.approx((25, 70), abs=1.5)
    assert tracked[-1][1].yaw == pytest.approx(20)


def test_a_doubtful_flash_starts_no_track_but_a_lasting_face_does():
    assert not any(run([[(50, 50, 0.7)], [(50, 50, 0)], [(50, 50, 0)]]))
    assert [len(faces) for faces in run([[(50, 50, 0.72)]] * 4)] == [0, 0, 1, 1]


def test_appearance_bridges_misses_for_a_limited_time():
    tracked = run([[(10 + 4 * t, 40, 0.99 * (t < 3))] for t in range(12)], patience=5)
    assert [len(faces) for faces in tracked] == [1] * 8 + [0] * 4
    assert tracked[7][1].box[:2] == pytest.approx((38, 40), abs=2)
    assert tracked[7][1].confidence == 0


def test_a_lost_face_resumes_its_track_nearby_and_starts_anew_elsewhere():
    start = [[(20, 40, 0.99)]] * 3 + [[]] * 3
    assert [list(faces) for faces in run([*start, [(42, 40, 0.99)]])[-2:]] == [[], [1]]
    assert list(run([*start, [(150, 40, 0.99)]])[-1]) == [2]


def test_a_cut_ends_all_tracks():
    tracked = run([[(50, 50, 0.99)]] * 4, walls=[WALL, WALL, 255 - WALL, 255 - WALL])
    assert [list(faces) for faces in tracked] == [[1], [1], [2], [2]]


def test_a_still_face_is_found_by_the_next_whole_scan():
    tracked = run([[(50, 50, 0.99 * (t > 0))] for t in range(6)], interval=4)
    assert [len(faces) for faces in tracked] == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("tint", "marked"), [((1, 0.8, 0.7), True), ((1, 1, 1), True), ((0.5, 0.7, 1), False)]
)
def test_regions_mark_what_moves_unless_colour_rules_skin_out(tint, marked):
    regions = Regions()
    assert regions.update(WALL) is None
    assert not regions.update(WALL).any()
    frame = frame_with((20, 20), face=texture(1, (30, 30), tint))
    for _ in range(2):  # first by its motion, then as foreground
        mask = regions.update(frame)
        assert mask[17, 17] == marked
        assert not mask[:, 40:].any()
