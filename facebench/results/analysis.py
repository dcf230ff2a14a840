"""All the statistics of a run: the scores of each setting, and of each subgroup in it."""

from collections import Counter
from functools import cached_property

import numpy as np

from facebench.base.rows import Row
from facebench.errors import InputError
from facebench.results.grouping import columns_of, group_by
from facebench.results.run import Run
from facebench.results.scores import SettingScores
from facebench.results.subgroups import Breakdown


class Analysis:
    """Tables, plots and records share one, so that no statistic is computed twice."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.metrics = {metric.name: metric for metric in run.metrics}
        self.settings = {setting.name: SettingScores(run, setting) for setting in run.settings}
        self.undamaged = [self.settings[setting.name] for setting in run.undamaged_settings]

    @cached_property
    def breakdowns(self) -> list[Breakdown]:
        """One for each setting and ``--by`` column."""
        groupings = [group_by(columns_of(self.run), name) for name in self.run.options.by]
        return [
            Breakdown(scores, grouping)
            for scores in self.settings.values()
            for grouping in groupings
        ]


def notes_of(row: Row) -> list[str]:
    """Gather the notes of a row's splits, and say when only some splits have one."""
    counts = Counter(note for outcome in row.outcomes for note in dict.fromkeys(outcome.notes))
    total = len(row.outcomes)
    return [
        note if count == total else f"{note} ({count} of {total} splits)"
        for note, count in counts.items()
    ]


def best_row(run: Run, setting: str | None = None) -> Row:
    """Find the method that is best on the leading metrics, in one setting or over the undamaged."""
    undamaged = [undamaged.name for undamaged in run.undamaged_settings]
    rows = [row for row in run.rows if row.setting in (setting, *undamaged)]
    failed = {row.method for row in rows if row.failure}
    merits: dict[str, list[float]] = {}
    for name, scores in Analysis(run).settings.items():
        if name not in ([setting] if setting else undamaged):
            continue
        methods = [method for method in scores.rows if method not in failed]
        for metric in run.leading_metrics:
            for method, merit in scores.merits(methods, metric.name).items():
                merits.setdefault(method, []).append(merit)
    if not merits:
        where = f" in {setting}" if setting else ""
        raise InputError(f"No method of this run has a score{where}.")
    best = max(merits, key=lambda method: (len(merits[method]), np.mean(merits[method])))
    return next(row for row in rows if row.method == best)
