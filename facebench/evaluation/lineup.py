"""The line-up: which rows a comparison runs, and the tables in which they stand."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from facebench.base.kinds import Value
from facebench.base.method import Method
from facebench.base.tables import Published, Table, TableRow
from facebench.errors import InputError, ParameterError, PluginError, blaming, unknown_name
from facebench.evaluation.selection import RowSpec, unused_name
from facebench.pipeline.chains import MethodLike, completed, method_name, read_method
from facebench.pipeline.compatibility import MismatchError, Problem
from facebench.pipeline.grid import grid_chains
from facebench.pipeline.parameters import (
    ParameterKey,
    Pins,
    configured,
    is_for_protocol,
    name_of,
    read_assignments,
)
from facebench.pipeline.variants import (
    Variant,
    addressed,
    combinations,
    parts_of,
    variants_of,
    with_pins,
)
from facebench.registry import Registry

MAX_ROWS = 2_000


@dataclass
class Lineup:
    """Collects variants as tables mention them, each once."""

    registry: Registry
    problem: Problem
    pins: Pins
    tune: Pins
    seed: int

    variants: dict[str, Variant] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Chains of the grid that don't run, with the reason."""

    checked: dict[str, tuple[Value, ...]] = field(default_factory=dict)
    """The user's assignments that some method took, converted to the parameters' types."""

    touched: set[str] = field(default_factory=set)
    """The parts to which the user gave a value."""

    _untouched: dict[str, str] = field(default_factory=dict)
    """For each chain, the name of its row, as long as the user has pinned nothing in it."""

    _given_names: set[str] = field(default_factory=set)
    """The names of rows that may differ from the chain of the same name."""

    def add_table(self, table: Table) -> None:
        """Add one of a protocol's tables, with a row for each value of a sweep."""
        rows = [
            expanded
            for row in table.rows
            for expanded in ([row] if row.method is None else self._enter(RowSpec(row.method), row))
        ]
        self.tables.append(replace(table, rows=tuple(rows)))

    def rows_of(self, specs: Iterable[RowSpec]) -> list[TableRow]:
        """Add the user's methods, and return their rows."""
        return [row for spec in specs for row in self._enter(spec)]

    def rows_of_grid(self, *axes: Sequence[str]) -> list[TableRow]:
        """Add those of the `grid_chains` that can run. Each part named must fit in some chain."""
        assigned = {ParameterKey.parse(key).part for key in (*self.pins, *self.tune)}
        rows, misfits = [], {name.lower() for axis in axes for name in axis}
        for chain in grid_chains(self.registry, self.problem.task, *axes):
            try:
                rows += self._enter(RowSpec(chain))
            except (MismatchError, ParameterError, PluginError) as error:
                self.left_out[chain] = str(error).removeprefix(f"{chain} doesn't fit: ").rstrip(".")
                if isinstance(error, MismatchError):
                    continue
                if assigned & set(chain.split("+")):
                    raise
            misfits -= set(chain.split("+"))
        for name in sorted(misfits):
            reasons = (why for chain, why in self.left_out.items() if name in chain.split("+"))
            reason = next(reasons, f"the task is {self.problem.task.name}")
            raise InputError(f"No chain with {name} can run here: {reason}.")
        if self.left_out and not rows:
            raise InputError(f"No chain of the grid can run: {min(self.left_out.values())}.")
        return rows

    def extend_tables(self, rows: Sequence[TableRow]) -> None:
        """Put more rows in every table that lacks them."""
        for index, table in enumerate(self.tables):
            present = {row.method for row in table.rows}
            new = dict.fromkeys(row for row in rows if row.method not in present)
            self.tables[index] = replace(table, rows=(*table.rows, *new))

    def refuse_unused_assignments(self) -> None:
        """Raise `InputError` for a ``--set`` or ``--tune`` that no method took."""
        present = self.part_names()
        for key in (*self.pins, *self.tune):
            if key in self.pins and key in self.tune:
                raise InputError(f"{key} is given to both --set and --tune. Choose one.")
            owner = ParameterKey.parse(key).part
            if owner in self.registry.names() and owner not in present:
                raise InputError(
                    f"{key} changes nothing, since no method of this run uses {owner}."
                )
            if owner not in present:
                raise unknown_name("part in this run named", owner, {*present, "protocol"})

    def applicable(self, published: Sequence[Published]) -> list[Published]:
        """Keep the scores that are quoted, or whose method runs as the protocol defines it."""
        quoted = {row.label for table in self.tables for row in table.rows if row.method is None}
        return [
            replace(figure, method=self._untouched.get(figure.method, figure.method))
            for figure in published
            if figure.method in quoted or figure.method in self._untouched
        ]

    def part_names(self) -> set[str]:
        """Name the parts of all rows so far."""
        return {name_of(part) for variant in self.variants.values() for part in variant.parts}

    def _method_of(self, spec: RowSpec, written: MethodLike) -> Method:
        """Build a row's method, under a name that no different method has."""
        method = read_method(written, self.registry, self.problem)
        if spec.is_plain_chain and method.name not in self._given_names:
            return method
        taken = {variant.method.name for variant in self.variants.values()}
        self._given_names.add(name := unused_name(spec.name or method.name, taken))
        return replace(method, name=name)

    def _enter(self, spec: RowSpec, row: TableRow | None = None) -> list[TableRow]:
        """Add the methods that a row stands for. `row` is its line in the protocol's table."""
        chains, rows = completed(spec.method, self.registry, self.problem), []
        for chain in chains:
            name = spec.name
            if name and len(chains) > 1:
                name += f"+{method_name(chain[-1])}"
            rows += self._enter_method(self._method_of(replace(spec, name=name), chain), spec, row)
        return rows

    def _enter_method(self, method: Method, spec: RowSpec, row: TableRow | None) -> list[TableRow]:
        """Add a method's variants."""
        rows_pins = _checked_pins(spec, method)
        shared_pins, tuned = addressed(method, self.pins), addressed(method, self.tune)
        self.checked |= shared_pins | tuned
        users_pins = shared_pins | rows_pins
        self.touched |= {ParameterKey.parse(key).part for key in users_pins | tuned}
        tables_pins = read_assignments(row.parameters if row else (), "A table's parameter")
        tables_pins = {key: values for key, values in tables_pins.items() if key not in self.tune}
        if (count := len(self.variants) + math.prod(map(len, users_pins.values()))) > MAX_ROWS:
            raise InputError(
                f"With {method.name}, the methods and their sweeps make {count:,} rows, past the "
                f"limit of {MAX_ROWS:,}. Give fewer methods or values."
            )
        with blaming(f"Setting the parameters of {method.name}"):
            variants = [
                variant
                for built, pins in self._rebuilt(method, tables_pins | users_pins)
                for variant in variants_of(built, pins, self.tune, self.seed)
            ]
        # A row's name stands for its own parameters, except those that it sweeps.
        implied = [key for key, values in rows_pins.items() if spec.name and len(values) == 1]
        rows = []
        for variant in variants:
            pinned = {key: value for key, value in variant.pinned.items() if key not in implied}
            name = with_pins(method.name, pinned)
            self.variants.setdefault(name, replace(variant, pinned=pinned))
            if spec.is_plain_chain and not users_pins:
                self._untouched[name] = name
                self._untouched.setdefault(method.name, name)
            shown = {key: value for key, value in pinned.items() if key in users_pins}
            label = with_pins((row and row.label) or method.name, shown)
            rows.append(TableRow(label, name, row.remark if row else ""))
        return rows

    def _rebuilt(self, method: Method, pins: Pins) -> Iterator[tuple[Method, Pins]]:
        """Build a recipe's method anew for each combination of the recipe's own parameters."""
        if method.recipe is None:
            yield method, pins
            return
        recipe_pins = {
            key: values
            for key, values in addressed(method, pins).items()
            if ParameterKey.parse(key).part == name_of(method.recipe)
        }
        for values in combinations(recipe_pins):
            built = read_method(configured(method.recipe, values), self.registry, self.problem)
            settled = {key: (value,) for key, value in values.items()}
            yield replace(built, name=method.name), {**pins, **settled}


def _checked_pins(spec: RowSpec, method: Method) -> dict[str, tuple[Value, ...]]:
    """Convert a row's own parameters, or raise `InputError` if it lacks the part of one."""
    pins = addressed(method, spec.pins)
    for key in spec.pins:
        if key not in pins and not is_for_protocol(key):
            parts = set(map(name_of, parts_of(method)))
            raise unknown_name(f"part of {method.name} named", ParameterKey.parse(key).part, parts)
    return pins
