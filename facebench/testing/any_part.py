"""Picks the check that suits a part."""

from collections.abc import Callable
from typing import Any

from facebench.base.part import Part
from facebench.registry import ROLES, role_of
from facebench.testing.aligner import check_aligner
from facebench.testing.clauses import ContractError
from facebench.testing.declarations import declared
from facebench.testing.degradation import check_degradation
from facebench.testing.detector import check_detector
from facebench.testing.protocol import check_protocol
from facebench.testing.recipe import CHECKS_IN_A_CHAIN, check_recipe
from facebench.testing.task import check_task
from facebench.testing.tracker import check_tracker

_CHECKS: dict[str, Callable[..., None]] = {
    "protocol": check_protocol,
    "task": check_task,
    **CHECKS_IN_A_CHAIN,
    "method": check_recipe,
    "detector": check_detector,
    "tracker": check_tracker,
    "aligner": check_aligner,
    "degradation": check_degradation,
}


def check_part(part: Part | type[Part], **options: Any) -> None:
    """Run the check for the part's role, such as `check_kernel` for a kernel.

    Every part must be clonable, have defaults and candidates that its annotations allow, and give
    repeatable results. Except for a protocol, it must also give finite outputs of the declared
    shape, leave its inputs untouched, and give the same result in another process.
    Representations, kernels and classifiers must work in a ``Pipeline`` under ``GridSearchCV``.
    The generated pictures have 64 × 64 pixels, so pass ``samples`` if the part needs others. Of a
    part whose role a task defines, such as a clusterer, only the parameters are checked.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    **options
        Passed on to that check.

    Raises
    ------
    ContractError
        At the first violation of the contract.
    """
    cls: Any = part if isinstance(part, type) else type(part)
    if not (issubclass(cls, Part) and role_of(cls)):
        bases = ", ".join(role.__name__ for role in ROLES)
        raise ContractError(f"{cls.__name__} is not a part. Derive it from one of {bases}.")
    if role_of(cls) in _CHECKS:
        _CHECKS[role_of(cls)](part, **options)
    else:
        declared(part, Part)
