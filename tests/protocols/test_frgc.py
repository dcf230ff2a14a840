import numpy as np
import pytest
from PIL import Image

from data_trees import encoded, face, nearest_neighbour_accuracy, write
from facebench import InputError
from facebench.base import Request
from facebench_protocols.frgc1 import Frgc1
from facebench_protocols.frgc2 import Frgc2, select
from facebench_protocols.frgc_release import person_of, recordings

EXPERIMENTS = "BEE_DIST/linux/FRGC/FRGC2.0/signature_sets/experiments"
METADATA = "BEE_DIST/linux/FRGC/FRGC2.0/metadata/FRGC_2.0_Metadata.xml"


def stems(counts, start=0):
    return [f"{p + 4200:05}d{start + n}" for p, count in enumerate(counts) for n in range(count)]


def write_list(path, names, suffix="jpg"):
    entries = "".join(
        f'<biometric-signature name="nd1S{stem[:5]}"><presentation name="nd1R{stem}" '
        f'modality="face" file-name="nd1/Fall2003/{stem}.{suffix}"/></biometric-signature>'
        for stem in names
    )
    space = "http://www.bee-biometrics.org/schemas/sigset/0.1"
    write(path, f'<biometric-signature-set xmlns="{space}">{entries}</biometric-signature-set>')


def write_pictures(root, names, eyeless=()):
    """Each face has its own place and size in the frame, so only alignment makes them match."""
    random, marks = np.random.default_rng(0), []
    for stem in names:
        x, y, side = random.integers((0, 0, 24), (24, 24, 40)).tolist()
        frame = Image.new("L", (64, 64))
        frame.paste(Image.fromarray(face(*map(int, stem.split("d")), (side, side))), (x, y))
        write(root / "nd1" / "Fall2003" / f"{stem}.JPG", encoded(np.array(frame), "JPEG"))
        eyes = (
            f'<LeftEyeCenter x="{x + 0.75 * side}" y="{y + 0.3 * side}"/>'
            f'<RightEyeCenter x="{x + 0.25 * side}" y="{y + 0.3 * side}"/>'
        )
        marks.append(
            f'<Recording recording_id="nd1R{stem}">{"" if stem in eyeless else eyes}'
            '<Nose x="1" y="1"/></Recording>'
        )
    write(root / METADATA, f"<CoordinateTruth>{''.join(marks)}</CoordinateTruth>")


@pytest.fixture
def root(tmp_path):
    targets, queries = stems([15, 20, 30, 14]), stems([3, 4, 5, 6], start=100)
    write_list(tmp_path / EXPERIMENTS / "FRGC_Exp_2.0.4_Target.xml", targets)
    write_list(tmp_path / EXPERIMENTS / "FRGC_Exp_2.0.4_Query.xml", queries)
    write_list(tmp_path / EXPERIMENTS / "FRGC_Exp_2.0.3_Query.xml", stems([2], start=200), "abs")
    write_pictures(tmp_path, targets + queries, eyeless=["04201d100"])
    return tmp_path


def test_targets_train_and_all_queries_test(root):
    experiment = Frgc2().load(Request(data=root))
    samples = experiment.samples
    is_query = np.array([int(name.split("d")[-1][:-4]) >= 100 for name in samples.names])
    for setting, count in zip(experiment.settings, (5, 10, 15), strict=True):
        assert len({tuple(split.train) for split in setting.splits}) == 20
        for split in setting.splits:
            assert (
                np.unique(samples.target[split.train], return_counts=True)[1].tolist()
                == [count] * 3
            )
            assert not is_query[split.train].any()
            assert is_query[split.test].sum() == len(split.test) == 12
    assert nearest_neighbour_accuracy(samples, split) >= 11 / 12
    assert experiment.reference is False


def test_faces_are_aligned_upright(root):
    samples = Frgc2().load(Request(data=root)).samples
    assert samples.names[0] == "nd1/Fall2003/04200d0.JPG"
    assert np.corrcoef(samples.data[0].ravel(), face(4200, 0, (64, 64)).ravel())[0, 1] > 0.9


