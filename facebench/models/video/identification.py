"""Naming tracks as a clip plays.

With an embedding, a track's evidence starts afresh when a face contradicts it:

- A clear face no longer supports the track's name, or earns a name that the track doesn't support.
- After a break, a face is unlike the mean of the track's recent ones. A break is a jump of the key
  points, or an absence of over three frames. After an absence the track is `unknown` until that is
  checked, and another person gets a new number.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from facebench.base.detection import Detection
from facebench.base.kinds import FloatArray
from facebench.base.online import Follower, QualityWeighted, TemplateMaker
from facebench.models.galleries.matching import Match, Matcher
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.thresholds import FALSE_ACCEPT, UNKNOWN

_FRAMES_KEPT = 50
"""With templates by pose, a name is based on a track's latest 50 to 100 frames."""

_WEIGHT_KEPT = 20
"""With faces weighted by quality, a name is based on a track's latest 20 to 40 of weight. Profiles
weigh little, so they don't push clear faces out."""

_FIRST_FACES, _INTERVAL = 3, 4
"""A track's first faces are all embedded, and then one in every few frames."""

_CLEAR = 0.4
"""The quality from which a face is clear."""

_DEVIATIONS = 3
"""By how many standard deviations a score must exceed a stranger's, for a face to count as the
person whom the track has shown."""

_FADING = 0.8
"""With each new face, the earlier ones keep this share of their weight in the recent mean."""

_JUMP = 0.045
"""Key points jump if they move this far against each other in one frame, in sides of the face."""

_OVERLAPPING, _OVERLAP_WEIGHT = 0.7, 0.1
"""Where two centres lie within this share of a side, either crop may show the other face."""

_NO_MATCH = Match(UNKNOWN, -math.inf, None)


class _Evidence(ABC):
    """The scores that one track has accumulated, and the name that they give it."""

    patience: ClassVar[int]
    """For how many frames the evidence outlasts its track's absence."""

    def __init__(self, matcher: Matcher, number: int) -> None:
        self.matcher, self.number = matcher, number
        self.match = _NO_MATCH
        self.n_faces = self.frames_absent = 0

    def wants(self, face: Detection, frame_number: int) -> bool:
        """Whether the features of this face are worth computing."""
        return True

    @abstractmethod
    def add(self, face: Detection, features: FloatArray, is_overlapped: bool) -> None:
        """Update the `match`."""


class _PoseEvidence(_Evidence):
    """For a recogniser whose templates are averaged by pose."""

    patience = _FRAMES_KEPT

    def __init__(self, matcher: Matcher, maker: TemplateMaker, number: int) -> None:
        super().__init__(matcher, number)
        self.maker = maker
        # The older follower decides. Each counts pose cells, since a still face adds no certainty.
        self.followers: deque[tuple[Follower, set[Hashable]]] = deque(maxlen=2)

    def add(self, face: Detection, features: FloatArray, is_overlapped: bool) -> None:
        # Should a track pass to another person, old evidence must not preserve the wrong name.
        if self.n_faces % _FRAMES_KEPT == 0:
            self.followers.append((self.matcher.classifier.follow(), set()))
        self.n_faces += 1
        pose = face.yaw, face.pitch
        for follower, cells in reversed(self.followers):
            cells.add(self.maker.pose_cell(pose))
            scores = follower.update(features, pose, face.confidence)
        self.match = self.matcher.match(scores, features, n_poses=len(cells))


