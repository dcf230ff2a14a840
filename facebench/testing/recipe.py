"""The contract of a recipe: a whole method under one name."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from sklearn.base import clone

from facebench.base.kinds import Kind
from facebench.base.method import Method, Recipe
from facebench.base.part import Part
from facebench.base.protocol import Protocol
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.errors import InputError
from facebench.pipeline.compatibility import Problem, check_fit
from facebench.pipeline.estimator import MethodEstimator
from facebench.pipeline.parameters import name_of, seeds, unset, with_values
from facebench.registry import role_of
from facebench.testing.augmenter import check_augmenter
from facebench.testing.classifier import check_classifier
from facebench.testing.clauses import attempting, require
from facebench.testing.declarations import check_values, declared
from facebench.testing.examples import examples_for, halves, served_tasks, target_of
from facebench.testing.kernel import check_kernel
from facebench.testing.lifecycle import check_reproducible, check_searchable
from facebench.testing.representation import check_representation

CHECKS_IN_A_CHAIN: dict[str, Callable[..., None]] = {
    "augmenter": check_augmenter,
    "representation": check_representation,
    "kernel": check_kernel,
    "classifier": check_classifier,
}
"""By role."""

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
    for task, examples in product(served_tasks(recipe), examples_for(recipe, _KINDS, samples)):
        y = target_of(examples, task.target_type)
        if y is not None and (method := _built(recipe, task, examples.kind)):
            served = True
            _check_method(recipe, method, task, replace(examples, target=y))
            unnamed |= {repr(step): step for step in method.parts() if not hasattr(step, "name")}
    require(recipe, served, f"`build` refuses every task on {', '.join(_KINDS)}.")
    for step in unnamed.values():
        CHECKS_IN_A_CHAIN[role_of(type(step))](step)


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
    check_reproducible(recipe, _answer, estimator, samples)
    if hasattr(estimator, "predict"):
        check_searchable(recipe, [("method", estimator)], {}, samples.data, samples.target)


def _answer(recipe: Recipe, estimator: MethodEstimator, samples: Samples) -> object:
    """Fit the method and ask its head, as its task would in a comparison."""
    task, split = estimator.task, Split(*halves(len(samples)))
    assert task is not None
    with attempting(recipe, "Running its method"):
        y = task.training_targets(samples, split)
        fitted = clone(estimator).fit(samples.data[split.train], y[split.train])
        query = task.query(estimator.method, Protocol(), samples, split)
        return fitted.answer(samples.data[split.test], query)
