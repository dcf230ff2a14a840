"""Representations, and the augmenters that go before them."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import TransformerMixin

from facebench.base.kinds import Array, Kind
from facebench.base.part import Part
from facebench.base.views import View
from facebench.errors import InputError


def _checking_view(transform: Callable[..., Array]) -> Callable[..., Array]:
    """Make a `transform` refuse pictures that aren't in its view, which a network would accept."""

    @wraps(transform)
    def checked(self: "Representation", X: Array, *arguments: Any, **options: Any) -> Array:
        view = self.view
        if isinstance(view, View):
            n_frame_axes = int("clips" in self.takes and getattr(X, "dtype", None) == "O")
            shapes = {np.shape(sample)[n_frame_axes:] for sample in X}
            if wrong := shapes - {view.shape}:
                aligned = f", aligned by {view.template}" if view.template else ""
                raise InputError(
                    f"{type(self).__name__} takes faces of shape {view.shape}{aligned}, and was "
                    f"given {min(wrong)}. To cut them from photos, use facebench.pipeline or "
                    "facebench.fit."
                )
        return transform(self, X, *arguments, **options)

    return checked


class Representation(TransformerMixin, Part):  # type: ignore[misc]
    """A scikit-learn transformer that declares its input, its output and what it learns from."""

    takes: ClassVar[tuple[Kind, ...]] = ("pictures",)
    """The kinds of input that it accepts."""

    gives: ClassVar[tuple[Kind, ...]] = ("vectors",)
    """With several kinds, `transform` returns a record array that has a field for each."""

    learns: ClassVar[Literal["nothing", "samples", "labels"]] = "nothing"
    """What `fit` reads.

    One that learns nothing must treat each sample on its own. It runs once per data set, and if it
    turns pictures into vectors it handles clips too, as the mean over their frames. One that learns
    from samples is fitted once per split, and one that reads labels once per inner fold as well.
    Ahead of a part that takes sets, any that gives vectors describes, and learns from, frames.
    """

    view: View | None = None
    """The pictures that it needs, if not the protocol's grey crops. It may be a property.

    `transform` refuses pictures of any other shape.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        if "transform" in vars(cls):
            cls.transform = _checking_view(cls.transform)  # type: ignore[method-assign]
        super().__init_subclass__(**options)

    def fit(self, X: Array, y: Array | None = None) -> Self:
        """Fit on training samples.

        Parameters
        ----------
        X : (n_samples, ...)
            Of a kind in `takes`.
        y : (n_samples, ...) or None
            The target, for a representation that `learns` from labels.
        """
        return self

    def transform(self, X: Array) -> Array:
        """Compute the features of each sample.

        Parameters
        ----------
        X : (n_samples, ...)
            Of a kind in `takes`.

        Returns
        -------
        (n_samples, ...)
            Of the kind in `gives`: for vectors, (n_samples, n_features).
        """
        raise NotImplementedError

    def steps(self, given: Kind, wanted: Kind) -> Sequence["Representation"]:
        """Split into the steps that the core runs and caches.

        Override this to separate a first step that learns nothing, so that it runs once and is
        shared between methods. Steps need no name.

        Parameters
        ----------
        given, wanted
            The kinds of the first step's input and of the last step's output.

        Returns
        -------
        sequence of Representation
            In order. By default, this one alone.
        """
        return (self,)

    def tuning_steps(self) -> Sequence["Representation"]:
        """Split a step that learns further, for a comparison only.

        Override this to separate a costly first fit that no tuned parameter changes, so that the
        candidates share it on each fold. A stored model keeps the step whole.

        Returns
        -------
        sequence of Representation
            In order, and with this step's output. By default, this one alone.
        """
        return (self,)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.learns != "nothing"
        return tags


class Embedding(Representation):
    """Vectors that were made elsewhere, and are found in `Samples.embeddings` under its name."""

    takes = ("pictures", "clips", "vectors")


class Augmenter(Part):
    """Adds altered copies of the training samples, which are trained on and never validated on."""

    takes: ClassVar[tuple[Kind, ...]] = ("pictures",)

    colour: ClassVar[bool] = False
    """Whether it also handles the (n, height, width, 3) pictures of a colour `View`."""

    def augment(self, X: Array, y: Array) -> Sequence[tuple[Array, Array]]:
        """Return altered copies of the training samples.

        Parameters
        ----------
        X : (n_samples, ...)
            Of a kind in `takes`.
        y : (n_samples, ...)
            The target.

        Returns
        -------
        sequence of (X, y)
            One or more copies. Row i of each is made from sample i alone.
        """
        raise NotImplementedError
