"""Detects, aligns and embeds any photos, for ``--embeddings`` and for other programs."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from facebench._execution.calls import attempt
from facebench._execution.resources import Resources
from facebench._files import check_replaceable, replacing
from facebench._progress import examples_of, log
from facebench._reprs import short_repr
from facebench._signatures import short_signature
from facebench.base.kinds import FloatArray, IntArray, TextArray
from facebench.base.method import Method
from facebench.base.protocol import Protocol, Request
from facebench.base.representation import Representation
from facebench.base.task import Task
from facebench.base.views import View
from facebench.errors import InputError, listed
from facebench.evaluation.features import runs_in_caller
from facebench.evaluation.options import AnyPath, make_options
from facebench.evaluation.selection import RowSpec, Selection
from facebench.evaluation.tables import line_up_without_data
from facebench.io.photos import Photo
from facebench.models.faces import find_faces, stack_faces
from facebench.models.inputs import gather
from facebench.models.prediction import OK, Face, Row, predict_rows
from facebench.models.store import ModelContents
from facebench.pipeline.chains import MethodLike
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.estimator import MethodEstimator
from facebench.pipeline.fitted import transform
from facebench.pipeline.parameters import Assignments, is_for_protocol
from facebench.preprocessing.cropping.crop_set import plan_pictures
from facebench.preprocessing.cropping.planning import CropPlanner
from facebench.preprocessing.pictures import make_aligner
from facebench.registry import Registry, registry
from facebench.results.run import Options

_BATCH_SIZE = 256


@short_repr
@dataclass(frozen=True)
class Embeddings:
    """A row for each embedded face, and for each photo without one. `compare` takes it as is."""

    paths: TextArray
    """(n_rows,). An array's path is its index."""
    vectors: FloatArray
    """(n_rows, n_features), float32. NaN for a failure to acquire."""
    statuses: TextArray
    """(n_rows,): "ok", or why there is no vector."""
    faces: IntArray
    """(n_rows,): counts a photo's faces from 1, the main one. 0 for a failure to acquire."""
    boxes: FloatArray
    """(n_rows, 4): x, y, width and height of the pixels cropped. NaN for a whole picture."""

    def save(self, path: AnyPath) -> None:
        """Write the fields as the arrays of a file that ``--embeddings`` reads.

        Parameters
        ----------
        path
            A new ``.npz`` file, or an earlier one of `embed`.
        """
        _check_destination(Path(path))
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez(file, **vars(self))


@short_signature
def embed(
    photos: Any,
    method: MethodLike,
    *,
    crop: str = "auto",
    size: int = 64,
    all_faces: bool = False,
    plugins: Iterable[AnyPath] | AnyPath = (),
    set: Assignments = (),
    jobs: int | None = None,
    out: AnyPath | None = None,
) -> Embeddings:
    """Compute the vectors of the faces in some photos, which are cropped as `compare` would.

    Parameters
    ----------
    photos
        Files, folders, manifests or arrays, as for `Model.predict`.
    method
        As for `compare`, such as "dlib". Its representations must learn nothing, and any kernel or
        classifier is ignored.
    crop
        "auto", "none", a detector's name, or a model file of ``video train``.
    size
        The side of the grey crops, for a representation that asks for no `View`.
    all_faces
        Whether every face gets a row, and not only each photo's main one.
    plugins, set, jobs
        As for `compare`.
    out
        An ``.npz`` file to save the result to.

    Returns
    -------
    Embeddings

    Raises
    ------
    InputError
        For bad options, or if no photo has a face. A bad photo costs only its own row.
    """
    if out is not None:
        _check_destination(Path(out))
    resources = Resources(jobs)
    options = make_options(protocol="embed", plugins=plugins, set=set)
    parts = registry(options.plugins)
    built, task = _method(RowSpec.read(method), options, parts)
    steps = _stateless_steps(built)
    (view,) = built.views
    template = view.template if isinstance(view, View) else None
    aligners = {template: make_aligner(template, parts)} if template else {}

    inputs = gather(photos, "pictures")
    request = Request(jobs=resources.cores, cache=resources.cache(), plugins=options.plugins)
    with parts.sharing_files():
        _, cropper = plan_pictures(
            [Photo(source.item) for source in inputs],
            [source.box for source in inputs],
            [row for row, source in enumerate(inputs) if not source.fault],
            CropPlanner(crop, View(size).size[0], request),
        )
    model = ModelContents(MethodEstimator(built), task, cropper, None, {}, aligners)

    def embed_faces(by_photo: Sequence[Sequence[Face]]) -> Iterator[tuple[FloatArray]]:
        X = stack_faces(model, [face for faces in by_photo for face in faces])[view]
        threads = None if runs_in_caller(steps) else resources.cores
        return zip(attempt(built.name, (transform, steps, X), threads))

    rows = predict_rows(
        inputs,
        partial(find_faces, model, most=None if all_faces else 1),
        embed_faces,
        n_outputs=1,
        title="Embedding",
        batch_size=_BATCH_SIZE,
        cores=resources.cores,
    )
    embeddings = _collected(rows)
    if out is not None:
        embeddings.save(out)
    return embeddings


def _method(spec: RowSpec, options: Options, parts: Registry) -> tuple[Method, Task]:
    """Build a row's method for the first task that it fits."""
    for key in filter(is_for_protocol, (*options.set, *spec.pins)):
        raise InputError(f"embed has no protocol, so {key} doesn't apply. See --crop and --size.")
    lineup = line_up_without_data(Protocol(), options, Selection([spec], baseline=False), parts)
    if not lineup or len(lineup.variants) > 1:
        raise InputError(
            "embed takes a representation that gives vectors, with one value for each parameter."
        )
    (variant,) = lineup.variants.values()
    return variant.method, lineup.problem.task


def _stateless_steps(method: Method) -> list[Representation]:
    """Return the steps from a face to its vector, or raise `InputError` if they need training."""
    steps = steps_of(method.branches[0], method, "pictures")
    if len(method.branches) > 1 or not steps or steps[-1].gives != ("vectors",):
        raise InputError(f"{method.name} gives no single vector for a face. Name one that does.")
    if any(step.learns != "nothing" for step in steps):
        raise InputError(
            f"{method.name} learns from training samples, and embed has none. Name a "
            "representation that learns nothing, or use `facebench fit`."
        )
    return steps


def _collected(rows: Iterable[Row]) -> Embeddings:
    """Stack the rows of the prediction loop, and warn of the failures to acquire."""
    names, vectors, statuses, faces, *box = zip(*rows, strict=True)
    outcomes = zip(names, statuses, strict=True)
    failures = [f"{name} ({status})" for name, status in outcomes if status != OK]
    if len(failures) == len(names):
        raise InputError(
            f"No photo has a usable face: {listed(failures)}. For face crops, use --crop none."
        )
    if failures:
        log.warning(f"Photos without a vector: {examples_of(failures)}.")
    absent = np.full_like(vectors[statuses.index(OK)], np.nan, np.float32)
    return Embeddings(
        np.array(names, str),
        np.array([absent if vector is None else vector for vector in vectors], np.float32),
        np.array(statuses),
        np.array([number or 0 for number in faces]),
        np.array(box, float).T,
    )


def _check_destination(path: Path) -> None:
    """Raise `InputError` unless the file can be written, and replaces only one of `embed`."""
    if path.suffix.lower() != ".npz":
        raise InputError(f"Embeddings are written as an .npz file, and {path} isn't one.")
    check_replaceable(path, "file of embeddings", _is_from_embed)


def _is_from_embed(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, "statuses.npy").exists()
