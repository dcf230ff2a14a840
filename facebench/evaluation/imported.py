"""``--embeddings``, ``--scores`` and ``--predictions``: results that were made elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self, TypeVar, cast

import numpy as np

from facebench._progress import examples_of, notes_log
from facebench.base.degradation import Degradation
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray, Kind
from facebench.base.method import Branch, Method, Recipe
from facebench.base.pairs import NO_SCORE, Pairs
from facebench.base.part import Part
from facebench.base.protocol import Experiment
from facebench.base.representation import Embedding
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.datasets.imported_files import (
    EmbeddingFile,
    ScoreFile,
    check_scores,
    pair_keys,
    read_embeddings,
    read_scores,
)
from facebench.datasets.prediction_files import read_predictions, target_columns
from facebench.errors import InputError, PluginError, blaming, listed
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


class ImportedPredictions(Recipe):
    """Answers that were made elsewhere.

    Its embedding has one number for each sample, which is 0 for a failure to acquire.
    """

    def build(self, task: str, kind: Kind) -> Method:
        branch = Branch((_named(Embedding, self.name)(),))
        return Method(self.name, (branch,), repeats_predictions=True)


@dataclass(frozen=True)
class ImportedFiles:
    """The files that a comparison's options name. Predictions are read with the samples at hand."""

    embeddings: dict[str, EmbeddingFile]
    scores: dict[str, ScoreFile]
    predictions: dict[str, Path]

    @classmethod
    def read(cls, options: Options, registry: Registry, task: str | None) -> Self:
        """Read the files, and register a part under each one's name. `task` is the protocol's."""
        for part in (entry.part for entry in registry.entries()):
            if part.name in options.imported_names and not issubclass(part, Degradation):
                raise InputError(
                    f"The name '{part.name}' is taken by a {role_of(part)}. Give the file "
                    f"another, such as my-{part.name}."
                )
        files = cls(
            {name: read_embeddings(Path(file)) for name, file in options.embeddings.items()},
            {name: read_scores(Path(file)) for name, file in options.scores.items()},
            {name: Path(file) for name, file in options.predictions.items()},
        )
        for name in files.embeddings:
            registry.add(_named(Embedding, name))
        for name, table in files.scores.items():
            registry.add(_named(ImportedScores, name, table=table))
        named_task = registry.get(Task, str(task)) if task in registry.names(Task) else Task
        base = named_task.predictions_part or ImportedPredictions
        for name, path in files.predictions.items():
            if not path.exists():
                raise InputError(f"There is no {path}, which --predictions names.")
            registry.add(_named(base, name, tasks=registry.names(Task)))
        return files

    @property
    def listed(self) -> Sequence[str]:
        """The paths of the first file of embeddings or scores."""
        return next((table.paths for table in (self.embeddings | self.scores).values()), ())

    def joined_to(self, experiment: Experiment, task: Task) -> Experiment:
        """Put the files' contents into the samples, or raise `InputError` for what they lack."""
        if not (names := [*self.embeddings, *self.scores, *self.predictions]):
            return experiment
        samples, notes = experiment.samples, list(experiment.notes)
        embeddings, predictions = dict(samples.embeddings), {}
        splits = [split for setting in experiment.settings for split in setting.splits]
        metrics = {metric.name: metric for metric in experiment.metrics}

        def note_failures(name: str, lack: str, failed: BoolArray, rows: IntArray | None) -> None:
            """`failed` has an entry for each of the `rows` of samples, or else for each pair."""
            if not failed.any():
                return
            notes.append(
                f"{name} has no {lack} for {failed.sum():,} of {len(failed):,} "
                f"{'pairs' if rows is None else 'samples'} ({100 * failed.mean():.3g}%), which "
                "count as failures to acquire."
            )
            if rows is None:
                notes_log.warning(notes[-1])
            else:
                examples = examples_of(samples.names[rows[failed]].tolist())
                notes_log.warning(f"{notes[-1]} See {examples}.")
                metrics.setdefault(FACES_FOUND.name, FACES_FOUND)

        for name, vectors in self.embeddings.items():
            _refuse_answers(name, vectors, samples, task)
            embeddings[name] = _vectors(vectors, samples, splits)
            notes += vectors.notes
            is_empty = np.asarray(~embeddings[name].any(axis=1))
            note_failures(name, "vector", is_empty, np.arange(len(samples)))
        for name, table in self.scores.items():
            numbers = 1 + match_paths(samples.names.tolist(), table.paths, table.file)
            embeddings[name] = numbers[:, None].astype(float)
            note_failures(name, "score", _unscored_pairs(table, numbers, samples, splits), None)
        for name, path in self.predictions.items():
            tested = np.unique(np.concatenate([split.test for split in splits]))
            predictions[name], failed = _predictions(path, samples, task)
            if failed[tested].all():
                raise InputError(
                    f"{path} has no answer for any of the {len(tested):,} test samples, such as "
                    f"{samples.names[tested[0]]}. Add them."
                )
            embeddings[name] = 1.0 - failed[:, None]
            note_failures(name, "answer", failed[tested], tested)
        notes.append(
            f"Computed outside facebench: {', '.join(names)}. If a model was trained on the test "
            "people, its scores are optimistic."
        )
        samples = replace(samples, embeddings=embeddings, predictions=predictions)
        return replace(
            experiment, samples=samples, metrics=tuple(metrics.values()), notes=tuple(notes)
        )


