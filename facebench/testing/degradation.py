"""The contract of a degradation."""

import numpy as np

from facebench.base.degradation import Degradation
from facebench.base.kinds import Array, Pictures
from facebench.pipeline.parameters import configured, name_of
from facebench.testing.clauses import call, require, require_array
from facebench.testing.declarations import check_values, declared

_SHAPES = ((64, 64), (66, 48), (112, 112, 3))


def check_degradation(part: Degradation | type[Degradation]) -> None:
    """Check that a degradation keeps a picture's shape and type, and follows its random numbers.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    """
    degradation = declared(part, Degradation, tunable=False)
    require(degradation, "level" in degradation.get_params(), "`__init__` must take `level`.")
    check_values(degradation, "level", degradation.levels)
    for level in degradation.levels or (degradation.level,):
        own = configured(degradation, {f"{name_of(degradation)}.level": level})
        for shape in _SHAPES:
            picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
            first, again = _degraded(own, picture), _degraded(own, picture)
            fault = "`degrade` differs between calls. Draw all random numbers from `random`."
            require(own, np.array_equal(first, again), fault)


def _degraded(degradation: Degradation, picture: Pictures) -> Array:
    output = call(degradation, "degrade", picture, np.random.default_rng(1))
    damaged = require_array(degradation, "degrade", output, picture.shape)
    require(degradation, damaged.dtype == np.uint8, "`degrade` must return uint8.")
    return damaged
