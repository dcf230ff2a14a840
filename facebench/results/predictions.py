"""What derives from the tables of predictions: predictions.csv, and confusion matrices."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from facebench.base.kinds import Array, IntArray
from facebench.results.grouping import columns_of, group_by, in_natural_order
from facebench.results.run import Run
from facebench.tasks.answers import PredictionTable, counted

NO_FACE = "(no face)"


def n_predictions(run: Run) -> int:
    """Count the tests of all methods in all settings."""
    splits = {setting.name: setting.splits for setting in run.settings}
    return sum(sum(map(run.answers.n_tests, splits[row.setting], row.outcomes)) for row in run.rows)


def named_predictions(run: Run, convert: Callable[[Array], Array]) -> Iterator[PredictionTable]:
    """Yield the table of each row and split, with the samples' names and columns.

    All have the same columns. Each passes through `convert`: those of the samples only once.
    """
    answers, splits = run.answers, {setting.name: setting.splits for setting in run.settings}
    sample_names = convert(run.names)
    sample_columns = {name: convert(column) for name, column in _sample_columns(run).items()}
    # A row may lack a metric that others have, as where a sweep turns the search for faces off.
    names = dict.fromkeys(
        name
        for row in run.rows
        for table in islice(answers.split_tables(splits[row.setting], row.outcomes), 1)
        for name in table
    )
    for row in run.rows:
        for table in answers.split_tables(splits[row.setting], row.outcomes):
            n_tests = len(table["split"])
            named = {
                "setting": convert(np.array([row.setting])).repeat(n_tests),
                "method": convert(np.array([row.method])).repeat(n_tests),
            }
            for name in names:
                column = counted(table.get(name, np.full(n_tests, np.nan)))
                if name == "correct":
                    column = np.where(np.isnan(column), np.array(None), column == 1)
                named[name] = sample_names[column] if name in answers.sides else convert(column)
            for side in answers.sides:
                for name, column in sample_columns.items():
                    heading = name if side == "sample" else f"{side}_{name}"
                    while heading in named:
                        heading = f"column_{heading}"
                    named[heading] = column[table[side]]
            yield named


def confusion_of(table: PredictionTable) -> tuple[list[str], IntArray]:
    """Return the labels, and the (true, predicted) counts. Strangers don't count.

    If some test sample had no face, `NO_FACE` is the last label, with a column and no row.
    """
    is_counted = ~np.isnan(table["correct"])
    labels = np.concatenate([table["truth"][is_counted], table["predicted"][is_counted]])
    has_face = labels != ""
    names, face_codes = in_natural_order(labels[has_face])
    n_rows = len(names)
    codes = np.full(len(labels), n_rows)
    codes[has_face] = face_codes
    if not has_face.all():
        names.append(NO_FACE)
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, tuple(np.split(codes, 2)), 1)
    return names, counts[:n_rows]


def _sample_columns(run: Run) -> dict[str, Array]:
    """Return the samples' columns without the target, and the bands of ``--by``'s binned ones."""
    available = columns_of(run)
    identities = [name for name in run.answers.identities if name in available]
    shown = {*run.columns, *identities[:1]}
    columns = {name: _as_integers(column) for name, column in available.items() if name in shown}
    for name in run.options.by:
        if (grouping := group_by(available, name)).binned:
            columns.setdefault(f"{name}_band", np.array(grouping.values)[grouping.codes])
    return columns


def _as_integers(column: Array) -> Array:
    """Make integers of floats that are all whole, so that "race" reads 1 as in "race=1"."""
    if column.dtype.kind == "f" and np.all((column == column.round()) & (abs(column) < 1e15)):
        return column.astype(int)
    return column
