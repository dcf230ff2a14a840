"""The fitted form of a method, which `compare`, `fit`, `pipeline` and `suspects` all use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import clone

from facebench._archive import prefixed, under
from facebench.base.context import Context
from facebench.base.head import Head
from facebench.base.kinds import Array
from facebench.base.representation import Representation
from facebench.pipeline.fitted import fit_representations, transform

Steps = Sequence[Sequence[Representation]]
"""For each branch, its representations' steps in order."""


@dataclass(frozen=True)
class Labelled:
    """Samples to learn from."""

    inputs: Sequence[Array]
    """For each branch, what its first step takes."""
    y: Array
    context: Context | None = None


@dataclass(frozen=True)
class FittedMethod:
    """Fitted representations, and a fitted head."""

    steps: Steps
    head: Head

    @classmethod
    def fit(
        cls, steps: Steps, head: Head, training: Labelled, gallery: Labelled | None = None
    ) -> Self:
        """Fit copies of the steps on the training samples, and of the head on any gallery."""
        fitted_steps, features = [], []
        for branch_steps, X in zip(steps, training.inputs, strict=True):
            fitted, output = fit_representations(branch_steps, X, training.y)
            fitted_steps.append(fitted)
            features.append(output)
        reference = gallery or training
        if gallery:
            features = list(map(transform, fitted_steps, gallery.inputs))
        return cls(fitted_steps, clone(head).fit(features, reference.y, reference.context))

    def after(self, leading: Steps) -> Self:
        """Put steps that learn nothing, and whose output this was fitted on, before each branch."""
        steps = [[*first, *rest] for first, rest in zip(leading, self.steps, strict=True)]
        return type(self)(steps, self.head)

    def features(self, inputs: Sequence[Array]) -> list[Array]:
        """Apply each branch's steps to its input."""
        return list(map(transform, self.steps, inputs))

    def answer(self, inputs: Sequence[Array], query: Any = None) -> Any:
        """Return the head's answer for some samples."""
        return self.head.answer(self.features(inputs), query)

    def export(self) -> dict[str, Array]:
        """Return all that was learned, as named arrays."""
        arrays = self.head.export()
        for number, branch_steps in enumerate(self.steps):
            for place, step in enumerate(branch_steps):
                arrays |= prefixed(f"{number}/step{place}", step.export())
        return arrays

    @classmethod
    def restore(cls, steps: Steps, head: Head, arrays: Mapping[str, Array]) -> Self:
        """Give copies of the steps and of the head the state that `export` returned."""
        restored = [list(map(clone, branch_steps)) for branch_steps in steps]
        for number, branch_steps in enumerate(restored):
            for place, step in enumerate(branch_steps):
                step.restore(under(f"{number}/step{place}", arrays))
        return cls(restored, clone(head).restore(arrays))
