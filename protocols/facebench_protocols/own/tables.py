"""The tables that a run on a user's data prints when no method is named."""

from collections.abc import Mapping
from dataclasses import replace

from facebench import Table, TableRow
from facebench.base import Kind
from facebench.tasks import FACES_FOUND
from facebench_protocols.finding import CASCADE
from facebench_protocols.own.faces import SEARCH_TIME
from facebench_protocols.xu_tables import sets_table, xu_tables

_FUSION = TableRow("Fusion", "fusion")
_DETECTION_NOTE = (
    "A hit overlaps a face by an IoU of 0.5 or more. Recall and false positives count all that a "
    "detector reports at its own threshold. Small faces are under 32 pixels, large ones over 96."
)
_PICTURES = (
    TableRow("Pixels", "pixels+linear+ridge"),
    TableRow("LBP, nearest neighbour", "lbp+linear+nearest"),
    TableRow("HOG", "hog+rbf+ridge"),
    _FUSION,
)
_VECTORS = (
    TableRow("Nearest neighbour", "linear+nearest"),
    TableRow("Linear ridge", "linear+ridge"),
    TableRow("RBF ridge", "rbf+ridge"),
    TableRow("RBF SVM", "rbf+svm"),
)
_XU_VECTORS = (
    TableRow("Linear kernel", "linear+svm"),
    TableRow("RBF kernel", "rbf+svm"),
    TableRow("Exponential kernel", "exponential+svm"),
    TableRow("LDA", "lda+linear+svm"),
)
_VERIFICATION = {
    "pictures": (
        TableRow("LBP", "lbp+cosine"),
        TableRow("HOG", "hog+cosine"),
        TableRow("HOG, whitened PCA", "hog+wpca+cosine"),
        TableRow("HOG, WCCN", "hog+wccn+cosine"),
        _FUSION,
    ),
    "vectors": (
        TableRow("Cosine", "cosine"),
        TableRow("Whitened PCA", "wpca+cosine"),
        TableRow("WCCN", "wccn+cosine"),
    ),
}
_ROWS: dict[str, Mapping[str, tuple[TableRow, ...]]] = {
    "verification": _VERIFICATION,
    "identity": {"vectors": _XU_VECTORS},
    "pose": {"vectors": _XU_VECTORS},
}
"""By task and kind of data. Those that are missing here get the tables of Xu et al."""
_OTHER_ROWS = {"pictures": _PICTURES, "vectors": _VECTORS}
"""For any other task. One whose methods end in no classifier has `Task.tables` instead."""


def own_tables(task: str, kind: Kind) -> tuple[Table, ...]:
    """Return the methods of Xu et al. for their two tasks, and a few methods for any other."""
    if task == "detection":
        return (short_table(task),)
    rows = _ROWS.get(task, _OTHER_ROWS).get("vectors" if kind == "vectors" else "pictures")
    sets = (sets_table(),) if kind == "clips" and task in ("identity", "classification") else ()
    if rows:
        return Table("Methods", rows), *sets
    kernels, algorithms = xu_tables(task, kind)
    papers_rows = (row for table in (kernels, algorithms, *sets) for row in table.rows)
    # The remarks say how a row relates to the paper, which doesn't matter on other data.
    rows = tuple({row.method: replace(row, remark="") for row in papers_rows}.values())
    leading = kernels.metrics[:2]
    main = replace(
        kernels,
        title="Methods",
        rows=rows,
        metrics=(*leading, FACES_FOUND.name, SEARCH_TIME),
        notes=tuple(note for table in (kernels, *sets) for note in table.notes),
    )
    return main, Table("All metrics", rows, is_detail=True)


def short_table(task: str) -> Table:
    """Return one quick baseline and `fusion`, to stand beside pretrained models."""
    if task == "detection":
        return Table("Methods", (CASCADE,), notes=(_DETECTION_NOTE,))
    quick = {"verification": "hog+wccn+cosine", "identity": "lbp+linear+svm"}
    chain = quick.get(task, "hog+rbf+ridge")
    return Table("Methods", (TableRow("Baseline", chain), _FUSION))
