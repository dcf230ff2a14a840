"""Checks on a protocol's splits, which would otherwise give a wrong score or an obscure error."""

import numpy as np

from facebench._execution.keys import digest_of
from facebench.base.kinds import IntArray, TextArray
from facebench.base.samples import Samples, Setting
from facebench.errors import InputError
from facebench.evaluation.pair_trials import PairSet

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


def check_setting(protocol: str, setting: Setting, samples: Samples, for_fitting: bool) -> None:
    """Raise `InputError` for splits that are empty or out of range, or that test on training data.

    Parameters
    ----------
    for_fitting
        Whether all samples will train one model, so that nothing is tested.
    """
    where = f"The setting {setting.name} of {protocol}"
    if not setting.splits:
        raise InputError(f"{where} has no split.")
    for split in setting.splits:
        rows = [np.asarray(part) for part in (split.train, split.reference, split.test)]
        if not all(len(part) for part in rows):
            raise InputError(f"{where} has a split with nothing to train on, or nothing to test.")
        if any(p.dtype.kind not in "iu" or p.min() < 0 or p.max() >= len(samples) for p in rows):
            raise InputError(
                f"{where} has a split that isn't made of indices below {len(samples)}."
            )
    if not (for_fitting or setting.overlap):
        _refuse_overlap(where, setting, samples)


def check_pairs(protocol: str, setting: Setting, samples: Samples, for_fitting: bool) -> None:
    """Raise `InputError` unless each side of each split has genuine pairs and impostor pairs."""
    for number, split in enumerate(setting.splits, 1):
        sides = {
            "training": (split.train, split.train_pairs),
            "test": (split.test, split.test_pairs),
        }
        for side, (rows, pairs) in list(sides.items())[: 1 if for_fitting else 2]:
            own = PairSet.of(samples, rows, pairs)
            where = f"The {side} side of split {number} of {setting.name} in {protocol}"
            if pairs is not None and own.listed is not None and len(own.listed) < len(pairs):
                raise InputError(f"{where} has pairs of samples that lie outside it.")
            if not own.has_both_kinds:
                raise InputError(
                    f"{where} lacks genuine pairs or impostor pairs. It needs two people, and two "
                    "pictures of one person that are neither near copies nor in one group."
                )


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
