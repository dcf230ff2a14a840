"""Identifying files and data sets by their content."""

import hashlib
import os
from collections.abc import Iterable
from numbers import Real
from pathlib import Path

_FINGERPRINT_LENGTH = 16


def file_digest(path: str | os.PathLike[str]) -> str:
    """Hash a file's content.

    Parameters
    ----------
    path

    Returns
    -------
    str
        The SHA-256 in hexadecimal. Empty if the file can't be read, which its reader then reports.
    """
    try:
        with Path(path).open("rb", buffering=0) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def fingerprint(digests: Iterable[str], *columns: Iterable[object]) -> str:
    """Identify a set of samples, whatever their files are called and in whatever order they come.

    Parameters
    ----------
    digests : (n_samples,)
        Of each sample's file.
    *columns : (n_samples,)
        What else each sample has, such as labels, poses and boxes. An entry is text, a number,
        None, or a sequence of these. 15 and 15.0 are the same.

    Returns
    -------
    str
        16 hexadecimal digits, for `Experiment.fingerprint`.
    """
    lines = sorted(_canonical_text(sample) for sample in zip(digests, *columns, strict=True))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:_FINGERPRINT_LENGTH]


def _canonical_text(value: object) -> str:
    if isinstance(value, str):
        return ascii(str(value))
    if isinstance(value, Iterable):
        return f"({','.join(map(_canonical_text, value))})"
    if isinstance(value, Real):
        return repr(float(value) + 0.0)  # the sum turns -0.0 into 0.0
    return str(value)
