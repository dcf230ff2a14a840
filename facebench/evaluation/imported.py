"""``--embeddings`` and ``--scores``: results that were made elsewhere, as parts and as samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self, TypeVar, cast

import numpy as np
from scipy.stats import mannwhitneyu

from facebench._progress import log
from facebench.base.degradation import Degradation
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray, Kind
from facebench.base.method import Branch, Method, Recipe
from facebench.base.pairs import NO_SCORE, Pairs
from facebench.base.part import Part
from facebench.base.protocol import Experiment
from facebench.base.representation import Embedding
from facebench.base.samples import Samples, Split
from facebench.datasets.imported_files import (
    EmbeddingFile,
    ScoreFile,
    pair_keys,
    read_embeddings,
    read_scores,
)
from facebench.errors import InputError, listed
from facebench.io.path_matching import match_paths
from facebench.io.spreadsheets import faulty_rows
from facebench.registry import Registry, role_of
from facebench.results.run import Options
from facebench.tasks.acquisition import FACES_FOUND

P = TypeVar("P", bound=Part)


class ScoreLookup(Kernel):
    """Looks up the pairs of a `ScoreFile`.

    A sample's one feature is the number of its path, from 1, since a zero vector would stand for a
    failure to acquire.
    """

    def __init__(self, keys: IntArray, scores: FloatArray) -> None:
        self.keys, self.scores = keys, scores

    def find(self, left: Array, right: Array) -> FloatArray:
        """Return the scores of pairs of path numbers, or NaN for a pair that isn't listed."""
        keys = pair_keys(left.astype(int) - 1, right.astype(int) - 1)
        at = np.searchsorted(self.keys, keys) % len(self.keys)
        scores = np.nan_to_num(self.scores[at], nan=NO_SCORE)
        return np.where(self.keys[at] == keys, scores, np.nan)

    def pairwise(self, left: Array, right: Array) -> FloatArray:
        # Every pair that counts is known to be there. The others are computed and dropped.
        return np.nan_to_num(self.find(left, right.T))

    def paired(self, left: Array, right: Array) -> FloatArray:
        return self.find(left[:, 0], right[:, 0])


class ImportedScores(Recipe):
    """Pair scores that were made elsewhere."""

    tasks = ("verification",)
    table: ClassVar[ScoreFile]

    def build(self, task: str, kind: Kind) -> Method:
        lookup = ScoreLookup(self.table.keys, self.table.scores)
        return Method(self.name, (Branch((_named(Embedding, self.name)(),), lookup),))


@dataclass(frozen=True)
class ImportedFiles:
    """The files that a comparison's options name, read and checked."""

    embeddings: dict[str, EmbeddingFile]
    scores: dict[str, ScoreFile]

    @classmethod
    def read(cls, options: Options, registry: Registry) -> Self:
        """Read the files, and register a part under each one's name."""
        for name in (*options.embeddings, *options.scores):
            for entry in registry.entries():
                if entry.part.name == name and not issubclass(entry.part, Degradation):
                    raise InputError(
                        f"The name '{name}' is taken by a {role_of(entry.part)}. Give the file "
                        f"another, such as my-{name}."
                    )
        files = cls(
            {name: read_embeddings(Path(file)) for name, file in options.embeddings.items()},
            {name: read_scores(Path(file)) for name, file in options.scores.items()},
        )
        for name in files.embeddings:
            registry.add(_named(Embedding, name))
        for name, table in files.scores.items():
            registry.add(_named(ImportedScores, name, table=table))
        return files

    @property
    def names(self) -> tuple[str, ...]:
        """What the user calls them."""
        return (*self.embeddings, *self.scores)

    @property
    def listed(self) -> Sequence[str]:
        """The paths of the first file."""
        return next(iter((self.embeddings | self.scores).values())).paths

    def joined_to(self, experiment: Experiment) -> Experiment:
        """Fill in `Samples.embeddings`, or raise `InputError` for what the files lack."""
        if not self.names:
            return experiment
        samples, embeddings = experiment.samples, dict(experiment.samples.embeddings)
        splits = [split for setting in experiment.settings for split in setting.splits]
        metrics = {metric.name: metric for metric in experiment.metrics}
        notes: list[str] = []
        for name, vectors in self.embeddings.items():
            embeddings[name] = _vectors(vectors, samples, splits)
            notes += vectors.notes
            if (empty := np.asarray(~embeddings[name].any(axis=1))).any():
                notes.append(_failures_note(name, "no vector", empty, "samples"))
                log.warning(f"{notes[-1]} They are {listed(samples.names[empty].tolist())}.")
                metrics.setdefault(FACES_FOUND.name, FACES_FOUND)
        for name, table in self.scores.items():
            numbers = 1 + match_paths(samples.names.tolist(), table.paths, table.file)
            if (unscored := _check_scores(table, numbers, samples, splits)).any():
                notes.append(_failures_note(name, "no score", unscored, "pairs"))
                log.warning(notes[-1])
            embeddings[name] = numbers[:, None].astype(float)
        caution = (
            f"Made elsewhere: {', '.join(self.names)}. If a model was trained on the test people, "
            "its scores are too high."
        )
        samples = replace(samples, embeddings=embeddings)
        all_notes = (*experiment.notes, *notes, caution)
        return replace(
            experiment, samples=samples, metrics=tuple(metrics.values()), notes=all_notes
        )


