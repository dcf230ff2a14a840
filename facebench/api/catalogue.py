"""Describes what is installed, in plain text of at most 80 columns."""

import inspect
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from facebench._execution.sources import CORE
from facebench.base.classifier import Classifier
from facebench.base.degradation import Degradation
from facebench.base.kernel import Kernel
from facebench.base.kinds import spell
from facebench.base.method import Recipe
from facebench.base.part import Part
from facebench.base.protocol import Protocol
from facebench.base.representation import Augmenter, Representation
from facebench.base.tables import Published
from facebench.base.task import Task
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
    others = sorted(registry.entries(), key=lambda entry: entry.part.role)
    entries = dict.fromkeys([entry for role in ROLES for entry in registry.entries(role)] + others)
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
    part = registry.make(Part, name)
    entry = next(entry for entry in registry.entries() if entry.part is type(part))
    blocks = [
        f"{name}: a {role_of(entry.part)} from {entry.origin} {entry.version}".rstrip(),
        _reflowed(inspect.cleandoc(part.__doc__ or "")),
        "\n".join(_hanging(f"{label}: ", text) for label, text in _facts(part)),
        "\n".join(_parameters(part, "protocol" if isinstance(part, Protocol) else name)),
    ]
    if isinstance(part, Protocol):
        by_source = defaultdict(list)
        for score in part.published():
            by_source[score.source].append(score)
        blocks += map(_published_table, by_source.values())
    blocks.append("\n".join(_hanging("Cite: ", citation.text) for citation in part.citations))
    return "\n\n".join(filter(None, blocks))


def _facts(part: Part) -> Iterator[tuple[str, str]]:
    if isinstance(part, Augmenter | Representation | Kernel | Classifier):
        yield "Takes", ", ".join(part.takes)
    if isinstance(part, Representation):
        yield "Gives", ", ".join(part.gives)
        yield "Learns from", part.learns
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
        line = f"{owner}.{name} = {spell(value)}"
        if candidates := part.candidates.get(name):
            line += f", tuned among {', '.join(map(spell, candidates))}"
        yield line


def _published_table(scores: Sequence[Published]) -> str:
    """Show one source's scores: its methods against whichever of metric and setting varies."""
    first = scores[0]
    one_setting = all(score.setting == first.setting for score in scores)
    one_metric = all(score.metric == first.metric for score in scores)
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    empty_row = {}
    for score in scores:
        if one_setting:
            shared, row, column = first.setting, score.method, score.metric
        elif one_metric:
            shared, row, column = first.metric, score.method, score.setting
        else:
            shared, row, column = "by setting", f"{score.method} ({score.setting})", score.metric
        cells[row][column] = f"{score.value:g}"
        empty_row[column] = ""
    rows = [[row, *(empty_row | values).values()] for row, values in cells.items()]
    table = "".join(render_records(["method", *empty_row], rows, "table"))
    return f"Published in {first.source} ({shared}):\n{table.rstrip()}"


def _reflowed(docstring: str) -> str:
    """Wrap a docstring's prose and its indented descriptions anew, and leave other lines alone."""
    blocks: list[list[str]] = []  # the indent and the text of each paragraph or lone line
    in_section, open_indent = False, None
    for line in docstring.splitlines():
        text = line.lstrip()
        indent = line.removesuffix(text)
        in_section |= line.startswith("---")
        is_prose = text and in_section == bool(indent)
        if is_prose and indent == open_indent:
            blocks[-1][1] += f" {text}"
        else:
            blocks.append([indent, text])
        open_indent = indent if is_prose else None
    return "\n".join(_hanging(indent, text) for indent, text in blocks)


def _hanging(start: str, text: str) -> str:
    """Wrap text, with every line indented as far as `start` reaches."""
    lines = textwrap.wrap(text, _WIDTH - len(start), break_long_words=False, break_on_hyphens=False)
    return (start + f"\n{' ' * len(start)}".join(lines)).rstrip()
