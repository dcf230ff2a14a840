"""The threshold for `unknown`: ``python galleries.py FOLDER [development|test|blur]``.

FOLDER keeps the vectors, so that each set is embedded once for each network.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter
from scipy import stats
from sklearn.metrics import pairwise_distances

import facebench
from facebench import Box, Detection, FloatArray, Pictures, Source
from facebench.base import Array, BoolArray, Request, TextArray
from facebench.io import decode_picture
from facebench.models import FALSE_ACCEPT, FaceTemplates, Recogniser
from facebench.models.galleries.impostors import GalleryThreshold
from facebench.models.galleries.selection import is_blurred
from facebench_protocols import lfw, pointing04

DATA = Path(os.environ["FACEBENCH_DATA"])
NETWORKS = ("mobilefacenet", "dlib")
RACES = ("White", "Black", "Asian", "Indian", "others")
MOST_PROBES = 1000


class Faces(NamedTuple):
    """Who is shown, and the (n, 128) embeddings by network."""

    people: TextArray
    vectors: dict[str, FloatArray]

    def where(self, rows: Array) -> "Faces":
        """Select some."""
        return Faces(self.people[rows], {name: X[rows] for name, X in self.vectors.items()})

    def ranks(self) -> Array:
        """Number each person's pictures from 0."""
        return np.asarray(pd.Series(self.people).groupby(self.people).cumcount())

    def templates(self, network: str) -> FaceTemplates:
        """Enrol each picture."""
        count = len(self.people)
        poses = np.full((count, 2), np.nan)
        return FaceTemplates(self.people, self.vectors[network], poses, np.ones(count))

    def impostors(self, network: str) -> FloatArray:
        """Score each pair of pictures, as `running-mean` does."""
        cosine_distances = pairwise_distances(self.vectors[network], metric="cosine")
        return -np.sqrt(2 * cosine_distances[np.triu_indices(len(self.people), 1)])


def recogniser_of(network: str, *, calibrated: bool = True) -> Recogniser:
    """Build a recogniser, perhaps as if its impostor scores had never been measured."""
    recogniser = Recogniser.from_chain(network, facebench.registry())
    if not calibrated:
        recogniser.steps[0].impostor_scores = {}
    return recogniser


RECOGNISERS = {network: recogniser_of(network) for network in NETWORKS}


def embedded(name: str, people: Sequence[str], sources: Sequence[Source]) -> Faces:
    """Embed a set with both networks, or read its vectors."""
    vectors = {}
    for network, recogniser in RECOGNISERS.items():
        file, (step,) = Path(sys.argv[1], f"{network}-{name}.npz"), recogniser.steps
        if not file.exists():
            faces = facebench.read_pictures(sources, 16, Request()).source.cut(step.view)
            np.savez(file, vectors=step.transform(faces))
        vectors[network] = np.load(file)["vectors"]
    return Faces(np.array(people), vectors)


def by_folder(name: str, pattern: str, box: Box | None = None) -> Faces:
    """Embed a set that has a folder for each person."""
    paths = sorted(DATA.glob(pattern))
    return embedded(name, [path.parent.name for path in paths], [Source(p, box) for p in paths])


def lfw_sides() -> tuple[Faces, Faces]:
    """Develop on every other person who isn't among the 143 with 11 pictures or more."""
    faces = by_folder("lfw", "lfw-112/*/*.jpg", Box(12, 16, 88, 96))
    counts = Counter(path.parent.name for path in lfw.LFW_A.fetch().glob("*/*.jpg"))
    frequent = [name for name, count in counts.items() if count >= 11]
    is_development = np.isin(faces.people, np.setdiff1d(faces.people, frequent)[::2])
    return faces.where(is_development), faces.where(~is_development)


def utkface_sides() -> tuple[Faces, Faces]:
    """Develop on every other picture, without those that both networks link to another."""
    paths = sorted(DATA.glob("utkface-adults/**/*.jpg"))
    faces = embedded("utk", [path.name for path in paths], [Source(path) for path in paths])
    links = pairwise_distances(faces.vectors["mobilefacenet"], metric="cosine") < 0.5
    links &= pairwise_distances(faces.vectors["dlib"]) < 0.6
    is_repeat = links.sum(axis=1) > 1
    print(f"{is_repeat.sum()} of UTKFace's {len(paths):,} pictures are linked to another.")
    is_kept = ~is_repeat & (np.char.count(faces.people, "_") == 3)
    is_even = np.arange(len(paths)) % 2 == 0
    return faces.where(is_kept & is_even), faces.where(is_kept & ~is_even)


