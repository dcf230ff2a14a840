"""The threshold for `unknown` with `dlib`, for galleries of any size: ``python galleries.py``."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter

import facebench
from facebench import Box, Detection, FloatArray, Pictures
from facebench.base import Array, TextArray
from facebench.io import decode_picture
from facebench.models import FALSE_ACCEPT, UNKNOWN, FaceTemplates, Recogniser
from facebench.models.galleries.aliases import CrossScores
from facebench.models.galleries.matching import Matcher
from facebench.models.galleries.selection import is_blurred
from facebench_protocols import lfw, pointing04

DATA = Path(os.environ["FACEBENCH_DATA"])
RECOGNISER = Recogniser.from_chain("dlib", facebench.registry())
MOST_PROBES = 300


class Faces(NamedTuple):
    """Who is shown, and the (n, 128) embeddings."""

    people: TextArray
    vectors: FloatArray

    def where(self, rows: Array) -> "Faces":
        """Select some."""
        return Faces(self.people[rows], self.vectors[rows])

    def plus(self, more: "Faces") -> "Faces":
        """Append others."""
        return Faces(*map(np.concatenate, zip(self, more, strict=True)))

    def ranks(self) -> Array:
        """Number each person's pictures from 0."""
        return np.asarray(pd.Series(self.people).groupby(self.people).cumcount())

    def templates(self) -> FaceTemplates:
        """Enrol each picture."""
        count = len(self.people)
        return FaceTemplates(*self, np.full((count, 2), np.nan), np.ones(count))


def embed(path: Path, box: Box | None) -> FloatArray:
    """Embed the face in a box, or that of a crop."""
    picture = decode_picture(path, colour=True)
    face = Detection(box or Box(0, 0, *picture.shape[1::-1]), 1)
    return np.asarray(RECOGNISER.describe(picture, [face])[0])


def faces_of(rows: list[tuple[str, Path, Box | None]]) -> Faces:
    """Embed (person, picture, box) rows."""
    return Faces(np.array([row[0] for row in rows]), np.array([embed(*row[1:]) for row in rows]))


def measure(
    what: str,
    faces: Faces,
    sizes: list[int],
    photos: int = 1,
    strangers: Faces | None = None,
    filling: Faces | None = None,
    rate: float = FALSE_ACCEPT,
) -> None:
    """Print a row for each size of gallery. By default, who isn't drawn into it is a stranger."""
    random, ranks = np.random.default_rng(0), faces.ranks()
    for size in sizes:
        accepted, right = [], []
        for _ in range(200 if size < 100 else 20):
            inside = np.isin(faces.people, random.choice(np.unique(faces.people), size, False))
            gallery = faces.where(inside & (ranks < photos))
            gallery = gallery.plus(filling) if filling else gallery
            matcher = Matcher(RECOGNISER, gallery.templates(), rate)
            others = strangers or faces.where(~inside & (ranks < 3))
            known = faces.where(inside & (ranks >= photos) & (ranks < photos + 3))
            accepted += [name != UNKNOWN for name, _ in named(others, matcher, random)]
            right += [name == person for name, person in named(known, matcher, random)]
        rates = f"{rate:.0%} | {np.mean(accepted):.1%} | {f'{np.mean(right):.1%}' if right else ''}"
        print(f"| {what} | {len(set(gallery.people)):,} | {photos} | {rates} |", flush=True)


def named(faces: Faces, matcher: Matcher, random: np.random.Generator) -> list[tuple[str, str]]:
    """Return the given and the true names of a sample of faces."""
    some = faces.where(random.permutation(len(faces.people))[:MOST_PROBES])
    scores = matcher.classifier.decision_function(some.vectors) if len(some.people) else []
    return list(zip(map(matcher.name, scores), some.people, strict=True))


def calibrate(faces: Faces) -> None:
    """Print what `Dlib.impostor_scores` holds: the moments over all pairs of different people."""
    pictures = faces._replace(people=np.arange(len(faces.people)))
    scores = RECOGNISER.fit_classifier(pictures.templates()).decision_function(faces.vectors)
    impostors = scores[faces.people[:, None] != faces.people]
    print(f"{len(set(faces.people)):,} people: {impostors.mean():.3f} ± {impostors.std():.3f}\n")


def aliases(faces: Faces, size: int, count: int) -> None:
    """Print a row for galleries in which the second pictures of some people have other names."""
    random, ranks = np.random.default_rng(0), faces.ranks()
    right, found, others = [], [], []
    for _ in range(100):
        people = random.choice(np.unique(faces.people[ranks == 2]), size, replace=False)
        doubles = faces.where(np.isin(faces.people, people[:count]) & (ranks == 1))
        doubles = doubles._replace(people=np.char.add(doubles.people, "*"))
        gallery = faces.where(np.isin(faces.people, people) & (ranks == 0)).plus(doubles)
        known = faces.where(np.isin(faces.people, people[count:]) & (ranks == 2))
        matcher = Matcher(RECOGNISER, gallery.templates(), FALSE_ACCEPT)
        right += [name == person for name, person in named(known, matcher, random)]
        pairs = CrossScores(RECOGNISER, gallery.templates()).aliases_of(gallery.people)
        found.append(sum(second == f"{first}*" for first, second in pairs))
        others.append(len(pairs) - found[-1])
    print(
        f"| {size} | {count} | {np.mean(right):.1%} | {np.mean(found):.1f} "
        f"| {np.mean(others):.1f} |"
    )


