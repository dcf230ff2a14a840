"""Runs the examples in the manual's code blocks, on generated stand-ins for the reader's files.

Each page gets a folder of its own, in which its examples run in order. An example is a `facebench`
or `python FILE` command, or a block of Python. A block whose first line is `# NAME.py` is instead
saved under that name, for the commands to use. facebench-deep's tests run the examples that need
that package.
"""

import re
import runpy
import shlex
import shutil
import traceback
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from typer.testing import CliRunner

import facebench
from facebench.cli.app import add_plugin_commands, app

ROOT = Path(__file__).parents[1]
TUTORIAL = "docs/tutorial.md"
DEEP_PAGE = "plugins/facebench-deep/README.md"
MANUAL_PAGES = sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))
PAGES = ["README.md", *MANUAL_PAGES, DEEP_PAGE]

# The keys of these tables are patterns that are searched for in a command.
NOT_RUN = {
    "import timm": "facebench-deep's test_libraries.py runs it, on real pictures.",
    r"deepface\.model": "It downloads the libraries' weights. test_libraries.py places others.",
    "--scheduler": "It needs a cluster at a fixed port. test_cluster.py runs one at a free port.",
    r"--plugin (edges|colours|manhattan|class_means|one_shot|brightness|rating)\.py": (
        "test_plugin_manual.py runs it, and checks its scores too."
    ),
}
ONLY_PLANNED = {
    r"--protocol (pointing04|qmul|wider|lfw(?!-pairs))": (
        "These protocols need a download, and refuse a stand-in of fewer than thousands of "
        "pictures. So the command gets --dry-run, which checks its options and methods."
    ),
}
ADDED_OPTIONS = {
    # What the reader gets from pip install, which test_install.py tests.
    "compare .*my-method": "--plugin my-method/src/facebench_my_method/parts.py",
    # The rest only save time.
    r"^compare (?!.*--splits)(?=.*--protocol (orl|folder|manifest))": "--splits 2",
    r"^compare (?!.*--protocol)": "--set protocol.size=32",
    r"^compare (?!.*--(setting|train)).*--protocol orl": "--setting train-3",
    "^video train": "--set multiview.rounds=1",
    r"^(compare|fit|check) .*(--plugin|my-method)": "--debug",
}
EARLIER_COMMANDS = {
    # A page may take up a run that it doesn't make.
    "^check RUN": "compare --protocol folder --data PICTURES --plugin mine.py "
    "--method edges+linear+nearest --out RUN",
    "^report runs/paper runs/lfw": "compare --protocol folder --data faces --method ldm+lg+svm "
    "--method fusion --out runs/lfw",
}
STAND_IN_PATHS = {
    # The clips of `video demo` take half a minute to track.
    "clips/head1.mp4": "holiday.mp4",
    "clips/head2.mp4": "ben.mp4",
    "clips/visit.mp4": "concert.mp4",
}
NEEDS_DEEP = (
    r"dlib|onnx|blazeface|facemesh|yunet|mobilefacenet|facebench_deep|people\.gallery|^cluster "
)

_N_PEOPLE, _N_PHOTOS = 12, 4
_FILE_NAME = r"# (\S+\.py)\n"


class Example(NamedTuple):
    program: str
    """Either "facebench" or "python", or "code" for a block of Python."""
    text: str
    """The program's arguments, or the code."""


