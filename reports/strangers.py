"""How often a fitted model names a stranger: ``python reports/strangers.py``."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

import facebench
from facebench._execution.cache import Cache
from facebench.base import Request
from facebench.preprocessing import CroppedSet, crop_set
from facebench_protocols import Arrays
from facebench_protocols.lfw import LFW_A, Record, records

RATES = (0.01, 0.05, 0.2, 1)
DEFAULT = 0.05
DRAWS, STEP = 20, 4
KNOWN, TRAINING = 100, 10


@dataclass(frozen=True)
class Faces:
    """Whole pictures, cropped once as `folder` crops them, for all draws to share."""

    rows: dict[Record, int]
    cropped: CroppedSet

    @classmethod
    def of(cls, pictures: Sequence[Record]) -> "Faces":
        """Find the faces."""
        request = Request(cache=Cache.default())
        cropped = crop_set([record.path for record in pictures], 64, "auto", request)
        return cls({record: row for row, record in enumerate(pictures)}, cropped)

    def fit(self, method: str, pictures: Sequence[Record]) -> facebench.Model:
        """Fit with the defaults. A picture without a face is left out."""
        assert self.cropped.failed_to_acquire is not None
        failed = self.cropped.failed_to_acquire
        pictures = [record for record in pictures if not failed[self.rows[record]]]
        crops = self.cropped.data[[self.rows[record] for record in pictures]]
        labels = [record.person for record in pictures]
        return facebench.fit(Arrays(crops, labels=labels, crop="none"), method, jobs=1)

    def named(self, model: facebench.Model, asked: Sequence[Record]) -> pd.DataFrame:
        """Tell for each rate whether a stranger gets a name, and a known person the right one."""
        assert model.threshold
        assert self.cropped.failed_to_acquire is not None
        rows = [self.rows[record] for record in asked]
        answer = model.estimator.answer(self.cropped.data[rows])
        frame = pd.DataFrame({"person": [record.person for record in asked]})
        frame["known"] = frame.person.isin(model.estimator.classes_)
        for rate in RATES:
            labels, _ = model.threshold.decide(answer, rate)
            counts = np.where(frame.known, labels == frame.person, labels != "unknown")
            frame[rate] = counts & ~self.cropped.failed_to_acquire[rows]
        return frame


def draw(faces: Faces, people: Sequence[list[Record]], count: int) -> pd.DataFrame:
    """Fit on the first `count` people, and give the strangers' and their own shares."""
    known, others = people[:count], people[10:40]
    model = faces.fit("fusion", [record for own in known for record in own[:8]])
    asked = [r for own in known for r in own[8:10]] + [r for own in others for r in own[:2]]
    frame = faces.named(model, asked)
    return frame.groupby("known")[list(RATES)].mean()


def few_people(pictures: Sequence[Record]) -> None:
    """Print the results of many draws of ten people, and of three."""
    names = sorted({record.person for record in pictures if 14 <= record.count <= 40})
    people = [[record for record in pictures if record.person == name] for name in names]
    faces = Faces.of([record for own in people for record in own[:10]])
    turns = [people[first:] + people[:first] for first in range(0, DRAWS * STEP, STEP)]
    print(
        f"## Few people\n\nLFW-a has {len(people)} people with 14 to 40 pictures, none of whom "
        f"was used to design the threshold.\nEach of {DRAWS} draws starts {STEP} further on in "
        "their alphabetical list, so draws overlap. `fusion` is\nfitted on 8 pictures of each of "
        "the first ten, or three. Their next 2 pictures test, and so do 2\neach of the 30 "
        "strangers who follow the tenth.\n\n"
        "| People | Rate asked for | Strangers given a name | In the worst draw | "
        "Known people named rightly |\n|--:|--:|--:|--:|--:|"
    )
    shares = {}
    for count in (10, 3):
        shares[count] = table = np.array([draw(faces, turn, count) for turn in turns])
        for rate, (strangers, known) in zip(RATES, table.T, strict=True):
            cells = f"{strangers.mean():.1%} | {strangers.max():.1%} | {known.mean():.1%}"
            print(f"| {count} | {rate:.0%} | {cells} |")
    strangers = shares[10][:, 0, RATES.index(DEFAULT)]
    print(
        f"\nWith ten people and the default rate, {np.sum(strangers > 0.12)} of the {DRAWS} draws "
        "named over 12% of the strangers. Of 60\npictures, they named "
        f"{', '.join(str(round(60 * share)) for share in strangers)}.\n",
        flush=True,
    )


def many_people(pictures: Sequence[Record]) -> None:
    """Print the results of one draw from LFW11."""
    pictures = [record for record in pictures if record.count > TRAINING]
    people = np.random.default_rng(0).permutation(sorted({record.person for record in pictures}))
    known = set(people[:KNOWN])
    asked = [r for r in pictures if r.person not in known or r.number > TRAINING]
    print(
        f"## Many people\n\n{KNOWN} people of LFW11, drawn with seed 0, are fitted on their first "
        f"{TRAINING} pictures. Their other\n{sum(r.person in known for r in asked):,} pictures "
        f"test, and so do all {sum(r.person not in known for r in asked):,} of the other "
        f"{len(people) - KNOWN} people. Some of these people were\namong those that the threshold "
        "was designed on. Each cell gives the share of pictures and, in\nbrackets, the mean of "
        "each person's share.\n\n"
        "| Method | Rate asked for | Strangers given a name | Known people named rightly |\n"
        "|---|--:|--:|--:|"
    )
    training = [r for r in pictures if r.person in known and r.number <= TRAINING]
    faces = Faces.of(pictures)
    for method in ("lbp+linear+svm", "fusion"):
        frame = faces.named(faces.fit(method, training), asked)
        for rate in RATES:
            shares = (
                f"{part[rate].mean():.1%} ({part.groupby('person')[rate].mean().mean():.1%})"
                for part in (frame[~frame.known], frame[frame.known])
            )
            print(f"| `{method}` | {rate:.0%} | {' | '.join(shares)} |", flush=True)


def main() -> None:
    """Print the report."""
    print(
        "# Strangers on LFW-a\n\nWritten by `python reports/strangers.py`. facebench crops the "
        "whole pictures once, and models\nare fitted on the crops. Each picture's main face "
        "counts, and a picture with no face found counts\nas not named.\n"
    )
    pictures = records(LFW_A.fetch())
    few_people(pictures)
    many_people(pictures)


if __name__ == "__main__":
    main()
