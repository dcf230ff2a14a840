"""Predicting where a face goes: by a Kalman filter, and by matching its latest appearance."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facebench import Box, Detection, FloatArray
from facebench_methods.video.patches import boxes_of, cut

_TEMPLATE = 20
_REACH = 10
"""How far a template is sought in each direction, in its own pixels: half of a face."""

_TRANSITION = np.array([[1.0, 1.0], [0.0, 0.8]])
"""Head speed changes quickly, so it decays by a fifth with each frame."""

_PUSH = np.array([[0.25, 0.5], [0.5, 1.0]])
"""The covariance that a frame of random acceleration gives to value and speed."""

# Each is for x and y (in sides of the face), the logarithm of the side, yaw and pitch (in degrees).
_ACCELERATION = np.array([0.04, 0.04, 0.01, 4.0, 3.0])
_ERROR = np.array([0.02, 0.02, 0.04, 5.0, 5.0])


class KalmanFilter:
    """Independent quantities, each with a value and a speed.

    Every `noise` is a standard deviation for each quantity.
    """

    def __init__(self, values: FloatArray, noise: FloatArray) -> None:
        self.state = np.column_stack([values, np.zeros(len(values))])
        self.covariance = noise[:, None, None] ** 2 * np.eye(2)

    @property
    def values(self) -> FloatArray:
        """The present estimates."""
        return self.state[:, 0]

    def predict(self, noise: FloatArray) -> None:
        """Predict one frame ahead, with random changes of speed."""
        self.state = self.state @ _TRANSITION.T
        self.covariance = _TRANSITION @ self.covariance @ _TRANSITION.T
        self.covariance += noise[:, None, None] ** 2 * _PUSH

    def correct(self, measured: FloatArray, noise: FloatArray) -> None:
        """Update with a measurement of the values. NaN marks a missing one."""
        surprise = measured - self.values
        gain = self.covariance[:, :, 0] / (self.covariance[:, 0, 0] + noise**2)[:, None]
        gain[np.isnan(surprise)] = 0
        self.state = self.state + gain * np.nan_to_num(surprise)[:, None]
        self.covariance = self.covariance - gain[:, :, None] * self.covariance[:, None, 0]


class FaceFilter:
    """A Kalman filter on a face's position, scale and pose."""

    def __init__(self, face: Detection) -> None:
        self._filter = KalmanFilter(_measured(face), _scaled(_ERROR, face.box.side))

    @property
    def window(self) -> FloatArray:
        """The centre's x and y, and the side."""
        x, y, log_side = self._filter.values[:3]
        return np.array([x, y, np.exp(log_side)])

    @property
    def box(self) -> Box:
        """The window, as a square."""
        return Box(*boxes_of(self.window[None])[0].tolist())

    def predict(self) -> None:
        """Predict one frame ahead."""
        self._filter.predict(_scaled(_ACCELERATION, self.window[2]))

    def correct(self, face: Detection) -> None:
        """Update with a detection, which counts by its confidence."""
        self._filter.correct(_measured(face), _scaled(_ERROR, self.window[2]) / face.confidence)

    def correct_centre(self, x: float, y: float) -> None:
        """Update with a position alone."""
        measured = np.array([x, y, np.nan, np.nan, np.nan])
        self._filter.correct(measured, _scaled(_ERROR, self.window[2]))

    def smoothed(self, face: Detection) -> Detection:
        """Give a detection the filtered box and pose."""
        yaw, pitch = np.clip(self._filter.values[3:], -90, 90).tolist()
        return replace(face, box=self.box, yaw=yaw, pitch=pitch)


def _measured(face: Detection) -> FloatArray:
    return np.array([*face.box.centre, np.log(face.box.side), face.yaw, face.pitch])


def _scaled(noise: FloatArray, side: float) -> FloatArray:
    return noise * (side, side, 1, 1, 1)


def template_at(table: FloatArray, window: FloatArray) -> FloatArray:
    """Cut a window out of a summed-area table, with zero mean and unit length."""
    patch = cut(table, window[None], _TEMPLATE, _TEMPLATE)[0]
    patch -= patch.mean()
    return np.asarray(patch / (np.linalg.norm(patch) + 1e-3))


def best_match(
    table: FloatArray, template: FloatArray, window: FloatArray
) -> tuple[FloatArray, float]:
    """Move a window to where the frame is most like a template. Also return their correlation."""
    area = cut(table, window[None], _TEMPLATE, _TEMPLATE + 2 * _REACH)[0]
    fits = correlations(area, template)
    row, column = divmod(int(fits.argmax()), 2 * _REACH + 1)
    shift = np.array([column - _REACH, row - _REACH, 0]) * window[2] / _TEMPLATE
    return window + shift, float(fits.max())


def correlations(area: FloatArray, template: FloatArray) -> FloatArray:
    """Correlate a template of zero mean and unit length with each place in a larger area."""
    views = sliding_window_view(area, template.shape)
    patches = views.reshape(-1, template.size)
    patches = patches - patches.mean(axis=1, keepdims=True)
    fits = patches @ template.ravel() / (np.linalg.norm(patches, axis=1) + 1e-3)
    return np.asarray(fits).reshape(views.shape[:2])
