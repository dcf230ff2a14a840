"""What a method costs: the time from a picture's file to its vector, and its weights' size.

A comparison's own times won't do. They include the loading of weights and the waiting for other
threads, and its decoding is shared. So a few pictures are timed apart, one after another. The
cache keeps those times, and a repeat reports them again.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median
from time import perf_counter

from facebench._execution.calls import StageError
from facebench._execution.keys import digest_of
from facebench._execution.stages import Cut
from facebench.base.detection import Box
from facebench.base.kinds import Array, IntArray
from facebench.base.method import Branch, Method
from facebench.base.metrics import Metric
from facebench.base.representation import Representation
from facebench.base.samples import Samples, Split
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
    name="ms_per_image", label="ms/image", unit="number", better="neither", tolerance=None
)
MEGABYTES = replace(MS_PER_IMAGE, name="megabytes", label="MB")

_TIMED_PICTURES = 16
_TRAINING_PAIRS = 128
"""A step that learns is fitted on twice this many samples, in order to be timed."""


def measure_costs(bench: Bench, rows: Sequence[PlannedRow]) -> dict[str, dict[str, float]]:
    """Return the cost metrics by method, if faces are detected or some part is pretrained."""
    methods = {
        row.variant.name: (with_values(row.variant.method, row.outcomes[0].chosen), row.setting)
        for row in reversed(rows)
        if not row.failure and not any(isinstance(view, str) for view in row.variant.method.views)
    }
    sizes = {name: _megabytes(method) for name, (method, _) in methods.items()}
    source = bench.samples.source
    detects = isinstance(source, UserSource) and source.cropping.detector
    if bench.samples.kind != "pictures" or not (detects or set(sizes.values()) - {0}):
        return {}
    stopwatch = _Stopwatch(bench)
    costs: dict[str, dict[str, float]] = {name: {} for name in methods}
    for name, (method, setting) in methods.items():
        with suppress(StageError, InputError):  # a few samples may be too few to fit on
            costs[name][MS_PER_IMAGE.name] = 1000 * stopwatch.seconds(method, setting.splits[0])
        if (size := sizes[name]) is not None and any(sizes.values()):
            costs[name][MEGABYTES.name] = size
    return costs


def with_cost_metrics(run: Run) -> Run:
    """List the costs that a run's rows have, and show them in place of its first table's times."""
    measured = {name for row in run.rows for name in row.costs}
    costs = [metric for metric in (MS_PER_IMAGE, MEGABYTES) if metric.name in measured]
    tables = list(run.tables)
    if costs and tables and tables[0].across == "metrics":
        timings = {metric.name for metric in run.metrics if metric.is_timing}
        scores = (name for name in tables[0].metrics if name not in timings)
        tables[0] = replace(tables[0], metrics=(*scores, *(metric.name for metric in costs)))
    return replace(run, metrics=(*run.metrics, *costs), tables=tuple(tables))


def _megabytes(method: Method) -> float | None:
    sizes = [part.megabytes() for part in method.parts()]
    return None if None in sizes else float(sum(filter(None, sizes)))


class _Stopwatch:
    """Times methods on the same few pictures of an experiment."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._samples = bench, bench.samples
        acquired = self._samples.acquired.nonzero()[0]
        self._rows = acquired[spaced_rows(len(acquired), _TIMED_PICTURES)]
        self._cutting: dict[tuple[View, ...], float] = {}

    def seconds(self, method: Method, split: Split) -> float:
        """Return the time for one picture, up to the method's kernel or classifier."""
        views = tuple(view for view in method.views if isinstance(view, View))
        if views not in self._cutting:
            self._cutting[views] = _seconds_to_cut(self._samples, self._rows, views)
        branches = (self._seconds_to_represent(method, branch, split) for branch in method.branches)
        return self._cutting[views] + sum(branches)

    def _seconds_to_represent(self, method: Method, branch: Branch, split: Split) -> float:
        steps, engine = steps_of(branch, method, "pictures"), self._bench.engine
        training, y = self._rows[:1], None
        if any(step.learns != "nothing" for step in steps):
            split = split.among(self._samples.acquired)
            training = split.train[spaced_with_neighbours(len(split.train), _TRAINING_PAIRS)]
            y = self._bench.task.training_targets(self._samples, split)[training]
        pictures = self._bench.views.stage(branch.view)
        call = (_time_steps, steps, Cut(pictures, training), y, Cut(pictures, self._rows))
        stage = engine.stage(*call, local=runs_in_caller(steps), probe=_probe_steps)
        return float(engine.result(stage).value)


def _seconds_to_cut(samples: Samples, rows: IntArray, views: Iterable[View]) -> float:
    """Return the median time to decode a picture, find its face and cut it. 0 without a source."""
    source = samples.source
    faces = source.faces if isinstance(source, UserSource) else source
    if not isinstance(faces, PictureSource):
        return 0
    parts = registry(faces.request.plugins)
    aligners = {
        view: make_aligner(view.template, parts) if view.template else None for view in views
    }
    cropper, boxes = None, dict.fromkeys(rows)
    if isinstance(source, UserSource):
        cropper, boxes = source.cropping, {row: source.items[row][1] for row in rows}
    elif not aligners:
        aligners = {View(samples.data.shape[1:]): None}
    timed = cached_by_content(_time_cutting, faces.request, cropper, aligners)
    return float(median(timed(faces.photos[row], boxes[row], faces.regions[row]) for row in rows))


def _time_cutting(
    photo: Photo, cropper: FaceCropper | None, aligners: Aligners, box: Box | None, region: Region
) -> float:
    start, undecoded = perf_counter(), Photo(photo.item)
    if cropper:
        cropper.crop(undecoded, box)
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
