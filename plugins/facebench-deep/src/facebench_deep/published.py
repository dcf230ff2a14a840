"""The published weights that this package runs, with their addresses, terms and checksums."""

from facebench import Citation
from facebench_deep.weights import WeightsFile

BAZAREVSKY_2019 = Citation(
    "V. Bazarevsky, Y. Kartynnik, A. Vakunov, K. Raveendran and M. Grundmann. BlazeFace: "
    "Sub-millisecond neural face detection on mobile GPUs. arXiv:1907.05047, 2019.",
    """@misc{bazarevsky2019blazeface,
  author        = {Bazarevsky, V. and Kartynnik, Y. and Vakunov, A. and Raveendran, K. and
                   Grundmann, M.},
  title         = {{BlazeFace}: Sub-millisecond Neural Face Detection on Mobile {GPUs}},
  year          = {2019},
  eprint        = {1907.05047},
  archivePrefix = {arXiv}
}""",
)
CHEN_2018 = Citation(
    "S. Chen, Y. Liu, X. Gao and Z. Han. MobileFaceNets: Efficient CNNs for accurate real-time "
    "face verification on mobile devices. Chinese Conference on Biometric Recognition, 2018.",
    """@inproceedings{chen2018mobilefacenets,
  author    = {Chen, Sheng and Liu, Yang and Gao, Xiang and Han, Zhen},
  title     = {{MobileFaceNets}: Efficient {CNNs} for Accurate Real-Time Face Verification on
               Mobile Devices},
  booktitle = {Chinese Conference on Biometric Recognition},
  pages     = {428--438},
  year      = {2018}
}""",
)
KARTYNNIK_2019 = Citation(
    "Y. Kartynnik, A. Ablavatski, I. Grishchenko and M. Grundmann. Real-time facial surface "
    "geometry from monocular video on mobile GPUs. arXiv:1907.06724, 2019.",
    """@misc{kartynnik2019realtime,
  author        = {Kartynnik, Y. and Ablavatski, A. and Grishchenko, I. and Grundmann, M.},
  title         = {Real-time Facial Surface Geometry from Monocular Video on Mobile {GPUs}},
  year          = {2019},
  eprint        = {1907.06724},
  archivePrefix = {arXiv}
}""",
)
KING_2009 = Citation(
    "D. E. King. Dlib-ml: A machine learning toolkit. Journal of Machine Learning Research 10, "
    "2009.",
    """@article{king2009dlib,
  author  = {King, Davis E.},
  title   = {Dlib-ml: A Machine Learning Toolkit},
  journal = {Journal of Machine Learning Research},
  volume  = {10},
  year    = {2009}
}""",
)
WU_2023 = Citation(
    "W. Wu, H. Peng and S. Yu. YuNet: A tiny millisecond-level face detector. Machine "
    "Intelligence Research 20(5), 2023.",
    """@article{wu2023yunet,
  author  = {Wu, Wei and Peng, Hanyang and Yu, Shiqi},
  title   = {{YuNet}: A Tiny Millisecond-level Face Detector},
  journal = {Machine Intelligence Research},
  volume  = {20},
  number  = {5},
  pages   = {656--665},
  year    = {2023}
}""",
)


def _mediapipe(
    name: str, title: str, citation: Citation, generations: tuple[int, int], sha256: str
) -> WeightsFile:
    """Several files have had each name, and the generation tells them apart.

    `generations` are those of the file's present place and of its former one, as MediaPipe's
    third_party/external_files.bzl lists them.
    """
    assets = "https://storage.googleapis.com/mediapipe-assets"
    present, former = generations
    return WeightsFile(
        name=name,
        title=title,
        url=f"{assets}/tasks/testdata/vision/{name}?generation={present}",
        mirrors=(f"{assets}/{name}?generation={former}",),
        source="Google's MediaPipe",
        terms="Apache-2.0",
        trained_on="Google's own photos, which are not public",
        citation=citation,
        sha256=sha256,
    )


def _dlib(name: str, title: str, trained_on: str, sha256: str) -> WeightsFile:
    return WeightsFile(
        name=name,
        title=title,
        url=f"https://dlib.net/files/{name}.bz2",
        mirrors=(f"https://github.com/davisking/dlib-models/raw/master/{name}.bz2",),
        source="Davis King's dlib",
        terms="Public domain",
        trained_on=trained_on,
        citation=KING_2009,
        sha256=sha256,
    )


SHORT_RANGE = _mediapipe(
    "face_detection_short_range.tflite",
    "BlazeFace, short range",
    BAZAREVSKY_2019,
    (1782184645070605, 1677044301978921),
    "bbff11cebd1eb27a1e004cae0b0e63ec8c551cbf34a4451148b4908b8db3eca8",
)
FULL_RANGE = _mediapipe(
    "face_detection_full_range_sparse.tflite",
    "BlazeFace, full range",
    BAZAREVSKY_2019,
    (1782184637874534, 1674261618323821),
    "2c3728e6da56f21e21a320433396fb06d40d9088f2247c05e5635a688d45dfe1",
)
FACE_MESH = _mediapipe(
    "face_landmark.tflite",
    "MediaPipe's face mesh",
    KARTYNNIK_2019,
    (1782184659286057, 1676316347980492),
    "1055cb9d4a9ca8b8c688902a3a5194311138ba256bcc94e336d8373a5f30c814",
)
MOBILEFACENET = WeightsFile(
    name="MobileFaceNet.onnx",
    title="MobileFaceNet",
    url="https://raw.githubusercontent.com/foamliu/MobileFaceNet/"
    "a6cc9032a659b615f477833e1a70b5e7931bcccc/weights/MobileFaceNet.onnx",
    source="foamliu/MobileFaceNet on GitHub",
    terms="Apache-2.0",
    trained_on="MS-Celeb-1M, which Microsoft has withdrawn and which may hold the test people",
    citation=CHEN_2018,
    sha256="b7120c095d60094f28a4a54ba6a8bf51b297a6273fb40ef6350dfec1f63d9507",
)
YUNET = WeightsFile(
    name="yunet_n_dynamic.onnx",
    title="YuNet",
    url="https://raw.githubusercontent.com/ShiqiYu/libfacedetection.train/"
    "0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_n_dynamic.onnx",
    source="ShiqiYu/libfacedetection.train on GitHub",
    terms="Apache-2.0",
    trained_on="the training set of WIDER FACE",
    citation=WU_2023,
    sha256="104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12",
)
RESNET = _dlib(
    "dlib_face_recognition_resnet_model_v1.dat",
    "dlib's ResNet",
    "3 million faces of 7,485 people from FaceScrub, VGG Face and the web; by its maker's "
    "account, none of LFW's people",
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
)
FIVE_POINTS = _dlib(
    "shape_predictor_5_face_landmarks.dat",
    "dlib's five-point predictor",
    "7,198 faces from the web",
    "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
)