def _failures_note(name: str, lack: str, failed: BoolArray, noun: str) -> str:
    return (
        f"{name} has {lack} for {failed.sum():,} of {len(failed):,} {noun} "
        f"({100 * failed.mean():.3g}%), which count as failures to acquire."
    )


def _named(base: type[P], name: str, **attributes: object) -> type[P]:
    body = {"name": name, "__module__": base.__module__, "__doc__": base.__doc__, **attributes}
    return cast(type[P], type(base.__name__, (base,), body))


def _vectors(table: EmbeddingFile, samples: Samples, splits: Sequence[Split]) -> FloatArray:
    places = match_paths(samples.names.tolist(), table.paths, table.file)
    needed = np.zeros(len(samples), bool)
    for split in splits:
        needed[np.r_[split.train, split.reference, split.test]] = True
    if len(missing := samples.names[needed & (places < 0)]):
        raise faulty_rows(
            f"{table.file} has no embedding for {len(missing):,} of the {needed.sum():,} samples",
            missing,
            f"Add them, or leave them out of the data. Its own paths are like {table.paths[0]}.",
        )
    owner = np.zeros(len(table.paths), int)
    owner[places[needed]] = rows = np.flatnonzero(needed)
    differs = samples.target[rows] != samples.target[owner[places[rows]]]
    if len(shared := rows[differs.reshape(len(rows), -1).any(axis=1)]):
        raise faulty_rows(
            f"{table.file} has one vector for a picture that holds several different samples",
            samples.names[shared],
            "Give each face a path of its own.",
        )
    in_order = np.array_equal(places, np.arange(len(table.paths)))
    return table.vectors if in_order else table.vectors[places]


def _check_scores(
    table: ScoreFile, path_numbers: IntArray, samples: Samples, splits: Sequence[Split]
) -> BoolArray:
    """Refuse missing or reversed scores. Return which of the needed pairs have `NO_SCORE`."""
    lookup, names = ScoreLookup(table.keys, table.scores), samples.names
    parts = []
    for pairs in _needed_pairs(samples, splits):
        missing = pairs.take(
            np.isnan(lookup.find(path_numbers[pairs.left], path_numbers[pairs.right]))
        )
        if len(missing):
            every = "" if splits[0].test_pairs else "All pairs of these pictures are scored. "
            raise faulty_rows(
                f"{table.file} has no score for some pairs",
                (f"{names[a]} and {names[b]}" for a, b in np.c_[missing.left, missing.right]),
                f"{every}Add them, in either order. Its own paths are like {table.paths[0]}.",
            )
        parts.append(pairs)
    pairs = Pairs.joined(parts)
    pairs = pairs.take(np.unique(pair_keys(pairs.left, pairs.right), return_index=True)[1])
    scores = lookup.find(path_numbers[pairs.left], path_numbers[pairs.right])
    unscored = scores <= NO_SCORE
    pairs, scores = pairs.take(~unscored), scores[~unscored]
    genuine, impostor = scores[pairs.same], scores[~pairs.same]
    if not (len(genuine) and len(impostor)):
        raise InputError(
            f"{table.file} has no score for any {'impostor' if len(genuine) else 'genuine'} pair: "
            "each is empty or NaN. Check its column `score`."
        )
    test = mannwhitneyu(genuine, impostor, alternative="less", method="asymptotic")
    auc = test.statistic / len(genuine) / len(impostor)
    # Scores that are merely useless fall below 0.5 half of the time, and must still be shown.
    if auc <= 0.2 or (auc < 0.45 and test.pvalue < 1e-4):
        worst = np.flatnonzero(pairs.same)[np.argsort(genuine, kind="stable")]
        raise faulty_rows(
            f"The scores in {table.file} run the wrong way, as distances do (AUC {auc:.2f}). The "
            f"median impostor pair has {np.median(impostor):.4g}, and these genuine pairs have",
            (f"{names[pairs.left[i]]} and {names[pairs.right[i]]}: {scores[i]:.4g}" for i in worst),
            "Negate them, so that a higher score means more alike. If it does already, the labels "
            "of the pairs are inverted.",
        )
    return unscored


def _needed_pairs(samples: Samples, splits: Sequence[Split]) -> Iterator[Pairs]:
    """Yield the training pairs and the test pairs of the splits, in batches."""
    groups = (
        np.arange(len(samples)) if samples.duplicate_groups is None else samples.duplicate_groups
    )
    for split in splits:
        for rows, pairs in ((split.test, split.test_pairs), (split.train, split.train_pairs)):
            if pairs is not None:
                yield pairs
                continue
            for count, row in enumerate(rows[:-1], 1):
                others = rows[count:]
                same = samples.target[others] == samples.target[row]
                are_duplicates = same & (groups[others] == groups[row])
                yield Pairs(np.full(len(others), row), others, same).take(~are_duplicates)
