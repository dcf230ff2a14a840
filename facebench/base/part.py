"""What every plugin has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from facebench.base.citation import Citation
from facebench.base.kinds import Array, Value


@dataclass(frozen=True, kw_only=True)
class DataOrigin(ABC):
    """Published data or weights. `facebench.DataSet` finds and downloads a protocol's data."""

    name: str
    """Its folder within the data folder."""
    title: str
    """Its name in messages and listings."""
    terms: str
    """The licence or conditions of use."""
    citation: Citation
    url: str | None = None
    """Of a zip or tar file, if anyone may download it."""
    mirrors: tuple[str, ...] = ()
    """Other addresses of the same file, which are tried in turn if `url` fails."""
    source: str = "its makers"
    """Where to ask for a set that has no `url`."""
    trained_on: str = ""
    """For weights, their training data."""

    @abstractmethod
    def find(self) -> Path | None:
        """Look for the set on this machine, without downloading.

        Returns
        -------
        Path or None
            Its root folder, or None if it is absent.
        """

    @abstractmethod
    def fetch(self) -> Path:
        """Find the set, and download it if it is absent.

        Returns
        -------
        Path
            Its root folder.
        """


class Part(BaseEstimator):  # type: ignore[misc]
    """A named, parameterised piece of a comparison.

    As in scikit-learn, ``__init__`` stores its arguments and nothing else, and learned state ends
    in an underscore. The arguments' annotations say what ``--set`` accepts, limits included, as in
    ``order: Annotated[int, Ge(1)]``. The core fills two arguments that are left as None:
    ``random_state`` with the seed, and ``target_type`` with the task's `TargetType`. The
    docstring is what ``facebench describe`` shows, and its first line what ``list`` shows.
    """

    name: ClassVar[str]
    """What users type. Lower case, digits and hyphens."""

    role: ClassVar[str] = ""
    """For a base class that a task adds to its `Task.roles`: what its parts are called."""

    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {}
    """For each parameter that is tuned, the values to choose among."""

    citations: ClassVar[tuple[Citation, ...]] = ()
    """The works that reports cite for it."""

    weight_files: ClassVar[tuple[DataOrigin, ...]] = ()
    """The published files of weights that it reads, which ``facebench data`` lists."""

    trained_on: ClassVar[str] = ""
    """For a pretrained part, its training data. Its rows say so: test people may be in it."""

    suggested: ClassVar[Mapping[str, str]] = {}
    """For a pretrained part, by task: its chain in the default table for a user's own pictures."""

    reads_pictures: ClassVar[bool] = False
    """For a part of a task's own role: whether it needs pictures even after ``--embeddings``."""

    in_grid: ClassVar[bool] = True
    """False for a piece of a `Recipe` that is of no use in other chains, unless it is named."""

    stored_defaults: ClassVar[Mapping[str, Value]] = {}
    """For each parameter that was added later, the value for stored parts that lack it."""

    threaded: ClassVar[bool] = False
    """Whether its heavy work uses ``joblib.Parallel(prefer="threads")``, and so any idle cores."""

    def check(self) -> None:
        """Raise `ParameterError` for parameters that the annotations allow, but that can't work."""

    def fingerprint(self) -> str:
        """Identify all that the part reads besides its parameters and code, such as its weights.

        Without this, the cache reuses a plugin's step only if its output on a few samples is
        unchanged. Defining it lets the cache also keep the steps that can't be probed so, such as
        a classifier's.

        Returns
        -------
        str
            A digest for cache keys and stored models. Empty if it reads nothing.
        """
        return ""

    def megabytes(self) -> float:
        """Give the size of its pretrained weights, which a comparison shows beside the scores.

        Returns
        -------
        float
            In millions of bytes. 0 if it has no such weights, and NaN if their size is unknown.
        """
        return np.nan if self.trained_on else 0.0

    def export(self) -> dict[str, Array]:
        """Export the learned state, for a stored model.

        The default handles learned attributes that are arrays, numbers or text. A part with
        other state overrides both this and `restore`.

        Returns
        -------
        dict
            Arrays by attribute name.
        """
        learned = (name for name in vars(self) if name.endswith("_") and not name.startswith("_"))
        return {name: np.asarray(getattr(self, name)) for name in learned}

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        """Restore the learned state.

        Parameters
        ----------
        arrays
            The output of `export`.
        """
        for name, array in arrays.items():
            setattr(self, name, array.item() if array.ndim == 0 else array)
        return self
