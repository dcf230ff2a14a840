"""Predicting every sample by methods that were fitted on the others."""

import numpy as np

from facebench._progress import log
from facebench.base.kinds import Array, IntArray
from facebench.base.protocol import Experiment
from facebench.base.rows import Row
from facebench.base.samples import Setting, Split
from facebench.datasets.splits import join_groups, tie_identical
from facebench.errors import InputError, MethodError
from facebench.evaluation.job import Job
from facebench.evaluation.memory import refuse_if_too_large
from facebench.evaluation.runner import PlannedRow

FOLDS = 5


def cross_validate(job: Job) -> tuple[Setting, list[Row]]:
    """Run a job's methods on folds of all its samples. Return the rows that didn't fail."""
    (loaded, *others), variants = job.loaded, job.lineup.variants.values()
    if others:
        raise InputError("Give one value for each parameter of the protocol.")
    setting = folds_of(loaded.experiment, job.options.seed)
    methods = [variant.method for variant in variants]
    refuse_if_too_large(loaded.experiment.samples, setting.splits, methods)
    with job.engine() as engine:
        rows = job.measure(engine, loaded, [PlannedRow(variant, setting) for variant in variants])
    failures = [f"{row.method} failed: {row.status}" for row in rows if not row.outcomes]
    if len(failures) == len(rows):
        raise MethodError("\n".join(failures))
    for failure in failures:
        log.warning(failure)
    return setting, [row for row in rows if row.outcomes]


def folds_of(experiment: Experiment, seed: int) -> Setting:
    """Split the samples of an experiment's settings, so that each is tested once.

    Groups and near copies stay in one fold, so a wrong label can't vouch for its copy.
    """
    samples, settings = experiment.samples, experiment.settings
    splits = [split for setting in settings for split in setting.splits]
    rows = np.unique(np.concatenate([np.r_[s.train, s.reference, s.test] for s in splits]))
    groups = tie_identical(samples, join_groups(*(setting.groups for setting in settings)))
    fold = _assign_folds(samples.target[rows], rows if groups is None else groups[rows], seed)
    if not fold.any():
        raise InputError(
            "All samples are in one group, so none can be tested on the others. Leave the groups "
            "out of the data."
        )
    folds = tuple(Split(rows[fold != k], rows[fold == k]) for k in range(fold.max() + 1))
    return Setting("cross-validation", folds, groups=groups)


def _assign_folds(labels: Array, groups: Array, seed: int) -> IntArray:
    """Deal the groups to the folds, class by class, which parts even a class of two.

    scikit-learn's StratifiedGroupKFold doesn't promise that, and is slow for many classes.
    """
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), labels[first]))
    return np.asarray(np.argsort(order)[group] % FOLDS)
