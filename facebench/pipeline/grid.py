"""The grid: every representation × kernel × classifier."""

from collections.abc import Sequence
from itertools import product

from facebench.base.classifier import Classifier
from facebench.base.kernel import Kernel
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.base.task import Task
from facebench.registry import Registry


def grid_chains(
    registry: Registry,
    task: Task,
    representations: Sequence[str],
    kernels: Sequence[str],
    classifiers: Sequence[str],
) -> list[str]:
    """Cross the parts named, or all of a role where none is. Not every chain need fit."""
    named = {Representation: representations, Kernel: kernels, Classifier: classifiers}

    def axis(role: type[Part]) -> list[str]:
        usual = [entry.part.name for entry in registry.entries(role) if entry.part.in_grid]
        return [registry.get(role, name.lower()).name for name in named.get(role, ())] or usual

    if Classifier not in task.roles:
        return list(map("+".join, product(*map(axis, task.roles))))
    crossed: list[tuple[str, ...]] = []
    for first, last in product(axis(Representation), axis(Classifier)):
        takes = registry.get(Classifier, last).takes
        middles = [axis(Kernel)] if kernels or "gram" in takes else []
        if "pictures" not in takes:
            crossed += product([first], *middles, [last])
        elif classifiers:  # it goes without a representation, so it runs only if it is named
            crossed.append((last,))
    return list(map("+".join, crossed))
