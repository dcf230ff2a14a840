"""A video model: a detector, a tracker and a recogniser, and its file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from facebench._archive import (
    check_destination,
    is_archive,
    prefixed,
    restoring,
    under,
    write_archive,
)
from facebench._execution.keys import digest_of
from facebench._reprs import short_repr
from facebench.base.detection import Finder
from facebench.base.kinds import Array
from facebench.base.online import OnlineClassifier
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.errors import InputError, unknown_name
from facebench.models.galleries.recogniser import Recogniser
from facebench.pipeline.chains import read_method
from facebench.pipeline.compatibility import Problem
from facebench.pipeline.parameters import (
    Assignments,
    ParameterKey,
    checked_values,
    read_assignments,
)
from facebench.preprocessing.stored_finders import (
    VIDEO_MODEL,
    VIDEO_MODEL_VERSION,
    read_video_model,
    restore_finder,
)
from facebench.registry import Registry, record_of
from facebench.registry import registry as installed
from facebench.tasks.tracking import FaceTracking, finder_of

_Model = TypeVar("_Model", bound="VideoModel")

_NO_PRETRAINED = (
    "Without --model, faces are found and named by pretrained parts, and none are installed. "
    'In facebench\'s source folder, run: python -m pip install "./plugins/facebench-deep[faces]"\n'
    "Or train a model with `facebench video train`, and give it to --model."
)


@short_repr
@dataclass(frozen=True)
class VideoModel:
    """A finder and a recogniser: those of `train_video_model`, or `pretrained` ones.

    Attributes
    ----------
    finder
        The detector and the tracker.
    recogniser
        None if it only tracks, as when the training pictures named too few people.
    generated
        Whether it was trained on generated faces only.
    """

    finder: Finder
    recogniser: Recogniser | None = None
    generated: bool = False

    @classmethod
    def pretrained(
        cls,
        finder: str | None = None,
        recogniser: str | None = None,
        *,
        naming: bool = True,
        set: Assignments = (),
        registry: Registry | None = None,
    ) -> Self:
        """Build a model of parts that need no training, or raise `InputError`.

        Parameters
        ----------
        finder
            ``detector[+tracker]``. With facebench-deep, the default is ``yunet+kalman``.
        recogniser
            Representations that give an embedding, and perhaps an online classifier. With
            facebench-deep, the default is ``mobilefacenet``.
        naming
            If not, there is no default recogniser, and the model only tracks.
        set
            Values for their parameters, by "part.parameter".
        registry
            Where to look names up. By default, among the installed parts.

        Returns
        -------
        VideoModel
        """
        registry = registry or installed()
        try:
            finder = finder or f"{registry.default('photo-detector')}+{registry.default('tracker')}"
            if naming and not recogniser:
                recogniser = registry.default("pretrained-recogniser")
        except InputError:
            failures = [f"{name} failed to load: {why}" for name, why in registry.failures.items()]
            raise InputError("\n".join([_NO_PRETRAINED, *failures])) from None
        model = cls(_pretrained_finder(finder, registry))
        if recogniser:
            model = replace(model, recogniser=Recogniser.from_chain(recogniser, registry))
            if recogniser_of(model).learns:
                raise _must_be_trained("--recogniser", recogniser)
        return configured(model, set, registry)

    @classmethod
    def from_records(
        cls, records: Mapping[str, Any], registry: Registry | None = None, finder: str | None = None
    ) -> Self:
        """Rebuild a model whose parts need no training, or raise `InputError`.

        Parameters
        ----------
        records
            Its `records`.
        registry
            Where to look its parts up. By default, among the installed ones.
        finder
            ``detector[+tracker]``, in place of its own.

        Returns
        -------
        VideoModel
        """
        registry = registry or installed()
        return cls(
            _pretrained_finder(finder, registry)
            if finder
            else restore_finder(records["finder"], {}, registry),
            _restore_recogniser(records["recogniser"], {}, registry),
        )

    @property
    def records(self) -> dict[str, Any] | None:
        """The parts as JSON values, if none of them learns and so these say all about them."""
        if self.finder.detector.learns or self.recogniser is None:
            return None
        if self.recogniser.learns or len(self.recogniser.impostor_moments):
            return None
        groups = {"finder": self.finder.parts(), "recogniser": self.recogniser.parts()}
        origins = {entry.part: entry.origin for entry in installed().entries()}
        return {
            role: [record_of(part) | {"package": origins.get(type(part), "")} for part in parts]
            for role, parts in groups.items()
        }

    def parts(self) -> Iterator[Part]:
        """Iterate over the model's parts.

        Yields
        ------
        Part
            The detector, any tracker, and then the recogniser's parts.
        """
        yield from self.finder.parts()
        if self.recogniser:
            yield from self.recogniser.parts()

    @cached_property
    def digest(self) -> str:
        """Identifies what was learned. A gallery belongs to the model with its digest."""
        # The first files had no fingerprints, so an empty one must count as none.
        records = [
            {key: value for key, value in record.items() if (key, value) != ("fingerprint", "")}
            for record in self._step_records()
        ]
        return digest_of(json.dumps(records), self._arrays())

    def save(self, path: Path | str) -> None:
        """Write the model as named arrays and JSON.

        Parameters
        ----------
        path
            A new file, or an earlier video model. No other file is replaced.
        """
        check_destination(Path(path), VIDEO_MODEL)
        header = {
            "digest": self.digest,
            "generated": self.generated,
            "finder": [record_of(part) for part in self.finder.parts()],
            "recogniser": self.recogniser
            and [*self._step_records(), record_of(self.recogniser.classifier)],
        }
        write_archive(Path(path), VIDEO_MODEL, VIDEO_MODEL_VERSION, header, self._arrays())

    @classmethod
    def load(
        cls, path: Path | str, set: Assignments = (), registry: Registry | None = None
    ) -> Self:
        """Read a model, or raise `InputError`.

        Parameters
        ----------
        path
            A file from `save`, of this or an earlier version.
        set
            New values for the detector, tracker or classifier, by "part.parameter".
        registry
            Where to look its parts up. By default, among the installed ones.

        Returns
        -------
        VideoModel
        """
        if is_archive(Path(path), "model"):
            raise InputError(
                f"{path} is a model of `facebench fit`, which names the people that it was fitted "
                "on, and takes no gallery. Leave it out to use pretrained parts, or give a model "
                "of `facebench video train`."
            )
        registry = registry or installed()
        finder, header, arrays = read_video_model(Path(path), registry)
        with restoring(Path(path)):
            records = header["recogniser"]
            recogniser = records and _restore_recogniser(records, arrays, registry)
            model = cls(finder, recogniser, header["generated"])
            if model.digest != header["digest"]:
                raise ValueError("its content has changed")
        assign([part for part in model.parts() if not isinstance(part, Representation)], set)
        return model

    def _step_records(self) -> Sequence[Mapping[str, Any]]:
        """Describe the representations as first stored, so new parameters keep the digest."""
        if self.recogniser is None:
            return []
        return self.recogniser.records or [record_of(step) for step in self.recogniser.steps]

    def _arrays(self) -> dict[str, Array]:
        arrays = _exported("detector", self.finder.detector)
        if self.recogniser:
            arrays["strangers"] = self.recogniser.impostor_moments
            for number, step in enumerate(self.recogniser.steps):
                arrays |= _exported(f"step{number}", step)
        return arrays


def recogniser_of(model: VideoModel) -> Recogniser:
    """Return a model's recogniser, or raise `InputError` if it has none."""
    if model.recogniser is None:
        raise InputError(
            "This model can't name faces, since its training pictures named too few people. "
            "Train one on more people."
        )
    return model.recogniser


