"""Naming tracks as a clip plays."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import numpy as np

from facebench.base.detection import Detection
from facebench.base.kinds import FloatArray
from facebench.base.naming import QualityWeighted
from facebench.base.online import Follower, TemplateMaker
from facebench.models.galleries.matching import Match, Matcher
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.strangers import FALSE_ACCEPT, UNKNOWN

_FRAMES_KEPT = 50
"""By pose, a name is based on the track's latest frames: from this many to twice as many."""

_WEIGHT_KEPT = 20
"""By quality, on as much weight or twice as much. So profiles don't push clear faces out."""

_FIRST_FACES, _INTERVAL = 3, 4
"""By quality, a track's first faces are all embedded, and then one in every few frames."""

_CLEAR = 0.4
"""The quality from which a face is clear."""

_DEVIATIONS, _CLEAR_DEVIATIONS, _JUMP_DEVIATIONS = 1.5, 2.5, 3.5
"""By how much two faces must be more alike than strangers are, to count as one person's: any two of
a track, two clear ones, and two on either side of a jump."""

_SUPPORT_DEVIATIONS = 3
"""By how much a score must exceed a stranger's to support a name that other faces have earned."""

_JUMP = 0.045
"""In sides of the face: key points that move this far against each other in one frame."""

_OVERLAPPING, _OVERLAP_WEIGHT = 0.7, 0.1
"""Where two centres lie within this share of a side, either crop may show the other face."""

_NO_MATCH = Match(UNKNOWN, -math.inf, None)


class _Evidence:
    """What a track has shown, for a recogniser whose templates are by pose."""

    patience = _FRAMES_KEPT
    """How many frames it outlasts its track's absence."""

    def __init__(self, matcher: Matcher, maker: TemplateMaker, number: int) -> None:
        self.matcher, self.maker, self.number = matcher, maker, number
        self.match, self.n_faces, self.absence = _NO_MATCH, 0, 0
        # Each has the pose cells that it has seen, since a still face adds no certainty.
        self.followers: deque[tuple[Follower, set[Hashable]]] = deque(maxlen=2)

    def wants(self, face: Detection, frame: int) -> bool:
        """Whether the features of this face, in the frame of this number, are worth computing."""
        return True

    def add(self, face: Detection, features: FloatArray, overlapped: bool) -> None:
        """Update the name."""
        # Should a track pass to another person, old evidence must not preserve the wrong name.
        if self.n_faces % _FRAMES_KEPT == 0:
            self.followers.append((self.matcher.classifier.follow(), set()))
        self.n_faces += 1
        pose, answers = (face.yaw, face.pitch), []
        for follower, cells in self.followers:
            cells.add(self.maker.pose_cell(pose))
            answers.append((follower.update(features, pose, face.confidence), len(cells)))
        self.match = Match(self.matcher.name(*answers[0]), answers[0][0].max(), features)