def in_group(adults: Faces, race: int, sex: int | None = None) -> BoolArray:
    """Mark a group, by the labels in UTKFace's file names."""
    sexes, races = np.array([name.split("_")[1:3] for name in adults.people], int).T
    return (races == race) & (True if sex is None else sexes == sex)


def calibrate(news: Faces, adults: Faces) -> None:
    """Print what each network's `impostor_scores` holds."""
    groups = [in_group(adults, race, sex) for race in range(len(RACES)) for sex in (0, 1)]
    for network in NETWORKS:
        scores = news.where(news.ranks() == 0).impostors(network)
        medians, tails = np.transpose(
            [
                np.quantile(adults.where(group).impostors(network), (0.5, 0.995))
                for group in groups
                if group.sum() >= 30
            ]
        )
        deviation = np.max(tails - medians) / stats.norm.ppf(0.995)
        print(
            f"{network}: ({scores.mean():.3f}, {scores.std():.3f}), "
            f"({medians.max():.3f}, {deviation:.3f})"
        )


def passes(threshold: GalleryThreshold, X: FloatArray, rate: float) -> TextArray:
    """Return each face's name, or nothing for a stranger."""
    scores = threshold.classifier.decision_function(X)
    names = threshold.classifier.classes_[scores.argmax(axis=1)]
    return np.where(scores.max(axis=1) > threshold.at(rate), names, "")


