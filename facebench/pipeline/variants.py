"""Methods with their parameters assigned: each is pinned, swept or left to tuning."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from facebench.base.detection import Detector, Tracker
from facebench.base.kinds import Value, spell
from facebench.base.method import Method, Recipe
from facebench.base.part import Part
from facebench.base.representation import Augmenter
from facebench.errors import InputError
from facebench.pipeline.parameters import (
    ParameterKey,
    Pins,
    checked_values,
    name_of,
    quoted,
    seeds,
    with_values,
)

MAX_CANDIDATES = 10_000
"""For one method, over all the values of its sweep."""


@dataclass(frozen=True)
class Variant:
    """One row of a table."""

    method: Method
    """With the pinned values applied."""

    pinned: Mapping[str, Value]
    candidates: Mapping[str, tuple[Value, ...]]

    @property
    def parts(self) -> list[Part]:
        """The method's parts, and the recipe that built it."""
        return parts_of(self.method)

    @property
    def name(self) -> str:
        """The chain, followed by what is pinned."""
        return with_pins(self.method.name, self.pinned)


def parts_of(method: Method) -> list[Part]:
    """List all that parameters can address in a method."""
    return [*filter(None, [method.recipe]), *method.parts()]


def with_pins(text: str, pinned: Mapping[str, Value]) -> str:
    """Append pinned values to a chain or a label."""
    pins = ", ".join(f"{key}={quoted(spell(value))}" for key, value in pinned.items())
    return f"{text} [{pins}]" if pins else text


def combinations(choices: Mapping[str, tuple[Value, ...]]) -> list[dict[str, Value]]:
    """List every way to give each key one of its values."""
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def refuse_too_many(choices: Mapping[str, tuple[Value, ...]], limit: int, what: str) -> None:
    """Raise `InputError` if there are more than `limit` `combinations`, without listing them."""
    if (count := math.prod(map(len, choices.values()))) > limit:
        sizes = " × ".join(
            f"{len(values):,} of {key}" for key, values in choices.items() if len(values) > 1
        )
        raise InputError(
            f"{sizes} make {count:,} {what}, past the limit of {limit:,}. Give fewer values."
        )


def variants_of(method: Method, pins: Pins, tune: Pins, seed: int) -> Iterator[Variant]:
    """Apply those of the pins and candidates that address a method's parts.

    Several values of a pin make several variants. Raises `ParameterError` for an impossible value.
    """
    pinned, tuned = addressed(method, pins), addressed(method, tune)
    declared = _declared_candidates(method)
    choices = {key: values for key, values in (declared | tuned).items() if key not in pinned}
    fixed = {key: values[0] for key, values in choices.items() if len(values) == 1}
    candidates = {key: values for key, values in choices.items() if len(values) > 1}
    _refuse_untunable(method, candidates | tuned)
    refuse_too_many(pinned | tuned, MAX_CANDIDATES, f"candidates for {method.name}")
    refuse_too_many(candidates, MAX_CANDIDATES, f"candidates for {method.name}")

    for values in combinations(pinned):
        settled = with_values(method, seeds(method.parts(), seed) | fixed | values)
        for trial in combinations(tuned):
            for part in with_values(settled, trial).parts():
                part.check()
        yield Variant(settled, values, candidates)


def _declared_candidates(method: Method) -> dict[str, tuple[Value, ...]]:
    """Return the candidates of a method's parts, or the method's own in their place."""
    declared = {
        str(ParameterKey(name_of(part), parameter)): tuple(values)
        for part in method.parts()
        for parameter, values in part.candidates.items()
    }
    if not method.has_classifier and len(method.kernels) == 1:
        # These leave the order of one kernel's scores as it is.
        kernel = method.kernels[0][0]
        declared |= {
            str(ParameterKey(name_of(kernel), name)): () for name in kernel.gram_parameters
        }
    return declared | {key: tuple(values) for key, values in method.candidates.items()}


def addressed(method: Method, assignments: Pins) -> dict[str, tuple[Value, ...]]:
    """Pick and check the assignments that concern a method."""
    parts = {name_of(part): part for part in parts_of(method)}
    return {
        key: checked_values(parts[owner], key, values)
        for key, values in assignments.items()
        if (owner := ParameterKey.parse(key).part) in parts
    }


def _refuse_untunable(method: Method, candidates: Mapping[str, object]) -> None:
    for part in parts_of(method):
        if isinstance(part, Augmenter | Recipe | Detector | Tracker):
            for key in candidates:
                if ParameterKey.parse(key).part == name_of(part):
                    raise InputError(f"{key} can't be tuned. Sweep it with --set instead.")
