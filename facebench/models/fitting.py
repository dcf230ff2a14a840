"""Tunes a method on all of the data, sets its threshold on held-out people, and fits it."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from facebench._execution.calls import StageError, attempt
from facebench._execution.resources import Resources
from facebench._progress import log, progress_bar
from facebench.base.classifier import Answer
from facebench.base.kinds import Array, IntArray
from facebench.base.pairs import Pairs, ScoredPairs
from facebench.base.protocol import Experiment, Protocol, Request
from facebench.base.representation import Representation
from facebench.base.samples import Samples, Split
from facebench.base.views import View
from facebench.datasets.imported_files import pair_keys
from facebench.errors import InputError
from facebench.evaluation.assembly import versions_of
from facebench.evaluation.features import spaced_rows
from facebench.evaluation.job import Job
from facebench.evaluation.loading import Loader, TrainingLoader
from facebench.evaluation.memory import refuse_if_too_large
from facebench.evaluation.options import AnyPath, make_options
from facebench.evaluation.recorded import Recorded, suggesting_plugins, to_repeat
from facebench.evaluation.selection import Selection
from facebench.evaluation.trial import Plan, Trial
from facebench.evaluation.tuning import UNTUNED
from facebench.models import store
from facebench.models.from_run import options_from_run
from facebench.models.model import Model
from facebench.models.round_trip import check_stored
from facebench.models.strangers import (
    FALSE_ACCEPT,
    PAIR_FALSE_ACCEPT,
    ImpostorScores,
    check_labels,
    check_rate,
    known_face_splits,
    stranger_splits,
)
from facebench.pipeline.chains import MethodLike
from facebench.pipeline.estimator import ByView, MethodEstimator
from facebench.pipeline.parameters import Assignments, name_of
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.cropping.sets import UserSource
from facebench.preprocessing.pictures import make_aligner
from facebench.preprocessing.views import in_view
from facebench.results.store import load_run

_KNOWN_SCORED = 64
_MOST_DRAWS, _ENOUGH_PAIRS_OF_PEOPLE = 10, 1000
_TO_NAME_MORE = (
    "To name more, add photos of each person, raise --false-accept, or use a pretrained method or "
    "`facebench gallery add`, which come with facebench-deep."
)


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
        The model's default false accept rate. If None, 0.05 of unknown people's faces for identity,
        and 0.001 of impostor pairs for verification.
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
        store.check_destination(Path(out))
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
    recorded = None
    if run is not None:
        stored = load_run(run)
        stored = replace(stored, options=to_repeat(stored, data))
        options, method = options_from_run(stored, Path(run), options, method, seed)
        recorded = Recorded.of(stored)
        if split is None:
            recorded = recorded.without_copies()
    if method is None:
        raise InputError("Name a --method, or give the folder of a run to take its best one.")
    resources = Resources(jobs, use_cache=cache, debug=debug)
    instance = protocol if isinstance(protocol, Protocol) else None
    selection = Selection([method], baseline=False)
    with suggesting_plugins(recorded.options.plugins if recorded else (), options.plugins):
        loader = TrainingLoader if split is None else Loader
        job = Job(
            options,
            resources,
            protocol=instance,
            selection=selection,
            recorded=recorded,
            loader=loader,
        )
    if false_accept is None:
        false_accept = PAIR_FALSE_ACCEPT if job.loaded[0].task.scores_pairs else FALSE_ACCEPT
    model = _fit(job, _training(job.loaded[0].experiment, split), false_accept, resources.cores)
    if out is not None:
        model.save(out)
    return model


def _training(experiment: Experiment, number: int | None) -> Split:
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
            f"{setting.name} has a gallery apart from its training set. A model can't."
        )
    rows = rows[samples.acquired[rows]]
    return Split(rows, rows[:0], train_pairs=pairs)


def _fit(job: Job, whole: Split, false_accept: float, cores: int) -> Model:
    (one, *other_passes), (variant, *others) = job.loaded, job.lineup.variants.values()
    experiment, samples = one.experiment, one.experiment.samples
    if Representation not in one.task.roles:
        raise InputError(f"fit doesn't serve {experiment.task}. See `facebench video train`.")
    if others or other_passes:
        raise InputError(
            "A model has one value for each parameter. Use --tune to choose among them."
        )
    store.check_storable(variant.method, job.registry)
    rows, names_people = whole.train, one.task.labels_are_people and not one.task.scores_pairs
    if names_people:
        check_labels(samples.target[rows])
    if variant.method.has_classifier:
        refuse_if_too_large(samples, [whole])

    scored = names_people and hasattr(variant.method.classifier, "decision_function")
    probes = stranger_splits(rows, samples, job.options.seed) if scored else []
    groups, seed = experiment.settings[0].groups, job.options.seed
    known_faces = known_face_splits(rows, samples, groups, seed) if probes else []
    strangers, y = None, samples.target[rows]
    with job.engine() as engine, progress_bar("Tuning", None):
        plan = Plan(
            job.bench(engine, one), variant, [whole, *probes, *known_faces], may_search=False
        )
        try:
            trial = plan.trial(whole, groups)
            trial.tune()
            answers = [
                plan.trial(split, values=trial.values).answer().value
                for split in probes + known_faces
            ]
            if one.task.scores_pairs:
                strangers = _held_out_impostors(plan, trial)
            fitting = trial.fitting()
        except StageError as error:
            raise error.for_method(variant.name) from None
    chosen, estimator = trial.values, MethodEstimator(trial.tuned_method, samples.kind, one.task)
    for note in dict.fromkeys([UNTUNED] if trial.is_untuned else trial.tuning_notes):
        log.warning(note)
    del engine, plan, trial  # with the matrices that they hold
    with progress_bar("Fitting", None):
        estimator.fitted_ = attempt(variant.name, (fitting,), cores)

    request = Request(jobs=cores, plugins=job.options.plugins)
    views = {view: in_view(samples, view, request) for view in estimator.views}

    def samples_of(rows: IntArray) -> ByView:
        return {view: data[rows] for view, data in views.items()}

    if probes:
        some = rows[spaced_rows(len(rows), _KNOWN_SCORED)]
        scoring = (estimator.answer, samples_of(some), variant.method.context_of(samples, some))
        known = attempt(variant.name, scoring, cores)
        held_out = [samples.target[probe.test] for probe in probes]
        absolute = estimator.method.classifier.needs_diagonal
        strangers = ImpostorScores.calibrate(answers[: len(probes)], held_out, known, y, absolute)
        truths = [samples.target[split.test] for split in known_faces]
        _report_known_faces(strangers, false_accept, answers[len(probes) :], truths)
    origins = {entry.part.name: Path(entry.origin).name for entry in job.registry.entries()}
    templates = [view.template for view in views if isinstance(view, View) and view.template]
    aligners = {name: make_aligner(name, job.registry) for name in templates}
    cropping = _cropper(samples, job)
    detectors = [cropping.detector] if cropping and cropping.detector else []
    parts = [one.task, *variant.method.parts(), *aligners.values(), *detectors]
    about = {
        "title": experiment.title,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "generated": experiment.generated,
        "fingerprint": experiment.fingerprint,
        "samples": len(rows),
        "shape": list(samples.data[0].shape[samples.kind == "clips" :]),
        "chosen": chosen,
        "false_accept": false_accept,
        "packages": {name: origins[name] for name in map(name_of, parts) if name in origins},
        "versions": versions_of(job.registry, parts),
    }
    model = Model(estimator, one.task, cropping, strangers, about, aligners)
    check_stored(model, one.variant.protocol, samples, views, rows, job.registry)
    return model


def _held_out_impostors(plan: Plan, trial: Trial) -> ImpostorScores:
    """Score impostor pairs of held-out people.

    With few people the folds are drawn again, since a threshold rests on who looks alike.
    """
    people = np.unique(plan.samples.target, return_inverse=True)[1]
    impostors: list[ScoredPairs] = []
    pairs_of_people: IntArray = np.empty(0, int)
    for draw in range(_MOST_DRAWS if plan.learns else 1):
        for pairs in trial.answers_on(trial.inner_splits(plan.bench.seed + draw)):
            impostors.append(pairs.take(~pairs.same))
            keys = pair_keys(people[impostors[-1].left], people[impostors[-1].right])
            pairs_of_people = np.union1d(pairs_of_people, keys)
        if len(pairs_of_people) >= _ENOUGH_PAIRS_OF_PEOPLE:
            break
    if not impostors:
        raise InputError(
            f"{plan.variant.name} learns from its training people, so its threshold must come "
            "from others, and there are too few to hold any out. Add people, or choose a method "
            "that learns nothing, such as hog+cosine."
        )
    return ImpostorScores.of_pairs(ScoredPairs.joined(impostors), len(pairs_of_people))


def _report_known_faces(
    strangers: ImpostorScores, false_accept: float, answers: list[Answer], truths: list[Array]
) -> None:
    """Say how many held-out faces of known people the threshold names, and what helps."""
    if false_accept == 1:
        return
    if not answers:
        log.warning(
            "With one photo or one occasion of each person, no known face could be held out to "
            f"test the threshold, and the model may call most of them unknown. {_TO_NAME_MORE}"
        )
        return
    threshold = strangers.threshold(false_accept)
    names = np.concatenate([strangers.decide(answer, threshold)[0] for answer in answers])
    share = float(np.mean(names == np.concatenate(truths)))
    finding = (
        f"At a false accept rate of {100 * false_accept:g}%, the threshold names {share:.0%} of "
        f"{len(names):,} held-out faces of known people."
    )
    if share < 0.5:
        log.warning(f"{finding} {_TO_NAME_MORE}")
    else:
        log.info(finding)


def _cropper(samples: Samples, job: Job) -> FaceCropper | None:
    """Return the cropper with which `predict` makes samples like these."""
    if isinstance(samples.source, UserSource):
        return samples.source.cropping
    if samples.kind == "vectors":
        return None
    log.warning(f"The model finds no faces: give it crops like those of {job.options.protocol}.")
    return FaceCropper(samples.data[0].shape[-2:])
