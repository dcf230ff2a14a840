"""Generated clips to try the video commands on."""

from pathlib import Path

from facebench.datasets.generated.shots import render_clip
from facebench.errors import InputError
from facebench.io.videos import write_video

_CLIPS = {"head1.mp4": (4,), "head2.mp4": (1,), "visit.mp4": (1, 2, 4)}
"""The heads that each clip shows in turn."""

_FRAMES = 60


def write_demo_clips(folder: Path | str) -> list[Path]:
    """Write a clip each of two generated heads, and one in which they and a stranger appear."""
    paths = [Path(folder, name) for name in _CLIPS]
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]} exists, and would be overwritten. Name another folder.")
    for seed, (path, heads) in enumerate(zip(paths, _CLIPS.values(), strict=True)):
        with write_video(path) as append:
            for shot in (shot for head in heads for shot in render_clip(head, seed, _FRAMES)):
                append(shot.frame)
    return paths
