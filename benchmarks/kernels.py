"""GIST and the three dynamic kernels against their plain forms, at each vector width.

All runs on one thread and on Pointing'04. At a narrower width than the machine's, our loops, NumPy
and BLAS are all held to that width. The plain forms keep the machine's best BLAS throughout.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.processes import import_path
from benchmarks.timing import Ratio
from benchmarks.widths import runnable_widths
from facebench import FloatArray
from facebench.evaluation.loading import load_experiment
from facebench_methods.kernels.martin import USUAL_ORDER
from facebench_methods.representations.gist import PatchSequences
from facebench_methods.representations.shared_model import SharedModel

_ROOT = Path(__file__).parents[1]
_PLAIN = {"LG": "scipy.linalg.logm", "Martin": "scipy.linalg.subspace_angles", "KL": "plain NumPy"}
_PAIR, _PICTURE = "µs a pair", "µs a picture"

_SIDE = 1395
"""The work on single samples is shared out over Pointing'04's test × training matrix."""

_ROWS, _NARROW_ROWS, _COLUMNS = 768, 96, 960
"""The block of that matrix that is timed. Registers of 128 bits get fewer rows."""

_PAIRS = np.random.default_rng(0).integers((_NARROW_ROWS, _COLUMNS), size=(200, 2)).tolist()
_PICTURES, _PLAIN_PICTURES = 256, 16
_ROUNDS = 3


@dataclass
class _Job:
    """A request to a `kernel_worker`, and its shortest time so far in µs for each of `count`."""

    process: subprocess.Popen[str]
    request: tuple[Any, ...]
    count: float
    cost: float = np.inf
    values: FloatArray = field(init=False)

    def run(self) -> None:
        assert self.process.stdin
        assert self.process.stdout
        print(json.dumps(self.request), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise RuntimeError(f"The process that timed {self.request[0]} failed; see above.")
        seconds, values = json.loads(answer)
        self.cost, self.values = min(self.cost, 1e6 * seconds / self.count), np.array(values)


def measure(against: Path | None = None) -> list[Ratio]:
    """Time each width that the machine can run, and another checkout's code if one is given."""
    widths, jobs = runnable_widths(), {}
    with _saved_data() as (data, shape), ExitStack() as stack:
        jobs["plain"] = _plain_jobs(stack.enter_context(_started("kernel_rivals", data, {})))
        for width, variables in widths.items():
            rows = _ROWS if width.startswith("AVX") else _NARROW_ROWS
            ours = stack.enter_context(_started("kernel_worker", data, variables))
            rivals = stack.enter_context(_started("kernel_rivals", data, variables))
            jobs[width] = _kernel_jobs(ours, rows) | _rival_jobs(rivals)
            if against:
                other = stack.enter_context(_started("kernel_worker", data, variables, against))
                jobs[width] |= {f"other {n}": job for n, job in _kernel_jobs(other, rows).items()}
        _take_turns([job for named in jobs.values() for job in named.values()])
    return [row for width in widths for row in _rows(width, jobs[width], jobs["plain"], shape)]


def plain_seconds() -> list[float]:
    """Give the time that each kernel's plain form takes for a pair."""
    with _saved_data() as (data, _), _started("kernel_rivals", data, {}) as process:
        jobs = [_plain_jobs(process)[name] for name in _PLAIN]
        _take_turns(jobs)
    return [job.cost / 1e6 for job in jobs]


@contextmanager
def _saved_data() -> Iterator[tuple[Path, tuple[int, ...]]]:
    """Save what the workers need, and give the shape of a model too."""
    experiment = load_experiment("pointing04")
    split, pictures = experiment.settings[0].splits[0], experiment.samples.data
    left = PatchSequences().transform(pictures[split.test[:_ROWS]])
    right = PatchSequences().transform(pictures[split.train])
    shared = SharedModel().fit(right)
    arrays = {"pictures": pictures[:_PICTURES]}
    for side, sequences in (("left", left), ("right", right[:_COLUMNS])):
        arrays |= {f"{side}_sequences": sequences, f"{side}_models": shared.transform(sequences)}
    with TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "data.npz"), **arrays)
        yield path, arrays["left_models"].shape[1:]


