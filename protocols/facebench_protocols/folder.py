"""A user's own pictures or clips, in one folder per class."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from facebench import InputError
from facebench.base import Kind, Request, log, object_array
from facebench.datasets import data_folder, refuse_twin_labels
from facebench.io import (
    VIDEO_SUFFIXES,
    Column,
    entries,
    is_entered,
    is_hidden,
    is_picture,
    natural_key,
    plain_name,
)
from facebench_protocols.loading import Side
from facebench_protocols.own.checks import MAX_SAMPLES
from facebench_protocols.own.inventory import Findings, Inventory
from facebench_protocols.own.patterns import Pattern
from facebench_protocols.own.protocol import OwnData
from facebench_protocols.own.targets import Goal
from facebench_protocols.own.tree import refuse_huge_tree

_SIDES = {"train", "training", "test", "testing", "val", "valid", "validation"}


class Folder(OwnData):
    """Your own pictures or clips, in one sub-folder per class or named by a pattern.

    Give the folder as --data. A clip is a video file or a folder of frames. Half of each class
    trains, in 5 splits, unless --train and --splits say otherwise.

    Parameters
    ----------
    size
        The side of the crops, in pixels.
    crop
        "auto" leaves face crops alone and finds the face in whole photos. Or "none", a detector's
        name, or a model file of `facebench video train`.
    min_per_class
        Classes with fewer samples are left out.
    contact_sheet
        Whether to put pictures of all the crops into the run's folder.
    read
        What to read from a folder that holds both. With "pictures", a class's own sub-folders hold
        more pictures, not clips.
    task
        What to predict: any task of `facebench list`. "auto" decides from the target or,
        without one, is pose if there are angles and identity otherwise.
    target
        The column to predict, if not the task's own.
    pattern
        Takes columns from each file's path, as in "{age}_{sex}_{}" or "{label}/{yaw}_{pitch}.jpg".
        Without it, a file's first folder is its label.
    pretrained
        Whether a plugin's pretrained models, beside `fusion` and one baseline, replace the papers'
        rows in the default table.
    """

    name = "folder"

    def __init__(
        self,
        size: Side = 64,
        crop: str = "auto",
        min_per_class: Annotated[int, Ge(1)] = 1,
        contact_sheet: bool = False,
        read: Literal["auto", "pictures", "clips"] = "auto",
        task: str = "auto",
        target: str | None = None,
        pattern: str | None = None,
        pretrained: bool = True,
    ) -> None:
        super().__init__(size, crop, min_per_class, contact_sheet, task, target, pretrained)
        self.read = read
        self.pattern = pattern

    def inventory(self, request: Request) -> Inventory:
        goal = Goal.of(self.task, self.target, request)
        pattern = None if self.pattern is None else Pattern(self.pattern)
        if request.data is None and not request.needs_pictures and len(request.listed):
            listing = _Listing("embeddings", "pictures", [], _in_order(request.listed), {})
        else:
            listing = self._listing(_checked(request.data), request)
        names, items = np.array(listing.names), object_array(listing.paths)
        left_out = listing.left_out
        if pattern is None:
            columns = {"label": _first_folders(listing)}
        else:
            matched, columns = pattern.read(listing.source, listing.names)
            left_out = {
                "Skipped files that don't match the pattern": names[~matched].tolist(),
                **left_out,
            }
            names = names[matched]
            items = items[matched] if len(items) else items
        inventory = goal.inventory(listing.source, listing.kind, items, names, columns)
        return replace(inventory, left_out=left_out)

    def _listing(self, root: Path, request: Request) -> "_Listing":
        by_pattern = self.pattern is not None
        refuse_huge_tree(
            root, nested_pictures=self.read == "pictures", needs_pictures=request.needs_pictures
        )
        contents = _Contents(shallowest_clip=1 if by_pattern else 2)
        if by_pattern:
            contents.add(root, depth=0)
            if self.read == "auto":
                contents.take_frames_for_pictures()
        else:
            contents.add_classes(root)

        def named(paths: list[Path]) -> list[str]:
            depth = len(root.parts)
            return [plain_name("/".join(path.parts[depth:])) for path in paths]

        if self.read == "auto" and contents.pictures and contents.clips:
            picture, clip = named([contents.pictures[0], contents.clips[0]])
            raise InputError(
                f"{root} holds both pictures ({len(contents.pictures):,}, such as {picture}) and "
                f"videos or folders of frames ({len(contents.clips):,}, such as {clip}). "
                "Choose with --set protocol.read=pictures, which also takes the pictures in "
                "sub-folders, or --set protocol.read=clips."
            )
        as_clips = self.read == "clips" or (self.read == "auto" and bool(contents.clips))
        if as_clips:
            paths, unread = contents.clips, contents.pictures
        else:
            paths, unread = contents.pictures + contents.frames, contents.videos
        names = named(paths)
        if not by_pattern:
            _refuse_classless(root, names, len(contents.unclassed))
            folders = {path.parts[len(root.parts)] for path in paths}
            refuse_twin_labels(str(root), "folders", folders)
        if self.read == "auto" and contents.frames:
            log.info(
                "Each sub-folder of pictures is read as one clip or set. To make each picture a "
                "sample of its own, add --set protocol.read=pictures."
            )

        kind: Kind = "clips" if as_clips else "pictures"
        left_out: Findings = {
            f"Skipped files that are hidden or are not {kind}": named(contents.others + unread),
            "Skipped pictures that are outside any class's folder": named(contents.unclassed),
        }
        return _Listing(plain_name(root.resolve().name), kind, paths, names, left_out)


@dataclass(frozen=True)
class _Listing:
    """The samples of a folder, or of a file of embeddings, which gives no `paths`."""

    source: str
    kind: Kind
    paths: list[Path]
    names: list[str]
    left_out: Findings


@dataclass
class _Contents:
    """What the classes' folders hold."""

    shallowest_clip: int
    """The least depth at which a folder of pictures may be a clip."""

    pictures: list[Path] = field(default_factory=list)
    clips: list[Path] = field(default_factory=list)

    frames: list[Path] = field(default_factory=list)
    """The pictures in the classes' sub-folders."""

    unclassed: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)

    @property
    def videos(self) -> list[Path]:
        """The clips that are files."""
        return [clip for clip in self.clips if clip.is_file()]

    def take_frames_for_pictures(self) -> None:
        """Leave only the videos as clips."""
        self.pictures, self.frames = self.pictures + self.frames, []
        self.clips = self.videos

    def add_classes(self, root: Path) -> None:
        """Classify the entries of a folder whose sub-folders are the classes."""
        for entry in entries(root):
            if entry.is_dir() and is_entered(entry, 1):
                self.add(entry, depth=1)
            elif is_picture(entry):
                self.unclassed.append(entry)
            else:
                self.others.append(entry)

    def add(self, folder: Path, depth: int) -> None:
        """Classify the entries of a class's folder, or of a deeper one that may be a clip."""
        nested = depth >= self.shallowest_clip
        children = entries(folder)
        pictures = dict.fromkeys(filter(is_picture, children))
        if not children:
            self.others.append(folder)
        if pictures and nested:
            self.clips.append(folder)
        for entry in children:
            if entry in pictures:
                (self.frames if nested else self.pictures).append(entry)
            elif is_hidden(entry):
                self.others.append(entry)
            elif entry.is_dir() and is_entered(entry, depth + 1):
                self.add(entry, depth + 1)
            elif entry.is_file() and entry.suffix.lower() in VIDEO_SUFFIXES:
                self.clips.append(entry)
            else:
                self.others.append(entry)


