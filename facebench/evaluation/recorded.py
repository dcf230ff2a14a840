"""Repeating a run as it was recorded, without running code that the user didn't name."""

import filecmp
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from facebench._progress import log
from facebench.base.decisions import Decisions
from facebench.base.protocol import Experiment, Protocol
from facebench.base.rows import Row
from facebench.errors import InputError, UnknownNameError
from facebench.evaluation.selection import RowSpec, is_object, rebuilt
from facebench.pipeline.parameters import ParameterKey, is_for_protocol
from facebench.pipeline.variants import combinations
from facebench.registry import registry
from facebench.results.run import Options, Run

PICTURES_KEY = "protocol.pictures"


@dataclass(frozen=True)
class Recorded:
    """The choices that a run or a report recorded, which current defaults must not change."""

    options: Options
    decisions: Sequence[Decisions]
    """As `Run.decisions`."""
    methods: Collection[str]
    run: Run | None = None
    """For its splits. A report has none, and draws them again from its seed and decisions."""

    @classmethod
    def of(cls, run: Run) -> Self:
        """Take a run's record."""
        return cls(run.options, run.decisions, {row.method for row in run.rows}, run)

    def without_copies(self) -> Self:
        """Forget the near copies. They are recorded by rows, which move as pictures come or go."""
        kept = [replace(decisions, near_copies=None) for decisions in self.decisions]
        return replace(self, decisions=kept)

    def decisions_for(self, options: Options, protocol: Protocol) -> Decisions:
        """Return the decisions of the recorded variant that `protocol` is, if there is one."""
        before, now = _protocol_values(self.options), _protocol_values(options)
        for values, decisions in zip(combinations(before), self.decisions, strict=False):
            if before.keys() == now.keys() and all(
                getattr(protocol, name) == value for name, value in values.items()
            ):
                return decisions
        return Decisions()

    def with_splits(self, experiment: Experiment) -> Experiment:
        """Put the recorded splits in an experiment, if it has the samples that they index."""
        run = self.run
        if run is None or not run.has_samples(experiment.samples, experiment.fingerprint):
            return experiment
        known = {setting.name: setting for setting in run.settings}
        return replace(
            experiment, settings=tuple(known.get(s.name, s) for s in experiment.settings)
        )


def _protocol_values(options: Options) -> dict[str, tuple[Any, ...]]:
    pins = with_pictures(options, None).set
    return {ParameterKey.parse(key).parameter: pins[key] for key in filter(is_for_protocol, pins)}


def options_for_rows(recorded: Options, rows: Sequence[Row], overrides: Options) -> Options:
    """Take a run's data, and the candidates of some of its rows, where the user gave none."""
    pins = {key: values for key, values in recorded.set.items() if is_for_protocol(key)}
    for row in reversed(rows):
        pins |= {key: (value,) for key, value in row.pinned.items() if is_for_protocol(key)}
    tune = {
        key: values
        for key, values in recorded.tune.items()
        for row in rows
        if key in row.candidates or ParameterKey.parse(key).part in row.chain.split("+")
    }
    return replace(
        overrides,
        protocol=recorded.protocol,
        data=recorded.data,
        set={**pins, **overrides.set},
        tune={key: values for key, values in tune.items() if key not in overrides.set}
        | {**overrides.tune},
        settings=overrides.settings or recorded.settings,
        train=recorded.train,
        splits=recorded.splits,
    )


def spec_of(row: Row, recorded: Options, overrides: Options) -> RowSpec:
    """Ask for a stored row again, with its parameters where the user gave none.

    Raises `InputError` if its method was an object that can't be rebuilt.
    """
    entries = (*recorded.methods, *recorded.add)
    for entry in filter(is_object, entries) if row.chain not in entries else ():
        # An object must not pass for the chain that it spells, to which parts may have been added.
        if entry == "<object>" or f"{row.chain}+".startswith(f"{entry[1:-1]}+"):
            rebuilt(entry, recorded)
    overridden = {*overrides.set, *overrides.tune, *filter(is_for_protocol, row.pinned)}
    pins = {key: (value,) for key, value in row.pinned.items() if key not in overridden}
    return RowSpec(row.chain, pins=pins).resolved_in(recorded, overridden)


