"""The contract of a classifier."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from facebench.base.classifier import Classifier, Fold
from facebench.base.context import Context
from facebench.base.kinds import Array, IntArray
from facebench.base.online import OnlineClassifier
from facebench.base.samples import Samples
from facebench.pipeline.parameters import configured, unset
from facebench.pipeline.variants import combinations
from facebench.testing.clauses import attempting, call, close, require, require_array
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
    fold: Fold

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
    fault = "It must take either 'gram' or 'vectors'."
    require(
        classifier,
        classifier.takes == ("gram",)
        or ("vectors" in classifier.takes and "gram" not in classifier.takes),
        fault,
    )
    (given,) = examples_for(classifier, ["vectors"], samples)
    X = given.data
    if "gram" in classifier.takes:
        X = rbf_kernel(X, gamma=1 / X.var(axis=0).sum())
    context = given.context if classifier.needs_context else None
    open_types, declared_part = unset([classifier], "target_type"), classifier
    for target_type in dict.fromkeys(task.target_type for task in served_tasks(classifier)):
        if (y := target_of(given, target_type)) is None:
            continue
        classifier = configured(declared_part, dict.fromkeys(open_types, target_type))
        case = _Case(X, y, context, Fold(*halves(len(X))))
        _check_answers(classifier, case)
        _check_candidates(classifier, case)
        if target_type == "labels":
            train, test = case.fold.fit, case.fold.predict
            two = np.isin(case.y[train], np.unique(case.y)[:2])
            _fit_and_answer(classifier, replace(case, fold=Fold(train[two], test)))
        if not classifier.needs_context:
            grid = {f"part__{name}": values[:2] for name, values in classifier.candidates.items()}
            check_searchable(classifier, [("part", classifier)], grid, X, case.y)


def _check_answers(classifier: Classifier, case: _Case) -> None:
    answers = check_reproducible(classifier, _fit_and_answer, case)
    fitted, test = _fit(classifier, case), case.fold.predict
    # A row may draw on the earlier frames of its clip, and so on the rows before it.
    parts = [slice(1), slice(len(test) // 2), *([] if case.context else [slice(None, None, -1)])]
    for rows in parts:
        apart = _answer(fitted, replace(case, fold=Fold(case.fold.fit, test[rows])))
        require(
            classifier,
            all(close(whole[rows], own) for whole, own in zip(answers, apart, strict=True)),
            "Its answer for a sample depends on other test samples. Learn in `fit` alone.",
        )
    diagnostics = call(fitted, "diagnostics")
    with attempting(classifier, "Reading `diagnostics`", "It must give a number for each name."):
        [float(value) for value in diagnostics.values()]
    held_out = classifier.split(case.X, case.fold)[1]
    methods = ("predict", "decision_function")[: len(answers)]
    check_storable(
        fitted, lambda copy: [getattr(copy, name)(held_out, **case.extra(test)) for name in methods]
    )
    if isinstance(fitted, OnlineClassifier) and case.context:
        _check_followers(fitted, held_out, case.context[test], answers[-1])


def _check_followers(fitted: OnlineClassifier, X: Array, context: Context, scores: Array) -> None:
    with attempting(fitted, "Following a track"):
        followers = {clip: fitted.follow() for clip in context.clip}
        frames = zip(context.clip, X, context.pose, context.confidence, strict=True)
        live = [followers[clip].update(x, tuple(pose), sure) for clip, x, pose, sure in frames]
    fault = "A follower and `decision_function` give different scores for the same frames."
    require(fitted, close(scores, np.array(live)), fault)


def _check_candidates(classifier: Classifier, case: _Case) -> None:
    """Compare `try_candidates` with plain fits, on inner folds and on rows that have no targets."""
    candidates = combinations({name: tuple(v) for name, v in classifier.candidates.items()})
    order = np.r_[case.fold.fit, case.fold.predict]
    known, places = len(case.fold.fit), np.arange(len(order))
    X = case.X[np.ix_(order, case.fold.fit)] if "gram" in classifier.takes else case.X[order]
    y, context = case.y[case.fold.fit], case.context and case.context[order]
    thirds = places[:known] % 3
    inner = [Fold(np.flatnonzero(thirds != k), np.flatnonzero(thirds == k)) for k in range(3)]
    for folds, rows in ((inner, known), ([Fold(places[:known], places[known:])], len(order))):
        arguments = (X[:rows], y, folds, candidates, context and context[places[:rows]])
        untouched = X.copy()
        with attempting(classifier, "`try_candidates`"):
            tried = [np.array(each) for each in classifier.try_candidates(*arguments)]
            plain = [np.array(each) for each in Classifier.try_candidates(classifier, *arguments)]
        fault = "`try_candidates` changes its input, which other methods share. Work on a copy."
        require(classifier, np.array_equal(X, untouched), fault)
        require(
            classifier,
            [each.shape for each in tried] == [each.shape for each in plain],
            "`try_candidates` must yield, for each fold, a prediction for each candidate.",
        )
        one, other = np.concatenate(plain, axis=1), np.concatenate(tried, axis=1)
        wrong = (
            one != other
            if y.dtype.kind == "U"
            else ~(abs(one - other) <= _SOLVER_TOLERANCE * np.ptp(y))
        )
        require(
            classifier,
            wrong.mean() <= _SHARE_OF_CLOSE_CALLS,
            f"`try_candidates` disagrees with `fit` and `predict` on {wrong.mean():.0%} of the "
            "predictions. See that it applies each candidate, and fits on fold.fit alone.",
        )


def _fit(classifier: Classifier, case: _Case) -> Classifier:
    training, rows = classifier.split(case.X, case.fold)[0], case.fold.fit
    fitted: Classifier = call(clone(classifier), "fit", training, case.y[rows], **case.extra(rows))
    return fitted


def _fit_and_answer(classifier: Classifier, case: _Case) -> list[Array]:
    return _answer(_fit(classifier, case), case)


def _answer(fitted: Classifier, case: _Case) -> list[Array]:
    """Return the predictions and, if there are any, the scores."""
    X, extra = fitted.split(case.X, case.fold)[1], case.extra(case.fold.predict)
    shape = (len(X), *case.y.shape[1:])
    predicted = require_array(fitted, "predict", call(fitted, "predict", X, **extra), shape)
    if case.y.dtype.kind == "f":
        return [predicted]
    labels, classes = np.unique(case.y[case.fold.fit]), np.asarray(getattr(fitted, "classes_", []))
    fault = "`fit` must set classes_ to the labels that it was shown, each once."
    require(fitted, sorted(classes.tolist()) == labels.tolist(), fault)
    fault = "`predict` must give labels that `fit` was shown, and not their places in classes_."
    require(fitted, np.isin(predicted.astype(str), labels).all(), fault)
    if not hasattr(fitted, "decision_function"):
        return [predicted]
    scores = call(fitted, "decision_function", X, **extra)
    scores = require_array(fitted, "decision_function", scores, (len(X), len(classes)))
    require(
        fitted,
        close(scores.max(axis=1), scores[predicted[:, None] == classes], 1e-6),
        "The predicted label must have the highest score of `decision_function`, whose columns "
        "follow classes_. Negate distances.",
    )
    return [predicted, scores]
