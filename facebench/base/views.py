"""Views: the size and colour in which a representation needs its pictures."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeAlias

from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.errors import ParameterError

_LARGEST_SIDE = 1024


@dataclass(frozen=True, init=False)
class View:
    """A way to cut faces from their source pictures. Parts that ask for one view share it.

    Parameters
    ----------
    size : int or (height, width)
        In pixels. Without a template, every view shows the same region, stretched to this size.
    colour : bool
        Whether pictures are (height, width, 3) RGB, and not (height, width) grey.
    template : str
        The name of an `Aligner`, which rotates, scales and shifts each face onto its landmarks.
    """

    size: tuple[int, int]
    colour: bool
    template: str | None

    def __init__(
        self, size: int | tuple[int, int], colour: bool = False, template: str | None = None
    ) -> None:
        height, width = (size, size) if isinstance(size, int) else size
        if not 1 <= min(height, width) <= max(height, width) <= _LARGEST_SIDE:
            raise ParameterError(f"A view's sides are {size}; expected 1 to {_LARGEST_SIDE}.")
        object.__setattr__(self, "size", (height, width))
        object.__setattr__(self, "colour", colour)
        object.__setattr__(self, "template", template)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one picture."""
        return (*self.size, 3) if self.colour else self.size


ViewKey: TypeAlias = View | str | None
"""What a branch reads: a view, the name of an embedding, or None for the samples as they are."""


class SampleSource(ABC):
    """The pictures or clips that samples were cut from, for cutting other views of them."""

    @abstractmethod
    def cut(self, view: View) -> Array:
        """Cut every sample in a view.

        Parameters
        ----------
        view

        Returns
        -------
        (n_samples, ...), uint8
            Each has the view's shape. For clips, each is an object that holds such frames.
        """

    def notes(self) -> list[str]:
        """Return warnings about the views that were cut so far, such as failed alignments.

        Returns
        -------
        list of str
            Sentences to show with the scores.
        """
        return []

    def sides(self) -> FloatArray | None:
        """Return the size of each face in its original picture.

        Returns
        -------
        (n_samples,) or None
            The side of its box or, for a crop, of the picture, in pixels. None if it is unknown.
        """
        return None

    def take(self, rows: IntArray) -> "SampleSource":
        """Select samples.

        Parameters
        ----------
        rows : (n_selected,)
            Their indices.

        Returns
        -------
        SampleSource
            Of those samples, in that order.
        """
        return _SomeRows(self, rows)


@dataclass(frozen=True)
class _SomeRows(SampleSource):
    source: SampleSource
    rows: IntArray

    def cut(self, view: View) -> Array:
        return self.source.cut(view)[self.rows]

    def notes(self) -> list[str]:
        return self.source.notes()

    def sides(self) -> FloatArray | None:
        sides = self.source.sides()
        return None if sides is None else sides[self.rows]
