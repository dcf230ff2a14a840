"""How a check calls a part, compares its outputs, and reports a violation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from facebench._execution.keys import digest_of
from facebench.base.context import Context
from facebench.base.kinds import Array
from facebench.base.part import Part
from facebench.errors import describe_error
from facebench.pipeline.parameters import name_of

P = TypeVar("P", bound=Part)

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


@contextmanager
def keeping(
    part: Part, method: str, inputs: object, reason: str = "other methods and splits share"
) -> Iterator[None]:
    """Report an error in a method that the block calls, and any change to its inputs."""
    digest = digest_of(inputs)
    with attempting(part, f"`{method}`"):
        yield
    require(
        part,
        digest_of(inputs) == digest,
        f"`{method}` changes its input, which {reason}. Work on a copy.",
    )


def call(part: Part, method: str, *arguments: Any, **named: Any) -> Any:
    """Call a method, which must leave its arrays and the part's parameters as they were."""
    inputs = [
        item for item in (*arguments, *named.values()) if isinstance(item, np.ndarray | Context)
    ]
    parameters = repr(part.get_params(deep=False))
    with keeping(part, method, inputs):
        result = getattr(part, method)(*arguments, **named)
    require(
        part,
        repr(part.get_params(deep=False)) == parameters,
        f"`{method}` changes a parameter. Keep what is learned under a name that ends in _.",
    )
    if method in ("fit", "restore"):
        require(part, result is part, f"`{method}` must return self.")
    return result


def fitted_copy(part: P, *arguments: Any, **named: Any) -> P:
    """Fit a clone of the part, under the rules of `call`."""
    fitted: P = call(clone(part), "fit", *arguments, **named)
    return fitted


def call_for_array(
    part: Part, method: str, *arguments: Any, shape: tuple[int, ...] | None = None, **named: Any
) -> Array:
    """`call` a method that must give an array. With a `shape`, `require_array` holds too."""
    output = call(part, method, *arguments, **named)
    with attempting(part, f"Reading the output of `{method}` as an array"):
        array = np.asarray(output)
    if shape:
        require_array(part, method, array, shape)
    return array


def require_array(part: Part, method: str, array: Array, shape: tuple[int, ...]) -> None:
    """Check an output's shape, and that its numbers are finite."""
    require(
        part, array.shape == shape, f"`{method}` returned shape {array.shape}; expected {shape}."
    )
    require(
        part,
        array.dtype.kind != "f" or np.isfinite(array).all(),
        f"`{method}` returned NaN or infinite values. Guard its divisions, roots and logarithms.",
    )


def require_same(part: Part, how: str, is_same: Callable[[], bool], advice: str) -> None:
    """Require that the part gives the same result when it is run in another way."""
    with attempting(part, f"Running it {how}", advice):
        require(part, is_same(), f"It gives another result {how}. {advice}")


def identical(first: object, second: object) -> bool:
    """Compare two outputs of any structure, bit for bit."""
    return digest_of(first) == digest_of(second)


def close(expected: Array, actual: Array, tolerance: float = ROUNDING) -> bool:
    """Compare two outputs: numbers to a fraction of the largest, and all else exactly."""
    if expected.shape != actual.shape:
        return False
    if expected.dtype.kind == actual.dtype.kind == "f":
        largest = np.abs(expected).max(initial=0)
        return bool(np.abs(expected - actual).max(initial=0) <= tolerance * largest)
    if expected.dtype == actual.dtype == object and all(
        isinstance(sample, np.ndarray) for sample in expected
    ):
        pairs = zip(expected, actual, strict=True)
        return all(close(first, np.asarray(second), tolerance) for first, second in pairs)
    return identical(expected.tolist(), actual.tolist())
