"""Digests of a function as it is in memory: its code, and the objects that it refers to."""

import hashlib
import sys
import uuid
import weakref
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from facebench._execution.keys import Closure, digest_of

_closures: weakref.WeakKeyDictionary[type, Closure] = weakref.WeakKeyDictionary()


def closure_of(owner: type, *values: object) -> Closure:
    """Digest the values that a class stands for, once until the next `clear_cache`."""
    if owner not in _closures:
        _closures[owner] = _Digester().closure(values)
    return _closures[owner]


def clear_cache() -> None:
    """Look at each function anew, since a notebook may have trained its network meanwhile."""
    _closures.clear()


class _Digester(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles into a hash. Nothing is ever unpickled, so an object may stand as any text."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._array_digests: list[str] = []
        self._n_bytes = 0
        super().__init__(SimpleNamespace(write=self._hash.update))

    def closure(self, values: object) -> Closure:
        try:
            self.dump(values)
        except Exception:
            return Closure(uuid.uuid4().hex, False, "", 0)
        arrays_digest = digest_of(sorted(self._array_digests))
        return Closure(self._hash.hexdigest(), True, arrays_digest, self._n_bytes)

    def reducer_override(self, item: Any) -> Any:
        # A tensor's own pickle holds its address, and that of a notebook's class a random number.
        if (torch := sys.modules.get("torch")) and isinstance(item, torch.Tensor):
            item = item.numpy(force=True)
        if type(item) is np.ndarray and not item.dtype.hasobject:
            self._array_digests.append(digest_of(item))
            self._n_bytes += item.nbytes
            return str, (self._array_digests[-1],)
        reduced = super().reducer_override(item)
        if isinstance(item, type) and reduced is not NotImplemented:
            return str, (item.__qualname__,), (item.__bases__, reduced[2:3])
        return reduced
