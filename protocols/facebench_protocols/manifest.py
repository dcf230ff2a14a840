"""A user's own pictures or clips, listed in a CSV or .xlsx file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from annotated_types import Ge

from facebench import (
    Experiment,
    InputError,
    Scene,
    SceneSource,
    Source,
    Task,
    read_pictures,
    registry,
)
from facebench.base import Request, object_array
from facebench.datasets import read_manifest
from facebench.io import VIDEO_SUFFIXES, plain_name
from facebench_protocols.loading import Side
from facebench_protocols.own.inventory import Inventory, picture_folder
from facebench_protocols.own.protocol import OwnData
from facebench_protocols.own.targets import Goal


class ManifestFile(OwnData, SceneSource):
    """Your own pictures or clips, listed in a CSV or .xlsx file.

    Give the file as --data. Its columns are path, then label, yaw and pitch or any other --target,
    and optionally split (train or test), group, and a box (x, y, width, height). Paths are relative
    to the file. Without a split, half trains, in 5 splits that keep each group on one side.

    With --task detection it has a row for each box, or is COCO's JSON.

    Parameters
    ----------
    size
        The side of the crops, in pixels.
    crop
        For rows without a box. "auto" leaves face crops alone and finds the face in whole photos.
        Or "none", a detector's name, or a model file of `facebench video train`.
    min_per_class
        Labels with fewer samples are left out.
    contact_sheet
        Whether to put pictures of all the crops into the run's folder.
    task
        What to predict: any task of `facebench list`. "auto" decides from the target or,
        without one, is pose if there are angles and identity otherwise.
    target
        The column to predict, if not the task's own.
    pretrained
        Whether a plugin's pretrained models, beside `fusion` and one baseline, replace the papers'
        rows in the default table.
    pictures
        The folder of the pictures, if they aren't where the file says.
    """

    name = "manifest"
    data_parameters = (*OwnData.data_parameters, "pictures")

    def __init__(
        self,
        size: Side = 64,
        crop: str = "auto",
        min_per_class: Annotated[int, Ge(1)] = 1,
        contact_sheet: bool = False,
        task: str = "auto",
        target: str | None = None,
        pretrained: bool = True,
        pictures: str | None = None,
    ) -> None:
        super().__init__(size, crop, min_per_class, contact_sheet, task, target, pretrained)
        self.pictures = pictures

    def _moved_to(self, file: Path, request: Request) -> Path | None:
        return None if self.pictures is None else picture_folder(file, self.pictures, request)

    def load(self, request: Request) -> Experiment:
        file = _checked(request.data)
        if self.task not in (None, "auto"):
            task = registry(request.plugins).make(Task, str(self.task))
            folder = picture_folder(file, self.pictures, request)
            if experiment := task.read_data(file, folder, request):
                return experiment
        return super().load(request)

    def inventory(self, request: Request) -> Inventory:
        file = _checked(request.data)
        if file.suffix.lower() == ".json":
            raise InputError(f"{file} is no table. If it is COCO's JSON, add --task detection.")
        goal = Goal.of(self.task, self.target, request)
        manifest = read_manifest(
            file, goal.wanted, request.needs_pictures, self._moved_to(file, request)
        )
        is_clip = [p.is_dir() or p.suffix.lower() in VIDEO_SUFFIXES for p in manifest.paths]
        if any(is_clip) and not all(is_clip):
            picture, clip = manifest.names[[is_clip.index(False), is_clip.index(True)]]
            raise InputError(
                f"{file} lists both pictures (such as {picture}) and clips (such as {clip}). List "
                "one kind."
            )
        if any(is_clip) and any(manifest.boxes):
            raise InputError(
                f"{file} gives boxes for clips, but one box can't follow a moving face. Remove "
                "the boxes, and use --crop."
            )
        inventory = goal.inventory(
            plain_name(file.name),
            "clips" if any(is_clip) else "pictures",
            object_array(list(manifest.paths)),
            manifest.names,
            manifest.columns,
            manifest.lines,
        )
        boxes = object_array(list(manifest.boxes))
        folder = picture_folder(file, self.pictures, request)
        return replace(inventory, training=manifest.training, boxes=boxes, picture_folder=folder)

    def scenes(self, request: Request) -> Sequence[Scene]:
        file = _checked(request.data)
        manifest = read_manifest(file, pictures=self._moved_to(file, request))
        if unboxed := manifest.boxes.count(None):
            raise InputError(
                f"{unboxed:,} of the {len(manifest.boxes):,} rows of {file} have no box. Training "
                "a detector needs x, y, width and height for every face."
            )
        # This lists all damaged pictures and stray boxes before training starts.
        read_pictures(list(map(Source, manifest.paths, manifest.boxes)), self.size, request)
        rows_of: dict[Path, list[int]] = defaultdict(list)
        for row, path in enumerate(manifest.paths):
            rows_of[path].append(row)
        return [
            Scene(
                path.read_bytes(),
                tuple(box for row in rows if (box := manifest.boxes[row])),
                None if manifest.pose is None else manifest.pose[rows],
                () if manifest.labels is None else tuple(manifest.labels[rows].tolist()),
                complete=False,
                source=self.name,
            )
            for path, rows in rows_of.items()
        ]


def _checked(file: Path | None) -> Path:
    if file is None:
        raise InputError("The protocol manifest needs --data FILE, a CSV or .xlsx file.")
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a CSV or .xlsx file, or use --protocol folder.")
    return file
