"""The errors that a user can fix, which the command line prints without a traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches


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
    """Build the error for a name that isn't among `known`, suggesting the nearest."""
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    message = f"There is no {what} '{name}'.{hint} Known: {', '.join(names) or 'none'}.{remark}"
    return UnknownNameError(message, name)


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
    more = f" and {len(items) - 10} more" if len(items) > 10 else ""
    return ", ".join(map(str, items[:10])) + more
