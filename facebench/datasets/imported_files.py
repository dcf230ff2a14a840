"""Reading embeddings and pair scores that were made elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from facebench.base.kinds import Array, FloatArray, IntArray, object_array
from facebench.datasets.splits import first_occurrences
from facebench.datasets.vector_columns import VectorColumns, read_numbers
from facebench.errors import InputError, describe_error
from facebench.io.path_matching import plain_path
from facebench.io.spreadsheets import LARGE, TableFile, faulty_rows, refuse_faults

_BLOCK_CHARACTERS = 1_000_000
_NPZ = "Write it with numpy.savez(file, paths=[text, ...], vectors=matrix)."


@dataclass(frozen=True)
class EmbeddingFile:
    """A vector for each of some distinct paths."""

    file: Path
    paths: list[str]
    vectors: FloatArray
    """(n_paths, n_features). A row of zeros is a failure to acquire."""
    notes: tuple[str, ...] = ()
    """Of a table: which columns were read."""
    columns: Sequence[str] = ()
    """The names of those columns, in lower case."""

    def with_folders(self) -> Self:
        """Add each folder as a template, with the mean of the vectors that its images have."""
        parents = [path.rpartition("/")[0] for path in self.paths]
        folders, members = np.unique(parents, return_inverse=True)
        sums = np.zeros((len(folders), self.vectors.shape[1]), np.float32)
        np.add.at(sums, members, self.vectors)
        counts = np.bincount(members, self.vectors.any(axis=1)).clip(1).astype(np.float32)
        is_new = ~np.isin(folders, ["", *self.paths])
        vectors = np.concatenate([self.vectors, (sums / counts[:, None])[is_new]])
        return replace(self, paths=[*self.paths, *folders[is_new].tolist()], vectors=vectors)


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


def read_embeddings(file: Path) -> EmbeddingFile:
    """Read an .npz of `paths` and `vectors`, or a table of `path` and numbers."""
    if file.suffix.lower() in (".npy", ".pkl", ".pt"):
        raise InputError(f"{file} is in a format that facebench can't read. {_NPZ}")
    notes: tuple[str, ...] = ()
    names: Sequence[str] = ()
    if file.suffix.lower() == ".npz":
        written, numbers = _from_npz(file)
    else:
        written, numbers, columns = _from_table(file)
        notes, names = (columns.describe(file.name),), columns.names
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
    if not vectors.any():
        raise InputError(f"{file} holds no vectors: each is zero or NaN. Compute them again.")
    paths = object_array(list(map(plain_path, written)))
    first_rows = first_occurrences(paths)
    repeats = np.flatnonzero(first_rows != np.arange(len(paths)))
    conflicts = repeats[
        _differ(vectors[repeats], vectors[first_rows[repeats]], vectors).any(axis=1)
    ]
    if len(conflicts):
        raise faulty_rows(
            f"{file} lists a path twice, with different vectors",
            (f"rows {first_rows[row] + 1} and {row + 1}: {paths[row]}" for row in conflicts),
            "Keep one row for each picture.",
        )
    if len(repeats):
        paths, vectors = np.delete(paths, repeats), np.delete(vectors, repeats, axis=0)
    return EmbeddingFile(file, paths.tolist(), vectors, notes, names)


def read_scores(file: Path) -> ScoreFile:
    """Read a table of `left`, `right` and `score`."""
    import pandas as pd  # slow to import

    sheet = TableFile(file, scale=LARGE).read(["left", "right", "score"])
    sides = [sheet.read(side, plain_path) for side in ("left", "right")]
    scores = read_numbers(sheet, ["score"])[:, 0]
    sheet.refuse_faults()
    if np.isnan(scores).all():
        raise InputError(f"{file} holds no scores: each is empty or NaN. Give each pair its score.")
    codes, paths = pd.factorize(np.concatenate(sides))
    left, right = codes.reshape(2, -1)
    keys, first, inverse = np.unique(pair_keys(left, right), return_index=True, return_inverse=True)
    first_rows, lines = first[inverse], sheet.cells.index.to_numpy()
    if len(conflicts := np.flatnonzero(_differ(scores, scores[first_rows], scores))):
        raise faulty_rows(
            f"{file} lists a pair twice, with different scores",
            (
                f"lines {lines[first_rows[row]]} and {lines[row]}: "
                f"{paths[left[row]]} and {paths[right[row]]}"
                for row in conflicts
            ),
            "Keep one row for each pair, in either order.",
        )
    return ScoreFile(file, paths.tolist(), keys, scores[first])


def _differ(first: FloatArray, second: FloatArray, population: FloatArray) -> Array:
    """Allow for the rounding of a program that computed one thing twice."""
    tolerance = 1e-4 * np.std(np.nan_to_num(population[:1000]))
    return np.asarray(~np.isclose(first, second, rtol=0, atol=tolerance, equal_nan=True))


def _from_npz(file: Path) -> tuple[list[str], Array]:
    try:
        with file.open("rb") as stream:
            arrays = np.load(stream, allow_pickle=False)
            if absent := {"paths", "vectors"} - set(getattr(arrays, "files", ())):
                raise InputError(f"{file} has no array {' or '.join(sorted(absent))}. {_NPZ}")
            paths, vectors = arrays["paths"], arrays["vectors"]
            if {"statuses", "faces"} <= set(arrays.files):  # from `embed`, perhaps of all faces
                is_main = arrays["faces"] <= 1
                paths, vectors = paths[is_main], vectors[is_main]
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


def _from_table(file: Path) -> tuple[list[str], Array, VectorColumns]:
    """Read a table of any size, in blocks, so that only its numbers need fit in memory."""
    paths, vectors, faults, columns = [], [], {}, None
    for block in TableFile(file, scale=math.inf).blocks(["path"], n_characters=_BLOCK_CHARACTERS):
        columns = columns or VectorColumns.find(block)
        paths += block.read("path").tolist()
        vectors.append(columns.read(block).astype(np.float32))
        for line, fault in block.faults.items():
            written = block.cells["path"][line]
            faults[line] = f"{fault} ({written})" if written else fault
    refuse_faults(file, faults, len(paths))
    assert columns is not None
    return paths, np.concatenate(vectors), columns
