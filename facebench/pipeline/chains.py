"""Reads a method from the way that users write it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from facebench.base.classifier import Classifier, NoClassifier
from facebench.base.kernel import Kernel
from facebench.base.method import Branch, Method, Recipe
from facebench.base.part import Part
from facebench.base.protocol import Protocol
from facebench.base.representation import Augmenter, Representation
from facebench.base.task import Task
from facebench.errors import InputError, blaming
from facebench.pipeline.adapters import AnyEstimator, AnyTransformer, Rows
from facebench.pipeline.compatibility import MismatchError, Problem, check_fit, task_for
from facebench.pipeline.parameters import name_of, unset, with_values
from facebench.registry import Registry, role_of

MethodLike: TypeAlias = str | Method | Sequence[Any] | Any
"""A chain, a `Method`, a scikit-learn estimator, or a tuple of names, parts and estimators."""

P = TypeVar("P", bound=Part)

_HOW_TO_WRAP = """\
A bare function or network is not a method, since it doesn't say how to crop its faces. Wrap it:

    @facebench.representation(size=112, colour=True, template="arcface")
    def mine(faces):  # (n, 112, 112, 3), RGB, uint8
        return ...  # (n, n_features)

or, for a PyTorch module:

    mine = facebench_deep.from_torch(module, preset="arcface")

Then pass `mine` as the method."""


def read_method(written: MethodLike, registry: Registry, problem: Problem) -> Method:
    """Build a method, or raise `InputError` if a name is unknown or the parts don't fit."""
    parts = [] if isinstance(written, Method) else _parts(written, registry)
    name = method_name(written)
    try:
        with blaming(f"Building {name}"):
            method = written if isinstance(written, Method) else _method(name, parts, problem)
            check_fit(method, problem)
    except MismatchError as error:
        raise MismatchError(f"{name} doesn't fit: {error}.") from None
    target_types = dict.fromkeys(unset(method.parts(), "target_type"), problem.task.target_type)
    return with_values(method, target_types, fresh=False)


def completed(written: MethodLike, registry: Registry, problem: Problem) -> Sequence[Any]:
    """Turn a part that stands alone into the task's usual chains. Any other method is kept."""
    if isinstance(written, str) and written.lower() in registry.names():
        written = registry.make(Part, written.lower())
    if not isinstance(written, Part):
        return [written]
    task, offered = problem.task, [entry.part for entry in registry.entries()]
    chains = list(task.chains_for(written, problem.kind, offered))
    lacks_head = chains == [(written,)] and isinstance(written, Representation)
    if lacks_head and Representation in task.roles:
        return [(written, registry.default(task.embedding_chain))]
    return chains


def method_name(written: MethodLike) -> str:
    """Return the name that `read_method` gives a method, without building it."""
    if isinstance(written, Method):
        return written.name
    return "+".join(link if isinstance(link, str) else name_of(link) for link in _links(written))


def _links(written: MethodLike) -> Iterator[Any]:
    """Yield a method's names and objects in turn."""
    for item in written if isinstance(written, tuple | list) else [written]:
        yield from map(str.strip, item.lower().split("+")) if isinstance(item, str) else [item]


def _parts(written: MethodLike, registry: Registry) -> list[Part]:
    links = list(_links(written))
    linkable = set(registry.names()) - {*registry.names(Protocol), *registry.names(Task)}
    parts: list[Part] = []
    for place, link in enumerate(links, 1):
        if isinstance(link, Part):
            parts.append(link)
        elif isinstance(link, str) and link:
            parts.append(registry.make(Part, link, linkable))
        elif isinstance(link, str):
            raise InputError(
                f"The method '{written}' has an empty part. Join the parts with single + signs, "
                "as in lbp+linear+svm."
            )
        elif hasattr(link, "get_params") and not isinstance(link, type):
            parts.append(AnyEstimator(link) if place == len(links) else AnyTransformer(link))
        elif callable(link) and not isinstance(link, type):
            raise InputError(_HOW_TO_WRAP)
        else:
            raise InputError(
                f"{link!r} is not a chain, a part or an instance of a scikit-learn estimator."
            )
    return parts


def _method(name: str, parts: list[Part], problem: Problem) -> Method:
    if len(parts) == 1 and isinstance(parts[0], Recipe):
        built = parts[0].build(task_for(parts[0], problem.task), problem.kind)
        return replace(built, name=name, recipe=parts[0])
    task, remaining = problem.task, list(parts)
    by_role = {role: _take(remaining, role) for role in task.roles}
    for role, taken in by_role.items():
        lacks_one = not taken and role not in task.optional_roles
        if remaining or (role is not Representation and (lacks_one or len(taken) > 1)):
            raise MismatchError(f"a chain for {task.name} is {_chain_form(task)}")

    def only(role: type[P]) -> Any:
        return next(iter(by_role.pop(role, ())), None)

    representations: list[Any] = by_role.pop(Representation, [])
    augmenter, kernel, classifier = only(Augmenter), only(Kernel), only(Classifier)
    if isinstance(classifier, AnyEstimator) and not representations and problem.kind != "vectors":
        representations = [Rows()]
    return Method(
        name,
        branches=(Branch(tuple(representations), kernel),),
        classifier=classifier or NoClassifier(),
        augmenter=augmenter,
        head_parts=tuple(part for taken in by_role.values() for part in taken),
    )


def _chain_form(task: Task) -> str:
    """Describe a task's chains, as in "detector + [tracker]"."""
    words = []
    for role in task.roles:
        word = "representations" if role is Representation else role_of(role) or role.__name__
        words.append(f"[{word}]" if role in task.optional_roles else word)
    return " + ".join(words)


def _take(parts: list[Part], role: type[Part]) -> list[Part]:
    """Remove the leading parts of one role."""
    taken = []
    while parts and isinstance(parts[0], role):
        taken.append(parts.pop(0))
    return taken
