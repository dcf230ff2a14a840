"""Tunes a method on all of the data, sets its threshold on held-out people, and fits it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from facebench._archive import check_destination
from facebench._execution.calls import StageError, attempt
from facebench._execution.resources import Resources
from facebench._progress import log, progress_bar
from facebench._signatures import short_signature
from facebench.base.head import Head
from facebench.base.kinds import IntArray, Value
from facebench.base.pairs import Pairs
from facebench.base.protocol import Experiment, Protocol, Request
from facebench.base.representation import Representation
from facebench.base.samples import Samples, Split
from facebench.base.views import View
from facebench.errors import InputError
from facebench.evaluation.assembly import versions_of
from facebench.evaluation.job import Job
from facebench.evaluation.loading import Loader, TrainingLoader
from facebench.evaluation.memory import refuse_if_too_large
from facebench.evaluation.options import AnyPath, make_options
from facebench.evaluation.recorded import Recorded, suggesting_plugins, to_repeat
from facebench.evaluation.selection import RowSpec, Selection
from facebench.evaluation.trial import Plan
from facebench.evaluation.tuning import UNTUNED
from facebench.models import store
from facebench.models.calibration import Calibration, calibration_for
from facebench.models.from_run import options_from_run
from facebench.models.model import Model
from facebench.models.round_trip import check_stored
from facebench.models.thresholds import check_rate
from facebench.pipeline.chains import MethodLike
from facebench.pipeline.estimator import MethodEstimator
from facebench.pipeline.heads import head_of
from facebench.pipeline.parameters import Assignments, name_of
from facebench.pipeline.variants import Variant
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.cropping.sets import UserSource
from facebench.preprocessing.pictures import make_aligner
from facebench.preprocessing.views import in_view
from facebench.results.store import load_run


@short_signature
def fit(
    protocol: str | Protocol | None = None,
    method: MethodLike | None = None,
    *,
    run: AnyPath | None = None,
    data: AnyPath | None = None,
    task: str | None = None,
    target: str | None = None,
    pattern: str | None = None,
    setting: str | None = None,
    split: int | None = None,
    plugins: Iterable[AnyPath] | AnyPath = (),
    set: Assignments = (),
    tune: Assignments = (),
    false_accept: float | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    cache: bool = True,
    debug: bool = False,
    out: AnyPath | None = None,
) -> Model:
    """Tune and fit a method on all of a protocol's samples.

    Parameters
    ----------
    protocol
        A name or an instance. Pass either this or `run`.
    method
        A chain such as "lbp+linear+svm", or a `Method` of registered parts.
    run
        A run's folder, in place of `protocol`. Its data and its best method are the defaults.
    data, task, target, pattern, plugins
        As for `compare`.
    setting, split
        With `split`, counted from 1, only that split's training set is used.
    set, tune
        ``{"part.parameter": value or values}``: one value to pin, or candidates to tune.
    false_accept
        The model's default false accept rate. If None, the run's, or else 0.05 of unknown people's
        faces for identity and 0.001 of impostor pairs for verification.
    seed
        For the folds and any random part. By default the run's, or 0.
    jobs, cache, debug
        The number of workers, whether to use the cache, and whether to show tracebacks.
    out
        A file to save the model to.

    Returns
    -------
    Model
        The fitted method, with its cropping and any threshold.
    """
    check_rate(false_accept)
    if out is not None:
        check_destination(Path(out), store.KIND)
    if (protocol is None) == (run is None):
        raise InputError("Give either a run's folder, or --protocol with its --data.")
    options = make_options(
        protocol=protocol,
        data=data,
        shorthands={"task": task, "target": target, "pattern": pattern},
        settings=setting or (),
        plugins=plugins,
        set=set,
        tune=tune,
        seed=seed or 0,
    )
    recorded, spec = None, None if method is None else RowSpec.read(method)
    if run is not None:
        stored_run = load_run(run)
        stored_run = replace(stored_run, options=to_repeat(stored_run, data))
        options, spec = options_from_run(stored_run, Path(run), options, spec, seed)
        recorded = Recorded.of(stored_run)
        false_accept = false_accept or stored_run.options.false_accept
        if split is None:
            recorded = recorded.without_copies()
    if spec is None:
        raise InputError("Name a --method, or give the folder of a run to take its best one.")
    resources = Resources(jobs, use_cache=cache, debug=debug)
    with suggesting_plugins(recorded.options.plugins if recorded else (), options.plugins):
        job = Job(
            options,
            resources,
            protocol=protocol if isinstance(protocol, Protocol) else None,
            selection=Selection([spec], baseline=False),
            recorded=recorded,
            loader=TrainingLoader if split is None else Loader,
        )
    model = _fit(job, split, false_accept, resources.cores)
    if out is not None:
        model.save(out)
    return model


def _training_split(experiment: Experiment, number: int | None) -> Split:
    """Return all samples and listed pairs, or those of one split's training part."""
    samples, setting = experiment.samples, experiment.settings[0]
    if number is not None and not 1 <= number <= len(setting.splits):
        raise InputError(f"--split is {number}, and {setting.name} has {len(setting.splits)}.")
    split = setting.splits[(number or 1) - 1]
    rows, pairs = split.train, split.train_pairs
    if number is None:
        rows = np.arange(len(samples))
        if pairs is not None and split.test_pairs is not None:
            pairs = Pairs.joined([pairs, split.test_pairs])
    elif split.gallery is not None:
        raise InputError(
            f"{setting.name} has a gallery that is separate from its training set, which a model "
            "can't store. Choose another --setting, or leave --split out."
        )
    rows = rows[samples.acquired[rows]]
    return Split(rows, rows[:0], train_pairs=pairs)


