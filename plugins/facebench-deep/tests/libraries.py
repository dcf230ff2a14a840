"""Embeds the portraits in FOLDER with deepface and insightface, by hand and as facebench's parts.

Run it as ``python libraries.py WEIGHTS FOLDER``, with those libraries on the path.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from deepface import DeepFace
from insightface.model_zoo import get_model

import facebench
from facebench_deep import InsightFace

weights, folder = map(Path, sys.argv[1:])
network = get_model(str(weights / "MobileFaceNet.onnx"))
photos, chips, crops = (
    sorted(map(str, (folder / name).glob("*.png"))) for name in ("photos", "dlib-chip", "arcface")
)


def through_facebench(row):
    return facebench.embed(photos, row, crop="none", jobs=1).vectors


np.savez(
    folder / "answers.npz",
    deepface=[
        DeepFace.represent(chip, "Dlib", detector_backend="skip")[0]["embedding"] for chip in chips
    ],
    insightface=[network.get_feat(cv2.imread(crop)).ravel() for crop in crops],
    deepface_part=through_facebench("deepface [deepface.model=Dlib]"),
    insightface_part=through_facebench(InsightFace(str(weights / "MobileFaceNet.onnx"))),
    pack_part=through_facebench("insightface [insightface.model=mine]"),
    pack_megabytes=InsightFace("mine").megabytes(),
)
