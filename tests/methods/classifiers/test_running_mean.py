"""The running mean of embeddings, against its definition in terms of single faces."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from facebench import Box, Context, Detection
from facebench_methods.classifiers.running_mean import RunningMean


def context(weights, clips):
    return Context(np.zeros((len(weights), 2)), weights, clips, np.arange(len(weights)))


def test_single_photos_score_minus_their_distance():
    gallery, probes = np.random.default_rng(0).normal(size=(2, 5, 8))
    scores = RunningMean().fit(gallery, np.arange(5)).decision_function(probes)
    np.testing.assert_allclose(scores, -cdist(normalize(probes), normalize(gallery)))


def test_a_track_lies_between_its_mean_and_its_single_faces():
    random = np.random.default_rng(0)
    (photos, frames), (own, along) = random.normal(size=(2, 6, 8)), random.uniform(0.1, 1, (2, 6))
    fitted = RunningMean().fit(photos, np.zeros(6), context(own, np.arange(6)))
    score = fitted.decision_function(frames, context(along, np.zeros(6, int)))[-1, 0]
    photos, frames, own, along = (
        normalize(photos),
        normalize(frames),
        own / own.sum(),
        along / along.sum(),
    )
    of_means = np.sum((own @ photos - along @ frames) ** 2)
    of_pairs = own @ cdist(photos, frames, "sqeuclidean") @ along
    assert score**2 == pytest.approx(0.4 * of_means + 0.6 * of_pairs)


def test_a_clear_frontal_face_counts_most():
    face = {"box": Box(0, 0, 100, 100), "confidence": 0.9, "keypoints": ((30, 40), (71, 40))}
    worse = (
        {"confidence": 0.4},
        {"yaw": -70},
        {"keypoints": ((30, 40), (55, 40))},
        {"box": Box(0, 0, 20, 20), "keypoints": ()},
    )
    assert RunningMean().quality(Detection(**face)) == pytest.approx(0.9)
    assert all(0 < RunningMean().quality(Detection(**face | one)) < 0.45 for one in worse)
