"""Cache keys, which change whenever anything that could change a result does."""

import hashlib
import inspect
import io
import os
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facebench._execution.sources import (
    NoSourceError,
    built_in_packages,
    is_plugin,
    library_versions,
    running_digest,
)

_MOST_NAMED_FILES = 1000
"""A folder with more files than this holds no model, and is too slow to stamp for every key."""

_INSTRUCTION_SETTINGS = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "OPENBLAS_CORETYPE")


class Closure(NamedTuple):
    """What a function holds at one moment. A part that wraps one offers this as `closure`."""

    digest: str
    is_whole: bool
    """False if some object can't be pickled, and so can't be watched. `digest` is then random."""
    arrays_digest: str
    """Of its arrays and tensors alone, which holds across processes and versions of Python."""
    n_bytes: int
    """In those arrays and tensors."""


class Key(str):
    """A cache key, with what is known of the code that it covers."""

    plugins: frozenset[str] = frozenset()
    """The third parties' packages among its values, and among those of the keys inside it."""

    third_party_parts: tuple[Any, ...] = ()
    """The estimators among its own values that run a third party's code."""

    storable: bool = True
    """False if a part may read what the key doesn't cover. It then holds for this run only."""


def key_of(*values: object, probed: str | None = None) -> Key | None:
    """Hash data, parts and functions, with the code behind them and the arithmetic that runs it.

    A third party's part may read its weights from anywhere. Its key is therefore `storable` only
    if `probed` is a digest of its output on a few samples, or if it defines `fingerprint`.

    Returns None, which bypasses the cache, if some of the code has no source file.
    """
    hasher = _Hasher(for_key=True)
    try:
        content = hasher.hash((str(library_versions()), _arithmetic(), probed, *values))
        code = [running_digest(name) for name in sorted(hasher.packages | built_in_packages())]
    except NoSourceError:
        return None
    key = Key(digest_of(content, code))
    inner_plugins = (inner.plugins for inner in hasher.keys)
    key.plugins = frozenset(filter(is_plugin, hasher.packages)).union(*inner_plugins)
    if hasher.closures:  # a function in memory may use any module that the program imported
        key.plugins |= {"__main__"}
    key.third_party_parts = tuple(hasher.third_party_parts.values())
    covered = probed is not None or all(map(_defines_fingerprint, key.third_party_parts))
    is_watched = all(closure.is_whole for closure in hasher.closures)
    key.storable = covered and is_watched and all(inner.storable for inner in hasher.keys)
    return key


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
    return _Hasher(for_key=False).hash(values)


def _arithmetic() -> str:
    """Describe the vector instructions in use, whose width decides how sums are rounded."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions")
    return str((extensions, *map(os.environ.get, _INSTRUCTION_SETTINGS)))


class _Hasher:
    """Hashes values, and notes the code and the other keys among them.

    A key also covers the classes of containers such as dataclasses, whose methods a call may run.
    """

    def __init__(self, for_key: bool) -> None:
        self.for_key = for_key
        self.packages: set[str] = set()
        self.keys: list[Key] = []
        self.third_party_parts: dict[int, Any] = {}
        self.closures: list[Closure] = []
        self._enclosing_estimators: list[Any] = []

    def hash(self, values: tuple[object, ...]) -> str:
        digest = hashlib.sha256()
        for piece in self._pieces(values):
            digest.update(piece if isinstance(piece, memoryview) else f"{piece!a}".encode())
        return digest.hexdigest()

    def _pieces(self, value: object) -> Iterator[object]:
        """Serialise a value canonically: equal values give equal pieces."""
        if isinstance(value, Key):
            self.keys.append(value)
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
            yield from self._estimator_pieces(value)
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

    def _estimator_pieces(self, estimator: Any) -> Iterator[object]:
        parameters = estimator.get_params(deep=False)
        fingerprint = estimator.fingerprint() if hasattr(estimator, "fingerprint") else ""
        learned = {name: item for name, item in vars(estimator).items() if name.endswith("_")}
        self._enclosing_estimators.append(estimator)
        yield from self._pieces((type(estimator), parameters, fingerprint, learned))
        self._enclosing_estimators.pop()
        if self.for_key and isinstance(closure := getattr(estimator, "closure", None), Closure):
            self.closures.append(closure)
            self.third_party_parts[id(estimator)] = estimator
            yield closure.digest
        if self.for_key and id(estimator) in self.third_party_parts:
            yield from _stamps_of_named_files(parameters)

    def _code_pieces(self, code: object) -> list[str]:
        """Name a class or function, and note the packages that define it."""
        name = getattr(code, "__qualname__", "<unnamed>")
        # These hold values that their source doesn't show.
        if "<" in name or inspect.ismethod(code):
            raise NoSourceError(name)
        owners = inspect.getmro(code) if inspect.isclass(code) else (code,)
        modules = [getattr(owner, "__module__", None) or "__main__" for owner in owners]
        packages = {module.partition(".")[0] for module in modules}
        self.packages |= packages
        if self._enclosing_estimators and any(map(is_plugin, packages)):
            estimator = self._enclosing_estimators[-1]
            self.third_party_parts[id(estimator)] = estimator
        # The blanks are part of the stored digests of values such as sets and dates.
        return [f"{modules[0]}.{name}", *("" for _ in packages)]


def _defines_fingerprint(estimator: object) -> bool:
    """Whether its own package says what it reads. An inherited `fingerprint` can't know."""
    method = getattr(type(estimator), "fingerprint", None)
    package = type(estimator).__module__.partition(".")[0]
    return is_plugin(package) and getattr(method, "__module__", "").partition(".")[0] == package


def _stamps_of_named_files(parameter: object) -> Iterator[object]:
    """Stamp each file or folder that a parameter's value names."""
    if isinstance(parameter, Mapping):
        parameter = list(parameter.values())
    if isinstance(parameter, list | tuple):
        for item in parameter:
            yield from _stamps_of_named_files(item)
    elif isinstance(parameter, str | os.PathLike):
        path = os.path.expanduser(parameter)  # noqa: PTH111 (most text is no path, and mustn't raise)
        stamps = list(islice(_stamps_below(path, visited=set()), _MOST_NAMED_FILES + 1))
        if len(stamps) <= _MOST_NAMED_FILES:
            yield from stamps


def _stamps_below(path: str, visited: set[str]) -> Iterator[object]:
    """Describe a path and all below it without reading a file. Each linked folder counts once.

    Beside the time of writing, which tools restore, a stamp has the time of the status change.
    """
    with suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116 (Path("") would be the working folder)
        yield path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        real_path = os.path.realpath(path)
        if real_path not in visited:
            visited.add(real_path)
            for child in sorted(Path(path).iterdir()):  # a file raises NotADirectoryError
                yield from _stamps_below(str(child), visited)


def _is_container(value: object) -> bool:
    """Whether a value is hashed by its content alone, though its class may add behaviour."""
    plain = isinstance(value, str | int | float | bytes | tuple | list | Mapping | np.ndarray)
    return plain or (is_dataclass(value) and not inspect.isclass(value))


def _code_inside(value: object) -> list[object]:
    """List the classes and functions that pickling a value refers to."""
    code: list[object] = []

    class ReachFinder(pickle.Pickler):
        def reducer_override(self, item: object) -> Any:
            if inspect.isclass(item) or inspect.isfunction(item):
                code.append(item)
            return NotImplemented

    ReachFinder(io.BytesIO(), protocol=5, buffer_callback=lambda _: False).dump(value)
    return code
