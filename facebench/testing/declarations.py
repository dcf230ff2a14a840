"""What a part of any kind declares: its name, its parameters and their candidates."""

from collections.abc import Collection, Sequence
from typing import TypeVar

from sklearn.base import clone

from facebench.api.catalogue import summary
from facebench.base.classifier import Classifier
from facebench.base.kernel import Kernel
from facebench.base.kinds import Value
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.pipeline.parameters import checked_values, configured, name_of, seeds
from facebench.registry import NAME
from facebench.testing.clauses import ContractError, attempting, call, require

P = TypeVar("P", bound=Part)

_ONLY_STORE = "`__init__` must store each argument, unchanged and under its own name, and no more."


def declared(part: P | type[P], role: type[P]) -> P:
    """Check the declarations, and return a copy of the part that is seeded as in a comparison."""
    cls = part if isinstance(part, type) else type(part)
    if not issubclass(cls, role):
        raise ContractError(f"{cls.__name__} is not a {role.__name__}. Use `check_part`.")
    if isinstance(part, type) or isinstance(getattr(cls, "name", None), str):
        default = _check_registration(cls)
        part = default if isinstance(part, type) else part
    with attempting(part, "Cloning", _ONLY_STORE):
        copy: P = configured(part, seeds([part], 0))
    derived = sorted(vars(clone(copy)).keys() - copy.get_params(deep=False).keys())
    require(
        copy,
        not derived,
        f"`__init__` sets {', '.join(derived)}, which `--set` and tuning would leave stale. "
        + _ONLY_STORE,
    )
    for parameter, value in copy.get_params(deep=False).items():
        if isinstance(value, bool | int | float | str | None):
            check_values(copy, parameter, [value])
    with attempting(copy, "`check`", "Pass an instance whose parameters are set."):
        copy.check()
    require(
        copy,
        role in (Representation, Kernel, Classifier, Part) or not copy.candidates,
        f"No {role.__name__.lower()} is tuned. Remove `candidates`, and sweep with --set.",
    )
    for parameter, values in copy.candidates.items():
        require(copy, len(values), f"`candidates` has no value for {parameter}.")
        check_values(copy, parameter, values)
    fingerprint = call(copy, "fingerprint")
    require(
        copy,
        isinstance(fingerprint, str) and fingerprint == call(clone(copy), "fingerprint"),
        "`fingerprint` must give the same text for the same files, or nothing is ever cached.",
    )
    return copy


def check_values(part: Part, parameter: str, values: Sequence[Value]) -> None:
    """Check that ``--set`` would accept these defaults or candidates."""
    key = f"{name_of(part)}.{parameter}"
    advice = "Fix the value, or the annotation in `__init__`."
    with attempting(part, f"Setting {parameter} to {' or '.join(map(repr, values))}", advice):
        accepted = checked_values(part, key, values)
        for value in set(accepted) - {part.get_params()[parameter]}:
            configured(part, {key: value}).check()
    require(
        part,
        accepted == tuple(values),
        f"The values {values!r} of {parameter} must be distinct, and of its annotated type.",
    )


def check_words(part: Part, attribute: str, allowed: Collection[str]) -> None:
    """Check that a declaration such as `takes` is a tuple of known words."""
    words = getattr(part, attribute)
    require(
        part,
        isinstance(words, tuple) and words and all(word in allowed for word in words),
        f"`{attribute}` is {words!r}, and must be a tuple drawn from {tuple(allowed)}.",
    )


def _check_registration(cls: type[P]) -> P:
    """Check what the registry needs, and build the part as a chain does."""
    name = getattr(cls, "name", "")
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise ContractError(
            f"{cls.__name__}: It needs a `name` of lower-case letters, digits and hyphens."
        )
    try:
        part: P = cls()
    except Exception as error:
        raise ContractError(
            f"{name}: It can't be built from its name ({error}). Give each argument a default."
        ) from error
    require(part, summary(cls), "It needs a docstring, whose first line `facebench list` shows.")
    return part
