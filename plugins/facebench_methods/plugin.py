"""Registers the built-in parts, as any other package would."""

from facebench import Part, hookimpl
from facebench_methods.classifiers.nearest import Nearest
from facebench_methods.classifiers.ridge import Ridge
from facebench_methods.classifiers.running_mean import RunningMean
from facebench_methods.classifiers.svm import Svm
from facebench_methods.classifiers.svr import SvrPose
from facebench_methods.classifiers.trajectory import Trajectory
from facebench_methods.classifiers.trivial import Trivial
from facebench_methods.degradations import (
    Blur,
    Darkness,
    Jpeg,
    Noise,
    Occlusion,
    Resolution,
    Rotation,
    Shift,
)
from facebench_methods.fusion import Fusion
from facebench_methods.kernels.cosine import Cosine
from facebench_methods.kernels.euclidean import Exponential, Linear, Rbf
from facebench_methods.kernels.kl import KullbackLeibler
from facebench_methods.kernels.lie import LieGroup
from facebench_methods.kernels.martin import Martin
from facebench_methods.photos.frontal import FrontalSearch
from facebench_methods.photos.skin import SkinColour
from facebench_methods.representations.gist import Gist
from facebench_methods.representations.hog import Hog
from facebench_methods.representations.kda import GaussianKda, PolynomialKda
from facebench_methods.representations.lbp import Lbp
from facebench_methods.representations.lda import Lda
from facebench_methods.representations.ldm import Ldm
from facebench_methods.representations.lpq import Lpq
from facebench_methods.representations.mirror import Flips, Mirror
from facebench_methods.representations.pca import Pca
from facebench_methods.representations.pixels import Pixels
from facebench_methods.representations.whitening import Wccn, Wpca
from facebench_methods.sets.ksanp import Ksanp
from facebench_methods.sets.mda import Mda
from facebench_methods.sets.mmd import Mmd
from facebench_methods.video.cascade import LbpCascade
from facebench_methods.video.kalman import Kalman
from facebench_methods.video.multiview import MultiView


@hookimpl
def facebench_parts() -> list[type[Part]]:
    """Return the parts, in the order in which they are listed."""
    return [
        Mirror,
        Pixels,
        Flips,
        Pca,
        Wpca,
        Wccn,
        Lda,
        GaussianKda,
        PolynomialKda,
        Lbp,
        Lpq,
        Hog,
        Gist,
        Ldm,
        Mda,
        Linear,
        Rbf,
        Exponential,
        Cosine,
        LieGroup,
        Martin,
        KullbackLeibler,
        Mmd,
        Ksanp,
        Svm,
        SvrPose,
        Ridge,
        Nearest,
        Trajectory,
        RunningMean,
        Trivial,
        Fusion,
        MultiView,
        LbpCascade,
        FrontalSearch,
        SkinColour,
        Kalman,
        Blur,
        Resolution,
        Jpeg,
        Noise,
        Darkness,
        Occlusion,
        Shift,
        Rotation,
    ]


@hookimpl
def facebench_defaults() -> dict[str, str]:
    """Return the default part for each role."""
    return {
        "baseline": "trivial",
        "embedding-pairs": "cosine",
        "embedding-people": "cosine+nearest",
        "embedding-tracks": "running-mean",
        "embedding": "rbf+ridge",
        "detector": "multiview",
        "tracker": "kalman",
        "crop-detector": "cascade",
        "portrait-detector": "frontal",
        "head-detector": "skin",
        "recogniser": "hog+lda+trajectory",
        "template-maker": "trajectory",
    }


@hookimpl
def facebench_optional_parts() -> dict[str, str]:
    """Point to facebench-deep's parts, which the manual recommends."""
    of_faces = ("yunet", "blazeface", "mobilefacenet", "dlib", "facemesh", "arcface")
    extras = dict.fromkeys(of_faces, "faces")
    extras |= {name: name for name in ("onnx", "dinov2", "deepface", "insightface")}
    return {
        name: "It comes with facebench-deep. In facebench's source folder, run: "
        f'python -m pip install "./plugins/facebench-deep[{extra}]"'
        for name, extra in extras.items()
    }
