"""Choosing which faces of a person's photos and clips to enrol."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
from skimage.measure import blur_effect

from facebench._progress import log
from facebench.base.detection import Detection
from facebench.base.kinds import BoolArray, Pictures
from facebench.errors import InputError
from facebench.io.decoding import decode_picture
from facebench.io.videos import CAMERA
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.sources import is_picture, some_of
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.galleries.thresholds import impostor_bound
from facebench.models.galleries.video_model import VideoModel, recogniser_of
from facebench.preprocessing.clips import followed, read_frames
from facebench.preprocessing.crops import crop_box

_Source: TypeAlias = Path | str
_Frame: TypeAlias = tuple[Pictures, list[Detection]]

_MIN_CONFIDENCE = 0.7
_DOMINANCE = 1.5
"""How much wider than any other a face must be, to be taken for the person's."""

_MOST_PER_CLIP = 32
_NOTABLE_SHARE = 0.1
_CLIP_WEIGHT = 3
"""A clip's frames are much alike, so together they count as no more than this many photos."""

_MAIN_DEVIATIONS, _OTHER_DEVIATIONS = 2, 3
"""By how many standard deviations a face must score above a stranger's mean, to match a person:
the main face of a picture, and any other face."""

_BLUR_SIDE, _BLUR_WINDOW, _MOST_BLUR = 64, 5, 0.83
"""The limit lies below the blur at which strangers pass for each other, as measured in
reports/deep/galleries.md."""


@dataclass(frozen=True)
class _Candidates:
    """The people whom one photo or clip shows.

    Attributes
    ----------
    source
        The photo or the clip.
    main
        The templates of its main face. Empty if it has none.
    others
        Those of each other face of a photo.
    alone
        Whether no other face was found beside the main one.
    """

    source: _Source
    main: FaceTemplates
    others: Sequence[FaceTemplates]
    alone: bool

    @property
    def people(self) -> list[FaceTemplates]:
        return [templates for templates in (self.main, *self.others) if len(templates)]


def main_face(faces: Iterable[Detection]) -> Detection | None:
    """Choose the face to enrol from a frame.

    Parameters
    ----------
    faces
        The detections in one frame.

    Returns
    -------
    Detection or None
        The only confident face, or one that is 1.5 times as wide as any other.
    """
    by_size = sorted(_confident(faces), key=lambda face: -face.box.side)
    first, second, *_ = *by_size, None, None
    return None if first and second and first.box.side < _DOMINANCE * second.box.side else first


def is_blurred(frame: Pictures, face: Detection) -> bool:
    """Whether further blur hardly changes a face, by the measure of Crete et al. (2007)."""
    crop = crop_box(frame, face.box, _BLUR_SIDE)
    return bool(blur_effect(crop, h_size=_BLUR_WINDOW) > _MOST_BLUR)


