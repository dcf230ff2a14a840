"""A method: a pipeline of parts, from samples to predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

from facebench._reprs import short_repr
from facebench.base.classifier import Classifier, NoClassifier
from facebench.base.context import Context
from facebench.base.kernel import Kernel
from facebench.base.kinds import IntArray, Kind, Value
from facebench.base.part import Part
from facebench.base.representation import Augmenter, Embedding, Representation
from facebench.base.samples import Samples
from facebench.base.views import View, ViewKey

WeightedKernels: TypeAlias = Sequence[tuple[Kernel, float]]
"""Each branch's kernel and weight. Empty where the head's input needs no kernel."""


@short_repr
@dataclass(frozen=True)
class Branch:
    """Representations in turn, then a kernel unless the classifier takes vectors."""

    representations: tuple[Representation, ...]
    kernel: Kernel | None = None
    weight: float = 1.0
    """Its relative weight in the mean of the branches' Gram matrices."""

    @property
    def view(self) -> ViewKey:
        """The input that its first representation requests."""
        first = next(iter(self.representations), None)
        if isinstance(first, Embedding):
            return first.name
        return first.view if first and isinstance(first.view, View) else None


@short_repr
@dataclass(frozen=True)
class Method:
    """An optional augmenter, branches whose Gram matrices are averaged, and a classifier."""

    name: str
    """What its rows are called."""
    branches: tuple[Branch, ...]
    classifier: Classifier = field(default_factory=NoClassifier)
    """There is none if the task supplies another head, as verification does."""
    augmenter: Augmenter | None = None

    candidates: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    """Replaces the parts' own candidates, by "part.parameter". One value pins a parameter.

    Parts of one name share a tuned value. An empty sequence leaves each part as it was built.
    """

    recipe: "Recipe | None" = None
    """The recipe that built it. The core sets this."""

    head_parts: tuple[Part, ...] = ()
    """Parts of other roles, which only the task's head reads: a detector and a tracker, say."""

    repeats_predictions: bool = False
    """Whether it trains nothing, and answers from `Samples.predictions`. The core sets this."""

    @property
    def has_classifier(self) -> bool:
        """Whether it ends in a classifier."""
        return not isinstance(self.classifier, NoClassifier)

    @property
    def views(self) -> list[ViewKey]:
        """What the branches read, each once."""
        return list(dict.fromkeys(branch.view for branch in self.branches))

    @property
    def kernels(self) -> WeightedKernels:
        """Each branch's kernel, if it has one, with its weight."""
        return [(branch.kernel, branch.weight) for branch in self.branches if branch.kernel]

    @property
    def is_definite(self) -> bool:
        """Whether the mean of its kernels is known to be positive semi-definite."""
        return all(kernel.definite and weight >= 0 for kernel, weight in self.kernels)

    def context_of(self, samples: Samples, rows: IntArray) -> Context | None:
        """Select the poses and clips of some samples, if the classifier needs them.

        Parameters
        ----------
        samples
        rows : (n_selected,)

        Returns
        -------
        Context or None
        """
        return samples.context[rows] if samples.context and self.classifier.needs_context else None

    def parts(self) -> Iterator[Part]:
        """Iterate over the parts.

        Yields
        ------
        Part
            The augmenter, each branch's representations and kernel, then the head's parts.
        """
        if self.augmenter:
            yield self.augmenter
        for branch in self.branches:
            yield from branch.representations
            if branch.kernel:
                yield branch.kernel
        if self.has_classifier:
            yield self.classifier
        yield from self.head_parts


class Recipe(Part):
    """A whole method under one name, which is the only way to name one with several branches."""

    tasks: ClassVar[tuple[str, ...]] = ("identity", "pose")
    """The tasks that it supports, as for a `Classifier`."""

    def build(self, task: str, kind: Kind) -> Method:
        """Build the method, or raise `InputError`.

        Parameters
        ----------
        task
            One of `tasks`.
        kind
            Of the samples, such as "pictures" or "clips".

        Returns
        -------
        Method
            With unfitted parts.
        """
        raise NotImplementedError
