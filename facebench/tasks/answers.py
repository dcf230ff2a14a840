"""How the answers that a run stores are read: as one table of predictions, and as curves.

A stored run must open without the code of its task. So it is read by the form of its answers, and
this module is the only place that tells those forms apart.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from facebench.base.kinds import Array, BoolArray, FloatArray, angle_errors
from facebench.base.metrics import AnyMeasure, Metric, Prediction
from facebench.base.rows import Outcome
from facebench.base.samples import Split
from facebench.base.tables import Figure
from facebench.tasks.curves import class_score_figures, pair_figures
from facebench.tasks.error_rates import ERROR_RATES, MATCH_RATES
from facebench.tasks.roc import thinned

PredictionTable: TypeAlias = dict[str, Array]
"""One method's predictions, by column, with an entry for each test.

A test is a sample, or a pair of samples, in one split. The column "split" counts from 1, and the
columns of `Answers.sides` index the run's samples. "correct" is 1, 0, or NaN for a test that
doesn't count. A failure to acquire has True in "failed_to_acquire", and NaN for its score.
"""

_CORRECT = Metric(name="correct", label="Accuracy")
_NO_FACE = "no face found"
_IMPLIED_METRICS = ("accuracy", "rank5_accuracy", "mae", "yaw_mae", "pitch_mae")
"""Their values are in a table of labels or numbers already, as "correct", "rank" or an error."""
_FEWEST_KEPT_PAIRS = 60


@dataclass(frozen=True)
class ThresholdRate:
    """An error rate that the page's explorer shows at a threshold."""

    label: str
    among: tuple[Literal["genuine", "impostor", "stranger"], ...]
    """The tests that it is a share of. A right label is genuine, and a wrong one an impostor."""
    control: str = ""
    """The name under which a reader can set a rate of wrongly accepted tests.

    A rate without one counts the rejected tests.
    """


@dataclass(frozen=True)
class ExplorerWords:
    """What the page's explorer shows and says for one form of answers."""

    noun: str = "sample"
    """What a test is of."""
    label: str = "Class"
    """The name of the filter by the true label."""
    filter_note: str = ""
    decisions: tuple[str, ...] = ()
    """If an answer is the decision at a threshold: the words for rejecting and for accepting."""
    error_kinds: tuple[str, ...] = ()
    """Likewise, what an error is called for each value of the "truth" column."""
    to_accept: str = "right answers"
    to_reject: str = "wrong answers"
    rates: tuple[ThresholdRate, ...] = (
        ThresholdRate("Strangers accepted", ("stranger",), "Strangers accepted"),
        ThresholdRate("Wrong labels accepted", ("genuine", "impostor"), "Wrong labels accepted"),
        ThresholdRate("Rejected", ("genuine", "impostor")),
    )
    threshold_note: str = (
        "The accuracy above counts every answer. A threshold rejects the answers with low scores, "
        "which removes some wrong labels and also some right ones. The default threshold rejects "
        "about a tenth of the samples."
    )