def header(*columns: str) -> None:
    """Start a table."""
    print(f"\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


def rates_header() -> None:
    """Start a table of `measure`."""
    shares = [f"`{name}`: {share}" for name in NETWORKS for share in ("strangers", "known")]
    header("Set", "People", *shares)


def measure(
    what: str,
    faces: Faces,
    sizes: Sequence[int],
    *,
    photos: int = 1,
    strangers: Faces | None = None,
    rate: float = FALSE_ACCEPT,
    recognisers: dict[str, Recogniser] = RECOGNISERS,
) -> None:
    """Print a row for each size of gallery. By default, who isn't drawn into it is a stranger."""
    random, ranks = np.random.default_rng(0), faces.ranks()
    names, numbers = np.unique(faces.people, return_inverse=True)
    for size in (size for size in sizes if size < len(names)):
        n_named = {network: np.zeros(2) for network in recognisers}
        n_probes = np.zeros(2)
        for _ in range(100 if size < 100 else 10):
            inside = np.isin(numbers, random.choice(len(names), size, replace=False))
            gallery = faces.where(inside & (ranks < photos))
            others = strangers or faces.where(~inside & (ranks < 3))
            others = others.where(random.permutation(len(others.people))[:MOST_PROBES])
            known = faces.where(inside & (ranks >= photos) & (ranks < photos + 3))
            n_probes += len(others.people), len(known.people)
            for network, recogniser in recognisers.items():
                threshold = GalleryThreshold(recogniser, gallery.templates(network))
                X = np.vstack([others.vectors[network], known.vectors[network]])
                wrong, right = np.split(passes(threshold, X, rate), [len(others.people)])
                n_named[network] += np.sum(wrong != ""), np.sum(right == known.people)
        cells = [
            f"{count / total:.1%}" if total else ""
            for counts in n_named.values()
            for count, total in zip(counts, n_probes, strict=True)
        ]
        print(f"| {what} | {size:,} | {' | '.join(cells)} |", flush=True)


def aliases(faces: Faces, size: int, count: int) -> None:
    """Print a row for galleries in which the second pictures of some people have other names."""
    random, ranks, network = np.random.default_rng(0), faces.ranks(), NETWORKS[0]
    right, found, others = [], [], []
    for _ in range(50):
        people = random.choice(np.unique(faces.people[ranks == 2]), size, replace=False)
        is_double = np.isin(faces.people, people[:count]) & (ranks == 1)
        renamed = faces._replace(people=np.char.add(faces.people, np.where(is_double, "*", "")))
        gallery = renamed.where(np.isin(faces.people, people) & (ranks == 0) | is_double)
        known = faces.where(np.isin(faces.people, people[count:]) & (ranks == 2))
        threshold = GalleryThreshold(RECOGNISERS[network], gallery.templates(network))
        right += list(passes(threshold, known.vectors[network], FALSE_ACCEPT) == known.people)
        pairs = threshold.aliases_of(gallery.people)
        found.append(sum(second == f"{first}*" for first, second in pairs))
        others.append(len(pairs) - found[-1])
    print(
        f"| {size} | {count} | {np.mean(right):.1%} | {np.mean(found):.1f} "
        f"| {np.mean(others):.1f} |"
    )


def development() -> None:
    """Measure the networks' impostor scores, and compare the networks."""
    news, adults = lfw_sides()[0], utkface_sides()[0]
    calibrate(news, adults)
    rates_header()
    measure("LFW", news, [1, 10, 143, 1500])
    measure("UTKFace, Asian", adults.where(in_group(adults, 2)), [1, 10, 50])
    measure("UTKFace, Indian", adults.where(in_group(adults, 3)), [1, 10, 50])
    measure("ORL", by_folder("orl", "orl/*/*.pgm"), [1, 10, 30])


def test() -> None:
    """Measure the rates on the other faces."""
    news, adults = lfw_sides()[1], utkface_sides()[1]
    rates_header()
    measure("LFW", news, [1, 3, 10, 143, 1500])
    often = news.where(np.isin(news.people, news.people[news.ranks() == 4]))
    measure("LFW, four photos each", often, [1, 10, 143], photos=4)
    measure("LFW, with UTKFace as strangers", news, [1500], strangers=adults)
    measure("UTKFace", adults, [1000])
    for race, label in enumerate(RACES):
        measure(f"UTKFace, {label}", adults.where(in_group(adults, race)), [1, 10, 50])
    records = pointing04.records(pointing04.POINTING04.fetch())
    heads = [r for r in records if r.pose == (0, 0) and r.series == 1]
    heads += [r for r in records if r.pose in ((-15, 0), (30, 0), (0, 15)) and r.series == 2]
    sources = [Source(record.path, record.box) for record in heads]
    measure("Pointing'04", embedded("heads", [str(r.person) for r in heads], sources), [1, 3, 10])
    views = [p for yaw in ("090", "070", "120") for p in DATA.glob(f"qmul/**/*_090_{yaw}.ras")]
    views = [p for p in views if "Crp" not in p.name and "NoGlasses" not in p.name]
    people = [path.name.split("_")[0] for path in views]
    measure("QMUL", embedded("qmul", people, [Source(path) for path in views]), [1, 10, 20])
    measure("LFW, at 1%", news, [143, 1500], rate=0.01)
    measure("UTKFace, at 1%", adults, [143, 1000], rate=0.01)

    rates_header()
    unmeasured = {network: recogniser_of(network, calibrated=False) for network in NETWORKS}
    measure("LFW", news, [10, 143, 1500], recognisers=unmeasured)
    measure("UTKFace, Asian", adults.where(in_group(adults, 2)), [10, 50], recognisers=unmeasured)

    header("People", "Aliases", "Known faces named", "Aliases reported", "Other pairs reported")
    for size, count in ((12, 0), (12, 3), (60, 0), (60, 20), (300, 0), (300, 20)):
        aliases(news, size, count)


def detected(pictures: Iterable[tuple[str, Pictures]]) -> list[tuple[str, Pictures, Detection]]:
    """Add the largest face to each (person, picture), and drop those without any."""
    detector, rows = facebench.VideoModel.pretrained().finder.detector, []
    for person, picture in pictures:
        if faces := detector.detect(picture):
            rows.append((person, picture, max(faces, key=lambda face: face.box.side)))
    return rows


def blur() -> None:
    """Print how many faces are refused as blurred, and what enrolling all of them would do."""
    header("Pictures", "Refused", "Strangers given a name, if none were refused")
    paths, network = sorted(DATA.glob("lfw-colour/*/*.jpg")), NETWORKS[0]
    recogniser = RECOGNISERS[network]
    for sigma in (0, 2, 3, 4):
        gauss = ImageFilter.GaussianBlur(sigma)
        rows = detected((p.parent.name, np.asarray(Image.open(p).filter(gauss))) for p in paths)
        vectors = np.array([recogniser.describe(picture, [face])[0] for _, picture, face in rows])
        faces, accepted = Faces(np.array([row[0] for row in rows]), {network: vectors}), []
        for person in np.unique(faces.people):
            inside = faces.people == person
            threshold = GalleryThreshold(recogniser, faces.where(inside).templates(network))
            accepted += list(passes(threshold, vectors[~inside], FALSE_ACCEPT) != "")
        refused = sum(is_blurred(*row[1:]) for row in rows)
        print(f"| `lfw-colour`, σ = {sigma} | {refused} of {len(rows)} | {np.mean(accepted):.1%} |")
    for folder, step in (("lfw-112", 75), ("utkface-adults", 30), ("orl", 10), ("otb/David", 10)):
        paths = sorted(p for p in (DATA / folder).rglob("*") if p.suffix in (".jpg", ".pgm"))
        rows = detected(("", decode_picture(path, colour=True)) for path in paths[::step])
        print(f"| `{folder}` | {sum(is_blurred(*row[1:]) for row in rows)} of {len(rows)} | |")


if __name__ == "__main__":
    parts = {"development": development, "test": test, "blur": blur}
    for part in sys.argv[2:] or parts:
        parts[part]()
