"""One split of FRGC 2's size against a tenth of it, on generated heads."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np

import facebench
from benchmarks.processes import Cost, python
from benchmarks.timing import Ratio
from facebench.base import BoolArray
from facebench_protocols import Arrays

_PEOPLE, _TRAINING_EACH, _TESTS = 352, 15, 7606
_BATCHES = 8


def measure(against: Path | None = None) -> list[Ratio]:
    """Run every row of the tables, with nested tuning. A tenth has a tenth of the people."""
    people = np.arange(_PEOPLE * _TRAINING_EACH + _TESTS) % _PEOPLE
    training = np.arange(len(people)) < _PEOPLE * _TRAINING_EACH
    pose = np.random.default_rng(0).normal(0, 8, (len(people), 2))
    pictures = np.concatenate(
        joblib.Parallel(-1)(
            joblib.delayed(facebench.render_crops)(people[rows], pose[rows], 64, seed)
            for seed, rows in enumerate(np.array_split(np.arange(len(people)), _BATCHES))
        )
    )

    def cost(kept: BoolArray, checkout: Path | None = None) -> Cost:
        with TemporaryDirectory() as folder:
            file = Path(folder, "heads.npz")
            np.savez(file, pictures=pictures[kept], people=people[kept], training=training[kept])
            return python("-m", __name__, file, cache=Path(folder), checkout=checkout)

    large = cost(people >= 0)
    note = f"generated; {training.sum():,} training and {_TESTS:,} test pictures; all rows"
    pairs = {"A tenth against FRGC 2's size": (cost(people < _PEOPLE // 10), large)}
    if against:
        pairs["FRGC 2's size against the other checkout"] = large, cost(people >= 0, against)
    return [
        ratio
        for name, (first, second) in pairs.items()
        for ratio in (
            Ratio(f"{name}: time", first.seconds, second.seconds, "s", note),
            Ratio(f"{name}: memory", first.gibibytes, second.gibibytes, "GiB"),
        )
    ]


def _compare(file: str) -> None:
    heads = np.load(file)
    split = np.where(heads["training"], "train", "test")
    results = facebench.compare(
        Arrays(heads["pictures"], labels=heads["people"], split=split, crop="none")
    )
    sys.exit(str(results) if results.failed else 0)


if __name__ == "__main__":
    _compare(sys.argv[1])
