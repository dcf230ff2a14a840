"""A video model: a detector, a tracker and a recogniser, and its file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from facebench._archive import is_archive, read_archive, under, write_archive
from facebench._execution.keys import digest_of
from facebench._files import check_replaceable
from facebench.base.detection import Detector, Finder, Tracker
from facebench.base.kinds import Array
from facebench.base.online import OnlineClassifier
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.errors import InputError, unknown_name
from facebench.models.galleries.chains import read_finder
from facebench.models.galleries.recogniser import Recogniser
from facebench.pipeline.parameters import Assignments, checked_values, read_assignments
from facebench.registry import Registry, record_of
from facebench.registry import registry as installed

_KIND, _VERSION = "video model", 1

_NO_PRETRAINED = (
    "Without --model, faces are found and named by pretrained parts, and none are installed. "
    'In facebench\'s source folder, run: python -m pip install "./plugins/facebench-deep[faces]"\n'
    "Or train a model with `facebench video train`, and give it to --model."
)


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
            ``detector[+tracker]``. With facebench-deep, the default is ``blazeface+kalman``.
        recogniser
            Representations that give an embedding, and perhaps an online classifier. With
            facebench-deep, the default is ``dlib``.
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
            broken = (
                f"\n{plugin} failed to load: {why}" for plugin, why in registry.failures.items()
            )
            raise InputError("".join([_NO_PRETRAINED, *broken])) from None
        found = _untrained_finder(finder, registry)
        if not recogniser:
            assign(list(found.parts()), set)
            return cls(found)
        untrained = Recogniser.from_chain(recogniser, registry)
        if untrained.learns:
            raise _must_be_trained("--recogniser", recogniser)
        return cls(found, configured_recogniser(found, untrained, set, registry))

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
        found = (
            _untrained_finder(finder, registry)
            if finder
            else _restored_finder(records["finder"], {}, registry)
        )
        return cls(found, _restored_recogniser(records["recogniser"], {}, registry))

    @property
    def records(self) -> dict[str, Any] | None:
        """The parts as JSON values, if none of them learns and so these say all about them."""
        if self.finder.detector.learns or self.recogniser is None or self.recogniser.learns:
            return None
        if len(self.recogniser.impostor_moments):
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
        check_destination(Path(path))
        header = {
            "digest": self.digest,
            "generated": self.generated,
            "finder": [record_of(part) for part in self.finder.parts()],
            "recogniser": self.recogniser
            and [*self._step_records(), record_of(self.recogniser.classifier)],
        }
        write_archive(Path(path), _KIND, _VERSION, header, self._arrays())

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
        header, arrays = read_archive(Path(path), _KIND, _VERSION)
        try:
            model = cls._restored(header, arrays, registry or installed())
            whole = model.digest == header["digest"]
        except InputError as error:
            raise InputError(f"{path} can't be used. {error}") from None
        except (KeyError, TypeError, ValueError):
            whole = False
        if not whole:
            raise InputError(f"{path} is damaged: its content has changed. Train it again.")
        assign([part for part in model.parts() if not isinstance(part, Representation)], set)
        return model

    def _step_records(self) -> list[Mapping[str, Any]]:
        """Describe the representations as first stored, so new parameters keep the digest."""
        if self.recogniser is None:
            return []
        return [*(self.recogniser.records or map(record_of, self.recogniser.steps))]

    def _arrays(self) -> dict[str, Array]:
        arrays = _prefixed("detector", self.finder.detector)
        if self.recogniser:
            arrays["strangers"] = self.recogniser.impostor_moments
            for number, step in enumerate(self.recogniser.steps):
                arrays |= _prefixed(f"step{number}", step)
        return arrays

    @classmethod
    def _restored(
        cls, header: Mapping[str, Any], arrays: Mapping[str, Array], registry: Registry
    ) -> Self:
        finder = _restored_finder(header["finder"], arrays, registry)
        if not header["recogniser"]:
            return cls(finder, None, header["generated"])
        recogniser = _restored_recogniser(header["recogniser"], arrays, registry)
        recogniser = replace(recogniser, impostor_moments=arrays["strangers"])
        return cls(finder, recogniser, header["generated"])


def recogniser_of(model: VideoModel) -> Recogniser:
    """Return a model's recogniser, or raise `InputError` if it has none."""
    if model.recogniser is None:
        raise InputError(
            "This model can't name faces, since its training pictures named too few people. "
            "Train one on more people."
        )
    return model.recogniser


def check_destination(path: Path) -> None:
    """Raise `InputError` unless a video model can be written there, and replaces nothing else."""
    check_replaceable(path, _KIND, lambda file: is_archive(file, _KIND))


def assign(parts: list[Part], assignments: Assignments) -> None:
    """Apply "part.parameter=value" assignments to the parts themselves, and check the parts."""
    named = {part.name: part for part in parts}
    for key, values in read_assignments(assignments, "--set").items():
        owner, _, parameter = key.partition(".")
        if owner not in named:
            raise unknown_name("part to set called", owner, named)
        value, *more = checked_values(named[owner], key, values)
        if more:
            raise InputError(f"--set gives {key} several values, and a model takes one.")
        named[owner].set_params(**{parameter: value})
    # Some parameters are only valid together, so no part is checked before all are set.
    for part in parts:
        part.check()


def configured_recogniser(
    finder: Finder, recogniser: Recogniser, assignments: Assignments, registry: Registry
) -> Recogniser:
    """Apply assignments to both, and return the recogniser with the aligner that it then needs."""
    assign([*finder.parts(), *recogniser.parts()], assignments)
    return Recogniser.from_parts(recogniser.steps, recogniser.classifier, registry)


def _prefixed(prefix: str, part: Part) -> dict[str, Array]:
    return {f"{prefix}/{name}": array for name, array in part.export().items()}


def _untrained_finder(chain: str, registry: Registry) -> Finder:
    finder = read_finder(chain, registry)
    if finder.detector.learns:
        raise _must_be_trained("--finder", chain)
    return finder


def _must_be_trained(option: str, chain: str) -> InputError:
    return InputError(
        f"{chain} must be trained. Run `facebench video train {option} {chain} --out MODEL`, and "
        "give MODEL to --model."
    )


def _restored_finder(
    records: Sequence[Mapping[str, Any]], arrays: Mapping[str, Array], registry: Registry
) -> Finder:
    detector, *trackers = records
    return Finder(
        "+".join(record["name"] for record in records),
        registry.restore(Detector, detector, under("detector", arrays)),
        *(registry.restore(Tracker, record, {}) for record in trackers),
    )


def _restored_recogniser(
    records: Sequence[Mapping[str, Any]], arrays: Mapping[str, Array], registry: Registry
) -> Recogniser:
    *first, last = records
    steps = tuple(
        registry.restore(Representation, record, under(f"step{number}", arrays))
        for number, record in enumerate(first)
    )
    recogniser = Recogniser.from_parts(
        steps, registry.restore(OnlineClassifier, last, {}), registry
    )
    return replace(recogniser, records=tuple(first))
