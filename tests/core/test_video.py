"""From clips to names, through the commands and the Python API, on generated heads."""

import csv
import io
import subprocess
import sys
import tracemalloc
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle, islice

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import facebench
from facebench import FaceCropper, InputError, VideoModel, enroll, track_faces
from facebench._archive import read_archive, write_archive
from facebench.cli.video import app
from facebench.datasets.generated.shots import render_background
from facebench.models import Gallery, Recogniser
from facebench.models.thresholds import NormalThreshold, impostor_moments
from facebench.models.video.demo import write_demo_clips
from facebench_protocols.finding import as_jpeg

pytestmark = pytest.mark.slow  # a detector is trained first

SHAPE = (120, 160)
FEW_HEADS = """
import numpy as np
from facebench import Protocol, Scene, SceneSource, render_shot
from facebench_protocols.finding import as_jpeg

class FewHeads(Protocol, SceneSource):
    name = "few-heads"

    def scenes(self, request):
        shots = {(p, n): render_shot(p, n, shape=(100, 130)) for p in range(100, 118) for n in range(6)}
        return [
            Scene(as_jpeg(s.frame), (s.box,), np.array([(s.yaw, s.pitch)]), (str(p),))
            for (p, _), s in shots.items()
        ]
"""  # noqa: E501

EMBEDDING = """
import numpy as np
from facebench import Box, Representation, View
from facebench import Aligner
from facebench.base import TemplateMaker

class Tint(Representation, TemplateMaker):
    "The mean colour of the middle of a face."

    name = "tint"
    view = View((12, 8), colour=True)

    def region(self, face):
        x, y = face.box.centre
        return Box(x - 4, y - 6, 8, 12)

    def transform(self, X):
        assert X.shape[1:] == (12, 8, 3)
        return X.mean(axis=(1, 2))

class Corner(Aligner):
    "Two points near the top left corner of the box."

    name = "corner"
    template = ((0, 0), (1, 0))

    def landmarks(self, picture, box):
        return np.array([(box.x + 5, box.y + 5), (box.x + 13, box.y + 5)])

class CornerTint(Tint):
    "The mean colour there."

    name = "corner-tint"
    view = View((12, 8), colour=True, template="corner")
"""

SLOW_ENROLMENT = """
import sys, time
import facebench
from facebench.models import Gallery

name, picture, model, gallery = sys.argv[1:]
model, save = facebench.VideoModel.load(model), Gallery.save
# A slow disk widens the gap between reading the gallery and writing it.
Gallery.save = lambda *arguments: (time.sleep(0.5), save(*arguments))
facebench.enroll(name, [picture], model, gallery + name)
print(flush=True)
input()
facebench.enroll(name, [picture], model, gallery)
"""


def command(*arguments):
    result = CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def frames_of(head, seed, count=30):
    return [shot.frame for shot in facebench.render_clip(head, seed, count, SHAPE)]


