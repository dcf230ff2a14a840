"""One gallery for photos and video, on toy faces: squares of random colours."""

import csv
import gc
import io
import re
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count, islice, product
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageFilter
from typer.testing import CliRunner

import facebench
from facebench import Box, Detection, InputError, VideoModel, appearances, enroll, track_faces
from facebench._archive import read_archive, write_archive
from facebench.cli.app import app
from facebench.models import FaceTemplates, Gallery, Sighting, TrackIdentifier
from facebench.models.galleries.impostors import GalleryThreshold
from facebench.registry import Registry

RELEASED = Path(__file__).parents[1] / "released"
PARTS = """
import numpy as np
from scipy import ndimage
from facebench import Box, Detection, Detector, ParameterError, Representation, View
from facebench.base import Calibrated

class Squares(Detector):
    "Whatever isn't black."

    name = "squares"
    photo_side = None

    def detect(self, frame):
        places = ndimage.find_objects(ndimage.label(frame.max(axis=2) > 30)[0])
        boxes = [Box(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in places]
        return [Detection(box, 1.0) for box in boxes if box.width > 16]

class Colours(Representation):
    "The colours of 4 x 4 cells."

    name = "colours"
    view = View(4, colour=True)

    def __init__(self, grey: float = 160.0):
        self.grey = grey

    def transform(self, X):
        return X.reshape(len(X), -1) - self.grey

class KnownColours(Colours, Calibrated):
    "The same, with the distances of random directions in 48 dimensions."

    name = "known-colours"
    impostor_scores = {"running-mean": (-1.41, 0.11)}

class Paired:
    "Two parameters that are only valid together."

    def __init__(self, one: int = 0, other: int = 0):
        self.one, self.other, self.grey = one, other, 160

    def check(self):
        if not self.one == self.other > 0:
            raise ParameterError("Set both.")

class PairedSquares(Paired, Squares):
    name = "paired-squares"

class PairedColours(Paired, KnownColours):
    name = "paired-colours"
"""


def scene(*people, look=0):
    """A black picture with a 48-pixel square for each person, which differs with the look."""
    frame = np.zeros((64, 192, 3), np.uint8)
    for place, person in enumerate(people):
        cells = np.random.default_rng(person).uniform(80, 240, (4, 4, 3))
        cells += np.random.default_rng([person, look]).uniform(-15, 15, cells.shape)
        frame[8:56, 8 + 64 * place : 56 + 64 * place] = np.kron(cells, np.ones((12, 12, 1)))
    return frame


def photo(name, *people, look=0):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene(*people, look=look)).save(name)
    return name


def clip(name, frames, times=None):
    with facebench.write_video(name) as append:
        for frame, time in zip(frames, times or [None] * len(frames), strict=True):
            append(frame, time)
    return name


