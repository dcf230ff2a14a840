"""Keeping the folders of the author's machine out of what is made for sharing."""

import operator
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from itertools import filterfalse
from pathlib import PureWindowsPath
from typing import Any, TypeVar, cast

import numpy as np

from facebench.base.kinds import Array
from facebench.errors import InputError
from facebench.results.analysis import Analysis
from facebench.results.run import Run

T = TypeVar("T")

_NOT_SHOWN = ("options", "picture_folder", "copies", "decisions")
"""The fields of a run that lead to its files. Of these, only the page's command shows anything."""

# A run may come from another system, so these know the paths of both Windows and POSIX.
_ROOT = r"(?:/|[A-Za-z]:[\\/]+|\\\\+(?=\w))"
_PATH_START = r"(?<![\w./\\~<)\]}*])"
_FOLDERS = r"""(?:[^\s/\\<>"']+[\\/]+)"""
_QUOTED_FOLDERS = rf"""(?<!\w)(['"]){_ROOT}(?:(?!\1).)+[\\/]"""


class PathShortener:
    """Cuts each absolute path down to its file's name, in runs and in text about them.

    The files that the runs were given keep as many folders as tell them apart, so that two methods
    never get one name. Paths in errors and notes are recognised by their form.
    """

    def __init__(self, runs: Iterable[Run]) -> None:
        paths = {path for run in runs for path in _named_paths(run)}
        self._short_names = {path: _distinct_ending(path, paths) for path in paths}
        self._named_path = re.compile(rf"{_PATH_START}{_any_of(paths)}(?![\w-]|\.\w)")
        # A folder with a space in its name can be told from the words after it only if it is known.
        known_folders = {
            path[: separator.end()]
            for path in (*paths, os.path.expanduser("~") + os.sep)  # noqa: PTH111 (never raises)
            for separator in re.finditer(r"(?<=[^\\/:])[\\/]", path)
        }
        self._folders = re.compile(
            rf"{_PATH_START}(?:{_any_of(known_folders)}|{_ROOT}{_FOLDERS}){_FOLDERS}*"
        )

    def for_display(self, analysis: Analysis) -> Analysis:
        """Shorten the paths that a run's outputs show. With none, its statistics are reused."""
        run = analysis.run
        texts = {field.name: getattr(run, field.name) for field in fields(run)}
        for name in _NOT_SHOWN:
            del texts[name]
        changes = {name: self.shorten(value) for name, value in texts.items()}
        changes["names"] = _without_folders(run.names)
        columns = {name: _without_common_folder(values) for name, values in run.columns.items()}
        if _identical(changes.values(), texts.values()) and _identical(
            columns.values(), run.columns.values()
        ):
            return analysis
        changes |= {"columns": columns, "options": self.shorten(run.options)}
        return Analysis(replace(run, **changes))

    def shorten(self, value: T) -> T:
        """Shorten the paths in a text, or at any depth of tuples, mappings and dataclasses.

        A value without any is returned as it is.
        """
        return cast(T, self._shorten(value))

    def _shorten(self, value: Any) -> Any:
        if isinstance(value, str):
            text = self._named_path.sub(lambda path: self._short_names[path[0]], value)
            text = self._folders.sub("", re.sub(_QUOTED_FOLDERS, r"\1", text))
            return value if text == value else text
        if type(value) is tuple:
            items = tuple(map(self._shorten, value))
            return value if _identical(items, value) else items
        if isinstance(value, Mapping):
            pairs = tuple(value.items())
            shortened = self._shorten(pairs)
            return value if shortened is pairs else dict(shortened)
        if is_dataclass(value) and not isinstance(value, type):
            before = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
            after = self._shorten(before)
            return value if after is before else replace(value, **after)
        return value


def _identical(first: Iterable[object], second: Iterable[object]) -> bool:
    return all(map(operator.is_, first, second))


def _is_absolute(value: object) -> bool:
    return isinstance(value, str) and re.match(rf"{_ROOT}[^\\/]", value) is not None


def _named_paths(run: Run) -> Iterator[str]:
    """Yield the absolute paths of a run's inputs, and those that are values of parameters."""
    # This imports scikit-learn, which printing a run's tables doesn't otherwise need.
    from facebench.evaluation.selection import is_object, read_rows

    options = run.options
    values: list[object] = [options.data, run.picture_folder, *options.plugins]
    values += [path for files in options.imports.values() for path in files.values()]
    for row in run.rows:
        values += row.pinned.values()
    specs = []
    for method in filterfalse(is_object, (*options.methods, *options.add)):
        with suppress(InputError):  # a stored run is shown whatever text it holds
            specs += read_rows(method)
    by_row = (*(spec.pins for spec in specs), *(row.candidates for row in run.rows))
    for parameters in (options.set, options.tune, *by_row):
        for candidates in parameters.values():
            values += candidates
    return (str(value) for value in values if _is_absolute(value))


def _distinct_ending(path: str, paths: Iterable[str]) -> str:
    """Return the shortest ending of a path that no other path has."""
    parts = PureWindowsPath(path).parts
    others = {PureWindowsPath(other).parts for other in paths} - {parts}
    length = 1
    while any(other[-length:] == parts[-length:] for other in others):
        length += 1
    return "/".join(parts[-length:]).lstrip("\\/")


def _absolute_paths(values: Array) -> list[str]:
    # The first characters rule out most columns, which may have a million rows.
    if values.dtype.kind != "U" or not any(map(_is_absolute, np.unique(values.astype("U5")))):
        return []
    return list(filter(_is_absolute, values.tolist()))


def _without_common_folder(values: Array) -> Array:
    """Take from a column's absolute paths the folder that they share, which keeps them distinct."""
    # commonpath would know only this system's separator.
    prefix = os.path.commonprefix(_absolute_paths(values))  # noqa: RUF071
    folder = re.sub(r"[^\\/]*$", "", prefix)
    if not _is_absolute(folder):
        return values
    return np.array([text.removeprefix(folder) for text in values.tolist()])


def _without_folders(names: Array) -> Array:
    """Drop the samples' common folder or, if they share none, all but each one's last folder."""
    if not _absolute_paths(names):
        return names
    return np.array(
        [
            "/".join(PureWindowsPath(name).parts[1:][-2:]) if _is_absolute(name) else name
            for name in _without_common_folder(names).tolist()
        ]
    )


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern for the longest of these texts that matches. With none, nothing does."""
    return f"(?:{'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})"