@dataclass(frozen=True)
class Answers:
    """Answers of any form, which are known by their stored columns and their metrics' values."""

    target: Array
    target_names: Sequence[str]
    metrics: Sequence[Metric]

    words: ClassVar[ExplorerWords] = ExplorerWords()
    predicts_labels: ClassVar[bool] = False
    sides: ClassVar[tuple[str, ...]] = ("sample",)
    """The columns of the table that say which samples a test is of."""
    details: ClassVar[tuple[str, ...]] = ()
    """The further columns that the page needs, to show a test and to move a threshold."""
    boxes: ClassVar[tuple[str, ...]] = ()
    """The columns that hold boxes, which the page draws on each test's image."""
    identities: ClassVar[tuple[str, ...]] = ("person",)
    """The samples' columns that can say who is shown. predictions.csv has the first that exists."""
    ratio_metrics: ClassVar[tuple[str, ...]] = ()
    """The error rates for which the worst subgroup's is also divided by the best one's."""
    subgroup_note: ClassVar[str] = ""
    """What the legend of the subgroups' tables adds."""
    unscored_note: ClassVar[str] = ""
    """Why a subgroup can lack a score that the whole setting has."""

    @property
    def subgroup_metrics(self) -> tuple[AnyMeasure, ...]:
        """Metrics that lead the subgroups' tables, plots and findings, though the run lacks them.

        The last of them also applies to one person.
        """
        return ()

    @property
    def outputs(self) -> tuple[str, ...]:
        """The columns of the table that hold a prediction of the target."""
        return ()

    def known_measures(self) -> Sequence[AnyMeasure]:
        """Return the metrics of a whole split that can be computed again from stored answers."""
        return ()

    def n_tests(self, split: Split, answered: Outcome | Prediction) -> int:
        """Count the tests of a split."""
        return len(split.test)

    def split_tables(
        self, splits: Sequence[Split], outcomes: Sequence[Outcome]
    ) -> Iterator[PredictionTable]:
        """Yield a table for each split. A failed method has none."""
        for number, (split, outcome) in enumerate(zip(splits, outcomes, strict=False), 1):
            numbers = np.full(self.n_tests(split, outcome), number)
            yield {"split": numbers, **self._columns(split, outcome)}

    def table(self, splits: Sequence[Split], outcomes: Sequence[Outcome]) -> PredictionTable:
        """Return the tables of all splits, end to end. There must be outcomes."""
        tables = list(self.split_tables(splits, outcomes))
        names = (name for name in tables[0] if all(name in table for table in tables))
        return {name: np.concatenate([table[name] for table in tables]) for name in names}

    def smaller_table(
        self, splits: Sequence[Split], outcomes: Sequence[Outcome], share: float
    ) -> PredictionTable:
        """Return about a `share` of the table: random samples, the same for every method."""
        table = self.table(splits, outcomes)
        is_drawn = np.random.default_rng(0).random(len(self.target)) < share
        return {name: column[is_drawn[table["sample"]]] for name, column in table.items()}

    def note_on_smaller(self, tables: Iterable[PredictionTable], share: float) -> str:
        """Say what some results of `smaller_table` leave out, if anything."""
        if share >= 1:
            return ""
        return (
            f"To keep the page small, this section holds a random {100 * share:.2g}% of the test "
            "samples, so its rates are estimates. The tables above use all samples."
        )

    def test_scores(self, table: PredictionTable) -> dict[Metric, FloatArray]:
        """Return what each test scored, or NaN where it doesn't count. Empty if that is unknown."""
        for metric in self.metrics:
            is_success_rate = metric.better == "higher" and metric.unit == "rate"
            has_errors = metric.better == "lower" or is_success_rate
            if has_errors and metric.name in table and np.isfinite(table[metric.name]).any():
                return {metric: table[metric.name]}
        return {}

    def errors(self, table: PredictionTable) -> FloatArray:
        """Return the mean of the `test_scores`, with 1 − the score where higher is better."""
        errors = [
            1 - scores if metric.better == "higher" else scores
            for metric, scores in self.test_scores(table).items()
        ]
        return np.asarray(np.nan_to_num(np.mean(errors, axis=0)))

    def severity(self, table: PredictionTable) -> Array:
        """Return a number for each test, by which the worst errors come first."""
        return self.errors(table)

    def describe(self, table: PredictionTable, test: int) -> tuple[str, str]:
        """Return the truth and the answer of a wrong test, in words. Both may be empty."""
        return "", ""

    def figures(
        self, splits: Sequence[Split], outcomes: Mapping[str, Sequence[Outcome]]
    ) -> Iterable[Figure]:
        """Return the curves of one setting, from the outcomes of each labelled method."""
        return ()

    def _columns(self, split: Split, outcome: Outcome) -> PredictionTable:
        columns = {"sample": split.test, **self._answer_columns(split, outcome)}
        for metric in self.metrics:
            is_implied = self.outputs and metric.name in _IMPLIED_METRICS
            if metric.average == "samples" and metric.name in outcome.values and not is_implied:
                columns[metric.name] = outcome.values[metric.name]
        return columns

    def _answer_columns(self, split: Split, outcome: Outcome) -> PredictionTable:
        reserved = ("setting", "method", "split", "sample", "correct")
        return {
            f"answer_{name}" if name in reserved else name: column
            for name, column in outcome.columns.items()
            if column.ndim == 1
        }


class LabelAnswers(Answers):
    """A label for each sample and, from a classifier with scores, the ranking of the labels."""

    predicts_labels = True
    details = ("score",)
    outputs = ("predicted",)

    def known_measures(self) -> Sequence[AnyMeasure]:
        # The tasks import scikit-learn, which printing a run's tables doesn't otherwise need.
        from facebench.tasks.classification import MACRO_F1
        from facebench.tasks.open_set import OPEN_SET_METRICS

        return MACRO_F1, *OPEN_SET_METRICS

    def test_scores(self, table: PredictionTable) -> dict[Metric, FloatArray]:
        return {_CORRECT: table["correct"]}

    def severity(self, table: PredictionTable) -> Array:
        """Order by the number of splits in which the sample is wrong, and then by the score."""
        n_wrong = np.bincount(table["sample"], self.errors(table))[table["sample"]]
        score_ranks = np.unique(np.nan_to_num(table["score"], nan=-np.inf), return_inverse=True)[1]
        return np.asarray(n_wrong + score_ranks / len(score_ranks))

    def describe(self, table: PredictionTable, test: int) -> tuple[str, str]:
        return str(table["truth"][test]), str(table["predicted"][test]) or _NO_FACE

    def figures(
        self, splits: Sequence[Split], outcomes: Mapping[str, Sequence[Outcome]]
    ) -> Iterable[Figure]:
        return class_score_figures(splits, outcomes, self.target)

    def _answer_columns(self, split: Split, outcome: Outcome) -> PredictionTable:
        truth, predicted = self.target[split.test], outcome.columns["predicted"]
        blank = np.full(len(truth), np.nan)
        best_scores = outcome.columns.get("top_scores", blank[:, None])[:, 0]
        return {
            "truth": truth,
            "predicted": predicted,
            "score": np.where(predicted == "", np.nan, best_scores),
            "rank": np.where(split.known, outcome.columns.get("rank", blank), np.nan),
            "correct": np.where(split.known, predicted == truth, np.nan),
            "failed_to_acquire": _failed_to_acquire(split, outcome),
        }


