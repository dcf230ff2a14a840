"""What a method costs: the time from a picture's file to its vector, and its weights' size.

A comparison's own times won't do. They include the loading of weights and the waiting for other
threads, and its decoding is shared. So a few pictures are timed apart, one after another. The
cache keeps those times, and a repeat reports them again.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from facebench._execution.calls import StageError
from facebench._execution.keys import digest_of
from facebench._execution.stages import Cut
from facebench.base.detection import Box
from facebench.base.kinds import Array, IntArray
from facebench.base.metrics import Metric
from facebench.base.representation import Representation
from facebench.base.samples import Samples
from facebench.base.views import View
from facebench.errors import InputError
from facebench.evaluation.features import runs_in_caller, spaced_rows, spaced_with_neighbours
from facebench.evaluation.runner import PlannedRow
from facebench.evaluation.trial import Bench
from facebench.io.photos import Photo
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted import fit_representations, transform
from facebench.pipeline.parameters import with_values
from facebench.preprocessing.cropping.cropper import Aligners, FaceCropper
from facebench.preprocessing.cropping.sets import UserSource
from facebench.preprocessing.pictures import PictureSource, cached_by_content, make_aligner
from facebench.preprocessing.regions import Region, cut_view
from facebench.registry import registry
from facebench.results.run import Run

MS_PER_IMAGE = Metric(
    name="ms_per_image",
    label="ms/image",
    unit="number",
    better="neither",
    tolerance=None,
    varies_with="nothing",
)
MEGABYTES = replace(MS_PER_IMAGE, name="megabytes", label="MB")

_TIMED_PICTURES = 16
_TRAINING_PAIRS = 128
"""A step that learns is fitted on twice this many samples, in order to be timed."""


def measure_costs(bench: Bench, rows: Sequence[PlannedRow]) -> dict[str, dict[str, float]]:
    """Return the cost metrics by method, if faces are detected or some part is pretrained."""
    first_rows = {
        row.variant.name: row
        for row in reversed(rows)
        if not row.failure and not any(isinstance(view, str) for view in row.variant.method.views)
    }
    sizes = {
        name: sum(part.megabytes() for part in row.variant.method.parts())
        for name, row in first_rows.items()
    }
    samples, has_weights = bench.samples, any(sizes.values())
    if samples.kind != "pictures" or not (has_weights or _detecting_cropper(samples)):
        return {}
    timed = np.flatnonzero(samples.acquired)[spaced_rows(samples.acquired.sum(), _TIMED_PICTURES)]
    seconds_to_cut = cache(partial(_seconds_to_cut, samples, timed))
    costs = {}
    for name, row in first_rows.items():
        costs[name] = {MEGABYTES.name: sizes[name]} if has_weights and sizes[name] >= 0 else {}
        with suppress(StageError, InputError):  # a few samples may be too few to fit on
            cutting = seconds_to_cut(*row.variant.method.views)
            costs[name][MS_PER_IMAGE.name] = 1000 * (cutting + sum(_seconds(bench, row, timed)))
    return costs


def with_cost_metrics(run: Run) -> Run:
    """List the costs that a run's rows have, and show them in place of its first table's times."""
    measured = {name for row in run.rows for name in row.costs}
    costs = [metric for metric in (MS_PER_IMAGE, MEGABYTES) if metric.name in measured]
    tables = list(run.tables)
    if costs and tables and (tables[0].across == "metrics" or len(run.settings) == 1):
        timings = {metric.name for metric in run.metrics if metric.is_timing}
        scores = (name for name in tables[0].metrics if name not in timings)
        tables[0] = replace(tables[0], metrics=(*scores, *(metric.name for metric in costs)))
    return replace(run, metrics=(*run.metrics, *costs), tables=tuple(tables))


def _detecting_cropper(samples: Samples) -> FaceCropper | None:
    source = samples.source
    return source.cropping if isinstance(source, UserSource) and source.cropping.detector else None


def _seconds(bench: Bench, row: PlannedRow, timed: IntArray) -> Iterator[float]:
    """Yield the time of each branch's representations for one face, as tuned on the first split."""
    method = with_values(row.variant.method, row.outcomes[0].chosen)
    split = row.setting.splits[0].among(bench.samples.acquired)
    for branch in method.branches:
        steps, pictures = steps_of(branch, method, "pictures"), bench.views.stage(branch.view)
        training, y = timed[:1], None
        if any(step.learns != "nothing" for step in steps):
            training = split.train[spaced_with_neighbours(len(split.train), _TRAINING_PAIRS)]
            y = bench.task.training_targets(bench.samples, split)[training]
        call = (_time_steps, steps, Cut(pictures, training), y, Cut(pictures, timed))
        stage = bench.engine.stage(*call, local=runs_in_caller(steps), probe=_probe_steps)
        yield bench.engine.result(stage).value


def _seconds_to_cut(samples: Samples, rows: IntArray, *views: View | None) -> float:
    """Return the median time to decode a picture, find its face and cut it. 0 without a source."""
    source: Any = samples.source
    faces, cropper = getattr(source, "faces", source), _detecting_cropper(samples)
    if not isinstance(faces, PictureSource):
        return 0
    parts = registry(faces.request.plugins)
    aligners = {
        view: view.template and make_aligner(view.template, parts)
        for view in (view or View(samples.data.shape[1:]) for view in views)
    }
    timed = cached_by_content(_time_cutting, faces.request, cropper, aligners)
    return median(
        timed(faces.photos[row], cropper and source.items[row][1], faces.regions[row])
        for row in rows
    )


def _time_cutting(
    photo: Photo, cropper: FaceCropper | None, aligners: Aligners, box: Box | None, region: Region
) -> float:
    start, undecoded = perf_counter(), Photo(photo.item)
    if cropper:
        cropper.regions(undecoded, box, everyone=False)
    for view, aligner in aligners.items():
        cut_view(undecoded, region, view, aligner)
    return perf_counter() - start


# The functions below run in workers.


def _time_steps(
    steps: Sequence[Representation], training: Array, y: Array | None, X: Array
) -> float:
    """Return the time for each of X. The training samples go first, and so load any weights."""
    fitted, _ = fit_representations(steps, training, y)
    start = perf_counter()
    transform(fitted, X)
    return (perf_counter() - start) / len(X)


def _probe_steps(
    steps: Sequence[Representation], training: Array, y: Array | None, X: Array
) -> str:
    """Digest what the steps give for the training samples."""
    return digest_of(fit_representations(steps, training, y)[1])