class FaceSelection:
    """Makes one person's templates, and warns of what it leaves out.

    Parameters
    ----------
    name
        The person's name.
    model
        Finds and describes the faces.
    frames
        The most frames to read from each video or camera.
    """

    def __init__(self, name: str, model: VideoModel, frames: int | None) -> None:
        self.name, self.model, self.frames = name, model, frames
        self.recogniser = recogniser_of(model)
        # For each source, how many of its frames were used, or left out for each cause.
        self.counts: dict[_Source, Counter[str]] = {}

    def templates(self, sources: Sequence[_Source], enrolled: FaceTemplates) -> FaceTemplates:
        """Return the new templates, given those that the person has already."""
        self.counts = {source: Counter() for source in sources}
        if self.recogniser.weighted:
            read = [self._photo(one) if is_picture(one) else self._clip(one) for one in self.counts]
            found = self._matching([source for source in read if source.people], enrolled)
        else:
            faces = chain.from_iterable(map(self._main_faces, sources))
            found = self.recogniser.templates(self.name, faces)
        self._warn_of_unused()
        return found

    def _photo(self, source: _Source) -> _Candidates:
        ((frame, faces),) = self._detections_in(source)
        # A portrait may be all there is of a person, and its weight allows for the doubt.
        main = faces[0] if len(faces) == 1 else self._main_face(faces)
        sharp = [face for face in faces if not is_blurred(frame, face)]
        if main and main not in sharp:
            self.counts[source]["blurred"] += 1
        else:
            self.counts[source][_use_of(main, faces)] += 1
        templates = [self.recogniser.templates(self.name, [(frame, face)]) for face in sharp]
        chosen = [one for one, face in zip(templates, sharp, strict=True) if face is main]
        others = [one for one, face in zip(templates, sharp, strict=True) if face is not main]
        return _Candidates(source, FaceTemplates.concatenate(chosen), others, len(faces) == 1)

    def _clip(self, source: _Source) -> _Candidates:
        """Make templates of faces that are evenly spread over a clip, in constant memory."""
        kept: list[FaceTemplates] = []
        counts, step = self.counts[source], 1
        for index, seen in enumerate(self._main_faces(source)):
            if index % step == 0 and len(kept) == _MOST_PER_CLIP:
                kept, step = kept[::2], 2 * step
            if index % step == 0:
                kept.append(self.recogniser.templates(self.name, [seen]))
        # In a clip of two people, the few frames that show one of them may show either.
        used = counts["alone"] + counts["largest"]
        if used < _NOTABLE_SHARE * (used + counts["crowded"]):
            counts["crowded"] += counts.pop("alone", 0) + counts.pop("largest", 0)
            kept = []
        person = sample = FaceTemplates.concatenate(kept)
        if len(sample) > 1:
            person = _most_seen(self.recogniser, sample, sample)
            # Profiles may be unlike the rest too, but they weigh little.
            if (others := 1 - person.weights.sum() / sample.weights.sum()) > _NOTABLE_SHARE:
                log.warning(
                    f"{source}: {others:.0%} of its faces are left out, since they don't look like "
                    "the person whom it shows most."
                )
            scale = min(1, _CLIP_WEIGHT / person.weights.sum())
            person = replace(person, weights=person.weights * scale)
        return _Candidates(source, person, (), counts["alone"] > counts["largest"])

    def _main_faces(self, source: _Source) -> Iterator[tuple[Pictures, Detection]]:
        for frame, faces in self._detections_in(source):
            face = self._main_face(faces)
            if face and self.recogniser.weighted and is_blurred(frame, face):
                self.counts[source]["blurred"] += 1
                continue
            self.counts[source][_use_of(face, faces)] += 1
            if face:
                yield frame, face

    def _main_face(self, faces: Sequence[Detection]) -> Detection | None:
        face = main_face(faces)
        # One photo can decide a name, so a smaller bystander must not win by being clearer.
        if face and self.recogniser.weighted and face.box.side < max(f.box.side for f in faces):
            return None
        return face

    def _detections_in(self, source: _Source) -> Iterator[_Frame]:
        if is_picture(source):
            frame = decode_picture(Path(source), colour=True)
            yield frame, self.model.finder.detector.detect(frame)
            return
        if self.frames is None and str(source).startswith(CAMERA):
            raise InputError(f"{source} never ends. Say how many frames to take, with --frames.")
        for frame, faces in followed(self.model.finder, islice(read_frames(source), self.frames)):
            yield frame, list(faces.values())

    def _matching(self, sources: Sequence[_Candidates], enrolled: FaceTemplates) -> FaceTemplates:
        """Take from each source the face that matches the person's reference."""
        reference = enrolled if len(enrolled) else self._first_reference(sources)
        if not len(reference):
            return reference
        kept, doubtful = [], []
        for source in sources:
            if len(match := self._match(source, reference)):
                kept.append(match)
                if match is not source.main:
                    self.counts[source.source] = Counter(matched=1)
            elif source.alone and len(reference) == 1:
                # Of two portraits that differ, either may be the odd one.
                kept.append(source.main)
                doubtful.append(source.source)
            elif len(source.main):
                self.counts[source.source] = Counter(unlike=1)
        if doubtful:
            log.warning(
                f"The face in {some_of(doubtful)} is enrolled, but doesn't match the other face of "
                f"{self.name}. If either is someone else's, remove {self.name} and add them again."
            )
        return FaceTemplates.concatenate(kept)

    def _first_reference(self, sources: Sequence[_Candidates]) -> FaceTemplates:
        """Decide who a new name stands for. A face that is alone is surer than the largest."""
        with_main = [source for source in sources if len(source.main)]
        trusted = [source for source in with_main if source.alone] or with_main
        main_faces = FaceTemplates.concatenate([source.main for source in trusted])
        if not trusted:
            return main_faces
        if trusted[0].alone:
            return _most_seen(self.recogniser, main_faces, main_faces)
        log.warning(
            f"Nothing shows {self.name} alone, so the largest of several faces is taken for "
            f"theirs, in {some_of([source.source for source in trusted])}. If that is someone "
            f"else, remove {self.name} and add a portrait first."
        )
        everyone = [person for source in sources for person in source.people]
        return _most_seen(self.recogniser, main_faces, FaceTemplates.concatenate(everyone))

    def _match(self, source: _Candidates, reference: FaceTemplates) -> FaceTemplates:
        """Return the templates of the source's person who matches best, or none if too poorly."""
        classifier = self.recogniser.fit_classifier(reference)
        scores = [
            np.average(classifier.decision_function(p.features, p.context)[:, 0], weights=p.weights)
            for p in source.people
        ]
        best, moments = source.people[int(np.argmax(scores))], self.recogniser.known_moments
        best_score = float(max(scores))
        if best is source.main:
            matches = best_score > impostor_bound(moments, _MAIN_DEVIATIONS)
        else:
            matches = len(moments) > 0 and best_score > impostor_bound(moments, _OTHER_DEVIATIONS)
        return best if matches else FaceTemplates.concatenate([])

    def _warn_of_unused(self) -> None:
        """Warn once for each cause, since a folder may hold thousands of frames."""
        counts = self.counts.items()
        if empty := [source for source, count in counts if count["empty"] == count.total()]:
            log.warning(f"Left out, for showing no clear face: {some_of(empty)}.")
        if unlike := [source for source, count in counts if count["unlike"]]:
            log.warning(
                f"Left out, for showing no face that matches the others of {self.name}: "
                f"{some_of(unlike)}. If that is {self.name} with a very different look, crop it to "
                "one face and add it under another name."
            )
        total = sum(self.counts.values(), Counter[str]())
        for cause, reason, advice in (
            ("crowded", "showing several faces and no main one", "Crop them to one face."),
            ("blurred", "a blurred face, which strangers would match", "Use sharper ones."),
        ):
            if sources := [source for source, count in counts if count[cause]]:
                log.warning(
                    f"Left out, for {reason}: {total[cause]:,} of {total.total():,} pictures or "
                    f"frames, in {some_of(sources)}. {advice}"
                )


def _confident(faces: Iterable[Detection]) -> list[Detection]:
    return [face for face in faces if face.confidence >= _MIN_CONFIDENCE]


def _use_of(main: Detection | None, faces: Sequence[Detection]) -> str:
    """Say why a frame's main face is used, or why it has none."""
    if main:
        return "alone" if len(faces) == 1 else "largest"
    return "crowded" if _confident(faces) else "empty"


def _most_seen(recogniser: Recogniser, faces: FaceTemplates, seen: FaceTemplates) -> FaceTemplates:
    """Return those of `faces` that show the person whom most of the `seen` faces show."""
    numbered = replace(faces, people=np.array([f"{row:09}" for row in range(len(faces))]))
    classifier = recogniser.fit_classifier(numbered)
    bound = impostor_bound(recogniser.known_moments, _MAIN_DEVIATIONS)

    def alike(probes: FaceTemplates) -> BoolArray:
        return classifier.decision_function(probes.features, probes.context) > bound

    return faces[alike(faces)[:, (seen.weights @ alike(seen)).argmax()]]