def command(line):
    plugin = [] if line.startswith(("gallery list", "gallery remove")) else ["--plugin", "parts.py"]
    result = CliRunner().invoke(app, [*line.split(), *plugin], catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture(autouse=True)
def parts(tmp_path, monkeypatch):
    """The toy parts, as the defaults whether or not facebench-deep is installed."""
    monkeypatch.chdir(tmp_path)
    Path("parts.py").write_text(PARTS, encoding="utf-8")
    toys = {"photo-detector": "squares", "pretrained-recogniser": "known-colours"}
    default = Registry.default
    monkeypatch.setattr(Registry, "default", lambda self, r: toys.get(r) or default(self, r))
    return facebench.registry(["parts.py"])


@pytest.fixture
def model(parts):
    return VideoModel.pretrained("squares", registry=parts)


@pytest.fixture
def gallery(model):
    enroll("anna", photo("anna.png", 1), model, "g")
    return enroll("ben", photo("ben.png", 2), model, "g")


def test_photos_and_clips_go_into_one_gallery_that_names_both():
    command(f"gallery add g anna {photo('anna.png', 1)}")
    command(f"video enroll ben {clip('ben.mp4', [scene(2)] * 6)} --gallery g")
    photo("all/cleo/1.png", 3), photo("all/cleo/2.png", 3, look=1), photo("all/nobody/1.png")
    command("gallery add g --people all")
    listed = {row["name"]: row["templates"] for row in command("gallery list g --format csv")}
    assert (list(listed), listed["cleo"]) == (["anna", "ben", "cleo"], "2")

    rows = command(f"predict g {photo('new.png', 3, 9, 2, look=2)} --format csv")
    named = {int(row["x"]): row["label"] for row in rows}
    assert named == {8: "cleo", 72: "unknown", 136: "ben"}
    rows = command(f"video track {clip('new.mp4', [scene(1, 9, look=3)] * 9)} --gallery g")
    assert {(float(row["x"]) < 40, row["identity"]) for row in rows} == {
        (True, "anna"),
        (False, "unknown"),
    }

    command("gallery remove g ben")
    assert {row["label"] for row in command("predict g new.png --format csv")} == {
        "cleo",
        "unknown",
    }


def test_each_picture_gets_a_row_whatever_is_wrong_with_it(gallery, model):
    Path("broken.png").write_bytes(b"\x89PNG")
    frame = gallery.predict([photo("wall.png"), "broken.png", scene(1, look=1)], model, jobs=1)
    assert frame.status.tolist()[::2] == ["no face was found", "ok"]
    assert frame.label.isna().tolist() == [True, True, False]
    boxed = gallery.predict([scene(1, 2)], model, boxes=[Box(72, 8, 48, 48)], jobs=1)
    assert boxed.label.tolist() == ["ben"]


@pytest.mark.parametrize(
    ("names", "message"),
    [("ANA", "Did you mean 'anna'"), (["anna", "zoe"], "'zoe' isn't enrolled")],
)
def test_removing_someone_who_isn_t_enrolled_changes_nothing(gallery, names, message):
    before = Path("g").read_bytes()
    with pytest.raises(InputError, match=message):
        facebench.unenroll(names, "g")
    assert Path("g").read_bytes() == before


@pytest.mark.parametrize(
    "name", ["Zoé Li", "zoé  li", "zoé\u00a0li", "\uff5aoé li", "zoé\u200d li"]
)
def test_another_spelling_of_a_name_makes_no_second_person(model, name):
    enroll("zoé li", photo("1.png", 1), model, "g")
    assert enroll(" zoe\u0301 li", photo("2.png", 1, look=1), model, "g").people == ["zoé li"]
    before = Path("g").read_bytes()
    with pytest.raises(InputError, match="write 'zoé li'"):
        enroll(name, "1.png", model, "g")
    with pytest.raises(InputError, match="write 'zoé li'"):
        facebench.enroll_people(Path(photo(f"all/{name}/1.png", 1)).parts[0], "g", model)
    assert Path("g").read_bytes() == before


@pytest.mark.parametrize("name", ["\u0639\u0644\u06cc\u200c\u0631\u0636\u0627", "山田\u3000太郎"])
def test_names_may_hold_the_joiners_and_spaces_of_their_script(model, name):
    enroll(name, photo("1.png", 1), model, "g")
    assert command("predict g 1.png --format csv")[0]["label"] == name
    assert facebench.unenroll(name, "g").people == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a\x1b[2J", "unprintable"),
        ("a\u202eb", "unprintable"),
        ("\u200c", "blank"),
        ("UNKNOWN", "strangers"),
    ],
)
def test_a_name_that_is_refused_says_why(model, name, cause):
    with pytest.raises(InputError, match=cause):
        enroll(name, photo("1.png", 1), model, "g")


def test_a_photo_is_not_taken_for_a_forgotten_name():
    with pytest.raises(InputError, match="then a name"):
        command(f"gallery add g {photo('1.png', 1)} {photo('2.png', 1)}")
    assert not Path("g").exists()


def test_a_removed_person_leaves_no_trace(gallery, model):
    enroll("anna", "anna.png", model, "alone")
    facebench.unenroll("ben", "g")
    left, alone = (vars(Gallery.load(path).templates) for path in ("g", "alone"))
    np.testing.assert_equal(left, alone)


def test_an_emptied_gallery_names_nobody_and_can_be_refilled(gallery, model):
    empty = facebench.unenroll(["anna", "ben"], "g")
    assert empty.predict("anna.png", model, jobs=1).label.tolist() == ["unknown"]
    assert [row.identity for row in track_faces("anna.png", model, "g")] == ["unknown"]
    assert enroll("ben", "ben.png", model, "g").people == ["ben"]


