"""A user's own loop over OpenCV and ONNX Runtime: ``python plain_vectors.py WEIGHTS PHOTOS OUT``.

It embeds each photo's largest face or, with ``--all-faces`` at the end, every face.
Both libraries use their own threads on all cores. It imports nothing of facebench.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

TEMPLATE = np.float32(
    [(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)]
)
MEAN, STD = np.float32([(123.675, 116.28, 103.53), (58.395, 57.12, 57.375)])

weights, photos, out = map(Path, sys.argv[1:4])
most = None if "--all-faces" in sys.argv else 1
detector = cv2.FaceDetectorYN.create(str(weights / "yunet_n_640_640.onnx"), "", (640, 480), 0.7)
recogniser = onnxruntime.InferenceSession(weights / "MobileFaceNet.onnx")
vectors = []
for path in sorted(photos.iterdir()):
    photo = cv2.imread(str(path))
    zoom = 640 / max(photo.shape)
    small = cv2.resize(photo, None, fx=zoom, fy=zoom)
    detector.setInputSize(small.shape[1::-1])
    _, faces = detector.detect(small)
    largest_first = [] if faces is None else sorted(faces, key=lambda face: -face[2] * face[3])
    for face in largest_first[:most]:
        points = face[4:14].reshape(5, 2) / zoom
        matrix, _ = cv2.estimateAffinePartial2D(points, TEMPLATE, method=cv2.LMEDS)
        aligned = cv2.warpAffine(photo, matrix, (112, 112))[..., ::-1]
        planes = ((aligned - MEAN) / STD).transpose(2, 0, 1)[None]
        vectors.append(recogniser.run(None, {"input0": planes})[0][0])
np.savez(out, vectors=vectors)
