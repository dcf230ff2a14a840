import shutil
from itertools import product

import numpy as np
import pytest
from PIL import Image

import facebench
from facebench import InputError
from facebench.base import Request
from facebench_protocols.cfp import Cfp

PEOPLE = range(1, 21)
NAMES = {
    view: [f"Data/Images/{person:03}/{view}/{n:02}.jpg" for person in PEOPLE for n in (1, 2)]
    for view in ("frontal", "profile")
}


@pytest.fixture
def copy(tmp_path):
    """The maker's layout, with two generated people in each fold, as saved on Windows."""
    root = tmp_path / "cfp-dataset"

    def write(file, lines):
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text("\r\n".join([*lines, "", ""]), encoding="utf-8-sig")

    for view, names in NAMES.items():
        lines = [f"{number} ../{name}" for number, name in enumerate(names, 1)]
        write(f"Protocol/Pair_list_{view[0].upper()}.txt", lines)
        for number, name in enumerate(names):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (20, 24), (6 * number,) * 3).save(root / name)
    for setting, fold in product(("FP", "FF"), range(10)):
        a, b, c, d = range(4 * fold + 1, 4 * fold + 5)
        write(f"Protocol/Split/{setting}/{fold + 1:02}/same.txt", [f"{a},{b}", f"{d},{c}"])
        write(f"Protocol/Split/{setting}/{fold + 1:02}/diff.txt", [f"{a},{d}"])
    return root


def load(root, **options):
    return Cfp(size=16).load(Request(data=root.parent, **options))


def remove_people(root, people):
    for person in people:
        shutil.rmtree(root / f"Data/Images/{person:03}")


def test_the_settings_follow_the_makers_lists(copy):
    experiment = load(copy)
    names = experiment.samples.names
    assert not experiment.notes
    assert [setting.name for setting in experiment.settings] == ["fp", "ff"]
    for setting, view in zip(experiment.settings, ("profile", "frontal"), strict=True):
        assert len(setting.splits) == 10
        pairs = setting.splits[1].test_pairs
        assert names[pairs.left].tolist() == [NAMES["frontal"][row] for row in (4, 7, 4)]
        assert names[pairs.right].tolist() == [NAMES[view][row] for row in (5, 6, 7)]
        assert pairs.same.tolist() == [True, True, False]
        assert len(setting.splits[1].train_pairs) == 27


def test_a_partial_copy_runs_on_its_folds_and_says_so(copy):
    remove_people(copy, set(PEOPLE) - {3, 4, 9, 10, 19, 20})
    experiment = load(copy)
    assert [len(setting.splits) for setting in experiment.settings] == [3, 3]
    assert "3 of its 10 folds" in experiment.title
    assert "folds 2, 5, 10 only" in experiment.notes[0]


def test_vectors_from_elsewhere_need_only_the_lists(copy, tmp_path):
    shutil.rmtree(copy / "Data")
    vectors = np.tile(np.repeat(np.eye(20), 2, axis=0), (2, 1))
    np.savez(tmp_path / "e.npz", paths=NAMES["frontal"] + NAMES["profile"], vectors=vectors)
    frame = facebench.compare("cfp", data=copy, embeddings={"e": tmp_path / "e.npz"}, jobs=1).frame
    assert frame[frame.metric == "auc"].value.tolist() == [1] * len(frame[frame.metric == "auc"])
    assert set(frame.setting) == {"fp", "ff"}


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("Protocol", None, r"Pair_list_F\.txt can't be read: No such file"),
        ("Protocol/Split/FP/07", None, r"FP/07/same\.txt can't be read"),
        ("Protocol/Split/FF/02/diff.txt", "", r"FF/02/diff\.txt is empty"),
        ("Protocol/Split/FF/02/diff.txt", "5,8\n5", r"line 2 of .*FF/02/diff\.txt is damaged"),
        ("Protocol/Split/FP/02/diff.txt", "5,41", "the pair 5,41, whose picture isn't listed"),
        ("Protocol/Pair_list_P.txt", "1 ../Data/Images/../../x.jpg", "line 1 of .* is damaged"),
        ("Data/Images/004/profile", None, r"004/profile/01\.jpg is listed, but missing"),
        ("Data", None, "the pictures of 0 of CFP's 10 folds"),
    ],
)
def test_a_damaged_copy_is_refused_with_the_cause(copy, file, content, cause):
    if content is None:
        shutil.rmtree(copy / file)
    else:
        (copy / file).write_text(content)
    with pytest.raises(InputError, match=f"(?s){cause}.*cfpw.io"):
        load(copy)


def test_the_real_folds_share_no_person(real_data):
    experiment = Cfp().load(Request(data=real_data("cfp"), needs_pictures=False))
    people = experiment.samples.target
    for split in (split for setting in experiment.settings for split in setting.splits):
        pairs = split.test_pairs
        assert (len(pairs), pairs.same.sum()) == (700, 350)
        np.testing.assert_array_equal(people[pairs.left] == people[pairs.right], pairs.same)
        assert not set(people[split.train]) & set(people[split.test])
