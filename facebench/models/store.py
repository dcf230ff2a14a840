"""A model's file. It names each part with all its parameters, so new defaults don't alter it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from facebench._archive import is_archive, read_archive, under, write_archive
from facebench._files import check_writable
from facebench.base.aligner import Aligner
from facebench.base.classifier import Classifier, NoClassifier
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array
from facebench.base.method import Branch, Method
from facebench.base.part import Part
from facebench.base.representation import Augmenter, Representation
from facebench.base.task import Task
from facebench.base.views import View
from facebench.errors import InputError, describe_error
from facebench.models.migrations import MIGRATIONS
from facebench.models.strangers import ImpostorScores
from facebench.pipeline.adapters import ADAPTERS, AnyEstimator, AnyTransformer, Rows
from facebench.pipeline.estimator import MethodEstimator
from facebench.pipeline.estimator_records import estimator_from_json, estimator_to_json
from facebench.pipeline.parameters import name_of
from facebench.preprocessing.cropping.cropper import Aligners, FaceCropper
from facebench.registry import Registry, record_of

P = TypeVar("P", bound=Part)

FORMAT_VERSION = 3
_KIND = "model"


@dataclass(frozen=True)
class ModelContents:
    """What a model's file holds."""

    estimator: MethodEstimator
    """The fitted method."""
    task: Task
    """What it predicts."""

    cropping: FaceCropper | None
    """None for vectors."""

    strangers: ImpostorScores | None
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
    check_destination(path)
    write_archive(path, _KIND, FORMAT_VERSION, *export(model))


def read_model(path: Path, parts: Registry) -> ModelContents:
    """Read a model of any version, or raise `InputError`."""
    header, arrays = read_archive(path, _KIND, FORMAT_VERSION, MIGRATIONS)
    try:
        renamed = header.get("renamed_arrays", {})
        return restore(header, {renamed.get(name, name): a for name, a in arrays.items()}, parts)
    except InputError as error:
        raise InputError(f"The model {path} can't be used. {error}") from error
    except Exception as error:
        raise InputError(f"The model {path} is damaged: {describe_error(error)}") from error


def check_destination(path: Path) -> None:
    """Raise `InputError` unless a model can be written there, and replaces nothing but a model."""
    if path.exists() and not (path.is_file() and is_archive(path, _KIND)):
        raise InputError(f"{path} exists, and isn't a model. Give --out another name.")
    check_writable(path, _KIND)


def check_storable(method: Method, parts: Registry) -> None:
    """Raise `InputError` unless each part can be found again by its name."""
    registered = {entry.part for entry in parts.entries()}
    if named := [branch.view for branch in method.branches if isinstance(branch.view, str)]:
        raise InputError(
            f"{method.name} can't be stored, since the vectors of {named[0]} were made elsewhere. "
            "A model must make its own: put the network in a plugin."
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
                f"{method.name} can't be stored, since {name_of(part)} is no registered part. A "
                "model holds no code: put the part in a plugin, with a name."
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
        "classifier": None if model.task.scores_pairs else to_record(method.classifier),
    }
    strangers = vars(model.strangers) if model.strangers else {}
    groups = {
        "method": model.estimator.export(),
        "cropping": cropping_arrays,
        "strangers": {name: array for name, array in strangers.items() if array is not None},
    }
    arrays = {f"{group}/{name}": a for group, own in groups.items() for name, a in own.items()}
    return header, arrays


def restore(
    header: Mapping[str, Any], arrays: Mapping[str, Array], parts: Registry
) -> ModelContents:
    """Restore the state that `export` returned."""

    def built(role: type[P], record: Mapping[str, Any]) -> P:
        if "adapter" in record:
            parameters = estimator_from_json(record["parameters"])
            return cast(P, ADAPTERS[record["adapter"]](**parameters))
        return parts.restore(role, record, {})

    branches = tuple(
        Branch(
            tuple(built(Representation, record) for record in branch["representations"]),
            branch["kernel"] and built(Kernel, branch["kernel"]),
            branch["weight"],
        )
        for branch in header["branches"]
    )
    augmenter = header["augmenter"] and built(Augmenter, header["augmenter"])
    classifier = built(Classifier, header["classifier"]) if header["classifier"] else NoClassifier()
    method = Method(header["method"], branches, classifier, augmenter)
    task = built(Task, header["task"])
    strangers = under("strangers", arrays)
    return ModelContents(
        MethodEstimator(method, header["kind"], task).restore(under("method", arrays)),
        task,
        header["cropping"]
        and FaceCropper.restore(header["cropping"], under("cropping", arrays), parts),
        ImpostorScores(**strangers) if strangers else None,
        header["about"],
        {record["name"]: built(Aligner, record) for record in header["aligners"]},
    )
