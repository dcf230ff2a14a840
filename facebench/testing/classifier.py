"""The contract of a classifier."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from facebench.base.classifier import Classifier, Fold
from facebench.base.context import Context
from facebench.base.kinds import Array, IntArray
from facebench.base.online import OnlineClassifier
from facebench.base.samples import Samples
from facebench.pipeline.parameters import configured, unset
from facebench.pipeline.variants import combinations
from facebench.testing.clauses import (
    attempting,
    call,
    call_for_array,
    close,
    fitted_copy,
    keeping,
    require,
)
from facebench.testing.declarations import check_words, declared
from facebench.testing.examples import examples_for, halves, served_tasks, target_of
from facebench.testing.lifecycle import check_reproducible, check_searchable, check_storable

# A solver that starts from another candidate's solution stops at a slightly different one.
_SOLVER_TOLERANCE = 0.01
_SHARE_OF_CLOSE_CALLS = 0.02


@dataclass(frozen=True)
class _Case:
    """Samples as a classifier gets them: a square Gram matrix, or vectors."""

    X: Array
    y: Array
    context: Context | None
    train: IntArray
    test: IntArray

    def split(self, classifier: Classifier) -> tuple[Array, Array]:
        return classifier.split(self.X, Fold(self.train, self.test))

    def extra(self, rows: IntArray) -> dict[str, Any]:
        return {"context": self.context[rows]} if self.context else {}


def check_classifier(part: Classifier | type[Classifier], samples: Samples | None = None) -> None:
    """Check a classifier's predictions, scores and tuning on each task that it supports.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    samples
        Vectors of shape (n_samples, n_features), with targets. By default, generated ones.
    """
    classifier = declared(part, Classifier)
    check_words(classifier, "takes", ("gram", "vectors", "pictures", "clips", "sets"))
    require(
        classifier,
        classifier.takes == ("gram",)
        or ("vectors" in classifier.takes and "gram" not in classifier.takes),
        "It must take either 'gram' or 'vectors'.",
    )
    (examples,) = examples_for(classifier, ["vectors"], samples)
    X = examples.data
    if "gram" in classifier.takes:
        X = rbf_kernel(X, gamma=1 / X.var(axis=0).sum())
    context = examples.context if classifier.needs_context else None
    train, test = halves(len(X))
    open_types = unset([classifier], "target_type")
    for target_type in dict.fromkeys(task.target_type for task in served_tasks(classifier)):
        if (y := target_of(examples, target_type)) is None:
            continue
        typed = configured(classifier, dict.fromkeys(open_types, target_type))
        case = _Case(X, y, context, train, test)
        _check_answers(typed, case)
        _check_candidates(typed, case)
        if target_type == "labels":
            of_two_classes = np.isin(y[train], np.unique(y)[:2])
            _fit_and_answer(typed, replace(case, train=train[of_two_classes]))
        if not typed.needs_context:
            grid = {f"part__{name}": values[:2] for name, values in typed.candidates.items()}
            check_searchable(typed, [("part", typed)], grid, X, y)


def _check_answers(classifier: Classifier, case: _Case) -> None:
    answers = check_reproducible(classifier, _fit_and_answer, case)
    fitted = _fit(classifier, case)
    subsets = [slice(1), slice(len(case.test) // 2)]
    if not case.context:  # with which a row may draw on the earlier frames of its clip
        subsets.append(slice(None, None, -1))
    for rows in subsets:
        apart = _answer(fitted, replace(case, test=case.test[rows]))
        require(
            classifier,
            all(close(whole[rows], subset) for whole, subset in zip(answers, apart, strict=True)),
            "Its answer for a sample depends on other test samples. Learn in `fit` alone.",
        )
    diagnostics = call(fitted, "diagnostics")
    with attempting(classifier, "Reading `diagnostics`", "It must give a number for each name."):
        [float(value) for value in diagnostics.values()]
    held_out, extra = case.split(classifier)[1], case.extra(case.test)
    methods = ("predict", "decision_function")[: len(answers)]
    check_storable(
        fitted, lambda copy: [getattr(copy, name)(held_out, **extra) for name in methods]
    )
    if isinstance(fitted, OnlineClassifier) and case.context:
        _check_followers(fitted, held_out, case.context[case.test], answers[-1])


def _check_followers(fitted: OnlineClassifier, X: Array, context: Context, scores: Array) -> None:
    with attempting(fitted, "Following a track"):
        followers = {clip: fitted.follow() for clip in context.clip}
        frames = zip(context.clip, X, context.pose, context.confidence, strict=True)
        live = [followers[clip].update(x, tuple(pose), sure) for clip, x, pose, sure in frames]
    require(
        fitted,
        close(scores, np.array(live)),
        "A follower and `decision_function` give different scores for the same frames.",
    )


def _check_candidates(classifier: Classifier, case: _Case) -> None:
    """Compare `try_candidates` with plain fits, on inner folds and on rows that have no targets."""
    candidates = combinations(
        {name: tuple(values) for name, values in classifier.candidates.items()}
    )
    y, n_known = case.y[case.train], len(case.train)
    places = np.arange(n_known + len(case.test))
    known, thirds = places[:n_known], places[:n_known] % 3
    inner_folds = [Fold(known[thirds != third], known[thirds == third]) for third in range(3)]
    for folds, rows in (
        (inner_folds, case.train),
        ([Fold(known, places[n_known:])], np.r_[case.train, case.test]),
    ):
        X = replace(case, test=rows).split(classifier)[1].copy()
        arguments = (X, y, folds, candidates, case.context and case.context[rows])
        with keeping(classifier, "try_candidates", X):
            tried = list(map(np.array, classifier.try_candidates(*arguments)))
            plain = list(map(np.array, Classifier.try_candidates(classifier, *arguments)))
        require(
            classifier,
            list(map(np.shape, tried)) == list(map(np.shape, plain)),
            "`try_candidates` must yield, for each fold, a prediction for each candidate.",
        )
        expected, actual = np.hstack(plain), np.hstack(tried)
        if y.dtype.kind == "U":
            wrong = expected != actual
        else:
            wrong = ~(abs(expected - actual) <= _SOLVER_TOLERANCE * np.ptp(y))  # NaN is wrong
        require(
            classifier,
            wrong.mean() <= _SHARE_OF_CLOSE_CALLS,
            f"`try_candidates` disagrees with `fit` and `predict` on {wrong.mean():.0%} of the "
            "predictions. See that it applies each candidate, and fits on fold.fit alone.",
        )


def _fit(classifier: Classifier, case: _Case) -> Classifier:
    training = case.split(classifier)[0]
    return fitted_copy(classifier, training, case.y[case.train], **case.extra(case.train))


def _fit_and_answer(classifier: Classifier, case: _Case) -> list[Array]:
    return _answer(_fit(classifier, case), case)


def _answer(fitted: Classifier, case: _Case) -> list[Array]:
    """Return the predictions and, if there are any, the scores."""
    X, extra = case.split(fitted)[1], case.extra(case.test)
    predicted = call_for_array(fitted, "predict", X, shape=case.y[case.test].shape, **extra)
    if case.y.dtype.kind == "f":
        return [predicted]
    labels, classes = np.unique(case.y[case.train]), np.asarray(getattr(fitted, "classes_", []))
    require(
        fitted,
        sorted(classes.tolist()) == labels.tolist(),
        "`fit` must set classes_ to the labels that it was shown, each once.",
    )
    require(
        fitted,
        np.isin(predicted.astype(str), labels).all(),
        "`predict` must give labels that `fit` was shown, and not their places in classes_.",
    )
    if not hasattr(fitted, "decision_function"):
        return [predicted]
    scores = call_for_array(fitted, "decision_function", X, shape=(len(X), len(classes)), **extra)
    require(
        fitted,
        close(scores.max(axis=1), scores[predicted[:, None] == classes], 1e-6),
        "The predicted label must have the highest score of `decision_function`, whose columns "
        "follow classes_. Negate distances.",
    )
    return [predicted, scores]
