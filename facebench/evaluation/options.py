"""Bringing the arguments of a comparison to the form that a run records."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import TypeAdapter, ValidationError

from facebench.base.protocol import Protocol
from facebench.errors import InputError
from facebench.pipeline.parameters import Assignments, name_of, read_assignments, split_assignments
from facebench.registry import NAME, registry
from facebench.results.run import Options

AnyPath: TypeAlias = str | PathLike[str]
NamedFiles: TypeAlias = Mapping[str, AnyPath] | Iterable[str] | str
"""Files by name, or as "NAME=FILE"."""

_MOST_SPLITS = 1000


def make_options(
    *,
    protocol: str | Protocol | None,
    data: AnyPath | None = None,
    plugins: Iterable[AnyPath] | AnyPath = (),
    embeddings: NamedFiles = (),
    scores: NamedFiles = (),
    predictions: NamedFiles = (),
    set: Assignments = (),
    tune: Assignments = (),
    degrade: Assignments = (),
    shorthands: Mapping[str, object] | None = None,
    **others: Any,
) -> Options:
    """Check the options that need no data, and bring them to the form that a run records.

    `shorthands` are options that stand for ``--set protocol.NAME=VALUE``, where they aren't None.
    """
    protocol = name_of(protocol) if isinstance(protocol, Protocol) else protocol
    plugin_files = [str(Path(path).expanduser().absolute()) for path in several(plugins)]
    lists = ("settings", "representations", "kernels", "classifiers", "train", "by")
    try:
        options = TypeAdapter(Options).validate_python(
            {
                **{key: several(value) if key in lists else value for key, value in others.items()},
                "protocol": (protocol or registry(plugin_files).default("protocol")).lower(),
                "data": None if data is None else str(Path(data).expanduser().absolute()),
                "plugins": plugin_files,
            }
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{first['loc'][0]} can't be {first['input']!r}: {first['msg']}."
        ) from None
    if not 0 <= options.seed < 2**32:
        raise InputError(f"--seed is {options.seed}. It must be from 0 to {2**32 - 1}.")
    if options.splits is not None and not 1 <= options.splits <= _MOST_SPLITS:
        raise InputError(f"--splits is {options.splits}. It must be from 1 to {_MOST_SPLITS}.")
    if options.false_accept is not None and not 0 < options.false_accept < 1:
        raise InputError(
            f"--false-accept is {options.false_accept:g}. Give a fraction between 0 and 1, such as "
            "0.001 for 0.1%."
        )
    pins = read_assignments(set, "--set")
    for name, value in (shorthands or {}).items():
        if value is not None:
            key = f"protocol.{name}"
            pins[key] = (value, *pins.get(key, ()))
    options = replace(
        options,
        embeddings=named_files(embeddings, "--embeddings"),
        scores=named_files(scores, "--scores"),
        predictions=named_files(predictions, "--predictions"),
        degrade=degradation_levels(degrade),
    )
    if twice := [name for name, count in Counter(options.imported_names).items() if count > 1]:
        raise InputError(f"'{twice[0]}' names the files of two options. Rename one of them.")
    return replace(options, set=pins, tune=read_assignments(tune, "--tune"))


def degradation_levels(assignments: Assignments) -> dict[str, tuple[float, ...]]:
    """Return each degradation's levels. They are empty for a name alone, which takes its own."""
    levels: dict[str, tuple[float, ...]] = {}
    for written, values in split_assignments(assignments):
        name = written.strip().lower()
        try:
            levels[name] = (*levels.get(name, ()), *map(float, values))
        except (TypeError, ValueError):
            raise InputError(
                f"--degrade {name} takes numbers, as in {name}=1,2, and got "
                f"{','.join(map(str, values))}."
            ) from None
    return levels


def named_files(named: NamedFiles, option: str) -> dict[str, str]:
    """Return absolute paths by their names, which are in lower case as in a chain."""
    files: dict[str, str] = {}
    items = (
        named.items()
        if isinstance(named, Mapping)
        else [str(item).partition("=")[::2] for item in several(named)]
    )
    for written, path in items:
        if not isinstance(path, str | PathLike):
            raise InputError(f"{option} takes files here. Save {written} to a file first.")
        if not path:
            raise InputError(f"{option} takes NAME=FILE, and '{written}' lacks one of them.")
        if not NAME.fullmatch(name := str(written).strip().lower()):
            raise InputError(f"{option} has the name '{written}'. Use letters, digits and hyphens.")
        if name in files:
            raise InputError(f"{option} has the name '{name}' twice. Give each file its own.")
        files[name] = str(Path(path).expanduser().absolute())
    return files


def several(value: Any) -> Any:
    """Wrap a single value in a tuple."""
    if isinstance(value, Mapping):
        return value
    is_single = isinstance(value, str | PathLike) or hasattr(value, "get_params")
    return (value,) if is_single or not isinstance(value, Iterable) else tuple(value)
