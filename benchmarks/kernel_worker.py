"""A process that times jobs on request, since a process can't change its BLAS or its checkout.

Run as a script, it serves GIST and the three kernels of whichever facebench is on the path, so it
imports nothing that the first release lacks.
"""

import functools
import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from facebench_methods.kernels.kl import KullbackLeibler
from facebench_methods.kernels.lie import LieGroup
from facebench_methods.kernels.martin import Martin
from facebench_methods.representations.gist import PatchSequences


def serve(jobs: Mapping[str, Callable[..., Any]]) -> None:
    """Answer each line [job, *arguments] with [seconds of processor time, the job's numbers]."""
    with threadpool_limits(1):
        for line in sys.stdin:
            name, *arguments = json.loads(line)
            start = time.process_time()
            values = jobs[name](*arguments)
            print(json.dumps([time.process_time() - start, np.ravel(values).tolist()]), flush=True)


def our_jobs(data: Mapping[str, Any]) -> dict[str, Callable[..., Any]]:
    """List the jobs. Those of a kernel work on what its last "prepare" left."""
    kernels = {"LG": LieGroup(), "Martin": Martin(), "KL": KullbackLeibler()}
    prepared = {}

    @functools.cache
    def fitted(name: str) -> Any:
        return kernels[name].fit(data["right_sequences"])

    def prepare(name: str, rows: int, columns: int) -> list[float]:
        kind = "models" if name == "LG" else "sequences"
        sides = data[f"left_{kind}"][:rows], data[f"right_{kind}"][:columns]
        prepared[name] = [fitted(name).prepare(side) for side in sides]
        return []

    def pairwise(name: str, pairs: list[list[int]]) -> Any:
        return fitted(name).pairwise(*prepared[name])[tuple(zip(*pairs, strict=True))]

    def gist(count: int) -> Any:
        return PatchSequences(scan="raster").transform(data["pictures"][:count])[0]

    return {"prepare": prepare, "pairwise": pairwise, "gist": gist}


if __name__ == "__main__":
    serve(our_jobs(dict(np.load(sys.argv[1]))))