class _WeightedEvidence(_Evidence):
    """What a track has shown, for a recogniser that weighs faces by their quality."""

    patience = 150
    maker: QualityWeighted

    def __init__(self, matcher: Matcher, maker: QualityWeighted, numbers: Iterator[int]) -> None:
        super().__init__(matcher, maker, next(numbers))
        self.numbers = numbers
        # The weight in the newest follower, and the frame of the next face to embed.
        self.weight, self.due = 0.0, 0
        # The features of the latest face that no other overlapped, and of the latest clear one.
        self.latest: FloatArray | None = None
        self.clear: FloatArray | None = None
        self.shape: FloatArray = np.empty(0)
        # The track's score for each enrolled person.
        self.scores: FloatArray = np.empty(0)
        self.jumped = self.returned = False
        # The weighted mean of the features under this number, which a returning face must match.
        self.total_weight = 0.0
        self.mean: FloatArray = np.zeros(1)

    def wants(self, face: Detection, frame: int) -> bool:
        if self.absence > _INTERVAL and self.total_weight:
            self.returned, self.match = True, _NO_MATCH
        if self.maker.quality(face) <= 0:
            return False
        before, self.shape = self.shape, _shape(face)
        moves = self.shape - before if 0 < len(before) == len(self.shape) else np.zeros(1)
        self.jumped = bool(np.linalg.norm(moves) > _JUMP * math.sqrt(len(moves)))
        if frame < self.due and not (self.jumped or self.returned):
            return False
        self.due = frame + (1 if self.n_faces + 1 < _FIRST_FACES else _INTERVAL)
        return True

    def add(self, face: Detection, features: FloatArray, overlapped: bool) -> None:
        weight = self.maker.quality(face) * (_OVERLAP_WEIGHT if overlapped else 1)
        if self.returned and overlapped:
            return
        # A tracker can only guess who comes out from behind another face. The track's last faces
        # were half covered, so all of them together say better who it was.
        replaced = self.returned and not self.matcher.verify(features, self.mean, _CLEAR_DEVIATIONS)
        if replaced:
            self.number, self.total_weight = next(self.numbers), 0
        pose, is_clear = (face.yaw, face.pitch), weight >= _CLEAR
        is_another = not overlapped and self._is_another(features, is_clear)
        if replaced or is_another or (is_clear and self._contradicts(features, pose, weight)):
            self.followers.clear()
            self.n_faces, self.due, self.clear = 0, 0, None
        self.returned, self.total_weight = False, self.total_weight + weight
        self.mean = self.mean + (features - self.mean) * weight / self.total_weight
        if not overlapped:
            self.latest, self.clear = features, features if is_clear else self.clear
        if not self.followers or self.weight >= _WEIGHT_KEPT:
            self.followers.append((self.matcher.classifier.follow(), set()))
            self.weight = 0
        self.n_faces, self.weight = self.n_faces + 1, self.weight + weight
        scores = [follower.update(features, pose, weight) for follower, _ in self.followers]
        shown = self.latest if self.clear is None else self.clear
        self.scores = scores[0]
        self.match = Match(self.matcher.name(self.scores), self.scores.max(), shown)

    def _contradicts(self, features: FloatArray, pose: tuple[float, float], weight: float) -> bool:
        """Whether a clear face and its track disagree on the name.

        In a dissolve each face is like the one before it, so only this notices the new person.
        """
        if not self.followers:
            return False
        scores = self.matcher.classifier.follow().update(features, pose, weight)
        face_name, track_name = self.matcher.name(scores), self.matcher.name(self.scores)
        support = self.matcher.bound(_SUPPORT_DEVIATIONS)
        if face_name == track_name:
            return False
        if face_name == UNKNOWN:
            # Less is asked of a poorer face, so that a name outlasts a turn of the head.
            needed = self.matcher.bound(_SUPPORT_DEVIATIONS * weight)
            return bool(scores[self.scores.argmax()] <= needed)
        if track_name == UNKNOWN:
            return bool(self.scores[scores.argmax()] <= support)
        return bool(scores.max() > support)

    def _is_another(self, features: FloatArray, is_clear: bool) -> bool:
        """Whether the track has passed to another person, at a crossing or an unnoticed cut."""
        if self.latest is None:
            return False
        if self.jumped:
            return not self.matcher.verify(features, self.latest, _JUMP_DEVIATIONS)
        if is_clear and self.clear is not None:
            return not self.matcher.verify(features, self.clear, _CLEAR_DEVIATIONS)
        return not self.matcher.verify(features, self.latest, _DEVIATIONS)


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
        self._matcher, self._recogniser = Matcher(recogniser, gallery, false_accept), recogniser
        self._tracks: dict[int, _Evidence] = {}
        self._frame, self._numbers = 0, itertools.count(1)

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
        self._frame += 1
        for track, evidence in list(self._tracks.items()):
            evidence.absence += 1
            if evidence.absence > evidence.patience:
                del self._tracks[track]
        wanted = {}
        for track, face in sorted(faces.items()):
            if track not in self._tracks:
                self._tracks[track] = self._new_evidence(track)
            if self._tracks[track].wants(face, self._frame):
                wanted[track] = face
            self._tracks[track].absence = 0
        features = describe([*wanted.values()]) if wanted else ()
        for (track, face), row in zip(wanted.items(), features, strict=True):
            overlapped = any(_overlap(face, other) for n, other in faces.items() if n != track)
            self._tracks[track].add(face, row, overlapped)
        shown = [self._tracks[track] for track in faces]
        names = self._matcher.resolve_conflicts([evidence.match for evidence in shown])
        return {evidence.number: name for evidence, name in zip(shown, names, strict=True)}

    def reset(self) -> None:
        """Forget what all tracks have shown."""
        self._tracks, self._numbers = {}, itertools.count(1)

    def _new_evidence(self, track: int) -> _Evidence:
        maker = self._recogniser.maker
        if not isinstance(maker, QualityWeighted):
            return _Evidence(self._matcher, maker, track)
        return _WeightedEvidence(self._matcher, maker, self._numbers)


def _shape(face: Detection) -> FloatArray:
    """Return the (n, 2) key points from their centre, in sides of the face."""
    points = np.reshape(face.keypoints, (-1, 2)) / face.box.side
    return np.asarray(points - points.sum(axis=0) / max(len(points), 1))


def _overlap(one: Detection, other: Detection) -> bool:
    reach = _OVERLAPPING * (one.box.side + other.box.side) / 2
    return math.dist(one.box.centre, other.box.centre) < reach