def test_a_photo_that_is_enrolled_again_counts_once(gallery, model):
    again = enroll("anna", ["anna.png", *[photo("more.png", 1, look=1)] * 2], model, "g")
    assert again.templates.people.tolist() == ["anna", "ben", "anna"]


@pytest.mark.parametrize("side", [44, 20])
def test_a_bystander_is_not_enrolled_for_being_clearer(model, monkeypatch, side):
    faces = [Detection(Box(8, 8, 48, 48), 0.6), Detection(Box(72, 8, side, side), 0.95)]
    monkeypatch.setattr(type(model.finder.detector), "detect", lambda self, frame: faces)
    with pytest.raises(InputError, match="No face of anna"):
        enroll("anna", photo("pair.png", 1, 2), model, "g")


def test_a_face_that_the_edge_cuts_does_not_keep_a_portrait_out(model):
    Image.fromarray(scene(1, 2)[:, :104]).save("portrait.png")
    assert labels(enroll("anna", "portrait.png", model, "g"), model, 1, 2) == ["anna", "unknown"]


def with_nearer(name, person, nearer):
    """Write a photo of two people, of whom the second is twice as wide."""
    picture = Image.new("RGB", (192, 128))
    picture.paste(Image.fromarray(scene(person, look=1)[:, :64]))
    picture.paste(Image.fromarray(scene(nearer)[:, :64]).resize((128, 128), 0), (64, 0))
    picture.save(name)
    return name


def labels(gallery, model, *people):
    return gallery.predict([scene(n, look=5) for n in people], model, jobs=1).label.tolist()


@pytest.mark.parametrize("at_once", [True, False])
def test_of_several_faces_the_one_that_matches_is_enrolled(model, at_once, caplog):
    portrait, others = photo("1.png", 1), [with_nearer("2.png", 1, 2), photo("3.png", 3, 1, look=2)]
    for sources in [[*others, portrait]] if at_once else [portrait, others]:
        gallery = enroll("anna", sources, model, "g")
    assert len(gallery.templates) == 3
    assert labels(gallery, model, 1, 2, 3) == ["anna", "unknown", "unknown"]
    assert not caplog.text


def test_without_a_portrait_the_person_is_the_one_whom_most_photos_show(model, caplog):
    gallery = enroll("anna", [with_nearer("1.png", 1, 2), with_nearer("2.png", 3, 1)], model, "g")
    assert labels(gallery, model, 1, 2, 3) == ["anna", "unknown", "unknown"]
    assert "the largest of several faces is taken" in caplog.text


def test_photos_and_clips_of_someone_else_are_left_out(model, caplog):
    strays = [photo("stray.png", 2), with_nearer("others.png", 2, 3)]
    gallery = enroll("anna", [*strays, photo("1.png", 1), photo("2.png", 1, look=1)], model, "g")
    assert len(gallery.templates) == 2
    assert "matches the others of anna: stray.png and 1 more" in caplog.text
    with pytest.raises(InputError, match="No face of anna"):
        enroll("anna", clip("stray.mp4", [scene(2)] * 6), model, "g")


def test_two_portraits_that_differ_are_reported(gallery, model, caplog):
    assert len(enroll("anna", photo("odd.png", 3), model, "g").templates) == 3
    assert "odd.png is enrolled, but doesn't match" in caplog.text


def test_blurred_photos_and_frames_are_left_out(model, caplog):
    blurred = Image.fromarray(scene(1)).filter(ImageFilter.GaussianBlur(4))
    blurred.save("blurred.png")
    for source in ("blurred.png", clip("blurred.mp4", [np.asarray(blurred)] * 3)):
        with pytest.raises(InputError, match="No face of anna"):
            enroll("anna", source, model, "g")
    assert caplog.text.count("for a blurred face") == 2


