"""The comparisons of Xu et al. 2014, of kernels, algorithms and methods for sets, for any data."""

from collections.abc import Sequence

from facebench import IDENTITY_METRICS, POSE_METRICS, Citation, Table, TableRow
from facebench.base import Kind

XU_2014 = Citation(
    "C. Xu, C. Lu, J. Gao, T. Wang and S. Yan. Facial analysis with Lie group kernel. IEEE "
    "Transactions on Circuits and Systems for Video Technology, 2014.",
    """@article{xu2014lie,
  author  = {Xu, Chunyan and Lu, Canyi and Gao, Junbin and Wang, Tianjiang and Yan, Shuicheng},
  title   = {Facial Analysis with {Lie} Group Kernel},
  journal = {IEEE Transactions on Circuits and Systems for Video Technology},
  year    = {2014}
}""",
)

_LG = TableRow("LG kernel", "ldm+lg+svm")
_PIXELS = (
    TableRow("Linear kernel", "pixels+linear+svm"),
    TableRow("RBF kernel", "pixels+rbf+svm"),
)
_MODELS = (TableRow("KL kernel", "ldm+kl+svm"), TableRow("Martin kernel", "ldm+martin+svm"), _LG)
_ALGORITHMS = (
    TableRow("PCA", "pca+linear+svm"),
    TableRow("LDA", "lda+linear+svm"),
    TableRow("LBP", "lbp+linear+svm"),
    TableRow("Gaussian KDA", "kda-gaussian+linear+svm"),
    TableRow("Polynomial KDA", "kda-polynomial+linear+svm"),
    _LG,
)
_ADDED = (
    TableRow("GIST", "gist+exponential+svm", remark="control"),
    TableRow("Fusion", "fusion", remark="not from the paper"),
)
_SETS = (
    TableRow("Mean of frames", "lbp+linear+nearest", remark="control"),
    TableRow("MMD", "lbp+mmd+nearest"),
    TableRow("MDA", "lbp+mda+mmd+nearest"),
    TableRow("KSANP", "lbp+ksanp+nearest"),
)
_READINGS = (
    "MMD, MDA and KSANP are implemented from their papers' descriptions, and have not been "
    "checked against published scores."
)
_FRAME_MEANS = (
    "The KL, Martin and LG kernels model a clip's dynamics, and MMD, MDA and KSANP its set of "
    "frames. Other rows average its frames."
)


def xu_tables(
    task: str,
    kind: Kind = "pictures",
    *,
    titles: tuple[str, str] = ("Kernels", "Algorithms"),
    quoted: Sequence[str] = (),
) -> tuple[Table, Table]:
    """Return the table of kernels and the table of algorithms, which starts with the `quoted` rows.

    A pose table has a column for each metric, and an identity table one for each setting.
    """
    kernels = (*_PIXELS, *_MODELS, *_ADDED)
    algorithms = (*(TableRow(label) for label in quoted), *_ALGORITHMS, *_ADDED)
    notes = (_FRAME_MEANS,) if kind == "clips" else ()

    def table(title: str, rows: tuple[TableRow, ...]) -> Table:
        if task == "pose":
            return Table(title, rows, tuple(metric.name for metric in POSE_METRICS), notes=notes)
        return Table(title, rows, ("accuracy",), across="settings", notes=notes)

    return table(titles[0], kernels), table(titles[1], algorithms)


def sets_table() -> Table:
    """Return the comparison of Figure 6, for clips: methods for sets beside the dynamic models."""
    mean_svm = TableRow("Mean of frames, SVM", "lbp+linear+svm", remark="control")
    rows = (mean_svm, *_SETS, *_MODELS)
    return Table("Sets and dynamics", rows, ("accuracy",), across="settings", notes=(_READINGS,))


def detail_table(*settings: str, kind: Kind = "pictures") -> Table:
    """Return every row's balanced and rank-5 accuracy, in these settings or else in all."""
    return Table(
        "Balanced and rank-5 accuracy",
        (*_PIXELS, *_ALGORITHMS[:-1], *(_SETS if kind == "clips" else ()), *_MODELS, *_ADDED),
        tuple(metric.name for metric in IDENTITY_METRICS),
        settings=settings or None,
        is_detail=True,
    )
