"""Clustering 100,000 generated embeddings, against a tenth of them and the bare products."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.utils import gen_batches

from benchmarks.processes import facebench
from benchmarks.timing import Ratio, best_times

_SIZES, _TRAINING, _WIDTH = (10_000, 100_000), 4000, 128
_CLUSTERERS = ("average-linkage", "dbscan", "chinese-whispers")


def measure() -> Iterator[Ratio]:
    """Time the whole command, which also tunes on 4,000 other faces and gives intervals."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        vectors = [_write_faces(folder / str(size), size) for size in _SIZES][-1]
        for clusterer in _CLUSTERERS:
            small, large = (
                facebench(
                    *("compare", "--protocol=manifest", "--task=clustering", "--no-cache"),
                    *(f"--data={folder / str(size)}.csv", f"--method=mine+{clusterer}"),
                    f"--embeddings=mine={folder / str(size)}.npz",
                    cache=folder,
                )
                for size in _SIZES
            )
            note = f"generated; {small.gibibytes:.2f} and {large.gibibytes:.2f} GiB"
            name = f"{clusterer}: {_SIZES[0]:,} faces against {_SIZES[1]:,}"
            yield Ratio(name, small.seconds, large.seconds, "s", note)

    def products() -> None:
        for rows in gen_batches(len(vectors), 256):
            vectors[rows] @ vectors.T

    name = f"{_CLUSTERERS[-1]} on {_SIZES[1]:,} against the bare products"
    yield Ratio(name, large.seconds, *best_times(products, repeats=1), "s", "on two threads")


def _write_faces(stem: Path, n_tested: int) -> np.ndarray:
    """Scatter faces about a centre for each person, of whom a few have hundreds."""
    random, count = np.random.default_rng(0), _TRAINING + n_tested
    sizes = np.ceil(random.lognormal(1, 1.2, count)).astype(int)
    people = np.repeat(np.arange(count), sizes)[:count]
    vectors = random.standard_normal((people[-1] + 1, _WIDTH), np.float32)[people]
    vectors += 0.8 * random.standard_normal(vectors.shape, np.float32)
    paths = [f"{number}.jpg" for number in range(count)]
    sides = np.where(people < people[_TRAINING], "train", "test")
    lines = map("{},{},{}".format, paths, people, sides)
    stem.with_suffix(".csv").write_text("\n".join(["path,label,split", *lines]))
    np.savez(stem.with_suffix(".npz"), paths=paths, vectors=vectors)
    return vectors[_TRAINING:]
