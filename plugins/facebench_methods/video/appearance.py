"""What a face looks like, cheaply: a template for the next frame, and tones for a later one."""

from collections import deque

import numpy as np
from scipy.ndimage import gaussian_filter

from facebench import Box, Detection, FloatArray, Pictures
from facebench_methods.video.motion import correlations

_FACE = 20
"""The side of a face, in the pixels of a patch."""

_TEMPLATE, _PATCH, _AREA = 16, 32, 36
_PLAY = 2
"""How many of those pixels a detection's box may be off."""

_SAMPLES = 3

_REMEMBERED = 8
_LEAST_SPREADS = np.array([0.05, 0.003, 0.03])
"""For the bands, the hue and the contrast: how much any face varies."""

_CONSTANT = 1e-4
"""The share of that variance under which a kind of tone doesn't vary at all."""


def sample(frame: Pictures, box: Box, rows: int, columns: int) -> FloatArray:
    """Shrink a box to (rows, columns, 3), at a cost that doesn't grow with it. Edges repeat."""

    def places(start: float, length: float, count: int) -> FloatArray:
        return start + length * (np.arange(count * _SAMPLES) + 0.5) / (count * _SAMPLES)

    ys = places(box.y, box.height, rows).astype(int).clip(0, frame.shape[0] - 1)
    xs = places(box.x, box.width, columns).astype(int).clip(0, frame.shape[1] - 1)
    points = frame[ys[:, None], xs].astype(np.float32)
    strips = points.reshape(rows, _SAMPLES, -1, 3).sum(axis=1)
    return np.asarray(sum(strips[:, start::_SAMPLES] for start in range(_SAMPLES)) / _SAMPLES**2)


class Look:
    """A detection, and how the frame looks there."""

    def __init__(self, frame: Pictures, face: Detection) -> None:
        self.face = face
        self._patch = _around(frame, face.box, _PATCH)
        margin = (_PATCH - _TEMPLATE) // 2 - _PLAY
        self._detail = _detail(self._patch)[margin:-margin, margin:-margin]
        middle = self._detail[_PLAY:-_PLAY, _PLAY:-_PLAY]
        self._template = (middle - middle.mean()) / (middle.std() * _TEMPLATE + 1e-3)

    def change_to(self, later: "Look") -> float:
        """Return one minus the correlation with a later look, whose box may be a little off."""
        return 1 - float(correlations(later._detail, self._template).max())

    def seek(self, frame: Pictures, box: Box) -> tuple[Box, float]:
        """Move a box, by up to half its side, to where this look fits. Also return the change."""
        fits = correlations(_detail(_around(frame, box, _AREA)), self._template)
        row, column = divmod(int(fits.argmax()), len(fits))
        shift = np.array([_peak(fits[row], column), _peak(fits[:, column], row)]) - len(fits) // 2
        x, y = (shift * box.side / _FACE + box[:2]).tolist()
        return box._replace(x=x, y=y), 1 - float(fits.max())

    def tones(self) -> list[FloatArray]:
        """Describe the head's middle in three ways that outlast a turn, or a change of exposure.

        They are the brightness of 13 bands from hair to chin, the hue, and the contrast.
        """
        strip = np.log(self._patch[2:28, 11:21] + 10)
        grey = strip.mean(axis=2)
        bands = grey.reshape(13, -1).mean(axis=1)
        hue = np.median((strip - grey[..., None])[7:22].reshape(-1, 3), axis=0)
        levels = np.percentile(grey, (5, 15, 30, 50, 70, 85, 95))
        return [bands - bands.mean(), hue, levels - levels[3]]


class Tones:
    """The tones of a face's latest looks."""

    def __init__(self) -> None:
        self._latest: deque[list[FloatArray]] = deque(maxlen=_REMEMBERED)

    def __len__(self) -> int:
        return len(self._latest)

    def add(self, look: Look) -> None:
        """Remember a look, and forget the oldest."""
        self._latest.append(look.tones())

    def distance_to(self, other: "Tones") -> float:
        """Return how far another face's mean tones lie from these, in units of their spread."""
        ratios = []
        for own, theirs, least in zip(self._kinds(), other._kinds(), _LEAST_SPREADS, strict=True):
            apart = np.mean((own.mean(axis=0) - theirs.mean(axis=0)) ** 2)
            spread = own.var(axis=0).mean() + theirs.var(axis=0).mean()
            # Grey faces all have one hue, which must not count as a likeness.
            if apart + spread > _CONSTANT * least**2:
                ratios.append(apart / (spread + least**2))
        return float(np.sqrt(np.mean(ratios or 0)))

    def _kinds(self) -> list[FloatArray]:
        return [np.array(kind) for kind in zip(*self._latest, strict=True)]


def _around(frame: Pictures, box: Box, pixels: int) -> FloatArray:
    (x, y), side = box.centre, box.side * pixels / _FACE
    return sample(frame, Box(x - side / 2, y - side / 2, side, side), pixels, pixels)


def _detail(patch: FloatArray) -> FloatArray:
    """Keep the features and level their contrast, or a template would cling to one strong edge."""
    grey = np.log(patch.sum(axis=2) / 3 + 10)
    detail = gaussian_filter(grey, 0.7) - gaussian_filter(grey, 2)
    margin = (len(patch) - _FACE) // 2
    usual = np.abs(detail[margin:-margin, margin:-margin]).mean()
    return np.asarray(np.tanh(detail / (usual + 1e-3)))


def _peak(values: FloatArray, index: int) -> float:
    """Place a maximum between the pixels, by a parabola, or a slow face would seem to stand."""
    if not 0 < index < len(values) - 1:
        return index
    before, top, after = values[index - 1 : index + 2].tolist()
    return float(index + (after - before) / (2 * (2 * top - before - after) + 1e-9))
