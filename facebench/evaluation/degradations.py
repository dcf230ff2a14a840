"""``--degrade``: its levels as parts, and as settings and tables of a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Self, cast

from facebench.base.degradation import Degradation
from facebench.base.kinds import Kind, spell
from facebench.base.samples import Damage, Setting
from facebench.base.tables import Table
from facebench.errors import InputError, ParameterError
from facebench.pipeline.parameters import checked_values, configured
from facebench.registry import Registry
from facebench.results.run import Options, Run

MOST_LEVELS = 200
"""Of all degradations together."""

_NOTE = (
    "Only the test pictures are degraded, after cropping and alignment. Each method was tuned "
    "and fitted once, on the original pictures."
)


@dataclass(frozen=True)
class Degradations:
    """The parts that damage a run's test pictures, by name and level, from mild to severe."""

    parts: Mapping[tuple[str, float], Degradation]

    @classmethod
    def of(cls, options: Options, registry: Registry) -> Self:
        """Check the names and the levels. A name without levels has its part's own."""
        levels_by_name, imported = options.degrade, options.imported_names
        if levels_by_name and imported:
            raise InputError(
                f"--degrade can't apply to {imported[0]}, which was computed outside facebench. "
                "Leave it out, or wrap your network as a representation in a --plugin."
            )
        if (count := sum(map(len, levels_by_name.values()))) > MOST_LEVELS:
            raise InputError(f"--degrade has {count:,} levels, past the limit of {MOST_LEVELS}.")
        parts = {}
        for name, asked_levels in levels_by_name.items():
            part = registry.make(Degradation, name)
            if not (levels := asked_levels or part.levels):
                raise InputError(f"{name} has no default levels. Give some, as in {name}=1,2.")
            key = f"{name}.level"
            try:
                values = checked_values(part, key, levels)
            except ParameterError as error:
                raise InputError(f"--degrade {str(error).replace(key, name, 1)}") from None
            falling = len(part.levels) > 1 and part.levels[0] > part.levels[-1]
            for level in sorted(cast(tuple[float, ...], values), reverse=falling):
                parts[name, float(level)] = configured(part, {key: level})
                parts[name, level].check()
        return cls(parts)

    @property
    def levels(self) -> dict[str, tuple[float, ...]]:
        """As `Options.degrade` records them, so that a run outlives a part's own levels."""
        levels: dict[str, tuple[float, ...]] = {}
        for name, level in self.parts:
            levels[name] = (*levels.get(name, ()), level)
        return levels

    def part(self, damage: Damage | None) -> Degradation | None:
        """Return the part behind a setting's damage, if it has any."""
        return self.parts[damage.degradation, damage.level] if damage else None

    def check(self, kind: Kind) -> None:
        """Raise `InputError` unless samples of this kind can be damaged."""
        if self.parts and kind not in ("pictures", "clips"):
            raise InputError(
                f"--degrade needs pictures or clips of faces, and the samples are {kind}."
            )

    def settings_from(self, setting: Setting) -> Iterator[Setting]:
        """Yield a setting for each level, with the same splits."""
        for (name, level), part in self.parts.items():
            yield replace(
                setting,
                name=f"{setting.name} {name}={spell(level)}",
                label=f"{setting.label or setting.name} {name}={spell(level)}",
                training_size=None,
                damage=Damage(setting.name, name, level, part.unit),
                description=f"As {setting.label or setting.name}, but the test pictures are "
                f"degraded by {name} at level {spell(level)} ({part.unit}).",
            )

    def added_to(self, run: Run) -> Run:
        """Add the settings of a run's damaged rows, and a table for each degradation."""
        if not self.parts:
            return run
        settings, tables = [], []
        for setting in run.settings:
            damaged = list(self.settings_from(setting))
            settings += [setting, *damaged]
            measured_methods = {row.method for row in run.rows if row.setting == setting.name}
            rows = {
                row.method: row
                for table in reversed(run.tables)
                for row in table.rows
                if row.method in measured_methods
            }
            for (name, unit), level_settings in groupby(
                damaged, attrgetter("damage.degradation", "damage.unit")
            ):
                table = Table(
                    f"With {name} ({unit})",
                    tuple(rows.values()),
                    tuple(metric.name for metric in run.leading_metrics),
                    across="settings",
                    settings=(setting.name, *(level.name for level in level_settings)),
                )
                tables.append(table)
        undamaged = tuple(setting.name for setting in run.settings)
        return replace(
            run,
            settings=tuple(settings),
            tables=(
                *(replace(table, settings=table.settings or undamaged) for table in run.tables),
                *tables,
            ),
            notes=(*run.notes, _NOTE),
        )
