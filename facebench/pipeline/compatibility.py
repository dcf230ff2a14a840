"""Whether parts fit together, and the steps that a branch then consists of."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from facebench.base.classifier import Classifier, NoClassifier
from facebench.base.kernel import Kernel
from facebench.base.kinds import Kind
from facebench.base.method import Branch, Method, Recipe
from facebench.base.representation import Augmenter, Embedding, Representation
from facebench.base.task import Task
from facebench.errors import InputError
from facebench.pipeline.adapters import EachFrame, FrameMean
from facebench.pipeline.parameters import name_of

_FRAME_KINDS: dict[Kind, Kind] = {"clips": "pictures", "sets": "vectors"}


class MismatchError(InputError):
    """Parts that don't fit each other, the data or the task."""


@dataclass(frozen=True)
class Problem:
    """The task and the kind of data that a method must support."""

    task: Task
    kind: Kind
    has_context: bool = False


def task_for(part: Classifier | Recipe, task: Task) -> str:
    """Return the entry of a part's `tasks` that matches a task, or raise `MismatchError`."""
    if served := task.served_as(part.tasks):
        return served
    raise MismatchError(f"{name_of(part)} serves {' and '.join(part.tasks)}, not {task.name}")


def check_fit(method: Method, problem: Problem) -> None:
    """Raise `MismatchError` with the first reason why a method can't serve."""
    if method.repeats_predictions:
        return
    classifier, augmenter = method.classifier, method.augmenter
    name = name_of(classifier) if method.has_classifier else problem.task.name
    if method.has_classifier:
        task_for(classifier, problem.task)
    elif Classifier in problem.task.roles:
        raise MismatchError(f"a method for {problem.task.name} needs a classifier")
    takes_gram = (
        "gram" in classifier.takes if method.has_classifier else Kernel in problem.task.roles
    )
    if classifier.needs_context and not problem.has_context:
        raise MismatchError(f"{name} needs each sample's pose and clip, which these data lack")
    if classifier.needs_context and augmenter:
        raise MismatchError(
            f"{name} needs each sample's pose and clip, which an augmenter's copies lack"
        )
    if augmenter and problem.kind not in augmenter.takes:
        raise _wrong_kind(augmenter, "the data are", (problem.kind,))
    if len(method.branches) > 1 and not takes_gram:
        raise MismatchError(f"{name} takes vectors, and several branches give a Gram matrix")
    for branch in method.branches:
        if (branch.kernel is not None) != takes_gram:
            need = (
                "takes vectors, so it goes without a kernel" if branch.kernel else "needs a kernel"
            )
            raise MismatchError(f"{name} {need}")
        steps_of(branch, method, problem.kind)
        if late := [r for r in branch.representations[1:] if Branch((r,)).view]:
            raise MismatchError(
                f"{name_of(late[0])} reads the pictures itself, so it must come first"
            )
        if augmenter and isinstance(branch.view, str):
            raise MismatchError(f"{name_of(augmenter)} can't alter the vectors of {branch.view}")
        if augmenter and getattr(branch.view, "colour", False) and not augmenter.colour:
            raise MismatchError(f"{name_of(augmenter)} takes grey pictures, and these are colour")


def steps_of(branch: Branch, method: Method, kind: Kind) -> list[Representation]:
    """Expand a branch's representations into steps, from samples of `kind` to what follows them."""
    last = branch.kernel or method.classifier
    steps: list[Representation] = []
    source = "the data are"
    offered: tuple[Kind, ...] = (kind,)
    parts = (*branch.representations, last)
    for place, representation in enumerate(branch.representations, 1):
        takes, gives = representation.takes, representation.gives
        if isinstance(representation, Embedding):
            kind = "vectors"
        elif (
            _FRAME_KINDS.get(kind) in takes
            and "vectors" in gives
            and any(_needs_sets(part.takes) for part in parts[place:])
        ):
            steps += _on_each_frame(representation.steps(_FRAME_KINDS[kind], "vectors"))
            kind, gives = "sets", ("sets",)
        else:
            given = "pictures" if kind == "clips" and kind not in takes else kind
            if given not in takes:
                raise _wrong_kind(representation, source, offered)
            wanted = next((output for output in gives if output in parts[place].takes), gives[0])
            added = representation.steps(given, wanted)
            is_for_frames = kind == "clips" and kind not in added[0].takes
            steps += _over_frames(representation, added) if is_for_frames else added
            kind = wanted
        source, offered = f"{name_of(representation)} gives", gives
    if kind not in last.takes and not isinstance(last, NoClassifier):
        raise _wrong_kind(last, source, offered)
    return steps


def compares_sets(method: Method) -> bool:
    """Return whether a method keeps a vector for each frame of a clip."""
    parts = (
        part for part in method.parts() if isinstance(part, Representation | Kernel | Classifier)
    )
    return any(_needs_sets(part.takes) for part in parts)


def _needs_sets(takes: tuple[Kind, ...]) -> bool:
    return "sets" in takes and "vectors" not in takes


def _on_each_frame(steps: Sequence[Representation]) -> list[Representation]:
    """Keep the leading steps that learn nothing apart, so that all splits share their output."""
    count = len(list(takewhile(lambda step: step.learns == "nothing", steps)))
    return [EachFrame(tuple(group)) for group in (steps[:count], steps[count:]) if group]


def _over_frames(
    representation: Representation, steps: Sequence[Representation]
) -> list[Representation]:
    """Put the steps that turn a picture into a vector inside a mean or a set of frames."""
    for count, step in enumerate(steps, 1):
        if step.learns != "nothing":
            break
        if "vectors" in step.gives:
            rest = steps[count:]
            adapter = EachFrame if rest and _needs_sets(rest[0].takes) else FrameMean
            return [adapter(tuple(steps[:count])), *rest]
    raise _wrong_kind(representation, "the data are", ("clips",))


def _wrong_kind(
    part: Augmenter | Representation | Kernel | Classifier, source: str, offered: tuple[Kind, ...]
) -> MismatchError:
    takes = part.takes
    lacks_sets = _needs_sets(takes) and bool({"pictures", "clips", "vectors"} & {*offered})
    hint = ". Sets come from clips, through a representation for pictures" if lacks_sets else ""
    return MismatchError(
        f"{name_of(part)} takes {' or '.join(takes)}, and {source} {' or '.join(offered)}{hint}"
    )
