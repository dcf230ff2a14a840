"""Every command and its Python call, on a small input and a larger one, against a floor.

It needs facebench-deep, `cfp` and `wider-200`. No code was tuned for speed on those. A floor is the
import of scikit-learn and, for a job on pictures, the least that a plain loop would do with each:
decoding it, and one pass of each network. Both cores share that work.
"""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import joblib
import numpy as np
import onnxruntime
from PIL import Image

import facebench
from benchmarks import processes
from benchmarks.timing import Ratio, best_times

_SCALES = (1, 10)
_PEOPLE, _EACH, _SCENES, _FRAMES, _VECTORS = 15, 10, 20, 50, 1200
"""The sizes of the small inputs."""


class _Job(NamedTuple):
    command: str
    call: str
    """Python, in which `fb` is facebench."""
    reads: str = ""
    """The pictures behind its floor."""
    name: str = ""


def _comparison(name: str, protocol: str, reads: str = "", **options: str) -> _Job:
    flags = (f"--{option} {value}" for option, value in options.items())
    command = f"compare --protocol {protocol} {' '.join(flags)}".replace("--methods", "--method")
    return _Job(command, f"print(fb.compare({protocol!r}, **{options}))", reads, f"compare, {name}")


_NETWORK = "mobilefacenet"
_JOBS = (
    _Job("list", "fb.registry().names()"),
    _comparison("embeddings", "folder", embeddings="mine=mine.npz"),
    _comparison("all pairs", "folder", embeddings="mine=mine.npz", task="verification"),
    _comparison("clustering", "folder", embeddings="mine=mine.npz", task="clustering"),
    _comparison("quality", "folder", embeddings="mine=mine.npz", task="quality"),
    _comparison("predictions", "manifest", data="labels.csv", predictions="mine=labels.csv"),
    _comparison("scores", "scores", data="scores.txt"),
    _comparison(
        "detection", "manifest", "scenes", data="boxes.csv", task="detection", methods="yunet"
    ),
    _Job(
        f"compare --protocol folder --data faces --method {_NETWORK} --out out",
        f"fb.compare('folder', '{_NETWORK}', data='faces', out='out')",
        "faces",
        "compare, photos",
    ),
    _Job("report run --out out", "fb.write_report('run', out='out')"),
    _Job("check run", "assert all(r.passed for r in fb.check('run'))", "faces"),
    _Job("suspects run", "print(fb.find_suspects(run='run'))", "faces"),
    _Job("fit run --out out", "fb.fit(run='run', out='out')", "faces"),
    _Job("predict naming.model faces", "fb.load_model('naming.model').predict('faces')", "faces"),
    _Job(
        "predict naming.model a.jpg",
        "fb.load_model('naming.model').predict('a.jpg')",
        name="predict, one photo",
    ),
    _Job("verify pairs.model a.jpg b.jpg", "fb.load_model('pairs.model').verify('a.jpg', 'b.jpg')"),
    _Job(
        f"embed faces --method {_NETWORK} --out out.npz",
        f"fb.embed('faces', '{_NETWORK}', out='out.npz')",
        "faces",
    ),
    _Job("cluster faces", "import facebench_tasks; facebench_tasks.cluster('faces')", "faces"),
    _Job("gallery add out --people faces", "fb.enroll_people('faces', 'out')", "faces"),
    _Job(
        "video track clip --gallery people.gallery",
        "list(fb.track_faces('clip', gallery='people.gallery'))",
        "clip",
    ),
)


def measure() -> Iterator[Ratio]:
    """Each job is a process of its own, with an empty cache."""
    for scale in _SCALES:
        with TemporaryDirectory() as folder, chdir(folder):
            _write_inputs(scale)
            floors = {name: _seconds_for_pictures(name) for name in ("faces", "scenes", "clip")}
            imports = min(_cost("-c", "import sklearn.svm").seconds for _ in range(3))
            for job in _JOBS:
                if scale > 1 and ("a.jpg" in job.command or job.command == "list"):
                    continue
                command = _cost("-m", "facebench", *shlex.split(job.command))
                call = _cost("-c", f"import facebench as fb; {job.call}")
                name = f"{job.name or job.command.split()[0]}, {'small' if scale == 1 else 'large'}"
                note = f"{command.gibibytes:.2f} GiB; {call.seconds:.1f} s from Python"
                yield Ratio(name, command.seconds, imports + floors.get(job.reads, 0), "s", note)


