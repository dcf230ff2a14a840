"""Runs OpenCV's YuNet on FOLDER/pictures.npy: ``python opencv_yunet.py WEIGHTS FOLDER``."""

import sys
from pathlib import Path

import cv2
import numpy as np

weights, folder = map(Path, sys.argv[1:])
detector = cv2.FaceDetectorYN.create(str(weights / "yunet_n_640_640.onnx"), "", (640, 640), 0.7)
pictures = np.load(folder / "pictures.npy")
np.savez(folder / "faces.npz", *(detector.detect(rgb[..., ::-1].copy())[1] for rgb in pictures))
