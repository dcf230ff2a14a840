"""What a comparison measured for one method."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from facebench._reprs import short_repr
from facebench.base.kinds import Array, FloatArray, Value
from facebench.base.pairs import ScoredPairs
from facebench.errors import Failure


@dataclass(frozen=True)
class SubgroupValues:
    """Metrics that are no mean over samples, computed within the subgroups of one column."""

    values: Mapping[str, FloatArray]
    """By metric, (n_test,): each sample's pseudo-value within its own subgroup."""
    mixed: Mapping[str, FloatArray] = field(default_factory=dict)
    """The same for the pairs that span two subgroups."""
    shared: Mapping[str, FloatArray] = field(default_factory=dict)
    """As `Outcome.shared`, with a row for each subgroup and a last one for `mixed`."""
    bias: Mapping[str, FloatArray] = field(default_factory=dict)
    """By `SplitMeasure`, (n_subgroups,): the jackknife's estimate of each score's bias."""


@short_repr
@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One method on one split."""

    columns: Mapping[str, Array]
    """As in `Prediction`: a row for each test sample."""

    values: Mapping[str, FloatArray]
    """By metric, each test sample's value: NaN where it doesn't count."""

    impostors: FloatArray | None = None
    """1,001 evenly spaced quantiles of the scores given to wrong labels, where there are scores."""

    pairs: ScoredPairs | None = None
    """For verification: the test pairs or, if they are too many, a subset with the same ROC."""
    shared: Mapping[str, FloatArray] = field(default_factory=dict)
    """By `PairMeasure`: a sketch of the part of `values` that two people's pairs gave to both."""
    subgroups: Mapping[str, SubgroupValues] = field(default_factory=dict)
    """By column: what can't be computed from the other fields."""
    chosen: Mapping[str, Value] = field(default_factory=dict)
    """The tuned parameters, by "part.parameter"."""

    diagnostics: Mapping[str, float] = field(default_factory=dict)
    """From `Classifier.diagnostics`."""

    notes: tuple[str, ...] = ()
    """Warnings for the row, such as that a solver reached its iteration limit."""

    seconds: float = 0.0
    """Time in all the stages that this depends on, as measured when they were computed."""

    @property
    def thinned(self) -> bool:
        """Whether `pairs` is only a subset, which doesn't represent a subgroup's pairs."""
        return self.pairs is not None and bool((self.pairs.weights != 1).any())


@short_repr
@dataclass(frozen=True, kw_only=True)
class Row:
    """One method in one setting."""

    setting: str

    method: str
    """Unique within a setting: the chain, followed by what is pinned, as in "a+b [a.k=5]"."""

    chain: str
    """The parts' names joined by "+", or a recipe's name."""

    pinned: Mapping[str, Value] = field(default_factory=dict)
    """The values that ``--set`` or a table's row gave, by "part.parameter"."""

    candidates: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)
    """The values that tuning tried."""

    diagnostic_descriptions: Mapping[str, str] = field(default_factory=dict)
    """From `Classifier.diagnostic_descriptions`."""

    costs: Mapping[str, float] = field(default_factory=dict)
    """The metrics that hold for the method whatever the split: "ms_per_image" and "megabytes"."""

    failure: Failure | None = None
    """What went wrong, if the method has no result."""

    outcomes: tuple[Outcome, ...] = ()
    """One per split, or none if the method failed."""

    @property
    def status(self) -> str:
        """Either "ok" or the `failure` in words."""
        return self.failure.status if self.failure else "ok"

    @property
    def mean_seconds(self) -> float:
        """The time for one split, of a method that didn't fail."""
        return sum(outcome.seconds for outcome in self.outcomes) / len(self.outcomes)
