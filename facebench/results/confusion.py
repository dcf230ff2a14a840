"""Which labels are taken for which, and how each person fares."""

import numpy as np

from facebench.base.kinds import FloatArray, IntArray
from facebench.base.rows import Row
from facebench.results.analysis import Analysis
from facebench.results.grouping import columns_of, group_by, in_natural_order
from facebench.results.predictions import predictions_of
from facebench.results.run import Run
from facebench.results.subgroups import Breakdown

NO_FACE = "(no face)"


def predicts_labels(run: Run, row: Row) -> bool:
    """Return whether a row has a confusion matrix."""
    predicts = all("predicted" in outcome.columns for outcome in row.outcomes)
    return run.labels is not None and bool(row.outcomes) and predicts


def confusion_of(run: Run, row: Row) -> tuple[list[str], IntArray]:
    """Return the labels, and (true, predicted) counts over all splits. Strangers don't count.

    If some test sample had no face, the last label is `NO_FACE`.
    """
    splits = [own.values for own in predictions_of(run, row)]
    labels = np.concatenate(
        [own[side][~np.isnan(own["correct"])] for side in ("truth", "predicted") for own in splits]
    )
    names, codes = in_natural_order(labels[labels != ""])
    numbered = np.full(len(labels), len(names))
    numbered[labels != ""] = codes
    names += [NO_FACE] * (len(codes) < len(labels))
    truth, predicted = np.split(numbered, 2)
    counts = np.bincount(truth * len(names) + predicted, minlength=len(names) ** 2)
    return names, counts.reshape(len(names), -1)


def person_column(run: Run) -> str | None:
    """Return the column of who is shown or, where that is unknown, of the class or the group."""
    columns = columns_of(run)
    return next((name for name in ("person", "label", "group") if name in columns), None)


def person_scores(
    analysis: Analysis, column: str, setting: str, methods: list[str], metric: str
) -> tuple[list[str], FloatArray]:
    """Return the tested people, and their (n_people, n_methods) scores: NaN where there is none."""
    run = analysis.run
    own = next(each for each in run.settings if each.name == setting)
    grouping = group_by(columns_of(run), column)
    breakdown = Breakdown(run, own, analysis.designs[setting], grouping)
    people = [person for person in breakdown.subgroups if person.in_gap]
    scores = [[person.value_of(setting, m, metric) for m in methods] for person in people]
    return [person.value for person in people], np.array(scores, float)
