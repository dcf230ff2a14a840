"""What the tasks share whose rows are a recogniser, followed by one part of another role."""

from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from facebench import InputError, Method, Part, Representation, Task, registry
from facebench.base import Array, Embedding, Kind, TextArray
from facebench.tasks import Classification, CrossSubjectSplitter


def installed_default(role: str, fallback: str) -> str:
    """Name the part that fills a role, or the fallback if no plugin offers one."""
    with suppress(InputError):
        return registry().default(role)
    return fallback


def learns(method: Method) -> bool:
    """Tell whether a row's recogniser is fitted on training samples."""
    return any(part.learns != "nothing" for part in method.branches[0].representations)


class AfterRecogniser(Task):
    """A task on new people, whose `roles` are the representations and one more."""

    labels_are_people = True
    tests_new_people = True
    splitter = CrossSubjectSplitter
    optional_roles: ClassVar[tuple[type[Part], ...]] = ()

    def read_target(self, values: Array, names: TextArray) -> Array:
        return Classification().read_target(values, names)

    def chains_for(
        self, part: Part, kind: Kind, offered: Sequence[type[Part]]
    ) -> Sequence[tuple[Part | str, ...]]:
        """Follow a recogniser with each part that suits it, or put a recogniser before a part.

        That is the first of ``--embeddings``, or else the default face model, or else `hog`.
        """
        last_role = self.roles[-1]
        if isinstance(part, Representation):
            has_pictures = kind == "pictures" and not isinstance(part, Embedding)
            endings = (each for each in offered if issubclass(each, last_role))
            return [
                (part, each.name) for each in endings if has_pictures or not each.reads_pictures
            ]
        if not isinstance(part, last_role):
            return [(part,)]
        names = [each.name for each in offered if issubclass(each, Embedding)]
        if names or kind == "vectors":
            return [] if part.reads_pictures else [(*names[:1], part)]
        return [(installed_default("pretrained-recogniser", "hog"), part)]
