"""Recognition across views from a few prototypes (Li et al. 2000, Table 1, Figures 4 and 5)."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Ge

from facebench import (
    Experiment,
    FloatArray,
    Protocol,
    Published,
    Samples,
    Setting,
    Split,
    Table,
    TableRow,
)
from facebench.base import (
    BoolArray,
    Figure,
    IntArray,
    Kind,
    Panel,
    Request,
    Row,
    Series,
    read_published,
)
from facebench.tasks import ACCURACY, RANK_5
from facebench_protocols.loading import angles_of, series_of
from facebench_protocols.qmul import LI_2000, QMUL
from facebench_protocols.qmul_faces import (
    PATCH,
    Faces,
    PatchSide,
    estimate_poses,
    read_faces,
    with_probes,
)
from facebench_protocols.qmul_galleries import (
    PROTOTYPES,
    accuracy_where,
    draw_people,
    is_known,
    is_novel,
    prototype_rows,
)

SHIFTS = np.array(list(product(range(-2, 3), repeat=2)))
"""Figure 4's moves of the box, right and down."""

_CENTRAL = (60, 20)  # the most yaw and pitch of the 65 views
_PROBES_A_SHIFT = 4  # one in so many: all 25 shifts of every probe would be 47,000 samples
_ESTIMATED = (4, 6)
_ROWS = (
    TableRow("LDA", "lda+trajectory"),
    TableRow("Pixels", "pixels+trajectory", remark="control"),
)


def _is_no_prototype(samples: Samples, split: Split) -> BoolArray:
    pose = angles_of(samples)
    prototypes = np.unique(pose[split.reference], axis=0)
    return np.asarray((pose[split.test, None] != prototypes).any(axis=2).all(axis=1))


_METRICS = (
    ACCURACY,
    accuracy_where("known_accuracy", "Known people", is_known),
    accuracy_where("novel_accuracy", "Novel people", is_novel),
    accuracy_where("non_prototype_accuracy", "Without prototypes", _is_no_prototype),
    RANK_5,
)


