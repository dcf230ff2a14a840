"""Measures `find_suspects` on real faces whose labels were spoilt on purpose.

    python reports/deep/suspects.py

It needs facebench-deep with dlib's weights, and LFW-a and ORL in FACEBENCH_DATA.
"""

from dataclasses import replace

import numpy as np

import facebench
from facebench_protocols.lfw import Lfw
from facebench_protocols.orl import Orl

SWAPPED = 0.05
SECOND = " (2)"


def unchanged(labels, random):
    """Leave the labels as they are."""
    return labels


def reassigned(labels, random):
    """Give 5% of the pictures to another person each, with all people equally likely."""
    people, labels = np.unique(labels), labels.copy()
    for row in random.permutation(len(labels))[: round(SWAPPED * len(labels))]:
        labels[row] = random.choice(people[people != labels[row]])
    return labels


def exchanged(labels, random):
    """Exchange the labels of pairs of pictures, 5% in all. That mostly hits large classes."""
    pairs = random.permutation(len(labels))[: len(labels) // 2 * 2].reshape(-1, 2)
    pairs = pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]][: round(SWAPPED * len(labels) / 2)]
    labels = labels.copy()
    labels[pairs] = labels[pairs[:, ::-1]]
    return labels


def split(count, share):
    """Return a fault that gives a share of some people's pictures a second name."""

    def fault(labels, random):
        labels = labels.astype("U80")
        for person in random.permutation(np.unique(labels))[:count]:
            rows = random.permutation(np.flatnonzero(labels == person))
            labels[rows[: round(share * len(rows))]] = person + SECOND
        return labels

    return fault


def measure(base, settings, methods, fault, seed):
    """Return a table's cells for one protocol with one fault."""
    wrong, twins = {}, set()

    class Spoilt(base):
        def load(self, request):
            experiment = super().load(request)
            samples = experiment.samples
            chosen = next(s for s in experiment.settings if not settings or s.name in settings)
            rows = np.union1d(chosen.splits[0].train, chosen.splits[0].test)
            labels = samples.target.astype("U80")
            labels[rows] = fault(labels[rows], np.random.default_rng(seed))
            for row in np.flatnonzero(labels != samples.target):
                if labels[row].endswith(SECOND):
                    twins.add(frozenset([labels[row], samples.target[row]]))
                else:
                    wrong[samples.names[row]] = samples.target[row]
            return replace(experiment, samples=replace(samples, target=labels))

    found = facebench.find_suspects(Spoilt(), methods, settings=settings, top=10**6, jobs=1)
    every = found.samples
    swapped, listed = every["sample"].isin(wrong), every["probability"] > 0.5
    named = every["suggested"] == every["sample"].map(wrong)
    pairs = set(map(frozenset, found.classes[["label", "suggested"]].to_numpy()))
    top = swapped[: len(wrong)].sum()
    return [
        f"{top} of {len(wrong)} ({top / len(wrong):.1%})" if wrong else "",
        f"{(listed & swapped).sum()} ({(listed & named).sum()})" if wrong else "",
        (listed & ~swapped).sum(),
        f"{len(pairs & twins)} of {len(twins)}" if twins else "",
        len(pairs - twins),
    ]


def main():
    """Print the table of suspects.md."""
    faults = {
        "None": unchanged,
        "5% reassigned": reassigned,
        "5% exchanged": exchanged,
        "One person halved": split(1, 0.5),
        "A third of 10 people": split(10, 1 / 3),
    }
    print("| Data | Methods | Fault | Swaps among the top | Swaps listed (rightly named) ", end="")
    print("| Others listed | Split people found | Other pairs |\n|---|---|---|" + "--:|" * 5)
    for name, base, settings, methods in (
        ("LFW11", Lfw, ["lfw11"], ["dlib+cosine+nearest"]),
        ("LFW11", Lfw, ["lfw11"], ["dlib+rbf+ridge"]),
        ("ORL", Orl, [], ["fusion"]),
    ):
        for seed, (title, fault) in enumerate(faults.items()):
            cells = [name, f"`{methods[0]}`", title, *measure(base, settings, methods, fault, seed)]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