@pytest.mark.parametrize("chain", ["known-colours", "colours"])
@pytest.mark.parametrize(("n_doubled", "n_aliases"), [(3, 1), (12, 1), (1, 4)])
def test_aliases_are_reported_and_cost_nobody_else_a_name(
    parts, caplog, chain, n_doubled, n_aliases
):
    for person in range(12 + n_doubled):
        photo(f"all/p{person}/1.png", person)
    expected = set()
    for person, alias in product(range(n_doubled), range(1, n_aliases + 1)):
        photo(f"all/p{person} alias {alias}/1.png", person, look=10 + alias)
        expected.add(f"'p{person}' and 'p{person} alias {alias}'")
    model = VideoModel.pretrained("squares", chain, registry=parts)
    gallery = facebench.enroll_people("all", "g", model)
    assert all(pair in caplog.text for pair in expected)
    assert all(a == b for a, b in re.findall(r"'(p\d+)[^']*' and '(p\d+)", caplog.text))
    others = range(n_doubled, 12 + n_doubled)
    assert labels(gallery, model, *others, 99) == [*(f"p{n}" for n in others), "unknown"]


def test_an_alias_is_reported_only_when_it_is_added(gallery, model, caplog):
    enroll("annie", photo("annie.png", 1, look=1), model, "g")
    enroll("cleo", photo("cleo.png", 3), model, "g")
    assert caplog.text.count("'anna' and 'annie'") == 1


def test_a_clip_of_two_people_does_not_enrol_whoever_is_alone_for_a_moment(model, caplog):
    with pytest.raises(InputError, match="No face of anna"):
        enroll("anna", clip("pair.mp4", [scene(2)] + [scene(2, 1)] * 19), model, "g")
    assert "20 of 20" in caplog.text


def test_photos_that_are_not_read_are_named(model, caplog):
    photo("all/anna/1.png", 1), photo("all/anna/2019/2.png", 1), photo("all/ben.png", 2)
    assert facebench.enroll_people("all", "g", model).people == ["anna"]
    assert "2019" in caplog.text
    assert "ben.png" in caplog.text


def test_a_person_with_an_empty_folder_is_left_out(model, caplog):
    photo("all/anna/1.png", 1), Path("all/ben").mkdir()
    assert facebench.enroll_people("all", "g", model).people == ["anna"]
    assert "ben is not enrolled" in caplog.text
    with pytest.raises(InputError, match="holds no pictures"):
        enroll("ben", "all/ben", model, "g")


def test_two_folders_do_not_spell_one_name_in_two_ways(model):
    photo("all/li wei/1.png", 1), photo("all/Li  Wei/2.png", 1, look=1)
    with pytest.raises(InputError, match="is almost the same"):
        facebench.enroll_people("all", "g", model)
    assert not Path("g").exists()


def test_a_gallery_is_changed_through_a_link(gallery):
    try:
        Path("link").symlink_to("g")
    except OSError:
        pytest.skip("This user can't make links.")
    facebench.unenroll("ben", "link")
    assert Gallery.load("g").people == ["anna"]


def test_additions_and_removals_at_once_lose_nothing(gallery, model):
    with ThreadPoolExecutor(5) as threads:
        jobs = [threads.submit(enroll, name, "anna.png", model, "g") for name in "cdef"]
        jobs.append(threads.submit(facebench.unenroll, "anna", "g"))
    assert all(job.result() for job in jobs)
    assert sorted(Gallery.load("g").people) == ["ben", *"cdef"]


def test_a_clip_that_cuts_away_enrols_whom_it_shows_most(model, caplog):
    frames = [scene(1 if 20 <= number < 90 else 2, look=number) for number in range(100)]
    gallery = enroll("anna", clip("anna.mp4", frames), model, "g")
    assert 8 < len(gallery.templates) <= 32
    assert "don't look like" in caplog.text
    assert gallery.predict([scene(1), scene(2)], model, jobs=1).label.tolist() == [
        "anna",
        "unknown",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--recogniser hog", r"known-colours\+running-mean, not hog\+running-mean"),
        ("--set known-colours.grey=0", r"known-colours.grey=160.0, not 0"),
        (f"--model {RELEASED}/video.model", r"known-colours\+running-mean, not hog\+lda"),
        (f"--model {RELEASED}/identity.model", "a model of `facebench fit`"),
        (f"--model {RELEASED}/video.model --finder squares", "either --model, or --finder"),
        ("--finder multiview", "multiview must be trained"),
        ("--recogniser hog+lda", r"hog\+lda must be trained"),
    ],
)
def test_other_features_are_refused(gallery, options, message):
    before = Path("g").read_bytes()
    for line in ("gallery add g cleo anna.png", "video track anna.png --gallery g"):
        with pytest.raises(InputError, match=message):
            command(f"{line} {options}")
    assert Path("g").read_bytes() == before


