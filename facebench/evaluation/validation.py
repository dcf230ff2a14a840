"""Checks on a protocol's splits, which would otherwise give a wrong score or an obscure error."""

import numpy as np

from facebench._execution.keys import digest_of
from facebench.base.kinds import IntArray, TextArray
from facebench.base.pairs import Pairs
from facebench.base.samples import Samples, Setting
from facebench.base.task import Task
from facebench.errors import InputError

_MOST_COMPARED = 50_000
"""In a larger set, overlap is looked for by index alone."""


def check_samples(samples: Samples) -> None:
    """Raise `InputError` unless each array has one entry for each sample."""
    fields = ("names", "target", "units", "failed_to_acquire")
    arrays = {name: getattr(samples, name) for name in fields}
    for name, array in (arrays | dict(samples.columns)).items():
        if array is not None and np.shape(array)[:1] != (len(samples),):
            raise InputError(
                f"The samples' {name} has shape {np.shape(array)}; expected an entry for each of "
                f"{len(samples):,} samples."
            )


def check_indices(protocol: str, setting: Setting, samples: Samples, trains: bool = True) -> None:
    """Raise `InputError` for splits that are empty or out of range."""
    where = f"The setting {setting.name} of {protocol}"
    if not setting.splits:
        raise InputError(f"{where} has no split.")
    for split in setting.splits:
        parts = (split.train, split.reference, split.test) if trains else (split.test,)
        rows = list(map(np.asarray, parts))
        if not all(len(part) for part in rows):
            raise InputError(f"{where} has a split with nothing to train on, or nothing to test.")
        if any(p.dtype.kind not in "iu" or p.min() < 0 or p.max() >= len(samples) for p in rows):
            raise InputError(
                f"{where} has a split that isn't made of indices below {len(samples)}."
            )


def check_setting(
    protocol: str, setting: Setting, samples: Samples, task: Task, trains: bool = True
) -> None:
    """Raise `InputError` also for splits that test on training data, or that the task refuses."""
    check_indices(protocol, setting, samples, trains)
    if trains and not setting.overlap:
        _refuse_overlap(f"The setting {setting.name} of {protocol}", setting, samples)
    for number, split in enumerate(setting.splits, 1):
        where = f"side of split {number} of {setting.name} in {protocol}"
        if trains:
            check_side(f"The training {where}", task, samples, split.train, split.train_pairs)
        check_side(f"The test {where}", task, samples, split.test, split.test_pairs)


def check_side(
    where: str, task: Task, samples: Samples, rows: IntArray, pairs: Pairs | None
) -> None:
    """Run the task's own check of one side of a split, and say `where` it failed."""
    try:
        task.check_side(samples, np.asarray(rows), pairs)
    except InputError as error:
        raise InputError(f"{where} {error}") from None


def _refuse_overlap(where: str, setting: Setting, samples: Samples) -> None:
    by_content: IntArray = np.arange(len(samples))
    by_listing = by_content
    comparable = samples.kind != "scenes" and samples.data.size and len(samples) <= _MOST_COMPARED
    if comparable and (samples.kind != "vectors" or len(set(samples.names)) < len(samples)):
        contents = [digest_of(sample) for sample in samples.data]
        digests = np.where(samples.acquired, contents, by_content)
        by_content = _numbered(digests)
        by_listing = _numbered(np.char.add(digests, np.asarray(samples.names, str)))
    for split in setting.splits:
        test, training = np.asarray(split.test), np.r_[split.train, split.reference]
        listed, equal = (np.isin(ids[test], ids[training]) for ids in (by_listing, by_content))
        # Real sets hold a few equal pictures under other names, and short vectors often agree.
        mostly_copies = samples.kind != "vectors" and equal.mean() > 0.5
        if len(seen := test[equal if mostly_copies else listed]):
            raise InputError(
                f"{where} trains on {len(seen):,} of its {len(test):,} test samples, such as "
                f"{samples.names[seen[0]]}, so the scores would be too high. Keep them apart, or "
                "give the reason as the setting's `overlap`."
            )


def _numbered(keys: TextArray) -> IntArray:
    return np.unique(keys, return_inverse=True)[1]
