import io
import shutil
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image

import facebench
from data_trees import encoded, encoded_face, face, nearest_neighbour_accuracy, write
from facebench import Box, InputError, render_shot, write_video
from facebench._execution.cache import Cache
from facebench.base import Request
from facebench.datasets.generated.shots import render_background
from facebench.io import decode_picture
from facebench.io.arrays import as_picture
from facebench.preprocessing.crops import crop_picture
from facebench_protocols import Arrays
from facebench_protocols.folder import Folder
from facebench_protocols.manifest import ManifestFile
from facebench_protocols.own import checks, protocol

PEOPLE = ("007", "anna b", "李")
SHOTS = list(product(range(len(PEOPLE)), range(6)))
SHAPE = (40, 32)


@pytest.fixture
def root(tmp_path):
    for person, shot in SHOTS:
        path = tmp_path / "faces" / PEOPLE[person] / f"{shot}.png"
        write(path, encoded_face(person, shot, SHAPE, "PNG"))
    return tmp_path / "faces"


@pytest.fixture
def undecoded(monkeypatch):
    monkeypatch.setattr(protocol, "crop_inventory", lambda *_: pytest.fail("decoded too early"))


def manifest(root, header, cells):
    lines = [f"{PEOPLE[person]}/{shot}.png,{cells(person, shot)}" for person, shot in SHOTS]
    write(root / "list.csv", "\n".join([f"path,{header}", *lines]))
    return root / "list.csv"


def test_a_folder_a_manifest_and_arrays_give_the_same_experiment(root):
    file = manifest(root, "label", lambda person, shot: PEOPLE[person])
    arrays = Arrays([face(*shot, SHAPE) for shot in SHOTS], [PEOPLE[p] for p, _ in SHOTS])
    first = Folder().load(Request(data=root))
    assert nearest_neighbour_accuracy(first.samples, first.settings[0].splits[0]) == 1
    for other in (ManifestFile().load(Request(data=file)), arrays.load(Request())):
        assert np.array_equal(other.samples.data, first.samples.data)
        assert np.array_equal(other.samples.target, first.samples.target)
        assert np.array_equal(other.settings[0].splits[4].test, first.settings[0].splits[4].test)


def test_formats_names_and_stray_files_change_nothing(root, caplog):
    caplog.set_level("DEBUG", "facebench")
    before = Folder().load(Request(data=root)).samples
    for shot, (kind, suffix) in enumerate([("BMP", ".BMP"), ("TIFF", ""), ("PPM", " é.pgm")]):
        (root / "007" / f"{shot}.png").unlink()
        write(root / "007" / f"{shot}{suffix}", encoded_face(0, shot, SHAPE, kind))
    strays = [".DS_Store", "007/._3.png", "007/Thumbs.db", "007/README", "logs/run.log"]
    for name in [*strays, "__MACOSX/007/1.png"]:
        write(root / name, "Pictures of people")
    assert np.array_equal(Folder().load(Request(data=root)).samples.data, before.data)
    (line,) = [message for message in caplog.messages if "Skipped" in message]
    assert all(name in line for name in strays)


def test_all_damaged_pictures_are_listed_at_once(root):
    write(root / "007" / "1.png", encoded_face(0, 1, SHAPE, "PNG")[:200])
    write(root / "李" / "phone", b"\0\0\0\x18ftypheic" + bytes(40))
    with pytest.raises(InputError, match=r"(?s)2 of 19.*1\.png.*damaged.*phone.*HEIC"):
        Folder().load(Request(data=root))


def test_identical_pictures_stay_on_one_side(root):
    write(root / "007" / "copy.bmp", encoded_face(0, 0, SHAPE, "BMP"))
    experiment = Folder().load(Request(data=root, splits=20))
    twins = np.flatnonzero(np.isin(experiment.samples.names, ["007/0.png", "007/copy.bmp"]))
    assert {np.isin(twins, split.train).sum() for split in experiment.settings[0].splits} == {0, 2}


def test_small_classes_are_refused_or_left_out(root, caplog, request):
    write(root / "solo" / "1.png", encoded_face(9, 0, SHAPE, "PNG"))
    assert len(Folder(min_per_class=2).load(Request(data=root)).samples) == 18
    assert "solo (1)" in caplog.text
    request.getfixturevalue("undecoded")
    with pytest.raises(InputError, match=r"solo has 1.*--min-per-class 4"):
        Folder().load(Request(data=root, train=(3,)))
    with pytest.raises(InputError, match="leaves 0 of the 4 classes"):
        Folder(min_per_class=7).load(Request(data=root))


@pytest.mark.usefixtures("undecoded")
def test_a_job_too_large_is_refused_before_decoding(root, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**5))
    with pytest.raises(InputError, match="9 training and 9 test samples need"):
        Folder().load(Request(data=root))
    monkeypatch.setattr(checks, "MAX_SAMPLES", 10)
    with pytest.raises(InputError, match="past the limit of 10"):
        Folder().load(Request(data=root))