@pytest.mark.parametrize(
    ("option", "part"), [("--finder", "paired-squares"), ("--recogniser", "paired-colours")]
)
@pytest.mark.parametrize(
    "line",
    [
        "gallery add g anna anna.png",
        "video enroll anna anna.png --gallery g",
        "video track anna.png",
        "video train --finder squares --recogniser known-colours --out m",
    ],
)
def test_parameters_that_are_only_valid_together_can_be_set(line, option, part):
    photo("anna.png", 1)
    line = f"{line} {option} {part} --set {part}.one=2"
    with pytest.raises(InputError, match="Set both"):
        command(line)
    rows = command(f"{line} --set {part}.other=2")
    assert rows or Path("g").exists() or Path("m").exists()


def test_other_weights_and_missing_parts_are_refused(gallery, model, monkeypatch):
    with pytest.raises(InputError, match="needs the detector 'squares'"):
        gallery.model()
    monkeypatch.setattr(type(model.recogniser.steps[0]), "fingerprint", lambda self: "new")
    with pytest.raises(InputError, match="other weights"):
        gallery.check(model)


def test_a_damaged_gallery_is_refused(gallery):
    header, arrays = read_archive(Path("g"), "gallery", 2)
    for changed in (
        (header, arrays | {"weights": np.ones(1)}),
        (header, {"people": arrays["people"]}),
        (header | {"parts": {"finder": []}}, arrays),
    ):
        write_archive(Path("bad"), "gallery", 2, *changed)
        with pytest.raises(InputError, match="bad is damaged"):
            Gallery.load("bad")


def test_without_pretrained_parts_the_error_says_how_to_get_them(monkeypatch):
    monkeypatch.undo()
    with pytest.raises(InputError, match=r"pip install .*facebench-deep\[faces\]"):
        VideoModel.pretrained(registry=Registry())


@pytest.mark.parametrize("chains", [{"finder": "blazeface+kalman"}, {"recogniser": "dlib"}])
def test_a_pretrained_part_that_is_absent_names_its_package(chains):
    parts = facebench.registry(["parts.py"])
    if "dlib" in parts.names():
        pytest.skip("facebench-deep is installed")
    with pytest.raises(InputError, match=r"isn't installed.*facebench-deep\[faces\]"):
        VideoModel.pretrained(
            **{"finder": "squares", "recogniser": "colours"} | chains, registry=parts
        )


def test_tracking_alone_needs_no_embedding(monkeypatch):
    monkeypatch.undo()
    rows = CliRunner().invoke(
        app, ["video", "track", str(RELEASED / "visit"), "--finder", "cascade"]
    )
    assert rows.stdout.startswith("frame,track,")


def test_parts_that_need_no_data_are_trained_on_none(gallery, parts):
    command("video train --finder squares+kalman --recogniser known-colours --out m")
    assert command("predict m anna.png --gallery g --format csv")[0]["label"] == "anna"
    with pytest.raises(InputError, match="Add --gallery"):
        command("predict m anna.png")


def test_any_embedding_gets_its_threshold_from_enough_people(parts):
    model = VideoModel.pretrained("squares", "colours", registry=parts)
    for person in range(9):
        gallery = enroll(str(person), photo("p.png", person), model, "g")
    with pytest.raises(InputError, match="Enrol 10 people or more"):
        gallery.predict("p.png", model)
    assert gallery.predict([scene(50)], model, false_accept=1).label[0] != "unknown"
    gallery = enroll("9", photo("p.png", 9), model, "g")
    labels = gallery.predict([scene(n, look=1) for n in range(30)], model, jobs=1).label
    assert labels.tolist() == [*"0123456789", *["unknown"] * 20]


def test_a_released_gallery_is_listed_changed_and_used_on_photos():
    shutil.copy(RELEASED / "video.gallery", "g")
    assert [row["name"] for row in command("gallery list g --format csv")] == ["head5", "head2"]
    picture = RELEASED / "enrolment/head2/1.jpg"
    with pytest.raises(InputError, match="Give that model too"):
        command(f"predict g {picture}")
    command("gallery remove g head5")
    model = VideoModel.load(RELEASED / "video.model")
    assert Gallery.load("g").predict(picture, model, jobs=1).label.tolist() == ["head2"]


