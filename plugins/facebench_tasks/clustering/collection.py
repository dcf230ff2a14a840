"""Sorting an unlabelled collection of photos into people."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from facebench import (
    Box,
    FaceCropper,
    InputError,
    Representation,
    Source,
    View,
    embed,
    read_pictures,
    registry,
)
from facebench.base import Request, log
from facebench.models import gather
from facebench.preprocessing import CroppedSet, contact_sheets
from facebench_tasks.clustering.algorithms import AverageLinkage
from facebench_tasks.clustering.task import refuse_too_many
from facebench_tasks.recognisers import installed_default

_BOX = list(Box._fields)
_FACES_ON_A_SHEET = 400
_THUMBNAIL = View(80, colour=True)


def cluster(
    photos: Any,
    method: Any = None,
    *,
    threshold: float | None = None,
    crop: str | None = None,
    sheets: str | PathLike[str] | None = None,
    plugins: Sequence[str | Path] = (),
    jobs: int | None = None,
) -> pd.DataFrame:
    """Sort all the faces in some photos into people, by average linkage.

    Two faces of one photo are never in one cluster. The photos are only read.

    Parameters
    ----------
    photos, plugins, jobs
        As for `facebench.embed`. There may be up to 200,000 photos, and as many faces.
    method
        The face model, as for `facebench.embed`. By default, that of facebench-deep.
    threshold
        The least mean cosine between two clusters that are merged. By default, the model's
        attribute `cluster_threshold`, which was measured for it.
    crop
        As for `facebench.embed`. By default, facebench-deep's detector searches every photo.
    sheets
        A new or empty folder, for contact sheets of each cluster.

    Returns
    -------
    DataFrame
        A row for each face and for each photo without one, with the columns `path`, `cluster`,
        `status`, `face`, `x`, `y`, `width` and `height`. Cluster 1 is the largest, and comes first.

    Raises
    ------
    InputError
        For bad options, too many photos, or if no photo has a face.
    """
    method = method or installed_default("pretrained-recogniser", "mobilefacenet")
    if threshold is None:
        model = registry(plugins).get(Representation, method) if isinstance(method, str) else method
        threshold = getattr(model, "cluster_threshold", 0)
    if not 0 < threshold <= 1:
        raise InputError(
            f"{method} needs a --threshold: a cosine above 0 and up to 1. To find one, run "
            "`facebench compare --task clustering` on labelled photos."
        )
    if sheets and Path(sheets).exists() and any(Path(sheets).iterdir()):
        raise InputError(f"{sheets} holds files already. Name a new folder for the sheets.")
    inputs = gather(photos, "pictures")
    refuse_too_many(len(inputs), "There are")

    crop = crop or installed_default("photo-detector", "auto")
    embedded = embed(inputs, method, crop=crop, all_faces=True, plugins=plugins, jobs=jobs)
    table = pd.DataFrame(
        {"path": embedded.paths, "cluster": 0, "status": embedded.statuses, "face": embedded.faces}
    )
    table[_BOX] = embedded.boxes
    table = table.drop_duplicates()  # of a photo that was named twice
    faces = table[table["face"] > 0]
    refuse_too_many(len(faces), "There are")
    vectors = normalize(embedded.vectors[faces.index])
    labels = pd.Series(AverageLinkage(threshold).cluster(vectors, faces["path"]), faces.index)
    sizes = labels.value_counts()
    table["cluster"] = labels.map(pd.Series(range(1, len(sizes) + 1), sizes.index))
    table = table.replace({"face": {0: np.nan}}).sort_values("cluster", kind="stable")
    table = table.astype(dict.fromkeys(["cluster", "face", *_BOX], "Int64"))
    log.info(
        f"{len(faces):,} faces make {len(sizes):,} clusters at a threshold of {threshold:.2f}. "
        f"{sum(sizes == 1):,} of those hold one face."
    )
    if sheets:
        items = {str(source.name): source.item for source in inputs}
        _write_sheets(table.loc[faces.index], items, Path(sheets))
    return table.reset_index(drop=True)


def _write_sheets(faces: pd.DataFrame, items: Mapping[str, Any], folder: Path) -> None:
    """Draw one sheet at a time. The faces that are alone share their sheets."""
    folder.mkdir(parents=True, exist_ok=True)
    titles = faces["cluster"].map("cluster-{}".format)
    titles = titles.where(titles.duplicated(keep=False), "alone")
    pages = faces.groupby(titles).cumcount() // _FACES_ON_A_SHEET + 1
    for (title, page), shown in faces.groupby([titles, pages]):
        sources = [
            Source(items[path], None if pd.isna(box[0]) else Box(*box))
            for path, *box in shown[["path", *_BOX]].itertuples(index=False)
        ]
        crops = read_pictures(sources, 1, Request()).source.cut(_THUMBNAIL)
        cropped = CroppedSet(crops, (), FaceCropper(), "", None, np.zeros(len(crops), bool))
        (sheet,) = contact_sheets(cropped, shown["path"].tolist()).values()
        (folder / f"{title}-page-{page}.png").write_bytes(sheet)