def relocated(
    run: Run, data: str | PathLike[str] | None = None, *, unedited: bool = False
) -> Options:
    """Return a run's options, with its own copies in place of the files that are gone.

    Parameters
    ----------
    run
    data
        Where the data is now. For a table of pictures, that may be the pictures' folder.
    unedited
        Whether to take the copy also of a file that has been edited since the run.

    Returns
    -------
    Options
        Its `plugins` say where those files are, and not that they may run.
    """

    def source(path: str, unedited: bool = unedited) -> str:
        copy = run.copies.get(path)
        if not copy or (Path(path).is_file() and (not unedited or filecmp.cmp(path, copy, False))):
            return path
        return copy

    options, table = run.options.with_paths(source), run.options.data
    if data is not None:
        place = Path(data).expanduser().absolute()
        if table is None or run.picture_folder is None or not place.is_dir():
            return replace(options, data=str(place))
        return with_pictures(replace(options, data=source(table, True)), str(place))
    is_usual = options.data == table and PICTURES_KEY not in options.set
    if is_usual or run.picture_folder is None or not Path(run.picture_folder).is_dir():
        return options
    return with_pictures(options, run.picture_folder)


def moved(run: Run, data: str | PathLike[str]) -> Run:
    """Return a run as if it had read its data, or its table's pictures, where they are now."""
    options = relocated(run, data, unedited=True)
    folder = run.picture_folder
    if folder is not None and options.data is not None:
        folder = str(options.set.get(PICTURES_KEY, [Path(options.data).parent])[0])
    copies = {**run.copies, **{copy: copy for copy in run.copies.values()}}
    return replace(run, options=options, picture_folder=folder, copies=copies)


def missing_data(run: Run) -> str | None:
    """Return the place where a run read its pictures, if they are no longer there."""
    place, first = run.picture_folder or run.options.data, Path(run.names[0])
    if place is None or not run.read_pictures or Path(place).exists():
        return None
    # The absolute paths of a table don't depend on its folder.
    return None if first.is_absolute() and first.exists() else place


def to_repeat(run: Run, data: str | PathLike[str] | None, *, unedited: bool = False) -> Options:
    """As `relocated`, and tell the user what may keep the data from loading."""
    if data is None and (place := missing_data(run)):
        raise InputError(
            f"The run's pictures were in {place}, which isn't there. Give their place as --data."
        )
    if run.protocol_is_object:
        log.info("The run's protocol was an object in Python, so a --plugin must define it.")
    options = relocated(run, data, unedited=unedited)
    if data is None and options.data != run.options.data:
        log.info(
            f"{run.options.data} is missing or has been edited, so the run's own copy of it is "
            "read. If the pictures have moved, give their folder as --data."
        )
    return options


def check_protocol_loads(run: Run, plugins: Collection[object]) -> None:
    """Raise `InputError` if only the program that made a run knows its protocol."""
    name = run.options.protocol
    if run.protocol_is_object and not plugins and name not in registry().names(Protocol):
        raise InputError(
            "The run's data came from objects in Python, so it can't be loaded again, unless "
            f"a --plugin file defines the protocol '{name}'."
        )


def with_pictures(options: Options, folder: str | None) -> Options:
    """Set the folder of a table's pictures, or unset it. A sweep over several folders stays."""
    if len(options.set.get(PICTURES_KEY, ())) > 1:
        return options
    others = {key: values for key, values in options.set.items() if key != PICTURES_KEY}
    return replace(options, set=others if folder is None else others | {PICTURES_KEY: (folder,)})


def plugins_to_add(recorded: Sequence[str], trusted: Sequence[str]) -> str:
    """Say which of a run's plugin files the user didn't name, or return "" if there are none.

    Whoever sent a run chose the files that it names, so they run only if the user names them too.
    """
    names = {Path(path).name for path in trusted}
    if len(trusted) >= len(recorded):
        return ""
    missing = [path for path in recorded if Path(path).name not in names] or recorded
    options = shlex.join(word for path in missing for word in ("--plugin", path))
    return f"It used plugin files, which can run any code. If you trust them, add: {options}"


@contextmanager
def suggesting_plugins(recorded: Sequence[str], trusted: Sequence[str]) -> Iterator[None]:
    """Add `plugins_to_add` to an error about an unknown name, which one of those may define."""
    try:
        yield
    except UnknownNameError as error:
        if advice := plugins_to_add(recorded, trusted):
            raise InputError(
                f"The run needs '{error.name}', which isn't installed. {advice}"
            ) from None
        raise
