"""Refusing data that no method could hold in this machine's memory."""

from collections.abc import Sequence

import psutil

from facebench.base.classifier import BlockClassifier
from facebench.base.kinds import Array
from facebench.base.method import Method
from facebench.base.samples import Samples, Split
from facebench.errors import InputError, listed

_FEATURE_BYTES = 40_000
"""A sample's size in the largest built-in representation."""

_FRAME_BYTES = 16_000
"""The assumed size of a frame's vector in a set."""

_COPIES = 4
"""An array is held here, in transit, in the worker, and there again as a Gram matrix."""


LARGE_MATRIX = 50_000_000
"""Beyond this many entries, a `BlockClassifier` runs without the full Gram matrix."""


def refuse_if_too_large(
    samples: Samples, splits: Sequence[Split], methods: Sequence[Method] = ()
) -> None:
    """Raise `InputError` if even one method on one split would exceed the machine's memory.

    Parameters
    ----------
    samples, splits
    methods
        Those that will run. Without any, one with a Gram matrix is assumed.
    """
    if samples.kind == "scenes":
        return
    largest = max(splits, key=lambda split: trial_bytes(samples, split))
    have = psutil.virtual_memory().total
    each: list[Method | None] = [*methods] or [None]
    needs = {m and m.name: _COPIES * trial_bytes(samples, largest, m) for m in each}
    if (need := max(needs.values())) > have:
        names = [name for name, own in needs.items() if name and own > have]
        whose = f" for {listed(names)}" * bool(names)
        raise InputError(
            f"{len(largest.reference):,} training and {len(largest.test):,} test samples need "
            f"about {need / 2**30:,.0f} GiB of memory{whose}, and this machine has "
            f"{have / 2**30:,.0f}. A Gram matrix grows with the square of the training samples: "
            "use fewer, as with --train, or a classifier that searches embeddings in blocks."
        )


def trials_in_memory(size: int) -> int:
    """Return how many trials of some `trial_bytes` this machine's memory holds."""
    return psutil.virtual_memory().total // (_COPIES * size)


def searches_in_blocks(method: Method, target: Array, split: Split) -> bool:
    """Return whether a method runs on a split without its Gram matrix."""
    able = isinstance(method.classifier, BlockClassifier) and target.dtype.kind == "U"
    return able and len(split.reference) * (len(split.reference) + len(split.test)) > LARGE_MATRIX


def trial_bytes(
    samples: Samples, split: Split, method: Method | None = None, frames: int = 0
) -> int:
    """Estimate the memory of one method's features and matrices on one split.

    Up to `frames` frames of each clip also keep a vector of their own.
    """
    features = samples.data[0].nbytes if samples.kind == "vectors" else _FEATURE_BYTES
    matrix = 4 * len(split.reference)
    if method:
        features = max(
            samples.embeddings[branch.view][0].nbytes
            if isinstance(branch.view, str)
            else (features if branch.representations else samples.data[0].nbytes)
            for branch in method.branches
        )
        on_gram = "gram" in method.classifier.takes
        matrix *= on_gram and not searches_in_blocks(method, samples.target, split)
    clips = samples.data[[*split.reference, *split.test]] if frames else ()
    sets = _FRAME_BYTES * sum(min(len(clip), frames) for clip in clips)
    return int((len(split.reference) + len(split.test)) * (matrix + features)) + sets
