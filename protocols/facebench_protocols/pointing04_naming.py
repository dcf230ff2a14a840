"""From whole frames to a name: Pointing'04's series 1 enrols, and series 2 is named."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Annotated, TypeAlias

import numpy as np
from annotated_types import Gt, Lt

from facebench import (
    Detection,
    Experiment,
    FloatArray,
    InputError,
    Measure,
    Pictures,
    Samples,
    Scene,
    Split,
    Table,
    TableRow,
    registry,
)
from facebench.base import Array, Finder, Kind, Prediction, Request
from facebench.models import (
    FALSE_ACCEPT,
    UNKNOWN,
    FaceTemplates,
    Recogniser,
    TrackIdentifier,
    main_face,
)
from facebench.preprocessing import followed
from facebench_protocols.finding import (
    FaceFinding,
    prediction_of,
    scene_samples,
    scene_setting,
    scenes_fingerprint,
)
from facebench_protocols.lfw import LFW_A
from facebench_protocols.pointing04 import POINTING04, records
from facebench_protocols.qmul import LI_2000
from facebench_protocols.scenes import pointing_name, pointing_scene, training_scenes

_Frame: TypeAlias = tuple[dict[int, Detection], Callable[[Sequence[Detection]], FloatArray]]
"""The main face by its track, or nothing, and what gives its features."""


@dataclass(frozen=True)
class Visitor:
    """A test sample: one person's two series."""

    name: str
    enrolment: Sequence[Scene]
    visit: Sequence[Scene]

    training: Sequence[Scene]
    recogniser: Recogniser
    """Still untrained. This and `training` are the same for all visitors."""


def _values(
    column: str, only_new: bool, samples: Samples, split: Split, prediction: Prediction
) -> FloatArray:
    trained_on = np.isin(samples.target[split.test], samples.target[split.train])
    return np.where(trained_on & only_new, np.nan, prediction.columns[column])


_COLUMNS = {
    "named": "Named, unknown off",
    "accepted": "Named, unknown on",
    "rejected": "Left out: unknown",
    "frames_named": "Frames named, off",
    "frames_accepted": "Frames named, on",
    "frames_rejected": "Frames unknown",
}
_METRICS = tuple(
    Measure(
        name=f"{column}_new" if only_new else column,
        label=label,
        tolerance=0.21 if only_new else 0.07,
        values=partial(_values, column, only_new),
    )
    for only_new in (False, True)
    for column, label in _COLUMNS.items()
)


class Pointing04Naming(FaceFinding):
    """Detection, tracking and naming, end to end.

    Each of the 15 people is enrolled from the whole pictures of series 1. Their series 2 then plays
    as a clip, and gets the name that most of its frames get. To measure `unknown`, each person in
    turn is left out of the gallery. No box is given, and no picture of series 2 is trained on.

    Parameters
    ----------
    recogniser
        An embedding, or representations and an online classifier. None takes that of
        `facebench video train`. An embedding that is calibrated already gets no training.
    false_accept
        The share of strangers' faces that the threshold is set to let through.
    """

    name = "pointing04-naming"
    data_sets = (POINTING04, LFW_A)
    citations = (LI_2000, POINTING04.citation, LFW_A.citation)

    def __init__(
        self,
        recogniser: str | None = None,
        false_accept: Annotated[float, Gt(0), Lt(1)] = FALSE_ACCEPT,
    ) -> None:
        self.recogniser = recogniser
        self.false_accept = false_accept

    def load(self, request: Request) -> Experiment:
        parts = registry()
        recogniser = Recogniser.from_chain(self.recogniser or parts.default("recogniser"), parts)
        listed = records(POINTING04.locate(request.data))
        training, note = training_scenes(listed, series=(1,))
        if not _needs_training(recogniser):
            note += " Only the detector is trained on them, since the recogniser is pretrained."
        shots: dict[tuple[str, int], list[Scene]] = defaultdict(list)
        for record in listed:
            shots[pointing_name(record), record.series].append(pointing_scene(record))
        names = sorted({name for name, _ in shots})
        visitors = [
            Visitor(name, shots[name, 1], shots[name, 2], training, recogniser) for name in names
        ]
        return Experiment(
            title="Naming Pointing'04's people from whole frames",
            task="tracking",
            samples=scene_samples(training, visitors, names, names),
            settings=(scene_setting("series", len(training), len(visitors)),),
            metrics=_METRICS,
            fingerprint=scenes_fingerprint([*training, *chain(*shots.values())]),
            notes=(
                note,
                f"Names are by {recogniser.name}, at a false accept rate of {self.false_accept:g}.",
            ),
        )

    def evaluate(self, finder: Finder, scenes: Array) -> Prediction:
        recogniser = scenes[0].recogniser
        if _needs_training(recogniser):
            recogniser = recogniser.trained(scenes[0].training, finder.detector)
        enrolled = [recogniser.templates(v.name, _clear_faces(finder, v.enrolment)) for v in scenes]
        if sum(len(templates) > 0 for templates in enrolled) < 2:
            raise InputError(f"{finder.name} finds the faces of fewer than two people to enrol.")
        gallery = FaceTemplates.concatenate(enrolled)
        rows = [self._score(visitor, finder, recogniser, gallery) for visitor in scenes]
        return prediction_of(rows)

    def _score(
        self, visitor: Visitor, finder: Finder, recogniser: Recogniser, gallery: FaceTemplates
    ) -> dict[str, float]:
        frames = list(_main_faces(finder, recogniser, visitor.visit))
        others = gallery[gallery.people != visitor.name]
        row = {}
        for column, identifier, right in (
            ("named", TrackIdentifier(recogniser, gallery, 1), visitor.name),
            ("accepted", TrackIdentifier(recogniser, gallery, self.false_accept), visitor.name),
            ("rejected", TrackIdentifier(recogniser, others, self.false_accept), UNKNOWN),
        ):
            names = Counter(name for frame in frames for name in identifier.update(*frame).values())
            row[column] = float(bool(names) and names.most_common(1)[0][0] == right)
            row[f"frames_{column}"] = names[right] / max(1, names.total())
        return row

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        rows = (
            TableRow("Multi-view SVMs, Kalman filter", "multiview+kalman"),
            TableRow("Multi-view SVMs, each series as one track", "multiview"),
        )
        names = tuple(metric.name for metric in _METRICS)
        return (
            Table("All 15 people", rows, names[:3]),
            Table("Frames with a face, of all 15 people", rows, names[3:6]),
            Table("People 11 to 15, who are not trained on", rows, names[6:9]),
            Table("Frames with a face, of people 11 to 15", rows, names[9:]),
        )


def _needs_training(recogniser: Recogniser) -> bool:
    return recogniser.learns or not len(recogniser.known_moments)


def _clear_faces(finder: Finder, scenes: Sequence[Scene]) -> Iterator[tuple[Pictures, Detection]]:
    """Enrol from pictures as ``facebench video enroll`` does."""
    for frame in (scene.frame() for scene in scenes):
        if face := main_face(finder.detector.detect(frame)):
            yield frame, face


def _main_faces(
    finder: Finder, recogniser: Recogniser, scenes: Sequence[Scene]
) -> Iterator[_Frame]:
    for frame, faces in followed(finder, (scene.frame() for scene in scenes)):
        surest = dict(sorted(faces.items(), key=lambda item: -item[1].confidence)[:1])
        yield surest, partial(_features, cache(partial(recogniser.describe, frame)))


def _features(
    describe: Callable[[tuple[Detection, ...]], FloatArray], faces: Sequence[Detection]
) -> FloatArray:
    return describe(tuple(faces))
