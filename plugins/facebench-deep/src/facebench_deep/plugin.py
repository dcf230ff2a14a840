"""Offers this package's parts to facebench."""

from facebench import Part, hookimpl
from facebench_deep import ArcFacePoints, BlazeFace, Dinov2, Dlib, DlibChip, FaceMesh, Onnx
from facebench_deep.deepface_model import DeepFace
from facebench_deep.facemesh import Calibration, MeshAngles, Surroundings
from facebench_deep.insightface_model import InsightFace
from facebench_deep.mobilefacenet import MobileFaceNet
from facebench_deep.yunet import YuNet, YuNetPoints


@hookimpl
def facebench_parts() -> list[type[Part]]:
    """Give the classes to register."""
    return [
        MobileFaceNet,
        Dlib,
        Dinov2,
        Onnx,
        DeepFace,
        InsightFace,
        MeshAngles,
        Calibration,
        FaceMesh,
        YuNet,
        BlazeFace,
        DlibChip,
        ArcFacePoints,
        YuNetPoints,
        Surroundings,
    ]


@hookimpl
def facebench_defaults() -> dict[str, str]:
    """Name the parts for `--crop auto`, and for galleries and video without a model."""
    return {"photo-detector": YuNet.name, "pretrained-recogniser": MobileFaceNet.name}
