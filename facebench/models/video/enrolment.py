"""Adding people to a gallery file, and removing them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np

from facebench._files import check_writable, locked
from facebench._progress import log, progress_bar
from facebench.base.detection import Detection
from facebench.base.kinds import BoolArray, Pictures
from facebench.datasets.clips import followed, read_frames
from facebench.datasets.decoding import decode_picture
from facebench.datasets.videos import CAMERA
from facebench.errors import InputError
from facebench.models.video.gallery import KIND, Gallery
from facebench.models.video.model import VideoModel, recogniser_of
from facebench.models.video.names import check_spelling, checked, closest, normalised
from facebench.models.video.recogniser import Recogniser
from facebench.models.video.sources import folders_in, is_picture, media_in
from facebench.models.video.templates import FaceTemplates
from facebench.models.video.thresholds import impostor_bound

_Seen: TypeAlias = tuple[Pictures, Detection]

_MIN_CONFIDENCE = 0.7
_DOMINANCE = 1.5
"""How much wider than any other a face must be, to be taken for the person's."""

_MOST_PER_CLIP = 32
_NOTABLE_SHARE = 0.1
_CLIP_WEIGHT = 3
"""A clip's frames are much alike, so together they count as no more than this many photos."""

_ADVICE = "Use a clip or pictures in which the face is clear, and alone or much the largest."


def enroll(
    name: str,
    sources: Sequence[Path | str] | Path | str,
    model: VideoModel | None = None,
    gallery: Path | str | None = None,
    frames: int | None = None,
) -> Gallery:
    """Add a person to a gallery file, which need not exist. A known name gains more templates.

    Parameters
    ----------
    name
        The person's name.
    sources
        Photos, videos, folders of both, or cameras. Frames without a clear face are left out.
    model
        By default the gallery's own or, for a new gallery, `VideoModel.pretrained`.
    gallery
        The file to start or add to. It is required.
    frames
        The most frames to read from each video or camera.

    Returns
    -------
    Gallery
        As it was saved.
    """
    name = checked(name)
    sources = [sources] if isinstance(sources, str | PathLike) else sources
    if not sources:
        raise InputError(f"Give at least one clip or picture of {name}.")
    if gallery is None:
        raise InputError(f"Name the file to enrol {name} in, as gallery='people.gallery'.")
    model = _model_for(Path(gallery), model, [name])
    if not len(added := _templates(name, sources, model, frames)):
        raise InputError(
            f"No face of {name} could be enrolled, so the gallery is unchanged. {_ADVICE}"
        )
    return _add(Path(gallery), added, model)


def enroll_people(
    folder: Path | str,
    gallery: Path | str,
    model: VideoModel | None = None,
    frames: int | None = None,
) -> Gallery:
    """Add many people to a gallery file at once. Those without a clear face are left out.

    Parameters
    ----------
    folder
        It holds a folder of photos or clips for each person, under that person's name.
    gallery, model, frames
        As for `enroll`.

    Returns
    -------
    Gallery
        As it was saved.
    """
    people = folders_in(Path(folder))
    if not people:
        raise InputError(f"{folder} holds no folders. Give each person one, under their name.")
    names = [checked(path.name) for path in people]
    files = [_files_in(path) for path in people]
    if loose := media_in(Path(folder)):
        log.warning(f"Left out, for lying in no person's folder: {_some(loose)}.")
    model, found = _model_for(Path(gallery), model, names), []
    with progress_bar("Enrolling", len(people)) as advance:
        for name, own in zip(names, files, strict=True):
            found.append(_templates(name, own, model, frames))
            if not len(found[-1]):
                log.warning(f"{name} is not enrolled, since no face was found.")
            advance(1)
    if not len(added := FaceTemplates.concatenate(found)):
        raise InputError(f"No face was found in {folder}, so the gallery is unchanged. {_ADVICE}")
    return _add(Path(gallery), added, model)


