"""The contract of a task."""

from dataclasses import replace

import numpy as np

from facebench.base.classifier import Classifier
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.tasks.scoring import measure
from facebench.testing.clauses import attempting, call, require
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
    if Classifier not in task.roles:  # only a classifier's answers can be made up
        return
    (examples,) = examples_for(task, [samples.kind if samples else "vectors"], samples)
    values = examples.target if samples else target_of(examples, task.target_type)
    examples = replace(examples, target=call(task, "read_target", values, examples.names))
    split = Split(*halves(len(examples)))
    folds = call(task, "inner_folds", examples.target[split.train], None, 0)
    held = np.concatenate([*folds, []])
    require(task, len(set(held)) == len(held), "`inner_folds` must hold a sample out once at most.")

    right = perfect_answer(examples, split)
    truth = right.predicted
    require(
        task,
        call(task, "loss", truth, truth) < call(task, "loss", truth, np.roll(truth, 1, axis=0)),
        "`loss` must be lower for right answers than for wrong.",
    )
    rows = call(task, "output_rows", right)
    require(
        task,
        list(map(len, rows)) == [len(task.outputs)] * len(split.test),
        "`output_rows` must give a value for each of `outputs`, for each sample.",
    )

    metrics = call(task, "select_metrics", examples.target, ())
    require(task, metrics, "It needs `metrics`.")
    with attempting(task, "Measuring right answers"):
        measure(metrics, examples, split, task.record(right, examples, split))
