"""The task of sorting the faces of new people into clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from facebench import InputError, Method, Representation, Samples, Split, Table, TableRow
from facebench.base import Answer, Array, Head, IntArray, Pairs, Prediction
from facebench.tasks import Verification
from facebench_tasks.clustering.algorithms import AverageLinkage, ChineseWhispers, Clusterer, Dbscan
from facebench_tasks.clustering.metrics import BCUBED_F, CLUSTERING_METRICS
from facebench_tasks.recognisers import AfterRecogniser

CLUSTERERS = (AverageLinkage, Dbscan, ChineseWhispers)

MOST_FACES = 200_000
"""The time grows with the square of the number of faces."""


def refuse_too_many(count: int, start: str) -> None:
    """Raise `InputError` past `MOST_FACES`, in words that follow `start`."""
    if count > MOST_FACES:
        raise InputError(
            f"{start} {count:,} faces or photos, past the limit of {MOST_FACES:,} for clustering. "
            "Cluster a part of them."
        )


class _ClusteringHead(Head):
    def __init__(self, clusterer: Clusterer) -> None:
        self.clusterer = clusterer

    def answer(self, features: Sequence[Array], query: Any = None) -> Answer:
        return Answer(np.asarray(self.clusterer.cluster(normalize(features[0].astype(np.float32)))))


class Clustering(AfterRecogniser):
    """Which faces show one person, for people who were not trained on.

    A chain is a recogniser and a clusterer. Tuning maximises the BCubed F of up to 4,000 faces of
    training people.
    """

    name = "clustering"
    title = "Clustering"
    metrics = CLUSTERING_METRICS
    outputs = ("cluster",)
    roles = (Representation, Clusterer)
    tables = (Table("Methods", tuple(TableRow("", part.name) for part in CLUSTERERS)),)

    def head(self, method: Method) -> Head:
        return _ClusteringHead(*method.head_parts)

    def check_side(self, samples: Samples, rows: IntArray, pairs: Pairs | None) -> None:
        refuse_too_many(len(rows), "has")
        Verification().check_side(samples, rows, pairs)

    def inner_splits(self, *arguments: Any) -> list[Split]:
        return Verification().inner_splits(*arguments)

    def held_out_loss(
        self, answers: Sequence[Answer], samples: Samples, splits: Sequence[Split]
    ) -> float:
        assert BCUBED_F.prepare
        loss = 0.0
        for answer, split in zip(answers, splits, strict=True):
            score_of = BCUBED_F.prepare(samples, split, self.record(answer, samples, split))
            loss -= score_of(np.ones(len(split.test), bool))
        return loss

    def record(self, answer: Answer, samples: Samples, split: Split) -> Prediction:
        """Number the clusters. Libraries mark noise by −1, which gets a cluster for each face."""
        names, clusters = np.unique(answer.predicted, return_inverse=True)
        if clusters.shape != split.test.shape:
            raise InputError(
                f"the clusters have shape {clusters.shape}; expected {split.test.shape}"
            )
        is_noise = np.isin(names.astype(str), ("-1", "-1.0"))[clusters]
        clusters[is_noise] = len(names) + np.arange(is_noise.sum())
        return Prediction({"cluster": clusters})
