"""Near copies, on generated pictures unless a test takes `real_data`."""

import io
import re

import numpy as np
import pytest
from PIL import Image, ImageEnhance
from scipy.ndimage import gaussian_filter

from facebench import InputError
from facebench.base import Decisions, Request
from facebench.datasets.splits import random_splits
from facebench_protocols import Arrays
from facebench_protocols.folder import Folder
from facebench_protocols.manifest import ManifestFile
from facebench_protocols.own import likeness


def photo(seed):
    noise = np.random.default_rng(seed).normal(size=(120, 120))
    scene = gaussian_filter(noise, 2) + 4 * gaussian_filter(noise, 8)
    return Image.fromarray((120 + 35 * scene / scene.std()).clip(0, 255).astype(np.uint8))


def resaved(image, quality=40):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


EDITS = {
    "resaved": resaved,
    "resized": lambda image: resaved(image.resize((70, 70)), 80),
    "shifted": lambda image: image.crop((4, 3, 120, 120)),
    "cropped": lambda image: image.crop((7, 7, 113, 113)),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "tilted": lambda image: image.rotate(2, Image.Resampling.BILINEAR),
}
BURSTS = [each for seed in range(8) for each in (photo(seed), resaved(photo(seed)))]
LABELS = np.repeat(["anna", "ben"], 8)
PAIRS = [[row, row + 1] for row in range(0, 16, 2)]


def arrays(images, labels, **options):
    return Arrays([np.array(image) for image in images], labels, crop="none", **options)


def loaded(protocol, **options):
    return protocol.load(Request(**options))


def sets_in(experiment):
    return list(map(list, experiment.decisions.near_copies))


def finding(experiment, words):
    """Return the names that the run's file of findings lists under a heading with these words."""
    blocks = re.split(r"\n(?! )", experiment.attachments["samples.txt"].decode())
    return next(block for block in blocks if words in block).split("\n  ")[1:]


@pytest.mark.parametrize("size", [16, 64, 96])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_picture_is_a_copy_of_its_original_alone(edit, size):
    images = [each for seed in range(8) for each in (photo(seed), EDITS[edit](photo(seed)))]
    assert sets_in(loaded(arrays(images, LABELS, size=size))) == PAIRS


def test_a_large_set_is_searched_in_blocks(monkeypatch):
    monkeypatch.setattr(likeness, "_BLOCK", 8)
    assert sets_in(loaded(arrays(BURSTS, LABELS))) == PAIRS


def test_a_long_burst_is_one_set():
    first = photo(0)
    burst = [resaved(edit(first), q) for edit in EDITS.values() for q in range(70, 98, 4)]
    images = [*burst, photo(1), photo(2), photo(3)]
    assert sets_in(loaded(arrays(images, ["a"] * 43 + ["b"] * 2))) == [list(range(42))]


def test_flat_pictures_and_a_shared_backdrop_make_no_copies():
    images = [Image.new("L", (120, 120), grey) for grey in range(0, 240, 30)]
    for seed in range(1, 9):
        images.append(photo(0))
        images[-1].paste(photo(seed).resize((40, 40)), (40, 30))
    assert sets_in(loaded(arrays(images, LABELS))) == []


def test_a_chain_of_neighbours_doesnt_swallow_its_class():
    start, end = (np.array(photo(seed)) - 120.0 for seed in (0, 1))
    turn = np.linspace(0, np.pi / 2, 40)[:, None, None]
    frames = (120 + np.cos(turn) * start + np.sin(turn) * end).clip(0, 255).astype(np.uint8)
    protocol = arrays([*frames, photo(2), photo(3)], ["a"] * 40 + ["b"] * 2)
    assert 1 < max(map(len, sets_in(protocol.load_for_training(Request())))) < 30


def test_a_class_of_one_shot_is_still_split_and_is_reported():
    labels = ["anna"] * 2 + ["ben"] * 14
    experiment = loaded(arrays(BURSTS, labels))
    assert sets_in(experiment) == PAIRS[1:]
    assert finding(experiment, "may separate") == ["0 = 1"]
    assert len(random_splits(np.array(labels), 0.5, 5, 0, experiment.settings[0].groups)) == 5


