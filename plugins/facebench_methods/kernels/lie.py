"""The Lie group kernel (Xu et al. 2014, Eq. 9 and 13)."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Gt
from numpy.typing import ArrayLike

from facebench import DistanceKernel, FloatArray
from facebench.base import Array, Value
from facebench_methods.kernels.euclidean import squared_distances
from facebench_methods.kernels.group_elements import Elements, group_elements


def lie_distances(left: ArrayLike, right: ArrayLike) -> FloatArray:
    """Return ‖log(Mᵢ⁻¹Mⱼ)‖ in the Frobenius norm for each pair, to a relative 1e-4.

    M is [[R, U], [0, I]], where R is upper triangular with a positive diagonal. Passing one stack
    as both arguments halves the work. ``joblib.parallel_config(n_jobs=...)`` adds threads.

    Parameters
    ----------
    left : (n_left, k, k + n − 1), the top rows [R U]
    right : (n_right, k, k + n − 1)

    Returns
    -------
    (n_left, n_right), float32 if both stacks are, and otherwise float64

    Raises
    ------
    ValueError
        If the shapes don't fit, a matrix is not of that form, or two differ by a factor above
        about 1e150. A pair for which float64 can't give four digits gets a ``LinAlgWarning``.
    """
    elements = group_elements(left, "left")
    return _distances(elements, elements if right is left else group_elements(right, "right"))


def _distances(left: Elements, right: Elements) -> FloatArray:
    from facebench_methods.loops.lie_control import controlled_distances

    if left.rows.shape[1:] != right.rows.shape[1:]:
        raise ValueError(
            f"Models of shape {left.rows.shape[1:]} can't be compared with models of shape "
            f"{right.rows.shape[1:]}."
        )
    return controlled_distances(left, right)


class LieGroup(DistanceKernel):
    """Lie group: exp(−γ ‖log(M⁻¹M′)‖) between dynamic models.

    The kernel of Xu et al. 2014. It isn't positive semi-definite on all data.

    Parameters
    ----------
    gamma
        γ, in units of 1 / (the median distance between training samples).
    distance
        "group" is the paper's. "frobenius" is ‖M − M′‖, which shows what the group adds.
    """

    name = "lg"
    takes = ("models",)
    threaded = True
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"gamma": (0.25, 0.5, 1.0, 2.0)}

    def __init__(
        self,
        gamma: Annotated[float, Gt(0)] = 1.0,
        distance: Literal["group", "frobenius"] = "group",
    ) -> None:
        self.gamma = gamma
        self.distance = distance

    def prepare(self, X: Array) -> Elements:
        return group_elements(X, "models")

    def pairwise(self, left: Elements, right: Elements) -> FloatArray:
        if self.distance == "group":
            return _distances(left, right).astype(np.float32, copy=False)
        vectors = (side.rows.reshape(len(side), -1) for side in (left, right))
        return np.sqrt(squared_distances(*vectors), dtype=np.float32)
