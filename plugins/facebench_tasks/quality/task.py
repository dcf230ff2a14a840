"""The task of predicting which images a recogniser will fail on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from facebench import (
    Experiment,
    InputError,
    Method,
    Part,
    Protocol,
    Representation,
    Samples,
    Split,
    Table,
    TableRow,
)
from facebench.base import (
    Array,
    Axis,
    Figure,
    Head,
    IntArray,
    Kind,
    Pairs,
    Panel,
    Prediction,
    Request,
    Row,
    Series,
    object_array,
)
from facebench_tasks.quality import measures
from facebench_tasks.quality.discard import MOST_DISCARDED, PAUC, DiscardCurve
from facebench_tasks.quality.files import ScoredSamples, read_genuine_scores, read_qualities
from facebench_tasks.recognisers import AfterRecogniser, learns

MEASURES = (
    measures.EmbeddingLength,
    measures.MirrorAgreement,
    measures.Sharpness,
    measures.FaceSize,
    measures.DetectorConfidence,
    measures.RandomQuality,
)

_MOST_PAIRS = 2_000_000
_PAIRS_AT_ONCE = 4096
_NOTE = (
    "A lower pAUC is better, and a random measure has about 0.01. It is the area under the FNMR, "
    "which starts at 5%, while the worst 20% of the genuine pairs are discarded."
)


class _MeasuringHead(Head):
    def __init__(self, measure: measures.QualityMeasure) -> None:
        self.measure = measure

    def answer(self, features: Sequence[Array], query: Any = None) -> tuple[Array, Array]:
        """Return the faces' qualities, and their vectors at unit length."""
        qualities = np.array(self.measure.score(query, features[0]), float)
        if qualities.shape != (expected := (len(query),)):
            raise InputError(f"the qualities have shape {qualities.shape}; expected {expected}")
        return np.where(np.isnan(qualities), -np.inf, qualities), normalize(features[0])


class Quality(AfterRecogniser):
    """Which images a recogniser will fail on. A chain is a recogniser and a quality measure.

    A genuine pair has the lower quality of its two images, and the cosine of their vectors as its
    score. Pairs are discarded from the lowest quality up, which should lower the FNMR.
    """

    name = "quality"
    title = "Quality"
    metrics = (PAUC,)
    roles = (Representation, measures.QualityMeasure)
    predictions_part = measures.GivenQuality
    tables = (Table("Methods", tuple(TableRow("", m.name) for m in MEASURES), notes=(_NOTE,)),)

    def chains_for(
        self, part: Part, kind: Kind, offered: Sequence[type[Part]]
    ) -> Sequence[tuple[Part | str, ...]]:
        """Put a file of predictions beside the random row."""
        chains = super().chains_for(part, kind, offered)
        if isinstance(part, measures.GivenQuality):
            return [(*chains[0][:-1], measures.RandomQuality.name), *chains]
        return chains

    def read_data(self, file: Path, pictures: Path, request: Request) -> Experiment | None:
        return read_genuine_scores(file)

    def read_predictions(self, path: Path, samples: Samples) -> Array:
        return read_qualities(path, samples)

    def check_side(self, samples: Samples, rows: IntArray, pairs: Pairs | None) -> None:
        if not len(_genuine_pairs(samples, rows, pairs)[0]):
            raise InputError("has no genuine pair. It needs two different pictures of one person.")

    def trains(self, method: Method) -> bool:
        return learns(method)

    def inner_splits(self, *arguments: Any) -> list[Split]:
        """Tune nothing, so that all measures judge the same recogniser."""
        return []

    def head(self, method: Method) -> Head:
        return _MeasuringHead(*method.head_parts)

    def query(self, method: Method, protocol: Protocol, samples: Samples, split: Split) -> Array:
        measure: measures.QualityMeasure = method.head_parts[0]
        return measure.read(samples.take(split.test), method)

    def record(self, answer: tuple[Array, Array], samples: Samples, split: Split) -> Prediction:
        """Store each genuine pair's quality and score with its first image."""
        qualities, vectors = answer
        left, right = _genuine_pairs(samples, split.test, split.test_pairs)
        if isinstance(samples, ScoredSamples):
            scores = samples.scores
        else:
            batches = gen_batches(len(left), _PAIRS_AT_ONCE)
            scores = np.concatenate(
                [np.vecdot(vectors[left[b]], vectors[right[b]]) for b in batches]
            )
        pairs = np.c_[np.minimum(qualities[left], qualities[right]), scores][np.argsort(left)]
        by_image = np.split(pairs, np.bincount(left, minlength=len(qualities)).cumsum()[:-1])
        return Prediction({"quality": qualities, "pairs": object_array(by_image)})

    def figures(self, experiment: Experiment, rows: Sequence[Row]) -> Sequence[Figure]:
        """Plot the error-versus-discard curves of each setting's first split."""
        shares, panels = np.linspace(0, MOST_DISCARDED, 201), []
        for setting in experiment.settings:
            curves = []
            for row in (row for row in rows if row.setting == setting.name and row.outcomes):
                pairs = row.outcomes[0].columns["pairs"]
                discarded, fnmr = DiscardCurve(pairs).steps(np.ones(len(pairs), bool))
                steps = np.searchsorted(discarded, shares, "right") - 1
                curves.append(Series.of(row.method, 100 * shares, 100 * fnmr[steps]))
            labels = setting.label or setting.name, "Genuine pairs discarded (%)", "FNMR (%)"
            panels.append(Panel(*labels, tuple(curves), y_axis=Axis(includes=(0,))))
        return (Figure("error-versus-discard", "Error versus discard", tuple(panels)),)


def _genuine_pairs(samples: Samples, rows: IntArray, listed: Pairs | None) -> Array:
    """Return the (2, n_pairs) places in `rows` of a list's genuine pairs, or else of all."""
    if listed is not None:
        places = np.full(len(samples), -1)
        places[rows] = np.arange(len(rows))
        sides = places[[listed.left, listed.right]]
        return sides[:, listed.same & (sides >= 0).all(axis=0)]
    _, people, sizes = np.unique(samples.target[rows], return_inverse=True, return_counts=True)
    if (count := sizes @ (sizes - 1) // 2) > _MOST_PAIRS:
        raise InputError(
            f"has {count:,} genuine pairs, past the limit of {_MOST_PAIRS:,}. Use fewer pictures "
            "of each person, or a list of pairs."
        )
    members = sparse.eye_array(len(sizes), format="csr")[people]
    sides = np.array(sparse.triu(members @ members.T, k=1).coords)
    groups = rows if samples.duplicate_groups is None else samples.duplicate_groups[rows]
    return sides[:, np.not_equal(*groups[sides])]
