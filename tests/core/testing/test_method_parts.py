"""The clauses of representations, augmenters, kernels, classifiers and recipes."""

from dataclasses import replace

import numpy as np
import pytest

import facebench as fb
from facebench.base.classifier import Fold
from facebench.testing import check_part
from sound_parts import (
    Centred,
    Coarse,
    LeastSquares,
    Manhattan,
    Noisy,
    Running,
    Total,
    TwoScales,
    after,
    altered,
    assert_fault,
)


def transforms(change):
    return after(Coarse, "transform", lambda self, out, X: change(out))


def centres_on_first_class(self, X, y=None):
    self.mean_ = X.mean(axis=0) if y is None else X[y == y[0]].mean(axis=0)
    return self


def refuses_pose(self, X, y):
    if y.ndim == 2:
        raise fb.InputError("It serves identity only.")
    return centres_on_first_class(self, X, y)


def over_own_peak(vectors):
    with np.errstate(invalid="ignore"):
        return vectors / vectors.max(axis=1, keepdims=True)


REPRESENTATIONS = {
    "`learns` is True": altered(Centred, learns=True),
    "vectors have 2 axes": transforms(lambda out: out.reshape(len(out), 8, 8)),
    "for 36 samples": transforms(lambda out: out[1:]),
    "vectors are floats": transforms(lambda out: out > 0.5),
    "pictures are uint8": altered(Coarse, gives=("pictures",), transform=lambda self, X: X / 2),
    "record array": altered(Coarse, gives=("vectors", "sequences")),
    "NaN or infinite values. Guard": transforms(lambda out: out + np.inf),
    "for a black picture": transforms(over_own_peak),
    "depends on the others": transforms(lambda out: out - out.mean(axis=0)),
    "without `fit` failed.*learns = 'samples'": altered(Centred, learns="nothing"),
    "another result without `fit`": altered(Centred, learns="nothing", mean_=0),
    "another result without labels": altered(Centred, fit=centres_on_first_class),
    r"For pose, y is \(n, 2\)": altered(Centred, fit=centres_on_first_class, learns="labels"),
    "`steps` and its `transform`": altered(Coarse, steps=lambda self, *kinds: [Coarse(4)]),
    "`steps` don't lead": altered(Coarse, steps=lambda self, *kinds: [Coarse(), Coarse()]),
    "centred: Running it without `fit`": altered(
        Coarse, steps=lambda self, *kinds: [Coarse(), altered(Centred, learns="nothing")()]
    ),
}


def augments(function):
    return altered(Noisy, augment=lambda self, X, y: function(X, y))


