"""Runs the commands in the manual's code blocks, on generated stand-ins for the reader's files.

Each page gets a folder of its own, in which its commands run in order. facebench-deep's tests run
those that need that package.
"""

import re
import shlex
import shutil
from itertools import combinations, product
from pathlib import Path

import numpy as np
from PIL import Image
from typer.testing import CliRunner

import facebench
from facebench.cli.app import app

ROOT = Path(__file__).parents[1]
DEEP_PAGE = "plugins/facebench-deep/README.md"
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md")), DEEP_PAGE]

# The keys of these tables are patterns that are searched for in a command.
NOT_RUN = {
    "--scheduler": "It needs a cluster at a fixed port. test_cluster.py runs one at a free port.",
}
ONLY_PLANNED = {
    r"--protocol (pointing04|qmul|lfw(?!-pairs))": (
        "These protocols need a download, and refuse a stand-in of fewer than thousands of "
        "pictures. So the command gets --dry-run, which checks its options and methods."
    ),
}
ADDED_OPTIONS = {
    # What the reader gets from pip install, which test_install.py tests.
    "compare .*my-method": "--plugin my-method/src/facebench_my_method/parts.py",
    # The rest only save time.
    r"^compare (?!.*--(splits|plugin))(?=.*--protocol (orl|folder|manifest))": "--splits 2",
    r"^compare (?!.*--(protocol|plugin))": "--set protocol.size=32",
    r"^compare (?!.*--(setting|train)).*--protocol orl": "--setting train-3",
    r"^compare (?!.*--method).*--train ": "--method hog+rbf+svm",
    "^video train": "--set multiview.rounds=1",
    r"^(compare|fit|predict|check|suspects) ": "--jobs 1",
}
EARLIER_COMMANDS = {
    # A page may take up a run that it doesn't make.
    "^check RUN": "compare --protocol folder --data PICTURES --plugin mine.py "
    "--method edges+linear+nearest --out RUN",
    "^suspects runs/faces": "compare --protocol folder --data faces --out runs/faces",
    "^report runs/orl runs/lfw": "compare --protocol folder --data faces --method hog+rbf+svm "
    "--method fusion --out runs/lfw",
}
STAND_IN_PATHS = {
    "/elsewhere/orl": "data/orl",
    # The clips of `video demo` take half a minute to track.
    "clips/head1.mp4": "holiday.mp4",
    "clips/head2.mp4": "ben.mp4",
    "clips/visit.mp4": "concert.mp4",
}
NEEDS_DEEP = r"dlib|onnx|blazeface|facemesh|people\.gallery"

_N_PEOPLE, _N_PHOTOS = 12, 4


def commands_of(page, *, deep):
    """List a page's facebench commands that need facebench-deep, or else the others."""
    text = (ROOT / page).read_text("utf-8")
    commands = []
    for block in re.findall(r"^ *```(?:sh|console|bash)\n(.*?)^ *```", text, re.M | re.S):
        for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
            words = shlex.split(line, comments=True)
            if words and Path(words[0]).name == "facebench":
                commands.append(shlex.join(words[1:]))
    return [c for c in commands if deep == (page == DEEP_PAGE or bool(re.search(NEEDS_DEEP, c)))]


def failures_of(page, stand_ins, folder, monkeypatch, *, deep):
    """Run a page's commands in a copy of the stand-ins, and describe each one that fails."""
    shutil.copytree(stand_ins, folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("FACEBENCH_DATA", str(folder / "data"))
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(folder))
    # A run's plots take longer than its methods here. `report` still draws them.
    monkeypatch.setattr(facebench.Results, "save_plots", lambda *_, **__: [])
    failures = []
    for command in commands_of(page, deep=deep):
        if _matching(NOT_RUN, command):
            continue
        for step in (*_matching(EARLIER_COMMANDS, command), command):
            result = CliRunner().invoke(app, _arguments(step))
            if result.exit_code:
                failures.append(f"facebench {step}\n{result.exception!r}\n{result.output}")
    return failures


def _matching(table, command):
    return [value for pattern, value in table.items() if re.search(pattern, command)]


def _arguments(command):
    arguments = [STAND_IN_PATHS.get(word, word) for word in shlex.split(command)]
    arguments += " ".join(_matching(ADDED_OPTIONS, command)).split()
    if _matching(ONLY_PLANNED, command):
        arguments.append("--dry-run")
    return arguments