def test_a_picture_without_eyes_is_lost_and_named(root):
    experiment = Frgc2().load(Request(data=root))
    (name,) = experiment.samples.names[experiment.samples.failed_to_acquire]
    assert name.endswith("04201d100.JPG")
    assert name in experiment.notes[-1]


def test_one_split_holds_only_its_own_targets_and_is_the_first_of_twenty(root):
    one, twenty = (Frgc2().load(Request(data=root, splits=splits)) for splits in (1, None))
    assert len(one.samples) == 3 * 15 + 12
    first = [list(e.samples.names[e.settings[0].splits[0].train]) for e in (one, twenty)]
    assert first[0] == first[1]
    assert one.fingerprint == twenty.fingerprint


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("nd1/Fall2003/04200d3.JPG", None, r"04200d3\.jpg is missing"),
        (METADATA, None, r"Metadata\.xml is missing"),
        (METADATA, "<CoordinateTruth><Rec", "can't be read as XML"),
        (METADATA, "<CoordinateTruth/>", "eyes of none"),
        (f"{EXPERIMENTS}/FRGC_Exp_2.0.4_Query.xml", None, r"Query\.xml is missing"),
        (f"{EXPERIMENTS}/FRGC_Exp_2.0.4_Query.xml", "<set/>", "aren't those of Experiment 4"),
    ],
)
def test_a_broken_release_is_refused(root, path, content, cause):
    write(root / path, content) if content else (root / path).unlink()
    with pytest.raises(InputError, match=cause):
        Frgc2().load(Request(data=root))


def test_the_real_lists_give_the_papers_selection(real_data):
    lists = real_data("frgc-lists")
    targets, queries = select(
        *(recordings([lists / f"FRGC_Exp_2.0.4_{role}.xml"]) for role in ("Target", "Query"))
    )
    assert (len(set(map(person_of, targets))), len(targets), len(queries)) == (352, 15_212, 7606)


def test_version_1_takes_its_own_lists_or_else_all(root):
    assert len(Frgc1().load(Request(data=root)).samples) == 97
    write_list(root / "BEE_DIST/FRGC1.0/signature_sets/all.xml", stems([6, 9, 12]))
    experiment = Frgc1().load(Request(data=root))
    assert experiment.samples.data.shape == (27, 32, 32)
    half, four = (setting.splits[0] for setting in experiment.settings)
    assert (len(half.train), len(four.train)) == (13, 12)
    assert nearest_neighbour_accuracy(experiment.samples, four) == 1


def test_the_published_figures_need_the_papers_size(root, monkeypatch):
    protocol = Frgc1()
    assert protocol.load(Request(data=root)).reference is False
    monkeypatch.setattr("facebench_protocols.frgc1._PAPER", (97, 4))
    experiment = protocol.load(Request(data=root))
    assert experiment.reference is None
    assert {f.setting for f in protocol.published()} == {s.name for s in experiment.settings}


@pytest.mark.parametrize(
    "line", ["{}\n", "\r\n {}.JPG \r\n", '"C:\\nd1\\{}.jpg"\n', "nd1/a/{}.jpg\r"]
)
def test_a_users_list_picks_the_pictures(root, line):
    names = stems([5, 6])
    write(root / "mine.txt", "\ufeff" + "".join(map(line.format, reversed(names))))
    samples = Frgc1(pictures=str(root / "mine.txt")).load(Request(data=root)).samples
    assert [name[13:-4] for name in samples.names] == names


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("04200d0\n09999d1\n", "line 2: '09999d1' is in no list"),
        ("pictures\n", "line 1: 'pictures' names no picture"),
        ("04200d0".encode("utf-16"), "not UTF-8"),
        ("\n", "at least two people"),
    ],
)
def test_a_bad_list_is_refused(root, content, cause):
    write(root / "mine.txt", content)
    with pytest.raises(InputError, match=cause):
        Frgc1(pictures=str(root / "mine.txt")).load(Request(data=root))
