"""The names of enrolled people."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from facebench.errors import InputError
from facebench.models.thresholds import UNKNOWN

_JOINERS = "\u200c\u200d"
"""They print nothing, but belong to the spelling of Persian and Indic names."""


def normalised_name(name: str) -> str:
    """Return a name as a gallery stores it."""
    return unicodedata.normalize("NFC", name.strip())


def checked_name(name: str) -> str:
    """Return a name as a gallery stores it, or raise `InputError` if nobody can have it."""
    name = normalised_name(name)
    unprintable = [character for character in name if not _is_allowed(character)]
    if unprintable:
        cause = f"it holds the unprintable character {unprintable[0]!a}"
    elif not _folded(name):
        cause = "it is blank"
    elif _folded(name) == UNKNOWN:
        cause = f"strangers are called {UNKNOWN}"
    else:
        return name
    raise InputError(f"{name!r} can't be a person's name, since {cause}. Choose another.")


def check_spelling(names: Iterable[str], enrolled: Sequence[str]) -> None:
    """Raise `InputError` for a new name that would split a person in two."""
    known_names = set(enrolled)
    spellings = {_folded(name): name for name in enrolled}
    for name in names:
        other = spellings.setdefault(_folded(name), name)
        if other != name and name not in known_names:
            raise InputError(
                f"'{name}' is almost the same as '{other}', so the gallery is unchanged. If they "
                f"are one person, write '{other}'. Give anyone else a name that differs more."
            )


def closest_name(name: str, enrolled: Sequence[str]) -> str | None:
    """Return the enrolled name that a misspelt one probably means."""
    spellings = {_folded(person): person for person in enrolled}
    nearest = get_close_matches(_folded(name), spellings, n=1)
    return spellings[nearest[0]] if nearest else None


def _is_allowed(character: str) -> bool:
    is_space = unicodedata.category(character) == "Zs"
    return character.isprintable() or is_space or character in _JOINERS


def _folded(name: str) -> str:
    """Remove the differences of letter case, width, spacing and joining."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(re.sub(f"[{_JOINERS}]", "", plain).split())