class QmulViews(Protocol):
    """QMUL: naming faces across views from a few prototypes.

    Representations learn from all views of the known people. The gallery holds 4, 6, 9 or 15
    prototype views of them and of the novel people, and the probes are the same people's views.

    Parameters
    ----------
    size
        The side of a patch, in pixels.
    known
        How many people train the representation.
    novel
        How many more are in the gallery.
    pose
        The method that estimates pose, in the settings that don't give the true one.
    """

    name = "qmul-views"
    task = "identity"
    data_sets = (QMUL,)
    citations = (LI_2000,)
    draws_splits = True

    def __init__(
        self,
        size: PatchSide = PATCH,
        known: Annotated[int, Ge(2)] = 10,
        novel: Annotated[int, Ge(0)] = 10,
        pose: str = "pca+rbf+svr-pose",
    ) -> None:
        self.size = size
        self.known = known
        self.novel = novel
        self.pose = pose

    def load(self, request: Request) -> Experiment:
        faces = read_faces(request, second_sets=False)
        samples = stills = faces.stills(self.size)
        draws = draw_people(stills, self.known, self.novel, request)
        prototypes = {count: prototype_rows(stills, count) for count in PROTOTYPES}
        central: IntArray = np.flatnonzero((np.abs(faces.pose) <= _CENTRAL).all(axis=1))
        plan = [(count, "", central) for count in PROTOTYPES]
        plan += [(count, "all", np.arange(len(stills))) for count in PROTOTYPES]

        # The other settings are costly to make, so they are left out if only these are asked for.
        plain = {_setting(count, variant) for count, variant, _ in plan}
        if not request.settings or not plain.issuperset(request.settings):
            patches = stills.data[central]
            poses = estimate_poses(self.pose, stills, central, patches, request)
            samples, probes = with_probes(samples, central, patches, np.array(" estimated"), poses)
            plan += [(count, "estimated", probes) for count in _ESTIMATED]
            samples, probes = self._with_shifts(samples, faces, central)
            plan += [(15, "shifted", probes)]

        settings = tuple(
            Setting(
                _setting(count, variant),
                tuple(draw.split(samples, prototypes[count], probes) for draw in draws),
                label=_label(count, variant),
                overlap="As in Li et al. 2000, the known people's probes also train the LDA.",
            )
            for count, variant, probes in plan
        )
        return Experiment(
            title="QMUL multi-view faces: recognition across views",
            task="identity",
            samples=samples,
            settings=settings,
            metrics=_METRICS,
            fingerprint=faces.fingerprint,
            reference=faces.reference,
            notes=(
                "As in the paper, the probes include the prototypes, and the known people's "
                "probes also trained the representation.",
            ),
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        central, whole = (
            tuple(_setting(n, variant) for n in PROTOTYPES) for variant in ("", "all")
        )
        rough = (*(_setting(count, "estimated") for count in _ESTIMATED), _setting(15, "shifted"))
        columns = tuple(metric.name for metric in _METRICS[:4])
        return (
            Table("Table 1, the 65 central views", _ROWS, columns, "settings", central),
            Table("All 133 views", _ROWS, ("accuracy",), "settings", whole),
            Table("Estimated pose, shifted boxes", _ROWS, ("accuracy",), "settings", rough),
        )

    def published(self) -> Sequence[Published]:
        return read_published(Path(__file__).with_suffix(".csv"))

    def figures(self, experiment: Experiment, rows: Sequence[Row]) -> Sequence[Figure]:
        finished = [row for row in rows if row.outcomes and "rank" in row.outcomes[0].columns]
        if not finished:
            return ()
        method = finished[0].method
        by_setting = {row.setting: row for row in finished if row.method == method}
        figures = (
            Figure(
                "shifts",
                f"Shifted boxes (Figure 4): {method}",
                _shift_panels(by_setting, experiment),
            ),
            Figure(
                "estimated-pose", f"Estimated pose (Figure 5): {method}", _pose_panels(by_setting)
            ),
        )
        return [figure for figure in figures if figure.panels]

    def _with_shifts(
        self, samples: Samples, faces: Faces, central: IntArray
    ) -> tuple[Samples, IntArray]:
        shift, probe = np.indices((len(SHIFTS), len(central)))
        tried = (shift + probe) % _PROBES_A_SHIFT == 0
        views, shift = central[probe[tried]], shift[tried]
        suffixes = np.array([_shift_suffix(x, y) for x, y in SHIFTS])[shift]
        patches = faces.patches(self.size, views, SHIFTS[shift])
        return with_probes(samples, views, patches, suffixes, faces.pose[views])


def _setting(count: int, variant: str = "") -> str:
    return f"prototypes-{count}-{variant}".rstrip("-")


def _label(count: int, variant: str) -> str:
    return f"{count}, {variant}".replace("all", "all views") if variant else f"{count} prototypes"


def _shift_suffix(x: int, y: int) -> str:
    return f" shifted {x:+}{y:+}"


def _ranks(row: Row) -> FloatArray:
    return np.concatenate([outcome.columns["rank"] for outcome in row.outcomes])


def _top_n(label: str, ranks: FloatArray, *, ideal: bool) -> Series:
    top = np.arange(1, 11)
    rates = 100 * (ranks[:, None] <= top).mean(axis=0)
    return series_of(label, (top, rates), "dashed" if ideal else "line")


def _top_n_panel(title: str, *series: Series) -> Panel:
    return Panel(title, "Among the top n matches", "Recognised (%)", series)


def _shift_panels(rows: dict[str, Row], experiment: Experiment) -> tuple[Panel, ...]:
    if not (row := rows.get(_setting(15, "shifted"))):
        return ()
    splits = next(setting.splits for setting in experiment.settings if setting.name == row.setting)
    names = experiment.samples.names[np.concatenate([split.test for split in splits])]
    ranks = _ranks(row)
    by_shift = {(x, y): ranks[np.char.endswith(names, _shift_suffix(x, y))] for x, y in SHIFTS}
    rates = [100 * np.mean(shifted_ranks == 1) for shifted_ranks in by_shift.values()]
    surface = series_of("Top match", (*SHIFTS.T, rates), "surface")
    curves = [_top_n(f"x -2, y {y}", by_shift[-2, y], ideal=False) for y in range(-2, 3)]
    return (
        Panel("Top match", "Shift in x", "Shift in y", (surface,), "Recognised (%)"),
        _top_n_panel("Top n matches", _top_n("No shift", by_shift[0, 0], ideal=True), *curves),
    )


def _pose_panels(rows: dict[str, Row]) -> tuple[Panel, ...]:
    return tuple(
        _top_n_panel(
            f"{count} prototypes",
            _top_n("True pose", _ranks(true), ideal=True),
            _top_n("Estimated pose", _ranks(estimated), ideal=False),
        )
        for count in _ESTIMATED
        if (true := rows.get(_setting(count)))
        and (estimated := rows.get(_setting(count, "estimated")))
    )