def write(path, frames):
    with facebench.write_video(path) as append:
        for frame in frames:
            append(frame)
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a model, a gallery of two heads, and a clip in which both appear."""
    home = tmp_path_factory.mktemp("video")
    (home / "heads.py").write_text(FEW_HEADS, encoding="utf-8")
    (home / "empty").mkdir()
    Image.fromarray(render_background(0, SHAPE)).save(home / "empty/wall.png")
    command(
        *("train", "--out", home / "model", "--plugin", home / "heads.py", "--protocol"),
        *("few-heads", "--scenes", home / "empty", "--set", "multiview.rounds=1"),
    )
    files = ("--model", home / "model", "--gallery", home / "gallery")
    command("enroll", "head1", write(home / "head1.mp4", frames_of(0, 0, 50)), *files)
    (home / "head2").mkdir()
    for number, frame in enumerate(frames_of(1, 0, 50)[::4]):
        Image.fromarray(frame).save(home / f"head2/{number}.png")
    command("enroll", "tête 2", home / "head2", home / "head2/0.png", *files)
    write(home / "visit.mkv", frames_of(1, 1) + frames_of(0, 1))
    return home


@pytest.fixture(scope="module")
def model(home):
    return VideoModel.load(home / "model")


@pytest.fixture(scope="module")
def gallery(home, model):
    return Gallery.load(home / "gallery", model)


def commonest(names):
    return Counter(names).most_common(1)[0][0]


def test_track_names_each_visitor_and_writes_the_video(home, tmp_path):
    text = command(
        *("track", home / "visit.mkv", "--model", home / "model", "--gallery", home / "gallery"),
        *("--false-accept", 1, "--video-out", tmp_path / "out.mp4", "--format", "csv"),
    )
    assert text.startswith("frame,track,x,y,width,height,yaw,pitch,confidence,identity,time\n1,1,")
    rows = list(csv.DictReader(io.StringIO(text)))
    truths = [shot for head in (1, 0) for shot in facebench.render_clip(head, 1, 30, SHAPE)]
    boxes = [facebench.Box(*(float(r[key]) for key in facebench.Box._fields)) for r in rows]
    hits = [r for r, b in zip(rows, boxes, strict=True) if b.hits(truths[int(r["frame"]) - 1].box)]
    assert len(hits) >= 55
    assert commonest(row["identity"] for row in hits if int(row["frame"]) <= 30) == "tête 2"
    assert commonest(row["identity"] for row in hits if int(row["frame"]) > 30) == "head1"
    assert len(list(facebench.read_frames(tmp_path / "out.mp4"))) == 60


def test_a_stranger_is_unknown_unless_that_is_turned_off(model, gallery):
    stranger = frames_of(2, 1)
    assert commonest(row.identity for row in track_faces(stranger, model, gallery)) == "unknown"
    names = {row.identity for row in track_faces(stranger, model, gallery, false_accept=1)}
    assert names <= {"head1", "tête 2"}
    own = track_faces(frames_of(0, 0), model, gallery)
    assert commonest(row.identity for row in own) == "head1"


def test_a_picture_is_a_clip_of_one_frame(home, model):
    row = next(track_faces(home / "head2/0.png", model))
    assert (row.frame, row.track, row.identity) == (1, 1, "unknown")


def test_a_clip_without_a_face_gives_no_rows_and_says_so(model, caplog):
    assert list(track_faces([np.zeros((*SHAPE, 3), np.uint8)] * 3, model)) == []
    assert "no face in 3 frames" in caplog.text


def test_a_truncated_video_keeps_its_frames(home, model, tmp_path, caplog):
    whole = (home / "visit.mkv").read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    last = max(row.frame for row in track_faces(tmp_path / "cut.mkv", model))
    assert 10 < last < 50
    assert f"breaks off after frame {last}" in caplog.text


def test_memory_does_not_grow_with_the_clip(model, gallery):
    frames = frames_of(0, 1, 5) + frames_of(1, 1, 5)
    rows = track_faces((frame.copy() for frame in cycle(frames)), model, gallery)
    tracemalloc.start()
    try:
        used = [(list(islice(rows, 60)), tracemalloc.get_traced_memory()[0])[1] for _ in range(3)]
    finally:
        tracemalloc.stop()
    assert used[2] - used[1] < 2 * frames[0].nbytes


def test_the_clip_is_never_overwritten(home, model):
    with pytest.raises(InputError, match="would overwrite"):
        next(track_faces(home / "visit.mkv", model, video_out=home / "visit.mkv"))


def test_the_annotated_video_keeps_a_variable_rate(model, tmp_path):
    times = [0, 0.04, 0.3, 0.32, 1]
    with facebench.write_video(tmp_path / "in.mp4") as append:
        for frame, time in zip(frames_of(0, 0, 5), times, strict=True):
            append(frame, time)
    list(track_faces(tmp_path / "in.mp4", model, video_out=tmp_path / "out.mkv"))
    with av.open(str(tmp_path / "out.mkv")) as video:
        assert [frame.time for frame in video.decode(video=0)] == pytest.approx(times)


def test_no_foreign_file_is_replaced(home, model, gallery, tmp_path):
    mine = tmp_path / "mine.mp4"
    mine.write_text("my thesis")
    for attempt in (
        # The protocol would be refused too, so the file is checked before any training.
        lambda: command("train", "--out", mine, "--protocol", "orl"),
        lambda: next(track_faces(home / "visit.mkv", model, video_out=mine)),
        lambda: model.save(mine),
        lambda: gallery.save(mine),
        lambda: model.save(home / "gallery"),
        lambda: gallery.save(home / "model"),
    ):
        with pytest.raises(InputError, match="exists, and isn't a"):
            attempt()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["my thesis"]


def test_a_model_and_a_gallery_replace_their_own_kind(model, gallery, tmp_path):
    replace(model, generated=True).save(tmp_path / "model")
    model.save(tmp_path / "model")
    assert not VideoModel.load(tmp_path / "model").generated
    replace(gallery, model_digest="another").save(tmp_path / "gallery")
    gallery.save(tmp_path / "gallery")
    assert Gallery.load(tmp_path / "gallery", model).people == gallery.people


def test_enrolments_at_once_lose_nobody(home, model, tmp_path):
    files = [home / "head2/0.png", home / "model", tmp_path / "gallery"]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", SLOW_ENROLMENT, name, *files],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                )
            )
            for name in "abc"
        ]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.write(b"\n")
    assert sorted(Gallery.load(tmp_path / "gallery", model).people) == ["a", "b", "c"]
    assert list(tmp_path.glob(".*")) == []


def test_damaged_models_are_refused(home, tmp_path):
    (tmp_path / "cut").write_bytes((home / "model").read_bytes()[:-1000])
    header, arrays = read_archive(home / "model", "video model", 1)
    write_archive(
        tmp_path / "changed", "video model", 1, header, arrays | {"strangers": np.ones(3)}
    )
    write_archive(tmp_path / "bare", "video model", 1, header, {})
    for name in ("cut", "changed", "bare"):
        with pytest.raises(InputError, match="damaged"):
            VideoModel.load(tmp_path / name)
    with pytest.raises(InputError, match="gallery, not a facebench video model"):
        VideoModel.load(home / "gallery")


def test_a_gallery_belongs_to_one_model(home, model):
    moments = model.recogniser.impostor_moments + 1
    other = replace(model, recogniser=replace(model.recogniser, impostor_moments=moments))
    with pytest.raises(InputError, match="another model"):
        Gallery.load(home / "gallery", other)
    retuned = VideoModel.load(home / "model", {"kalman.patience": 3})
    assert retuned.finder.tracker.patience == 3
    assert Gallery.load(home / "gallery", retuned).people == ["head1", "tête 2"]


@pytest.mark.parametrize(
    ("name", "sources", "message"),
    [
        ("head3", ["blank.png"], "No face of head3"),
        ("head3", ["pair.png"], "No face of head3"),
        ("head3", ["face.png", "missing.mp4"], "missing.mp4"),
        ("Unknown", ["face.png"], "can't be a person's name"),
    ],
)
def test_a_failed_enrolment_changes_nothing(home, model, tmp_path, name, sources, message):
    face = frames_of(0, 0, 1)[0]
    for stem, frame in {"face": face, "blank": face * 0, "pair": np.hstack([face, face])}.items():
        Image.fromarray(frame).save(tmp_path / f"{stem}.png")
    before = (home / "gallery").read_bytes()
    with pytest.raises(InputError, match=message):
        enroll(name, [tmp_path / source for source in sources], model, home / "gallery")
    assert (home / "gallery").read_bytes() == before


@pytest.fixture
def tint(tmp_path):
    """A registry with an embedding that learns nothing, and an untrained recogniser of it."""
    (tmp_path / "tint.py").write_text(EMBEDDING, encoding="utf-8")
    parts = facebench.registry([tmp_path / "tint.py"])
    return parts, Recogniser.from_chain("tint+trajectory", parts)


def test_an_embedding_chooses_its_own_crop_and_templates(tint):
    frame = np.zeros((*SHAPE, 3), np.uint8)
    frame[40:60, 40:60] = (200, 100, 50)
    box = facebench.Box(20, 20, 60, 60)
    faces = [(frame, facebench.Detection(box, 1, yaw, 0)) for yaw in (-60, 0, 60)]
    assert tint[1].templates("a", faces).features.tolist() == [[200, 100, 50]]
    frame[20:40, 20:40] = (10, 20, 30)
    aligned = Recogniser.from_chain("corner-tint+trajectory", tint[0])
    assert aligned.templates("a", faces).features.tolist() == [[10, 20, 30]]


def test_an_embedding_names_faces_without_training(tint, home, model, tmp_path):
    parts, recogniser = tint
    replace(model, recogniser=recogniser.trained([], model.finder.detector)).save(tmp_path / "m")
    loaded = VideoModel.load(tmp_path / "m", registry=parts)
    enroll("head1", [home / "head1.mp4"], loaded, tmp_path / "g", frames=8)
    gallery = enroll("head2", [home / "head2/0.png"], loaded, tmp_path / "g")
    rows = track_faces(frames_of(0, 0, 8), loaded, gallery, false_accept=1)
    assert commonest(row.identity for row in rows) == "head1"
    with pytest.raises(InputError, match="can't reject strangers"):
        next(track_faces(frames_of(0, 0, 1), loaded, gallery))
    with pytest.raises(InputError, match="needs the representation 'tint'"):
        VideoModel.load(tmp_path / "m")


def test_an_embedding_gets_a_threshold_from_marked_faces(tint, model):
    marked = [
        facebench.Scene(as_jpeg(shot.frame), (shot.box,), people=(str(head),))
        for head in range(6)
        for shot in facebench.render_clip(head, 0, 2, SHAPE)
    ]
    ((mean, by_pair, by_pose),) = tint[1].trained(marked, model.finder.detector).impostor_moments
    assert mean < 0
    assert by_pair > by_pose > 0


def test_the_cropper_keeps_the_main_track(home):
    cropper = FaceCropper.of(home / "model")
    crops = cropper(frames_of(1, 1, 4) + frames_of(0, 0, 12))
    assert np.shape(crops) == (12, 96, 96)
    assert cropper([np.zeros((*SHAPE, 3), np.uint8)]) == []
    with pytest.raises(InputError, match="must be trained"):
        FaceCropper.of("multiview")


def test_a_protocol_without_scenes_cannot_train():
    with pytest.raises(InputError, match=r"orl has no whole pictures.*demo-video"):
        facebench.train_video_model(["orl"])


def test_a_workbook_is_taken_for_a_manifest(tmp_path):
    Image.fromarray(frames_of(0, 0, 1)[0]).save(tmp_path / "face.png")
    row = {"path": "face.png", "label": "a", "x": 9, "y": 9, "width": 50, "height": 50}
    pd.DataFrame([row]).to_excel(tmp_path / "faces.xlsx", index=False)
    with pytest.raises(InputError, match="1 usable face box"):
        facebench.train_video_model(data=tmp_path / "faces.xlsx")


def test_demo_clips_overwrite_nothing(home):
    with pytest.raises(InputError, match="exists"):
        write_demo_clips(home)


@pytest.mark.parametrize("n_views", [1, 20])
def test_the_threshold_gives_the_rate_asked_for(n_views):
    random = np.random.default_rng(0)
    pairs = random.normal(-1, 0.05, (3000, 1)) + random.normal(0, 0.1, (3000, 4))
    moments = np.array([impostor_moments(pairs), impostor_moments(pairs - 1)])
    scores = random.normal(-1, 0.05, (5000, 8)) + random.normal(0, 0.1, (n_views, 5000, 8)).mean(0)
    accepted = scores.max(axis=1) > NormalThreshold(moments, 8, n_views).at(0.1)
    assert accepted.mean() == pytest.approx(0.1, abs=0.025)