def detected(pictures: Iterable[tuple[str, Pictures]]) -> list[tuple[str, Pictures, Detection]]:
    """Add the largest face to each (person, picture), and drop those without any."""
    detector, rows = facebench.VideoModel.pretrained().finder.detector, []
    for person, picture in pictures:
        if faces := detector.detect(picture):
            rows.append((person, picture, max(faces, key=lambda face: face.box.side)))
    return rows


def blur() -> None:
    """Print how many faces are refused as blurred, and what enrolling all of them would do."""
    print("\n| Pictures | Refused | Strangers given a name, if none were refused |\n|---|--:|--:|")
    paths = sorted(DATA.glob("lfw-colour/*/*.jpg"))
    for sigma in (0, 2, 3, 4):
        gauss = ImageFilter.GaussianBlur(sigma)
        rows = detected((p.parent.name, np.asarray(Image.open(p).filter(gauss))) for p in paths)
        vectors = [RECOGNISER.describe(picture, [face])[0] for _, picture, face in rows]
        faces, accepted = Faces(np.array([row[0] for row in rows]), np.array(vectors)), []
        for person in np.unique(faces.people):
            inside = faces.people == person
            matcher = Matcher(RECOGNISER, faces.where(inside).templates(), FALSE_ACCEPT)
            names = named(faces.where(~inside), matcher, np.random.default_rng(0))
            accepted += [name != UNKNOWN for name, _ in names]
        refused = sum(is_blurred(*row[1:]) for row in rows)
        print(f"| `lfw-colour`, σ = {sigma} | {refused} of {len(rows)} | {np.mean(accepted):.1%} |")
    for folder, step in (("lfw-112", 75), ("utkface-adults", 30), ("orl", 10), ("otb/David", 10)):
        paths = sorted(p for p in (DATA / folder).rglob("*") if p.suffix in (".jpg", ".pgm"))
        rows = detected(("", decode_picture(path, colour=True)) for path in paths[::step])
        print(f"| `{folder}` | {sum(is_blurred(*row[1:]) for row in rows)} of {len(rows)} | |")


def main() -> None:
    """Calibrate on every other person of LFW who isn't among its 143, and report on the rest."""
    counts = Counter(path.parent.name for path in lfw.LFW_A.fetch().glob("*/*.jpg"))
    frequent = [name for name, count in counts.items() if count >= 11]
    every = faces_of([(p.parent.name, p, None) for p in sorted(DATA.glob("lfw-112/*/*.jpg"))])
    chosen_on = np.isin(every.people, np.setdiff1d(every.people, frequent)[::2])
    design, news = every.where(chosen_on), every.where(~chosen_on)
    calibrate(design)

    print(
        "| Set | People | Photos each | Rate asked | Strangers given a name | Known faces named |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    measure("LFW", news, [1, 10, 143, 1500])
    often = [name for name, count in Counter(news.people).items() if count >= 5]
    measure(
        "LFW, with 5 pictures or more", news.where(np.isin(news.people, often)), [1, 10, 143], 4
    )
    # The rule was chosen on every fourth picture of UTKFace.
    paths = sorted(DATA.glob("utkface-adults/**/*.jpg"))
    adults = faces_of([(p.name, p, None) for number, p in enumerate(paths) if number % 4])
    filling = design.where(design.ranks() == 0).plus(adults).where(np.arange(3200))
    measure("LFW, filled up with others", news, [1800], filling=filling)
    measure("LFW, with UTKFace as strangers", news, [1, 143, 1500], strangers=adults)

    measure("UTKFace", adults, [1, 10, 50, 143, 1000])
    races = np.array([name.split("_")[2] for name in adults.people])
    for race, label in enumerate(["White", "Black", "Asian", "Indian"]):
        measure(f"UTKFace, {label} only", adults.where(races == str(race)), [1, 3, 10, 50])

    records = pointing04.records(pointing04.POINTING04.fetch())
    near = [r for r in records if r.pose in ((-15, 0), (30, 0), (0, 15)) and r.series == 2]
    portraits = [r for r in records if r.pose == (0, 0) and r.series == 1]
    heads = faces_of([(str(r.person), r.path, r.box) for r in portraits + near])
    measure("Pointing'04", heads, [1, 3, 10])
    orl = faces_of([(p.parent.name, p, None) for p in sorted(DATA.glob("orl/*/*.pgm"))])
    measure("ORL", orl, [1, 10, 30])
    views = [p for yaw in ("090", "070", "120") for p in DATA.glob(f"qmul/**/*_090_{yaw}.ras")]
    views = [p for p in views if "Crp" not in p.name and "NoGlasses" not in p.name]
    measure("QMUL", faces_of([(p.name.split("_")[0], p, None) for p in views]), [1, 10, 20])

    measure("LFW", news, [143, 1500], rate=0.01)
    measure("UTKFace", adults, [143, 1000], rate=0.01)
    measure("LFW", news, [1], rate=0.5)
    measure("UTKFace, Asian only", adults.where(races == "2"), [1], rate=0.5)

    print("\n| People | Aliases | Known faces named | Aliases reported | Other pairs reported |")
    print("|--:|--:|--:|--:|--:|")
    for size, count in ((12, 0), (12, 3), (60, 0), (60, 3), (60, 20)):
        aliases(news, size, count)


if __name__ == "__main__":
    main()
    blur()
