"""Parts that the core supplies itself: for clips, and around plain scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import gen_batches, get_tags
from sklearn.utils.metaestimators import available_if

from facebench._archive import prefixed, under
from facebench.base.classifier import Classifier
from facebench.base.kinds import Array, FloatArray, Kind, TargetType, object_array
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.pipeline.fitted import fit_representations, transform

MOST_FRAMES = 200
"""A longer clip's set has this many, evenly spaced. Comparing sets costs the square of that."""

_TRAINING_FRAMES = 4096
"""How many frames a step learns from, at most. Steps such as KDA cost the cube of that."""

_FRAMES_AT_ONCE = 1024


class FrameMean(Representation):
    """Describes a clip by the mean of the vectors that some steps give for its frames."""

    takes = ("clips",)

    def __init__(self, per_frame: tuple[Representation, ...]) -> None:
        self.per_frame = per_frame

    def transform(self, X: Array) -> FloatArray:
        if len({clip.shape for clip in X}) > 1 or len(X[0]) > _FRAMES_AT_ONCE // 16:
            return np.stack([self._mean(clip) for clip in X])
        # Short clips of one length go through the steps together.
        batches = gen_batches(len(X), _FRAMES_AT_ONCE // len(X[0]))
        features = (self._features(np.concatenate(list(X[rows]))) for rows in batches)
        means = (f.reshape(-1, len(X[0]), f.shape[1]).mean(axis=1, dtype=float) for f in features)
        return np.concatenate([mean.astype(np.float32) for mean in means])

    def _features(self, frames: Array) -> Array:
        for step in self.per_frame:
            frames = step.transform(frames)
        return frames

    def _mean(self, clip: Array) -> FloatArray:
        total = 0.0
        for start in range(0, len(clip), _FRAMES_AT_ONCE):
            features = self._features(clip[start : start + _FRAMES_AT_ONCE])
            total += features.sum(axis=0, dtype=np.float64)
        return np.asarray(total / len(clip), dtype=np.float32)


class EachFrame(Representation):
    """Describes a clip by the set of the vectors that some steps give for its frames.

    Steps that learn are fitted on frames, each with the target of its clip.
    """

    takes = ("clips", "sets")
    gives = ("sets",)

    def __init__(self, per_frame: tuple[Representation, ...]) -> None:
        self.per_frame = per_frame

    @property
    def learns(self) -> Literal["nothing", "samples", "labels"]:  # type: ignore[override]
        """The most that any of the steps reads."""
        order = ("nothing", "samples", "labels")
        return max((step.learns for step in self.per_frame), key=order.index)

    @property
    def threaded(self) -> bool:  # type: ignore[override]
        """Whether any of the steps is."""
        return any(step.threaded for step in self.per_frame)

    def fit(self, X: Array, y: Array | None = None) -> Self:
        most = min(MOST_FRAMES, max(1, _TRAINING_FRAMES // len(X)))
        clips = [_evenly_spaced(clip, most) for clip in X]
        targets = None if y is None else np.repeat(y, list(map(len, clips)), axis=0)
        self.steps_ = fit_representations(self.per_frame, np.concatenate(clips), targets)[0]
        return self

    def transform(self, X: Array) -> Array:
        steps = self.per_frame if self.learns == "nothing" else self.steps_
        return object_array([transform(steps, _evenly_spaced(clip, MOST_FRAMES)) for clip in X])

    def export(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for i, step in enumerate(self.per_frame if self.learns == "nothing" else self.steps_):
            arrays |= prefixed(str(i), step.export())
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        self.steps_ = list(map(clone, self.per_frame))
        for i, step in enumerate(self.steps_):
            step.restore(under(str(i), arrays))
        return self


def _evenly_spaced(clip: Array, most: int) -> Array:
    return clip if len(clip) <= most else clip[(2 * np.arange(most) + 1) * len(clip) // (2 * most)]


class Rows(Representation):
    """Pictures as the rows from 0 to 1 that a scikit-learn estimator expects."""

    def transform(self, X: Array) -> FloatArray:
        if np.ndim(X) == 2:  # a pipeline can't know beforehand that it will be given vectors
            return X
        return np.asarray(np.divide(np.reshape(X, (len(X), -1)), 255, dtype=np.float32))


class _Refitted(Part):
    """Is stored as its training samples and fitted again, since its state would need a pickle."""

    training_: tuple[Array, Array | None]

    def export(self) -> dict[str, Array]:
        X, y = self.training_
        return {"X": X} if y is None else {"X": X, "y": y}

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        fitted: Self = self.fit(arrays["X"], arrays.get("y"))
        return fitted


class AnyTransformer(_Refitted, Representation):
    """A scikit-learn transformer. It is assumed to use labels, as it doesn't declare that."""

    takes = ("pictures", "vectors")
    learns = "labels"

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def name(self) -> str:  # type: ignore[override]
        """The estimator's class, in lower case."""
        return type(self.estimator).__name__.lower()

    def steps(self, given: Kind, wanted: Kind) -> Sequence[Representation]:
        return (self,) if given == "vectors" else (Rows(), self)

    def fit(self, X: Array, y: Array | None = None) -> Self:
        self.training_ = X, y
        if y is not None and y.ndim == 2:  # each pose is a class, as for the built-in LDA
            y = np.unique(y, axis=0, return_inverse=True)[1]
        self.estimator_ = clone(self.estimator).fit(X, y)
        return self

    def transform(self, X: Array) -> Array:
        return np.asarray(self.estimator_.transform(X))


def _gives_scores(adapter: "AnyEstimator") -> bool:
    return any(hasattr(adapter.estimator, name) for name in ("decision_function", "predict_proba"))


class AnyEstimator(_Refitted, Classifier):
    """A scikit-learn classifier or regressor on vectors. For pose there is one per angle."""

    takes = ("vectors",)

    def __init__(self, estimator: Any, target_type: TargetType | None = None) -> None:
        self.estimator = estimator
        self.target_type = target_type

    @property
    def tasks(self) -> tuple[str, ...]:  # type: ignore[override]
        """Those that the estimator's own tags allow."""
        kind = (
            get_tags(self.estimator).estimator_type
            if hasattr(self.estimator, "__sklearn_tags__")
            else None
        )
        labels, numbers = ("identity", "classification"), ("regression",)
        return (
            *{"classifier": labels, "regressor": numbers}.get(kind or "", labels + numbers),
            "pose",
        )

    @property
    def name(self) -> str:  # type: ignore[override]
        """The estimator's class, in lower case."""
        return type(self.estimator).__name__.lower()

    def fit(self, X: Array, y: Array) -> Self:
        self.training_ = X, y
        if y.ndim == 2:
            from sklearn.multioutput import MultiOutputRegressor  # slow to import

            self.estimator_ = MultiOutputRegressor(self.estimator).fit(X, y)
        else:
            self.estimator_ = clone(self.estimator).fit(X, y)
            self.classes_ = getattr(self.estimator_, "classes_", np.unique(y))
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.estimator_.predict(X))

    @available_if(_gives_scores)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Array) -> FloatArray:
        if not hasattr(self.estimator_, "decision_function"):
            return np.asarray(self.estimator_.predict_proba(X))
        scores = np.asarray(self.estimator_.decision_function(X))
        return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


ADAPTERS: dict[str, type[Part]] = {
    "rows": Rows,
    "transformer": AnyTransformer,
    "estimator": AnyEstimator,
}
"""By their names in a model's file."""