def _in_order(names: Sequence[str]) -> list[str]:
    """Order paths as their folder would, for the same splits. Pictures can't be more than this."""
    if len(names) > MAX_SAMPLES:
        return list(names)
    return sorted(names, key=lambda name: [natural_key(part) for part in name.split("/")])


def _first_folders(listing: _Listing) -> Column:
    """Name each sample's class. Listed paths may all start with some folders above the classes."""
    names, start = listing.names, 0
    if not listing.paths:
        start = os.path.commonprefix([min(names), max(names)]).rfind("/") + 1  # noqa: RUF071
    if loose := next((name for name in names if "/" not in name[start:]), None):
        raise InputError(
            f"The path {loose} is not in a folder that names its class, as in anna/1.jpg and "
            "ben/1.jpg. Give a --pattern, or use a manifest."
        )
    labels = [name[start:].partition("/")[0] for name in names]
    _refuse_sides(listing.source, set(labels))
    return Column.of_values(labels)


def _checked(root: Path | None) -> Path:
    if root is None:
        raise InputError("The protocol folder needs --data DIR, with a sub-folder for each class.")
    if not root.exists() and (kept := data_folder() / root.name).is_dir():
        log.info(f"There is no {root}, so {kept} is read.")
        return kept
    if root.is_file():
        is_table = root.suffix.lower() in (".csv", ".xlsx")
        way_out = "Use --protocol manifest." if is_table else "Name a folder."
        raise InputError(f"{root} is a file, and the protocol folder reads a folder. {way_out}")
    if not root.is_dir():
        raise InputError(f"There is no folder {root}.")
    return root


def _refuse_classless(root: Path, names: Sequence[str], unclassed: int) -> None:
    if not names:
        loose = f" Its {unclassed:,} pictures are outside any sub-folder." if unclassed else ""
        raise InputError(
            f"{root} has no sub-folder with pictures or clips.{loose} Give each class a folder, as "
            f"in {root / 'anna' / '1.jpg'}, give a --pattern for the files' names, or list them "
            "in a manifest."
        )


def _refuse_sides(source: str, classes: set[str]) -> None:
    if {name.lower() for name in classes} <= _SIDES:
        raise InputError(
            f"{source} holds {' and '.join(sorted(classes))}, which look like the sides of a "
            "split and not like classes. Give one of them as --data, or add --pattern "
            "'{split}/{label}/{}'."
        )