class NumberAnswers(Answers):
    """One number for each sample, or several, such as its yaw and its pitch."""

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"predicted{suffix}" for suffix in self._suffixes)

    @property
    def _suffixes(self) -> list[str]:
        """What the names of each output's columns end in."""
        return [""] if self.target.ndim == 1 else [f"_{name}" for name in self.target_names]

    @property
    def _unit(self) -> Literal["degrees", "number"]:
        return "degrees" if self.metrics[0].unit == "degrees" else "number"

    def known_measures(self) -> Sequence[AnyMeasure]:
        from facebench.tasks.regression import RMSE

        return (RMSE,)

    def test_scores(self, table: PredictionTable) -> dict[Metric, FloatArray]:
        scores = {}
        for suffix in self._suffixes:
            label = f"{suffix[1:].capitalize()} MAE".strip()
            metric = Metric(name=f"error{suffix}", label=label, unit=self._unit, better="lower")
            scores[metric] = table[metric.name]
        return scores

    def severity(self, table: PredictionTable) -> Array:
        """Order by the largest error of any output."""
        return np.asarray(np.max(list(self.test_scores(table).values()), axis=0))

    def describe(self, table: PredictionTable, test: int) -> tuple[str, str]:
        def in_words(column: str) -> str:
            form = "{} {:z.0f}°" if self._unit == "degrees" else "{} {:z.3g}"
            texts = (form.format(end[1:], table[column + end][test]) for end in self._suffixes)
            return ", ".join(texts).strip()

        return in_words("truth"), in_words("predicted")

    def _answer_columns(self, split: Split, outcome: Outcome) -> PredictionTable:
        truth, predicted = self.target[split.test], outcome.columns["predicted"]
        are_angles = tuple(self.target_names) == ("yaw", "pitch")
        errors = angle_errors(predicted, truth) if are_angles else np.abs(predicted - truth)
        columns = {
            name + suffix: values.reshape(len(truth), -1)[:, axis]
            for axis, suffix in enumerate(self._suffixes)
            for name, values in {"truth": truth, "predicted": predicted, "error": errors}.items()
        }
        return columns | {"failed_to_acquire": _failed_to_acquire(split, outcome)}


