"""A method's worst errors as a fixed list, which the page shows where scripts don't run."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from facebench.base.kinds import Array
from facebench.report.page.predictions import Predictions, in_degrees
from facebench.results.run import Run

COUNT = 16


@dataclass(frozen=True)
class Mistake:
    """A sample or a pair, with the truth and a wrong answer. Either may be empty."""

    pictures: tuple[tuple[str, str | None], ...]
    """Each one's name, and its data URL if the page has that."""
    truth: str
    answer: str


@dataclass(frozen=True)
class WorstErrors:
    """The worst errors of one method in one setting."""

    title: str
    mistakes: tuple[Mistake, ...]


def worst_errors(run: Run, title: str, cases: Predictions, urls: Mapping[int, str]) -> WorstErrors:
    """List the tests that are most wrong. `urls` holds the pictures, by sample."""
    errors, columns = cases.errors, cases.columns
    severity: Array = errors
    if cases.kind == "pairs":
        severity = np.nan_to_num(np.abs(columns["score"] - columns["threshold"]))
    elif cases.kind == "labels":
        severity = np.bincount(columns["sample"], errors)[columns["sample"]]
    order = np.argsort(-severity, kind="stable")
    mistakes: dict[tuple[int, ...], Mistake] = {}
    for test in order[errors[order] > 0]:
        shown = tuple(int(side[test]) for side in cases.sides)
        pictures = tuple((str(run.names[index]), urls.get(index)) for index in shown)
        mistakes.setdefault(shown, Mistake(pictures, *_truth_and_answer(run, cases, test)))
        if len(mistakes) == COUNT:
            break
    return WorstErrors(title, tuple(mistakes.values()))


def _truth_and_answer(run: Run, cases: Predictions, test: int) -> tuple[str, str]:
    if cases.kind == "values":
        return "", ""
    if cases.kind == "pairs":
        words = ("one person", "two people")
        if np.isnan(cases.columns["score"][test]):
            return words[0], "no face found"
        return words if cases.columns["same"][test] else words[::-1]
    answer = np.array([output[test] for output in cases.answers])
    return _text(run, run.target[cases.columns["sample"][test]]), _text(run, answer)


def _text(run: Run, target: Array) -> str:
    if run.labels is not None:
        return str(target.item()) or "no face found"
    texts = [f"{value:z.0f}°" if in_degrees(run) else f"{value:z.3g}" for value in np.ravel(target)]
    named = zip(run.target_names, texts, strict=False)
    return ", ".join(f"{name} {text}" for name, text in named) if texts[1:] else texts[0]
