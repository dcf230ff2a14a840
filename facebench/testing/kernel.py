"""The contract of a kernel."""

import numpy as np
from sklearn.base import clone
from sklearn.svm import SVC

from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, FloatArray
from facebench.base.samples import Samples
from facebench.pipeline.scikit_learn import Gram
from facebench.testing.clauses import attempting, call, call_for_array, close, fitted_copy, require
from facebench.testing.declarations import check_words, declared
from facebench.testing.examples import check_kinds, examples_for, halves
from facebench.testing.lifecycle import check_reproducible, check_searchable, check_storable


def check_kernel(part: Kernel | type[Kernel], samples: Samples | None = None) -> None:
    """Check a kernel's symmetry, its independence of other samples, and its storage.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    samples
        Samples of a kind that it takes. By default, generated ones of each such kind.
    """
    kernel = declared(part, Kernel)
    check_kinds(kernel, "takes")
    if kernel.gram_parameters:
        check_words(kernel, "gram_parameters", kernel.get_params(deep=False))
    for examples in examples_for(kernel, kernel.takes, samples):
        X, (train, test) = examples.data, halves(len(examples))
        square = check_reproducible(kernel, _training_matrix, X[train])
        fitted = fitted_copy(kernel, X[train])
        _check_pairwise(fitted, X[train], square)
        _check_gram(kernel, square)
        check_storable(fitted, lambda copy: _pairs(copy, X[test], X[train]))  # noqa: B023
        grid = {
            f"part__kernel__{name}": kernel.candidates.get(name, [getattr(kernel, name)])
            for name in kernel.gram_parameters
        }
        pipeline = [("part", Gram(kernel)), ("svc", SVC(kernel="precomputed", max_iter=100_000))]
        check_searchable(kernel, pipeline, grid, X, examples.target)


def _check_pairwise(fitted: Kernel, X: Array, square: FloatArray) -> None:
    require(
        fitted,
        close(square, square.T),
        "`pairwise` isn't symmetric. Average it with its transpose, or fix its shortcut.",
    )
    require(
        fitted,
        close(square, _pairs(fitted, X, X.copy())),
        "`pairwise` gives other values when left is right than for two equal sets.",
    )
    left, right = halves(len(X))
    for rows in (left[:1], left[::-1]):
        # Swapped into the whole, so that rounding is measured against the same largest entry.
        patched = square.copy()
        patched[np.ix_(rows, right)] = _pairs(fitted, X[rows], X[right])
        require(
            fitted,
            close(square, patched),
            "An entry of `pairwise` depends on more than its two samples, so test samples would "
            "leak. Take statistics in `fit` with learns = True, or in `scale`.",
        )
    if not fitted.learns:
        require(
            fitted,
            close(square, _pairs(fitted_copy(fitted, X[right]), X, X)),
            "`pairwise` depends on what `fit` saw. Set learns = True, or one matrix that has seen "
            "test samples may serve all splits.",
        )
    if fitted.gram_parameters:
        advice = "Only `gram` may read `gram_parameters`; elsewhere the core blanks them."
        with attempting(fitted, "`pairwise` with its `gram_parameters` blank", advice):
            blank = clone(fitted).set_params(**dict.fromkeys(fitted.gram_parameters)).fit(X)
            prepared = blank.prepare(X)
            same = close(square, np.asarray(blank.pairwise(prepared, prepared)))
        require(fitted, same, f"`pairwise` reads one of its `gram_parameters`. {advice}")


def _check_gram(kernel: Kernel, square: FloatArray) -> None:
    """Check the cheap step, which the core calls on a kernel that isn't fitted."""
    advice = "The core calls `scale` and `gram` without `fit`, so they can use no learned state."
    with attempting(kernel, "`scale` or `gram`", advice):
        kernel.gram(square.copy(), kernel.scale(square.copy()))
    scale = call(kernel, "scale", square)
    require(kernel, 0 < scale < np.inf, f"`scale` gave {scale}, and must be positive and finite.")
    for name in kernel.gram_parameters:
        for value in kernel.candidates.get(name, ()):
            other = clone(kernel).set_params(**{name: value})
            require(
                kernel,
                call(other, "scale", square) == scale,
                f"`scale` reads {name}, but is taken once for all candidates. Leave it to `gram`.",
            )
            call_for_array(other, "gram", square, scale, shape=square.shape)
    gram = call_for_array(kernel, "gram", square, scale, shape=square.shape)
    require(
        kernel,
        close(gram[:2, 2:5], call_for_array(kernel, "gram", square[:2, 2:5], scale)),
        "`gram` must work entry by entry. Take any statistic of the matrix in `scale`.",
    )
    require(
        kernel,
        np.diagonal(gram).mean() > gram.mean(),
        "By `gram`, a sample is no more like itself than like others. If `pairwise` gives "
        "distances, derive the kernel from DistanceKernel.",
    )


def _training_matrix(kernel: Kernel, X: Array) -> FloatArray:
    return _pairs(fitted_copy(kernel, X), X, X)


def _pairs(kernel: Kernel, left: Array, right: Array) -> FloatArray:
    prepared = call(kernel, "prepare", left)
    other = prepared if right is left else call(kernel, "prepare", right)
    return call_for_array(kernel, "pairwise", prepared, other, shape=(len(left), len(right)))