class _WeightedEvidence(_Evidence):
    """For a recogniser that weighs faces by their quality."""

    patience = 150

    def __init__(self, matcher: Matcher, maker: QualityWeighted, numbers: Iterator[int]) -> None:
        super().__init__(matcher, next(numbers))
        self.maker, self.unused_numbers = maker, numbers
        # The older follower gives the track's score for each enrolled person.
        self.followers: deque[Follower] = deque(maxlen=2)
        self.scores: FloatArray = np.empty(0)
        self.newer_weight = 0.0
        self.next_frame_due = 0
        self.keypoints: FloatArray = np.empty(0)
        self.has_jumped = self.has_returned = False
        # The weighted mean of the recent faces' features.
        self.recent_features: FloatArray = np.zeros(1)
        self.recent_weight = 0.0

    def wants(self, face: Detection, frame_number: int) -> bool:
        if self.frames_absent > _INTERVAL and self.recent_weight:
            self.has_returned, self.match = True, _NO_MATCH
        if self.maker.quality(face) <= 0:
            return False
        keypoints = np.reshape(face.keypoints, (-1, 2)) / face.box.side
        self.has_jumped = _is_jump(self.keypoints, keypoints)
        self.keypoints = keypoints
        if frame_number < self.next_frame_due and not (self.has_jumped or self.has_returned):
            return False
        self.next_frame_due = frame_number + (1 if self.n_faces + 1 < _FIRST_FACES else _INTERVAL)
        return True

    def add(self, face: Detection, features: FloatArray, is_overlapped: bool) -> None:
        if self.has_returned and is_overlapped:
            return
        pose = face.yaw, face.pitch
        weight = self.maker.quality(face) * (_OVERLAP_WEIGHT if is_overlapped else 1)
        # A tracker can only guess who comes out from behind another face, or follows a cut.
        is_break = self.has_returned or (self.has_jumped and not is_overlapped)
        if is_break and not self.matcher.are_alike(features, self.recent_features, _DEVIATIONS):
            if self.has_returned:
                self.number = next(self.unused_numbers)
            self._start_afresh()
        elif weight >= _CLEAR and self._contradicts_name(features, pose, weight):
            self._start_afresh()
        self.has_returned = False
        self._accumulate(features, pose, weight)

    def _start_afresh(self) -> None:
        self.followers.clear()
        self.n_faces, self.next_frame_due, self.recent_weight = 0, 0, 0

    def _accumulate(self, features: FloatArray, pose: tuple[float, float], weight: float) -> None:
        if not self.followers or self.newer_weight >= _WEIGHT_KEPT:
            self.followers.append(self.matcher.classifier.follow())
            self.newer_weight = 0
        self.n_faces += 1
        self.newer_weight += weight
        for follower in reversed(self.followers):
            self.scores = follower.update(features, pose, weight)
        self.recent_weight = _FADING * self.recent_weight + weight
        step = (features - self.recent_features) * weight / self.recent_weight
        self.recent_features = self.recent_features + step
        self.match = self.matcher.match(self.scores, self.recent_features)

    def _contradicts_name(
        self, features: FloatArray, pose: tuple[float, float], weight: float
    ) -> bool:
        """Whether a clear face and its track disagree on the name.

        In a dissolve each face is like the one before it, so only this notices the new person.
        """
        if not self.followers:
            return False
        face_scores = self.matcher.scores(pose, features, weight)
        face_name, track_name = self.matcher.name(face_scores), self.matcher.name(self.scores)
        if face_name == track_name:
            return False
        if face_name == UNKNOWN:
            # Less is asked of a poorer face, so that a name outlasts a turn of the head.
            needed_score = self.matcher.bound(_DEVIATIONS * weight)
            return bool(face_scores[self.scores.argmax()] <= needed_score)
        needed_score = self.matcher.bound(_DEVIATIONS)
        if track_name == UNKNOWN:
            return bool(self.scores[face_scores.argmax()] <= needed_score)
        return bool(face_scores.max() > needed_score)


class TrackIdentifier:
    """Names the tracks of one clip, frame by frame. Its memory doesn't grow with the clip.

    Parameters
    ----------
    recogniser
        A fitted or pretrained recogniser.
    gallery
        The templates of one or more people, made by that recogniser.
    false_accept
        The fraction of strangers' faces that may get a name. With 1, a track gets one as soon
        as its face is embedded or, after an absence, checked.
    """

    def __init__(
        self, recogniser: Recogniser, gallery: FaceTemplates, false_accept: float = FALSE_ACCEPT
    ) -> None:
        self._matcher = Matcher(recogniser, gallery, false_accept)
        self._maker = recogniser.maker
        self._frame_number = 0
        self.reset()

    def update(
        self, faces: Mapping[int, Detection], describe: Callable[[Sequence[Detection]], FloatArray]
    ) -> dict[int, str]:
        """Process the next frame, and name its tracks.

        Parameters
        ----------
        faces
            By track.
        describe
            Maps those faces that are worth it to their (n_faces, n_features) features, as
            `Recogniser.describe` does for this frame.

        Returns
        -------
        dict
            A name or `UNKNOWN` by track number, in the order of `faces`. With an embedding, tracks
            are numbered anew from 1, and one that returns as another person gets a new number.
        """
        self._frame_number += 1
        for track, evidence in list(self._tracks.items()):
            evidence.frames_absent += 1
            if evidence.frames_absent > evidence.patience:
                del self._tracks[track]
        wanted = {}
        for track, face in sorted(faces.items()):
            if track not in self._tracks:
                self._tracks[track] = self._new_evidence(track)
            if self._tracks[track].wants(face, self._frame_number):
                wanted[track] = face
            self._tracks[track].frames_absent = 0
        all_features = describe(list(wanted.values())) if wanted else ()
        for (track, face), features in zip(wanted.items(), all_features, strict=True):
            is_overlapped = any(_overlap(face, faces[other]) for other in faces if other != track)
            self._tracks[track].add(face, features, is_overlapped)
        visible = [self._tracks[track] for track in faces]
        names = self._matcher.resolve_conflicts([evidence.match for evidence in visible])
        return {evidence.number: name for evidence, name in zip(visible, names, strict=True)}

    def reset(self) -> None:
        """Forget what all tracks have shown."""
        self._tracks: dict[int, _Evidence] = {}
        self._numbers = itertools.count(1)

    def _new_evidence(self, track: int) -> _Evidence:
        if isinstance(self._maker, QualityWeighted):
            return _WeightedEvidence(self._matcher, self._maker, self._numbers)
        return _PoseEvidence(self._matcher, self._maker, track)


def _is_jump(before: FloatArray, after: FloatArray) -> bool:
    """Whether (n, 2) key points have moved against each other, apart from any common shift."""
    if not 0 < len(before) == len(after):
        return False
    return bool(np.linalg.norm((after - before).std(axis=0)) > _JUMP)


def _overlap(face: Detection, other: Detection) -> bool:
    reach = _OVERLAPPING * (face.box.side + other.box.side) / 2
    return math.dist(face.box.centre, other.box.centre) < reach
