"""Sequential minimal optimisation of support vector machines that share a Gram matrix.

Both the hinge loss and the ε-insensitive loss have the dual problem

    minimise ½ wᵀ K w − tᵀ w + ε ‖w‖₁  subject to  Σ w = 0 and |w| ≤ C

where for the hinge loss ε = 0, and each weight has the sign of its target t = ±1. Each iteration
moves weight from one sample to another. The pair and the stopping rule are libsvm's (Chang and Lin
2011), but the two passes over the samples have no branch, so they run in vector registers. Nothing
is reordered or fused, so every vector width gives the same bits.
"""

import numpy as np
from numpy import float32, int32

from facebench import FloatArray
from facebench.base import IntArray
from facebench_methods.loops.compiling import cached_njit

# By how much a solution may violate the optimality conditions.
_TOLERANCE = 1e-3

# Stands in for a pair's curvature where an indefinite matrix, or a repeated sample, has none.
_LEAST_CURVATURE = 1e-12


@cached_njit(nogil=True, error_model="numpy")
def optimise(
    gram: FloatArray,
    halves: FloatArray,
    cost: float,
    max_iter: int,
    signs: IntArray,
    widths: FloatArray,
    weights: FloatArray,
    biases: FloatArray,
    state: FloatArray,
    iterations: IntArray,
) -> None:
    """Improve each machine in place, until it is optimal or has had `max_iter` iterations.

    It is one function, and allocates nothing, since a first run waits for it to compile.

    Parameters
    ----------
    gram : (n, n), float32
    halves : (n,), float32
        Half of the diagonal.
    signs : (n_machines, n)
        The sign that a weight must have, or 0 for either.
    widths, biases : (n_machines,)
        ε, and the b that the residuals refer to.
    weights : (n_machines, n)
    state : (n_machines, 3, n), float32
        The residuals t − K w − b, and two rows that are only written. Added to a residual, they
        give the gain from raising that weight and the loss from lowering it. They are infinite
        where a bound forbids the move.
    iterations : (n_machines,)
        Set to the number that each took, or to `max_iter` + 1 if it needs more.
    """
    n = len(gram)
    # The largest of some floats is found as that of their bits, with the index in the lowest ones.
    index_bits = int32(1)
    while index_bits < n:
        index_bits = int32(2 * index_bits + 1)

    for machine in range(len(weights)):
        w, sign, width = weights[machine], signs[machine], widths[machine]
        residuals, rise, fall = state[machine, 0], state[machine, 1], state[machine, 2]
        i, j, step, shift, changed = 0, 0, float32(0), float32(0), range(n)
        iterations[machine] = 0
        while True:
            for k in changed:
                highest = 0.0 if sign[k] < 0 else cost
                lowest = 0.0 if sign[k] > 0 else -cost
                rise[k] = -np.inf if w[k] >= highest else width if w[k] < 0 else -width
                fall[k] = np.inf if w[k] <= lowest else -width if w[k] > 0 else width

            # Apply the last step, and find the weight that gains most by rising.
            raised, lowered, best = gram[i], gram[j], int32(-(2**31))
            for k in range(n):
                residual = residuals[k] - step * (raised[k] - lowered[k]) - shift
                residuals[k] = residual
                bits = float32(residual + rise[k]).view(int32)
                key = int32((bits ^ (bits >> 31 & 0x7FFFFFFF)) & ~index_bits | k)
                best = key if key > best else best
            biases[machine] += shift
            i = int(best & index_bits)
            top = residuals[i] + rise[i]

            # Find its partner, with which the objective falls most.
            raised, own, best, widest = gram[i], halves[i], int32(0), int32(0)
            for k in range(n):
                gap = top - (residuals[k] + fall[k])
                gap = gap if gap > 0 else float32(0)
                bend = own + halves[k] - raised[k]
                bend = bend if bend > float32(_LEAST_CURVATURE) else float32(_LEAST_CURVATURE)
                key = int32(float32(gap * gap / bend).view(int32) & ~index_bits | k)
                best = key if key > best else best
                bits = float32(gap).view(int32)
                widest = bits if bits > widest else widest
            j = int(best & index_bits)

            # The index has taken some digits, so only near zero is `top` surely the top.
            optimal = int32(widest).view(float32) < _TOLERANCE
            if optimal and abs(top) < _TOLERANCE:
                break
            iterations[machine] += 1
            if iterations[machine] > max_iter:
                break
            if optimal:
                step, shift = float32(0), top
                continue

            ceiling = 0.0 if w[i] < 0 else cost
            floor = 0.0 if w[j] > 0 else -cost
            curvature = max(2.0 * (own + halves[j] - raised[j]), _LEAST_CURVATURE)
            free = (top - (residuals[j] + fall[j])) / curvature
            moved = min(free, ceiling - w[i], w[j] - floor)
            w[i] = ceiling if moved == ceiling - w[i] else w[i] + moved
            w[j] = floor if moved == w[j] - floor else w[j] - moved
            changed = range(min(i, j), max(i, j) + 1, max(1, abs(i - j)))  # just i and j
            # Moving the bias along keeps the residuals that matter near zero, and so precise.
            step = float32(moved)
            shift = top - step * (raised[i] - gram[j, i])