def _cost(*arguments: str) -> processes.Cost:
    with TemporaryDirectory() as cache:
        statuses = (0, 1) if "predict" in arguments else (0,)  # 1 is for a photo without a face
        cost = processes.python(*arguments, cache=Path(cache), statuses=statuses)
    for output in Path().glob("out*"):
        (shutil.rmtree if output.is_dir() else os.remove)(output)
    return cost


def _write_inputs(scale: int) -> None:
    data = Path(os.environ["FACEBENCH_DATA"])
    for person in sorted(data.glob("cfp/Data/Images/*/frontal"))[: _PEOPLE * scale]:
        shutil.copytree(person, Path("faces", person.parent.name))
    first, second, *_ = sorted(Path("faces").glob("*/*.jpg"))
    shutil.copy(first, "a.jpg")
    shutil.copy(second, "b.jpg")

    header, *lines = (data / "wider-200/boxes.csv").read_text().splitlines()
    scenes = sorted({line.partition(",")[0] for line in lines})[: _SCENES * scale]
    kept = (f"scenes/{line}" for line in lines if line.partition(",")[0] in scenes)
    Path("boxes.csv").write_text("\n".join([header, *kept]))
    for name in scenes:
        Path("scenes", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(data / "wider-200" / name, Path("scenes", name))
    Path("clip").mkdir()
    with Image.open(first) as face:
        for number in range(_FRAMES * scale):
            frame = Image.new("RGB", (640, 480), "grey")
            frame.paste(face.resize((200, 240)), (200 + abs(number % 100 - 50), 100))
            frame.save(f"clip/{number:04}.jpg")

    random, people = np.random.default_rng(0), np.arange(_VECTORS * scale) // _EACH
    vectors = random.normal(size=(people[-1] + 1, 128))[people]
    vectors += 0.8 * random.normal(size=vectors.shape)
    paths = [f"{person}/{number}.jpg" for number, person in enumerate(people)]
    np.savez("mine.npz", paths=paths, vectors=vectors.astype(np.float32))
    Path("labels.csv").write_text("\n".join(["path,label", *map("{},{}".format, paths, people)]))
    same = random.choice([1, -1], 10 * len(people))
    np.savetxt("scores.txt", np.c_[same, random.normal(same)], fmt=("%d", "%f"))

    facebench.compare("folder", _NETWORK, data="faces", out="run")
    facebench.fit(run="run", out="naming.model")
    facebench.fit("folder", _NETWORK, data="faces", task="verification", out="pairs.model")
    facebench.enroll("anna", first, gallery="people.gallery")


def _seconds_for_pictures(folder: str) -> float:
    """Time a sample of the pictures on one thread, and share the whole among the cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    detector, recogniser = (
        onnxruntime.InferenceSession(Path(os.environ["FACEBENCH_WEIGHTS"], name), options)
        for name in ("yunet_n_dynamic.onnx", "MobileFaceNet.onnx")
    )
    files = sorted(Path(folder).rglob("*.jpg"))

    def loop() -> None:
        for file in files[:_SCENES]:
            with Image.open(file) as picture:
                picture.load()
            sides = (-(-side // 32) * 32 for side in picture.size)
            detector.run(None, {"input": np.zeros((1, 3, *sides), np.float32)})
            if folder != "scenes":
                recogniser.run(None, {"input0": np.zeros((1, 3, 112, 112), np.float32)})

    return best_times(loop, repeats=2)[0] * len(files) / _SCENES / joblib.cpu_count()
