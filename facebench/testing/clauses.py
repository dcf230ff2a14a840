"""How a check calls a part, compares its outputs, and reports a violation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from facebench._execution.keys import digest_of
from facebench.base.context import Context
from facebench.base.kinds import Array
from facebench.base.part import Part
from facebench.errors import describe_error
from facebench.pipeline.parameters import name_of

ROUNDING = 1e-3
"""The fraction of the largest value by which float32 sums may differ in batches of another size."""


class ContractError(AssertionError):
    """A part breaks its contract. The message says how, and what to fix."""


def require(part: Part, condition: object, fault: str) -> None:
    """Raise `ContractError` unless the condition holds."""
    if not condition:
        raise ContractError(f"{name_of(part)}: {fault}")


@contextmanager
def attempting(part: Part, action: str, advice: str = "") -> Iterator[None]:
    """Report any error in the block as the part's fault, with the error as its cause."""
    try:
        yield
    except ContractError:
        raise
    except Exception as error:
        cause = describe_error(error).removesuffix(".")
        raise ContractError(
            f"{name_of(part)}: {action} failed ({cause}). {advice}".strip()
        ) from error


def call(part: Part, method: str, *arguments: Any, **named: Any) -> Any:
    """Call a method, which must leave its arrays and the part's parameters as they were."""
    inputs = [item for item in (*arguments, *named.values()) if _is_data(item)]
    digest, parameters = digest_of(inputs), repr(part.get_params(deep=False))
    with attempting(part, f"`{method}`"):
        result = getattr(part, method)(*arguments, **named)
    require(
        part,
        digest_of(inputs) == digest,
        f"`{method}` changes its input, which other methods and splits share. Work on a copy.",
    )
    require(
        part,
        repr(part.get_params(deep=False)) == parameters,
        f"`{method}` changes a parameter. Keep what is learned under a name that ends in _.",
    )
    if method in ("fit", "restore"):
        require(part, result is part, f"`{method}` must return self.")
    return result


def require_array(part: Part, method: str, output: object, shape: tuple[int, ...]) -> Array:
    """Check an output's shape, and that its numbers are finite."""
    with attempting(part, f"Reading the output of `{method}` as an array"):
        array = np.asarray(output)
    fault = f"`{method}` returned shape {array.shape}; expected {shape}."
    require(part, array.shape == shape, fault)
    require(
        part,
        array.dtype.kind != "f" or np.isfinite(array).all(),
        f"`{method}` returned NaN or infinite values. Guard its divisions, roots and logarithms.",
    )
    return array


def close(one: Array, other: Array, tolerance: float = ROUNDING) -> bool:
    """Compare two outputs: numbers to a fraction of the largest, and all else exactly."""
    if one.shape != other.shape:
        return False
    if one.dtype == other.dtype == object and all(isinstance(own, np.ndarray) for own in one):
        return all(close(a, np.asarray(b), tolerance) for a, b in zip(one, other, strict=True))
    if one.dtype.kind != "f" or other.dtype.kind != "f":
        return digest_of(one.tolist()) == digest_of(other.tolist())
    return bool(np.abs(one - other).max(initial=0) <= tolerance * np.abs(one).max(initial=0))


def _is_data(item: object) -> bool:
    return isinstance(item, np.ndarray | Context)
