"""GIST and the three dynamic kernels against their plain forms, on one thread and Pointing'04."""

import functools
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import plain_forms
from benchmarks.timing import Ratio, best_times
from facebench import FloatArray, Pictures
from facebench.evaluation.loading import load_experiment
from facebench_methods import lie_distances
from facebench_methods.kernels.kl import KullbackLeibler
from facebench_methods.kernels.martin import SOFTENING, Martin
from facebench_methods.loops.lanes import Lanes, compiled, loop, scratch
from facebench_methods.representations.gist import PatchSequences
from facebench_methods.representations.shared_model import SharedModel

_PAIR = "µs a pair"
_PLAIN_PAIRS = 1000
"""So many that both sides take seconds, and a busy spell of the machine is as likely in either."""

_REPEATS = 5

_CHAINS, _ROUNDS = 12, 1_000_000


@functools.cache
def measure() -> list[Ratio]:
    """Time the whole test × training matrix, and the plain forms on a sample of its pairs.

    Our times include the work on single samples, such as fitting their models. The others' don't.
    """
    experiment = load_experiment("pointing04")
    split = experiment.settings[0].splits[0]
    pictures = experiment.samples.data
    with threadpool_limits(1):
        sequences = PatchSequences().transform(pictures)
        test, training = sequences[split.test], sequences[split.train]
        shared = SharedModel().fit(training)
        return [
            *_lie(shared.transform(test), shared.transform(training)),
            _martin(test, training),
            _kl(test, training),
            _gist(pictures[split.train]),
        ]


def _lie(left: FloatArray, right: FloatArray) -> list[Ratio]:
    lefts, rights = ([plain_forms.group_matrix(rows) for rows in side] for side in (left, right))
    logm = _race(
        "LG against scipy.linalg.logm",
        lambda: lie_distances(left, right),
        lambda i, j: plain_forms.lie_distance(lefts[i], rights[j]),
    )
    (batched,) = best_times(lambda: plain_forms.batched_lie_distances(left[0], right))
    _, order, columns = left.shape
    # A back substitution for column c of R has c + 1 rows, and one for a column of U has all.
    work = 2 * sum(rows * (rows + 1) // 2 for rows in np.minimum(np.arange(columns) + 1, order))
    rate = _multiply_add_rate()
    return [
        logm,
        Ratio(
            "LG against batched NumPy",
            logm.ours,
            1e6 * batched / len(right),
            _PAIR,
            "the same two nodes by numpy.linalg.solve, without error control",
        ),
        Ratio(
            "LG against the multiply-add limit",
            logm.ours,
            1e6 * work / rate,
            _PAIR,
            f"{work:,} multiply-adds a pair, at a measured {rate / 1e9:.0f} billion a second",
        ),
    ]


def _martin(left: FloatArray, right: FloatArray) -> Ratio:
    kernel = Martin()
    _, horizon, order, _ = kernel.prepare(left[:1]).mixing.shape
    lefts, rights = (
        [plain_forms.observability(plain_forms.own_model(y, order), horizon) for y in side]
        for side in (left, right)
    )
    return _race(
        "Martin against scipy.linalg.subspace_angles",
        lambda: kernel.pairwise(kernel.prepare(left), kernel.prepare(right)),
        lambda i, j: plain_forms.martin_divergence(lefts[i], rights[j], SOFTENING),
    )


def _kl(left: FloatArray, right: FloatArray) -> Ratio:
    kernel = KullbackLeibler().fit(right)
    lefts, rights = (
        [plain_forms.own_model(y, kernel.order_) for y in side] for side in (left, right)
    )
    return _race(
        "KL against plain NumPy",
        lambda: kernel.pairwise(kernel.prepare(left), kernel.prepare(right)),
        lambda i, j: plain_forms.kl_divergence(lefts[i], rights[j], kernel.variance_),
    )


def _race(name: str, fast: Callable[[], FloatArray], plain: Callable[[int, int], float]) -> Ratio:
    matrix = fast()
    pairs = np.random.default_rng(0).integers(matrix.shape, size=(_PLAIN_PAIRS, 2)).tolist()
    error = max(abs(float(matrix[i, j]) / plain(i, j) - 1) for i, j in pairs)
    ours, other = best_times(fast, lambda: [plain(i, j) for i, j in pairs], repeats=_REPEATS)
    note = f"largest relative error {error:.1e} on {len(pairs):,} pairs"
    return Ratio(name, 1e6 * ours / matrix.size, 1e6 * other / len(pairs), _PAIR, note)


def _gist(pictures: Pictures) -> Ratio:
    fast, few = PatchSequences(scan="raster").transform, pictures[::50]
    error = np.abs(fast(few) - [plain_forms.gist(picture) for picture in few]).max()
    ours, other = best_times(
        lambda: fast(pictures), lambda: [plain_forms.gist(p) for p in few], repeats=_REPEATS
    )
    return Ratio(
        "GIST against an FFT per filter",
        1e6 * ours / len(pictures),
        1e6 * other / len(few),
        "µs a picture",
        f"largest absolute error {error:.1e}",
    )


@compiled
def _multiply_adds(numbers: Lanes) -> None:
    sums, factor = [numbers[place] for place in range(_CHAINS)], numbers[_CHAINS]
    for _ in loop(0, _ROUNDS, carry=sums):
        sums[:] = [total + factor * total for total in sums]
    for place, total in enumerate(sums):
        numbers[place] = total


def _multiply_add_rate() -> float:
    """Give the rate of float32 multiply-adds that never leave the registers."""
    numbers = scratch(np.float32, _CHAINS + 1)
    (seconds,) = best_times(lambda: _multiply_adds(numbers), repeats=20)
    return _CHAINS * _ROUNDS * numbers.shape[-1] / seconds
