"""The samples that methods work on: in each view that is asked for, and with augmented copies."""

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facebench._execution.stages import Engine, Stage
from facebench.base.kinds import Array, IntArray
from facebench.base.method import Method
from facebench.base.protocol import Request
from facebench.base.samples import Samples, Split
from facebench.base.views import ViewKey
from facebench.pipeline.fitted import augment
from facebench.preprocessing.views import in_view


def as_seen_by(samples: Samples, views: Sequence[ViewKey]) -> Samples:
    """Mark the failures to acquire of a method that reads some views of the samples.

    An embedding was made elsewhere, with a detector of its own, which marks them by zero vectors.
    """
    if not any(isinstance(view, str) for view in views):
        return samples
    failures = [
        ~samples.embeddings[view].any(axis=1) if isinstance(view, str) else ~samples.acquired
        for view in views
    ]
    return replace(samples, failed_to_acquire=np.any(failures, axis=0))


class SampleViews:
    """Crops each view once, when a method first needs it."""

    def __init__(self, engine: Engine, samples: Samples, request: Request | None = None) -> None:
        self.samples, self._engine, self._request = samples, engine, request
        self._stages: dict[ViewKey, Stage] = {}
        self._lock = threading.Lock()

    def stage(self, view: ViewKey) -> Stage:
        """Return all samples in a view."""
        with self._lock:
            if view not in self._stages:
                self._stages[view] = self._engine.given(in_view(self.samples, view, self._request))
            return self._stages[view]


class AugmentedData:
    """One method's samples: the data set's, then any copies of those that its splits train on."""

    def __init__(
        self, engine: Engine, views: SampleViews, method: Method, splits: Sequence[Split]
    ) -> None:
        self._engine, self._views, self._augmenter = engine, views, method.augmenter
        self._rows = np.unique(np.concatenate([np.r_[s.train, s.reference] for s in splits]))
        self._augmented: dict[ViewKey, tuple[Stage, Array]] = {}
        self._lock = threading.Lock()
        self.kind, self.targets = views.samples.kind, views.samples.target
        self.source: IntArray = np.arange(len(self.targets))
        """For each sample, the one that it is a copy of, or itself."""
        if self._augmenter:
            added = self._augment(method.branches[0].view)[1]
            self.source = np.r_[self.source, np.tile(self._rows, len(added) // len(self._rows))]
            self.targets = np.r_[self.targets, added]

    def stage(self, view: ViewKey) -> Stage:
        """Return the samples and their copies in a view."""
        return self._augment(view)[0] if self._augmenter else self._views.stage(view)

    def with_copies(self, rows: IntArray) -> IntArray:
        """Append the rows' copies to them."""
        copies = np.flatnonzero(self.source != np.arange(len(self.source)))
        return np.concatenate([rows, copies[np.isin(self.source[copies], rows)]])

    def _augment(self, view: ViewKey) -> tuple[Stage, Array]:
        with self._lock:
            if view not in self._augmented:
                y = self._views.samples.target[self._rows]
                call = (augment, self._augmenter, self._views.stage(view), y, self._rows)
                data, targets = self._engine.result(self._engine.stage(*call)).value
                self._augmented[view] = self._engine.given(data), targets
            return self._augmented[view]
