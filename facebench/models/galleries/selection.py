"""Choosing which faces of a person's photos and clips to enrol."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
from skimage.measure import blur_effect

from facebench._progress import examples_of, log
from facebench.base.detection import Detection
from facebench.base.kinds import BoolArray, Pictures
from facebench.errors import InputError
from facebench.io.decoding import decode_picture
from facebench.io.videos import CAMERA
from facebench.models.galleries.sources import is_photo
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.galleries.video_model import VideoModel, recogniser_of
from facebench.models.thresholds import impostor_bound
from facebench.preprocessing.clips import followed, read_frames
from facebench.preprocessing.crops import crop_box

_Source: TypeAlias = Path | str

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


class _Outcome(Enum):
    """What became of a photo, or of a frame of a clip."""

    ALONE = auto()  # its only face is used
    LARGEST = auto()  # the largest of its faces is used
    MATCHED = auto()  # another face than its main one is used
    EMPTY = auto()
    CROWDED = auto()
    BLURRED = auto()
    UNLIKE = auto()  # none of its faces matches the person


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
        return [templates for templates in (self.main, *self.others) if templates]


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
    largest_first = sorted(_confident(faces), key=lambda face: -face.box.side)
    if not largest_first:
        return None
    largest, *others = largest_first
    return None if others and largest.box.side < _DOMINANCE * others[0].box.side else largest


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
        self.outcomes: dict[_Source, Counter[_Outcome]] = defaultdict(Counter)

    def templates(self, sources: Sequence[_Source], gallery: FaceTemplates) -> FaceTemplates:
        """Return the person's new templates, given everyone's that are enrolled already."""
        if self.recogniser.weighted:
            candidates = [
                self._read_photo(source) if is_photo(source) else self._read_clip(source)
                for source in dict.fromkeys(sources)
            ]
            templates = self._matching(candidates, gallery[gallery.people == self.name])
        else:
            faces = chain.from_iterable(map(self._main_faces, sources))
            templates = self.recogniser.templates(self.name, faces)
        self._warn_of_unused(sources)
        return templates

    def _read_photo(self, source: _Source) -> _Candidates:
        ((frame, faces),) = self._detections_in(source)
        is_alone = len(faces) == 1
        # A portrait may be all there is of a person, and its weight allows for the doubt.
        main = faces[0] if is_alone else self._main_face(frame, faces)
        self._record(source, frame, faces, main)
        main_templates, other_templates = FaceTemplates.concatenate(), []
        for face in faces:
            if is_blurred(frame, face):
                continue
            templates = self.recogniser.templates(self.name, [(frame, face)])
            if face is main:
                main_templates = templates
            else:
                other_templates.append(templates)
        return _Candidates(source, main_templates, other_templates, is_alone)

    def _read_clip(self, source: _Source) -> _Candidates:
        sample = self._sample_of(source)
        counts = self.outcomes[source]
        n_usable = counts[_Outcome.ALONE] + counts[_Outcome.LARGEST]
        # In a clip of two people, the few frames that show one of them may show either.
        if n_usable < _NOTABLE_SHARE * (n_usable + counts[_Outcome.CROWDED]):
            counts[_Outcome.CROWDED] += n_usable
            del counts[_Outcome.ALONE], counts[_Outcome.LARGEST]
            sample = FaceTemplates.concatenate()
        if len(sample) > 1:
            sample = self._person_of_clip(source, sample)
        return _Candidates(source, sample, (), counts[_Outcome.ALONE] > counts[_Outcome.LARGEST])

    def _sample_of(self, clip: _Source) -> FaceTemplates:
        """Make templates of faces that are evenly spread over a clip, in constant memory."""
        sample: list[FaceTemplates] = []
        step = 1
        for index, frame_and_face in enumerate(self._main_faces(clip)):
            if index % step == 0:
                if len(sample) == _MOST_PER_CLIP:
                    sample, step = sample[::2], 2 * step
                sample.append(self.recogniser.templates(self.name, [frame_and_face]))
        return FaceTemplates.concatenate(sample)

    def _person_of_clip(self, clip: _Source, sample: FaceTemplates) -> FaceTemplates:
        """Keep the faces of the person whom a clip shows most, and limit their total weight."""
        person = self._most_seen(sample, among=sample)
        weight = person.weights.sum()
        # Profiles may be unlike the rest too, but they weigh little.
        share_left_out = 1 - weight / sample.weights.sum()
        if share_left_out > _NOTABLE_SHARE:
            log.warning(
                f"{clip}: {share_left_out:.0%} of its faces are left out, since they don't look "
                "like the person whom it shows most."
            )
        return replace(person, weights=person.weights * min(1, _CLIP_WEIGHT / weight))

    def _main_faces(self, source: _Source) -> Iterator[tuple[Pictures, Detection]]:
        for frame, faces in self._detections_in(source):
            main = self._main_face(frame, faces)
            outcome = self._record(source, frame, faces, main)
            if main and outcome is not _Outcome.BLURRED:
                yield frame, main

    def _main_face(self, frame: Pictures, faces: Sequence[Detection]) -> Detection | None:
        # Someone who looks in from the picture's edge is no rival to a larger face.
        largest = max(faces, key=lambda face: face.box.width * face.box.height, default=None)
        faces = [face for face in faces if face is largest or not face.box.is_cut(frame.shape)]
        main = main_face(faces)
        if main and self.recogniser.weighted:
            # One photo can decide a name, so a smaller bystander must not win by being clearer.
            return main if main.box.side == max(face.box.side for face in faces) else None
        return main

    def _record(
        self, source: _Source, frame: Pictures, faces: Sequence[Detection], main: Detection | None
    ) -> _Outcome:
        """Note why a frame's main face is used, or why it isn't."""
        if main is None:
            outcome = _Outcome.CROWDED if _confident(faces) else _Outcome.EMPTY
        elif self.recogniser.weighted and is_blurred(frame, main):
            outcome = _Outcome.BLURRED
        else:
            outcome = _Outcome.ALONE if len(faces) == 1 else _Outcome.LARGEST
        self.outcomes[source][outcome] += 1
        return outcome

    def _detections_in(self, source: _Source) -> Iterator[tuple[Pictures, list[Detection]]]:
        if is_photo(source):
            frame = decode_picture(Path(source), colour=True)
            yield frame, self.model.finder.detector.detect(frame)
            return
        if self.frames is None and str(source).startswith(CAMERA):
            raise InputError(f"{source} never ends. Say how many frames to take, with --frames.")
        for frame, faces in followed(self.model.finder, islice(read_frames(source), self.frames)):
            yield frame, list(faces.values())

    def _matching(self, sources: Sequence[_Candidates], enrolled: FaceTemplates) -> FaceTemplates:
        """Take from each source the face that matches the person's reference."""
        reference = enrolled or self._first_reference(sources)
        if not reference:
            return FaceTemplates.concatenate()
        kept, doubtful = [], []
        for candidates in sources:
            if not candidates.people:
                continue
            if match := self._match(candidates, reference):
                kept.append(match)
                if match is not candidates.main:
                    self.outcomes[candidates.source] = Counter([_Outcome.MATCHED])
            elif candidates.alone and len(reference) == 1:
                # Of two portraits that differ, either may be the odd one.
                kept.append(candidates.main)
                doubtful.append(candidates.source)
            elif candidates.main:
                self.outcomes[candidates.source] = Counter([_Outcome.UNLIKE])
        if doubtful:
            log.warning(
                f"The face in {examples_of(doubtful)} is enrolled, but doesn't match the other "
                f"face of {self.name}. If either is someone else's, remove {self.name} and add "
                "them again."
            )
        return FaceTemplates.concatenate(kept)

    def _first_reference(self, sources: Sequence[_Candidates]) -> FaceTemplates | None:
        """Decide who a new name stands for. A face that is alone is surer than the largest."""
        with_main = [candidates for candidates in sources if candidates.main]
        portraits = [candidates for candidates in with_main if candidates.alone]
        main_faces = FaceTemplates.concatenate(
            candidates.main for candidates in portraits or with_main
        )
        if portraits:
            return self._most_seen(main_faces, among=main_faces)
        if not with_main:
            return None
        files = examples_of([candidates.source for candidates in with_main])
        log.warning(
            f"No picture shows {self.name} alone, so the largest of several faces is taken to be "
            f"theirs, in {files}. If that is someone else, remove {self.name} and add a portrait "
            "first."
        )
        everyone = (person for candidates in sources for person in candidates.people)
        return self._most_seen(main_faces, among=FaceTemplates.concatenate(everyone))

    def _match(self, candidates: _Candidates, reference: FaceTemplates) -> FaceTemplates | None:
        """Return the templates of the source's person who matches best, if well enough."""
        classifier = self.recogniser.fit_classifier(reference)

        def mean_score(person: FaceTemplates) -> float:
            scores = classifier.decision_function(person.features, person.context)
            return float(np.average(scores[:, 0], weights=person.weights))

        best, moments = max(candidates.people, key=mean_score), self.recogniser.known_moments
        if best is not candidates.main and not len(moments):
            return None
        n_deviations = _MAIN_DEVIATIONS if best is candidates.main else _OTHER_DEVIATIONS
        return best if mean_score(best) > impostor_bound(moments, n_deviations) else None

    def _most_seen(self, faces: FaceTemplates, among: FaceTemplates) -> FaceTemplates:
        """Return those of `faces` that show the person who is seen most `among` some faces."""
        # Each face is enrolled as a person of its own, under a name that sorts as its row does.
        numbers = np.array([f"{row:09}" for row in range(len(faces))])
        classifier = self.recogniser.fit_classifier(replace(faces, people=numbers))
        bound = impostor_bound(self.recogniser.known_moments, _MAIN_DEVIATIONS)

        def matches(probes: FaceTemplates) -> BoolArray:
            return classifier.decision_function(probes.features, probes.context) > bound

        most_matched = (among.weights @ matches(among)).argmax()
        return faces[matches(faces)[:, most_matched]]

    def _warn_of_unused(self, sources: Sequence[_Source]) -> None:
        """Warn once for each cause, since a folder may hold thousands of frames."""

        def sources_with(outcome: _Outcome) -> list[_Source]:
            return [source for source, counts in self.outcomes.items() if counts[outcome]]

        if empty := [path for path in sources if set(self.outcomes[path]) <= {_Outcome.EMPTY}]:
            log.warning(f"Skipped {examples_of(empty)}: no clear face was found.")
        if unlike := sources_with(_Outcome.UNLIKE):
            log.warning(
                f"Skipped files without a face that matches the others of {self.name}: "
                f"{examples_of(unlike)}. If that is {self.name} with a very different look, "
                "crop it to one face and add it under another name."
            )
        totals = sum(self.outcomes.values(), Counter[_Outcome]())
        for outcome, reason, advice in (
            (_Outcome.CROWDED, "showing several faces and no main one", "Crop them to one face."),
            (_Outcome.BLURRED, "a blurred face, which strangers would match", "Use sharper ones."),
        ):
            if totals[outcome]:
                log.warning(
                    f"Skipped {totals[outcome]:,} of {totals.total():,} pictures or frames for "
                    f"{reason}, in {examples_of(sources_with(outcome))}. {advice}"
                )


def _confident(faces: Iterable[Detection]) -> list[Detection]:
    return [face for face in faces if face.confidence >= _MIN_CONFIDENCE]