@pytest.mark.usefixtures("undecoded")
def test_a_wrong_layout_is_named(root):
    def refused(path, message):
        with pytest.raises(InputError, match=message):
            Folder().load(Request(data=path))

    refused(None, "needs --data")
    refused(root / "007", "6 pictures are outside any sub-folder")
    refused(root.parent, "one class")
    for side in ("train", "test"):
        shutil.copytree(root, root.parent / "split" / side)
    refused(root.parent / "split", "sides of a split")
    write(root / "007" / "holiday" / "1.png", encoded_face(0, 7, SHAPE, "PNG"))
    refused(root, "protocol.read=pictures")
    assert len(Folder(read="pictures").inventory(Request(data=root)).items) == 19


def test_fitting_takes_every_sample_even_of_a_class_of_one(root):
    write(root / "solo" / "1.png", encoded_face(9, 0, SHAPE, "PNG"))
    (setting,) = Folder().load_for_training(Request(data=root)).settings
    assert [len(split.train) for split in setting.splits] == [19]


def test_groups_never_span_a_drawn_split(root):
    file = manifest(root, "label,group", lambda person, shot: f"{person},day{shot // 2}")
    (setting,) = ManifestFile().load(Request(data=file, train=(4,), splits=8)).settings
    days = np.array([shot // 2 for _, shot in SHOTS])
    assert all(not set(days[split.train]) & set(days[split.test]) for split in setting.splits)


def test_a_given_split_is_kept_and_its_leaks_are_reported(root):
    shutil.copy(root / "007" / "0.png", root / "007" / "5.png")
    file = manifest(
        root, "label,split,group", lambda p, s: f"{p},{'train' if s < 4 and p < 2 else 'test'},{s}"
    )
    experiment = ManifestFile().load(Request(data=file))
    assert experiment.settings[0].splits[0].train.tolist() == [0, 1, 2, 3, 6, 7, 8, 9]
    assert "007/5.png = 007/0.png" in experiment.attachments["samples.txt"].decode()
    notes = "\n".join(experiment.notes)
    assert all(word in notes for word in ("identical", "Groups on both", "no training sample"))


@pytest.mark.parametrize(("step", "metrics"), [(0, 4), (0.37, 2)])
def test_only_pose_on_a_grid_has_an_accuracy(root, step, metrics):
    file = manifest(root, "yaw,pitch", lambda person, shot: f"{15 * shot + step * person},0")
    experiment = ManifestFile().load(Request(data=file))
    assert (experiment.task, len(experiment.metrics)) == ("pose", metrics)


@pytest.mark.slow
def test_a_manifest_gives_boxes_to_crops_and_to_scenes(root):
    file = manifest(root, "label,x,y,width,height", lambda person, shot: f"{person},4,8,16,16")
    write(file, file.read_text(encoding="utf-8") + "\n007/0.png,1,0,0,16,16")
    samples = ManifestFile(size=16).load(Request(data=file)).samples
    assert np.array_equal(samples.data[0], face(0, 0, SHAPE)[8:24, 4:20])
    scenes = ManifestFile().scenes(Request(data=file))
    assert len(scenes) == 18
    assert (scenes[0].people, scenes[0].boxes[1]) == (("0", "1"), Box(0, 0, 16, 16))


def test_a_photo_without_a_face_is_named_and_counts_as_an_error(tmp_path):
    for person, shot in product((1, 2), range(4)):
        frame = render_shot(person, shot, (0, 0), (120, 160), Box(55, 35, 52, 52)).frame
        write(tmp_path / "photos" / f"p{person}" / f"{shot}.png", encoded(frame, "PNG"))
    write(tmp_path / "photos/p1/3.png", encoded(render_background(0, (120, 160)), "PNG"))
    results = facebench.compare(
        Folder(contact_sheet=True),
        "lbp+linear+nearest",
        data=tmp_path / "photos",
        jobs=1,
        out=tmp_path / "run",
    )
    assert results.run.facts["cropping"].startswith("Cropped to the face")
    assert "p1/3.png" in (tmp_path / "run" / "samples.txt").read_text(encoding="utf-8")
    assert results.frame.query("metric == 'accuracy'").value.item() < 1
    sheet = Image.open(io.BytesIO((tmp_path / "run" / "contact-sheet.png").read_bytes()))
    assert (193, 18, 31) in {colour for _, colour in sheet.getcolors(10**5)}


def save_clip(path, frames):
    if not path.suffix:
        for number, frame in enumerate(frames):
            write(path / f"{number}.png", encoded(frame, "PNG"))
        return
    with write_video(path) as append:
        for frame in frames:
            append(as_picture(frame, colour=True))


def test_clips_are_videos_or_folders_of_frames(tmp_path):
    for person, name in product(range(2), ("a.mp4", "b", "c.AVI", "d")):
        frames = [face(person, ord(name[0]) + number, SHAPE) for number in range(3)]
        save_clip(tmp_path / str(person) / name, frames)
    experiment = Folder(size=20).load(Request(data=tmp_path))
    assert experiment.samples.kind == "clips"
    assert [clip.shape for clip in experiment.samples.data] == [(3, 20, 20)] * 8
    assert nearest_neighbour_accuracy(experiment.samples, experiment.settings[0].splits[0]) == 1


def test_clips_are_found_at_any_depth_of_a_class(tmp_path, caplog):
    clips = ["a/2023/hall.mp4", "a/2023/yard", "a/2023/yard/later", "b/hall"]
    for name in clips:
        write(tmp_path / (name if name.endswith(".mp4") else f"{name}/1.png"), b"")
    with caplog.at_level("INFO", "facebench"):
        inventory = Folder().inventory(Request(data=tmp_path))
    assert (inventory.names.tolist(), inventory.people.tolist()) == (clips, list("aaab"))
    assert not any(inventory.left_out.values())
    assert "protocol.read=pictures" in caplog.text


def test_raw_clips_are_cropped_by_the_tracker(tmp_path):
    for person, clip in product((1, 2), range(2)):
        boxes = [Box(30 + 40 * clip + 2 * step, 35, 52, 52) for step in range(4)]
        frames = [render_shot(person, clip, (0, 0), (120, 160), box).frame for box in boxes]
        save_clip(tmp_path / str(person) / str(clip), frames)
    crop = Folder(size=32).load(Request(data=tmp_path, cache=Cache.default())).samples.data[-1][-1]
    truth = crop_picture(as_picture(frames[-1]), 32, boxes[-1])
    assert np.corrcoef(crop.ravel(), truth.ravel())[0, 1] > 0.5


def test_the_video_method_names_real_people_from_their_turning_heads(real_data, tmp_path):
    for first in sorted(real_data("qmul").rglob("*_070_000.ras"))[:8]:
        person = first.name.partition("_")[0]
        for tilt in range(70, 120, 10):
            views = [
                first.with_name(f"{person}_{tilt:03}_{yaw:03}.ras") for yaw in range(0, 190, 10)
            ]
            frames = [crop_picture(decode_picture(view)[:-1], 64) for view in views]
            save_clip(tmp_path / person / f"{tilt}.mp4", frames)
    results = facebench.compare(Folder(size=40), "ldm+lg+svm", data=tmp_path, train=3, jobs=1)
    assert results.frame.query("metric == 'accuracy'").value.item() > 0.8


@pytest.mark.parametrize("task", ["identity", "pose"])
def test_vectors_get_a_table_of_their_own(task):
    labels = np.arange(40) % 2
    vectors = pd.DataFrame(np.random.default_rng(0).normal(8 * labels[:, None], size=(40, 3)))
    pose = np.c_[30 * labels, -15 * labels] if task == "pose" else None
    frame = facebench.compare(Arrays(vectors, labels, pose=pose), splits=1, jobs=1).frame
    assert frame.query("metric in ('accuracy', 'yaw_accuracy')").value.tolist() == [1] * 4


def test_arrays_of_any_depth_give_the_same_samples():
    grey = np.array([face(*shot, SHAPE) for shot in SHOTS])
    labels = [person for person, _ in SHOTS]
    clean = Arrays(grey, labels).load(Request()).samples.data
    colour = grey[..., None].repeat(3, axis=-1)
    for pictures in (grey / 255, grey.astype(int), grey * np.uint16(257), colour, grey.tolist()):
        assert np.array_equal(Arrays(pictures, labels).load(Request()).samples.data, clean)
    clips = Arrays(np.stack([colour] * 2, axis=1), labels).load(Request()).samples
    assert np.array_equal([clip[1] for clip in clips.data], clean)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": None}, "needs labels or pose"),
        ({"labels": [0, 1]}, r"labels has the shape \(2,\)"),
        ({"labels": ["a", "a", np.nan, "b"]}, r"labels\[2\] is missing"),
        ({"pose": np.zeros(4)}, r"need \(4, 2\)"),
        ({"split": ["train", "val", "test", "test"]}, "holds 'val'"),
        ({"split": ["train"] * 4}, "0 to test"),
        ({"samples": np.full((4, 3), np.inf)}, "NaN or infinity"),
        ({"samples": np.full((4, 9, 9), -1.0)}, "Picture 0: .* Scale them"),
        ({"samples": ["a.png"] * 4}, "array of numbers"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Arrays(**{"samples": np.eye(4), "labels": list("aabb"), **arguments}).load(Request())
