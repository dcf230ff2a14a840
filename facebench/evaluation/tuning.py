"""The grid search: the candidate of least loss wins, and a tie goes to the nearest the defaults."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from facebench.base.method import Method
from facebench.pipeline.parameters import Candidates, ParameterKey, Values, name_of

UNTUNED = "There are too few training samples to tune on, so the defaults were used."


@dataclass(frozen=True)
class Evaluation:
    """One candidate's loss on the held-out samples."""

    values: Values
    loss: float
    answers: list[Any] | None = None
    """Its answer on each fold, where those were at hand."""


def best_of(
    evaluations: Iterable[Evaluation], method: Method, candidates: Candidates
) -> Evaluation:
    """Choose among the candidates, holding only the best one so far."""
    defaults = default_values(method, candidates)

    def rank(evaluation: Evaluation) -> tuple[float, int]:
        steps_from_defaults = sum(
            abs(values.index(evaluation.values[key]) - values.index(defaults[key]))
            for key, values in candidates.items()
        )
        return round(evaluation.loss, 6), steps_from_defaults

    return min(evaluations, key=rank)


def default_values(method: Method, candidates: Candidates) -> Values:
    """Return each parameter's own value if that is a candidate, and else the middle candidate."""
    built = {
        str(ParameterKey(name_of(part), parameter)): value
        for part in method.parts()
        for parameter, value in part.get_params().items()
    }
    return {
        key: built[key] if built.get(key) in values else values[(len(values) - 1) // 2]
        for key, values in candidates.items()
    }
