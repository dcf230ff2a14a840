"""The settings of a user's data: the split that they gave, or drawn ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facebench import InputError, Samples, Setting, Split
from facebench.base import BoolArray, IntArray, Request, Splitter
from facebench.datasets import drawn_settings, join_groups, tie_identical
from facebench_protocols.loading import with_open_sets
from facebench_protocols.own.inventory import Findings, Inventory

_TRAIN = (0.5,)
_SPLITS = 5


class StratifiedSplitter(Splitter):
    """The usual splitter: each class, if there are classes, both trains and is tested."""

    may_part_copies = True

    def duplicate_groups(self) -> IntArray | None:
        return None if self.near_copies is None else join_groups(self.groups, self.near_copies)

    def whole_groups(self) -> IntArray | None:
        return tie_identical(self.samples, join_groups(self.people, self.groups, self.near_copies))

    def draw(self, size: float, request: Request) -> Setting:
        stratified = self.strata is not None
        samples = replace(self.samples, duplicate_groups=self.duplicate_groups())
        if self.strata is not None:
            samples = replace(samples, target=self.strata)
        groups = join_groups(self.people, self.groups)
        try:
            (setting,) = drawn_settings(
                samples, replace(request, train=()), (size,), _SPLITS, groups, stratified
            )
        except InputError as error:
            raise InputError(f"{error}{self._hint(max(request.train or _TRAIN))}") from None
        return setting

    def _hint(self, largest_size: float) -> str:
        """Name a further way out for samples that can't be split."""
        if self.strata is not None and np.isfinite(largest_size):
            needed = max(2, int(largest_size) + 1)
            class_sizes = np.unique(self.strata, return_counts=True)[1]
            if 2 <= (class_sizes >= needed).sum() < len(class_sizes):
                return f" --min-per-class {needed} does that."
        if self.people is None:
            return ""
        return (
            " Each label counts as a person, whose samples form a group. If the labels aren't "
            "people, give that column another name."
        )


def splitter_of(
    inventory: Inventory, samples: Samples, near_copies: IntArray | None = None
) -> Splitter:
    """Make the splitter of the inventory's task."""
    return (inventory.task.splitter or StratifiedSplitter)(
        samples=samples,
        strata=inventory.strata,
        people=inventory.people if inventory.task.tests_new_people else None,
        groups=inventory.groups,
        near_copies=near_copies,
    )


def draw_settings(source: str, splitter: Splitter, request: Request) -> tuple[Setting, ...]:
    """Draw a setting for each training size, or raise an `InputError` that names the `source`."""
    if request.splits is None:
        request = replace(request, splits=_SPLITS)
    try:
        return tuple(
            splitter.draw(size, request) for size in dict.fromkeys(request.train or _TRAIN)
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def with_open_settings(
    closed: Sequence[Setting], samples: Samples, request: Request
) -> tuple[Setting, ...]:
    """Add "open-set" for the first setting and "NAME-open" for the others, if requested."""
    return tuple(
        replace(setting, name="open-set") if setting.name == f"{closed[0].name}-open" else setting
        for setting in with_open_sets(closed, samples, request)
    )


def given_setting(
    inventory: Inventory, training: BoolArray, splitter: Splitter, request: Request
) -> tuple[Setting, Findings]:
    """Train and test as the user's split says. Also return what they should know of it."""
    split, target = Split.of(training), inventory.target
    if not training.any():
        return Setting("all", (split,), label="All samples"), {}
    if inventory.names_known_people and request.decisions.tests_strangers:
        strangers = split.test[~np.isin(target[split.test], target[split.train])]
        if 0 < len(strangers) < len(split.test):
            split = replace(split, strangers=strangers)
    overlap = "The user gave it, and is told."
    setting = Setting("given", (split,), groups=splitter.whole_groups(), overlap=overlap)
    return setting, _split_findings(splitter, training, open_set=setting.open_set)


def _split_findings(splitter: Splitter, training: BoolArray, *, open_set: bool) -> Findings:
    """Find the people and groups on both sides of a user's split, and the untrained classes."""
    kept_apart = {
        "People on both sides of the split (these can make the scores optimistic)": splitter.people,
        "Groups on both sides of the split (these make the scores optimistic)": splitter.groups,
    }
    findings: Findings = {
        text: np.intersect1d(column[training], column[~training]).astype(str).tolist()
        for text, column in kept_apart.items()
        if column is not None
    }
    if (strata := splitter.strata) is not None:
        unseen = np.setdiff1d(strata[~training], strata[training]).astype(str).tolist()
        fate = "tested as strangers" if open_set else "counted as errors"
        findings[f"Classes with no training sample, {fate}"] = unseen
    return findings
