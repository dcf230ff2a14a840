"""Tasks: what is predicted, how it is tuned and scored, and what is stored and printed."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from facebench.base.classifier import Answer, Classifier
from facebench.base.head import Head
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, IntArray, Kind, TargetType, TextArray
from facebench.base.method import Method
from facebench.base.metrics import AnyMeasure, Prediction
from facebench.base.pairs import Pairs
from facebench.base.part import Part
from facebench.base.representation import Augmenter, Representation
from facebench.base.rows import Row
from facebench.base.samples import Samples, Split
from facebench.base.splitter import Splitter
from facebench.base.tables import Figure, Table
from facebench.errors import InputError

if TYPE_CHECKING:
    from facebench.base.protocol import Experiment, Protocol, Request


class Task(Part):
    """What methods predict. Protocols and users name a task by its `name`.

    Derive a new task from `facebench.tasks.Classification` or `facebench.tasks.Regression`, and
    the methods that support those support it too. A task of another kind
    declares the `roles` of its chains, and supplies a `head`.
    """

    title: ClassVar[str] = "Prediction"
    """How the title of a run starts."""
    target_type: ClassVar[TargetType] = "labels"
    """The form of its target."""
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
    splitter: ClassVar[type[Splitter] | None] = None
    """Splits a user's own data. None draws from each of the `strata` at random."""
    tables: ClassVar[tuple[Table, ...]] = ()
    """The methods to compare if the user names none. Empty leaves them to the protocol."""
    has_baseline: ClassVar[bool] = False
    """Whether every table gets a row for the method that ignores the samples."""
    roles: ClassVar[tuple[type[Part], ...]] = (Augmenter, Representation, Kernel, Classifier)
    """The roles of a chain's parts, in order. Any number of representations may stand in it."""
    optional_roles: ClassVar[tuple[type[Part], ...]] = (Augmenter, Kernel)
    """Those that a chain may leave out."""
    embedding_chain: ClassVar[str] = "embedding"
    """The default that names the parts which follow a user's embeddings, unless they name some."""

    predictions_part: ClassVar[type[Part] | None] = None
    """If ``--predictions`` stand for one part of a chain, and not for a whole row: its class.

    A subclass is registered under each file's name, and finds the file in `Samples.predictions`.
    """

    def chains_for(
        self, part: Part, kind: Kind, offered: Sequence[type[Part]]
    ) -> Sequence[tuple[Part | str, ...]]:
        """Complete a part that stands alone as a method, to one chain for each row.

        Parameters
        ----------
        part
        kind
            Of the samples.
        offered
            All registered parts, with those of ``--embeddings`` and ``--predictions``.

        Returns
        -------
        sequence of tuple
            Parts and names. By default the part alone. A representation that is left alone gets
            the `embedding_chain`.
        """
        return [(part,)]

    def head(self, method: Method) -> Head | None:
        """Make what follows a method's representations.

        Parameters
        ----------
        method
            With parts of the task's `roles`, and its parameters set.

        Returns
        -------
        Head or None
            Unfitted. None stands for the usual head: the method's kernels and its classifier.
        """
        return None

    def trains(self, method: Method) -> bool:
        """Tell whether a method needs training samples. If no row does, all may be tested.

        Parameters
        ----------
        method

        Returns
        -------
        bool
            By default True, except for ``--predictions``.
        """
        return not method.repeats_predictions

    def usable_split(self, samples: Samples, split: Split) -> Split:
        """Narrow a split to the samples that a method gets to see.

        Parameters
        ----------
        samples, split

        Returns
        -------
        Split
            By default, without the failures to acquire.
        """
        return split.among(samples.acquired)

    def training_targets(self, samples: Samples, split: Split) -> Array:
        """Return what representations and the head may learn from.

        Parameters
        ----------
        samples, split

        Returns
        -------
        (n_samples, ...)
            By default the target. Only the rows that the split trains on are read.
        """
        return samples.target

    def query(self, method: Method, protocol: "Protocol", samples: Samples, split: Split) -> Any:
        """Return what the head may know of a split's test samples, besides their features.

        Parameters
        ----------
        method, protocol, samples, split

        Returns
        -------
        object
            For `Head.answer`. By default their context, if the classifier needs it.
        """
        return method.context_of(samples, split.test)

    @property
    def tests_new_people(self) -> bool:
        """Whether the people of a user's data who are tested must be others than those trained on.

        By default they must, unless the task is to name them or to measure their angles.
        """
        return not self.labels_are_people and self.target_type != "angles"

    def read_data(self, file: Path, pictures: Path, request: "Request") -> "Experiment | None":
        """Read a user's file, for a task whose samples aren't a manifest's rows.

        Parameters
        ----------
        file
            The ``--data`` of the protocol `manifest`.
        pictures
            The folder in which its paths start.
        request

        Returns
        -------
        Experiment or None
            None stands for the usual reading, in which each row is one face.
        """
        return None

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

    def inner_splits(
        self, samples: Samples, split: Split, groups: Array | None, seed: int, learns: bool
    ) -> list[Split]:
        """Split a training set again, for tuning and for any threshold.

        Parameters
        ----------
        samples, split
        groups : (n_samples,) or None
            A group must stay on one side.
        seed
            Shuffles the samples.
        learns
            Whether any of the method's representations is fitted.

        Returns
        -------
        list of Split
            By default, one that tests on each of the `inner_folds` of the reference samples.
        """
        rows = split.reference
        row_groups = None if groups is None else groups[rows]
        folds = self.inner_folds(samples.target[rows], row_groups, seed)
        return [split.holding_out(rows[fold]) for fold in folds]

    def held_out_loss(
        self, answers: Sequence[Any], samples: Samples, splits: Sequence[Split]
    ) -> float:
        """Return what tuning minimises.

        Parameters
        ----------
        answers
            The head's answer on each of `splits`.
        samples, splits

        Returns
        -------
        float
            By default the `loss`, summed over all held-out samples.
        """
        truths = (samples.target[split.test] for split in splits)
        folds = zip(truths, answers, strict=True)
        return sum(len(truth) * self.loss(truth, answer.predicted) for truth, answer in folds)

    def threshold(self, held_out: Iterable[Any], split: Split) -> float:
        """Choose the score above which the test accepts, for a task that has such a threshold.

        Parameters
        ----------
        held_out
            The tuned method's answers on the `inner_splits`. They are computed only if read.
        split

        Returns
        -------
        float
            For `Prediction.threshold`. By default NaN.
        """
        return float("nan")

    def operating_metrics(
        self, false_accept: float, experiment: "Experiment"
    ) -> tuple[AnyMeasure, ...]:
        """Return the metrics that ``--false-accept`` adds, which get a table of their own.

        Parameters
        ----------
        false_accept
            Between 0 and 1.
        experiment

        Returns
        -------
        tuple
            They find the `operating_threshold` under that name in `Prediction.diagnostics`.

        Raises
        ------
        InputError
            If the task has no operating point, or the data is too small for this one.
        """
        raise InputError(
            f"--false-accept sets a threshold for pairs, and the task here is {self.name}. Add "
            "--task verification, or leave it out."
        )

    def operating_threshold(self, held_out: Iterable[Any], false_accept: float) -> float:
        """Choose the threshold for ``--false-accept``, in a task with `operating_metrics`.

        Parameters
        ----------
        held_out
            As for `threshold`.
        false_accept

        Returns
        -------
        float
        """
        raise NotImplementedError

    def check_side(self, samples: Samples, rows: IntArray, pairs: Pairs | None) -> None:
        """Raise `InputError` if one side of a split can't be trained or tested on.

        Parameters
        ----------
        samples
        rows, pairs
            The side's samples, and any list of its pairs.

        Raises
        ------
        InputError
            With words that can follow "The test side of split 1".
        """

    def record(self, answer: Any, samples: Samples, split: Split) -> Prediction:
        """Reduce the head's answer to the columns that metrics read and a run stores.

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

    def read_predictions(self, path: Path, samples: Samples) -> Array | None:
        """Read a file or folder of ``--predictions``, whose row is then scored without training.

        For each split, `record` gets an `Answer` whose `predicted` holds the test samples' entries.
        `facebench.datasets.read_predictions` and `find_samples` help to read and to match paths.

        Parameters
        ----------
        path, samples

        Returns
        -------
        (n_samples, ...) or None
            Text, floats or objects. An entry that is "", NaN or None is a failure to acquire.
            None stands for the usual reading: a table of `path` and the `outputs`, which are text
            if the target is.

        Raises
        ------
        InputError
            With the first lines at fault.
        """
        return None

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
