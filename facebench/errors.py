"""The errors that a user can fix, which the command line prints without a traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches

_MOST_LISTED = 10


@dataclass(frozen=True)
class Failure:
    """Why a method has no result."""

    cause: str
    timed_out: bool = False

    @property
    def status(self) -> str:
        """The failure in words, as in the `status` column and in pinned reports."""
        return f"{'timed out' if self.timed_out else 'failed'}: {self.cause}"

    @classmethod
    def from_stored(cls, status: str) -> "Failure":
        """Read the `status` that a pinned report or an old run holds."""
        if status.startswith("timed out"):
            return cls(status.removeprefix("timed out: "), timed_out=True)
        return cls(status.removeprefix("failed: "))


class InputError(ValueError):
    """Bad usage or input. The message names the thing, the cause and the way out."""


class ParameterError(InputError):
    """A parameter's value that can't work, at all or on this data."""


class UnknownNameError(InputError):
    """A name that isn't registered or known."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class PluginError(InputError):
    """A plugin's own code raised, outside the steps whose failure marks a row."""


class MethodError(RuntimeError):
    """The one method that was asked for failed."""


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Wrap any unexpected error in the block as a `PluginError` that names the plugin's code."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"{culprit} failed: {describe_error(error)}") from error


def unknown_name(what: str, name: str, known: Iterable[str], remark: str = "") -> InputError:
    """Build the error for a name that isn't among `known`.

    It suggests the nearest three at most, and lists all the names only if they are few.
    """
    by_folded = {known_name.casefold(): known_name for known_name in sorted(known)}

    def nearest(cutoff: float) -> list[str]:
        return [
            by_folded[near] for near in get_close_matches(name.casefold(), by_folded, 3, cutoff)
        ]

    likely = nearest(0.5)
    sentences = [f"There is no {what} '{name}'."]
    if likely:
        sentences.append(f"Did you mean '{likely[0]}'?")
    if len(by_folded) <= _MOST_LISTED:
        sentences.append(f"The choices are: {', '.join(by_folded.values()) or 'none'}.")
    elif others := likely[1:] if likely else nearest(0):
        sentences.append(f"{'Also near' if likely else 'The nearest are'}: {', '.join(others)}.")
    return UnknownNameError(" ".join(sentences) + remark, name)


def describe_error(error: BaseException) -> str:
    """Format an exception on one line, with its type unless it is an `InputError`."""
    text = " ".join(str(error).split())
    if isinstance(error, InputError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def listed(items: Sequence[str]) -> str:
    """Join items with commas, for a message.

    Parameters
    ----------
    items
        Those past the first ten are only counted.

    Returns
    -------
    str
        Such as "a, b, c", or ending in "and 5 more".
    """
    more = f" and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(map(str, items[:_MOST_LISTED])) + more
