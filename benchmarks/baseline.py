"""Xu et al.'s two Pointing'04 tables, against a plain scikit-learn script for the same rows.

The script searches the same number of candidates on three folds by person, on all cores, with each
Gram matrix computed once. It is spared reading the pictures. Its three dynamic kernels would take
hours, so their time is scaled up from a sample of pairs, and it is handed our matrices to go on.
"""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from skimage.feature import local_binary_pattern
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import facebench
from benchmarks import kernels, plain_forms, processes
from benchmarks.timing import Ratio
from facebench import FloatArray, Kernel, Representation
from facebench.base import Array
from facebench.evaluation.loading import load_experiment

_DYNAMIC = ("lg", "martin", "kl")
_ROWS = (
    *(f"{first}+linear+svm" for first in ("pixels", "pca", "lda", "lbp")),
    *(f"{first}+linear+svm" for first in ("kda-gaussian", "kda-polynomial")),
    *(f"ldm+{kernel}+svm" for kernel in _DYNAMIC),
    "pixels+rbf+svm",
    "gist+exponential+svm",
)


def measure() -> list[Ratio]:
    """Run both, ours from an empty cache."""
    ours, ours_static = _ours(_ROWS), _ours([row for row in _ROWS if not row.startswith("ldm")])

    experiment = load_experiment("pointing04")
    split = experiment.settings[0].splits[0]
    rows, known = np.r_[split.train, split.test], len(split.train)
    pictures, pose = experiment.samples.data[rows], experiment.samples.target[rows]
    handed = {name: _our_distances(name, pictures, known) for name in _DYNAMIC}

    start, dynamic = time.perf_counter(), 0.0
    for X, steps, grid in _searches(pictures, known, handed):
        before = time.perf_counter()
        _search(X, pose, experiment.samples.columns["person"][split.train], steps, grid)
        dynamic += (time.perf_counter() - before) * any(X is own for own in handed.values())
    measured = time.perf_counter() - start

    per_pair = kernels.plain_seconds()
    pairs = known * (known - 1) // 2 + known * (len(rows) - known)
    scaled = pairs * sum(per_pair) / joblib.cpu_count()
    name = "Pointing'04's 11 rows against GridSearchCV"
    handed_over = "ours computes them, and the script is handed them"
    return [
        Ratio(name, ours, measured + scaled, "s", "its LG, Martin and KL are scaled up"),
        Ratio(f"{name}, less its three kernels", ours, measured, "s", handed_over),
        Ratio("The 8 rows without those kernels", ours_static, measured - dynamic, "s"),
    ]


def _ours(rows: Sequence[str]) -> float:
    with TemporaryDirectory() as folder:
        command = ("compare", "--protocol=pointing04", *(f"--method={row}" for row in rows))
        return processes.facebench(*command, cache=Path(folder)).seconds


class Precomputed(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A Gram matrix as it is or, given γ, exp(−γ d) of distances."""

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    def fit(self, X: FloatArray, y: Array) -> "Precomputed":
        self.median_ = np.median(X)
        return self

    def transform(self, X: FloatArray) -> FloatArray:
        return X if self.gamma is None else np.asarray(np.exp(-self.gamma * X / self.median_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = True
        return tags


class Discriminants(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """LDA over the 93 poses, and then the linear Gram matrix."""

    def fit(self, X: FloatArray, y: Array) -> "Discriminants":
        classes = np.unique(y, axis=0, return_inverse=True)[1]
        self.lda_ = LinearDiscriminantAnalysis().fit(X, classes)
        self.training_ = self.lda_.transform(X)
        return self

    def transform(self, X: FloatArray) -> FloatArray:
        return np.asarray(self.lda_.transform(X) @ self.training_.T / self.training_.var(0).sum())


def _searches(
    pictures: Array, known: int, handed: dict[str, FloatArray]
) -> Iterator[tuple[FloatArray, list[Any], dict[str, Any]]]:
    """Give each row's input, the steps before its SVM, and their candidates."""
    pixels = pictures.reshape(len(pictures), -1).astype(float)
    pixels = (pixels - pixels.mean(1, keepdims=True)) / pixels.std(1, keepdims=True) / 64

    for X in (
        pixels,
        PCA().fit(pixels[:known]).transform(pixels),
        np.array([*map(_lbp, pictures)]),
    ):
        yield X @ X[:known].T / X[:known].var(0).sum(), [Precomputed()], {}

    sizes = {"pca__n_components": [100 * (i + 1) for i in range(_count(Representation, "lda"))]}
    yield pixels, [PCA(), Discriminants()], sizes
    for name, kernel in (("kda-gaussian", "rbf"), ("kda-polynomial", "poly")):
        gammas = {"kernelpca__gamma": np.geomspace(0.1, 1, _count(Representation, name))}
        yield pixels, [KernelPCA(300, kernel=kernel), Discriminants()], gammas

    gist = np.array(joblib.Parallel(-1)(map(joblib.delayed(plain_forms.gist), pictures)))
    gist = gist.reshape(len(gist), -1)
    distances = handed | {
        "rbf": pairwise_distances(pixels, pixels[:known]) ** 2,
        "exponential": pairwise_distances(gist, gist[:known]),
    }
    for name, matrix in distances.items():
        gammas = {"precomputed__gamma": facebench.registry().get(Kernel, name).candidates["gamma"]}
        yield matrix, [Precomputed()], gammas


def _search(
    X: FloatArray, pose: Array, people: Array, steps: list[Any], grid: dict[str, Any]
) -> None:
    known = len(people)
    svm = MultiOutputClassifier(OneVsRestClassifier(SVC(kernel="precomputed", max_iter=200_000)))
    costs = facebench.registry().get(facebench.Classifier, "svm").candidates["C"]
    search = GridSearchCV(
        make_pipeline(*steps, svm),
        grid | {"multioutputclassifier__estimator__estimator__C": costs},
        scoring="neg_mean_absolute_error",
        cv=GroupKFold(3),
        n_jobs=-1,
        error_score="raise",
    )
    search.fit(X[:known], pose[:known], groups=people).predict(X[known:])


def _lbp(picture: Array) -> FloatArray:
    codes = local_binary_pattern(picture, 8, 2, "nri_uniform").astype(int)
    cells = codes.reshape(8, 8, 8, 8).swapaxes(1, 2).reshape(64, -1)
    return np.asarray(np.sqrt([np.bincount(cell, minlength=59) for cell in cells]).ravel())


def _count(role: type[facebench.Part], name: str) -> int:
    candidates = facebench.registry().get(role, name).candidates
    return int(np.prod([len(values) for values in candidates.values()]))


def _our_distances(kernel: str, pictures: Array, known: int) -> FloatArray:
    front = facebench.pipeline(f"ldm+{kernel}+svm")[:-1]
    with threadpool_limits(1), joblib.parallel_config("threading", n_jobs=-1):
        return np.asarray(-np.log(front.fit(pictures[:known]).transform(pictures) + 1e-30))
