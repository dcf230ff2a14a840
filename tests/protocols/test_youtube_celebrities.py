import csv
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from data_trees import encoded, encoded_face, face, nearest_neighbour_accuracy, write
from facebench import Box, FaceCropper, InputError, write_video
from facebench.base import Request
from facebench.preprocessing import Crop
from facebench_protocols.youtube_celebrities import YoutubeCelebrities, records, settings

NAMES = ("ann_lee", "bo_de_vries")
CLIPS = list(product(range(2), (1, 2, 3), (1, 2, 3)))


def write_frames(root):
    for shot, (person, video, clip) in enumerate(CLIPS):
        folder = root / f"{person + 1:02}_{NAMES[person]}_{video:02}_{clip:03}"
        for frame in range(2):
            write(folder / f"{frame}.png", encoded_face(person, 2 * shot + frame, (32, 32), "PNG"))
    return Request(data=root)


def test_video_files_load_under_the_archives_names(tmp_path):
    pytest.importorskip("av")
    for shot, (person, video, clip) in enumerate(CLIPS):
        path = tmp_path / "ytcelebrity" / f"{shot:04}_{video:02}_{clip:03}_{NAMES[person]}.avi"
        with write_video(path, 25) as append:
            for _ in range(3):
                append(np.dstack([face(person, shot, (48, 48))] * 3))
    experiment = YoutubeCelebrities(partial=True).load(Request(data=tmp_path))
    samples = experiment.samples
    assert {clip.shape for clip in samples.data} == {(3, 40, 40)}
    assert set(samples.target) == set(NAMES)
    assert nearest_neighbour_accuracy(samples, experiment.settings[1].splits[0]) == 1


def test_folders_of_frames_load_and_a_part_says_so(tmp_path):
    experiment = YoutubeCelebrities(partial=True).load(write_frames(tmp_path))
    assert {clip.shape for clip in experiment.samples.data} == {(2, 40, 40)}
    assert "18 clips of 2 people" in experiment.title
    assert experiment.reference is False
    larger = YoutubeCelebrities(size=48, partial=True).load(Request(data=tmp_path))
    assert larger.fingerprint == experiment.fingerprint


def test_whole_frames_are_cut_to_the_face_and_a_clip_without_one_is_lost(tmp_path, monkeypatch):
    def left_part(self, frames):
        return {index: Crop(frame[:, :40, 0]) for index, frame in enumerate(frames) if frame.any()}

    for shot, (person, video, clip) in enumerate(CLIPS):
        frame = np.pad(face(person, shot, (40, 40)), [(0, 0), (0, 20)]) * (shot != 1)
        folder = tmp_path / f"{shot:04}_{video:02}_{clip:03}_{NAMES[person]}"
        write(folder / "1.png", encoded(frame, "PNG"))
    whole = YoutubeCelebrities(crop="none", partial=True).load(Request(data=tmp_path))
    monkeypatch.setattr(FaceCropper, "crop_clip", left_part)
    cut = YoutubeCelebrities(partial=True).load(Request(data=tmp_path))
    assert np.array_equal(cut.samples.data[0], [face(0, 0, (40, 40))])
    assert np.flatnonzero(cut.samples.failed_to_acquire).tolist() == [1]
    assert "No face was found in 1 " in cut.notes[1]
    assert not whole.samples.data[0][..., -1].any()


def test_only_the_clips_that_are_drawn_are_read(tmp_path):
    request = write_frames(tmp_path)
    for clip in range(4, 40):
        write(tmp_path / f"01_ann_lee_01_{clip:03}/1.png", encoded_face(0, clip, (32, 32), "PNG"))
    experiment = YoutubeCelebrities(partial=True).load(replace(request, splits=1))
    assert len(experiment.samples) <= 27
    listed = records(tmp_path)
    for loaded, drawn in zip(experiment.settings, settings(listed, Request(splits=1)), strict=True):
        names = experiment.samples.names[loaded.splits[0].test].tolist()
        assert names == [listed[index].path.name for index in drawn.splits[0].test]
        assert nearest_neighbour_accuracy(experiment.samples, loaded.splits[0]) == 1


def test_the_detector_may_come_from_a_plugin_file(tmp_path, monkeypatch):
    monkeypatch.setattr(
        FaceCropper, "crop_clip", lambda self, frames: {0: self.crop(next(frames), Box(0, 0, 9, 9))}
    )
    plugin = tmp_path / "mine.py"
    write(plugin, "import facebench\nclass Mine(facebench.Detector):\n    name = 'mine'\n")
    request = replace(write_frames(tmp_path / "clips"), plugins=(str(plugin),))
    experiment = YoutubeCelebrities(crop="mine", partial=True).load(request)
    assert "the main face that mine+" in experiment.facts["crop"]


def test_too_few_clips_are_refused(tmp_path):
    request = write_frames(tmp_path)
    with pytest.raises(InputError, match="18 clips of 2 people, and should have 1,910 of 47"):
        YoutubeCelebrities().load(request)
    (tmp_path / "01_ann_lee_02_001").rename(tmp_path / "aside")
    with pytest.raises(InputError, match=r"these have fewer: ann_lee\."):
        YoutubeCelebrities(partial=True).load(request)


def test_the_folds_on_the_real_names(real_data, tmp_path):
    with (real_data("youtube-celebrities-list") / "celebrity.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            (tmp_path / row["filename"]).touch()
    listed = records(tmp_path)
    assert len(listed) == 1910
    people = np.array([record.path.name[:2] for record in listed])
    videos = np.array([record.path.name.rpartition("_")[0] for record in listed])
    for setting, shares_videos in zip(settings(listed, Request()), (True, False), strict=True):
        assert len({tuple(split.train) for split in setting.splits}) == 5
        for split in setting.splits:
            for side, count in ((split.train, 3), (split.test, 6)):
                assert np.unique(people[side], return_counts=True)[1].tolist() == [count] * 47
            assert len({*split.train, *split.test}) == 47 * 9
            assert bool(set(videos[split.train]) & set(videos[split.test])) == shares_videos
