"""A run's predictions as a CSV file."""

import csv
import gzip
from pathlib import Path

import numpy as np

from facebench.base.kinds import Array
from facebench.report.escaping import for_spreadsheet
from facebench.results.predictions import n_predictions, named_predictions
from facebench.results.run import Run

MOST_PLAIN_ROWS = 1_048_575
"""What fits a spreadsheet, below the heading. A longer table is compressed."""


def write_predictions(run: Run, folder: Path) -> None:
    """Write predictions.csv, or predictions.csv.gz, one split at a time."""
    if not (count := n_predictions(run)):
        return
    path = folder / "predictions.csv"
    with (
        path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
        if count <= MOST_PLAIN_ROWS
        else gzip.open(f"{path}.gz", "wt", 1, "utf-8", "backslashreplace", newline="")
    ) as file:
        writer = csv.writer(file)
        for number, table in enumerate(named_predictions(run, _cells)):
            if not number:
                writer.writerow(map(for_spreadsheet, table))
            writer.writerows(zip(*(column.tolist() for column in table.values()), strict=True))


def _cells(column: Array) -> Array:
    """Return objects for `csv`: safe text, and numbers in full with nothing for NaN."""
    if column.dtype.kind == "f":
        # By way of text, a float32 keeps its shortest representation.
        cells = (column if column.dtype == float else column.astype(str)).astype(object)
        return np.where(np.isnan(column), np.array(None), cells)
    if column.dtype.kind in "biu":
        return column.astype(object)
    values = column.tolist()
    safe = {value: for_spreadsheet(value) for value in set(values) if isinstance(value, str)}
    return np.array(list(map(safe.get, values, values)), object)
