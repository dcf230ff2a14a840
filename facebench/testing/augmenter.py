"""The contract of an augmenter."""

import numpy as np
from sklearn.base import clone

from facebench.base.kinds import Array
from facebench.base.representation import Augmenter
from facebench.base.samples import Samples
from facebench.testing.clauses import attempting, call, close, require, require_array
from facebench.testing.declarations import declared
from facebench.testing.examples import check_kind, check_kinds, examples_for, target_of
from facebench.testing.lifecycle import check_reproducible


def check_augmenter(part: Augmenter | type[Augmenter], samples: Samples | None = None) -> None:
    """Check that an augmenter's copies are reproducible, and each depends on one sample.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    samples
        Samples of a kind that it takes. By default, generated ones of each such kind.
    """
    augmenter = declared(part, Augmenter)
    check_kinds(augmenter, "takes")
    for examples in examples_for(augmenter, augmenter.takes, samples):
        for y in (target_of(examples, "labels"), target_of(examples, "angles")):
            if y is not None:
                _check_copies(augmenter, examples, y)


def _check_copies(augmenter: Augmenter, samples: Samples, y: Array) -> None:
    X = samples.data
    copies = check_reproducible(augmenter, _augment, X, y)
    require(augmenter, copies, "`augment` must give at least one copy.")
    for data, targets in copies:
        check_kind(augmenter, "augment", data, samples.kind, len(X))
        require_array(augmenter, "augment", data, X.shape)
        require_array(augmenter, "augment", targets, y.shape)
        require(
            augmenter,
            y.ndim == 2 or close(targets, y),
            "A copy must keep its source's label, and stand in its source's place.",
        )

    # The first samples keep their places, since a random change may follow the place.
    kept = len(X) // 3
    rows = np.r_[:kept, np.zeros(len(X) - kept, int)]
    for copy, other in zip(copies, _augment(augmenter, X[rows], y[rows]), strict=False):
        require(
            augmenter,
            all(close(a[:kept], b[:kept]) for a, b in zip(copy, other, strict=True)),
            "A sample's copy depends on other samples, which may be another split's test samples. "
            "Alter each on its own, and keep the order.",
        )


def _augment(augmenter: Augmenter, X: Array, y: Array) -> list[tuple[Array, Array]]:
    copies = call(clone(augmenter), "augment", X, y)
    with attempting(augmenter, "Reading the copies", "`augment` must give a list of (X, y) pairs."):
        return [(np.asarray(data), np.asarray(targets)) for data, targets in copies]