def _fit(job: Job, split_number: int | None, false_accept: float | None, cores: int) -> Model:
    loaded, variant = job.loaded[0], next(iter(job.lineup.variants.values()))
    experiment, samples, task = loaded.experiment, loaded.experiment.samples, loaded.task
    training = _training_split(experiment, split_number)
    if Representation not in task.roles:
        raise InputError(
            f"`fit` can't make a model for {experiment.task}. Use `facebench video train`."
        )
    if len(job.loaded) > 1 or len(job.lineup.variants) > 1:
        raise InputError(
            "A model has one value for each parameter. Use --tune to choose among them."
        )
    if type(head_of(variant.method, task)).export is Head.export:
        raise InputError(f"The task {task.name} has no model to store. Use `facebench compare`.")
    store.check_storable(variant.method, job.registry)
    if variant.method.has_classifier:
        refuse_if_too_large(samples, [training])

    calibration = calibration_for(task, variant.method, samples, training.train)
    estimator, chosen_values = _tune_and_fit(job, variant, training, calibration, cores)
    request = Request(jobs=cores, plugins=job.options.plugins)
    views = {view: in_view(samples, view, request) for view in estimator.views}

    def answer_for(rows: IntArray) -> Any:
        X = {view: data[rows] for view, data in views.items()}
        call = estimator.answer, X, variant.method.context_of(samples, rows)
        return attempt(variant.name, call, cores)

    false_accept = false_accept or calibration.default_rate
    threshold = calibration.threshold(answer_for, false_accept)

    cropping = _cropper(samples, job)
    templates = [view.template for view in views if isinstance(view, View) and view.template]
    aligners = {name: make_aligner(name, job.registry) for name in templates}
    parts = [task, *variant.method.parts(), *aligners.values()]
    if cropping and cropping.detector:
        parts.append(cropping.detector)
    origins = {entry.part.name: Path(entry.origin).name for entry in job.registry.entries()}
    shape = samples.data[0].shape
    about = {
        "title": experiment.title,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "generated": experiment.generated,
        "fingerprint": experiment.fingerprint,
        "samples": len(training.train),
        "shape": list(shape[1:] if samples.kind == "clips" else shape),
        "chosen": chosen_values,
        "false_accept": false_accept,
        "packages": {name: origins[name] for name in map(name_of, parts) if name in origins},
        "versions": versions_of(job.registry, parts),
    }
    model = Model(estimator, task, cropping, threshold, about, aligners)
    check_stored(model, loaded.variant.protocol, samples, views, training.train, job.registry)
    return model


def _tune_and_fit(
    job: Job, variant: Variant, training: Split, calibration: Calibration, cores: int
) -> tuple[MethodEstimator, Mapping[str, Value]]:
    """Return the fitted method and its chosen values. The calibration gets its held-out scores."""
    loaded = job.loaded[0]
    groups = loaded.experiment.settings[0].groups
    splits = [training, *calibration.splits(variant.method, groups, job.options.seed)]
    with job.engine() as engine, progress_bar("Tuning", None):
        bench = job.bench(engine, loaded)
        # A model gets single faces, and not a pack's sum with the mirror image.
        bench.samples = replace(bench.samples, adds_mirror_image=False)
        plan = Plan(bench, variant, splits, may_search=False)
        try:
            trial = plan.trial(training, groups)
            trial.tune()
            calibration.hold_out(plan, trial)
            fit_later = trial.deferred_fit()
        except StageError as error:
            raise error.for_method(variant.name) from None
    for note in dict.fromkeys([UNTUNED] if trial.is_untuned else trial.tuning_notes):
        log.warning(note)
    estimator = MethodEstimator(trial.tuned_method, loaded.experiment.samples.kind, loaded.task)
    chosen_values = trial.values
    del engine, bench, plan, trial  # with the matrices that they hold
    with progress_bar("Fitting", None):
        estimator.fitted_ = attempt(variant.name, (fit_later,), cores)
    return estimator, chosen_values


def _cropper(samples: Samples, job: Job) -> FaceCropper | None:
    """Return the cropper with which `predict` makes samples like these."""
    if isinstance(samples.source, UserSource):
        return samples.source.cropping
    if samples.kind == "vectors":
        return None
    log.warning(
        "The model has no face detector. Give it faces that are cropped like those of "
        f"{job.options.protocol}."
    )
    return FaceCropper(samples.data[0].shape[-2:])
