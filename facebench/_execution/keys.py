"""Cache keys, which change whenever anything that could change a result does."""

import hashlib
import inspect
import io
import os
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from facebench._execution.sources import NoSourceError, code_digest, is_plugin, library_versions

_ENGINE = f"{__package__}.stages"
"""The module that runs every stage and defines what is stored."""

_INSTRUCTION_SETTINGS = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "OPENBLAS_CORETYPE")


class Key(str):
    """A cache key, with the plugin packages and the files of facebench whose code it covers."""

    plugins: frozenset[str] = frozenset()
    files: frozenset[str] = frozenset()


def key_of(*values: object) -> Key | None:
    """Hash data, parts and functions, with the code behind them and the arithmetic that runs it.

    Returns None, which bypasses the cache, if some of that code has no source file.
    """
    try:
        hasher = _Hasher(for_key=True)
        hasher.modules.add(_ENGINE)
        return hasher.hash((str(library_versions()), _arithmetic(), *values))
    except NoSourceError:
        return None


def digest_of(*values: object) -> str:
    """Hash values.

    Parameters
    ----------
    *values : object
        Numbers, text, bytes, paths, arrays, and sequences, mappings or dataclasses of these.

    Returns
    -------
    str
        A SHA-256 in hexadecimal. For such plain data, it holds across versions and machines.
    """
    return str(_Hasher(for_key=False).hash(values))


def _arithmetic() -> str:
    """Describe the vector instructions in use, whose width decides how sums are rounded."""
    found = np.show_config(mode="dicts").get("SIMD Extensions")
    return str((found, *map(os.environ.get, _INSTRUCTION_SETTINGS)))


class _Hasher:
    """Hashes values, and then the code of the modules that they came from.

    A key also covers the classes of containers such as dataclasses, whose methods a call may run.
    """

    def __init__(self, for_key: bool) -> None:
        self.for_key = for_key
        self.modules: set[str] = set()
        self._keys: list[Key] = []

    def hash(self, values: tuple[object, ...]) -> Key:
        digest = hashlib.sha256()
        for piece in self._pieces(values):
            digest.update(piece if isinstance(piece, memoryview) else f"{piece!a}".encode())
        code = [code_digest(module) for module in sorted(self.modules)]
        digest.update("".join(text for text, _ in code).encode())
        key = Key(digest.hexdigest())
        plugins = frozenset(filter(is_plugin, (name.partition(".")[0] for name in self.modules)))
        key.plugins = plugins.union(*(inner.plugins for inner in self._keys))
        key.files = frozenset().union(
            *(files for _, files in code), *{inner.files for inner in self._keys}
        )
        return key

    def _pieces(self, value: object) -> Iterator[object]:
        """Serialise a value canonically: equal values give equal pieces."""
        if isinstance(value, Key):
            self._keys.append(value)
            yield [str(value)]
            return
        kind = type(value)
        if self.for_key and kind.__module__ not in ("builtins", "numpy") and _is_container(value):
            yield from self._code_pieces(kind)
        if value is None or isinstance(value, str | bool | int | float):
            yield [value.item() if isinstance(value, np.generic) else value]
        elif isinstance(value, np.generic | Path):
            yield [value.item() if isinstance(value, np.generic) else str(value)]
        elif isinstance(value, bytes):
            yield from (len(value), memoryview(value))
        elif isinstance(value, np.ndarray) and value.dtype != object:
            yield value.dtype.str, value.shape
            yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        elif isinstance(value, tuple | list | np.ndarray):
            yield (len(value),)
            for item in value:
                yield from self._pieces(item)
        elif isinstance(value, Mapping):
            yield from self._pieces(sorted(value.items(), key=lambda item: str(item[0])))
        elif isinstance(value, partial):  # from Python 3.14 it also counts as a routine
            yield from self._pieces((value.func, value.args, value.keywords))
        elif inspect.isclass(value) or inspect.isroutine(value):
            yield from self._code_pieces(value)
        elif hasattr(value, "get_params"):
            outside = value.fingerprint() if hasattr(value, "fingerprint") else ""
            learned = {name: item for name, item in vars(value).items() if name.endswith("_")}
            yield from self._pieces((kind, value.get_params(deep=False), outside, learned))
        elif is_dataclass(value):
            items = {field.name: getattr(value, field.name) for field in fields(value)}
            yield from self._pieces((kind.__name__, items))
        elif callable(value):
            raise NoSourceError(value)
        else:
            import joblib  # slow to import, and seldom needed

            yield from self._code_pieces(kind)
            yield joblib.hash(value)
            if self.for_key:
                for code in _code_inside(value):
                    self._code_pieces(code)

    def _code_pieces(self, code: object) -> list[str]:
        """Name a class or function, and record the modules that define it."""
        name = getattr(code, "__qualname__", "<unnamed>")
        if "<" in name or inspect.ismethod(
            code
        ):  # these hold values that their source doesn't show
            raise NoSourceError(name)
        owners = inspect.getmro(code) if inspect.isclass(code) else (code,)
        modules = [getattr(owner, "__module__", None) or "__main__" for owner in owners]
        self.modules.update(modules)
        # The blanks are part of the stored digests of values such as sets and dates.
        return [f"{modules[0]}.{name}", *("" for _ in {m.partition(".")[0] for m in modules})]


def _is_container(value: object) -> bool:
    """Whether a value is hashed by its content alone, though its class may add behaviour."""
    plain = isinstance(value, str | int | float | bytes | tuple | list | Mapping | np.ndarray)
    return plain or (is_dataclass(value) and not inspect.isclass(value))


def _code_inside(value: object) -> list[object]:
    """List the classes and functions that pickling a value refers to."""
    found: list[object] = []

    class ReachFinder(pickle.Pickler):
        def reducer_override(self, item: object) -> Any:
            if inspect.isclass(item) or inspect.isfunction(item):
                found.append(item)
            return NotImplemented

    ReachFinder(io.BytesIO(), protocol=5, buffer_callback=lambda _: False).dump(value)
    return found
