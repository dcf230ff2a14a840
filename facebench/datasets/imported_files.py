"""Reading embeddings and pair scores that were made elsewhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray, object_array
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
    repeats = _repeats(
        file, paths, vectors, lambda a, b: f"rows {a + 1} and {b + 1}: {paths[b]}", "picture"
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
    keys, lines = pair_keys(*codes.reshape(2, -1)), sheet.cells.index

    def describe(first: int, again: int) -> str:
        return f"lines {lines[first]} and {lines[again]}: {sides[0][again]} and {sides[1][again]}"

    _repeats(file, keys, scores[:, None], describe, "pair, in either order")
    keys, first_rows = np.unique(keys, return_index=True)
    return ScoreFile(file, paths.tolist(), keys, scores[first_rows])


def check_scores(source: str, scores: FloatArray, same: BoolArray) -> None:
    """Raise `InputError` for scores that lack one kind of pair, or that seem to be distances.

    Parameters
    ----------
    source
        What to call them in the message.
    scores : (n_pairs,)
        Without the failures to acquire.
    same : (n_pairs,)
    """
    from scipy.stats import mannwhitneyu  # slow to import

    genuine, impostor = scores[same], scores[~same]
    if not (len(genuine) and len(impostor)):
        raise InputError(
            f"{source} has no score for any {'impostor' if len(genuine) else 'genuine'} pair. "
            "Verification needs both kinds."
        )
    test = mannwhitneyu(genuine, impostor, alternative="less", method="asymptotic")
    auc = test.statistic / len(genuine) / len(impostor)
    # Scores that are merely useless fall below 0.5 half of the time, and must still be shown.
    if auc <= 0.2 or (auc < 0.45 and test.pvalue < 1e-4):
        raise InputError(
            f"The scores in {source} seem to be distances, which are lower for more similar faces "
            f"(AUC {auc:.2f}). The median genuine pair has {np.median(genuine):.4g}, and the "
            f"median impostor pair {np.median(impostor):.4g}. Negate them, so that a higher score "
            "means more alike. If it does already, the labels of the pairs are inverted."
        )


def _repeats(
    file: Path, keys: Array, values: FloatArray, describe: Callable[[int, int], str], noun: str
) -> IntArray:
    """Return the rows that repeat a key, or raise `InputError` if their numbers differ."""
    first_rows = first_occurrences(keys)
    repeats = np.flatnonzero(first_rows != np.arange(len(keys)))
    # A program that computed one thing twice may have rounded it differently.
    tolerance = 1e-4 * np.std(np.nan_to_num(values[:1000]))
    agree = np.isclose(values[repeats], values[first_rows[repeats]], 0, tolerance, equal_nan=True)
    if len(conflicts := repeats[~agree.all(axis=1)]):
        raise faulty_rows(
            f"{file} lists an entry twice, with different numbers",
            map(describe, first_rows[conflicts], conflicts),
            f"Keep one row for each {noun}.",
        )
    return repeats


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
