"""Reading embeddings and pair scores that were made elsewhere."""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.datasets.path_matching import plain_path
from facebench.datasets.spreadsheets import Sheet, looks_like_number, read_sheet, refuse_error_value
from facebench.errors import InputError, describe_error, listed

_SHOWN = 5
_NO_FEATURES = {
    *("path", "id", "index", "unnamed: 0", "label", "name", "person", "subject", "identity"),
    *("group", "split", "fold", "notes"),
}
_PAIR_COLUMNS = ("left", "right", "score")
_NPZ = "Write it with numpy.savez(file, paths=[text, ...], vectors=matrix)."


@dataclass(frozen=True)
class EmbeddingFile:
    """A vector for each of some distinct paths."""

    file: Path
    paths: list[str]
    vectors: FloatArray
    """(n_paths, n_features). A row of zeros is a failure to acquire."""


@dataclass(frozen=True)
class ScoreFile:
    """A score for each of some distinct pairs of paths."""

    file: Path
    paths: list[str]
    keys: IntArray
    """Ascending: the `pair_keys` of indices into `paths`."""
    scores: FloatArray
    """NaN is a failure to acquire."""


def pair_keys(left: Array, right: Array) -> IntArray:
    """Encode a pair of indices as one integer, which is the same in either order."""
    return np.asarray(np.minimum(left, right).astype(np.int64) * 2**32 + np.maximum(left, right))


def faulty_rows(heading: str, faults: Iterable[str], way_out: str) -> InputError:
    """Build an error that lists the first few faults."""
    shown = list(islice(faults, _SHOWN + 1))
    shown[_SHOWN:] = ["and more"] * (len(shown) > _SHOWN)
    return InputError("\n  ".join([f"{heading}:", *shown]) + f"\n{way_out}")


def read_embeddings(file: Path) -> EmbeddingFile:
    """Read an .npz of `paths` and `vectors`, or a table of `path` and numbers."""
    if file.suffix.lower() in (".npy", ".pkl", ".pt"):
        raise InputError(f"{file} is in a format that isn't read. {_NPZ}")
    is_npz = file.suffix.lower() == ".npz"
    written, numbers = _from_npz(file) if is_npz else _from_plain_csv(file) or _from_sheet(file)
    if not numbers.size:
        raise InputError(f"{file} holds no vectors. Give each path its numbers.")
    with np.errstate(all="ignore"):
        vectors = np.ascontiguousarray(numbers, np.float32)
        vectors[np.isnan(vectors).all(axis=1)] = 0
        unusable = np.flatnonzero(~np.isfinite(np.vecdot(vectors, vectors)))
    if len(unusable):
        raise faulty_rows(
            f"{file} has NaN, infinite or huge numbers in {len(unusable):,} of its vectors",
            (f"row {row + 1}: {written[row]}" for row in unusable),
            "Compute them again, or leave those pictures out of the data.",
        )
    paths = list(map(plain_path, written))
    first: dict[str, int] = {}
    firsts = np.array([first.setdefault(path, row) for row, path in enumerate(paths)])
    again = np.flatnonzero(firsts != np.arange(len(paths)))
    if len(
        conflicting := again[_differ(vectors[again], vectors[firsts[again]], vectors).any(axis=1)]
    ):
        raise faulty_rows(
            f"{file} lists a path twice, with different vectors",
            (f"rows {firsts[row] + 1} and {row + 1}: {paths[row]}" for row in conflicting),
            "Keep one row for each picture.",
        )
    return EmbeddingFile(file, list(first), np.delete(vectors, again, 0) if len(again) else vectors)


def read_scores(file: Path) -> ScoreFile:
    """Read a table of `left`, `right` and `score`."""
    sheet = read_sheet(file, "left", _PAIR_COLUMNS, large=True)
    if absent := [name for name in _PAIR_COLUMNS if name not in sheet.columns]:
        raise InputError(
            f"{file} lacks the column {' and '.join(absent)}. It needs left, right and score, "
            "which is higher for pictures that are more alike."
        )
    if not sheet.lines:
        raise InputError(f"{file} has a header and no rows.")
    scores = _numbers(file, sheet, ("left", "right"), ("score",))[:, 0]
    places: dict[str, int] = {}
    plain = cache(plain_path)
    left, right = (
        np.array([places.setdefault(path, len(places)) for path in map(plain, sheet.cells[side])])
        for side in ("left", "right")
    )
    paths, lines = list(places), list(sheet.lines)
    keys, first, inverse = np.unique(pair_keys(left, right), True, True)
    if len(conflicting := np.flatnonzero(_differ(scores, scores[first[inverse]], scores))):
        raise faulty_rows(
            f"{file} lists a pair twice, with different scores",
            (
                f"lines {lines[first[inverse[row]]]} and {lines[row]}: "
                f"{paths[left[row]]} and {paths[right[row]]}"
                for row in conflicting
            ),
            "Keep one row for each pair, in either order.",
        )
    return ScoreFile(file, paths, keys, scores[first])


def _differ(a: FloatArray, b: FloatArray, every: FloatArray) -> Array:
    """Allow for the rounding of a program that computed one thing twice."""
    tolerance = 1e-4 * np.std(np.nan_to_num(every[:1000]))
    return np.asarray(~np.isclose(a, b, rtol=0, atol=tolerance, equal_nan=True))