def _predictions(path: Path, samples: Samples, task: Task) -> tuple[Array, BoolArray]:
    """Return each sample's answer, and which samples have none."""
    import pandas as pd  # slow to import

    with blaming(f"Reading {path} for the task {task.name}"):
        answers = task.read_predictions(path, samples)
    if answers is None:
        if not task.outputs:
            raise InputError(f"The task {task.name} takes no --predictions. Name a --method.")
        numeric = task.target_type != "labels"
        answers = read_predictions(path, samples, task.outputs, numeric=numeric)
    if np.shape(answers)[:1] != (len(samples),):
        raise PluginError(
            f"The task {task.name} read answers of shape {np.shape(answers)} from {path}; "
            f"expected an entry for each of {len(samples):,} samples."
        )
    is_blank = answers == "" if answers.dtype.kind == "U" else pd.isna(answers)
    return answers, np.asarray(is_blank.reshape(len(samples), -1).any(axis=1))


def _refuse_answers(name: str, table: EmbeddingFile, samples: Samples, task: Task) -> None:
    """Refuse a model's answers as embeddings, since a fit to them would hide their errors."""
    if table.columns and {*table.columns} <= {*target_columns(samples), *task.outputs}:
        raise InputError(
            f"{table.file} holds only {listed(table.columns)}, which is what is predicted. To "
            f"score those answers as they are, use --predictions {name}={table.file}. To train on "
            "them as features, name the columns f0, f1 and so on."
        )


def _named(base: type[P], name: str, **attributes: object) -> type[P]:
    body = {"name": name, "__module__": base.__module__, "__doc__": base.__doc__, **attributes}
    return cast(type[P], type(base.__name__, (base,), body))


def _vectors(table: EmbeddingFile, samples: Samples, splits: Sequence[Split]) -> FloatArray:
    places = match_paths(samples.names.tolist(), table.paths, table.file)
    if (places < 0).any():
        table = table.with_folders()
        places = match_paths(samples.names.tolist(), table.paths, table.file)
    needed = np.zeros(len(samples), bool)
    for split in splits:
        needed[np.r_[split.train, split.reference, split.test]] = True
    if len(missing := samples.names[needed & (places < 0)]):
        raise faulty_rows(
            f"{table.file} has no embedding for {len(missing):,} of the {needed.sum():,} samples",
            missing,
            "Add them, or leave them out of the data. The file's paths look like "
            f"{table.paths[0]}.",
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


def _unscored_pairs(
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
                f"{every}Add them, in either order. The file's paths look like {table.paths[0]}.",
            )
        parts.append(pairs)
    pairs = Pairs.joined(parts)
    pairs = pairs.take(np.unique(pair_keys(pairs.left, pairs.right), return_index=True)[1])
    scores = lookup.find(path_numbers[pairs.left], path_numbers[pairs.right])
    unscored = scores <= NO_SCORE
    check_scores(str(table.file), scores[~unscored], pairs.same[~unscored])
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
