"""The reader of a video model's file, from which croppers and galleries take their finder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from facebench._archive import read_archive, restoring, under
from facebench.base.detection import Detector, Finder, Tracker
from facebench.base.kinds import Array
from facebench.registry import Registry

VIDEO_MODEL = "video model"
VIDEO_MODEL_VERSION = 1


class VideoModelFile(NamedTuple):
    """A video model's finder, and the content from which its recogniser can be restored."""

    finder: Finder
    header: Mapping[str, Any]
    arrays: Mapping[str, Array]


def read_video_model(path: Path, registry: Registry) -> VideoModelFile:
    """Read a video model of any version, or raise `InputError`."""
    header, arrays = read_archive(path, VIDEO_MODEL, VIDEO_MODEL_VERSION)
    with restoring(path):
        return VideoModelFile(restore_finder(header["finder"], arrays, registry), header, arrays)


def restore_finder(
    records: Sequence[Mapping[str, Any]], arrays: Mapping[str, Array], registry: Registry
) -> Finder:
    """Rebuild a finder from the records of its detector and of any tracker."""
    detector, *trackers = records
    return Finder(
        chain_of(records),
        registry.restore(Detector, detector, under("detector", arrays)),
        *(registry.restore(Tracker, tracker, {}) for tracker in trackers),
    )


def chain_of(records: Sequence[Mapping[str, Any]]) -> str:
    """Return the chain of some stored parts, as users write it."""
    return "+".join(record["name"] for record in records)
