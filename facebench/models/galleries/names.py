"""The names of enrolled people."""

import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from facebench.errors import InputError
from facebench.models.strangers import UNKNOWN

_JOINERS = "\u200c\u200d"
"""They print nothing, but belong to the spelling of Persian and Indic names."""


def normalised(name: str) -> str:
    """Return a name as a gallery stores it."""
    return unicodedata.normalize("NFC", name.strip())


def checked(name: str) -> str:
    """Return a name as a gallery stores it, or raise `InputError` if nobody can have it."""
    name = normalised(name)
    hidden = [c for c in name if not (c.isprintable() or c in _JOINERS or _is_space(c))]
    if hidden:
        cause = f"it holds the unprintable character {hidden[0]!a}"
    elif not _folded(name):
        cause = "it is blank"
    elif _folded(name) == UNKNOWN:
        cause = f"strangers are called {UNKNOWN}"
    else:
        return name
    raise InputError(f"{name!r} can't be a person's name, since {cause}. Choose another.")


def check_spelling(names: Iterable[str], enrolled: Sequence[str]) -> None:
    """Raise `InputError` for a new name that would split a person in two."""
    known, spellings = set(enrolled), {_folded(name): name for name in enrolled}
    for name in names:
        if name not in known and (other := spellings.setdefault(_folded(name), name)) != name:
            raise InputError(
                f"'{name}' is nearly '{other}', so the gallery is unchanged. If they are one "
                f"person, write '{other}'. Give anyone else a name that differs more."
            )


def closest(name: str, enrolled: Sequence[str]) -> str | None:
    """Return the enrolled name that a misspelt one probably means."""
    spellings = {_folded(one): one for one in enrolled}
    return next((spellings[near] for near in get_close_matches(_folded(name), spellings, 1)), None)


def _is_space(character: str) -> bool:
    return unicodedata.category(character) == "Zs"


def _folded(name: str) -> str:
    """Remove the differences of letter case, width, spacing and joining."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return " ".join("".join(c for c in plain if c not in _JOINERS).split())
