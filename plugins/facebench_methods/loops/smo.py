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
from facebench_methods.loops.compiling import cached_njit

# By how much a solution may violate the optimality conditions.
_TOLERANCE = 1e-3

# Stands in for a pair's curvature where an indefinite matrix, or a repeated sample, has none.
_LEAST_CURVATURE = 1e-12

# The residuals are updated in float32, and computed anew after this many iterations.
_REFRESH_EVERY = 4096


@cached_njit(nogil=True, error_model="numpy")
def optimise(
    gram: FloatArray,
    targets: FloatArray,
    hinge: bool,
    widths: FloatArray,
    costs: FloatArray,
    max_iter: int,
    weights: FloatArray,
    biases: FloatArray,
    scratch: FloatArray,
    exact: FloatArray,
) -> bool:
    """Solve each machine for each cost, and return whether any solve reached `max_iter`.

    It is one function, and allocates nothing, since that halves the time to compile it.

    Parameters
    ----------
    gram : (n, n), float32
    targets : (n_machines, n)
    widths : (n_machines,)
        ε.
    costs : (n_costs,)
        Ascending. Each solve starts from the solution before it.
    weights : (n_machines, n_costs, n)
        Zeros, which are overwritten.
    biases : (n_machines, n_costs)
    scratch : (4, n), float32
    exact : (n,), float64
    """
    n = len(gram)
    # A residual t − K w − b plus `rise` is the gain from raising that weight, and plus `fall` the
    # loss from lowering it. Where a bound forbids the move, they are infinite.
    residuals, rise, fall, halves = scratch[0], scratch[1], scratch[2], scratch[3]
    for k in range(n):
        halves[k] = gram[k, k] / 2
    # The largest of some floats is found as that of their bits, with the index in the lowest ones.
    index_bits = int32(1)
    while index_bits < n:
        index_bits = int32(2 * index_bits + 1)

    stopped = False
    for machine in range(len(targets)):
        target, width = targets[machine], widths[machine]
        bias, since_refresh, varies = target[0], _REFRESH_EVERY, False
        for k in range(n):
            varies |= target[k] != bias
        for place in range(len(costs)):
            if not varies:
                biases[machine, place] = bias
                continue
            cost, w = costs[place], weights[machine, place]
            if place:
                for k in range(n):
                    w[k] = weights[machine, place - 1, k]
            i, j, step, shift, top = 0, n - 1, float32(0), float32(0), float32(0)
            changed = range(n)

            for iteration in range(max_iter + 1):
                for k in changed:
                    highest = 0.0 if hinge and target[k] < 0 else cost
                    lowest = 0.0 if hinge and target[k] > 0 else -cost
                    rise[k] = -np.inf if w[k] >= highest else width if w[k] < 0 else -width
                    fall[k] = np.inf if w[k] <= lowest else -width if w[k] > 0 else width

                if since_refresh == _REFRESH_EVERY:
                    for k in range(n):
                        exact[k] = target[k] - bias
                    for row in range(n):
                        weight = w[row]
                        if weight != 0:
                            for k in range(n):
                                exact[k] -= weight * gram[row, k]
                    for k in range(n):
                        residuals[k] = exact[k]
                    since_refresh, step = 0, float32(0)
                since_refresh += 1

                # Apply the last step, and find the weight that gains most by rising.
                raised, lowered, best = gram[i], gram[j], int32(-(2**31))
                for k in range(n):
                    residual = residuals[k] - step * (raised[k] - lowered[k]) - shift
                    residuals[k] = residual
                    bits = float32(residual + rise[k]).view(int32)
                    key = int32((bits ^ (bits >> 31 & 0x7FFFFFFF)) & ~index_bits | k)
                    best = key if key > best else best
                bias += shift
                i = best & index_bits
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
                j = best & index_bits

                optimal = int32(widest).view(float32) < _TOLERANCE
                if optimal and abs(top) < _TOLERANCE:
                    break
                if iteration == max_iter:
                    stopped = True
                    break
                if optimal:
                    # The index has taken some digits, so only near zero is `top` surely the top.
                    step, shift, changed = float32(0), top, range(0)
                    continue

                ceiling = 0.0 if w[i] < 0 else cost
                floor = 0.0 if w[j] > 0 else -cost
                curvature = 2 * (np.float64(own) + halves[j] - raised[j])
                free = (top - (residuals[j] + fall[j])) / max(curvature, _LEAST_CURVATURE)
                moved = min(free, ceiling - w[i], w[j] - floor)
                w[i] = ceiling if moved == ceiling - w[i] else w[i] + moved
                w[j] = floor if moved == w[j] - floor else w[j] - moved
                # Moving the bias along keeps the residuals that matter near zero, and so precise.
                step = float32(moved)
                shift = top - step * (raised[i] - gram[j, i])
                changed = range(i, 2 * j - i, j - i) if i != j else range(0)

            bottom = np.inf
            for k in range(n):
                bottom = min(bottom, residuals[k] + fall[k])
            biases[machine, place] = bias + (top + bottom) / 2
    return stopped
