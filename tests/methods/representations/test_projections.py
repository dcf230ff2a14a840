import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KernelCenterer

import facebench
from facebench import ParameterError
from facebench.base import object_array
from facebench_methods.angles import BINS, class_numbers
from facebench_methods.representations.kda import GaussianKda, PolynomialKda
from facebench_methods.representations.lda import Lda
from facebench_methods.representations.pca import Pca
from facebench_methods.representations.pixels import Pixels

PROJECTIONS = [Pca(), Lda(), Lda(components=3), GaussianKda(), PolynomialKda()]


def blobs(n_features):
    """Give 40 training vectors in 4 classes of unequal size, their labels, and 10 new vectors."""
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2, 3, 0, 1], [4, 8, 12, 16, 5, 5])
    vectors = 3 + rng.normal(size=(4, n_features))[labels] + rng.normal(size=(50, n_features))
    return vectors[:40], labels[:40], vectors[40:]


def assert_same_but_for_signs(actual, expected):
    signs = np.sign(np.sum(actual * expected, axis=0))
    assert_allclose(actual * signs, expected, atol=2e-3 * np.abs(expected).max())


def plain_discriminants(centred, labels, penalty):
    means = np.array([centred[labels == label].mean(axis=0) for label in labels])
    within = (centred - means).T @ (centred - means) + penalty * np.eye(centred.shape[1])
    return linalg.eigh(means.T @ means, within / len(labels))[1][:, ::-1][:, : labels.max()]


@pytest.mark.parametrize(("n_features", "components"), [(9, None), (70, None), (70, 5), (9, 1)])
def test_pca_is_scikit_learns(n_features, components):
    training, _, new = blobs(n_features)
    expected = PCA(components or min(39, n_features)).fit(training).transform(new)
    assert_same_but_for_signs(Pca(components).fit(training).transform(new), expected)


def test_pca_refuses_more_components_than_there_are():
    with pytest.raises(ParameterError, match="39 or less"):
        Pca(40).fit(blobs(70)[0])


def test_full_pca_changes_nothing_for_a_linear_svm():
    pictures = np.random.default_rng(0).integers(256, size=(50, 9, 8), dtype=np.uint8)
    plain, projected = (
        facebench.pipeline(f"{first}+linear+svm")
        .fit(pictures[:30], np.arange(30) % 5)
        .decision_function(pictures[30:])
        for first in ("pixels", "pca")
    )
    assert_allclose(projected, plain, atol=5e-3)


@pytest.mark.parametrize("n_features", [2, 9, 70])
@pytest.mark.parametrize("ridge", [0.01, 1.0])
def test_lda_solves_the_generalised_eigenproblem(n_features, ridge):
    training, labels, new = blobs(n_features)
    centred = training - training.mean(axis=0)
    axes = plain_discriminants(centred, labels, ridge * np.sum(centred**2) / min(centred.shape))
    actual = Lda(ridge=ridge).fit(training, labels).transform(new)
    assert_same_but_for_signs(actual, (new - training.mean(axis=0)) @ axes)


def test_lda_with_components_follows_a_pca():
    training, labels, new = blobs(70)
    pca = PCA(10).fit(training)
    expected = Lda().fit(pca.transform(training), labels).transform(pca.transform(new))
    assert_same_but_for_signs(Lda(10).fit(training, labels).transform(new), expected)


@pytest.mark.parametrize(
    ("kda", "kernel"),
    [
        (GaussianKda(gamma=0.8), lambda a, b: np.exp(-0.4 * cdist(a, b, "sqeuclidean"))),
        (PolynomialKda(degree=3, gamma=0.5), lambda a, b: (1 + 0.5 * a @ b.T) ** 3),
    ],
)
def test_kda_is_lda_on_explicit_kernel_features(kda, kernel):
    training, labels, new = blobs(9)
    spread = np.sqrt(training.var(axis=0).sum())
    left, right = ((each - training.mean(axis=0)) / spread for each in (new, training))
    centerer = KernelCenterer().fit(kernel(right, right))
    values, vectors = linalg.eigh(centerer.transform(kernel(right, right)))
    values, vectors = values[1:], vectors[:, 1:]
    axes = plain_discriminants(vectors * np.sqrt(values), labels, kda.ridge * values.sum() / 40)
    expected = centerer.transform(kernel(left, right)) @ (vectors / np.sqrt(values)) @ axes
    assert_same_but_for_signs(clone(kda).fit(training, labels).transform(new), expected)


@pytest.mark.parametrize("kda", [GaussianKda(), PolynomialKda(degree=4)], ids=repr)
def test_kda_gives_the_same_features_through_its_tuning_steps(kda):
    training, labels, new = blobs(70)
    new = np.tile(new, (30, 1))
    expected = clone(kda).fit(training, labels).transform(new)
    stepwise = make_pipeline(*kda.tuning_steps()).fit(training, labels).transform(new)
    assert np.array_equal(stepwise, expected)
    assert_allclose(expected[-10:], expected[:10], atol=1e-4)


@pytest.mark.parametrize("projection", PROJECTIONS, ids=repr)
@pytest.mark.parametrize("case", ["one a class", "duplicates", "flat"])
def test_degenerate_training_sets_give_moderate_features(projection, case):
    pictures = np.random.default_rng(0).integers(256, size=(10, 8, 8), dtype=np.uint8)
    training, labels = {
        "one a class": (pictures[:6], np.arange(6)),
        "duplicates": (pictures[[0, 0, 0, 1, 1, 2]], np.array([0, 0, 1, 1, 2, 2])),
        "flat": (np.full((6, 8, 8), 9, np.uint8), np.arange(6) % 3),
    }[case]
    features = clone(projection).fit(training, labels).transform(pictures)
    assert features.dtype == np.float32
    assert np.abs(features).max() < 100


@pytest.mark.parametrize("projection", PROJECTIONS, ids=repr)
def test_pictures_and_clips_are_read_as_pixels_and_the_fit_can_be_stored(projection):
    pictures = np.random.default_rng(0).integers(256, size=(12, 8, 8), dtype=np.uint8)
    labels = np.arange(12) % 3
    expected = clone(projection).fit_transform(Pixels().transform(pictures), labels)
    restored = clone(projection).restore(clone(projection).fit(pictures, labels).export())
    assert_allclose(restored.transform(pictures), expected, atol=1e-4)
    clips = object_array([pictures[[i, i]] for i in range(12)])
    assert_allclose(restored.transform(clips), expected, atol=1e-4)


def test_distinct_poses_are_classes_and_continuous_ones_are_binned():
    assert_array_equal(class_numbers(np.array([[0, 15], [0, 0], [0, 15], [30, 0]])), [1, 0, 1, 2])
    poses = np.column_stack([np.linspace(-60, 60, 10 * BINS), np.zeros(10 * BINS)])
    assert_array_equal(class_numbers(poses), np.repeat(np.arange(BINS), 10))
