"""Splitters: how a task divides a user's own samples into training and test."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from facebench._reprs import short_repr
from facebench.base.kinds import Array, IntArray, TextArray
from facebench.base.protocol import Request
from facebench.base.samples import Samples, Setting


@short_repr
@dataclass(frozen=True, kw_only=True)
class Splitter(ABC):
    """Splits one set of samples. Every array has one entry per sample."""

    samples: Samples
    """Their data is empty if no picture has been decoded."""
    strata: Array | None
    """From `Task.strata`."""
    people: TextArray | None
    """Who is shown, if that is known and the task `tests_new_people`."""
    groups: Array | None
    """The user's groups, such as sessions."""
    near_copies: IntArray | None
    """A number that only near copies share. None if there are none."""

    may_part_copies: ClassVar[bool] = False
    """Whether a class with too little else may have near copies on both sides, with a warning."""

    @abstractmethod
    def duplicate_groups(self) -> IntArray | None:
        """Group the samples that count as one, for `Samples.duplicate_groups`.

        Returns
        -------
        (n_samples,) or None
            None if there are no such samples.
        """

    @abstractmethod
    def whole_groups(self) -> IntArray | None:
        """Group the samples that drawn splits and inner folds keep on one side.

        Returns
        -------
        (n_samples,) or None
            None if each sample stands alone.
        """

    @abstractmethod
    def draw(self, size: float, request: Request) -> Setting:
        """Draw the splits of one training size, or raise `InputError`.

        Parameters
        ----------
        size
            A value of ``--train``.
        request
            Provides the seed and the number of splits, which is never None.

        Returns
        -------
        Setting
            With the `whole_groups` as its groups.
        """
