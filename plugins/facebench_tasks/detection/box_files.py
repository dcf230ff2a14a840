"""Reading boxes from a CSV or .xlsx table, COCO's JSON, or WIDER's folder of text files.

Each reader returns a data frame with a row for each box. Its index says where the row is in the
file. It has the columns `path` and `BOX`, which are NaN in the row of an image without a box.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from facebench import Box, FloatArray, InputError, files_matching
from facebench.base import BoolArray
from facebench.io import TableFile, faulty_rows, plain_path

BOX = list(Box._fields)
PER_BOX = [*BOX, "ignore", "iscrowd", "category_id"]
"""The columns that say nothing of an image."""

_FLAGS = {"0": False, "1": True, "false": False, "true": True, "no": False, "yes": True, "": False}


class _CocoImage(BaseModel, extra="allow"):
    id: int | str
    file_name: str


class _CocoBox(BaseModel):
    image_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    category_id: int | str | None = None


class _CocoAnnotation(_CocoBox):
    iscrowd: bool = False
    ignore: bool = False


class _CocoResult(_CocoBox):
    score: FiniteFloat


class _CocoFile(BaseModel):
    images: list[_CocoImage] = Field(min_length=1)
    annotations: list[_CocoAnnotation]


def read_table(file: Path, optional: Sequence[str]) -> pd.DataFrame:
    """Read a CSV or .xlsx file. Columns other than the `optional` ones stay text."""
    sheet = TableFile(file, scale=10).read(["path", *BOX], optional)
    sheet.refuse_misspelt(optional)
    read_number = sheet.number_reader()
    converters: dict[str, Callable[[str], object]] = {
        "path": plain_path,
        "group": str,
        "split": partial(_choice, {"train": "train", "test": "test"}),
        "ignore": partial(_choice, _FLAGS),
    }
    table = sheet.cells.copy()
    for name in sheet.known:
        convert = converters.get(name, lambda text: read_number(text) if text else np.nan)
        table[name] = sheet.read(name, convert, may_be_empty=name not in ("path", "group"))
    sheet.refuse_faults()
    return table.rename(index="line {}".format)


def read_coco_annotations(file: Path) -> pd.DataFrame:
    """Read COCO's annotations. Each further key of the images becomes a column of text."""
    content = _read_json(file, _CocoFile, "annotations")
    entries = pd.DataFrame(content["images"]).fillna("").astype(str)
    images = entries.drop(columns=["id", "file_name", *PER_BOX], errors="ignore")
    images = images.assign(path=entries["file_name"].map(plain_path), image_id=entries["id"])
    images = images.rename(index="images[{}]".format)
    refuse(file, images, images["image_id"].duplicated(), "repeat an id", "Number them apart.")
    boxes = _coco_table(file, content["annotations"], "annotations")
    boxes = boxes.join(images.set_index("image_id"), on="image_id")
    refuse(file, boxes, boxes["path"].isna(), "have an unknown image_id", "Add their images.")
    return pd.concat([images, boxes])


def read_coco_results(file: Path) -> pd.DataFrame:
    """Read COCO's results. The `path` of a row is its image's id."""
    table = _coco_table(file, _read_json(file, list[_CocoResult], "results"), "")
    return table.rename(columns={"image_id": "path"})


def read_wider_folder(folder: Path) -> pd.DataFrame:
    """Read a text file for each image. The `path` of a row is its file's, without the suffix."""
    if not (files := files_matching(folder, "*/*.txt") or files_matching(folder, "*.txt")):
        raise InputError(f"{folder} holds no predictions. It needs EVENT/NAME.txt for each image.")
    places, rows = [], []
    for file in files:
        path = file.relative_to(folder).as_posix()
        for number, numbers in _read_wider_file(file).items():
            places.append(f"{path}, line {number}")
            rows.append((path[: -len(".txt")], *numbers))
    return pd.DataFrame(rows, places, ["path", *BOX, "score"])


