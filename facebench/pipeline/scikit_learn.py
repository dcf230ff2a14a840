"""Methods and kernels as plain scikit-learn objects."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from facebench.base.classifier import Classifier
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, FloatArray, Kind
from facebench.base.method import Method
from facebench.base.representation import Representation
from facebench.base.task import Task
from facebench.errors import InputError
from facebench.pipeline.adapters import AnyTransformer, Rows
from facebench.pipeline.chains import MethodLike, read_method
from facebench.pipeline.compatibility import Problem
from facebench.pipeline.estimator import MethodEstimator, as_scikit_learn_scores
from facebench.pipeline.fitted import FittedKernel
from facebench.pipeline.parameters import name_of, seeds, with_values
from facebench.registry import Registry, registry


class Gram(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Any kernel as a scikit-learn transformer.

    `transform` takes n samples, and gives their (n, n_training) Gram matrix.

    Parameters
    ----------
    kernel
        Its parameters are addressed as ``kernel__NAME``.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def fit(self, X: Array, y: Array | None = None) -> Self:
        """Fit a copy of the kernel, and keep the training samples.

        Parameters
        ----------
        X : (n_training, ...)
            Features of a kind that the kernel takes.
        y
            Ignored.

        Returns
        -------
        self
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Array, y: Array | None = None) -> FloatArray:
        self.fitted_ = FittedKernel.fit(self.kernel, self._field(X))
        pairwise = self.fitted_.pairwise()
        self.scale_ = self.fitted_.kernel.scale(pairwise)
        return self.fitted_.kernel.gram(pairwise, self.scale_)

    def transform(self, X: Array) -> FloatArray:
        """Compute the kernel between samples and the training samples.

        Parameters
        ----------
        X : (n_samples, ...)
            Features of the same kind as in `fit`.

        Returns
        -------
        (n_samples, n_training)
            The Gram matrix.
        """
        return self.fitted_.kernel.gram(self.fitted_.pairwise(self._field(X)), self.scale_)

    def _field(self, X: Array) -> Array:
        """Pick the kernel's own kind from a representation that gives several."""
        X = np.asarray(X)
        if X.dtype.names is None:
            return X
        return X[next(kind for kind in self.kernel.takes if kind in X.dtype.names)]


class ChainPipeline(Pipeline):  # type: ignore[misc]
    """A ``Pipeline`` that gives the scores of facebench's classifiers in scikit-learn's form."""

    @available_if(lambda self: hasattr(self[-1], "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Array, **params: Any) -> FloatArray:
        """Score each sample for each class. Two classes have one score, positive for the second."""
        return as_scikit_learn_scores(super().decision_function(X, **params), self[-1])


def pipeline(
    method: MethodLike,
    task: str | None = None,
    kind: Kind | None = None,
    plugins: Iterable[str | Path] = (),
) -> Any:
    """Return a method as a scikit-learn estimator, with its default parameters and no tuning.

    Parameters
    ----------
    method
        As for `compare`.
    task, kind
        What to predict, and from what. Each defaults to the first that the method serves.
    plugins
        Plugin files, for parts that aren't installed.

    Returns
    -------
    Pipeline or MethodEstimator
        A plain chain becomes a ``Pipeline`` whose steps have the parts' names, each kernel inside
        a `Gram`. A repeated name is numbered, as in "pca" and "pca-2". Any other method becomes a
        `MethodEstimator`. A method for verification has no `predict`: its `transform` scores
        samples against those that it was fitted on. For two classes, `decision_function` gives
        one score for each sample, so ``scoring="roc_auc"`` works.
    """
    built, problem = _first_that_fits(method, task, kind, registry(plugins))
    kind = problem.kind
    fixed = {key: values[0] for key, values in built.candidates.items() if len(values) == 1}
    if task is None:  # the targets given to `fit` then show their type
        typed = (part for part in built.parts() if "target_type" in part.get_params(deep=False))
        fixed |= {f"{name_of(part)}.target_type": None for part in typed}
    built = with_values(built, seeds(built.parts(), 0) | fixed)
    branch, *others = built.branches
    # Only a `Gram` picks its own kind from a representation that gives several.
    before_others = branch.representations[: -1 if branch.kernel else None]
    plain = not (built.augmenter or others or branch.view or kind == "clips")
    if not plain or any(step.gives[1:] for step in before_others):
        return MethodEstimator(built, kind, problem.task)
    parts = list(built.parts())
    if isinstance(parts[0], AnyTransformer) and kind == "pictures":
        parts.insert(0, Rows())
    seen: Counter[str] = Counter()
    named = []
    for part in parts:
        name = re.sub("__+", "_", name_of(part))
        seen[name] += 1
        numbered = f"{name}-{seen[name]}" if seen[name] > 1 else name
        named.append((numbered, Gram(part) if isinstance(part, Kernel) else part))
    return ChainPipeline(named)


def _first_that_fits(
    method: MethodLike, task: str | None, kind: Kind | None, parts: Registry
) -> tuple[Method, Problem]:
    named = [parts.make(Task, name) for name in ([task] if task else parts.names(Task))]
    tasks = [candidate for candidate in named if Representation in candidate.roles]
    tasks.sort(key=lambda candidate: Classifier not in candidate.roles)
    if not tasks:
        raise InputError(f"A method for {task} can't be used as a scikit-learn estimator.")
    kinds: tuple[Kind, ...] = (kind,) if kind else ("pictures", "vectors", "clips")
    errors = []
    for sample_kind, served_task in product(kinds, tasks):
        problem = Problem(served_task, sample_kind, has_context=True)
        try:
            return read_method(method, parts, problem), problem
        except InputError as error:
            errors.append(error)
    raise errors[0]
