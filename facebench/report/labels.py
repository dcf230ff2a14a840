"""How a report writes a method's name and a p-value, so that all its parts agree."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from facebench.results.run import Run

_MOST_NAMED = 4


def labels_of(run: Run, renamed: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return each method's label in the first table that gives it one. No two are equal.

    `renamed` holds new labels, by method or by present label.
    """
    renamed = renamed or {}
    lines = [row for table in reversed(run.tables) for row in reversed(table.rows)]
    given = {row.method: row.label for row in lines if row.label != row.method}
    labels = {row.method: given.get(row.method, row.method) for row in run.rows}
    labels = {m: renamed.get(m) or renamed.get(label) or label for m, label in labels.items()}
    uses = Counter(labels.values())
    return {
        method: label if uses[label] == 1 or label == method else f"{label} ({method})"
        for method, label in labels.items()
    }


def chain_labels(run: Run, labels: Mapping[str, str]) -> dict[str, str]:
    """Return each chain's label: what its rows' `labels` share before their pinned values."""
    stems: dict[str, set[str]] = {}
    for row in run.rows:
        stems.setdefault(row.chain, set()).add(labels[row.method].partition(" [")[0])
    uses = Counter(stem for own in stems.values() for stem in own)
    return {
        chain: min(own) if len(own) == 1 == uses[min(own)] else chain
        for chain, own in stems.items()
    }


def isolated(name: str) -> str:
    """Keep a right-to-left name from reordering the words and numbers beside it in a sentence."""
    right_to_left = {"R", "AL"} & set(map(unicodedata.bidirectional, name))
    return f"\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}" if right_to_left else name


def joined(names: Sequence[str], word: str = "and") -> str:
    """List names in a sentence, as in "a, b and c". Of many, the last are only counted."""
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} others"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def p_text(p: float) -> str:
    """Write a p-value as papers do. One that is just under 0.05 is not rounded up to it."""
    if p < 0.001:
        return "p < 0.001"
    if 0.0495 <= p < 0.05:
        return "p < 0.05"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def p_figure(p: float) -> str:
    """Write a p-value for a cell whose heading says what it is."""
    return p_text(p)[2:].removeprefix("= ")
