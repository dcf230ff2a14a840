"""The rows that the user asks for: how they are written, and how a run records them."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from facebench.errors import InputError
from facebench.evaluation.options import several
from facebench.pipeline.chains import MethodLike, method_name
from facebench.pipeline.estimator_records import estimator_from_json, estimator_to_json
from facebench.pipeline.parameters import Pins, is_for_protocol, read_assignments
from facebench.results.run import Options

Methods: TypeAlias = Sequence[MethodLike] | Mapping[str, MethodLike]
"""Methods, by name if they are to have names of the user's choice."""

_NAME = r"[^=\[\s](?:[^=\[]*[^=\[\s])?"
_ROW = re.compile(rf"(?:({_NAME})\s*=)?(([^=\[\]]*)(?:\[(.*)\])?)", re.DOTALL)
_ASSIGNMENT = re.compile(r'(?:"[^"]*"|[^,]|,(?!\s*[\w.-]+\s*=))+')
"""Ends at a comma that is outside quotes and before the next key. Other commas part its values."""


@dataclass(frozen=True)
class RowSpec:
    """A row as the user asks for it: ``NAME=CHAIN [part.parameter=value, ...]``."""

    method: MethodLike
    """A chain or, in Python, an object."""
    name: str = ""
    """What the row is called, in place of its chain and its parameters."""
    pins: Pins = field(default_factory=dict)
    """Its own parameters, which override ``--set`` and ``--tune``."""
    text: str = ""
    """The chain and the parameters as the user wrote them, for a run's record."""

    @classmethod
    def read(cls, written: MethodLike, name: str = "") -> Self:
        """Parse a row's text, or wrap an object. A `name` replaces that in the text."""
        if not isinstance(written, str):
            return cls(written, name)
        if not (match := _ROW.fullmatch(written.strip())):
            raise InputError(
                f"The method '{written}' should read NAME=CHAIN [PART.PARAMETER=VALUE, ...], where "
                "the name and the brackets are optional."
            )
        written_name, text, chain, brackets = match.groups("")
        assignments = _ASSIGNMENT.findall(brackets)
        pins = read_assignments(assignments, f"In '{written}', the parameter")
        return cls(chain.strip(), name or written_name, pins, text.strip())

    @property
    def is_plain_chain(self) -> bool:
        """Whether it is a chain without a name of its own."""
        return isinstance(self.method, str) and not self.name

    def resolved_in(self, recorded: Options, overridden: Collection[str] = ()) -> "RowSpec":
        """Look up the name of a stored run's row. The `overridden` keys lose their values."""
        for entry in (*recorded.methods, *recorded.add):
            with suppress(InputError):  # an object that can't be rebuilt
                if (row := rebuilt(entry, recorded)).name and row.name == self.method:
                    pins = {key: row.pins[key] for key in row.pins if key not in overridden}
                    return RowSpec(row.method, self.name or row.name, {**pins, **self.pins})
        return self


@dataclass(frozen=True)
class Selection:
    """The rows that replace the protocol's tables, and those that are added to them."""

    methods: Sequence[RowSpec] = ()
    add: Sequence[RowSpec] = ()
    baseline: bool = True
    """Whether to add the trivial method, for a task that has one."""
    recorded: Collection[str] | None = None
    """The methods of a run that is repeated, which no plugin installed since then may displace."""

    @classmethod
    def of(cls, options: Options) -> Self:
        """Rebuild what `as_options` recorded, or raise `InputError` for an object that it lacks."""
        return cls(
            [rebuilt(entry, options) for entry in options.methods],
            [rebuilt(entry, options) for entry in options.add],
        )

    def as_options(self) -> dict[str, Any]:
        """Return `Options` fields. A row that no text can stand for becomes ``<name>``."""
        fields: dict[str, Any] = {"methods": [], "add": [], "objects": {}}
        names: list[str] = []
        for option, rows in (("methods", self.methods), ("add", self.add)):
            for row in rows:
                names.append(name := unused_name(row.name or method_name(row.method), names))
                if row.is_plain_chain:
                    fields[option].append(row.text)
                elif row.text and re.fullmatch(_NAME, name):
                    fields[option].append(f"{name}={row.text}")
                else:
                    fields[option].append(f"<{name}>")
                    with suppress(InputError):
                        record = estimator_to_json(row.text or row.method)
                        fields["objects"][f"<{name}>"] = json.dumps(record)
        return fields

    def protocol_pins(self) -> Pins:
        """Gather the rows' values for the protocol, which a sweep of it puts in their names."""
        pins: dict[str, tuple[Any, ...]] = {}
        rows = (*self.methods, *self.add)
        for key in (key for row in rows for key in filter(is_for_protocol, row.pins)):
            if not (self.methods and all(key in row.pins for row in rows)):
                raise InputError(f"{key} holds for every row of a table. Give it with --set.")
            pins[key] = tuple(value for row in rows for value in row.pins[key])
        return pins


def read_rows(methods: Methods | MethodLike) -> list[RowSpec]:
    """Parse one method, or several."""
    if isinstance(methods, Mapping):
        return [RowSpec.read(method, str(name)) for name, method in methods.items()]
    return list(map(RowSpec.read, several(methods)))


def is_object(entry: str) -> bool:
    """Return whether an entry of `Options.methods` or `Options.add` stands for an object."""
    return entry.startswith("<") and entry.endswith(">")


def unused_name(name: str, taken: Collection[str]) -> str:
    """Tell apart objects that go by one name, such as two SVCs."""
    numbered = (f"{name} ({number})" for number in range(2, len(taken) + 2))
    return name if name not in taken else next(n for n in numbered if n not in taken)


def rebuilt(entry: str, options: Options) -> RowSpec:
    """Read an entry of `Options.methods` or `Options.add`, or raise `InputError`."""
    if entry in options.objects:
        return RowSpec.read(estimator_from_json(json.loads(options.objects[entry])), entry[1:-1])
    if is_object(entry):
        raise InputError(
            f"{entry[1:-1]} was made of objects in Python, of which only scikit-learn's own "
            "estimators can be rebuilt"
        )
    return RowSpec.read(entry)
