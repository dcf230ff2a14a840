"""Pretrained networks for facebench. Each loads its engine and its weights on first use."""

from facebench_deep.arcface import ArcFacePoints
from facebench_deep.blazeface import BlazeFace
from facebench_deep.deepface_model import DeepFace
from facebench_deep.dinov2 import Dinov2
from facebench_deep.dlib import Dlib, DlibChip
from facebench_deep.facemesh import FaceMesh
from facebench_deep.insightface_model import InsightFace
from facebench_deep.mesh import face_mesh
from facebench_deep.mobilefacenet import MobileFaceNet
from facebench_deep.onnx_model import Onnx
from facebench_deep.torch_module import from_torch
from facebench_deep.yunet import YuNet, YuNetPoints

__all__ = [
    "ArcFacePoints",
    "BlazeFace",
    "DeepFace",
    "Dinov2",
    "Dlib",
    "DlibChip",
    "FaceMesh",
    "InsightFace",
    "MobileFaceNet",
    "Onnx",
    "YuNet",
    "YuNetPoints",
    "face_mesh",
    "from_torch",
]
