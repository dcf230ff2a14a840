"""A model's file. It names each part with all its parameters, so new defaults don't alter it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from facebench._archive import check_destination, read_archive, restoring, under, write_archive
from facebench.base.aligner import Aligner
from facebench.base.classifier import Classifier, NoClassifier
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array
from facebench.base.method import Branch, Method
from facebench.base.part import Part
from facebench.base.representation import Augmenter, Representation
from facebench.base.task import Task
from facebench.base.views import View
from facebench.errors import InputError
from facebench.models.margins import MarginThreshold
from facebench.models.migrations import MIGRATIONS
from facebench.models.thresholds import EmpiricalThreshold
from facebench.pipeline.adapters import ADAPTERS, AnyEstimator, AnyTransformer, Rows
from facebench.pipeline.estimator import MethodEstimator
from facebench.pipeline.estimator_records import estimator_from_json, estimator_to_json
from facebench.pipeline.parameters import name_of
from facebench.preprocessing.cropping.cropper import Aligners, FaceCropper
from facebench.registry import Registry, record_of

P = TypeVar("P", bound=Part)

FORMAT_VERSION = 3
KIND = "model"


@dataclass(frozen=True)
class ModelContents:
    """What a model's file holds."""

    estimator: MethodEstimator
    """The fitted method."""
    task: Task
    """What it predicts."""

    cropping: FaceCropper | None
    """The cropper that `predict` applies. None for vectors."""

    threshold: EmpiricalThreshold | None
    """For verification. For identity, only with a classifier's scores and enough people."""

    about: Mapping[str, Any]
    """Where it came from: the data, the chosen parameters, the versions."""

    aligners: Mapping[str, Aligner] = field(default_factory=dict)
    """By name, those that the method's views ask for."""

    @property
    def views(self) -> Aligners:
        """The views that the method asks for besides the grey crop, each with its aligner."""
        views = (view for view in self.estimator.views if isinstance(view, View))
        return {view: self.aligners[view.template] if view.template else None for view in views}


def write_model(model: ModelContents, path: Path) -> None:
    """Write a model, or leave an earlier file as it was."""
    check_destination(path, KIND)
    write_archive(path, KIND, FORMAT_VERSION, *export(model))


def read_model(path: Path, registry: Registry) -> ModelContents:
    """Read a model of any version, or raise `InputError`."""
    header, arrays = read_archive(path, KIND, FORMAT_VERSION, MIGRATIONS)
    with restoring(path):
        new_names = header.get("renamed_arrays", {})
        arrays = {new_names.get(name, name): array for name, array in arrays.items()}
        return restore(header, arrays, registry)


def check_storable(method: Method, registry: Registry) -> None:
    """Raise `InputError` unless each part can be found again by its name."""
    registered = {entry.part for entry in registry.entries()}
    for view in method.views:
        if isinstance(view, str):
            raise InputError(
                f"{method.name} can't be stored, since the vectors of {view} were computed "
                "outside facebench. A model must compute them for new pictures: put the network "
                "in a plugin."
            )
    for part in method.parts():
        if isinstance(part, AnyEstimator | AnyTransformer):
            try:
                estimator_to_json(part.estimator)
            except InputError as error:
                raise InputError(
                    f"{method.name} can't be stored: {error}. A model holds no code, so put it in "
                    "a plugin, as a part with a name."
                ) from None
        elif type(part) not in {*registered, Rows}:
            raise InputError(
                f"{method.name} can't be stored, since {name_of(part)} is not a registered part. "
                "A model holds no code: put the part in a plugin, with a name."
            )


def export(model: ModelContents) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a model as JSON values and named arrays."""
    method = model.estimator.method
    cropping, cropping_arrays = model.cropping.export() if model.cropping else (None, {})

    def to_record(part: Part | None) -> dict[str, Any] | None:
        for name, adapter in ADAPTERS.items():
            if type(part) is adapter:
                parameters = estimator_to_json(part.get_params(deep=False))
                return {"adapter": name, "parameters": parameters}
        return part and {**record_of(part), "package": model.about["packages"].get(part.name, "")}

    if cropping and (detector := cropping["detector"]):
        detector["package"] = model.about["packages"].get(detector["name"], "")
    header = {
        "method": method.name,
        "task": to_record(model.task),
        "kind": model.estimator.kind,
        "about": model.about,
        "cropping": cropping,
        "aligners": list(map(to_record, model.aligners.values())),
        "augmenter": to_record(method.augmenter),
        "branches": [
            {
                "representations": list(map(to_record, branch.representations)),
                "kernel": to_record(branch.kernel),
                "weight": branch.weight,
            }
            for branch in method.branches
        ],
        "classifier": to_record(method.classifier) if method.has_classifier else None,
    }
    threshold_arrays = vars(model.threshold) if model.threshold else {}
    groups = {
        "method": model.estimator.export(),
        "cropping": cropping_arrays,
        "strangers": threshold_arrays,
    }
    arrays = {
        f"{group}/{name}": np.asarray(array)
        for group, members in groups.items()
        for name, array in members.items()
        if array is not None
    }
    return header, arrays


def restore(
    header: Mapping[str, Any], arrays: Mapping[str, Array], registry: Registry
) -> ModelContents:
    """Restore the state that `export` returned."""

    def build(role: type[P], record: Mapping[str, Any]) -> P:
        if "adapter" in record:
            parameters = estimator_from_json(record["parameters"])
            return cast(P, ADAPTERS[record["adapter"]](**parameters))
        return registry.restore(role, record, {})

    branches = tuple(
        Branch(
            tuple(build(Representation, record) for record in branch["representations"]),
            branch["kernel"] and build(Kernel, branch["kernel"]),
            branch["weight"],
        )
        for branch in header["branches"]
    )
    augmenter = header["augmenter"] and build(Augmenter, header["augmenter"])
    classifier = build(Classifier, header["classifier"]) if header["classifier"] else NoClassifier()
    method = Method(header["method"], branches, classifier, augmenter)
    task = build(Task, header["task"])
    threshold_arrays: Mapping[str, Any] = under("strangers", arrays)
    threshold_type = MarginThreshold if "means" in threshold_arrays else EmpiricalThreshold
    return ModelContents(
        MethodEstimator(method, header["kind"], task).restore(under("method", arrays)),
        task,
        header["cropping"]
        and FaceCropper.restore(header["cropping"], under("cropping", arrays), registry),
        threshold_type(**threshold_arrays) if threshold_arrays else None,
        header["about"],
        {record["name"]: build(Aligner, record) for record in header["aligners"]},
    )
