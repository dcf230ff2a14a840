"""Matching the weighted mean of a track's embeddings to that of each person."""

import math
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from facebench import Context, Detection, FloatArray, Follower, OnlineClassifier
from facebench.base import Array, QualityWeighted

_KEPT_SPREAD = 0.6
_LEAST_WEIGHT = 1e-3  # keeps the mean defined if the detector was never sure

# Each maps a measure to a factor of the quality. On QMUL's views, the distance to a person's
# frontal view is still far below a stranger's at 30° of yaw, and nears it towards 80°. The eyes of
# those views lie 0.38 and 0.26 of the box's width apart.
_BY_YAW = (30, 80), (1, 0.05)
_BY_EYE_SPAN = (0.26, 0.38), (0.05, 1)
_BY_SIDE = (16, 48), (0.1, 1)


class RunningMean(OnlineClassifier, QualityWeighted):
    """The nearest mean embedding to a track's running mean, both weighted by quality.

    Embeddings are scaled to length 1. With the means a and b of a track and of a person, the score
    is −√(‖a − b‖² + 0.6 (s_a + s_b)), where s = 1 − ‖mean‖² is the spread that averaging removed.
    Averaging brings strangers closer too, and putting that share of the spread back keeps their
    highest scores as they are for single photos. For two photos, the score is minus their distance.

    In a gallery or a video, a face's quality is the detector's confidence, reduced beyond 30° of
    yaw and below 48 pixels. Without a yaw, the distance between the eyes stands in for it.
    """

    name = "running-mean"
    in_grid = False

    def fit(self, X: Array, y: Array, context: Context | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=(np.float64, np.float32))
        self.classes_, owners = np.unique(y, return_inverse=True)
        weights = np.fmax(context.confidence, _LEAST_WEIGHT) if context else np.ones(len(X))
        shares = weights / np.bincount(owners, weights)[owners] / _lengths(X)
        self.means_ = sparse.csr_array((shares, (owners, np.arange(len(X))))) @ X
        self.spreads_ = _spreads(self.means_)
        return self

    def decision_function(self, X: Array, context: Context | None = None) -> FloatArray:
        check_is_fitted(self)
        means = _unit(validate_data(self, X, reset=False, dtype=(np.float64, np.float32)))
        if context:
            order = np.lexsort((context.frame, context.clip))
            for rows in np.split(order, np.flatnonzero(np.diff(context.clip[order])) + 1):
                weights = np.fmax(context.confidence[rows, None], _LEAST_WEIGHT)
                means[rows] = (weights * means[rows]).cumsum(axis=0) / weights.cumsum(axis=0)
        return _scores(means, self)

    def follow(self) -> Follower:
        check_is_fitted(self)
        return _MeanFollower(self)

    def quality(self, face: Detection) -> float:
        frontal = 1.0
        if math.isfinite(face.yaw):
            frontal = np.interp(abs(face.yaw), *_BY_YAW)
        elif len(face.keypoints) >= 2:
            frontal = np.interp(math.dist(*face.keypoints[:2]) / face.box.width, *_BY_EYE_SPAN)
        return float(face.confidence * frontal * np.interp(face.box.side, *_BY_SIDE))


class _MeanFollower(Follower):
    def __init__(self, fitted: RunningMean) -> None:
        self.fitted = fitted
        self.sum = np.zeros((1, fitted.means_.shape[1]))
        self.weight = 0.0

    def update(
        self, features: FloatArray, pose: tuple[float, float], confidence: float
    ) -> FloatArray:
        weight = max(_LEAST_WEIGHT, confidence)
        self.sum += weight * _unit(features[None])
        self.weight += weight
        return _scores(self.sum / self.weight, self.fitted).ravel()


def _lengths(X: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", X, X, dtype=float)).clip(1e-12))


def _unit(X: FloatArray) -> FloatArray:
    return X / _lengths(X)[:, None]


def _spreads(means: FloatArray) -> FloatArray:
    return np.asarray(1 - np.vecdot(means, means))


def _scores(means: FloatArray, fitted: RunningMean) -> FloatArray:
    """Score (n, n_features) means for each person. ‖a − b‖² is 2 − 2 a·b − s_a − s_b."""
    squared = -2 * means @ fitted.means_.T  # in place from here on, for a large gallery
    squared += 2 - (1 - _KEPT_SPREAD) * _spreads(means)[:, None]
    squared -= (1 - _KEPT_SPREAD) * fitted.spreads_
    distances = np.sqrt(squared.clip(0, out=squared), out=squared)
    return np.asarray(np.negative(distances, out=distances))