class PairAnswers(Answers):
    """A score for each pair of samples, and a threshold above which a pair is accepted."""

    words = ExplorerWords(
        noun="pair",
        label="Person",
        filter_note="Each split uses the threshold that its training pairs gave. The filter by "
        "person keeps a pair if either picture matches, and the filter by subgroup if both do.",
        decisions=("two people", "one person"),
        error_kinds=("False accepts", "False rejects"),
        to_accept="genuine pairs (one person)",
        to_reject="impostor pairs (two people)",
        rates=(
            ThresholdRate("False accepts", ("impostor",), "False match rate"),
            ThresholdRate("False rejects", ("genuine",)),
        ),
        threshold_note="Here one threshold applies to all splits. The default is the mean of the "
        "thresholds from training. A threshold that you choose on these test pairs will do worse "
        "on new pairs.",
    )
    sides = ("left", "right")
    details = ("truth", "weight", "score")
    identities = ("person", "label")
    ratio_metrics = tuple(rate.name for rate in MATCH_RATES)
    subgroup_note = (
        "A pair is in a subgroup if both its samples are, and otherwise in (mixed). All "
        "subgroups share one threshold."
    )
    unscored_note = "Too few pairs for this metric."

    @property
    def subgroup_metrics(self) -> tuple[AnyMeasure, ...]:
        """The two error rates, whose gaps may cancel in any other metric."""
        has_operating_point = any(metric.name in self.ratio_metrics for metric in self.metrics)
        return MATCH_RATES if has_operating_point else ERROR_RATES

    def known_measures(self) -> Sequence[AnyMeasure]:
        from facebench.tasks.verification import VERIFICATION_METRICS

        return *ERROR_RATES, *MATCH_RATES, *VERIFICATION_METRICS

    def n_tests(self, split: Split, answered: Outcome | Prediction) -> int:
        return len(answered.pairs or ())

    def smaller_table(
        self, splits: Sequence[Split], outcomes: Sequence[Outcome], share: float
    ) -> PredictionTable:
        """Thin the pairs, which keeps their ROC and their worst errors."""
        smaller = []
        for outcome in outcomes:
            assert outcome.pairs is not None
            n_kept = max(_FEWEST_KEPT_PAIRS, int(share * len(outcome.pairs)))
            smaller.append(replace(outcome, pairs=thinned(outcome.pairs, n_kept)))
        return self.table(splits, smaller)

    def note_on_smaller(self, tables: Iterable[PredictionTable], share: float) -> str:
        if all((table["weight"] == 1).all() for table in tables):
            return ""
        return (
            "There are too many pairs for a page, so this section holds a weighted subset for each "
            "method, which includes its worst errors. The rates here are close estimates, and "
            "rougher under a filter. The tables above use all pairs."
        )

    def test_scores(self, table: PredictionTable) -> dict[Metric, FloatArray]:
        return {_CORRECT: table["correct"]}

    def severity(self, table: PredictionTable) -> Array:
        return np.asarray(np.nan_to_num(np.abs(table["score"] - table["threshold"])))

    def describe(self, table: PredictionTable, test: int) -> tuple[str, str]:
        if not table["truth"][test]:
            return "two people", "one person"
        return "one person", _NO_FACE if table["failed_to_acquire"][test] else "two people"

    def figures(
        self, splits: Sequence[Split], outcomes: Mapping[str, Sequence[Outcome]]
    ) -> Iterable[Figure]:
        return pair_figures(outcomes)

    def _columns(self, split: Split, outcome: Outcome) -> PredictionTable:
        pairs, threshold = outcome.pairs, outcome.diagnostics["threshold"]
        assert pairs is not None
        is_accepted = pairs.scores > threshold
        failed_samples = split.test[_failed_to_acquire(split, outcome)]
        return {
            "left": pairs.left,
            "right": pairs.right,
            "truth": pairs.same,
            "predicted": is_accepted,
            "score": np.where(pairs.failed_to_acquire, np.nan, pairs.scores),
            "threshold": np.full(len(pairs), threshold),
            "correct": (is_accepted == pairs.same).astype(float),
            "weight": pairs.weights,
            "failed_to_acquire": pairs.failed_to_acquire,
            "left_failed_to_acquire": np.isin(pairs.left, failed_samples),
            "right_failed_to_acquire": np.isin(pairs.right, failed_samples),
        }


class BoxAnswers(Answers):
    """Boxes on each image, sorted into those that were found, missed and falsely reported."""

    words = ExplorerWords(noun="image")
    boxes = ("hits", "misses", "false_positives")

    def test_scores(self, table: PredictionTable) -> dict[Metric, FloatArray]:
        labels = {"misses": "Misses", "false_positives": "False positives"}
        return {
            Metric(name=name, label=label, unit="number", better="lower"): counted(table[name])
            for name, label in labels.items()
        }

    def describe(self, table: PredictionTable, test: int) -> tuple[str, str]:
        n_hits, n_misses, n_false = (len(table[name][test]) for name in self.boxes)
        return f"{n_hits + n_misses} to find", f"{n_misses} missed, {n_false} false"

    def _columns(self, split: Split, outcome: Outcome) -> PredictionTable:
        """Keep the boxes where a metric that counts them has the same name."""
        return super()._columns(split, outcome) | self._answer_columns(split, outcome)


def counted(column: Array) -> Array:
    """Count each test's answers in a column that holds several. Return any other as it is."""
    return np.array(list(map(len, column))) if isinstance(column[0], np.ndarray) else column


def form_of(answered: Sequence[Outcome | Prediction], target: Array) -> type[Answers]:
    """Return the class that reads some splits' answers, by what they hold."""
    if any(answer.pairs is not None for answer in answered):
        return PairAnswers
    if any(answer.columns.keys() >= {*BoxAnswers.boxes} for answer in answered):
        return BoxAnswers
    predictions = [answer.columns.get("predicted") for answer in answered]
    if not predictions or not all(_has_form_of(target, column) for column in predictions):
        return Answers
    return LabelAnswers if target.dtype.kind == "U" else NumberAnswers


def _has_form_of(target: Array, predicted: Array | None) -> bool:
    if predicted is None or predicted.shape[1:] != target.shape[1:]:
        return False
    if target.dtype.kind == "U":
        return predicted.dtype.kind in "UO" and target.ndim == 1
    return {predicted.dtype.kind, target.dtype.kind} <= set("iuf")


def _failed_to_acquire(split: Split, outcome: Outcome) -> BoolArray:
    return outcome.columns.get("failed_to_acquire", np.zeros(len(split.test), bool))