def test_copies_that_leave_no_split_are_parted():
    """Three classes of two pictures, joined in a ring, can't all lie on both sides."""
    experiment = loaded(arrays(BURSTS[:6], list("abbcca")))
    assert sets_in(experiment) == []
    assert len(finding(experiment, "two labels")) == 3


def test_copies_join_the_users_groups():
    groups = np.array([0, 1, 1, 1, 2, 2, 3, 3]) + np.array([[0], [4]])
    joined = loaded(arrays(BURSTS, LABELS, groups=groups.ravel())).settings[0].groups
    assert [np.sum(joined == joined[row]) for row in range(8)] == [4] * 4 + [2] * 4


@pytest.mark.parametrize("edit", [Image.Image.copy, resaved])
def test_one_picture_under_two_labels_is_reported(edit):
    images = [*map(photo, range(15)), edit(photo(0))]
    assert finding(loaded(arrays(images, LABELS)), "two labels") == ["0 (anna) = 15 (ben)"]


def test_copies_across_a_given_split_are_reported():
    split = (["train"] * 5 + ["test"] * 3) * 2
    experiment = loaded(arrays(BURSTS, LABELS, split=split))
    assert finding(experiment, "of a training sample") == ["5 = 4", "13 = 12"]


def test_recorded_copies_are_followed():
    protocol = arrays(BURSTS, LABELS)
    assert sets_in(loaded(protocol, decisions=Decisions(near_copies=((0, 5),)))) == [[0, 5]]
    assert loaded(protocol, decisions=Decisions(near_copies=())).settings[0].groups is None
    with pytest.raises(InputError, match="aren't among the 16 samples"):
        loaded(protocol, decisions=Decisions(near_copies=((0, 16),)))


@pytest.mark.parametrize("source", ["folder", "manifest", "arrays"])
def test_copies_stay_on_one_side_of_splits_and_folds(tmp_path, source):
    lines = ["path,label"]
    for row, (image, label) in enumerate(zip(BURSTS, LABELS, strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        image.save(tmp_path / label / f"{row}.png")
        lines.append(f"{label}/{row}.png,{label}")
    (tmp_path / "list.csv").write_text("\n".join(lines))
    protocol, data = {
        "folder": (Folder(crop="none"), tmp_path),
        "manifest": (ManifestFile(crop="none"), tmp_path / "list.csv"),
        "arrays": (arrays(BURSTS, LABELS), None),
    }[source]
    experiment = protocol.load(Request(data=data))
    assert sets_in(experiment) == PAIRS
    for split in experiment.settings[0].splits:
        assert not set(split.train // 2) & set(split.test // 2)
    for each in (experiment, protocol.load_for_training(Request(data=data))):
        groups = each.settings[0].groups
        assert np.array_equal(groups[::2], groups[1::2])
        assert len(set(groups)) == 8

    plain = protocol.load(Request(data=data, decisions=Decisions(near_copies=()))).settings[0]
    assert np.array_equal(plain.splits[4].test, random_splits(LABELS, 0.5, 5, 0)[4].test)


def test_few_of_orls_photos_count_as_copies(real_data):
    files = sorted(real_data("orl").rglob("*.pgm"))
    labels = np.array([file.parent.name for file in files])
    sets = sets_in(loaded(arrays(map(Image.open, files), labels)))
    assert sum(len(rows) - 1 for rows in sets) <= 8
    assert all(len(set(labels[rows])) == 1 for rows in sets)


def test_a_copy_moves_the_split_of_its_own_class_alone():
    protocol = arrays([resaved(photo(0)), *map(photo, range(15))], LABELS)
    tied = protocol.load(Request()).settings[0].splits
    for split, plain in zip(tied, random_splits(LABELS, 0.5, 5, 0), strict=True):
        assert np.array_equal(split.test[split.test >= 8], plain.test[plain.test >= 8])
