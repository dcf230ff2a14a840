"""Heads: what follows a method's representations, and gives its answers."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from facebench.base.context import Context
from facebench.base.kinds import Array


class Head(BaseEstimator):  # type: ignore[misc]
    """Turns features into answers: a classifier, a pair scorer, a search or a detector.

    `Task.head` makes one of a method's last parts. As in scikit-learn, ``__init__`` stores its
    arguments, and the core fits a clone. `fit` and `answer` run in a worker.
    """

    is_slow_to_fit: ClassVar[bool] = False
    """Whether to cache the fitted head by itself, so that several methods can share it."""

    def fit(self, features: Sequence[Array], y: Array, context: Context | None = None) -> Self:
        """Fit on the reference samples.

        Parameters
        ----------
        features
            For each branch, the (n_reference, ...) output of its representations.
        y : (n_reference, ...)
            From `Task.training_targets`.
        context
            Their poses and clips, for a classifier that `needs_context`.
        """
        return self

    def answer(self, features: Sequence[Array], query: Any = None) -> Any:
        """Answer for some test samples.

        Parameters
        ----------
        features
            For each branch, the (n_samples, ...) output of its representations.
        query
            What else is known of them, from `Task.query`.

        Returns
        -------
        object
            Whatever the task's `record` and `held_out_loss` read.
        """
        raise NotImplementedError

    def uses_threads(self, query: Any = None) -> bool:
        """Tell whether the work runs on joblib's threads, and so may use idle cores.

        Parameters
        ----------
        query
            As for `answer`, or None where the head is only fitted.

        Returns
        -------
        bool
        """
        return False

    def export(self) -> dict[str, Array]:
        """Export the learned state, for a stored model.

        Returns
        -------
        dict
            Arrays by name.
        """
        raise NotImplementedError

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        """Restore the learned state.

        Parameters
        ----------
        arrays
            The output of `export`, and perhaps others.
        """
        raise NotImplementedError
