"""Naming faces in whole photos, with default options: ``python photos.py``."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import facebench
from facebench import Model
from facebench_protocols import lfw

DATA = Path(os.environ["FACEBENCH_DATA"])
METHODS = ("mobilefacenet+cosine+nearest", "dlib+cosine+nearest", "dlib+rbf+ridge")
ENROLLED, STRANGER_PICTURES = 4, 3


def fitted(method: str, people: dict[str, list[Path]]) -> Model:
    """Fit on a folder that holds the first pictures of each person."""
    with TemporaryDirectory() as folder:
        for name, paths in people.items():
            Path(folder, name).mkdir()
            for path in paths[:ENROLLED]:
                shutil.copy(path, Path(folder, name))
        return facebench.fit("folder", method, data=folder, jobs=1)


def by_person(root: Path) -> dict[str, list[Path]]:
    """List the pictures of each sub-folder."""
    return {one.name: sorted(one.glob("*.jpg")) for one in sorted(root.iterdir()) if one.is_dir()}


def main_faces(model: Model, paths: list[Path]) -> pd.DataFrame:
    """Give one row for each picture, also if it has no face."""
    return model.predict(paths, jobs=1).drop_duplicates("path")


def show(what: str, count: int, total: int) -> None:
    """Print a row of the table."""
    print(f"| {what} | {count:,} of {total:,} | {count / total:.1%} |", flush=True)


def naming(method: str, people: dict[str, list[Path]]) -> None:
    """Count the known people's other pictures that get their name, and strangers that get any."""
    model = fitted(method, people)
    rows = main_faces(model, [path for paths in people.values() for path in paths[ENROLLED:]])
    right = sum(rows.label == [Path(path).parent.name for path in rows.path])
    show(f"`{method}`: the other pictures that get the right name", right, len(rows))
    others = (own for name, own in by_person(lfw.LFW_A.fetch()).items() if name not in people)
    rows = main_faces(model, [path for own in others for path in own[:STRANGER_PICTURES]])
    show(
        f"`{method}`: strangers' pictures that get a name", rows.label.isin(people).sum(), len(rows)
    )


if __name__ == "__main__":
    print("| What | Count | Share |\n|---|--:|--:|")
    known = by_person(DATA / "lfw-colour")
    for method in METHODS:
        naming(method, known)