def test_a_name_outlasts_a_long_profile(gallery, model):
    # The head turns slowly, and its profile is as unlike its front as another person is.
    identifier = TrackIdentifier(model.recogniser, gallery.templates)
    for turn in np.clip(np.arange(-60, 240) / 40, 0, 1):
        frame = np.uint8((1 - turn) * scene(1) + turn * scene(7))
        face = Detection(Box(8, 8, 48, 48), 1, 90 * turn)
        assert identifier.update({1: face}, partial(model.recogniser.describe, frame)) == {
            1: "anna"
        }


@pytest.mark.parametrize(
    ("first", "second", "name"), [(1, 2, "ben"), (1, 9, "unknown"), (9, 1, "anna")]
)
def test_a_track_that_passes_to_another_person_soon_changes_its_name(
    gallery, model, first, second, name
):
    frames = [scene(first if look < 70 else second, look=look) for look in range(90)]
    identifier = TrackIdentifier(model.recogniser, gallery.templates)
    faces, describe = {1: Detection(Box(8, 8, 48, 48), 1)}, model.recogniser.describe
    names = [identifier.update(faces, partial(describe, frame))[1] for frame in frames]
    assert len(set(names[:70])) == 1
    assert set(names[74:]) == {name}


@pytest.mark.parametrize("length", [12, 60])
@pytest.mark.parametrize(
    ("first", "second", "name"), [(1, 2, "ben"), (1, 9, "unknown"), (9, 1, "anna")]
)
def test_no_name_outlasts_a_dissolve(gallery, model, first, second, name, length):
    identifier, names = TrackIdentifier(model.recogniser, gallery.templates), []
    faces = {1: Detection(Box(8, 8, 48, 48), 1)}
    for share in np.clip(np.arange(-100, length + 20) / length, 0, 1):
        frame = np.uint8((1 - share) * scene(first) + share * scene(second))
        names += identifier.update(faces, partial(model.recogniser.describe, frame)).values()
    assert set(names[-16:]) == {name}


@pytest.mark.parametrize(
    ("person", "expected"), [(1, {1: "anna"}), (2, {3: "ben"}), (9, {3: "unknown"})]
)
def test_a_track_that_returns_as_another_person_gets_a_new_number(gallery, model, person, expected):
    identifier = TrackIdentifier(model.recogniser, gallery.templates)
    left, beside, right = (Detection(Box(x, 8, 48, 48), 1) for x in (8, 30, 72))

    def play(person, faces, looks):
        frames = (scene(person, 7, look=look) for look in range(looks))
        return [identifier.update(faces, partial(model.recogniser.describe, f)) for f in frames]

    assert play(1, {1: left, 2: right}, 9)[-1] == {1: "anna", 2: "unknown"}
    play(1, {2: right}, 9)
    assert [names[1] for names in play(person, {1: left, 2: beside}, 3)] == ["unknown"] * 3
    assert play(person, {1: left, 2: right}, 3) == [expected | {2: "unknown"}] * 3


def test_two_strangers_on_one_track_of_the_tracker_get_a_stretch_each(gallery, model):
    class OneTrack(facebench.Tracker):
        def track(self, frames, detector):
            return (dict(enumerate(detector.detect(frame), 1)) for frame in frames)

    model = replace(model, finder=replace(model.finder, tracker=OneTrack()))
    rows = track_faces([scene(8)] * 9 + [scene()] * 9 + [scene(9)] * 9, model, gallery)
    assert [(one.first_frame, one.last_frame) for one in appearances(rows)] == [(1, 9), (19, 27)]


def test_without_a_tracker_faces_that_change_places_keep_their_names(gallery, model):
    frames = [scene(1, 2)] * 4 + [scene(2, 1)] * 2
    names = [row.identity for row in track_faces(frames, model, gallery)]
    assert names == ["anna", "ben"] * 4 + ["ben", "anna"] * 2


