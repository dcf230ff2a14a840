"""The stages that take samples through a method's representations, and through any damage."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import numpy as np

from facebench._execution.calls import StageError
from facebench._execution.keys import digest_of
from facebench._execution.stages import Cut, Engine, Stage
from facebench._progress import progress_bar
from facebench.base.degradation import Degradation
from facebench.base.functions import FunctionRepresentation
from facebench.base.kinds import Array, IntArray, Kind, Pictures, object_array
from facebench.base.method import Method
from facebench.base.part import Part
from facebench.base.protocol import Request
from facebench.base.representation import Representation
from facebench.base.samples import Samples, Split
from facebench.base.views import ViewKey
from facebench.errors import InputError
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted import augment, checked, fit_representation, transform
from facebench.pipeline.parameters import name_of
from facebench.preprocessing.views import in_view

_PROBED_SAMPLES = 4
PROBED_TRAINING_SAMPLES = 16


class SampleViews:
    """Cuts each view of the samples once, when a method first needs it."""

    def __init__(self, engine: Engine, samples: Samples, request: Request | None) -> None:
        self._engine, self._samples, self._request = engine, samples, request
        self._stages: dict[ViewKey, Stage] = {}
        self._lock = threading.Lock()

    def stage(self, view: ViewKey) -> Stage:
        """Return all samples in a view."""
        with self._lock:
            if view not in self._stages:
                self._stages[view] = self._engine.given(in_view(self._samples, view, self._request))
            return self._stages[view]


def run_functions(views: SampleViews, engine: Engine, method: Method, kind: Kind) -> list[Stage]:
    """Run a method's functions now, on the caller's thread, where Ctrl-C reaches them.

    Its trials find the stages for as long as they are held, and report any failure.
    """
    stages = []
    for branch in method.branches:
        first_steps = steps_of(branch, method, kind)[:1]
        if runs_in_caller(first_steps) and not method.augmenter:
            with suppress(StageError, InputError):
                stages.append(represented(engine, views.stage(branch.view), first_steps[0]))
                with progress_bar(f"Running {name_of(branch.representations[0])}", None):
                    engine.result(stages[-1])
    return stages


def as_seen_by(samples: Samples, method: Method) -> Samples:
    """Mark a method's own failures to acquire.

    An embedding was made elsewhere, with a detector of its own, which marks them by zero vectors.
    """
    if not any(isinstance(view, str) for view in method.views):
        return samples
    failures = [
        ~samples.embeddings[view].any(axis=1) if isinstance(view, str) else ~samples.acquired
        for view in method.views
    ]
    return replace(samples, failed_to_acquire=np.any(failures, axis=0))


@dataclass(frozen=True)
class Front:
    """A branch's samples after its first steps, which splits share, and the steps that are left."""

    stage: Stage
    remaining: Sequence[Representation]
    applied: Sequence[Representation] = ()

    def advanced(self, engine: Engine, fit_rows: IntArray | None = None) -> Self:
        """Apply the leading steps that learn nothing.

        With `fit_rows`, also fit and apply those that learn without labels.
        """
        passable = ("nothing",) if fit_rows is None else ("nothing", "samples")
        leading = list(takewhile(lambda step: step.learns in passable, self.remaining))
        stage = self.stage
        for step in leading:
            stage = represented(engine, stage, step, fit_rows)
        return type(self)(stage, self.remaining[len(leading) :], (*self.applied, *leading))


