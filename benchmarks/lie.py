"""The Lie group distance away from its usual case: other parameters, models and sizes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import plain_forms
from benchmarks.timing import Ratio, best_times
from facebench import FloatArray
from facebench.evaluation import load_experiment
from facebench_methods import lie_distances
from facebench_methods.representations.gist import PatchSequences
from facebench_methods.representations.shared_model import SharedModel

_MOST_SAMPLES, _FEW = 1400, 100


def measure() -> Iterator[Ratio]:
    """Time all pairs between two halves of a data set, on one thread and with all preparation."""
    for name in ("orl", "lfw", "pointing04"):
        pictures = load_experiment(name).samples.data
        pictures = np.random.default_rng(0).permutation(pictures)[:_MOST_SAMPLES]
        sequences = PatchSequences().transform(pictures)
        usual = SharedModel().fit_transform(sequences)
        loose = SharedModel(shrinkage=0.5).fit_transform(sequences)
        yield _against(f"{name}: the default against a shrinkage of 0.5", usual, loose)
    others = _plain_models(np.array(list(map(plain_forms.gist, pictures))))
    yield _against("pointing04: our models against a plain implementation's", usual, others)
    yield _against(f"pointing04: 700 × 700 against {_FEW} × {_FEW}", usual, usual[: 2 * _FEW])


def _against(name: str, first: FloatArray, second: FloatArray) -> Ratio:
    halves = [np.split(models, 2) for models in (first, second)]
    with threadpool_limits(1):
        seconds = best_times(*(partial(lie_distances, *sides) for sides in halves), repeats=7)
    costs = (1e6 * time / len(left) ** 2 for time, (left, _) in zip(seconds, halves, strict=True))
    return Ratio(name, *costs, "µs a pair")


def _plain_models(sequences: FloatArray, order: int = 40, shrinkage: float = 0.9) -> FloatArray:
    """Fit Xu et al.'s shared model in float64, and return each sample's [R U]."""
    centred = sequences - sequences.mean(axis=(0, 1))
    steps = centred.reshape(-1, centred.shape[-1])
    states = centred @ np.linalg.eigh(steps.T @ steps)[1][:, ::-1][:, :order]
    before, after = states[:, :-1], states[:, 1:]
    predicted = before @ np.linalg.lstsq(before.reshape(-1, order), after.reshape(-1, order))[0]
    noise = after - predicted
    own = noise.mT @ noise / noise.shape[1]
    factors = np.linalg.cholesky((1 - shrinkage) * own + shrinkage * own.mean(axis=0), upper=True)
    return np.concatenate([factors, predicted.mT], axis=2)