def test_two_faces_share_a_name_only_if_they_are_alike(gallery, model, parts):
    def anna_and(share):
        mixed = 160 + 0.5 * (scene(1) - 160.0) + 0.5 * share * (scene(7) - 160.0)
        return np.uint8(np.where(scene(1), mixed, 0))[:, :64]

    anna, stranger = anna_and(0.6), anna_and(-1)
    tracking = VideoModel.pretrained("squares+kalman", registry=parts)
    for faces, rate, expected in [
        ([stranger], 0.05, ["anna"]),
        ([stranger, anna], 0.05, ["unknown", "anna"]),
        ([stranger, anna], 1, ["anna", "anna"]),
        ([anna, anna], 0.05, ["anna", "anna"]),
    ]:
        frame = np.hstack(faces)
        found = gallery.predict([frame], model, false_accept=rate, jobs=1)
        assert found.sort_values("x").label.tolist() == expected
        rows = track_faces([frame] * 4, tracking, gallery, false_accept=rate)
        last = sorted((row.x, row.identity) for row in rows if row.frame == 4)
        assert [name for _, name in last] == expected


def test_rows_have_their_frames_own_times(gallery, model):
    path = clip("in.mp4", [scene(1)] * 5, [0, 0.04, 0.3, 0.32, 2])
    with av.open(path) as video:
        times = [frame.time for frame in video.decode(video=0)]
    assert [row.time for row in track_faces(path, model)] == pytest.approx(times, abs=1e-3)
    assert [row.time for row in track_faces([scene(1)] * 3, model, rate=10)] == [0, 0.1, 0.2]
    with pytest.raises(InputError, match="has its own frame times"):
        next(track_faces(path, model, rate=10))


@pytest.mark.parametrize("rate", [0, 1e-9, float("nan"), float("inf")])
def test_a_rate_that_no_video_can_have_is_refused(model, rate):
    with pytest.raises(InputError, match="--rate is"):
        next(track_faces([scene(1)], model, rate=rate, video_out="out.mp4"))


def test_the_summary_says_who_appears_when(gallery):
    for number, people in enumerate([(1,)] * 3 + [()] * 2 + [(1, 9)] * 3 + [()] * 6 + [(1,)] * 2):
        photo(f"frames/{number}.png", *people)
    rows = command("video track frames --gallery g --rate 5 --summary")
    assert [list(row.values()) for row in rows] == [
        ["anna", "0.0", "1.4", "1.4", "1", "8", "6"],
        ["unknown", "1.0", "1.4", "0.4", "6", "8", "3"],
        ["anna", "2.8", "3.0", "0.2", "15", "16", "2"],
    ]
    assert len(command("video track frames --gallery g --rate 5 --summary --gap 2")) == 2


@pytest.mark.parametrize("seed", range(5))
def test_stretches_are_those_of_a_plain_split_at_the_gaps(seed):
    random = np.random.default_rng(seed)
    times = random.choice([0.1, 0.4, 3], 200, p=[0.6, 0.38, 0.02]).cumsum().round(3)
    shown = {name: np.flatnonzero(random.random(200) < 0.3) for name in "abc"}
    rows = sorted(
        Sighting(frame + 1, ord(name), *[0] * 7, name, times[frame])
        for name, frames in shown.items()
        for frame in frames
    )
    expected = []
    for name, frames in shown.items():
        breaks = (np.diff(times[frames]).round(3) > 1) & (np.diff(frames) > 1)
        runs = np.split(frames, np.flatnonzero(breaks) + 1)
        expected += [(times[run[0]], name, times[run[-1]], len(run)) for run in runs]
    found = [(one.start, one.identity, one.end, one.frames) for one in appearances(rows)]
    assert sorted(found) == sorted(expected)
    assert [one[0] for one in found] == sorted(one[0] for one in found)


def test_a_person_who_never_leaves_holds_no_summary_back():
    def rows():
        for frame in range(1, 20_000):
            yield Sighting(frame, 0, *[0] * 7, "anna", frame)
            yield Sighting(frame, frame, *[0] * 7, "unknown", frame)

    sightings = rows()
    assert next(appearances(sightings)).first_frame == 1
    assert next(sightings).frame < 11_000


