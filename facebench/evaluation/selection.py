"""The methods that the user named, and how a run records them."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from facebench.errors import InputError
from facebench.evaluation.lineup import Methods, unused_name
from facebench.pipeline.chains import MethodLike, method_name
from facebench.pipeline.estimator_records import estimator_from_json, estimator_to_json
from facebench.results.run import Options


@dataclass(frozen=True)
class Selection:
    """The methods that the user named, which in Python may be objects."""

    methods: Methods = ()
    add: Methods = ()
    baseline: bool = True
    """Whether to add the trivial method, for a task that has one."""
    recorded: Collection[str] | None = None
    """The methods of a run that is repeated, which no plugin installed since then may displace."""

    @classmethod
    def of(cls, options: Options) -> Self:
        """Rebuild what `as_options` recorded, or raise `InputError` for an object that it lacks."""
        return cls(_rebuilt(options.methods, options), _rebuilt(options.add, options))

    def as_options(self) -> dict[str, Any]:
        """Return `Options` fields. An object, or a chain under another name, becomes ``<name>``."""
        fields: dict[str, Any] = {"methods": [], "add": [], "objects": {}}
        for field, methods in (("methods", self.methods), ("add", self.add)):
            named = isinstance(methods, Mapping)
            for name, method in (
                methods.items() if isinstance(methods, Mapping) else _named(methods)
            ):
                if isinstance(method, str) and not named:
                    fields[field].append(method)
                    continue
                fields[field].append(f"<{name}>")
                with suppress(InputError):
                    fields["objects"][f"<{name}>"] = json.dumps(estimator_to_json(method))
        return fields


def recorded_method(name: str, options: Options) -> MethodLike:
    """Return the method behind a row's name, or raise `InputError` if it can't be rebuilt."""
    written = {*options.methods, *options.add}
    if f"<{name}>" in options.objects:
        return estimator_from_json(json.loads(options.objects[f"<{name}>"]))
    if name not in written and written & {f"<{name}>", "<object>"}:
        raise InputError(
            "it ran methods that were objects in Python, of which only scikit-learn's own "
            "estimators can be rebuilt"
        )
    return name


def _named(methods: Any) -> list[tuple[str, MethodLike]]:
    """Name each method as its row will be named."""
    named: dict[str, MethodLike] = {}
    for method in methods:
        named[unused_name(method_name(method), named)] = method
    return list(named.items())


def _rebuilt(written: tuple[str, ...], options: Options) -> Methods:
    if not any(name.startswith("<") for name in written):
        return written
    names = (name[1:-1] if name.startswith("<") else name for name in written)
    return {name: recorded_method(name, options) for name in names}
