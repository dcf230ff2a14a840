"""What to predict from a user's columns, and by which task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from facebench import InputError, Representation, Task, registry
from facebench.base import (
    Array,
    BoolArray,
    IntArray,
    Kind,
    Request,
    TextArray,
    listed,
    log,
    notes_log,
)
from facebench.datasets import refuse_twin_labels
from facebench.io import Column
from facebench.tasks import Classification, Identity, Pose, Regression
from facebench_protocols.own.inventory import Inventory

_RESERVED = ("label", "group", "split", *Pose.target_columns)
_MOST_NUMBERED_CLASSES = 10


@dataclass(frozen=True)
class Goal:
    """The task and the target that the user named. The data decides what is left open."""

    task: Task | None
    target: tuple[str, ...]

    @classmethod
    def of(cls, task: str | None, target: str | None, request: Request) -> Self:
        """Look the task up, and split a target of several columns at its commas."""
        made = None if task in (None, "auto") else registry(request.plugins).make(Task, str(task))
        if made and Representation not in made.roles:
            raise InputError(
                f"{task} needs whole scenes with their boxes. To compare detectors on your own, "
                "use `facebench compare --protocol manifest --task detection`. To train one, use "
                "`facebench video train`."
            )
        return cls(made, tuple(name.strip() for name in target.split(",")) if target else ())

    @property
    def wanted(self) -> tuple[str, ...]:
        """The columns to predict, as far as is known without the data."""
        if self.target or self.task is None or self.task.labels_are_people:
            return self.target
        return self.task.target_columns

    def inventory(
        self,
        source: str,
        kind: Kind,
        items: Array,
        names: TextArray,
        columns: Mapping[str, Column],
        lines: IntArray | None = None,
    ) -> Inventory:
        """Read the target, the people, the groups and the split from the samples' columns."""
        columns = {_plain(name): column for name, column in columns.items()}
        table = _Table(source, names, lines, columns)
        named = tuple(map(table.name_of, self.target))
        task, note = (self.task, "") if self.task else _task_for(table, named)
        if note:
            notes_log.info(note)
        predicted = named or tuple(table.name_of(name, task) for name in task.target_columns)
        raw_target = table.target(task, predicted)
        try:
            target = task.read_target(raw_target, names)
        except InputError as error:
            raise table.with_lines(task, raw_target, error) from None

        people = table.names_in("label") if "label" in columns.keys() - predicted else None
        hidden = {"split", "label"} if "label" in predicted else {"split"}
        texts = {"label", "group", *(predicted if task.target_type == "labels" else ())}
        numeric = {*Pose.target_columns, *predicted}
        return Inventory(
            source=source,
            kind=kind,
            items=items,
            names=names,
            task=task,
            target=target,
            raw_target=raw_target,
            target_name=" and ".join(name for name in named if name != "label"),
            people=target if task.labels_are_people else people,
            groups=table.filled("group").text if "group" in columns else None,
            training=table.training(),
            columns={
                name: column.text if name in texts else _kept(column, numeric=name in numeric)
                for name, column in columns.items()
                if name not in hidden
            },
            notes=(note,) if note else (),
        )


