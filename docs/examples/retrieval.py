"""A task with a head of its own, in which each test picture retrieves the others."""

import numpy as np

import facebench as fb
from facebench.base import Figure, Head, Panel, Prediction, Series


class Ranker(Head):
    """Orders the other test samples by a kernel, the most similar first."""

    def __init__(self, kernel):
        self.kernel = kernel

    def answer(self, features, query=None):
        prepared = self.kernel.prepare(features[0])
        similarity = self.kernel.gram(self.kernel.pairwise(prepared, prepared), 1.0)
        np.fill_diagonal(similarity, -np.inf)
        return np.argsort(-similarity, axis=1, kind="stable")[:, :5]


def first_hit(samples, split, prediction):
    """Tell, for each test sample, whether its nearest neighbour shows the same person."""
    return prediction.columns["hits"][:, 0]


class Retrieval(fb.Task):
    """Whether a picture's nearest neighbours show the same person."""

    name = "retrieval"
    title = "Retrieval"
    roles = (fb.Representation, fb.Kernel)
    optional_roles = ()
    labels_are_people = True
    metrics = (fb.Measure(name="precision_at_1", label="Precision at 1", values=first_hit),)

    def head(self, method):
        return Ranker(method.branches[0].kernel)

    def record(self, answer, samples, split):
        people = samples.target[split.test]
        return Prediction({"hits": people[answer] == people[:, None]})

    def inner_folds(self, target, groups, seed):
        return [np.arange(start, len(target), 2) for start in (0, 1)]

    def held_out_loss(self, answers, samples, splits):
        hits = [self.record(a, samples, s).columns["hits"] for a, s in zip(answers, splits)]
        return -float(np.concatenate(hits)[:, 0].sum())

    def figures(self, experiment, rows):
        hits = {row.method: row.outcomes[0].columns["hits"] for row in rows if row.outcomes}
        lines = [Series(name, (1, 2, 3, 4, 5), tuple(h.mean(axis=0))) for name, h in hits.items()]
        return [Figure("hits-by-rank", "Hits by rank", (Panel("", "Rank", "Share", tuple(lines)),))]
