"""MMD, MDA and KSANP against slow, plain forms of their definitions."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import linalg, optimize
from scipy.spatial.distance import cdist, pdist
from sklearn.exceptions import ConvergenceWarning

from facebench.base import object_array
from facebench_methods.sets import set_kernel
from facebench_methods.sets.ksanp import Ksanp
from facebench_methods.sets.local_models import linear_patches
from facebench_methods.sets.mda import Mda
from facebench_methods.sets.mmd import Mmd

SPLITTING = {"neighbours": 3, "nonlinearity": 1.1}


def arcs(lengths, seed=0, n_features=12):
    """Noisy curves, which are far from linear."""
    random = np.random.default_rng(seed)
    sets = []
    for length in lengths:
        angles = np.sort(random.uniform(0, 5, length))
        curve = np.column_stack([np.cos(angles), np.sin(angles), np.cos(2 * angles)])
        frames = 2 + random.normal(size=n_features) + curve @ random.normal(size=(3, n_features))
        sets.append((frames + random.normal(0, 0.3, frames.shape)).astype(np.float32))
    return object_array(sets)


def distances(kernel, left, right):
    return kernel.pairwise(kernel.prepare(left), kernel.prepare(right))


def plain_patches(frames, neighbours, nonlinearity):
    straight, count = cdist(frames, frames), len(frames)
    for k in range(neighbours, count + neighbours):
        paths = np.full((count, count), np.inf)
        for i in range(count):
            for j in np.argsort(straight[i])[: k + 1]:
                paths[i, j] = paths[j, i] = straight[i, j]
        for via in range(count):
            paths = np.minimum(paths, paths[:, [via]] + paths[[via]])
        if np.isfinite(paths).all():
            break

    def split(members):
        pairs = list(combinations(members, 2))
        if not pairs or np.mean([paths[pair] / straight[pair] for pair in pairs]) <= nonlinearity:
            return [members]
        a, b = max(pairs, key=paths.__getitem__)
        near = [i for i in members if paths[a, i] <= paths[b, i]]
        return split(near) + split([i for i in members if i not in near])

    return split(list(range(count)))


def plain_basis(frames):
    _, singular, axes = np.linalg.svd(frames - frames.mean(axis=0), full_matrices=False)
    return axes[: np.searchsorted(np.cumsum(singular**2), 0.95 * np.sum(singular**2)) + 1].T


def plain_mmd(one, other, alpha):
    def between(x, y):
        of_means = np.sin(linalg.subspace_angles(x.mean(axis=0)[:, None], y.mean(axis=0)[:, None]))
        cosines = np.cos(linalg.subspace_angles(plain_basis(x), plain_basis(y)))
        of_bases = np.sqrt(1 - np.mean(cosines**2)) if min(len(x), len(y)) > 1 else 1
        return (1 - alpha) * of_means[0] + alpha * of_bases

    patches = ([s[p].astype(float) for p in plain_patches(s, **SPLITTING)] for s in (one, other))
    return min(between(x, y) for x, y in product(*patches))


@pytest.mark.parametrize("gap", [0, 50], ids=["connected", "two clusters"])
def test_patches_are_those_of_the_plain_splitting(gap):
    (frames,) = arcs([40])
    frames[:8] += gap
    found = sorted(map(list, linear_patches(frames, **SPLITTING)))
    assert len(found) > 2
    assert found == sorted(plain_patches(frames, **SPLITTING))


@pytest.mark.parametrize("alpha", [0, 0.3, 1])
def test_mmd_is_the_distance_of_the_closest_local_models(alpha):
    left, right = arcs([30, 2, 17, 1]), arcs([25, 1, 6], seed=1)
    expected = [[plain_mmd(one, other, alpha) for other in right] for one in left]
    found = distances(Mmd(alpha=alpha, **SPLITTING), left, right)
    assert found == pytest.approx(np.array(expected), abs=1e-4)


def test_mmd_puts_opposite_means_far_apart():
    frames = arcs([4])[0]
    assert distances(Mmd(alpha=0), [frames], [-frames]) == 1


def test_mda_is_the_distance_of_the_closest_projected_means():
    training, probes = arcs([20, 14, 9, 1, 16, 12]), arcs([15, 1, 8], seed=1)
    labels, components, n_between, ridge = np.array(list("aabbcc")), 8, 2, 0.2
    every = np.concatenate(list(training)).astype(float)
    principal = np.linalg.svd(every - every.mean(axis=0))[2][:components].T

    def patches_of(frames):
        return [frames[members] @ principal for members in plain_patches(frames, **SPLITTING)]

    patches = [(p, label) for s, label in zip(training, labels, strict=True) for p in patches_of(s)]
    heat = cdist(every @ principal, every @ principal, "sqeuclidean").mean()

    def scatter(pairs):
        steps = np.array([x - y for x, y in pairs])
        weights = np.exp(-np.sum(steps**2, axis=1) / heat)
        return (steps.T * weights) @ steps / weights.sum()

    joined = set()
    for i, (patch, label) in enumerate(patches):
        others = [j for j, (_, own) in enumerate(patches) if own != label]
        others.sort(key=lambda j: np.linalg.norm(patches[j][0].mean(axis=0) - patch.mean(axis=0)))
        joined |= {(min(i, j), max(i, j)) for j in others[:n_between]}
    between = scatter(pair for i, j in joined for pair in product(patches[i][0], patches[j][0]))
    within = scatter(pair for patch, _ in patches for pair in combinations(patch, 2))
    # With all discriminants, each weighted by the root of its ratio, no eigenvector is needed.
    inverse = np.linalg.inv(within + ridge * heat / components * np.eye(components))
    metric = inverse @ between @ inverse
    means = [[[p.mean(axis=0) for p in patches_of(s)] for s in side] for side in (probes, training)]
    expected = [[cdist(a, b, "mahalanobis", VI=metric).min() for b in means[1]] for a in means[0]]

    mda = Mda(components=components, ridge=ridge, between_neighbours=n_between, **SPLITTING).fit(
        training, labels
    )
    found = distances(Mmd(), mda.transform(probes), mda.transform(training))
    assert found == pytest.approx(np.array(expected), rel=1e-3)


def test_mda_of_one_class_is_finite():
    sets = arcs([20, 3])
    assert all(np.isfinite(means).all() for means in Mda().fit_transform(sets, ["a", "a"]))


def plain_sanp(one, other, width, approximation, sparsity):
    """Minimise in explicit coordinates of the feature space, with α = α⁺ − α⁻, by L-BFGS-B."""
    both = np.concatenate([one, other]).astype(float)
    values, vectors = np.linalg.eigh(np.exp(-cdist(both, both, "sqeuclidean") / width))
    x, y = np.split(vectors * np.sqrt(values.clip(0)), [len(one)])
    u, w = (plain_basis(s) if len(s) > 1 else 0 * s.T for s in (x, y))
    penalties = [sparsity * np.abs(2 * approximation * s @ s.mean(axis=0)).max() for s in (x, y)]
    l1 = np.tile(np.repeat(penalties, [len(x), len(y)]), 2)
    points, frames = linalg.block_diag(u, w), linalg.block_diag(x.T, y.T)
    root, free = np.sqrt(approximation), points.shape[1]
    design = np.block(
        [
            [u, -w, np.zeros((len(u), len(l1)))],
            [root * points, -root * frames, root * frames],
        ]
    )
    offset = np.r_[x.mean(axis=0) - y.mean(axis=0), root * x.mean(axis=0), root * y.mean(axis=0)]

    def objective(z):
        residual = offset + design @ z
        return residual @ residual + l1 @ z[free:], 2 * residual @ design + np.r_[[0] * free, l1]

    best = optimize.minimize(
        objective,
        np.zeros(design.shape[1]),
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None)] * free + [(0, None)] * len(l1),
        options={"ftol": 1e-15, "gtol": 1e-10, "maxiter": 50_000, "maxfun": 50_000},
    )
    return best.fun, best.fun - l1 @ best.x[free:], free


@pytest.mark.parametrize(("approximation", "sparsity"), [(0.01, 0.1), (0.1, 0.05)])
@pytest.mark.parametrize("case", ["unrelated", "one frame", "overlapping"])
def test_ksanp_reaches_the_minimum_of_a_general_solver(case, approximation, sparsity):
    sets = arcs([14, 9])
    one, other = sets[0], {"unrelated": sets[1], "one frame": sets[1][:1]}.get(case, sets[0][3:])
    kernel = Ksanp(approximation=approximation, sparsity=sparsity).fit(sets)
    width = kernel.width * np.median(pdist(np.concatenate(list(sets)), "sqeuclidean"))
    least, smooth, dimensions = plain_sanp(one, other, width, approximation, sparsity)

    left, right = kernel.prepare([one, other])
    cross = left.weights @ np.exp(-cdist(one, other, "sqeuclidean") / width) @ right.weights.T
    assert sum(kernel.objective(left, right, cross)) == pytest.approx(least, rel=1e-4)
    assert distances(kernel, [one], [other]).item() == pytest.approx(smooth * dimensions, rel=5e-3)


def test_ksanp_warns_at_its_iteration_limit():
    sets = arcs([20, 20])
    with pytest.warns(ConvergenceWarning, match="ksanp stopped at its limit of 1 iter"):
        assert distances(Ksanp(max_iter=1).fit(sets), sets[:1], sets[1:]) > 0


def fitted_distances(name, sets, labels):
    if name == "mda":
        sets = Mda().fit(sets, labels).transform(sets)
    return distances((Ksanp() if name == "ksanp" else Mmd()).fit(sets), sets, sets)


@pytest.mark.parametrize("name", ["mmd", "mda", "ksanp"])
def test_one_frame_and_equal_frames_are_at_finite_distances(name):
    usual, single, repeated = arcs([30, 1, 1])
    sets = object_array(
        [usual, single, repeated.repeat(30, axis=0), 0 * usual, usual[:2].repeat(20, axis=0)]
    )
    found = fitted_distances(name, sets, np.arange(5))
    assert np.isfinite(found).all()
    assert np.array_equal(found > 0, ~np.eye(5, dtype=bool))


@pytest.mark.parametrize("name", ["mmd", "mda", "ksanp"])
@pytest.mark.parametrize("length", [1, 20])
def test_data_of_one_frame_throughout_are_at_distance_zero(name, length):
    sets = object_array([arcs([1])[0].repeat(length, axis=0)] * 3)
    assert not fitted_distances(name, sets, np.arange(3)).any()


@pytest.mark.parametrize("name", ["mmd", "mda", "ksanp"])
def test_neither_the_frames_order_nor_their_unit_matters(name):
    sets, labels = arcs([40, 25, 33, 8]), np.array(list("abab"))
    shuffled = object_array([1000 * np.random.default_rng(0).permutation(s) for s in sets])
    expected = fitted_distances(name, sets, labels)
    assert fitted_distances(name, shuffled, labels) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("kind", [Mmd, Ksanp])
def test_blocks_halves_and_pairs_give_the_same_distances(kind, monkeypatch):
    sets = arcs([12, 30, 1, 7, 18, 3])
    kernel = kind().fit(sets)
    whole = distances(kernel, sets, sets)
    monkeypatch.setattr(set_kernel, "_BLOCK_ROWS", 10)
    prepared = kernel.prepare(sets)
    assert kernel.pairwise(prepared, prepared) == pytest.approx(whole, rel=1e-3)
    assert kernel.paired(sets[1:], sets[:-1]) == pytest.approx(np.diagonal(whole, -1), rel=1e-3)
