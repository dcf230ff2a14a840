"""Columns from the paths of files."""

import re
from collections.abc import Sequence
from itertools import product
from pathlib import PurePosixPath

import numpy as np
import parse

from facebench import InputError
from facebench.base import BoolArray, log
from facebench.io import Column
from facebench.tasks import Pose

_Row = dict[str, object]

_LARGEST_ANGLE = 180
_UNTYPED_FIELD = re.compile(r"(?<!\{)\{([^\W\d][\w-]*)?\}")


class Pattern:
    """A template such as "{age}_{sex}_{}", in the syntax of the library parse.

    One with a slash describes a file's whole relative path, and any other its name. A named field
    stays within one folder's or file's name, and one at the end leaves the extension out.

    A field takes as little as it can, so "{label}_{}" would make one person of all who share a
    first name. The paths are therefore read again, with fields that take all the words they can,
    and both readings must group them alike.
    """

    def __init__(self, template: str) -> None:
        self.template = template
        plain = template.replace("\\", "/").removeprefix("./")
        self._whole_path = "/" in plain
        self._ends_in_field = plain.endswith("}")
        try:
            self._parser, self._greedy = _compiled(plain), _compiled(plain, r"[^/\d]+|")
        except (ValueError, KeyError, NotImplementedError, re.error) as error:
            raise InputError(f"The pattern '{template}' can't be read: {error}.") from None
        if not self._parser.named_fields:
            raise InputError(
                f"The pattern '{template}' names no column. Put names in braces, as in "
                "'{age}_{sex}_{}'."
            )

    def read(self, source: str, names: Sequence[str]) -> tuple[BoolArray, dict[str, Column]]:
        """Tell which paths match, and return the columns of those, or raise `InputError`."""
        if not names:
            raise InputError(f"{source} holds no pictures or clips.")
        results = [self._fields(self._parser, name) for name in names]
        rows = [row for row in results if row is not None]
        if not rows:
            raise InputError(
                f"The pattern '{self.template}' matches none of the {len(names):,} files of "
                f"{source}, such as {names[0]}. It must describe the whole name or, with slashes, "
                "the whole path. {} matches anything."
            )
        columns = {name: Column.of_text([str(row[name]) for row in rows]) for name in rows[0]}
        matched = [name for name, row in zip(names, results, strict=True) if row is not None]
        self._refuse_ambiguous(source, matched, rows)
        fields = ", ".join(f"{name} {value}" for name, value in rows[0].items())
        log.debug(f"The pattern reads {matched[0]} as {fields}.")
        for name in (name for name in columns if name.casefold() in Pose.target_columns):
            if (far := np.flatnonzero(np.abs(columns[name].numbers) > _LARGEST_ANGLE)).size:
                raise InputError(
                    f"In {source}, the {name} of {matched[far[0]]} isn't within ±{_LARGEST_ANGLE} "
                    "degrees. If it is not an angle, rename the field."
                )
        return np.array([row is not None for row in results]), columns

    def _refuse_ambiguous(self, source: str, paths: Sequence[str], rows: Sequence[_Row]) -> None:
        others = [self._fields(self._greedy, path) or {} for path in paths]
        for name, (reading, other) in product(rows[0], [(rows, others), (others, rows)]):
            first_with: dict[object, int] = {}
            for b, row in enumerate(reading):
                a = first_with.setdefault(row[name], b)
                if other[a][name] != other[b][name]:
                    raise InputError(
                        f"The pattern '{self.template}' is ambiguous: in {source}, {paths[a]} and "
                        f"{paths[b]} may both have the {name} '{row[name]}', or else "
                        f"'{other[a][name]}' and '{other[b][name]}'. Say what a field holds: "
                        "'{label}_{:d}' takes all before a last number, and '{label:l}_{}' only "
                        "the first word."
                    )

    def _fields(self, parser: parse.Parser, path: str) -> _Row | None:
        text = path if self._whole_path else path.rpartition("/")[2]
        suffix = PurePosixPath(text).suffix if self._ends_in_field else ""
        # The end of a folder's name such as "yaw_1.5" is no extension.
        stem = text.removesuffix(suffix) if suffix[1:2].isalpha() else text
        result = parser.parse(stem) or parser.parse(text)
        return None if result is None else dict(result.named)


def _typed(field: re.Match[str]) -> str:
    return f"{{{field[1]}:Name}}" if field[1] else "{:Any}"


def _compiled(template: str, preferred: str = "") -> parse.Parser:
    """Compile a template, whose fields without a type try the regular expression `preferred`."""
    types = {
        "Name": f"(?:{preferred}[^/]+?)",
        "Any": f"(?:{preferred}.+?)",
        "l": r"[^\W\d_]+",  # parse's own letters are ASCII
    }
    parser = parse.compile(
        _UNTYPED_FIELD.sub(_typed, template),
        {name: parse.with_pattern(pattern)(lambda text: text) for name, pattern in types.items()},
    )
    parser.parse("")  # which compiles the expression
    return parser
