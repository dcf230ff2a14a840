"""What a protocol loads: samples, splits and metrics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facebench.base.classifier import Answer, Classifier
from facebench.base.method import Method
from facebench.base.metrics import Measure
from facebench.base.protocol import Experiment, Protocol
from facebench.base.samples import Samples, Setting, Split
from facebench.base.task import Task
from facebench.pipeline.heads import head_of
from facebench.testing.clauses import attempting, call, require
from facebench.testing.examples import check_kind
from facebench.testing.tracker import PatchDetector


def check_experiment(protocol: Protocol, experiment: Experiment, task: Task) -> None:
    """Check a `completed` experiment in itself, and against what its protocol declares."""
    samples = experiment.samples
    require(
        protocol,
        protocol.task in (experiment.task, None, "auto") and protocol.kind in (None, samples.kind),
        f"It declares {protocol.task} on {protocol.kind}, and loads {experiment.task} on "
        f"{samples.kind}. Fix `task` and `kind`.",
    )
    _check_samples(protocol, samples)
    names = [setting.name for setting in experiment.settings]
    _require_distinct(protocol, "settings", names)
    require(
        protocol,
        set(experiment.default_settings or ()) <= set(names),
        f"`default_settings` is {experiment.default_settings}, and the settings are {names}.",
    )
    for setting in experiment.settings:
        _check_setting(protocol, setting, len(samples))
    _require_distinct(protocol, "metrics", [metric.name for metric in experiment.metrics])
    _check_metrics(protocol, experiment, task)


def _require_distinct(protocol: Protocol, what: str, names: Sequence[str]) -> None:
    require(
        protocol,
        names and len(set(names)) == len(names),
        f"It needs {what} with distinct names, and has {list(names)}.",
    )


def _check_samples(protocol: Protocol, samples: Samples) -> None:
    if samples.kind != "scenes":
        check_kind(protocol, "load", samples.data, samples.kind, len(samples))
    columns = {"names": samples.names, **(vars(samples.context) if samples.context else {})}
    for name, column in columns.items():
        require(
            protocol,
            column is None or (isinstance(column, np.ndarray) and len(column) == len(samples)),
            f"Samples' {name} must be an array with an entry for each of {len(samples)} samples.",
        )


def _check_setting(protocol: Protocol, setting: Setting, count: int) -> None:
    where = f"The setting {setting.name}"
    require(protocol, setting.splits, f"{where} has no split.")
    require(
        protocol,
        setting.groups is None or len(setting.groups) == count,
        f"{where} must have a group for each sample, or none.",
    )
    for split in setting.splits:
        for rows in (split.train, split.reference, split.test):
            require(
                protocol,
                isinstance(rows, np.ndarray)
                and rows.dtype.kind in "iu"
                and len(split.test)
                and len(rows) == len(np.unique(rows[(rows >= 0) & (rows < count)])),
                f"{where} has a split that isn't made of arrays of distinct indices below {count}. "
                "Turn a mask into indices with numpy.flatnonzero.",
            )
        seen = np.intersect1d(split.test, np.r_[split.train, split.reference])
        require(
            protocol,
            setting.overlap or not len(seen),
            f"{where} tests {len(seen)} samples that it trains on.",
        )


def _check_metrics(protocol: Protocol, experiment: Experiment, task: Task) -> None:
    samples, split = experiment.samples, experiment.settings[0].splits[0]
    per_sample = [metric for metric in experiment.metrics if isinstance(metric, Measure)]
    if not per_sample:
        return
    if samples.kind == "scenes":
        split = replace(split, test=split.test[:3])
        method = Method("patch", (), head_parts=(PatchDetector(),))
        with attempting(protocol, "Running a detector"):
            query = task.query(method, protocol, samples, split)
            answer = head_of(method, task).answer([samples.data[split.test]], query)
    elif Classifier in task.roles:
        answer = perfect_answer(samples, split)
    else:  # the answers of another head can't be made up
        return
    prediction = call(
        protocol, "record", task.record, answer, samples, split, experiment.settings[0]
    )
    for metric in per_sample:
        with attempting(protocol, f"The metric {metric.name}"):
            values = np.asarray(metric.values(samples, split, prediction), float)
        require(
            protocol,
            values.shape == (len(split.test),),
            f"The metric {metric.name} must give one value for each test sample.",
        )


def perfect_answer(samples: Samples, split: Split) -> Answer:
    """Return the output of a classifier that is always right."""
    truth = samples.target[split.test]
    if truth.dtype.kind == "f":
        return Answer(truth)
    classes = np.unique(samples.target[split.reference])
    return Answer(truth, {}, classes, (truth[:, None] == classes).astype(np.float32))