def unenroll(names: Sequence[str] | str, gallery: Path | str) -> Gallery:
    """Remove people from a gallery file, with all their templates. No model is needed.

    Parameters
    ----------
    names
        One or more. If any isn't enrolled, `InputError` is raised and nobody is removed.
    gallery
        The file.

    Returns
    -------
    Gallery
        As it was saved.
    """
    names = [normalised(name) for name in ([names] if isinstance(names, str) else names)]
    Gallery.load(gallery)  # a missing folder must not be made for the lock
    check_writable(Path(gallery), KIND)
    with locked(Path(gallery)):
        earlier = Gallery.load(gallery)
        if absent := [name for name in names if name not in earlier.people]:
            near = closest(absent[0], earlier.people)
            advice = f"Did you mean '{near}'?" if near else "See `facebench gallery list`."
            raise InputError(f"'{absent[0]}' isn't enrolled, so {gallery} is unchanged. {advice}")
        kept = earlier.templates[~np.isin(earlier.templates.people, names)]
        result = replace(earlier, templates=kept)
        result.save(gallery)
    return result


def main_face(faces: Iterable[Detection]) -> Detection | None:
    """Choose the face to enrol from a frame.

    Parameters
    ----------
    faces
        The detections in one frame.

    Returns
    -------
    Detection or None
        The only confident face, or one that is 1.5 times as wide as any other.
    """
    by_size = sorted(_confident(faces), key=lambda face: -face.box.side)
    first, second, *_ = *by_size, None, None
    return None if first and second and first.box.side < _DOMINANCE * second.box.side else first


def _confident(faces: Iterable[Detection]) -> list[Detection]:
    return [face for face in faces if face.confidence >= _MIN_CONFIDENCE]


def _model_for(path: Path, model: VideoModel | None, names: Iterable[str]) -> VideoModel:
    """Return the model to enrol with. Refuse a wrong gallery or name before the long work."""
    earlier = Gallery.load(path, model) if path.exists() else None
    check_spelling(names, earlier.people if earlier else ())
    model = model or (earlier.model() if earlier else VideoModel.pretrained())
    recogniser_of(model)
    check_writable(path, KIND)
    return model


def _add(path: Path, added: FaceTemplates, model: VideoModel) -> Gallery:
    with locked(path):
        # Reading again keeps whoever was enrolled meanwhile.
        result = Gallery(model.digest, added, model.records)
        if path.exists():
            earlier = Gallery.load(path, model)
            join = _without_repeats if recogniser_of(model).weighted else FaceTemplates.concatenate
            result = replace(earlier, templates=join([earlier.templates, added]))
        result.save(path)
    return result


def _without_repeats(parts: Sequence[FaceTemplates]) -> FaceTemplates:
    """Join templates, leaving out those that an earlier part has, so that a photo counts once."""
    seen: set[tuple[str, bytes]] = set()
    kept = []
    for part in parts:
        keys = [(name, row.tobytes()) for name, row in zip(part.people, part.features, strict=True)]
        kept.append(part[np.array([key not in seen for key in keys], bool)])
        seen.update(keys)
    return FaceTemplates.concatenate(kept)


def _files_in(folder: Path) -> list[Path]:
    files = media_in(folder)
    if below := folders_in(folder):
        log.warning(f"Left out, for being a folder within a folder: {_some(below)}.")
    return files


def _templates(
    name: str, sources: Iterable[Path | str], model: VideoModel, limit: int | None
) -> FaceTemplates:
    recogniser = recogniser_of(model)
    files: list[Path | str] = []
    for source in sources:
        own = _files_in(Path(source)) if Path(source).is_dir() else [source]
        if not own:
            raise InputError(
                f"{source} holds no pictures or videos. Give the folder that they lie in."
            )
        files += own
    counts: dict[Path | str, Counter[str]] = {file: Counter() for file in files}
    seen = [(file, _main_faces(file, model, limit, counts[file])) for file in files]
    if recogniser.weighted:
        samples = [_sampled(name, file, faces, recogniser, counts[file]) for file, faces in seen]
        found = _without_repeats(samples)
    else:
        found = recogniser.templates(name, chain.from_iterable(faces for _, faces in seen))
    _warn_of_unused(counts)
    return found


