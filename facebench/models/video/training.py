"""Training a video model on the scenes that protocols offer."""

from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from facebench._progress import log
from facebench._signatures import short_signature
from facebench.base.protocol import Protocol, Request
from facebench.datasets.manifests import MANIFEST_SUFFIXES
from facebench.datasets.scenes import Scene, SceneSource
from facebench.errors import InputError
from facebench.io.decoding import decode_picture
from facebench.models.galleries.recogniser import Recogniser, TooFewPeopleError
from facebench.models.galleries.sources import is_photo, media_in
from facebench.models.galleries.video_model import (
    VideoModel,
    assign,
    configured,
    read_finder,
    recogniser_of,
)
from facebench.pipeline.parameters import Assignments, seeds
from facebench.registry import Registry
from facebench.registry import registry as installed


@short_signature
def train_video_model(
    protocols: Sequence[str] = (),
    data: Path | str | None = None,
    scenes: Path | str | None = None,
    *,
    finder: str | None = None,
    recogniser: str | None = None,
    set: Assignments = (),
    seed: int = 0,
    registry: Registry | None = None,
) -> VideoModel:
    """Train a detector with its pose estimator, and a recogniser.

    Parameters
    ----------
    protocols
        The protocols to train on. By default the known data sets, or `data` if it is a manifest.
    data
        The folder, archive or manifest of the first protocol.
    scenes
        A folder of pictures without faces, as more negatives.
    finder
        ``detector[+tracker]``.
    recogniser
        Representations and an online classifier, joined by ``+``.
    set
        Values for their parameters, by "part.parameter".
    seed
        For the parts that draw at random.
    registry
        Where to look names up. By default, among the installed parts.

    Returns
    -------
    VideoModel
        Without a recogniser if it has to learn, and the pictures name fewer than six people. Parts
        that need no data at all are given none, unless `protocols` or `data` is.
    """
    registry = registry or installed()
    finder = finder or f"{registry.default('detector')}+{registry.default('tracker')}"
    recogniser = recogniser or registry.default("recogniser")
    model = VideoModel(read_finder(finder, registry), Recogniser.from_chain(recogniser, registry))
    model = configured(model, set, registry)
    parts = list(model.parts())
    assign(parts, seeds(parts, seed))
    detector, untrained = model.finder.detector, recogniser_of(model)

    needs_data = detector.learns or untrained.learns or not len(untrained.known_moments)
    if not (needs_data or protocols or data):
        return VideoModel.pretrained(finder, recogniser, set=set, registry=registry)

    empty_scenes = _empty_scenes(Path(scenes)) if scenes else []
    path = None if data is None else Path(data)
    is_manifest = path is not None and path.suffix.lower() in MANIFEST_SUFFIXES | {".txt"}
    protocols = protocols or [registry.default("scene-manifest" if is_manifest else "scenes")]
    sources = [_source(name, registry) for name in dict.fromkeys(protocols)]
    face_scenes: list[Scene] = []
    for source in sources:
        face_scenes += source.scenes(Request(data=path, seed=seed))
        path = None  # the data belongs to the first protocol
    generated = all(source.generates_scenes for source in sources)
    all_scenes = face_scenes + empty_scenes
    log.info(f"Training on {len(all_scenes):,} {'generated ' if generated else ''}pictures.")
    # Results differ in their last digits with the number of threads.
    with threadpool_limits(1):
        detector.fit(all_scenes)
        try:
            return VideoModel(model.finder, untrained.trained(face_scenes, detector), generated)
        except TooFewPeopleError as error:
            log.warning(f"{error} The model will track faces, but can't name them.")
            return VideoModel(model.finder, None, generated)


def _source(name: str, registry: Registry) -> SceneSource:
    protocol = registry.get(Protocol, name)()
    if not isinstance(protocol, SceneSource):
        entries = registry.entries(Protocol)
        names = ", ".join(
            entry.part.name for entry in entries if issubclass(entry.part, SceneSource)
        )
        raise InputError(f"{name} has no whole pictures to train on. These do: {names}.")
    return protocol


def _empty_scenes(folder: Path) -> list[Scene]:
    """Read a folder of pictures without faces."""
    files = list(filter(is_photo, media_in(folder)))
    if not files:
        raise InputError(f"{folder} holds no pictures. Give the folder that contains them.")
    for file in files:
        decode_picture(file, at_least=1)  # refuses a damaged file by its name, before any training
    return [Scene(file.read_bytes()) for file in files]
