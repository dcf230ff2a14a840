"""Training a video model on the scenes that protocols offer."""

from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from facebench._progress import log
from facebench.base.protocol import Protocol, Request
from facebench.datasets.manifests import MANIFEST_SUFFIXES
from facebench.datasets.scenes import Scene, SceneSource
from facebench.errors import InputError
from facebench.io.decoding import decode_picture
from facebench.models.galleries.chains import read_finder
from facebench.models.galleries.recogniser import Recogniser, TooFewPeopleError
from facebench.models.galleries.sources import pictures_in
from facebench.models.galleries.video_model import VideoModel, assign, configured_recogniser
from facebench.pipeline.parameters import Assignments, seeds
from facebench.registry import Registry
from facebench.registry import registry as installed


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
    chain = finder or f"{registry.default('detector')}+{registry.default('tracker')}"
    found = read_finder(chain, registry)
    untrained = Recogniser.from_chain(recogniser or registry.default("recogniser"), registry)
    untrained = configured_recogniser(found, untrained, set, registry)
    parts = [*found.parts(), *untrained.parts()]
    assign(parts, seeds(parts, seed))

    nothing_learns = not (found.detector.learns or untrained.learns)
    if nothing_learns and len(untrained.known_moments) and not (protocols or data):
        return VideoModel.pretrained(chain, untrained.name, set=set, registry=registry)

    empty = [_empty_scene(path) for path in pictures_in(Path(scenes))] if scenes else []
    path = None if data is None else Path(data)
    is_manifest = path is not None and path.suffix.lower() in MANIFEST_SUFFIXES | {".txt"}
    names = protocols or [registry.default("scene-manifest" if is_manifest else "scenes")]
    sources = [_source(name, registry) for name in dict.fromkeys(names)]
    marked = [
        scene
        for place, source in enumerate(sources)
        for scene in source.scenes(Request(data=None if place else path, seed=seed))
    ]
    generated = all(source.generates_scenes for source in sources)
    log.info(f"Training on {len(marked) + len(empty):,} {'generated ' * generated}pictures.")
    # Results differ in their last digits with the number of threads.
    with threadpool_limits(1):
        found.detector.fit(marked + empty)
        try:
            return VideoModel(found, untrained.trained(marked, found.detector), generated)
        except TooFewPeopleError as error:
            log.warning(f"{error} The model will track faces, but can't name them.")
            return VideoModel(found, None, generated)


def _source(name: str, registry: Registry) -> SceneSource:
    protocol = registry.get(Protocol, name)()
    if not isinstance(protocol, SceneSource):
        able = (e.part.name for e in registry.entries(Protocol) if issubclass(e.part, SceneSource))
        raise InputError(f"{name} has no whole pictures to train on. These do: {', '.join(able)}.")
    return protocol


def _empty_scene(path: Path) -> Scene:
    decode_picture(path, at_least=1)  # refuses a damaged file by its name, before any training
    return Scene(path.read_bytes())