def _blocks_of(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def files_of(*pages):
    """Give the Python files that these pages tell the reader to save, by name."""
    blocks = [code for page in pages for language, code in _blocks_of(page) if language == "python"]
    matches = [re.fullmatch(f"{_FILE_NAME}(.*)", code, re.S) for code in blocks]
    return dict(match.groups() for match in matches if match)


def example_files():
    """Give the manual's Python files by name: those in its pages, and those that it links to."""
    linked = {path.name: path.read_text("utf-8") for path in ROOT.glob("docs/examples/*.py")}
    return files_of(*PAGES) | linked


def all_examples_of(page):
    for language, block in _blocks_of(page):
        if language == "python" and not re.match(_FILE_NAME, block):
            yield Example("code", block)
        elif language in ("sh", "console", "bash"):
            for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
                program, *arguments = shlex.split(line, comments=True) or [""]
                if Path(program).name == "facebench":
                    yield Example("facebench", shlex.join(arguments))
                elif program == "python" and arguments[0].endswith(".py"):
                    yield Example("python", arguments[0])


def examples_of(page, *, deep):
    """List a page's examples that need facebench-deep, or else the others."""
    return [
        example
        for example in all_examples_of(page)
        if deep == (page == DEEP_PAGE or bool(re.search(NEEDS_DEEP, example.text)))
    ]


def work_in(folder, monkeypatch):
    """Make a folder the reader's home, and save the time of workers and of a run's plots."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("FACEBENCH_DATA", str(folder / "data"))
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(folder))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    # A run's plots take longer than its methods here. `report` still draws them.
    monkeypatch.setattr(facebench.Results, "save_plots", lambda *_, **__: [])


def run(example):
    """Run an example as it stands."""
    if example.program == "code":
        exec(example.text, {"__name__": "__main__"})
    elif example.program == "python":
        runpy.run_path(example.text, run_name="__main__")
    else:
        add_plugin_commands()
        result = CliRunner().invoke(app, example.text, catch_exceptions=False)
        assert result.exit_code == 0, result.output


def failures_of(page, stand_ins, folder, monkeypatch, *, deep):
    """Run a page's examples in a copy of the stand-ins, and describe each one that fails."""
    shutil.copytree(stand_ins, folder)
    work_in(folder, monkeypatch)
    failures = []
    for example in examples_of(page, deep=deep):
        for step in _adapted(example):
            try:
                run(step)
            except Exception:
                failures.append(f"{step.program} {step.text}\n{traceback.format_exc(limit=-3)}")
    return failures


def _matching(table, command):
    return [value for pattern, value in table.items() if re.search(pattern, command)]


def _adapted(example):
    """List what runs in an example's place."""
    if _matching(NOT_RUN, example.text):
        return []
    if example.program != "facebench":
        return [example]
    commands = [*_matching(EARLIER_COMMANDS, example.text), example.text]
    return [Example("facebench", shlex.join(_arguments(command))) for command in commands]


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
    for name, code in example_files().items():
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
    _write_table(folder / "answers.csv", "path,value", zip(paths, people / 3, strict=True))
    _write_table(folder / "clusters.csv", "path,cluster", zip(paths, people // 2, strict=True))
    _write_table(folder / "qualities.csv", "path,quality", zip(paths, people % 5, strict=True))
    vectors = np.eye(_N_PEOPLE)[people] + np.random.default_rng(0).normal(0, 0.2, (len(paths), 1))
    np.savez(folder / "mine.npz", paths=paths, vectors=vectors)
    pairs = list(combinations(range(len(paths)), 2))
    answers = [(paths[a], paths[b], int(people[a] == people[b])) for a, b in pairs]
    _write_table(folder / "pairs.csv", "left,right,same", answers)
    scores = [(paths[a], paths[b], vectors[a] @ vectors[b]) for a, b in pairs]
    _write_table(folder / "vendor.csv", "left,right,score", scores)
    labelled = ((same, score) for (*_, same), (*_, score) in zip(answers, scores, strict=True))
    _write_table(folder / "scores.txt", "", labelled)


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
    marked = [(f"photos/p{person}/0.jpg", *shot(person, 0).box) for person in range(4)]
    _write_table(folder / "marked.csv", "path,x,y,width,height", marked)
    found = [(*row, 0.9) for row in marked]
    _write_table(folder / "vendor-boxes.csv", "path,x,y,width,height,score", found)
    (folder / "wider-results").mkdir()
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
