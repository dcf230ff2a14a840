"""Estimates of memory: whether a job fits this machine, and how many trials run at once."""

from collections.abc import Sequence

import psutil

from facebench._execution.workers import Pool
from facebench.base.method import Method
from facebench.base.samples import Samples, Split
from facebench.errors import InputError, listed
from facebench.pipeline.adapters import MOST_FRAMES
from facebench.pipeline.compatibility import compares_sets
from facebench.pipeline.search import searches_in_blocks

_FEATURE_BYTES = 40_000
"""A sample's size in the largest built-in representation."""

_FRAME_BYTES = 16_000
"""The assumed size of a frame's vector in a set."""

_COPIES = 4
"""An array is held here, in transit, in the worker, and there again as a Gram matrix."""

_BYTES_PER_WORKER = 300_000_000
"""For each worker, how much the running trials may hold between them."""


def refuse_if_too_large(
    samples: Samples, splits: Sequence[Split], methods: Sequence[Method] = ()
) -> None:
    """Raise `InputError` if even one method on one split would exceed the machine's memory.

    Parameters
    ----------
    samples, splits
    methods
        Those that will run. Without any, one with a Gram matrix is assumed. Only a classifier
        needs such a matrix.
    """
    classifying = [method for method in methods if method.has_classifier]
    if methods and not classifying:
        return
    largest = max(splits, key=lambda split: trial_bytes(samples, split))
    have = psutil.virtual_memory().total
    needs = {method.name: _COPIES * trial_bytes(samples, largest, method) for method in classifying}
    need = max(needs.values(), default=_COPIES * trial_bytes(samples, largest))
    if need > have:
        names = [name for name, needed in needs.items() if needed > have]
        whose = f" for {listed(names)}" if names else ""
        raise InputError(
            f"{len(largest.reference):,} training and {len(largest.test):,} test samples need "
            f"about {need / 2**30:,.0f} GiB of memory{whose}, and this machine has "
            f"{have / 2**30:,.0f}. A Gram matrix grows with the square of the training samples: "
            "use fewer, as with --train, or a classifier that searches embeddings in blocks."
        )


def trials_at_once(
    pool: Pool, samples: Samples, splits: Sequence[Split], methods: Sequence[Method]
) -> int:
    """Keep more trials going than there are workers, as some wait on others.

    Of large trials, keep one for each worker, or as many as half of the memory holds.
    """
    if pool.in_process:
        return 1
    frames = MOST_FRAMES if samples.kind == "clips" and any(map(compares_sets, methods)) else 0
    largest = max((trial_bytes(samples, split, frames=frames) for split in splits), default=1)
    if frames and largest > pool.size * _BYTES_PER_WORKER:
        return 1  # threads then fill the cores, and share one copy of the frames
    if_small = pool.size * _BYTES_PER_WORKER // largest
    if_large = psutil.virtual_memory().total // (_COPIES * largest) // 2
    return max(1, min(2 * pool.size, if_small), min(pool.size, if_large))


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
