"""Tasks: what is predicted, how it is tuned and scored, and what is stored and printed."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, ClassVar

from facebench.base.classifier import Answer
from facebench.base.kinds import Array, IntArray, TargetType, TextArray
from facebench.base.metrics import AnyMeasure, Prediction
from facebench.base.pairs import ScoredPairs
from facebench.base.part import Part
from facebench.base.rows import Row
from facebench.base.samples import Samples, Split
from facebench.base.tables import Figure

if TYPE_CHECKING:
    from facebench.base.protocol import Experiment


class Task(Part):
    """What methods predict. Protocols and users name a task by its `name`.

    Derive a new task from `facebench.tasks.Classification` or `facebench.tasks.Regression`, and
    the methods that support those support it too.
    """

    title: ClassVar[str] = "Prediction"
    """How the title of a run starts."""
    target_type: ClassVar[TargetType] = "labels"
    target_columns: ClassVar[tuple[str, ...]] = ("label",)
    """The columns of a user's data that hold the target, unless ``--target`` names others."""
    metrics: ClassVar[Sequence[AnyMeasure]] = ()
    """What is measured, unless the protocol has metrics of its own."""
    n_leading: ClassVar[int] = 1
    """How many of the first metrics rank the methods, in plots and for ``fit RUN``."""
    outputs: ClassVar[tuple[str, ...]] = ()
    """The columns that ``predict`` prints, which `output_rows` fills."""
    labels_are_people: ClassVar[bool] = False
    """If so, intervals resample the labels, and a model may answer "unknown"."""
    has_baseline: ClassVar[bool] = False
    """Whether every table gets a row for the method that ignores the samples."""
    scores_pairs: ClassVar[bool] = False
    """Whether a method ends in its kernel, whose value for a pair is the prediction."""
    finder_roles: ClassVar[tuple[type[Part], ...]] = ()
    """For a task whose methods are a `Finder`: the roles of their parts."""

    def read_target(self, values: Array, names: TextArray) -> Array:
        """Convert a target to the form that classifiers get.

        Parameters
        ----------
        values : (n_samples,) or (n_samples, n_columns)
            Text or numbers.
        names : (n_samples,)
            The samples' names, for a message.

        Returns
        -------
        array
            Of the `target_type`.

        Raises
        ------
        InputError
            With an example, if the values can't be such a target.
        """
        return values

    def select_metrics(
        self, target: Array, offered: Sequence[AnyMeasure]
    ) -> tuple[AnyMeasure, ...]:
        """Choose what to measure.

        Parameters
        ----------
        target
            Of all samples.
        offered
            The protocol's metrics, if it has any.

        Returns
        -------
        tuple
            By default those offered, or else `metrics`.
        """
        return tuple(offered or self.metrics)

    def strata(self, target: Array) -> Array | None:
        """Return the classes by which splits are stratified.

        Parameters
        ----------
        target : (n_samples, ...)

        Returns
        -------
        (n_samples,) or None
            Each side of a split must hold every class. None if splits aren't stratified.
        """
        return None

    def inner_folds(self, target: Array, groups: Array | None, seed: int) -> list[IntArray]:
        """Split training samples into the folds that tuning holds out.

        Parameters
        ----------
        target : (n_training, ...)
        groups : (n_training,) or None
            A group must stay in one fold.
        seed
            Shuffles the samples.

        Returns
        -------
        list of arrays
            The rows of each fold. Empty if there are too few samples to tune on.
        """
        raise NotImplementedError

    def loss(self, truth: Array, predicted: Array) -> float:
        """Return the loss that tuning minimises, for the held-out samples of one fold.

        Parameters
        ----------
        truth, predicted
            In the form of the target.

        Returns
        -------
        float
            A mean over the samples, since folds are weighted by their sizes.
        """
        raise NotImplementedError

    def pair_loss(self, pairs: ScoredPairs) -> float:
        """For a task that `scores_pairs`: return the loss that tuning minimises.

        Parameters
        ----------
        pairs
            The held-out pairs of one fold.

        Returns
        -------
        float
            Lower is better.
        """
        raise NotImplementedError

    def pair_threshold(self, pairs: ScoredPairs, genuine_share: float) -> float:
        """For a task that `scores_pairs`: choose the score above which a pair is accepted.

        Parameters
        ----------
        pairs
            Held-out training pairs.
        genuine_share
            The weight of all genuine pairs together, from 0 to 1.

        Returns
        -------
        float
        """
        raise NotImplementedError

    def record(self, answer: Answer, samples: Samples, split: Split) -> Prediction:
        """Reduce a classifier's output to the columns that metrics read and a run stores.

        Parameters
        ----------
        answer
            For ``split.test``.
        samples, split
            The whole data set, and the split that was predicted, less any failures to acquire.

        Returns
        -------
        Prediction
            With a row for each test sample.
        """
        return Prediction({"predicted": answer.predicted}, answer.diagnostics)

    def figures(self, experiment: "Experiment", rows: Sequence[Row]) -> Sequence[Figure]:
        """Return plots that are specific to this task.

        The run stores them, so a report draws them without the task's code.

        Parameters
        ----------
        experiment
            The samples and their splits.
        rows
            The results: one for each method and undamaged setting.

        Returns
        -------
        sequence of Figure
        """
        return ()

    def output_rows(self, answer: Answer) -> list[tuple[object, ...]]:
        """Format predictions for ``predict``.

        Parameters
        ----------
        answer
            A classifier's output for n samples.

        Returns
        -------
        list of tuple
            For each sample, the values of `outputs`.
        """
        return [tuple(row) for row in answer.predicted.reshape(len(answer.predicted), -1).tolist()]

    def served_as(self, tasks: Collection[str]) -> str | None:
        """Match this task to those that a part supports.

        Parameters
        ----------
        tasks
            The part's `tasks`.

        Returns
        -------
        str or None
            The name of this task, or of its nearest base class, that is among them.
        """
        lineage = (vars(cls).get("name") for cls in type(self).__mro__)
        return next((name for name in lineage if name in tasks), None)