@dataclass(frozen=True)
class _Table:
    """The samples' columns, with errors that say where a faulty cell is."""

    source: str
    names: TextArray
    lines: IntArray | None
    columns: Mapping[str, Column]

    def place(self, row: int) -> str:
        """Refer to a sample by its line in a file, its number or its path."""
        name = str(self.names[row])
        if self.lines is not None:
            return f"line {self.lines[row]} ({name})"
        return f"sample {name}" if name.isdigit() else name

    def describe_columns(self) -> str:
        """Name the columns, each with its first cell."""
        shown = [f"{name} ('{column.text[0]}')" for name, column in self.columns.items()]
        return f"For {self.place(0)}, it has {listed(shown) or 'no other column'}."

    def name_of(self, wanted: str, task: Task | None = None) -> str:
        """Find a column in any letter case. `task` is the one whose own column it is."""
        for name in sorted(self.columns, key=lambda name: name != wanted):
            if name.casefold() == wanted.casefold():
                return name
        why = f", which {task.name} predicts unless --target names another" if task else ""
        from_folder = self.lines is None and not self.names[0].isdigit()
        advice = " --pattern takes columns from the files' names." if from_folder else ""
        raise InputError(
            f"{self.source} has no column '{wanted}'{why}. {self.describe_columns()}{advice}"
        )

    def filled(self, name: str) -> Column:
        """Return a column, which must have no empty cell."""
        column = self.columns[name]
        if (gaps := np.flatnonzero(column.text == "")).size:
            raise InputError(
                f"{self.source} has no {name} for {len(gaps):,} of its {len(self.names):,} "
                f"samples, such as {self.place(gaps[0])}. Fill these in, or leave the samples out."
            )
        return column

    def names_in(self, name: str) -> TextArray:
        """Return a column of people or classes, none of which may be a variant of another."""
        text = self.filled(name).text
        noun = "labels" if name == "label" else f"{name} values"
        refuse_twin_labels(self.source, noun, set(text.tolist()))
        return text

    def target(self, task: Task, predicted: Sequence[str]) -> Array:
        """Return text for labels, and otherwise numbers if every cell is one."""
        columns = [self.filled(name) for name in predicted]
        cells: list[Array]
        if task.target_type == "labels":
            cells = list(map(self._classes, predicted))
        elif any(np.isnan(column.numbers).any() for column in columns):
            cells = [np.where(np.isnan(c.numbers), c.text, c.numbers.astype(str)) for c in columns]
        else:
            cells = [column.numbers for column in columns]
        return cells[0] if len(cells) == 1 else np.column_stack(cells)

    def _classes(self, name: str) -> TextArray:
        """Return the classes as written, since 1.1 and 1.10 may be two."""
        text = self.names_in(name)
        number_of = dict(zip(text.tolist(), self.columns[name].numbers, strict=True))
        spelling_of: dict[float, str] = {}
        for cell, number in number_of.items():
            if (first := spelling_of.setdefault(number, cell)) != cell:
                log.warning(f"The {name} '{first}' and the {name} '{cell}' count as two classes.")
                break
        return text

    def with_lines(self, task: Task, raw_target: Array, error: InputError) -> InputError:
        """Repeat the task's error with line numbers, which are slow to look up."""
        try:
            task.read_target(
                raw_target, np.array([self.place(row) for row in range(len(raw_target))])
            )
        except InputError as placed:
            error = placed
        return InputError(f"{self.source}: {error}")

    def training(self) -> BoolArray | None:
        """Read the column "split", if there is one."""
        if "split" not in self.columns:
            return None
        sides = np.char.lower(self.columns["split"].text)
        if (others := np.flatnonzero(~np.isin(sides, ["train", "test"]))).size:
            raise InputError(
                f"In {self.source}, split holds '{sides[others[0]]}' for {self.place(others[0])}. "
                "Each entry must be 'train' or 'test'."
            )
        return np.asarray(sides == "train")


def _plain(name: str) -> str:
    """Spell a reserved column's name in lower case."""
    return name.casefold() if name.casefold() in _RESERVED else name


def _kept(column: Column, *, numeric: bool) -> Array:
    """Return a column as a run keeps it: as written, unless it is known to hold numbers."""
    return column.numbers if numeric and not np.isnan(column.numbers).any() else column.values


def _task_for(table: _Table, named: Sequence[str]) -> tuple[Task, str]:
    """Decide on a task, and say why if the user might have meant another."""
    if tuple(named) == Pose.target_columns:
        return Pose(), ""
    if len(named) > 1:
        raise InputError(f"--target names {len(named)} columns. Name one, or add a --task.")
    if named:
        return _by_values(table, named[0])
    if set(Pose.target_columns) <= table.columns.keys():
        if "label" in table.columns:
            log.info(
                "The task is pose, since the data has yaw and pitch. To predict the labels "
                "instead, add --task identity."
            )
        return Pose(), ""
    if "label" not in table.columns:
        raise InputError(
            f"{table.source} needs the column label, the columns yaw and pitch, or a --target. "
            f"{table.describe_columns()}"
        )
    return Identity(), ""


def _by_values(table: _Table, name: str) -> tuple[Task, str]:
    """Take text and a few distinct numbers for classes, and other numbers for a regression."""
    column = table.filled(name)
    text, numbers = column.text, column.numbers
    is_text = np.isnan(numbers)
    count = len(np.unique(numbers[~is_text]))
    are_few = count <= max(2, min(_MOST_NUMBERED_CLASSES, len(text) / 2))
    has_gaps = 0 < is_text.sum() < len(text) and column.missing[is_text].all()
    if not has_gaps and (are_few or is_text.mean() >= 0.5):
        count = len(np.unique(text))
        why = f"The task is classification, since {name} has {count:,} distinct values."
        return Classification(), why + (
            "" if is_text.any() else " --task regression overrides that."
        )
    if is_text.any():
        row = int(is_text.argmax())
        raise InputError(
            f"In {table.source}, {name} holds numbers except in {is_text.sum():,} of {len(text):,} "
            f"samples: {table.place(row)} has '{text[row]}'. Fix them, or use "
            "--task classification."
        )
    return Regression(), (
        f"The task is regression, since {name} has {count:,} distinct numbers. "
        "--task classification overrides that."
    )