def _started(
    script: str, data: Path, variables: Mapping[str, str], checkout: Path = _ROOT
) -> subprocess.Popen[str]:
    # Without that variable, OpenBLAS takes the best routines that the machine has.
    inherited = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    return subprocess.Popen(
        [sys.executable, "-P", _ROOT / "benchmarks" / f"{script}.py", data],
        env=inherited | {**variables, "PYTHONPATH": import_path(checkout)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _plain_jobs(process: subprocess.Popen[str]) -> dict[str, _Job]:
    jobs = {name: _Job(process, ("plain", name, _PAIRS), len(_PAIRS)) for name in _PLAIN}
    jobs["GIST"] = _Job(process, ("gist", _PLAIN_PICTURES), _PLAIN_PICTURES)
    jobs["batched"] = _Job(process, ("batched", _COLUMNS), _COLUMNS)
    return jobs


def _kernel_jobs(process: subprocess.Popen[str], rows: int) -> dict[str, _Job]:
    jobs = {"GIST": _Job(process, ("gist", _PICTURES), _PICTURES)}
    for name in _PLAIN:
        served = (rows + _COLUMNS) * _SIDE / 2
        jobs[f"{name} samples"] = _Job(process, ("prepare", name, rows, _COLUMNS), served)
        jobs[name] = _Job(process, ("pairwise", name, _PAIRS), rows * _COLUMNS)
    return jobs


def _rival_jobs(process: subprocess.Popen[str]) -> dict[str, _Job]:
    states = 96 * USUAL_ORDER
    return {
        "numba": _Job(process, ("numba", 48, 128), 48 * 128),
        "multiply-adds": _Job(process, ("multiply_adds", 20_000_000), 1),
        "overlaps": _Job(process, ("blas", states, 512, states, 2), 2 * 96**2),
        # A picture of 64 × 64 takes 36 products along its rows, and then 64 along its columns.
        "filters": _Job(process, ("blas", 64, 64, 100 * 64, 64), 64),
    }


def _take_turns(jobs: list[_Job]) -> None:
    """A busy spell of the machine so slows all jobs alike, and first calls don't count."""
    for _ in range(_ROUNDS):
        for job in jobs:
            job.run()


def _rows(
    width: str, jobs: Mapping[str, _Job], plain: Mapping[str, _Job], shape: tuple[int, ...]
) -> Iterator[Ratio]:
    """Our times include the work on single samples, such as fitting their models. Others' don't."""

    def cost(name: str) -> float:
        return sum(jobs[part].cost for part in (name, f"{name} samples") if part in jobs)

    def row(name: str, rival: str, other: float, note: str = "") -> Ratio:
        unit = _PICTURE if name == "GIST" else _PAIR
        return Ratio(f"{width}: {name} against {rival}", cost(name), other, unit, note)

    for name, rival in _PLAIN.items():
        error = np.abs(jobs[name].values / plain[name].values - 1).max()
        note = f"largest relative error {error:.1e} on {len(_PAIRS)} pairs"
        yield row(name, rival, plain[name].cost, note)
    error = np.abs(jobs["GIST"].values - plain["GIST"].values).max()
    yield row(
        "GIST", "an FFT per filter", plain["GIST"].cost, f"largest absolute error {error:.1e}"
    )

    order, columns = shape
    # A product with column c of R has c + 1 rows, and one with a column of U has all. Inverting R
    # costs as much as the product with it. Sums of squares and the error control aren't counted.
    triangles = [rows * (rows + 1) // 2 for rows in np.minimum(np.arange(columns) + 1, order)]
    work = sum(triangles) + sum(triangles[:order])
    rate = jobs["multiply-adds"].values[0] / cost("multiply-adds")
    note = f"{work:,} multiply-adds a pair, at a measured {rate / 1e3:.0f} billion a second"
    yield row("LG", "the multiply-add limit", work / rate, note)
    unchecked = "two Gauss nodes, without error control"
    yield row("LG", "batched NumPy", plain["batched"].cost, unchecked)
    yield row("LG", "plain numba", cost("numba"), unchecked)
    yield row("Martin", "BLAS", cost("overlaps"), "CᵢᵀCⱼ alone, as one large product")
    yield row("GIST", "BLAS", cost("filters"), "the filters alone, as matrix products")
    for name in (*_PLAIN, "GIST"):
        if f"other {name}" in jobs:
            yield row(name, "the other checkout", cost(f"other {name}"))
