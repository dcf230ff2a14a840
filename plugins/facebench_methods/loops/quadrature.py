"""Quadrature rules for t from 0 to 1, and ways to estimate their errors."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg import solve_triangular, toeplitz
from scipy.special import expit

from facebench import FloatArray


@dataclass(frozen=True)
class Rule:
    """The integral of f is about Σ weights · f(nodes). Σ checks · f(nodes) is zero for a flat f."""

    nodes: FloatArray

    rests: FloatArray
    """1 − nodes, which subtraction would lose for a node next to 1."""

    weights: FloatArray
    checks: FloatArray


@functools.cache
def gauss(count: int) -> Rule:
    """Return the Gauss–Legendre rule. Its check is the highest Legendre coefficient resolved."""
    x, weights = legendre.leggauss(count)
    highest = legendre.Legendre.basis(count - 1)(x)
    return Rule((1 + x) / 2, (1 - x) / 2, weights / 2, (count - 0.5) * weights * highest)


def logistic(reach: float, step: float) -> Rule:
    """Return the trapezoid rule in z = ln(t / (1 − t)), for z from −reach to reach.

    Its nodes crowd towards 0 and 1, and so resolve a pole close to either. Its check is the
    difference from the rule with twice the step and a shorter reach.
    """
    last = int(np.ceil(reach / step))
    places = np.arange(-last, last + 1)
    z = places * step
    weights = step * expit(z) * expit(-z)
    coarse = 2 * weights * (places % 2 == 0) * (np.abs(z) <= reach - 2)
    return Rule(expit(z), expit(-z), weights, weights - coarse)


@functools.cache
def lobatto(count: int) -> tuple[FloatArray, FloatArray]:
    """Return the nodes and the weights of the Gauss–Lobatto rule, whose end nodes are 0 and 1."""
    polynomial = legendre.Legendre.basis(count - 1)
    x = np.r_[-1, polynomial.deriv().roots(), 1]
    return (1 + x) / 2, 1 / (count * (count - 1) * polynomial(x) ** 2)


def lobatto_error_terms(count: int) -> tuple[float, float, float]:
    """Expand the rule's relative error on 1 / (1 + 4 t (1 − t) A), in powers of A.

    Returns
    -------
    The sizes of the coefficients of A ** (count − 1) and A ** count, and the largest of the others.
    """
    nodes, weights = lobatto(count)
    powers = np.arange(200)
    by_rule = weights @ np.power.outer(4 * nodes * (1 - nodes), powers)
    exact = np.cumprod(np.r_[1, powers[1:] / (powers[1:] + 0.5)])
    quotient = solve_triangular(toeplitz(by_rule), exact, lower=True)
    first, second, *others = np.abs(quotient[count - 1 :]).tolist()
    return first, second, max(others)
