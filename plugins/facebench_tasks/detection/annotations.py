"""From a user's file of true boxes to an experiment."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from facebench import Box, Experiment, InputError, Samples, Setting, Split, file_digest
from facebench.base import Request, digest_of, object_array
from facebench.datasets import drawn_settings
from facebench.io import Column, FileFinder, faulty_rows, picture_shape, plain_name
from facebench_tasks.detection.box_files import (
    BOX,
    PER_BOX,
    checked_boxes,
    may_be_corners,
    read_coco_annotations,
    read_table,
    refuse,
    refuse_corners,
    stray_boxes,
)
from facebench_tasks.detection.images import AnnotatedImage


def read_experiment(file: Path, folder: Path, request: Request) -> Experiment:
    """Read a manifest with a row for each box, or COCO's JSON. The images are in `folder`."""
    is_coco = file.suffix.lower() == ".json"
    table = (
        read_coco_annotations(file) if is_coco else read_table(file, ("ignore", "split", "group"))
    )
    columns = _image_columns(file, table)
    names = columns.index.to_numpy(str)
    images = _with_boxes(file, table, _image_files(file, folder, names.tolist(), request))
    n_faces = np.array([len(image.boxes) for image in images], float)
    texts = {name: columns[name].to_numpy(str) for name in columns.columns}
    samples = Samples(
        object_array(images),
        "scenes",
        names,
        n_faces,
        units=np.char.lower(texts["group"]) if "group" in texts else names,
        unit_name="groups" if "group" in texts else "images",
        columns={"faces": n_faces, **texts},
    )
    return Experiment(
        title=f"Detection: {plain_name(file.name)}",
        task="detection",
        samples=samples,
        settings=_settings(samples, request),
        # Without the images' content, so that runs with and without the images can be merged.
        fingerprint=digest_of(names, table[BOX].to_numpy(float), n_faces),
        picture_folder=folder,
    )


def _settings(samples: Samples, request: Request) -> tuple[Setting, ...]:
    """Follow the file's split. Without one, test every image unless a detector must train."""
    is_given = "split" in samples.columns
    if request.train or request.splits is not None or (request.needs_training and not is_given):
        return drawn_settings(samples, request, (0.5,), 1, samples.units, stratified=False)
    trains = samples.columns.get("split", np.full(len(samples), "test")) == "train"
    return (Setting("given" if is_given else "all", (Split.of(trains),)),)


def _image_columns(file: Path, table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each image, with the columns in which all its boxes agree."""
    names = table.columns.difference(["path", *PER_BOX], sort=False)
    texts = {name: Column.of_text(table[name].tolist()).text for name in names}
    cells = pd.DataFrame(texts, table.index)
    by_image = cells.groupby(table["path"], sort=False)
    differs = cells != by_image.transform("first")
    for name in differs.columns.intersection(["group", "split"]):
        fault = f"have another {name} than their image's first row"
        refuse(file, table, differs[name], fault, f"Give each image one {name}.")
    return by_image.first().loc[:, ~differs.any()]


def _image_files(
    file: Path, folder: Path, names: list[str], request: Request
) -> dict[str, AnnotatedImage]:
    """Find each image, and read its size. An image may be absent if no row reads it."""
    find, images, faults = FileFinder(folder, moved=names), {}, []
    for name in names:
        try:
            path = find(name)
            size = picture_shape(path)[::-1]
            images[name] = AnnotatedImage(path=path, digest=file_digest(path), size=size)
        except (FileNotFoundError, InputError) as error:
            images[name] = AnnotatedImage()
            faults.append(str(error))
    if faults and request.needs_pictures:
        raise faulty_rows(
            f"{len(faults):,} of the {len(names):,} images of {file} can't be read",
            faults,
            "If they are in another folder, add --set protocol.pictures=FOLDER.",
        )
    return images


def _with_boxes(
    file: Path, table: pd.DataFrame, images: dict[str, AnnotatedImage]
) -> list[AnnotatedImage]:
    """Check the table's boxes against their images, and give each image its own."""
    boxes = checked_boxes(file, table)
    sizes = np.array([images[name].size for name in table["path"]])
    if may_be_corners(boxes):
        protrudes = (boxes[:, :2] + boxes[:, 2:] > sizes + 1).any(axis=1)
        refuse_corners(file, table, protrudes, "they would reach beyond their images")
    for fault, is_stray in stray_boxes(boxes, sizes).items():
        refuse(file, table, is_stray, fault, "Give x, y, width and height in the image's pixels.")

    flags = table.reindex(columns=["iscrowd", "ignore"]).eq(True).to_numpy()
    kinds = np.select(list(flags.T), ["crowd", "ignored"], "face").tolist()
    marked: dict[tuple[str, str], tuple[Box, ...]] = defaultdict(tuple)
    for name, kind, box in zip(table["path"], kinds, boxes.tolist(), strict=True):
        marked[name, kind] += () if np.isnan(box[0]) else (Box(*box),)
    return [
        replace(
            image,
            boxes=marked[name, "face"],
            ignored=marked[name, "ignored"],
            crowds=marked[name, "crowd"],
            complete=not (marked[name, "ignored"] or marked[name, "crowd"]),
        )
        for name, image in images.items()
    ]
