"""The contract of a task."""

from dataclasses import replace

import numpy as np

from facebench.base.classifier import Classifier
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.tasks.scoring import measure
from facebench.testing.clauses import (
    attempting,
    call,
    require,
)
from facebench.testing.declarations import declared
from facebench.testing.examples import examples_for, halves, target_of
from facebench.testing.experiment import perfect_answer


def check_task(part: Task | type[Task], samples: Samples | None = None) -> None:
    """Check a task's folds, loss, metrics and outputs.

    Parameters
    ----------
    part
        The class, or an instance.
    samples
        With a target that the task can read, if generated ones won't do.
    """
    task = declared(part, Task)
    if Classifier not in task.roles:
        return
    (given,) = examples_for(task, [samples.kind if samples else "vectors"], samples)
    values = given.target if samples else target_of(given, task.target_type)
    given = replace(given, target=call(task, "read_target", values, given.names))
    split = Split(*halves(len(given)))
    folds = call(task, "inner_folds", given.target[split.train], None, 0)
    held = np.concatenate([*folds, []])
    require(task, len(set(held)) == len(held), "`inner_folds` must hold a sample out once at most.")

    right = perfect_answer(given, split)
    losses = [call(task, "loss", right.predicted, np.roll(right.predicted, n, 0)) for n in (0, 1)]
    require(task, losses[0] < losses[1], "`loss` must be lower for right answers than for wrong.")
    rows = call(task, "output_rows", right)
    require(
        task,
        list(map(len, rows)) == [len(task.outputs)] * len(split.test),
        "`output_rows` must give a value for each of `outputs`, for each sample.",
    )

    metrics = call(task, "select_metrics", given.target, ())
    require(task, metrics, "It needs `metrics`.")
    with attempting(task, "Measuring right answers"):
        measure(metrics, given, split, task.record(right, given, split))
