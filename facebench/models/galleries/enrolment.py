"""Adding people to a gallery file, and removing them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from facebench._files import check_writable, locked
from facebench._progress import log, progress_bar
from facebench.errors import InputError
from facebench.models.galleries.aliases import CrossScores
from facebench.models.galleries.gallery import KIND, Gallery
from facebench.models.galleries.names import check_spelling, checked, closest, normalised
from facebench.models.galleries.selection import FaceSelection
from facebench.models.galleries.sources import folders_in, media_in, some_of
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.galleries.video_model import VideoModel, recogniser_of

_MOST_ALIASES_SHOWN = 20
_ADVICE = "Use a clip or pictures in which the face is sharp, and alone or much the largest."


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
        Photos, videos, folders of both, or cameras. Those without a sharp face that matches the
        person's others are left out, with a warning.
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
    model, enrolled = _prepare(Path(gallery), model, [name])
    if not len(added := _templates(name, sources, model, frames, enrolled)):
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
        log.warning(f"Left out, for lying in no person's folder: {some_of(loose)}.")
    model, enrolled = _prepare(Path(gallery), model, names)
    found = []
    with progress_bar("Enrolling", len(people)) as advance:
        for name, sources in zip(names, files, strict=True):
            found.append(_templates(name, sources, model, frames, enrolled))
            if not len(found[-1]):
                log.warning(f"{name} is not enrolled, since no usable face was found.")
            advance(1)
    if not len(added := FaceTemplates.concatenate(found)):
        raise InputError(
            f"No face in {folder} could be enrolled, so the gallery is unchanged. {_ADVICE}"
        )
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


def _prepare(
    path: Path, model: VideoModel | None, names: Iterable[str]
) -> tuple[VideoModel, FaceTemplates]:
    """Return the model and the templates so far. Refuse a wrong gallery or name before any work."""
    earlier = Gallery.load(path, model) if path.exists() else None
    check_spelling(names, earlier.people if earlier else ())
    model = model or (earlier.model() if earlier else VideoModel.pretrained())
    recogniser_of(model)
    check_writable(path, KIND)
    return model, earlier.templates if earlier else FaceTemplates.concatenate([])


def _add(path: Path, added: FaceTemplates, model: VideoModel) -> Gallery:
    recogniser = recogniser_of(model)
    with locked(path):
        # Reading again keeps whoever was enrolled meanwhile.
        result = Gallery(model.digest, added, model.records)
        if path.exists():
            earlier = Gallery.load(path, model)
            joined = FaceTemplates.concatenate([earlier.templates, added])
            result = replace(earlier, templates=joined)
        if recogniser.weighted:
            result = replace(result, templates=_without_repeats(result.templates))
        result.save(path)
    if recogniser.weighted:
        _warn_of_aliases(CrossScores(recogniser, result.templates).aliases_of(added.people))
    return result


def _warn_of_aliases(pairs: Sequence[tuple[str, str]]) -> None:
    if not pairs:
        return
    lines = [f"  '{one}' and '{other}'" for one, other in pairs[:_MOST_ALIASES_SHOWN]]
    if len(pairs) > len(lines):
        lines.append(f"  and {len(pairs) - len(lines):,} more pairs")
    log.warning(
        "These names seem to be one person, or two who look much alike, so a face may get either. "
        "For one person, remove a name and add its photos to the other:\n" + "\n".join(lines)
    )


def _without_repeats(templates: FaceTemplates) -> FaceTemplates:
    """Keep the first of a person's equal templates, so that a photo counts once."""
    first: dict[tuple[str, bytes], int] = {}
    for row, (name, features) in enumerate(zip(templates.people, templates.features, strict=True)):
        first.setdefault((name, features.tobytes()), row)
    return templates[np.array(list(first.values()))]


def _files_in(folder: Path) -> list[Path]:
    files = media_in(folder)
    if below := folders_in(folder):
        log.warning(f"Left out, for being a folder within a folder: {some_of(below)}.")
    return files


def _templates(
    name: str,
    sources: Iterable[Path | str],
    model: VideoModel,
    frames: int | None,
    enrolled: FaceTemplates,
) -> FaceTemplates:
    files: list[Path | str] = []
    for source in sources:
        inside = _files_in(Path(source)) if Path(source).is_dir() else [source]
        if not inside:
            raise InputError(
                f"{source} holds no pictures or videos. Give the folder that they lie in."
            )
        files += inside
    return FaceSelection(name, model, frames).templates(files, enrolled[enrolled.people == name])
