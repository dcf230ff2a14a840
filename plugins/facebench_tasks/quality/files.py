"""Reading the quality scores of other tools, and the genuine scores of other recognisers."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facebench import Experiment, FloatArray, InputError, Samples, Setting, Split
from facebench.base import Pairs, digest_of, notes_log
from facebench.datasets import (
    find_samples,
    linked_groups,
    read_numbers,
    read_predictions,
    read_same,
)
from facebench.io import Sheet, TableFile, plain_path

_OFIQ = ("filename", "unifiedqualityscore.scalar")
_SCALE = 10
"""A table may have 2,000,000 rows."""


@dataclass(frozen=True, kw_only=True)
class ScoredSamples(Samples):
    """Images of which only a recogniser's scores are known."""

    scores: FloatArray
    """One for each of the split's `test_pairs`."""


def read_qualities(file: Path, samples: Samples) -> FloatArray:
    """Read OFIQ's output, or a table of `path` and `quality`. A missing quality is −inf."""
    if sheet := _sheet_with(file, *_OFIQ):
        paths, values = sheet.read(_OFIQ[0]), read_numbers(sheet, _OFIQ[1:])[:, 0]
        sheet.refuse_faults()
        rows = find_samples(file, paths.tolist(), samples, map("line {}".format, sheet.cells.index))
        qualities = np.full(len(samples), np.nan)
        qualities[rows[rows >= 0]] = values[rows >= 0]
    else:
        qualities = read_predictions(file, samples, ["quality"], numeric=True)
    if (is_missing := np.isnan(qualities)).any():
        notes_log.warning(
            f"{file} has no quality for {is_missing.sum():,} of {len(samples):,} images, such as "
            f"{samples.names[is_missing][0]}. They are discarded first."
        )
    return np.where(is_missing, -np.inf, qualities)


def read_genuine_scores(file: Path) -> Experiment | None:
    """Read a table of `left`, `right`, `score` and `same`. None for a table without pairs."""
    if not _sheet_with(file, "left", "right"):
        return None
    sheet = TableFile(file, _SCALE).read(["left", "right", "score", "same"])
    sides = np.array([sheet.read(side, plain_path) for side in ("left", "right")], str)
    scores = read_numbers(sheet, ["score"])[:, 0]
    is_counted = sheet.read("same", read_same).astype(bool) & ~np.isnan(scores)
    sheet.refuse_faults()
    if not is_counted.any():
        raise InputError(f"{file} has no score for any genuine pair. Add them.")
    names = np.unique(sides)
    left, right = np.searchsorted(names, sides[:, is_counted])
    people = linked_groups(len(names), left, right)
    samples = ScoredSamples(
        np.zeros((len(names), 1)),
        "vectors",
        names,
        people.astype(str),
        unit_name="sets of linked pictures",
        scores=scores[is_counted],
    )
    everything, pairs = np.arange(len(names)), Pairs(left, right, is_counted[is_counted])
    return Experiment(
        title=f"Quality: {file.name}",
        task="quality",
        samples=samples,
        settings=(Setting("all", (Split(everything[:0], everything, test_pairs=pairs),)),),
        fingerprint=digest_of(sides, scores),
    )


def _sheet_with(file: Path, *columns: str) -> Sheet | None:
    """Read a table if it has some columns. If it can't be read, the usual reading will say why."""
    with suppress(InputError):
        return TableFile(file, _SCALE).read(columns)
    return None
