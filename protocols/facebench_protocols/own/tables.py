"""The tables that a run on a user's data prints when no method is named."""

from dataclasses import replace

from facebench import Table, TableRow
from facebench.base import Kind
from facebench.tasks import FACES_FOUND
from facebench_protocols.own.faces import SEARCH_TIME
from facebench_protocols.xu_tables import detail_table, sets_table, xu_tables

_FUSION = TableRow("Fusion", "fusion")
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
_PICTURE_PAIRS = (
    TableRow("LBP", "lbp+cosine"),
    TableRow("HOG", "hog+cosine"),
    TableRow("HOG, whitened PCA", "hog+wpca+cosine"),
    TableRow("HOG, WCCN", "hog+wccn+cosine"),
    _FUSION,
)
_VECTOR_PAIRS = (
    TableRow("Cosine", "cosine"),
    TableRow("Whitened PCA", "wpca+cosine"),
    TableRow("WCCN", "wccn+cosine"),
)


def own_tables(task: str, kind: Kind) -> tuple[Table, ...]:
    """Return the tables of Xu et al. for their two tasks, and one short table for any other."""
    vectors = kind == "vectors"
    if task == "verification":
        return (Table("Methods", _VECTOR_PAIRS if vectors else _PICTURE_PAIRS),)
    sets = (sets_table(),) if kind == "clips" and task in ("identity", "classification") else ()
    if task not in ("identity", "pose"):
        return Table("Methods", _VECTORS if vectors else _PICTURES), *sets
    if vectors:
        return (Table("Methods", _XU_VECTORS),)
    kernels, algorithms = xu_tables(task, kind)
    kernels = replace(
        kernels, metrics=(*kernels.metrics, FACES_FOUND.name, SEARCH_TIME), across="metrics"
    )
    if task == "pose":
        return kernels, algorithms
    details = replace(detail_table(kind=kind), title="All metrics", metrics=())
    return kernels, algorithms, *sets, details


def short_table(task: str) -> Table:
    """Return one quick baseline and `fusion`, to stand beside pretrained models."""
    quick = {"verification": "hog+wccn+cosine", "identity": "lbp+linear+svm"}
    chain = quick.get(task, "hog+rbf+ridge")
    return Table("Methods", (TableRow("Baseline", chain), _FUSION))