def _sampled(
    name: str,
    source: Path | str,
    faces: Iterable[_Seen],
    recogniser: Recogniser,
    counts: Counter[str],
) -> FaceTemplates:
    """Make templates of faces that are evenly spread over a clip, in constant memory."""
    kept: list[FaceTemplates] = []
    step = 1
    for index, seen in enumerate(faces):
        if index % step == 0 and len(kept) == _MOST_PER_CLIP:
            kept, step = kept[::2], 2 * step
        if index % step == 0:
            kept.append(recogniser.templates(name, [seen]))
    # In a clip of two people, the few frames that show one of them may show either.
    if counts["used"] < _NOTABLE_SHARE * (counts["used"] + counts["crowded"]):
        counts["crowded"] += counts.pop("used", 0)
        kept = []
    sample = FaceTemplates.concatenate(kept)
    if len(sample) < 2:
        return sample
    own = sample[_of_main_person(sample, recogniser)]
    # Profiles may be unlike the rest too, but they weigh little.
    if (others := 1 - own.weights.sum() / sample.weights.sum()) > _NOTABLE_SHARE:
        log.warning(
            f"{source}: {others:.0%} of its faces are left out, since they "
            f"don't look like the person whom it shows most. That one is enrolled as {name}."
        )
    return replace(own, weights=own.weights * min(1, _CLIP_WEIGHT / own.weights.sum()))


def _of_main_person(faces: FaceTemplates, recogniser: Recogniser) -> BoolArray:
    """Mark the faces that are like the one that most others are like, since a clip may cut away."""
    numbers = np.array([f"{row:04}" for row in range(len(faces))])
    each = recogniser.fit_classifier(replace(faces, people=numbers))
    scores = each.decision_function(faces.features, faces.context)
    alike = scores > impostor_bound(recogniser.known_moments, deviations=2)
    return np.asarray(alike[:, (faces.weights @ alike).argmax()])


def _main_faces(
    source: Path | str, model: VideoModel, limit: int | None, counts: Counter[str]
) -> Iterator[_Seen]:
    weighted = recogniser_of(model).weighted
    # A portrait may be all there is of a person, and its weight allows for the doubt.
    any_will_do = weighted and is_picture(source)
    for frame, faces in _detections_in(source, model, limit):
        face = faces[0] if any_will_do and len(faces) == 1 else main_face(faces)
        # One photo can decide a name, so a smaller bystander must not win by being clearer.
        if weighted and face and any(other.box.side > face.box.side for other in faces):
            face = None
        counts["used" if face else "crowded" if _confident(faces) else "empty"] += 1
        if face:
            yield frame, face


def _warn_of_unused(counts: Mapping[Path | str, Counter[str]]) -> None:
    """Warn once for each cause, since a folder may hold thousands of frames."""
    if empty := [file for file, own in counts.items() if own["empty"] == own.total()]:
        log.warning(f"Left out, for showing no clear face: {_some(empty)}.")
    if crowded := [file for file, own in counts.items() if own["crowded"]]:
        total = sum(counts.values(), Counter[str]())
        log.warning(
            f"Left out, for showing several faces and no main one: {total['crowded']:,} of "
            f"{total.total():,} pictures or frames, in {_some(crowded)}. Crop them to one face."
        )


def _some(files: Sequence[Path | str]) -> str:
    return f"{files[0]}" + (f" and {len(files) - 1:,} more" if files[1:] else "")


def _detections_in(
    source: Path | str, model: VideoModel, limit: int | None
) -> Iterator[tuple[Pictures, list[Detection]]]:
    if is_picture(source):
        frame = decode_picture(Path(source), colour=True)
        yield frame, model.finder.detector.detect(frame)
        return
    if limit is None and str(source).startswith(CAMERA):
        raise InputError(f"{source} never ends. Say how many frames to take, with --frames.")
    for frame, faces in followed(model.finder, islice(read_frames(source), limit)):
        yield frame, list(faces.values())