def write_stand_ins(folder):
    """Write every file that a command of the manual reads."""
    _write_examples(folder)
    _write_crops_and_tables(folder)
    _write_photos_and_clips(folder)
    _write_data_sets(folder)
    return folder


def _save(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(path)


def _write_table(path, heading, rows):
    path.write_text("\n".join([heading, *(",".join(map(str, row)) for row in rows)]), "utf-8")


def _crops(people, size):
    poses = np.random.default_rng(0).uniform(-20, 20, (len(people), 2))
    return facebench.render_crops(np.array(people), poses, size)


def _write_examples(folder):
    for page in PAGES:
        text = (ROOT / page).read_text("utf-8")
        for name, code in re.findall(r"```python\n# (\S+\.py)\n(.*?)```", text, re.S):
            (folder / name).write_text(code, "utf-8")
    shutil.copy(folder / "edges.py", folder / "mine.py")


def _write_crops_and_tables(folder):
    people = np.repeat(range(_N_PEOPLE), _N_PHOTOS)
    paths = [f"faces/p{person}/{number}.png" for number, person in enumerate(people)]
    for number, (path, crop) in enumerate(zip(paths, _crops(people, 64), strict=True)):
        _save(crop, folder / path)
        _save(crop, folder / f"utkface/{20 + number}_{number % 2}_{number % 3}_{number}.jpg")
    shutil.copytree(folder / "faces", folder / "PICTURES")
    _write_table(folder / "faces.csv", "path,label", zip(paths, people, strict=True))
    _write_table(folder / "ratings.csv", "path,stars", zip(paths, 1 + people % 5, strict=True))
    vectors = np.eye(_N_PEOPLE)[people] + np.random.default_rng(0).normal(0, 0.2, (len(paths), 1))
    np.savez(folder / "mine.npz", paths=paths, vectors=vectors)
    pairs = list(combinations(range(len(paths)), 2))
    answers = [(paths[a], paths[b], int(people[a] == people[b])) for a, b in pairs]
    _write_table(folder / "pairs.csv", "left,right,same", answers)
    scores = [(paths[a], paths[b], vectors[a] @ vectors[b]) for a, b in pairs]
    _write_table(folder / "vendor.csv", "left,right,score", scores)


def _write_photos_and_clips(folder):
    def shot(person, number):
        box = facebench.Box(40 + 2 * number, 25, 70, 70)
        return facebench.render_shot(person, number, (4 * (number % 4), 0), (128, 160), box)

    def write_clip(name, person, seed):
        with facebench.write_video(folder / name) as append:
            for frame in facebench.render_clip(person, seed, 8, (120, 160)):
                append(frame.frame)

    for person, number in product(range(_N_PEOPLE), range(_N_PHOTOS)):
        _save(shot(person, number).frame, folder / f"photos/p{person}/{number}.jpg")
    for number, name in enumerate(["a.jpg", "b.jpg", "one-more.jpg", "new-photos/1.jpg"], 10):
        _save(shot(0, number).frame, folder / name)
    _write_table(folder / "boxes.csv", "path,x,y,width,height", [("a.jpg", *shot(0, 10).box)])
    _save(shot(_N_PEOPLE, 0).frame, folder / "anna.jpg")
    write_clip("holiday.mp4", _N_PEOPLE, 0)
    write_clip("concert.mp4", _N_PEOPLE, 1)
    write_clip("ben.mp4", _N_PEOPLE + 1, 0)
    for person, number in product(range(3), range(4)):
        write_clip(f"clips/p{person}/{number}.mp4", person, number)


def _write_data_sets(folder):
    """Write ORL at its full size, and 40 pictures in the layout of LFW's View 2."""
    for number, crop in enumerate(_crops(np.arange(400) // 10, 32)):
        _save(crop, folder / f"data/orl/s{number // 10 + 1}/{number % 10 + 1}.pgm")
    shutil.make_archive(folder / "Downloads/att_faces", "zip", folder / "data/orl")
    for number, crop in enumerate(_crops(np.arange(40) // 2, 112)):
        person = f"P_{number // 2}"
        _save(crop, folder / f"data/lfw-112/{person}/{person}_{number % 2 + 1:04}.jpg")
    lines = ["10 2"]
    for a, b in np.arange(20).reshape(10, 2):
        lines += [f"P_{a} 1 2", f"P_{b} 1 2", f"P_{a} 1 P_{b} 1", f"P_{a} 2 P_{b} 2"]
    (folder / "data/lfw-112/pairs.txt").write_text("\n".join(lines), "utf-8")
