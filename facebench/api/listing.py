"""The list of installed parts, as plain values and as text of at most 80 columns."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from facebench._execution.sources import CORE

WIDTH = 80


class ListedPart(NamedTuple):
    """A line of ``facebench list``."""

    kind: str
    name: str
    package: str
    summary: str


@dataclass(frozen=True)
class Listing:
    """What a registry holds."""

    parts: tuple[ListedPart, ...]
    """Role by role."""
    failures: Mapping[str, str]
    """Why each plugin that failed to load did."""
    conflicts: tuple[str, ...]

    def __str__(self) -> str:
        indent = 4 + max((len(part.name) for part in self.parts), default=0)
        blocks = []
        for kind, parts in groupby(self.parts, lambda part: part.kind):
            lines = (
                hanging(
                    f"  {part.name}".ljust(indent),
                    part.summary + ("" if part.package == CORE else f" ({part.package})"),
                )
                for part in parts
            )
            blocks.append("\n".join([f"{kind.title()}s", *lines]))
        if self.failures:
            lines = (hanging("  ", f"{plugin}: {why}") for plugin, why in self.failures.items())
            blocks.append("\n".join(["Plugins that failed to load", *lines]))
        return "\n\n".join(blocks)


def hanging(start: str, text: str) -> str:
    """Wrap text, with every line indented as far as `start` reaches."""
    wrapped = textwrap.wrap(
        text, WIDTH - len(start), break_long_words=False, break_on_hyphens=False
    )
    return (start + f"\n{' ' * len(start)}".join(wrapped)).rstrip()
