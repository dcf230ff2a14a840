"""Adding people to a gallery file, and removing them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from facebench._execution.resources import Resources
from facebench._files import check_writable, locked
from facebench._progress import examples_of, log, progress_bar
from facebench.errors import InputError
from facebench.models.galleries.gallery import KIND, Gallery
from facebench.models.galleries.impostors import GalleryThreshold
from facebench.models.galleries.names import (
    check_spelling,
    checked_name,
    closest_name,
    normalised_name,
)
from facebench.models.galleries.selection import FaceSelection
from facebench.models.galleries.sources import folders_in, media_in
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.galleries.video_model import VideoModel, recogniser_of

_MOST_ALIASES_SHOWN = 20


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
    name = checked_name(name)
    sources = [sources] if isinstance(sources, str | PathLike) else sources
    if not sources:
        raise InputError(f"Give at least one clip or picture of {name}.")
    if gallery is None:
        raise InputError(f"Name the file to enrol {name} in, as gallery='people.gallery'.")
    model, enrolled = _prepare(Path(gallery), model, [name])
    files = [file for source in sources for file in _files_of(source)]
    added = FaceSelection(name, model, frames).templates(files, enrolled)
    return _add(Path(gallery), added, model, f"of {name}")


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
    folders = folders_in(Path(folder))
    if not folders:
        raise InputError(f"{folder} holds no folders. Give each person one, under their name.")
    names = [checked_name(path.name) for path in folders]
    files = [_files_in(path) for path in folders]
    if loose_files := media_in(Path(folder)):
        log.warning(f"Skipped files outside any person's folder: {examples_of(loose_files)}.")
    model, enrolled = _prepare(Path(gallery), model, names)

    def templates_of(name: str, own_files: list[Path]) -> FaceTemplates:
        return FaceSelection(name, model, frames).templates(own_files, enrolled)

    added = []
    with (
        ThreadPoolExecutor(Resources().cores) as threads,
        progress_bar("Enrolling", len(names)) as advance,
    ):
        for name, templates in zip(names, threads.map(templates_of, names, files), strict=True):
            if not templates:
                log.warning(f"{name} is not enrolled, since no usable face was found.")
            added.append(templates)
            advance(1)
    return _add(Path(gallery), FaceTemplates.concatenate(added), model, f"in {folder}")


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
    path = Path(gallery)
    names = [normalised_name(name) for name in ([names] if isinstance(names, str) else names)]
    Gallery.load(path)  # a missing folder must not be made for the lock
    check_writable(path, KIND)
    with locked(path):
        earlier = Gallery.load(path)
        for name in names:
            if name not in earlier.people:
                nearest = closest_name(name, earlier.people)
                advice = (
                    f"Did you mean '{nearest}'?" if nearest else "See `facebench gallery list`."
                )
                raise InputError(f"'{name}' isn't enrolled, so {path} is unchanged. {advice}")
        is_kept = ~np.isin(earlier.templates.people, names)
        changed = replace(earlier, templates=earlier.templates[is_kept])
        changed.save(path)
    return changed


def _prepare(
    path: Path, model: VideoModel | None, names: Iterable[str]
) -> tuple[VideoModel, FaceTemplates]:
    """Return the model and the templates so far. Refuse a wrong gallery or name before any work."""
    earlier = Gallery.load(path, model) if path.exists() else None
    check_spelling(names, earlier.people if earlier else ())
    model = model or (earlier.model() if earlier else VideoModel.pretrained())
    recogniser_of(model)
    check_writable(path, KIND)
    return model, earlier.templates if earlier else FaceTemplates.concatenate()


def _add(path: Path, added: FaceTemplates, model: VideoModel, origin: str) -> Gallery:
    """Add templates to the file. `origin` says whose faces they are, for an error message."""
    if not added:
        raise InputError(
            f"No face {origin} could be enrolled, so the gallery is unchanged. Use a clip or "
            "pictures in which the face is sharp, and is the only one or clearly the largest."
        )
    recogniser = recogniser_of(model)
    with locked(path):
        if path.exists():
            # Reading again keeps whoever was enrolled meanwhile.
            earlier = Gallery.load(path, model)
        else:
            earlier = Gallery(model.digest, FaceTemplates.concatenate(), model.records)
        templates = FaceTemplates.concatenate([earlier.templates, added])
        if recogniser.weighted:
            templates = _without_repeats(templates)
        changed = replace(earlier, templates=templates)
        changed.save(path)
    if recogniser.weighted:
        _warn_of_aliases(GalleryThreshold(recogniser, templates).aliases_of(added.people))
    return changed


def _warn_of_aliases(pairs: Sequence[tuple[str, str]]) -> None:
    lines = [f"  '{first}' and '{second}'" for first, second in pairs[:_MOST_ALIASES_SHOWN]]
    if len(pairs) > len(lines):
        lines.append(f"  and {len(pairs) - len(lines):,} more pairs")
    if lines:
        log.warning(
            "Each of these pairs of names may be one person, so a face may get either name. If "
            "so, remove one name and add its photos to the other:\n" + "\n".join(lines)
        )


def _without_repeats(templates: FaceTemplates) -> FaceTemplates:
    """Keep the first of a person's equal templates, so that a photo counts once."""
    first_rows: dict[tuple[str, bytes], int] = {}
    for row, name in enumerate(templates.people):
        first_rows.setdefault((name, templates.features[row].tobytes()), row)
    return templates[list(first_rows.values())]


def _files_of(source: Path | str) -> Sequence[Path | str]:
    """Return the photos and clips of a folder, or else the source itself."""
    if not Path(source).is_dir():
        return [source]
    files = _files_in(Path(source))
    if not files:
        raise InputError(
            f"{source} holds no pictures or videos. Give the folder that contains them."
        )
    return files


def _files_in(folder: Path) -> list[Path]:
    if subfolders := folders_in(folder):
        log.warning(f"Skipped folders within a person's folder: {examples_of(subfolders)}.")
    return media_in(folder)
