"""Programs that follow the manual of 15ce321 keep working.

The names and examples here come from that manual, and stay when today's manual changes. Only the
inputs and the amounts of work are smaller. test_plugin_manual.py runs the examples of plugins.
"""

import dataclasses
import inspect
import pkgutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

import facebench
from facebench.cli.app import app
from facebench_methods import lie_distances
from facebench_protocols import Arrays

RELEASED = Path(__file__).with_name("released")

NAMES = {
    "facebench": """
        Aligner Augmenter Citation Classifier Context DataSet Degradation Detection Detector
        DistanceKernel Experiment FaceCropper Gram IDENTITY_METRICS InputError Kernel Measure Method
        OnlineClassifier ParameterError Protocol Recipe Representation Results Samples Setting
        Source Split SplitMeasure Table TableRow Task Tracker VideoModel View appearances base check
        compare datasets enroll enroll_people file_digest files_matching find_suspects fingerprint
        fit hookimpl load_model load_run models pipeline read_frames read_pictures registry
        render_clip render_crops render_shot summarize tasks testing track_faces train_video_model
        unenroll write_report write_video""",
    "facebench.base": """
        BlockClassifier Calibrated CustomKind PairMeasure QualityWeighted TemplateMaker""",
    "facebench.datasets": "drawn_settings open_set_setting",
    "facebench.models": "Gallery",
    "facebench.tasks": "Classification MAE Regression Verification",
    "facebench.testing": """
        ContractError check_aligner check_augmenter check_classifier check_degradation
        check_detector check_kernel check_part check_protocol check_recipe check_representation
        check_task check_tracker""",
}
MEMBERS_OF_EVERY_PART = """
    name candidates check fingerprint threaded trained_on weight_files suggested stored_defaults
    in_grid citations export restore"""
KERNEL_MEMBERS = "pairwise fit prepare paired scale gram takes learns gram_parameters definite"
MEMBERS_OF_BASE_CLASSES = {
    "Aligner": "landmarks template",
    "Augmenter": "augment takes colour",
    "Classifier": """
        fit predict try_candidates takes tasks needs_context diagnostics diagnostic_descriptions""",
    "Degradation": "degrade levels unit steady",
    "Detector": """
        detect fit detect_within search learns detect_in_photo detect_in_clip window photo_side""",
    "DistanceKernel": KERNEL_MEMBERS,
    "Kernel": KERNEL_MEMBERS,
    "OnlineClassifier": "follow decision_function",
    "Protocol": "load tables published task kind draws_splits sizes_training",
    "Recipe": "build tasks",
    "Representation": "transform fit steps tuning_steps takes gives learns view",
    "Task": "loss read_target inner_folds record output_rows metrics outputs",
    "Tracker": "track",
}
MEMBERS_OF_OTHER_CLASSES = {
    "Detection": "box confidence keypoints prominence roll",
    "Experiment": "title task samples settings metrics generated picture_folder",
    "FaceCropper": "of crop crop_all",
    "Samples": "target units columns source",
    "Setting": "description groups overlap",
    "Split": "train test",
    "VideoModel": "load save pretrained",
    "base.Calibrated": "impostor_scores",
    "base.QualityWeighted": "quality",
    "base.TemplateMaker": "region normalise pose_cell training_faces",
    "models.Gallery": "load save predict",
}
PARAMETERS = {
    "compare": """
        data task target pattern settings add plugins embeddings scores representations kernels
        classifiers grid set tune tuning train splits seed by degrade jobs scheduler timeout cache
        debug out pin""",
    "check": "plugins jobs",
    "FaceCropper": "keeps_stills",
    "Measure": "name label values",
    "SplitMeasure": "name label unit score",
    "Table": "metrics",
    "VideoModel.pretrained": "finder recogniser",
    "View": "colour template",
    "base.CustomKind": "ndim",
    "write_video": "path rate",
}
DATA_OPTIONS = """
    --protocol --data --task --target --pattern --min-per-class --crop --setting --method --plugin
    --set --tune --seed --jobs --no-cache --debug"""
