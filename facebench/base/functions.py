"""Representations that are made of plain functions."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias, overload

import numpy as np
from sklearn.utils import gen_batches

from facebench._execution.closures import closure_of
from facebench._execution.keys import Closure
from facebench.base.kinds import Array, FloatArray, Pictures
from facebench.base.representation import Representation
from facebench.base.views import View
from facebench.errors import InputError

FaceFunction: TypeAlias = Callable[[Pictures], Any]

_FEWEST_TO_JUDGE = 8
"""Fewer faces than this may get one vector by chance, from a coarse descriptor."""


class FunctionRepresentation(Representation):
    """A function from a batch of faces to their vectors. `representation` makes a subclass of it.

    The function runs in the process that defined it, with that process's threads. It may therefore
    hold a network on a GPU, or a session that can't be pickled.
    """

    function: ClassVar[FaceFunction]
    batch_size: ClassVar[int]

    @property
    def closure(self) -> Closure:
        """Its code and all that it refers to, for cache keys."""
        return closure_of(type(self), self.function, self.batch_size)

    def fingerprint(self) -> str:
        return self.closure.arrays_digest

    def megabytes(self) -> float:
        # A function that holds next to nothing may well read its weights from a file.
        return round(self.closure.n_bytes / 1e6, 2) or np.nan

    def __call__(self, faces: Pictures) -> Any:
        """Call the function as it was written."""
        return type(self).function(faces)

    def transform(self, X: Array) -> FloatArray:
        batches = [self._vectors_of(X[rows]) for rows in gen_batches(len(X), self.batch_size)]
        if len(lengths := {batch.shape[1] for batch in batches}) > 1:
            raise InputError(
                f"{self.name} returned vectors of {min(lengths):,} numbers, and of "
                f"{max(lengths):,}. Return the same number for every face."
            )
        vectors = np.concatenate(batches)
        if len(X) >= _FEWEST_TO_JUDGE and (vectors == vectors[0]).all() and (X[0] != X).any():
            raise InputError(
                f"{self.name} returned the same vector for every face. Check that it reads its "
                "input, which has levels from 0 to 255, and that its weights are loaded."
            )
        return vectors

    def _vectors_of(self, faces: Pictures) -> FloatArray:
        output = self(np.array(faces))  # other methods read the same faces
        if hasattr(output, "requires_grad"):
            output = output.detach().float().cpu().numpy()
        expected = f"Return numbers of shape ({len(faces)}, n_features), a row for each face."
        try:
            # A copy, since the function may reuse its buffer. `squeeze` flattens a batch of one.
            vectors = np.array(output, np.float32, ndmin=2 if len(faces) == 1 else 0)
        except (TypeError, ValueError):
            vectors = None
        if vectors is None or output is None:
            raise InputError(f"{self.name} returned {type(output).__name__}. {expected}")
        if vectors.ndim != 2 or len(vectors) != len(faces) or not vectors.size:
            raise InputError(f"{self.name} returned shape {vectors.shape}. {expected}")
        if not np.isfinite(vectors).all():
            raise InputError(
                f"{self.name} returned NaN or infinite values. Look for a division by zero or an "
                "overflow: its input is uint8."
            )
        return vectors


@overload
def representation(function: FaceFunction, /, **options: Any) -> FunctionRepresentation: ...
@overload
def representation(**options: Any) -> Callable[[FaceFunction], FunctionRepresentation]: ...
def representation(  # type: ignore[misc]
    function: FaceFunction | None = None,
    /,
    *,
    size: int | tuple[int, int] = 112,
    colour: bool = True,
    template: str | None = None,
    batch_size: int = 32,
    name: str | None = None,
    trained_on: str = "",
) -> Any:
    """Make a representation of a function. Use this as a decorator, with or without arguments.

    Pass the result to `compare` or `embed`, alone or in a tuple such as ``(mine, "cosine")``. In a
    plugin file, it is a part that chains can name.

    Parameters
    ----------
    function
        Takes faces as an (n, height, width, 3) RGB array of uint8, without the last axis if they
        are grey. Returns (n, n_features) numbers, as an array or a tensor.
    size, colour, template
        The `View` in which faces are cut. The template "arcface" needs facebench-deep.
    batch_size
        The largest number of faces in one call.
    name
        By default the function's, in lower case.
    trained_on
        For a pretrained model, its training data, which its rows then state.

    Returns
    -------
    Representation
        It can still be called as the function.
    """
    if not (function is None or callable(function)) or batch_size < 1:
        raise InputError(
            "representation takes keywords, as in @facebench.representation(size=112), and a "
            "batch_size of at least 1."
        )
    view = View(size, colour, template)

    def decorate(function: FaceFunction) -> Any:
        title = name or getattr(function, "__name__", type(function).__name__).strip("<>")
        attributes = {
            "name": title.lower(),
            "function": staticmethod(function),
            "view": view,
            "batch_size": batch_size,
            "trained_on": trained_on,
            "__doc__": function.__doc__ or f"The function {title}.",
            "__module__": __name__,
        }
        return type(title, (FunctionRepresentation,), attributes)()

    return decorate if function is None else decorate(function)