AUGMENTERS = {
    "No augmenter is tuned": altered(Noisy, candidates={"random_state": (0, 1)}),
    "at least one copy": augments(lambda X, y: []),
    r"list of \(X, y\) pairs": augments(lambda X, y: (X, y)),
    r"expected \(36, 64, 64\)": augments(lambda X, y: [(X[:, 1:], y)]),
    "`augment` gave float64": augments(lambda X, y: [(X / 2, y)]),
    "keep its source's label": augments(lambda X, y: [(X[::-1], y[::-1])]),
    "depends on other samples": augments(lambda X, y: [(X // 2 + X[::-1] // 2, y)]),
}


def pairs(change):
    return after(Manhattan, "pairwise", change)


def in_place(self, pairwise, scale):
    pairwise *= -self.gamma / scale
    return np.exp(pairwise)


STANDARDISES = altered(
    Manhattan,
    fit=lambda self, X: setattr(self, "spread_", X.std(axis=0)) or self,
    prepare=lambda self, X: X / self.spread_,
)

KERNELS = {
    "`gram_parameters` is": altered(Manhattan, gram_parameters=("gama",)),
    "`pairwise` returned shape": pairs(lambda self, out, *sets: out.T),
    "isn't symmetric": pairs(lambda self, out, left, right: out + left[:, :1]),
    "when left is right": pairs(lambda self, out, left, right: out * (1 + (left is right))),
    "more than its two samples": altered(Manhattan, prepare=lambda self, X: X - X.mean(axis=0)),
    "Set learns = True": STANDARDISES,
    "`gram_parameters` blank": pairs(lambda self, out, *sets: out * self.gamma),
    "`pairwise` reads one": pairs(lambda self, out, *sets: out * (2 if self.gamma else 1)),
    "can use no learned state": altered(STANDARDISES, learns=True, scale=lambda s, _: s.spread_[0]),
    "`scale` gave 0": altered(Manhattan, scale=lambda self, _: 0, gram=lambda self, d, _: -d),
    "`scale` reads gamma": after(Manhattan, "scale", lambda self, out, _: out / self.gamma),
    "`gram` changes its input": altered(Manhattan, gram=in_place),
    "entry by entry": altered(Manhattan, gram=lambda self, d, scale: np.exp(-d / d.max())),
    "derive the kernel from DistanceKernel": altered(Manhattan, gram=fb.Kernel.gram),
}


def tries(function):
    return altered(LeastSquares, try_candidates=function)


def ignores_candidates(self, X, y, folds, candidates, context=None):
    return fb.Classifier.try_candidates(self, X, y, folds, [{}] * len(candidates))


def fits_on_held_out(self, X, y, folds, candidates, context=None):
    leaky = [Fold(np.arange(len(y)), fold.predict) for fold in folds]
    return fb.Classifier.try_candidates(self, X, y, leaky, candidates)


def skips_a_fold(self, X, y, folds, candidates, context=None):
    return fb.Classifier.try_candidates(self, X, y, folds[1:], candidates)


def needs_a_square(self, X, y, folds, candidates, context=None):
    return fb.Classifier.try_candidates(self, (X + X.T) / 2, y, folds, candidates)


def adds_ridge_in_place(self, X, y, folds, candidates, context=None):
    X[0, 0] += 1
    return fb.Classifier.try_candidates(self, X, y, folds, candidates)


def scores(change):
    return after(LeastSquares, "decision_function", lambda self, out, X: change(out))


def looks_ahead(self, X, context=None):
    return Running.decision_function(self, X[::-1], context[np.arange(len(X))[::-1]])[::-1]


CLASSIFIERS = {
    "either 'gram' or 'vectors'": altered(LeastSquares, takes=("gram", "vectors")),
    "`tasks` is": altered(LeastSquares, tasks=("recognition",)),
    "must set classes_": after(
        LeastSquares, "fit", lambda self, *_: setattr(self, "classes_", np.arange(4)) or self
    ),
    "not their places": altered(LeastSquares, predict=lambda s, X: (X @ s.weights_).argmax(axis=1)),
    r"expected \(9, 2\)": after(
        LeastSquares, "predict", lambda self, out, X: out.reshape(len(X), -1)[:, 0]
    ),
    r"`decision_function` returned shape \(9,\)": scores(
        lambda s: s[:, 1] if s.shape[1] == 2 else s
    ),
    "highest score": scores(np.negative),
    "other test samples": scores(lambda out: out - out.mean()),
    "running: Its answer": altered(Running, decision_function=looks_ahead),
    "A follower and": altered(Running, follow=lambda self: Total(self.means_[::-1])),
    "Reading `diagnostics`": altered(LeastSquares, diagnostics=lambda self: {"solver": "exact"}),
    "applies each candidate": tries(ignores_candidates),
    "fold.fit alone": tries(fits_on_held_out),
    "for each fold": tries(skips_a_fold),
    "`try_candidates` failed": tries(needs_a_square),
    "`try_candidates` changes its input": tries(adds_ridge_in_place),
}


def builds(**changes):
    return after(TwoScales, "build", lambda self, method, *_: replace(method, **changes))


def refuses(self, task, kind):
    raise fb.InputError("It serves nothing.")


def unnamed():
    def transform(self, X):
        return X[:, 0] - X[:, 0].mean(axis=0)

    return type("Unnamed", (fb.Representation,), {"transform": transform})()


RECIPES = {
    "refuses every task": altered(TwoScales, build=refuses),
    "must give a Method": altered(TwoScales, build=lambda self, task, kind: "pixels+rbf+svm"),
    "needs a kernel": builds(branches=(fb.Branch((Coarse(),)),)),
    "positive weight": builds(branches=(fb.Branch((Coarse(),), Manhattan(), 0),)),
    "address none of its parts": builds(candidates={"rbf.gamma": (1, 2)}),
    "Setting gamma to -1": builds(candidates={"manhattan.gamma": (-1,)}),
    "unnamed: What `transform` gives": builds(branches=(fb.Branch((unnamed(),), Manhattan()),)),
}

FAULTS = REPRESENTATIONS | AUGMENTERS | KERNELS | CLASSIFIERS | RECIPES


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    assert_fault(FAULTS[message], message)


def test_telling_the_truth_mends_a_part_that_learns():
    check_part(altered(STANDARDISES, learns=True))
    check_part(altered(Centred, fit=refuses_pose, learns="labels"))


def test_a_recipe_for_verification_is_run_through_its_tasks_head():
    def verifying(kernel):
        method = fb.Method("two-scales", (fb.Branch((Coarse(),), kernel),))
        return altered(TwoScales, tasks=("verification",), build=lambda self, task, kind: method)

    pictures = np.random.default_rng(0).integers(256, size=(24, 16, 16), dtype=np.uint8)
    people = np.array(list("abc") * 8)
    samples = fb.Samples(pictures, "pictures", np.arange(24).astype(str), people)
    check_part(verifying(Manhattan()), samples=samples)
    noisy = after(
        Manhattan, "pairwise", lambda self, out, *_: out + np.random.default_rng().random()
    )
    assert_fault(verifying(noisy()), "Two runs on the same input differ", samples=samples)


def test_an_author_may_bring_samples_that_suit_the_part():
    part = after(Coarse, "transform", lambda self, out, X: out.reshape(len(X), 9))
    assert_fault(part, "cannot reshape")
    pictures = np.random.default_rng(0).integers(256, size=(12, 24, 24), dtype=np.uint8)
    names = np.array(list("abc") * 4)
    check_part(part, samples=fb.Samples(pictures, "pictures", names, names))
    assert_fault(
        Centred, "doesn't take the pictures", samples=fb.Samples(pictures, "pictures", names, names)
    )
