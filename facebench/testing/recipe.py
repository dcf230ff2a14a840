"""The contract of a recipe: a whole method under one name."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from sklearn.base import clone

from facebench.base.classifier import Classifier, NoClassifier
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, Kind
from facebench.base.method import Method, Recipe
from facebench.base.pairs import Pairs
from facebench.base.part import Part
from facebench.base.representation import Augmenter, Representation
from facebench.base.samples import Samples
from facebench.base.task import Task
from facebench.errors import InputError
from facebench.pipeline.compatibility import Problem, check_fit
from facebench.pipeline.estimator import MethodEstimator
from facebench.pipeline.parameters import name_of, seeds, unset, with_values
from facebench.testing.augmenter import check_augmenter
from facebench.testing.classifier import check_classifier
from facebench.testing.clauses import (
    attempting,
    require,
)
from facebench.testing.declarations import check_values, declared
from facebench.testing.examples import examples_for, halves, served_tasks, target_of
from facebench.testing.kernel import check_kernel
from facebench.testing.lifecycle import check_reproducible, check_searchable
from facebench.testing.representation import check_representation

_CHECKS: dict[type[Part], Callable[..., None]] = {
    Augmenter: check_augmenter,
    Representation: check_representation,
    Kernel: check_kernel,
    Classifier: check_classifier,
}
_KINDS: tuple[Kind, ...] = ("pictures", "clips", "vectors")


def check_recipe(part: Recipe | type[Recipe], samples: Samples | None = None) -> None:
    """Check each method that a recipe builds, and each of their parts that has no name.

    A part with a name is registered, and has its own check.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    samples
        Pictures, clips or vectors, with targets. By default, generated ones of each kind.
    """
    recipe = declared(part, Recipe)
    unnamed: dict[str, Part] = {}
    served = False
    for task, given in product(served_tasks(recipe), examples_for(recipe, _KINDS, samples)):
        y = target_of(given, task.target_type)
        if y is not None and (method := _built(recipe, task, given.kind)):
            served = True
            _check_method(recipe, method, task, replace(given, target=y))
            unnamed |= {repr(each): each for each in method.parts() if not hasattr(each, "name")}
    require(recipe, served, f"`build` refuses every task on {', '.join(_KINDS)}.")
    for each in unnamed.values():
        next(check for role, check in _CHECKS.items() if isinstance(each, role))(each)


def _built(recipe: Recipe, task: Task, kind: Kind) -> Method | None:
    advice = "Raise InputError for a task or a kind that it doesn't serve."
    with attempting(recipe, f"Building a method for {task.name} on {kind}", advice):
        try:
            method = recipe.build(task.name, kind)
        except InputError:
            return None
        require(recipe, isinstance(method, Method), "`build` must give a Method.")
        check_fit(method, Problem(task, kind, has_context=True))
    return method


def _check_method(recipe: Recipe, method: Method, task: Task, samples: Samples) -> None:
    weights = [branch.weight for branch in method.branches]
    require(recipe, weights and min(weights) > 0, "It needs branches, each of a positive weight.")
    parts = {name_of(part): part for part in method.parts()}
    for key, values in method.candidates.items():
        owner, _, parameter = key.partition(".")
        require(
            recipe,
            owner in parts,
            f"The candidates for {key} address none of its parts: {', '.join(parts)}.",
        )
        check_values(parts[owner], parameter, values)
    if method.classifier.needs_context:  # which a scikit-learn estimator has no way to get
        return
    fixed = {key: values[0] for key, values in method.candidates.items() if len(values) == 1}
    fixed |= dict.fromkeys(unset(method.parts(), "target_type"), task.target_type)
    estimator = MethodEstimator(
        with_values(method, seeds(method.parts(), 0) | fixed), samples.kind, task
    )
    X, y = samples.data, samples.target
    check_reproducible(recipe, _answer, estimator, X, y)
    if not method.has_classifier:
        return
    check_searchable(recipe, [("method", estimator)], {}, X, y)


def _answer(recipe: Recipe, estimator: MethodEstimator, X: Array, y: Array) -> list[Array]:
    train, test = halves(len(X))
    with attempting(recipe, "Running its method"):
        fitted = clone(estimator).fit(X[train], y[train])
        if isinstance(estimator.method.classifier, NoClassifier):
            return [fitted.score_pairs(X, Pairs(test[1:], test[:-1], y[test[1:]] == y[test[:-1]]))]
        return [fitted.transform(X[test]), fitted.predict(X[test])]
