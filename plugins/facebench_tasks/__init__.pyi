from .detection.images import AnnotatedImage as AnnotatedImage
from .detection.metrics import DETECTION_METRICS as DETECTION_METRICS
from .detection.task import FaceDetection as FaceDetection
from .detection.task import TimedDetections as TimedDetections
from .detection.task import run_finder as run_finder
