"""Citations, which parts declare and runs keep."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Citation:
    """A work to cite. `bibtex` is its whole entry."""

    text: str
    """The reference as plain text."""
    bibtex: str
