"""How many trials run at once."""

from collections.abc import Sequence

from facebench._execution.workers import Pool
from facebench.base.method import Method
from facebench.base.samples import Samples, Split
from facebench.datasets.limits import trial_bytes, trials_in_memory
from facebench.pipeline.adapters import MOST_FRAMES
from facebench.pipeline.compatibility import compares_sets

_BYTES_PER_WORKER = 300_000_000
"""For each worker, how much the running trials may hold between them."""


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
    small, large = pool.size * _BYTES_PER_WORKER // largest, trials_in_memory(largest) // 2
    return max(1, min(2 * pool.size, small), min(pool.size, large))
