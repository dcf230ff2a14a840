"""Whether two runs measured the same thing, so that their scores may share a table."""

from collections.abc import Mapping
from itertools import zip_longest

import numpy as np

from facebench.base.kinds import Array, Value
from facebench.base.protocol import Protocol
from facebench.base.samples import Setting, Split
from facebench.registry import registry
from facebench.results.run import Options, Run

_OUTPUT_ONLY = ("contact_sheet",)
_MANY = 0.25


def why_incomparable(a: Run, b: Run) -> str | None:
    """Say why the scores of two runs can't be compared, if they can't."""
    if a.options.protocol != b.options.protocol:
        return f"their protocols differ ({a.options.protocol} and {b.options.protocol})"
    if a.task != b.task:
        return f"their tasks differ ({a.task} and {b.task})"
    by_names = _match_by_names(a, b)
    values_a, values_b = _protocol_values(a.options), _protocol_values(b.options)
    for key in sorted({*values_a, *values_b}):
        if values_a.get(key) != values_b.get(key) and not by_names:
            return f"they differ in --set {key}"
    if a.fingerprint != b.fingerprint and not (by_names and np.array_equal(a.target, b.target)):
        return f"their data differ (fingerprints {a.fingerprint[:12]} and {b.fingerprint[:12]})"
    if len(a.names) != len(b.names):
        return f"their settings or splits draw on {len(a.names):,} and {len(b.names):,} samples"
    if not a.has_samples(b, a.fingerprint):
        return "they list the samples in another order, so their splits differ"
    units_a, units_b = (np.unique(run.units, return_inverse=True)[1] for run in (a, b))
    if not np.array_equal(units_a, units_b):
        return f"their intervals resample different units ({a.unit_name} and {b.unit_name})"
    if a.options.tuning != b.options.tuning:
        return f"their tuning differs ({a.options.tuning} and {b.options.tuning})"
    if len(rates := {a.options.false_accept, b.options.false_accept} - {None}) > 1:
        return f"their --false-accept differs ({' and '.join(sorted(map(str, rates)))})"
    shared = [(in_a, in_b) for in_a in a.settings for in_b in b.settings if in_a.name == in_b.name]
    if not shared:
        return "their splits differ, as they have no setting in common"
    for in_a, in_b in shared:
        if len(in_a.splits) != len(in_b.splits):
            return f"they have {len(in_a.splits)} and {len(in_b.splits)} splits of {in_a.name}"
        if not _same_splits(in_a, in_b):
            cause = f"their splits of {in_a.name} differ"
            if a.options.seed == b.options.seed:
                return cause
            return f"{cause} (seeds {a.options.seed} and {b.options.seed})"
    return None


def same_data(a: Run, b: Run) -> bool:
    """Return whether two runs predict the same targets from the same samples, however split."""
    if a.task != b.task:
        return False
    if _match_by_names(a, b) and np.array_equal(a.target, b.target):
        return True
    # A protocol's fingerprint may leave out which of its columns is predicted.
    same_length = len(a.target) == len(b.target)
    return a.fingerprint == b.fingerprint and (
        not same_length or np.array_equal(np.sort(a.target, axis=0), np.sort(b.target, axis=0))
    )


def may_share_samples(a: Run, b: Run) -> bool:
    """Return whether two data sets have one source, or the same names for many samples."""
    sources = [(run.options.protocol, run.options.data) for run in (a, b)]
    if a.fingerprint == b.fingerprint or (sources[0] == sources[1] and a.reference is not None):
        return True
    return len(_file_names(a) & _file_names(b)) > _MANY * min(len(a.names), len(b.names))


def _match_by_names(a: Run, b: Run) -> bool:
    """A run that read no pictures knows its samples by their names and targets alone."""
    return not (a.read_pictures and b.read_pictures) and np.array_equal(a.names, b.names)


def _file_names(run: Run) -> set[tuple[str, ...]]:
    """Return the samples' names with one folder at most, since a manifest's paths may be longer.

    Arrays are named by their indices, which says nothing.
    """
    names = (name for name in run.names.astype(str).tolist() if not name.isdigit())
    return {tuple(name.replace("\\", "/").split("/")[-2:]) for name in names}


def _protocol_values(options: Options) -> dict[str, tuple[Value, ...]]:
    """Return the values of ``--set`` that shape the samples in a way that no fingerprint shows."""
    installed = registry()
    defaults: Mapping[str, Value] = {}
    ignored: tuple[str, ...] = _OUTPUT_ONLY
    # A protocol from a plugin file isn't asked, since that would run the file.
    if options.protocol in installed.names(Protocol):
        protocol = installed.get(Protocol, options.protocol)()
        defaults, ignored = protocol.get_params(), (*ignored, *protocol.data_parameters)
    return {
        key: values
        for key, values in options.set.items()
        if (name := key.removeprefix("protocol.")) != key
        and name not in ignored
        and not (name in defaults and values == (defaults[name],))
    }


def _same_splits(a: Setting, b: Setting) -> bool:
    return all(
        np.array_equal(first, second)
        for split_a, split_b in zip(a.splits, b.splits, strict=True)
        for first, second in zip_longest(_arrays(split_a), _arrays(split_b))
    )


def _arrays(split: Split) -> list[Array]:
    lists = filter(None, (split.train_pairs, split.test_pairs))
    columns = (column for pairs in lists for column in (pairs.left, pairs.right, pairs.same))
    return [split.train, split.test, split.reference, *columns]