def test_memory_does_not_grow_with_the_clip(gallery, model):
    frames = (scene(number // 5 % 2 + 1) if number % 10 < 8 else scene() for number in count())
    rows = appearances(track_faces(frames, model, gallery), gap=0)
    tracemalloc.start()
    try:
        used = []
        for _ in range(3):
            list(islice(rows, 40))
            gc.collect()  # also empties the interpreter's free lists
            used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert used[2] - used[1] < scene().nbytes


def directions(random, count, likeness=0.0):
    """Generated embeddings, whose cosines with each other have the mean `likeness`."""
    vectors = np.sqrt(likeness) + np.sqrt(1 - likeness) * random.normal(size=(count, 48))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def threshold_of(recogniser, vectors, rate=0.05):
    count = len(vectors)
    people = np.arange(count).astype(str)
    templates = FaceTemplates(people, vectors, np.zeros((count, 2)), np.ones(count))
    return GalleryThreshold(recogniser, templates).at(rate)


def share_named(recogniser, draw, n_people, rate=0.05):
    """The share of strangers who pass, in ten galleries that are drawn as they are."""
    shares = []
    for _ in range(10):
        enrolled, strangers = draw(n_people), draw(500)
        best_scores = -np.sqrt(2 - 2 * (strangers @ enrolled.T).max(axis=1))
        shares.append(np.mean(best_scores > threshold_of(recogniser, enrolled, rate)))
    return np.mean(shares)


@pytest.fixture
def recogniser(model, monkeypatch):
    """With the upper tails of `directions`, at a likeness of 0 and of 0.2."""
    scores = {"running-mean": ((-1.41, 0.12), (-1.26, 0.12))}
    monkeypatch.setattr(type(model.recogniser.steps[0]), "impostor_scores", scores)
    return model.recogniser


@pytest.mark.parametrize("likeness", [0, 0.2])
@pytest.mark.parametrize("n_people", [1, 3, 10, 143, 1200])
def test_the_rate_holds_for_any_size_and_for_the_most_alike_people(recogniser, n_people, likeness):
    draw = partial(directions, np.random.default_rng(0), likeness=likeness)
    share = share_named(recogniser, draw, n_people)
    assert share < 0.06
    assert share > 0.01 or (n_people < 143 and not likeness)


@pytest.mark.parametrize("n_people", [10, 50])
def test_the_rate_holds_for_people_who_are_more_alike_than_any_measured(recogniser, n_people):
    draw = partial(directions, np.random.default_rng(0), likeness=0.6)
    assert share_named(recogniser, draw, n_people) < 0.05


@pytest.mark.parametrize("n_people", [10, 40, 400])
def test_the_rate_holds_for_an_embedding_without_statistics(parts, n_people):
    recogniser = VideoModel.pretrained("squares", "colours", registry=parts).recogniser
    assert share_named(recogniser, partial(directions, np.random.default_rng(0)), n_people) < 0.06


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.2])
def test_the_rate_holds_where_a_minority_is_much_more_alike(recogniser, rate):
    def draw(count):
        return np.vstack(
            [directions(random, count // 10, 0.5), directions(random, count * 9 // 10)]
        )

    random = np.random.default_rng(0)
    assert rate / 5 < share_named(recogniser, draw, 600, rate) < 1.25 * rate


@pytest.mark.parametrize(("n_people", "n_aliases"), [(1, 1), (4, 1), (11, 3), (300, 30)])
def test_second_names_hardly_move_the_threshold(recogniser, n_people, n_aliases):
    random = np.random.default_rng(0)
    people, others = directions(random, n_people), directions(random, n_aliases)
    aliases = people[:n_aliases] + 0.3 * others
    plain, moved = (threshold_of(recogniser, np.vstack([people, X])) for X in (others, aliases))
    assert moved < plain + 0.05


def test_a_cut_that_the_tracker_misses_passes_on_no_name(gallery, model):
    identifier, names = TrackIdentifier(model.recogniser, gallery.templates), []
    for person, eyes in [(1, ((22, 24), (42, 24)))] * 9 + [(9, ((22, 20), (42, 30)))] * 4:
        face = Detection(Box(8, 8, 48, 48), 1, keypoints=eyes)
        names += identifier.update(
            {1: face}, partial(model.recogniser.describe, scene(person))
        ).values()
    assert names == ["anna"] * 9 + ["unknown"] * 4
