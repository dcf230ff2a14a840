"""Parameters as users give them: parsed, checked against annotations, and applied to parts."""

import inspect
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError
from sklearn.base import clone

from facebench.base.kinds import Value, spell
from facebench.base.method import Branch, Method
from facebench.base.part import Part
from facebench.errors import InputError, ParameterError, unknown_name

Assignments: TypeAlias = Mapping[str, object] | Iterable[str]
"""``{"part.parameter": value or values}``, or texts such as ``"part.parameter=1,2"``."""

Values: TypeAlias = Mapping[str, Value]
"""One value for each of some keys, which are written as a `ParameterKey` is."""

Candidates: TypeAlias = Mapping[str, tuple[Value, ...]]
"""Several values for each key."""

Pins: TypeAlias = Mapping[str, tuple[Any, ...]]
"""The values that a user gave each key, still unchecked. Several make a sweep."""

P = TypeVar("P", bound=Part)

_VALUE = re.compile(r'\s*"((?:[^"]|"")*)"\s*(?=,|\Z)|([^,]*[^,\s])')
"""One of a list's values. As in CSV, one in double quotes may hold commas."""


class ParameterKey(NamedTuple):
    """A parameter of the parts of one name. Users and stored runs write it "part.parameter"."""

    part: str
    parameter: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a key as it is written."""
        part, _, parameter = text.partition(".")
        return cls(part, parameter)

    def __str__(self) -> str:
        return f"{self.part}.{self.parameter}"


PROTOCOL = "protocol"
"""The name by which keys address the protocol, whatever its own."""


def is_for_protocol(key: str) -> bool:
    """Return whether a key addresses the protocol."""
    return ParameterKey.parse(key).part == PROTOCOL


def split_assignments(assignments: Assignments) -> list[tuple[str, list[Any]]]:
    """Return each key with its values, from a mapping or from texts such as "key=1,2"."""
    if isinstance(assignments, Mapping):
        return [(key, _listed(values)) for key, values in assignments.items()]
    texts = [assignments] if isinstance(assignments, str) else assignments
    halves = (text.partition("=") for text in texts)
    return [(key, _split_values(values)) for key, _, values in halves]


def _split_values(text: str) -> list[str]:
    return [plain.strip() or inner.replace('""', '"') for inner, plain in _VALUE.findall(text)]


def join_values(values: Iterable[Value]) -> str:
    """Write values so that ``--set`` reads the same ones, with their types."""
    texts = (repr(value) if isinstance(value, float) else spell(value) for value in values)
    return ",".join(map(quoted, texts))


def quoted(text: str) -> str:
    """Put a value in double quotes, unless it reads the same without them."""
    if '"' not in text and _split_values(text) == [text]:
        return text
    return '"' + text.replace('"', '""') + '"'


def read_assignments(assignments: Assignments, option: str) -> dict[str, tuple[Any, ...]]:
    """Parse a mapping or strings of assignments. The values are still unchecked."""
    read: dict[str, tuple[Any, ...]] = {}
    for written, values in split_assignments(assignments):
        key = written.strip()
        if "." not in key or not values:
            raise InputError(f"{option} '{key}' should read PART.PARAMETER=VALUE[,VALUE...].")
        read[key] = (*read.get(key, ()), *values)
    return read


def _listed(values: object) -> list[Any]:
    many = isinstance(values, Iterable) and not isinstance(values, str)
    items = list(values) if many else [values]  # type: ignore[call-overload]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def checked_values(part: Part, key: str, values: Iterable[Any]) -> tuple[Value, ...]:
    """Convert values for "part.parameter" to the parameter's type, or raise `ParameterError`."""
    owner, parameter = ParameterKey.parse(key)
    if parameter not in part.get_params():
        raise unknown_name(f"{owner} parameter", parameter, part.get_params())
    annotation = Any
    with suppress(NameError):  # an annotation that exists for type checkers only
        hints = get_type_hints(inspect.unwrap(type(part).__init__), include_extras=True)
        annotation = hints.get(parameter, Any)
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    adapter: TypeAdapter[Any] = TypeAdapter(annotation, config=config)
    return tuple(dict.fromkeys(_convert(adapter, key, value) for value in values))


def _convert(adapter: TypeAdapter[Any], key: str, value: Any) -> Value:
    converted: Value | Path
    if isinstance(value, str):
        with suppress(ValueError):
            literal = None if value.lower() == "none" else json.loads(value.lower())
            converted = adapter.validate_python(literal, strict=True)
            return literal if isinstance(converted, Path) else converted
    try:
        converted = adapter.validate_python(str(value) if isinstance(value, Path) else value)
    except ValidationError as error:
        causes = dict.fromkeys(e["msg"].removeprefix("Input should ") for e in error.errors())
        raise ParameterError(f"{key} can't be {value}: it should {', or '.join(causes)}.") from None
    return str(converted) if isinstance(converted, Path) else converted


def values_for(part: Part, values: Values) -> dict[str, Value]:
    """Pick the values that address a part, by the names of its parameters."""
    keys = map(ParameterKey.parse, values)
    return {key.parameter: values[str(key)] for key in keys if key.part == name_of(part)}


def configured(part: P, values: Values) -> P:
    """Return a fresh copy of a part, with those of the values that address it."""
    copy: P = clone(part).set_params(**values_for(part, values))
    return copy


def with_values(method: Method, values: Mapping[str, Value], fresh: bool = True) -> Method:
    """Return a copy of a method with "part.parameter" values applied to its parts.

    Unless `fresh`, parts that no value addresses are shared, which saves cloning them.
    """
    owners = {ParameterKey.parse(key).part for key in values}

    def applied(part: P) -> P:
        return configured(part, values) if fresh or name_of(part) in owners else part

    branches = tuple(
        Branch(tuple(map(applied, b.representations)), b.kernel and applied(b.kernel), b.weight)
        for b in method.branches
    )
    return replace(
        method,
        branches=branches,
        classifier=applied(method.classifier),
        augmenter=method.augmenter and applied(method.augmenter),
        head_parts=tuple(map(applied, method.head_parts)),
    )


def unset(parts: Iterable[Part], name: str) -> list[str]:
    """Return the "part.parameter" keys of the parameters of one name that are None, nested too."""
    return [
        str(ParameterKey(name_of(part), parameter))
        for part in parts
        for parameter, value in part.get_params().items()
        if parameter.rpartition("__")[2] == name and value is None
    ]


def seeds(parts: Iterable[Part], seed: int) -> dict[str, Value]:
    """Return the values that seed each ``random_state`` that is None."""
    return dict.fromkeys(unset(parts, "random_state"), seed)


def name_of(part: Part) -> str:
    """Return the name by which parameters address a part, registered or not."""
    return getattr(part, "name", None) or type(part).__name__.lower()
