"""All of a run's predictions as one table, with the samples' names and columns."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from facebench.base.kinds import Array
from facebench.results.grouping import columns_of, group_by
from facebench.results.predictions import predictions_of
from facebench.results.run import Run


def n_predictions(run: Run) -> int:
    """Count the table's rows."""
    sizes = {s.name: sum(len(split.test) for split in s.splits) for s in run.settings}
    return sum(
        sum(len(o.pairs or ()) for o in row.outcomes) or sizes[row.setting]
        for row in run.rows
        if row.outcomes
    )


def prediction_blocks(run: Run, convert: Callable[[Array], Array]) -> Iterator[dict[str, Array]]:
    """Return the table's columns for each row and split in turn.

    Every column passes through `convert`: those of the samples once, before they are indexed.
    """
    names = convert(run.names)
    described = {name: convert(column) for name, column in _sample_columns(run).items()}
    # A row may lack a metric that others have, as where a sweep turns the search for faces off.
    firsts = (own for row in run.rows for own in islice(predictions_of(run, row), 1))
    measured = dict.fromkeys(name for own in firsts for name in own.values)
    for row in run.rows:
        for own in predictions_of(run, row):
            count = len(next(iter(own.samples.values())))
            heads = {"setting": row.setting, "method": row.method, "split": own.split}
            block = {name: convert(np.array([head])).repeat(count) for name, head in heads.items()}
            block |= {side: names[rows] for side, rows in own.samples.items()}
            for name in measured:
                values = own.values.get(name, np.full(count, np.nan))
                block[name] = convert(_as_flags(values) if name == "correct" else values)
            for side, rows in own.samples.items():
                for name, column in described.items():
                    heading = name if side == "sample" else f"{side}_{name}"
                    while heading in block:
                        heading = f"column_{heading}"
                    block[heading] = column[rows]
            yield block


def _sample_columns(run: Run) -> dict[str, Array]:
    """Return the samples' columns without the target, and the bands of ``--by``'s binned ones."""
    every = columns_of(run)
    shown = {*run.columns, "person"}
    if "person" not in every and run.of_pairs:
        shown.add("label")
    columns = {name: _whole(column) for name, column in every.items() if name in shown}
    for name in run.options.by:
        if (grouping := group_by(every, name)).binned:
            columns.setdefault(f"{name}_band", np.array(grouping.values)[grouping.codes])
    return columns


def _whole(column: Array) -> Array:
    """Make integers of floats that are all whole, so that "race" reads 1 as in "race=1"."""
    if column.dtype.kind == "f" and np.all((column == column.round()) & (abs(column) < 1e15)):
        return column.astype(int)
    return column


def _as_flags(values: Array) -> Array:
    """Turn 1, 0 and NaN into True, False and None."""
    return np.where(np.isnan(values), np.array(None), values == 1)
