"""Noticing a list of pairs whose labels are inverted."""

from facebench.errors import listed
from facebench.results.run import Run
from facebench.results.scores import SettingScores


def notes_on_inversion(run: Run) -> list[str]:
    """Return a warning if more methods have an AUC clearly below a half than clearly above it.

    Clearly means that the whole 95% interval is. A method that learns from the labels can score
    well with inverted ones, so not every method need be below.
    """
    listing = [setting for setting in run.settings if setting.splits[0].test_pairs is not None]
    if "auc" not in {metric.name for metric in run.metrics}:
        return []
    below, above = [], []
    for scores in (SettingScores(run, setting) for setting in listing):
        for method in scores.rows:
            auc = scores.measured(method, "auc")
            if auc and auc.high is not None and auc.high < 0.5:
                below.append(method)
            if auc and auc.low is not None and auc.low > 0.5:
                above.append(method)
    if len(below) <= len(above):
        return []
    return [
        f"The labels of the pairs are probably inverted, since the AUC of {listed(below)} is "
        "clearly below 50%. In the list, 1 must mean one person and 0 two people."
    ]