def _from_npz(file: Path) -> tuple[list[str], Array]:
    try:
        with file.open("rb") as stream:
            arrays = np.load(stream, allow_pickle=False)
            if absent := {"paths", "vectors"} - set(getattr(arrays, "files", ())):
                raise InputError(f"{file} has no array {' or '.join(sorted(absent))}. {_NPZ}")
            paths, vectors = arrays["paths"], arrays["vectors"]
        paths = np.char.decode(paths, "utf-8") if paths.dtype.kind == "S" else paths
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{file} can't be read: {error.strerror}.") from None
    except Exception as error:  # NumPy passes on whatever zipfile and zlib raise
        cause = describe_error(error)
        if "pickle" in cause or isinstance(error, BadZipFile):
            cause = (
                "it is damaged or holds Python objects, which are never unpickled. Vectors of "
                "unequal length are saved as objects, as is a pandas column without .tolist()"
            )
        raise InputError(f"{file} can't be read: {cause}. {_NPZ}") from None
    if paths.dtype.kind != "U" or vectors.dtype.kind not in "fiub":
        raise InputError(f"{file} has {paths.dtype} paths and {vectors.dtype} vectors. {_NPZ}")
    if vectors.ndim != 2 or paths.shape != vectors.shape[:1]:
        raise InputError(
            f"{file} has paths of shape {paths.shape} and vectors of shape {vectors.shape}; "
            "expected (n,) and (n, n_features)."
        )
    return paths.tolist(), vectors


def _from_plain_csv(file: Path) -> tuple[list[str], Array] | None:
    """Read a CSV as programs write it, at any size. None leaves the file to `_from_sheet`."""
    with (
        suppress(OSError, ValueError),
        file.open(encoding="utf-8-sig") as text,
        warnings.catch_warnings(action="ignore"),  # that it is empty
    ):
        names = [name.strip().strip('"').casefold() for name in text.readline().split(",")]
        if names[0] == "path" and names[1:] and all(map(_is_numbered, names[1:])):
            row = np.dtype([("path", object), ("vector", np.float32, (len(names) - 1,))])
            table = np.loadtxt(text, row, comments=None, delimiter=",", quotechar='"', ndmin=1)
            paths = table["path"].tolist()
            if all(path.strip() and path.casefold() != "path" for path in paths):
                return paths, table["vector"]
    return None


def _from_sheet(file: Path) -> tuple[list[str], Array]:
    sheet = read_sheet(file, "path", ("path",), large=True)
    named = [name for name in sheet.ignored if name not in _NO_FEATURES]
    if len(set(named)) < len(named):
        raise InputError(f"{file} repeats a column name. Give each its own, such as 1, 2, 3.")
    sheet = replace(sheet, columns=tuple(named))
    features = [name for name in named if any(map(_is_number, sheet.cells[name]))]
    _refuse_odd_columns(file, features)
    return list(sheet.cells["path"]), _numbers(file, sheet, ("path",), features)


def _refuse_odd_columns(file: Path, features: Sequence[str]) -> None:
    """Refuse a column such as `age` among f0, f1, f2: it would silently join the vectors."""
    numbered = [name for name in features if _is_numbered(name)]
    odd = [name for name in features if not _is_numbered(name)]
    if odd and len(numbered) > len(odd):
        raise InputError(
            f"{file} has numbers under {listed(odd)}, beside the features {listed(numbered)}. "
            "Delete any column that isn't part of the vectors, or number its name too."
        )


def _is_numbered(name: str) -> bool:
    return name not in _NO_FEATURES and any(map(str.isdigit, name))


def _is_number(text: str) -> bool:
    return looks_like_number(text) or text.casefold() in ("nan", "inf", "-inf")


def _numbers(file: Path, sheet: Sheet, paths: Sequence[str], columns: Sequence[str]) -> FloatArray:
    """Read (n_rows, n_columns) numbers, of rows that must also have their paths."""
    numbers, faults = np.empty((len(sheet.lines), len(columns))), []
    for own, line, *cells in zip(numbers, sheet.lines, *sheet.cells.values(), strict=True):
        row = dict(zip(sheet.cells, cells, strict=True))
        try:
            for name in paths:
                refuse_error_value(row[name])
                if not row[name]:
                    raise ValueError("is empty")
            if all(row[name].casefold() in ("", "nan") for name in columns):
                own[:] = np.nan
                continue
            for place, name in enumerate(columns):
                refuse_error_value(row[name])
                if abs(number := sheet.number(row[name])) > 1e38:
                    raise ValueError(f"{row[name]} is too large")
                own[place] = number
        except ValueError as error:
            filled = sum(bool(row[column]) for column in columns)
            cause = f"column {name} {error}"
            if 0 < filled < len(columns):
                cause = f"it has {filled} numbers, and the length of a vector is {len(columns)}"
            faults.append(f"line {line} ({' and '.join(row[side] for side in paths)}): {cause}")
    if faults:
        heading = f"{len(faults):,} of the {len(sheet.lines):,} rows of {file} can't be used"
        raise faulty_rows(heading, faults, "Give each row its paths and all its numbers.")
    return numbers
