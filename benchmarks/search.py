"""Searching a million generated embeddings, against faiss's exact index."""

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import Ratio, best_times
from facebench import FloatArray
from facebench._execution.calls import attempt
from facebench.base import IntArray
from facebench.pipeline.search import SearchHead
from facebench_methods.classifiers.nearest import Nearest
from facebench_methods.kernels.cosine import Cosine

_WIDTH, _EACH, _TOP = 128, 10, 10


def measure(n_gallery: int = 1_000_000, n_probes: int = 10_000) -> list[Ratio]:
    """Time ``cosine+nearest`` and ``IndexFlatIP``, each from raw vectors and on all cores.

    Ours ranks ten people and the true one for each probe, and faiss finds ten vectors.
    """
    import faiss

    vectors, people = _generated(n_gallery, n_probes)
    labels, threads = people.astype("U7"), joblib.cpu_count()
    found = {}

    def ours(count: int = n_gallery) -> None:
        head = SearchHead([(Cosine(), 1.0)], Nearest()).fit([vectors[:count]], labels[:count])
        call = (head.answer, [vectors[n_gallery:]], labels[n_gallery:])
        found["ours"] = attempt("cosine+nearest", call, threads).predicted

    def other() -> None:
        unit = vectors.copy()
        with threadpool_limits(threads):
            faiss.normalize_L2(unit)
            index = faiss.IndexFlatIP(_WIDTH)
            index.add(unit[:n_gallery])
            found["cosines"], found["rows"] = index.search(unit[n_gallery:], _TOP)

    ours(100)  # numba compiles
    times = best_times(ours, other, repeats=2)
    named = labels[found["rows"]]
    tied = found["cosines"] >= found["cosines"][:, :1] - 1e-6
    if not (tied & (named == found["ours"][:, None])).any(axis=1).all():
        raise AssertionError("The search and faiss name different people.")
    name = f"Search of {n_gallery:,} embeddings of {_WIDTH} numbers: ours against faiss"
    same, right = (named[:, 0] == own for own in (found["ours"], labels[n_gallery:]))
    note = (
        f"generated; {n_probes:,} probes, {threads} threads; the same person for "
        f"{same.sum():,}; {right.mean():.0%} are named rightly"
    )
    return [Ratio(name, times[0], times[1], "s", note)]


def _generated(n_gallery: int, n_probes: int) -> tuple[FloatArray, IntArray]:
    """Scatter the gallery, then the probes, about a centre for each person."""
    random = np.random.default_rng(0)
    n_people = n_gallery // _EACH
    people = np.r_[
        random.permutation(n_gallery) % n_people, random.integers(n_people, size=n_probes)
    ]
    vectors = random.standard_normal((len(people), _WIDTH), np.float32)
    vectors *= 1.3
    vectors += random.standard_normal((n_people, _WIDTH), np.float32)[people]
    return vectors, people
