"""How the cost of `svm` grows with the number of classes, on generated embeddings."""

from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import facebench
from benchmarks.timing import Ratio, best_times
from facebench import FloatArray
from facebench_protocols import Arrays

_FEW, _MANY = 200, 2000
_TRAINING_EACH, _FEATURES = 3, 128
_SAMPLED_CLASSES = 20


class _Seconds(NamedTuple):
    gram: float
    svm: float
    svc: float
    comparison: float


def measure() -> list[Ratio]:
    """Name one new sample of each class, on one thread."""
    with threadpool_limits(1):
        few, many = _seconds(_FEW), _seconds(_MANY)
    sizes = f"{_FEW} classes against {_MANY:,}"
    made = f"generated; {_TRAINING_EACH} training vectors of {_FEATURES} numbers a class"
    scaled = f"scaled up from {_SAMPLED_CLASSES} classes"
    return [
        Ratio(f"{sizes}: compare with linear+svm", few.comparison, many.comparison, "s", made),
        Ratio(f"{sizes}: rbf's Gram matrix", few.gram, many.gram, "s", "100 times the entries"),
        Ratio(f"{sizes}: svm on that matrix", few.svm, many.svm, "s", "fit and predict"),
        Ratio(f"{_MANY:,} classes: svm against an SVC for each", many.svm, many.svc, "s", scaled),
    ]


def _seconds(n_classes: int) -> _Seconds:
    rng = np.random.default_rng(0)
    labels, known = np.tile(np.arange(n_classes), _TRAINING_EACH + 1), _TRAINING_EACH * n_classes
    centres = rng.standard_normal((n_classes, _FEATURES), np.float32)
    vectors = centres[labels] + rng.standard_normal((len(labels), _FEATURES), np.float32)
    parts = facebench.registry()
    kernel, svm = parts.get(facebench.Kernel, "rbf")(), parts.get(facebench.Classifier, "svm")()

    def gram_matrix() -> FloatArray:
        distances = kernel.pairwise(vectors, vectors[:known])
        return kernel.gram(distances, kernel.scale(distances[:known]))

    gram = gram_matrix()
    doubles = gram.astype(float)

    def machines() -> None:
        svm.fit(gram[:known], labels[:known]).predict(gram[known:])

    def some_svcs() -> None:
        for label in range(_SAMPLED_CLASSES):
            svc = SVC(C=svm.get_params()["C"], kernel="precomputed")
            svc.fit(doubles[:known], labels[:known] == label).decision_function(doubles[known:])

    def comparison() -> None:
        split = np.where(np.arange(len(labels)) < known, "train", "test")
        protocol = Arrays(vectors, labels, split=split)
        if (results := facebench.compare(protocol, "linear+svm", jobs=1, cache=False)).failed:
            raise RuntimeError(str(results))

    seconds = _Seconds(*best_times(gram_matrix, machines, some_svcs, comparison, repeats=2))
    return seconds._replace(svc=seconds.svc * n_classes / _SAMPLED_CLASSES)