def read_finder(chain: str, registry: Registry) -> Finder:
    """Build an unfitted ``detector[+tracker]``."""
    return finder_of(read_method(chain, registry, Problem(FaceTracking(), "scenes")))


def assign(parts: list[Part], assignments: Assignments) -> None:
    """Apply "part.parameter=value" assignments to the parts themselves, and check the parts."""
    named = {part.name: part for part in parts}
    for key, values in read_assignments(assignments, "--set").items():
        owner, parameter = ParameterKey.parse(key)
        if owner not in named:
            raise unknown_name("part in this model named", owner, named)
        value, *more = checked_values(named[owner], key, values)
        if more:
            raise InputError(f"--set gives {key} several values, and a model takes one.")
        named[owner].set_params(**{parameter: value})
    # Some parameters are only valid together, so no part is checked before all are set.
    for part in parts:
        part.check()


def configured(model: _Model, assignments: Assignments, registry: Registry) -> _Model:
    """Apply assignments to an untrained model, and give it the aligner that it then needs."""
    assign(list(model.parts()), assignments)
    if model.recogniser is None:
        return model
    steps, classifier = model.recogniser.steps, model.recogniser.classifier
    return replace(model, recogniser=Recogniser.from_parts(steps, classifier, registry))


def _exported(group: str, part: Part) -> dict[str, Array]:
    return prefixed(group, part.export())


def _pretrained_finder(chain: str, registry: Registry) -> Finder:
    finder = read_finder(chain, registry)
    if finder.detector.learns:
        raise _must_be_trained("--finder", chain)
    return finder


def _must_be_trained(option: str, chain: str) -> InputError:
    return InputError(
        f"{chain} must be trained. Run `facebench video train {option} {chain} --out MODEL`, and "
        "give MODEL to --model."
    )


def _restore_recogniser(
    records: Sequence[Mapping[str, Any]], arrays: Mapping[str, Array], registry: Registry
) -> Recogniser:
    *step_records, classifier_record = records
    steps = tuple(
        registry.restore(Representation, record, under(f"step{number}", arrays))
        for number, record in enumerate(step_records)
    )
    classifier = registry.restore(OnlineClassifier, classifier_record, {})
    recogniser = Recogniser.from_parts(steps, classifier, registry)
    # Pretrained parts are restored without any arrays.
    moments = arrays["strangers"] if arrays else recogniser.impostor_moments
    return replace(recogniser, impostor_moments=moments, records=tuple(step_records))
