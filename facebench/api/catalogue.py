"""Describes what is installed, in plain text of at most 80 columns."""

import inspect
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from facebench._execution.sources import CORE
from facebench.base.classifier import Classifier
from facebench.base.degradation import Degradation
from facebench.base.kernel import Kernel
from facebench.base.method import Recipe
from facebench.base.part import Part
from facebench.base.protocol import Protocol
from facebench.base.representation import Augmenter, Representation
from facebench.base.tables import Published
from facebench.base.task import Task
from facebench.pipeline.parameters import spell
from facebench.registry import ROLES, Registry, role_of
from facebench.report.formats import render_records

_WIDTH = 80


class ListedPart(NamedTuple):
    """A line of ``facebench list``."""

    kind: str
    name: str
    package: str
    summary: str


def summary(part: type[Part]) -> str:
    """Return the first line of a part's own docstring."""
    return inspect.cleandoc(part.__doc__ or "").partition("\n")[0]


def listed_parts(registry: Registry) -> list[ListedPart]:
    """List every part, role by role."""
    entries = dict.fromkeys(entry for role in ROLES for entry in registry.entries(role))
    return [
        ListedPart(role_of(entry.part), entry.part.name, entry.origin, summary(entry.part))
        for entry in entries
    ]


def listing(registry: Registry) -> str:
    """Show every part under its role, and the plugins that failed to load."""
    parts = listed_parts(registry)
    indent = 4 + max((len(part.name) for part in parts), default=0)
    lines = []
    for role, parts_of_role in groupby(parts, lambda part: part.kind):
        lines += ["", f"{role.title()}s"]
        for part in parts_of_role:
            origin = "" if part.package == CORE else f" ({part.package})"
            lines.append(_hanging(f"  {part.name}".ljust(indent), part.summary + origin))
    if registry.failures:
        lines += ["", "Plugins that failed to load"]
        lines += [_hanging("  ", f"{plugin}: {why}") for plugin, why in registry.failures.items()]
    return "\n".join(lines).lstrip()


def description(registry: Registry, name: str) -> str:
    """Describe one part in full. This reads no data."""
    kind = registry.get(Part, name)
    entry = next(entry for entry in registry.entries() if entry.part is kind)
    part = registry.make(Part, name)
    blocks = [
        f"{name}: a {role_of(kind)} from {entry.origin} {entry.version}".rstrip(),
        _reflowed(inspect.cleandoc(kind.__doc__ or "")),
        "\n".join(_hanging(f"{label}: ", text) for label, text in _facts(part)),
        "\n".join(_parameters(part, "protocol" if isinstance(part, Protocol) else name)),
    ]
    if isinstance(part, Protocol):
        blocks += _published(part.published())
    blocks.append("\n".join(_hanging("Cite: ", citation.text) for citation in part.citations))
    return "\n\n".join(filter(None, blocks))


def _facts(part: Part) -> Iterator[tuple[str, str]]:
    if isinstance(part, Augmenter | Representation | Kernel | Classifier):
        yield "Takes", ", ".join(part.takes)
    if isinstance(part, Representation):
        yield from (("Gives", ", ".join(part.gives)), ("Learns from", part.learns))
    if isinstance(part, Degradation) and part.levels:
        yield "Levels", f"{', '.join(map(spell, part.levels))} ({part.unit})"
    if isinstance(part, Task) and part.metrics:
        yield "Metrics", ", ".join(metric.name for metric in part.metrics)
    if isinstance(part, Classifier | Recipe):
        yield "Tasks", ", ".join(part.tasks)
    if isinstance(part, Protocol):
        for data in part.data_sets:
            yield "Data", f"{data.title}, from {data.url or data.source}"
            yield "Terms", data.terms


def _parameters(part: Part, owner: str) -> Iterator[str]:
    for name, value in part.get_params(deep=False).items():
        candidates = ", ".join(map(spell, part.candidates.get(name, ())))
        yield f"{owner}.{name} = {spell(value)}" + (
            f", tuned among {candidates}" * bool(candidates)
        )


def _published(scores: Sequence[Published]) -> Iterator[str]:
    """Return a table for each source: methods against whichever of metric and setting varies."""
    for source in dict.fromkeys(score.source for score in scores):
        own = [score for score in scores if score.source == source]
        one_setting = len({score.setting for score in own}) == 1
        one_metric = len({score.metric for score in own}) == 1
        if one_metric and not one_setting:
            cells, fixed = {(f.method, f.setting): f.value for f in own}, own[0].metric
        else:
            suffix = "" if one_setting else " ({})"
            cells = {(f.method + suffix.format(f.setting), f.metric): f.value for f in own}
            fixed = own[0].setting if one_setting else "by setting"
        methods, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
        rows = [
            [m, *(f"{cells[m, c]:g}" if (m, c) in cells else "" for c in columns)] for m in methods
        ]
        table = "".join(render_records(["method", *columns], rows, "table"))
        yield f"Published in {source} ({fixed}):\n{table.rstrip()}"


def _reflowed(docstring: str) -> str:
    """Wrap a docstring's prose and its indented descriptions anew, and leave other lines alone."""
    runs: list[list[str]] = []
    in_section = False
    for line in docstring.splitlines():
        indent = line[: len(line) - len(line.lstrip())]
        in_section |= line.startswith("---")
        prose = bool(line.strip()) and in_section == bool(indent)
        if prose and runs and runs[-1][0] == indent and runs[-1][2]:
            runs[-1][1] += f" {line.strip()}"
        else:
            runs.append([indent, line.strip(), "joins" * prose])
    return "\n".join(_hanging(indent, text) for indent, text, _ in runs)


def _hanging(start: str, text: str) -> str:
    """Wrap text, with every line indented as far as `start` reaches."""
    lines = textwrap.wrap(text, _WIDTH - len(start), break_long_words=False, break_on_hyphens=False)
    return (start + f"\n{' ' * len(start)}".join(lines)).rstrip()
