"""A process that times what GIST and the kernels are held against. See `kernel_worker`."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from benchmarks import plain_forms
from benchmarks.kernel_worker import serve
from facebench import FloatArray
from facebench_methods.kernels import kl, martin
from facebench_methods.loops.lanes import Lanes, compiled, loop, scratch

_CHAINS = 12
"""So many sums fit 16 registers, and keep two units busy through a latency of up to six cycles."""


def rival_jobs(data: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    """List the jobs. Work on single samples is remembered, so only a job's first call has it."""
    horizon = martin.Martin().horizon

    @functools.cache
    def sample(name: str, side: str, index: int) -> Any:
        if name == "LG":
            return plain_forms.group_matrix(data[f"{side}_models"][index])
        sequence = data[f"{side}_sequences"][index]
        if name == "KL":
            return plain_forms.own_model(sequence, kl.USUAL_ORDER)
        model = plain_forms.own_model(sequence, martin.USUAL_ORDER)
        return plain_forms.observability(model, horizon)

    @functools.cache
    def form(name: str) -> Callable[[Any, Any], float]:
        if name == "KL":
            variance = kl.KullbackLeibler().fit(data["right_sequences"]).variance_
            return functools.partial(plain_forms.kl_divergence, variance=variance)
        if name == "Martin":
            return functools.partial(plain_forms.martin_divergence, softening=martin.SOFTENING)
        return plain_forms.lie_distance

    def plain(name: str, pairs: list[list[int]]) -> list[float]:
        return [form(name)(sample(name, "left", i), sample(name, "right", j)) for i, j in pairs]

    def gist(count: int) -> FloatArray:
        return [plain_forms.gist(picture) for picture in data["pictures"][:count]][0]  # noqa: RUF015

    def batched(columns: int) -> FloatArray:
        left, right = data["left_models"][0], data["right_models"][:columns]
        return plain_forms.batched_lie_distances(left, right)

    def numba(rows: int, columns: int) -> FloatArray:
        from benchmarks.plain_numba import lie_distances

        return lie_distances(data["left_models"][:rows], data["right_models"][:columns])[0]

    @functools.cache
    def ones(*shape: int) -> FloatArray:
        return np.ones(shape, np.float32)

    def blas(rows: int, inner: int, columns: int, times: int) -> list[float]:
        for _ in range(times):
            np.matmul(ones(rows, inner), ones(inner, columns), out=ones(1, rows, columns)[0])
        return []

    def multiply_adds(rounds: int) -> int:
        numbers = scratch(np.float32, _CHAINS + 1)
        _multiply_adds(numbers, rounds=rounds)
        return rounds * numbers[1:].size

    return {job.__name__: job for job in (plain, gist, batched, numba, blas, multiply_adds)}


@compiled
def _multiply_adds(numbers: Lanes, *, rounds: int) -> None:
    sums, factor = [numbers[place] for place in range(_CHAINS)], numbers[_CHAINS]
    for _ in loop(0, rounds, carry=sums):
        sums[:] = [total * factor + factor for total in sums]
    for place, total in enumerate(sums):
        numbers[place] = total


if __name__ == "__main__":
    serve(rival_jobs(dict(np.load(sys.argv[1]))))