def checked_boxes(file: Path, table: pd.DataFrame) -> FloatArray:
    """Return a table's (n_rows, 4) boxes, or raise `InputError` for those that no image has."""
    boxes = table[BOX].to_numpy(float)
    is_partial = np.isnan(boxes).any(axis=1) & ~np.isnan(boxes).all(axis=1)
    refuse(file, table, is_partial, "are incomplete", "Fill all four cells of a box, or none.")
    is_negative = boxes[:, 2:].min(axis=1) < 0
    refuse(file, table, is_negative, "have no area", "Give a width and a height above 0.")
    are_fractions = (boxes.max(axis=1) <= 1) & (boxes[:, 2:].min(axis=1) > 0)
    refuse(file, table, are_fractions, "have coordinates from 0 to 1", "Give them in pixels.")
    return boxes


def may_be_corners(boxes: FloatArray) -> bool:
    """Return whether every box could be x1, y1, x2, y2, since no width is below its x."""
    return not (boxes[:, 2:] < boxes[:, :2]).any()


def refuse_corners(file: Path, table: pd.DataFrame, is_shown: Any, evidence: str) -> None:
    """Raise `InputError` if any row `is_shown` to hold corners."""
    fault = f"seem to give corners where a width and a height belong, since {evidence}"
    refuse(file, table, is_shown, fault, "Subtract x from the width and y from the height.")


def stray_boxes(boxes: FloatArray, sizes: FloatArray) -> dict[str, BoolArray]:
    """Find, by their fault, the boxes that can't be faces in images of these (n_boxes, 2) sizes."""
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    return {
        "have no area": (boxes[:, 2:] == 0).any(axis=1),
        "lie mostly outside their image": ((centres < 0) | (centres > sizes)).any(axis=1),
    }


def refuse(file: Path, table: pd.DataFrame, is_faulty: Any, fault: str, way_out: str) -> None:
    """Raise an `InputError` that lists the first faulty rows, if there are any."""
    if len(faulty := table[is_faulty].reindex(columns=["path", *BOX])):
        lines = (
            "{}: {}, {:g}, {:g}, {:g}, {:g}".format(*row).replace(", nan", "")
            for row in faulty.itertuples()
        )
        raise faulty_rows(f"{len(faulty):,} of the entries in {file} {fault}", lines, way_out)


def _choice(meanings: Mapping[str, object], cell: str) -> object:
    if (meaning := meanings.get(cell.casefold().removesuffix(".0"))) is None:
        raise ValueError("'{}' is neither {} nor {}".format(cell[:80], *meanings))
    return meaning


def _read_text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{file} can't be read: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{file} isn't UTF-8 text. Save it as UTF-8.") from None


def _read_json(file: Path, form: Any, what: str) -> Any:
    """Return a file's content as plain data, once it is known to have a form."""
    adapter = TypeAdapter(form)
    try:
        return adapter.dump_python(adapter.validate_json(_read_text(file)))
    except ValidationError as error:
        raise faulty_rows(
            f"{file} isn't in the format of COCO's {what}",
            (f"{'.'.join(map(str, e['loc'])) or 'the file'}: {e['msg']}" for e in error.errors()),
        ) from None


def _coco_table(file: Path, entries: list[dict[str, Any]], key: str) -> pd.DataFrame:
    rows = [(str(entry.pop("image_id")), *entry.pop("bbox")) for entry in entries]
    table = pd.DataFrame(rows, columns=["image_id", *BOX]).join(pd.DataFrame(entries))
    if len({entry["category_id"] for entry in entries}) > 1:
        raise InputError(f"{file} has boxes of several categories. Keep only those of faces.")
    return table.rename(index=f"{key}[{{}}]".format)


def _read_wider_file(file: Path) -> dict[int, list[float]]:
    """Return each box by its line. A file without any gives one of NaN, so that it is listed."""
    lines = _read_text(file).splitlines()
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if len(filled) < 2 or filled[1][1].strip() != str(len(filled) - 2):
        raise InputError(
            f"{file} must hold its image's name, the number of boxes, and that many lines of x, y, "
            "width, height and confidence. Correct the number, or write the file again."
        )
    boxes = {}
    for number, line in filled[2:]:
        try:
            boxes[number] = list(map(float, line.split()))
            is_valid = len(boxes[number]) == 5 and abs(sum(boxes[number])) < np.inf
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError(
                f"{file}, line {number}: '{line[:80]}' isn't five numbers. Give x, y, width, "
                "height and confidence, with spaces between them and points for decimals."
            )
    return boxes or {1: [np.nan] * 5}
