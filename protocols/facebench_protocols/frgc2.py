"""Recognition on Experiment 4 of FRGC version 2, as in Xu et al. 2014."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from facebench import (
    IDENTITY_METRICS,
    Experiment,
    InputError,
    Protocol,
    Setting,
    Split,
    Table,
)
from facebench.base import Kind, Request
from facebench.datasets import ranks_in_class
from facebench_protocols.frgc_release import (
    FRGC,
    NO_EYES,
    aligned_samples,
    person_of,
    recordings,
    required_files,
)
from facebench_protocols.loading import Side, acquisition_notes, only_used, split_generators
from facebench_protocols.xu_tables import XU_2014, detail_table, xu_tables

_LEAST = 15
_PAPER = (352, 7606)
_LIST = "FRGC2.0/signature_sets/experiments/FRGC_Exp_2.0.4_{}.xml"


def select(
    targets: Mapping[str, str], queries: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Keep the targets and the queries of the people who have at least 15 targets."""
    counts = Counter(map(person_of, targets))

    def kept(pictures: Mapping[str, str]) -> dict[str, str]:
        return {s: pictures[s] for s in sorted(pictures) if counts[person_of(s)] >= _LEAST}

    return kept(targets), kept(queries)


class Frgc2(Protocol):
    """Recognition on FRGC 2, Experiment 4: 352 people.

    5, 10 or 15 of each person's studio pictures train, drawn 20 times, and all 7,606 uncontrolled
    queries test. Faces are aligned by the eyes in the release's metadata. The data needs a licence.

    Parameters
    ----------
    size : int
        The side of a crop, in pixels.
    """

    name = "frgc2"
    task = "identity"
    data_sets = (FRGC,)
    draws_splits = True
    sizes_training = True
    citations = (XU_2014, FRGC.citation)

    def __init__(self, size: Side = 64) -> None:
        self.size = size

    def load(self, request: Request) -> Experiment:
        counts = tuple(dict.fromkeys(request.train or (5, 10, 15)))
        if any(count not in range(1, _LEAST + 1) for count in counts):
            raise InputError(f"For frgc2, --train counts a person's targets: 1 to {_LEAST}.")
        draws = split_generators(request, 20)
        root = FRGC.locate(request.data)
        lists = [required_files(root, _LIST.format(role))[0] for role in ("Target", "Query")]
        targets, queries = select(recordings(lists[:1]), recordings(lists[1:]))
        n_people = len(set(map(person_of, targets)))
        if n_people < 2 or not queries or targets.keys() & queries.keys():
            raise InputError(
                f"The lists in {lists[0].parent} aren't those of Experiment 4, in which "
                f"{_PAPER[0]} people have {_LEAST} targets, and other pictures as queries."
            )
        samples, identity = aligned_samples(root, targets | queries, self.size, request)
        ranks = [ranks_in_class(samples.target[: len(targets)], draw) for draw in draws]
        test = np.arange(len(targets), len(samples))
        drawn = [
            Setting(
                f"train-{count:g}",
                tuple(Split(np.flatnonzero(rank < count), test) for rank in ranks),
                label=f"Train {count:g}",
                training_size=count,
            )
            for count in counts
        ]
        # Distances are computed between all samples, so targets that no split draws are dropped.
        used, settings = only_used(drawn)
        samples = samples.take(used)
        as_in_paper = (n_people, len(queries)) == _PAPER
        notes = acquisition_notes(samples, NO_EYES)
        if not as_in_paper:
            difference = (
                f"These lists give {n_people} people and {len(queries):,} queries, and the paper's "
                f"give {_PAPER[0]} and {_PAPER[1]:,}."
            )
            notes.insert(0, difference)
        return Experiment(
            title="Recognition on FRGC version 2, Experiment 4",
            task="identity",
            samples=samples,
            settings=settings,
            metrics=IDENTITY_METRICS,
            fingerprint=identity,
            reference=None if as_in_paper else False,
            notes=tuple(notes),
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return *xu_tables(task, kind), detail_table("train-15")
