"""The most accurate combination of the built-in parts; see reports/fusion.md."""

from facebench import Branch, InputError, Method, Recipe, Representation
from facebench.base import Kind
from facebench_methods.classifiers.ridge import Ridge
from facebench_methods.kernels.cosine import Cosine
from facebench_methods.kernels.euclidean import Rbf
from facebench_methods.representations.gist import Gist
from facebench_methods.representations.hog import Hog
from facebench_methods.representations.lbp import Lbp
from facebench_methods.representations.lpq import Lpq
from facebench_methods.representations.mirror import Flips, Mirror
from facebench_methods.representations.whitening import Wccn
from facebench_methods.targets import ALL_TASKS


class Fusion(Recipe):
    """Several descriptors, summed kernels and kernel ridge.

    Identity uses GIST, LBP at two radii and LPQ, and pose GIST, HOG and LPQ. Both train on mirrored
    pictures too. Other tasks use all four, unmirrored, since a mirror might change their target.
    Verification averages the cosines of all four, each over both flips and after `wccn`.
    Clips do without GIST, which would cost the most. This method is in neither paper.
    """

    name = "fusion"
    tasks = (*ALL_TASKS, "verification")

    def build(self, task: str, kind: Kind) -> Method:
        if kind not in Mirror.takes:
            raise InputError(f"fusion takes pictures or clips. For {kind}, use rbf+ridge.")
        if task == "verification":
            return self._for_pairs(kind)
        descriptors: list[Representation] = [Gist(), Hog(), Lbp(), Lpq()]
        gamma, augmenter = 1.0, None
        candidates: dict[str, tuple[float, ...]] = {
            "rbf.gamma": (0.25, 1.0),
            "ridge.penalty": (0.01, 0.1, 1.0),
        }
        if task in ("identity", "pose"):
            augmenter, candidates = Mirror(), {"rbf.gamma": (), "ridge.penalty": (0.003, 0.03)}
        if task == "pose":
            descriptors = [Gist(), Hog(relight=True), Lpq(cells=5)]
        elif task == "identity":
            lbp = Lbp(radius=3, circles=2, overlap=True)
            gamma, descriptors = 0.15, [Gist(patches=9), lbp, Lpq()]
        if kind == "clips":
            descriptors = [each for each in descriptors if not isinstance(each, Gist)]
        return Method(
            self.name,
            tuple(Branch((descriptor,), Rbf(gamma)) for descriptor in descriptors),
            Ridge(penalty=0.003),
            augmenter,
            candidates,
        )

    def _for_pairs(self, kind: Kind) -> Method:
        descriptors = [Hog(), Lbp(radius=3, circles=2, overlap=True), Lpq(cells=5)]
        fronts: list[tuple[Representation, ...]] = [(descriptor,) for descriptor in descriptors]
        if kind == "pictures":
            fronts = [(Flips(), *front) for front in (*fronts, (Gist(patches=9),))]
        return Method(self.name, tuple(Branch((*front, Wccn()), Cosine()) for front in fronts))