class MethodData:
    """One method's samples: the data set's, then any augmented copies of those that train."""

    def __init__(
        self,
        engine: Engine,
        views: SampleViews,
        samples: Samples,
        method: Method,
        splits: Sequence[Split],
    ) -> None:
        self.engine, self.samples, self._views = engine, samples, views
        self.source: IntArray = np.arange(len(samples))
        """For each sample, the one that it is a copy of, or itself."""
        self.added_targets = samples.target[:0]
        self._augmented: dict[ViewKey, Stage] = {}
        if method.augmenter is None:
            return
        rows = np.unique(np.concatenate([np.r_[split.train, split.reference] for split in splits]))
        for view in method.views:
            call = (augment, method.augmenter, views.stage(view), samples.target[rows], rows)
            with_copies, self.added_targets = engine.result(engine.stage(*call)).value
            self._augmented[view] = engine.given(with_copies)
        self.source = np.r_[self.source, np.tile(rows, len(self.added_targets) // len(rows))]

    def stage(self, view: ViewKey) -> Stage:
        """Return the samples and their copies in a view."""
        return self._augmented.get(view) or self._views.stage(view)

    def with_copies(self, rows: IntArray) -> IntArray:
        """Append the rows' copies to them."""
        copies = np.arange(len(self.samples), len(self.source))
        return np.concatenate([rows, copies[np.isin(self.source[copies], rows)]])

    def with_added(self, targets: Array) -> Array:
        """Append the copies' targets to those of all samples."""
        return np.concatenate([targets, self.added_targets]) if self._augmented else targets

    def fronts(self, method: Method, sources: Sequence[Stage] = ()) -> list[Front]:
        """Take each branch through its steps that learn nothing, from its view or its source."""
        sources = sources or [self.stage(branch.view) for branch in method.branches]
        fronts = []
        for source, branch in zip(sources, method.branches, strict=True):
            steps = steps_of(branch, method, self.samples.kind)
            front = Front(source, steps).advanced(self.engine)
            gives_vectors = front.applied and front.applied[-1].gives == ("vectors",)
            if (
                self.samples.adds_mirror_image
                and gives_vectors
                and not isinstance(branch.view, str)
            ):
                mirrored = Front(self.engine.stage(mirror, source), steps).advanced(self.engine)
                front = replace(front, stage=self.engine.stage(mean, front.stage, mirrored.stage))
            fronts.append(front)
        return fronts

    def damaged_fronts(
        self, method: Method, degradation: Degradation, rows: IntArray, seed: int
    ) -> list[Front]:
        """Return the `fronts` of damaged copies of some samples."""
        pictures = (Cut(self._views.stage(branch.view), rows) for branch in method.branches)
        damaged = [
            self.engine.stage(degrade, degradation, cut, rows, seed, probe=_probe_degrade)
            for cut in pictures
        ]
        return self.fronts(method, damaged)


def represented(
    engine: Engine,
    source: Stage | Cut,
    step: Representation,
    fit_rows: IntArray | None = None,
    y: Array | None = None,
) -> Stage:
    """Return some samples after a step, which gets rows to fit on and targets if it needs them."""
    fit_rows = None if step.learns == "nothing" else fit_rows
    y = y if step.learns == "labels" else None
    call = (represent, step, source, fit_rows, y)
    local = runs_in_caller([step])
    return engine.stage(*call, threaded=step.threaded, local=local, probe=_probe_represent)


def runs_in_caller(steps: Iterable[Part]) -> bool:
    """Return whether any step is a user's function, or applies one to the frames of clips."""
    inner = (part for step in steps for part in getattr(step, "per_frame", [step]))
    return any(isinstance(part, FunctionRepresentation) for part in inner)


def spaced_rows(n_rows: int, count: int = _PROBED_SAMPLES) -> IntArray:
    """Return at most `count` evenly spaced rows."""
    return np.unique(np.linspace(0, n_rows - 1, count).astype(int))


def spaced_with_neighbours(n_rows: int, count: int) -> IntArray:
    """Return `spaced_rows` and the row after each, so that most classes among them have two."""
    rows = spaced_rows(n_rows, count)
    return np.union1d(rows, (rows + 1) % n_rows)


# The functions below run in workers.


def represent(step: Representation, X: Array, fit_rows: IntArray | None, y: Array | None) -> Array:
    """Transform all of X, by a step that is fitted on some of its rows."""
    return transform([step if fit_rows is None else fit_representation(step, X[fit_rows], y)], X)


def mirror(pictures: Pictures) -> Pictures:
    """Flip pictures from left to right."""
    return np.ascontiguousarray(pictures[:, :, ::-1])


def mean(first: Array, second: Array) -> Array:
    """Average two sets of vectors."""
    return np.asarray((first + second) / 2)


def _probe_represent(
    step: Representation, X: Array, fit_rows: IntArray | None, y: Array | None
) -> str:
    """Digest what `represent` gives for a few samples, after fitting on a few."""
    if fit_rows is not None:
        rows = spaced_with_neighbours(len(fit_rows), PROBED_TRAINING_SAMPLES)
        step = fit_representation(step, X[fit_rows[rows]], None if y is None else y[rows])
    return digest_of(transform([step], X[spaced_rows(len(X))]))


def degrade(part: Degradation, X: Array, rows: IntArray, seed: int) -> Array:
    """Damage pictures or clips. A sample's random numbers follow its row in the data set."""

    def damaged(picture: Pictures, *stream: int) -> Array:
        output = part.degrade(picture.copy(), np.random.default_rng([seed, *stream]))
        if (output := checked(part, output, picture.shape)).dtype != np.uint8:
            raise InputError(f"{name_of(part)} returned {output.dtype}; expected uint8")
        return output

    def damaged_clip(clip: Pictures, row: int) -> Array:
        streams = [0] * len(clip) if part.steady else range(len(clip))
        return np.stack([damaged(frame, row, n) for frame, n in zip(clip, streams, strict=True)])

    if X.dtype == object:
        return object_array(list(map(damaged_clip, X, rows)))
    return np.stack(list(map(damaged, X, rows)))


def _probe_degrade(part: Degradation, X: Array, rows: IntArray, seed: int) -> str:
    """Digest what `degrade` gives for a few samples."""
    few = spaced_rows(len(X))
    return digest_of(degrade(part, X[few], rows[few], seed))
