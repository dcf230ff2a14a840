"""Naming tracks as a clip plays."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Mapping, Sequence

from facebench.base.detection import Detection
from facebench.base.kinds import FloatArray
from facebench.base.naming import QualityWeighted
from facebench.base.online import Follower, TemplateMaker
from facebench.models.strangers import FALSE_ACCEPT, UNKNOWN, unlike_score
from facebench.models.video.matching import Matcher
from facebench.models.video.recogniser import Recogniser
from facebench.models.video.templates import FaceTemplates

_FRAMES_KEPT = 50
"""By pose, a name is based on the track's latest frames: from this many to twice as many."""

_WEIGHT_KEPT = 20
"""By quality, on as much weight or twice as much. So profiles don't push clear faces out."""

_FIRST_LOOKS, _INTERVAL = 3, 4
"""By quality, a track's first faces are all embedded, and then one in every few frames."""

_CLEAR = 0.4
"""The quality from which a face can show that its track has passed to another person."""

_OVERLAPPING, _OVERLAP_WEIGHT = 0.7, 0.1
"""Where two centres lie within this share of a side, either crop may show the other face."""


class _Evidence:
    """What a track has shown, for a recogniser whose templates are by pose."""

    patience = _FRAMES_KEPT
    """How many frames it outlasts its track's absence."""

    def __init__(self, matcher: Matcher, maker: TemplateMaker) -> None:
        self.matcher, self.maker = matcher, maker
        self.name, self.looks, self.absence = UNKNOWN, 0, 0
        # Each has the pose cells that it has seen, since a still face adds no certainty.
        self.followers: deque[tuple[Follower, set[Hashable]]] = deque(maxlen=2)

    def wants(self, face: Detection, number: int) -> bool:
        """Whether the features of this face, in the frame of this number, are worth computing."""
        return True

    def add(self, face: Detection, features: FloatArray, overlapped: bool) -> None:
        """Update the name."""
        # Should a track pass to another person, old evidence must not preserve the wrong name.
        if self.looks % _FRAMES_KEPT == 0:
            self.followers.append((self.matcher.classifier.follow(), set()))
        self.looks += 1
        pose, answers = (face.yaw, face.pitch), []
        for follower, cells in self.followers:
            cells.add(self.maker.pose_cell(pose))
            answers.append((follower.update(features, pose, face.confidence), len(cells)))
        self.name = self.matcher.name(*answers[0])


class _WeightedEvidence(_Evidence):
    """What a track has shown, for a recogniser that weighs faces by their quality."""

    patience = 150
    maker: QualityWeighted

    def __init__(self, matcher: Matcher, maker: QualityWeighted, unlike: float) -> None:
        super().__init__(matcher, maker)
        self.unlike, self.weight, self.due = unlike, 0.0, 0
        self.scores: FloatArray | None = None

    def wants(self, face: Detection, number: int) -> bool:
        if number < self.due or self.maker.quality(face) <= 0:
            return False
        self.due = number + (1 if self.looks + 1 < _FIRST_LOOKS else _INTERVAL)
        return True

    def add(self, face: Detection, features: FloatArray, overlapped: bool) -> None:
        weight = self.maker.quality(face) * (_OVERLAP_WEIGHT if overlapped else 1)
        sample = features, (face.yaw, face.pitch), weight
        if weight >= _CLEAR and self._contradicts(self.matcher.classifier.follow().update(*sample)):
            self.followers.clear()
            self.looks = self.due = 0
        if not self.followers or self.weight >= _WEIGHT_KEPT:
            self.followers.append((self.matcher.classifier.follow(), set()))
            self.weight = 0
        self.looks, self.weight = self.looks + 1, self.weight + weight
        self.scores, *_ = (follower.update(*sample) for follower, _ in self.followers)
        self.name = self.matcher.name(self.scores)

    def _contradicts(self, alone: FloatArray) -> bool:
        """Whether the track or this one face names a person whom the other is plainly unlike."""
        return self.scores is not None and any(
            self.matcher.name(one) != UNKNOWN and other[one.argmax()] < self.unlike
            for one, other in ((self.scores, alone), (alone, self.scores))
        )


class TrackIdentifier:
    """Names the tracks of one clip, frame by frame. Its memory doesn't grow with the clip.

    Parameters
    ----------
    recogniser
        A fitted or pretrained recogniser.
    gallery
        The templates of one or more people, made by that recogniser.
    false_accept
        The fraction of strangers' faces that may get a name. With 1, every face that could be
        embedded gets one.
    """

    def __init__(
        self, recogniser: Recogniser, gallery: FaceTemplates, false_accept: float = FALSE_ACCEPT
    ) -> None:
        self._matcher, self._recogniser = Matcher(recogniser, gallery, false_accept), recogniser
        self._tracks: dict[int, _Evidence] = {}
        self._number = 0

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
            A name or `UNKNOWN`, by track.
        """
        self._number += 1
        for track, evidence in list(self._tracks.items()):
            evidence.absence += 1
            if evidence.absence > evidence.patience:
                del self._tracks[track]
        wanted = {}
        for track, face in faces.items():
            if track not in self._tracks:
                self._tracks[track] = self._new_evidence()
            self._tracks[track].absence = 0
            if self._tracks[track].wants(face, self._number):
                wanted[track] = face
        features = describe([*wanted.values()]) if wanted else ()
        for (track, face), row in zip(wanted.items(), features, strict=True):
            overlapped = any(_overlap(face, other) for n, other in faces.items() if n != track)
            self._tracks[track].add(face, row, overlapped)
        return {track: self._tracks[track].name for track in faces}

    def _new_evidence(self) -> _Evidence:
        maker = self._recogniser.maker
        if not isinstance(maker, QualityWeighted):
            return _Evidence(self._matcher, maker)
        return _WeightedEvidence(self._matcher, maker, unlike_score(self._recogniser.known_moments))


def _overlap(one: Detection, other: Detection) -> bool:
    reach = _OVERLAPPING * (one.box.side + other.box.side) / 2
    return math.dist(one.box.centre, other.box.centre) < reach