OPTIONS = {
    "compare": f"""{DATA_OPTIONS}
        --add --by --classifier --contact-sheet --degrade --dry-run --embeddings --format --grid
        --kernel --out --pin --representation --scheduler --scores --splits --timeout --train
        --tuning""",
    "list": "--format --plugin",
    "describe": "--plugin",
    "data": "--format",
    "cache": "",
    "report": "--baseline --by --data --digits --faces --label --metric --out --plugin",
    "suspects": f"{DATA_OPTIONS} --embeddings --format --scheduler --timeout --top",
    "check": "--data --debug --embeddings --jobs --plugin --scores --timeout --update",
    "new-plugin": "--name",
    "fit": f"{DATA_OPTIONS} --false-accept --out --split",
    "predict": "--debug --false-accept --format --gallery --jobs --plugin",
    "verify": "--debug --false-accept --format --jobs --plugin",
    "gallery add": "--debug --finder --frames --model --people --plugin --recogniser --set",
    "gallery remove": "--debug",
    "gallery list": "--debug --format",
    "video demo": "",
    "video train": """
        --data --debug --finder --out --plugin --protocol --recogniser --scenes --seed --set""",
    "video enroll": "--debug --finder --frames --gallery --model --plugin --recogniser --set",
    "video track": """
        --debug --false-accept --finder --format --frames --gallery --gap --model --plugin --rate
        --recogniser --set --summary --video-out""",
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def heads():
    """Six crops each of four generated people: their pictures, labels, and yaws and pitches."""
    people = np.arange(24) // 6
    angles = np.column_stack([np.tile([-10.0, 0, 10], 8), np.zeros(24)])
    return facebench.render_crops(people, angles, 32), people.astype(str), angles


@pytest.fixture
def faces(heads):
    """The same crops, in a folder for each person."""
    pictures, labels, _ = heads
    for number, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        Path("faces", f"subject{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"faces/subject{label}/{number}.png")
    return Path("faces")


def stored_results(run):
    return facebench.Results(facebench.load_run(RELEASED / "version-2" / run))


def members_of(name):
    """List what a class offers, including the attributes that it only declares."""
    found = pkgutil.resolve_name(f"facebench:{name}")
    return set(dir(found)).union(*map(inspect.get_annotations, found.__mro__))


def assert_all_ok(results, metric):
    assert not results.failed
    assert set(results.frame.status) == {"ok"}
    assert metric in set(results.frame.metric)


@pytest.mark.parametrize("module", NAMES)
def test_a_module_has_its_names(module):
    found = pkgutil.resolve_name(module)
    assert [name for name in NAMES[module].split() if not hasattr(found, name)] == []


@pytest.mark.parametrize("name", MEMBERS_OF_BASE_CLASSES)
def test_a_base_class_has_its_members(name):
    shown = {*MEMBERS_OF_BASE_CLASSES[name].split(), *MEMBERS_OF_EVERY_PART.split()}
    assert shown - members_of(name) == set()


@pytest.mark.parametrize("name", MEMBERS_OF_OTHER_CLASSES)
def test_a_class_has_its_members(name):
    assert set(MEMBERS_OF_OTHER_CLASSES[name].split()) - members_of(name) == set()


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_function_takes_its_keywords(name):
    signature = inspect.signature(pkgutil.resolve_name(f"facebench:{name}"))
    signature.bind_partial(**dict.fromkeys(PARAMETERS[name].split()))


@pytest.mark.parametrize("command", OPTIONS)
def test_a_command_has_its_options(command):
    found = typer.main.get_command(app)
    for word in command.split():
        found = found.get_command(None, word)
        assert found is not None
    offered = {name for option in found.params for name in option.opts + option.secondary_opts}
    assert set(OPTIONS[command].split()) - offered == set()


@pytest.mark.slow
def test_names_estimators_and_tuples_are_compared():
    results = facebench.compare(
        "demo",
        {
            "ours": "lbp+linear+svm",
            "plain": LogisticRegression(),
            "mixed": ("hog", LogisticRegression()),
        },
        set={"protocol.task": "identity", "protocol.size": 32},
        splits=1,
        jobs=1,
    )
    assert_all_ok(results, "accuracy")
    assert all(name in str(results) for name in ("ours", "plain", "mixed"))
    accuracy = results.frame.query("metric == 'accuracy'").set_index("method").value
    paired = results.paired("ours", "plain")
    assert paired.difference == pytest.approx(accuracy["ours"] - accuracy["plain"])
    assert paired.low <= paired.difference <= paired.high
    assert 0 <= paired.p <= 1


@pytest.mark.slow
def test_arrays_are_compared(heads):
    pictures, labels, angles = heads
    sessions, sides = np.arange(24) // 2, np.tile(["train", "train", "test"], 8)
    embeddings = np.eye(4)[labels.astype(int)] + np.random.default_rng(0).normal(0, 0.01, (24, 4))
    frame, moods = pd.DataFrame({"age": 20.0 + np.arange(24)}), np.tile(["glad", "sad"], 12)

    def compare(arrays, methods, **options):
        return facebench.compare(arrays, methods, jobs=1, **options)

    results = compare(Arrays(pictures, labels, groups=sessions), "pixels+linear+svm", splits=1)
    assert_all_ok(results, "accuracy")
    results = compare(Arrays(pictures, pose=angles, split=sides), "hog+rbf+svr-pose")
    assert_all_ok(results, "yaw_mae")
    results = compare(Arrays(embeddings, labels), ["linear+svm", "rbf+svm"], splits=1)
    assert list(results.frame.query("metric == 'accuracy'").value) == [1, 1]
    results = compare(Arrays(pictures, columns=frame, target="age"), "trivial", splits=1)
    assert_all_ok(results, "mae")
    results = compare(Arrays(pictures, moods, task="classification"), "trivial", splits=1)
    assert_all_ok(results, "macro_f1")


def test_embeddings_are_read_from_a_file():
    paths = [f"{name}/{number}.jpg" for name in ("anna", "ben") for number in range(4)]
    vectors = np.eye(2, 128).repeat(4, axis=0) + np.random.default_rng(0).normal(0, 0.01, (8, 128))
    np.savez("mine.npz", paths=paths, vectors=vectors)
    results = facebench.compare("folder", "mine", embeddings={"mine": "mine.npz"}, splits=1, jobs=1)
    assert list(results.frame.query("metric == 'accuracy'").value) == [1]


@pytest.mark.slow
def test_a_degradation_of_ones_own_damages_the_test_pictures(faces):
    Path("mask.py").write_text(
        '''
from facebench import Degradation


class Mask(Degradation):
    """Hides the lower part of the face."""

    name = "mask"
    levels = (0.2, 0.35, 0.5)
    unit = "share of the height"

    def degrade(self, picture, random):
        masked = picture.copy()
        masked[round(len(picture) * (1 - self.level)) :] = random.integers(256)
        return masked
''',
        encoding="utf-8",
    )
    results = facebench.compare(
        "folder",
        "pixels+linear+nearest",
        data=faces,
        set={"protocol.crop": "none"},
        plugins=["mask.py"],
        degrade={"mask": [0.5], "blur": [1, 2, 4]},
        splits=1,
        jobs=1,
    )
    assert_all_ok(results, "accuracy")
    assert {"train-0.5 mask=0.5", "train-0.5 blur=2"} < set(results.frame.setting)


def test_a_plugins_hooks_are_called():
    Path("hooks.py").write_text(
        '''
import facebench


@facebench.hookimpl
def facebench_parts():
    class Mine(facebench.Representation):
        """Changes nothing."""

        name = "mine"

        def transform(self, X):
            return X

    return [Mine]


@facebench.hookimpl
def facebench_defaults():
    return {"my-role": "mine"}


@facebench.hookimpl
def facebench_optional_parts():
    return {"absent": "Install my-package."}
''',
        encoding="utf-8",
    )
    registry = facebench.registry(["hooks.py"])
    assert registry.make(facebench.Representation, "mine").name == "mine"
    assert registry.default("my-role") == "mine"
    with pytest.raises(facebench.InputError, match="Install my-package"):
        registry.make(facebench.Representation, "absent")


@pytest.mark.slow
def test_a_protocol_of_ones_own_reads_a_data_set_and_explains_its_terms(faces):
    data_set = facebench.DataSet(
        name="my-faces",
        title="My faces",
        terms="For research.",
        citation=facebench.Citation("The paper to cite.", "@misc{...}"),
        holds=("subject*/*.png",),
    )

    def missed(samples, split, prediction):
        return prediction.predicted != samples.target[split.test]

    class ByCamera(facebench.Protocol):
        """Every other picture trains."""

        name = "by-camera"
        task = "identity"

        def load(self, request):
            paths = facebench.files_matching(data_set.locate(request.data), "subject*/*.png")
            stack = facebench.read_pictures([facebench.Source(path) for path in paths], 64, request)
            people = [path.parent.name for path in paths]
            identity = facebench.fingerprint(stack.digests, people)
            assert identity != facebench.fingerprint(stack.digests, people[::-1])
            names = np.array([path.name for path in paths])
            samples = facebench.Samples(
                stack.pictures, "pictures", names, np.array(people), source=stack.source
            )
            halves = np.arange(24).reshape(12, 2).T
            train, test = np.random.default_rng(request.seed).permutation(halves)
            splits = (facebench.Split(train=train, test=test),)
            return facebench.Experiment(
                title="By camera",
                task="identity",
                samples=samples,
                settings=(facebench.Setting("by-camera", splits, description="Camera 1 trains."),),
                metrics=(
                    *facebench.IDENTITY_METRICS,
                    facebench.Measure(name="missed", label="Missed", values=missed),
                ),
            )

    class Forest(facebench.Classifier):
        """Always names the first class."""

        name = "forest"
        diagnostic_descriptions = {"depth": "The mean depth of the trees."}  # noqa: RUF012

        def fit(self, X, y):
            self.classes_, self.depth_ = np.unique(y), 3.0
            return self

        def predict(self, X):
            return self.classes_[:1].repeat(len(X))

        def diagnostics(self):
            return {"depth": self.depth_}

    methods = {"Forest": ("pixels", "linear", Forest())}
    results = facebench.compare(ByCamera(), methods, data=faces, jobs=1)
    assert list(results.frame.query("metric == 'accuracy'").value) == [0.25]
    assert list(results.frame.query("metric == 'missed'").value) == [0.75]
    facebench.write_report(results, out="report")
    page = Path("report/report.html").read_text(encoding="utf-8")
    assert "Camera 1 trains." in page
    assert "The mean depth of the trees." in page


def test_results_give_their_records_and_print_themselves(capsys):
    results = stored_results("regression-run")
    columns = """
        protocol setting method metric value low high published status spread splits best p_adjusted
        tied tuning generated reference source notes unit subgroup"""
    assert set(columns.split()) <= set(results.frame) & set(dataclasses.asdict(results.records[0]))
    assert results.run is not None
    for format in ("table", "csv", "json", "markdown", "latex"):
        results.print(format)
        assert "hog+linear+ridge" in capsys.readouterr().out
        assert "hog+linear+ridge" in results.render(format)
    methods = ("hog+linear+ridge", "pca+rbf+ridge")
    paired = results.paired(*methods, metric="mae", setting="train-0.5")
    assert paired.difference == pytest.approx(7.0149 - 7.9039, abs=1e-3)


def test_results_give_subgroups_and_predictions():
    results = stored_results("identity-run")
    frame = results.by("site", "side").frame.query("metric == 'accuracy'")
    assert {"site=north", "side=left"} < set(frame.subgroup)
    rows = results.predictions.query("setting == 'train-0.5'")
    means = rows.groupby(["method", "site", "split"]).correct.mean()
    means = means.groupby(["method", "site"]).mean()
    north = frame.query("setting == 'train-0.5' and subgroup == 'site=north'")
    assert list(north.value) == pytest.approx([means[name, "north"] for name in north.method])
    assert results.confusion_matrix("pca+rbf+svm").shape == (12, 12)
    assert results.by_person().shape == (12, 2)


@pytest.mark.slow
def test_results_save_the_plots_that_are_asked_for():
    stored_results("identity-run").save_plots("plots", suffix="svg", only="cmc")
    assert [path.name for path in Path("plots").iterdir()] == ["cmc-train-0-5.svg"]


@pytest.mark.slow
def test_runs_are_summarized_and_their_arrays_are_named_by_their_place(faces):
    methods = ["pixels+linear+nearest", "trivial"]
    options = {"data": faces, "set": {"protocol.crop": "none"}, "splits": 1, "jobs": 1}
    results = facebench.compare("folder", methods, train=3, out="runs/first", **options)
    (faces / "subject0/0.png").unlink()
    options["data"] = faces.rename("other-faces")
    facebench.compare("folder", methods, train=3, out="runs/second", **options)
    summary = facebench.summarize("runs/first", "runs/second")
    assert summary.scores.shape == summary.ranks.shape == (2, 2)
    assert sorted(summary.mean_ranks) == [1, 2]
    assert hasattr(summary, "friedman")

    with np.load("runs/first/arrays.npz") as arrays:
        test = arrays["settings/train-3/splits/0/test"]
        predicted = arrays["rows/train-3/pixels+linear+nearest/outcomes/0/columns/predicted"]
        assert np.mean(predicted == arrays["target"][test]) == results.frame.value[0]


@pytest.mark.slow
def test_suspects_are_found(faces, capsys):
    options = {"set": {"protocol.crop": "none"}, "jobs": 1}
    found = facebench.find_suspects("folder", "pixels+linear+ridge", data=faces, **options)
    assert {"sample", "label", "suggested", "probability"} <= set(found.samples.head())
    assert "overlap" in found.classes
    assert (len(found.methods), len(found.unjudged)) == (1, 0)
    assert all(isinstance(note, str) for note in found.notes)
    found.print("csv")
    assert capsys.readouterr().out.split() == found.render("csv").split()


def test_a_chain_is_a_scikit_learn_pipeline(heads):
    pictures, labels, _ = heads
    chain = facebench.pipeline("pca+rbf+svm")
    assert isinstance(chain, Pipeline)
    assert isinstance(chain.named_steps["rbf"], facebench.Gram)
    search = GridSearchCV(chain, {"rbf__kernel__gamma": [0.5, 1]}, cv=2).fit(pictures, labels)
    assert search.best_score_ > 1 / 4
    assert "pca-2" in facebench.pipeline("pca+pca+rbf+svm").named_steps

    # The released manual's scorer took the second of two columns. This is its upgrade step.
    assert cross_val_score(chain, pictures[:12], labels[:12], scoring="roc_auc", cv=2).mean() > 0.5


def test_lie_distances_are_as_printed():
    models = np.array([[[1.0, 0.0]], [[1.0, 3.0]]])
    np.testing.assert_allclose(lie_distances(models, models), [[0, 3], [3, 0]], atol=1e-6)


def test_a_follower_names_a_track_frame_by_frame(heads):
    patches, names, poses = heads
    context = facebench.Context(poses, np.ones(24), np.arange(24), np.zeros(24, int))
    lda, matcher = facebench.pipeline("lda+trajectory").named_steps.values()
    lda.fit(patches, names)
    matcher.fit(lda.transform(patches), names, context)

    follower = matcher.follow()
    for patch, pose in zip(patches[names == "2"], poses[names == "2"], strict=True):
        scores = follower.update(lda.transform(patch[None])[0], pose, 1.0)
    assert matcher.classes_[scores.argmax()] == "2"


@pytest.mark.slow
def test_a_model_is_fitted_on_photos_and_names_files_and_arrays():
    photos, new = RELEASED / "photos", RELEASED / "new"
    facebench.fit("folder", "hog+linear+svm", data=photos, out="people.model", jobs=1)
    model = facebench.load_model("people.model")
    an_rgb_array = np.asarray(Image.open(new / "head4.jpg").convert("RGB"))
    frame = model.predict([new / "head5.jpg", an_rgb_array], false_accept=1, jobs=1)
    assert list(frame[frame.face == 1].label) == ["head5", "head4"]


@pytest.mark.slow
def test_a_model_is_fitted_for_verification():
    photos = RELEASED / "photos"
    model = facebench.fit("folder", "hog+cosine", data=photos, task="verification", jobs=1)
    verdict = model.verify(photos / "head1/1.jpg", photos / "head1/1.jpg", jobs=1)
    assert (verdict.score, verdict.same, verdict.status) == (pytest.approx(1), True, "ok")


@pytest.mark.slow
def test_a_cropper_crops_pictures_and_frames():
    frame = next(iter(facebench.read_frames(RELEASED / "new/head4.jpg")))
    cropper = facebench.FaceCropper.of("cascade")
    assert cropper.crop(frame) is not None
    assert len(cropper.crop_all(frame)) == 1
    cropper = facebench.FaceCropper.of(str(RELEASED / "video.model"))
    assert len(list(cropper(facebench.read_frames(RELEASED / "visit")))) > 0


def test_a_video_model_is_trained_on_a_list_of_protocols():
    """Training takes long, so this stops at the protocol. test_video.py trains one."""
    with pytest.raises(facebench.InputError, match="no-such-protocol"):
        facebench.train_video_model(["no-such-protocol"])


@pytest.mark.slow
def test_people_are_enrolled_and_named_in_a_video():
    pytest.importorskip("av")
    with facebench.write_video("visit.mp4", 25) as append:
        for number, frame in enumerate(facebench.read_frames(RELEASED / "visit")):
            append(frame, number / 25)
    facebench.VideoModel.load(RELEASED / "video.model").save("demo.model")
    model = facebench.VideoModel.load("demo.model")
    gallery = facebench.enroll("head2", [RELEASED / "enrolment/head2"], model, "python.gallery")
    rows = list(facebench.track_faces("visit.mp4", model, gallery))
    assert [row.time for row in rows] == pytest.approx([(row.frame - 1) / 25 for row in rows])
    assert (rows[0].track, rows[0].identity) == (1, "head2")
    stretch = next(iter(facebench.appearances(rows)))
    assert (stretch.identity, stretch.start) == ("head2", rows[0].time)
    assert stretch.start < stretch.end
