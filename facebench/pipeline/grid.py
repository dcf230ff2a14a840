"""The grid: every representation × kernel × classifier that fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from facebench.base.classifier import Classifier
from facebench.base.kernel import Kernel
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.errors import InputError, PluginError
from facebench.pipeline.chains import read_method
from facebench.pipeline.compatibility import MismatchError, Problem
from facebench.registry import Registry


@dataclass(frozen=True)
class Grid:
    """The chains that fit, and for each of the others its reason."""

    chains: tuple[str, ...]
    left_out: dict[str, str]


def build_grid(
    registry: Registry,
    problem: Problem,
    representations: Sequence[str] = (),
    kernels: Sequence[str] = (),
    classifiers: Sequence[str] = (),
) -> Grid:
    """Cross the parts named, or all of a role where none is. Each one named must fit somewhere."""

    def axis(role: type[Part], names: Sequence[str] = ()) -> list[str]:
        usual = dict.fromkeys(e.part.name for e in registry.entries(role) if e.part.in_grid)
        return [registry.get(role, name.lower()).name for name in names] or list(usual)

    crossed: list[tuple[str, ...]] = []
    if Classifier not in problem.task.roles:
        named: dict[type[Part], Sequence[str]] = {Representation: representations, Kernel: kernels}
        crossed += product(*(axis(role, named.get(role, ())) for role in problem.task.roles))
    else:
        for first, last in product(
            axis(Representation, representations), axis(Classifier, classifiers)
        ):
            takes = registry.get(Classifier, last).takes
            middles = [axis(Kernel, kernels)] if kernels or "gram" in takes else []
            if "pictures" not in takes:
                crossed += product([first], *middles, [last])
            elif classifiers:  # it goes without a representation, so it runs only if it is named
                crossed.append((last,))

    chains, left_out = [], {}
    for chain in dict.fromkeys(map("+".join, crossed)):
        try:
            read_method(chain, registry, problem)
            chains.append(chain)
        except (MismatchError, PluginError) as error:
            left_out[chain] = str(error).removeprefix(f"{chain} doesn't fit: ").removesuffix(".")

    for name in map(str.lower, (*representations, *kernels, *classifiers)):
        if not any(name in chain.split("+") for chain in chains):
            reason = next(
                (why for chain, why in left_out.items() if name in chain.split("+")), None
            )
            raise InputError(
                f"No chain with {name} can run here: "
                f"{reason or f'the task is {problem.task.name}'}."
            )
    return Grid(tuple(chains), left_out)
