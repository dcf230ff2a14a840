"""Tracking and naming two faces in 1080p video, against the time that the clip takes to play."""

import csv
import io
import math
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import facebench
from benchmarks.timing import Ratio
from benchmarks.vectors import backdrop, portraits

FRAMES, _RATE = 750, 25
_SIZE, _SIDE = (1920, 1080), 600
_PICTURES_EACH = 10


def measure() -> list[Ratio]:
    """The clip is composed: two of LFW's pictures drift over a grainy ground, which pans."""
    sources = portraits()
    with TemporaryDirectory() as scratch:
        people, gallery, clip = (Path(scratch, name) for name in ("people", "gallery", "clip.mp4"))
        for path in sources[::_PICTURES_EACH]:
            (people / path.parent.name).mkdir(parents=True)
            shutil.copy(path, people / path.parent.name)
        facebench.enroll_people(people, gallery)
        shown = sources[2], sources[2 + _PICTURES_EACH]
        compose(clip, shown)
        command = [sys.executable, "-m", "facebench", "video", "track", clip, "--gallery", gallery]
        start = time.perf_counter()
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        seconds = time.perf_counter() - start
    names = [row["identity"] for row in csv.DictReader(io.StringIO(output))]
    n_named = sum(names.count(path.parent.name) for path in shown)
    note = (
        f"composed; {FRAMES / seconds:.0f} frames a second, with the command's start; "
        f"{n_named:,} of {2 * FRAMES:,} faces named"
    )
    return [Ratio("video track at 1080p against playing", seconds, FRAMES / _RATE, "s", note)]


def compose(clip: Path, shown: tuple[Path, Path]) -> None:
    """Write the clip."""
    ground = np.asarray(backdrop((_SIZE[0] + FRAMES, _SIZE[1])))
    faces = [np.asarray(Image.open(path).resize((_SIDE, _SIDE))) for path in shown]
    with facebench.write_video(clip, _RATE) as append:
        for number in range(FRAMES):
            frame = ground[:, number : number + _SIZE[0]].copy()
            for side, face in enumerate(faces):
                x = round(180 + 960 * side + 150 * math.sin(number / 20 + 2 * side))
                y = round(240 + 150 * math.cos(number / 27 + side))
                frame[y : y + _SIDE, x : x + _SIDE] = face
            append(frame)
