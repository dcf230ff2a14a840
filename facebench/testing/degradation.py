"""The contract of a degradation."""

import numpy as np
from sklearn.base import clone

from facebench.base.degradation import Degradation
from facebench.base.kinds import Array, Pictures
from facebench.testing.clauses import call_for_array, identical, require
from facebench.testing.declarations import check_values, declared

_SHAPES = ((64, 64), (66, 48), (112, 112, 3))


def check_degradation(part: Degradation | type[Degradation]) -> None:
    """Check that a degradation keeps a picture's shape and type, and follows its random numbers.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    """
    degradation = declared(part, Degradation)
    require(degradation, "level" in degradation.get_params(), "`__init__` must take `level`.")
    check_values(degradation, "level", degradation.levels)
    for level in degradation.levels or (degradation.level,):
        at_level = clone(degradation).set_params(level=level)
        for shape in _SHAPES:
            picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
            require(
                at_level,
                identical(_degraded(at_level, picture), _degraded(at_level, picture)),
                "`degrade` differs between calls. Draw all random numbers from `random`.",
            )


def _degraded(degradation: Degradation, picture: Pictures) -> Array:
    random = np.random.default_rng(1)
    damaged = call_for_array(degradation, "degrade", picture, random, shape=picture.shape)
    require(degradation, damaged.dtype == np.uint8, "`degrade` must return uint8.")
    return damaged
