"""What is made for sharing shows no folder of the author's machine."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import facebench as fb
from made_up_runs import identity_run
from toys import PEOPLE, PICTURES, write_plugin

PLUGIN = """
    from pathlib import Path

    class Weighted(fb.Representation):
        name = "weighted"

        def __init__(self, path: str = ""):
            self.path = path

        def transform(self, X):
            return X.reshape(len(X), -1) * float(Path(self.path).read_text())
    """


@pytest.mark.slow
def test_no_shared_file_names_the_authors_folder(tmp_path):
    home = tmp_path / "Secret Author"
    lines = ["path,label,site"]
    for number, (person, picture) in enumerate(zip(PEOPLE, PICTURES, strict=True)):
        (home / person).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(home / person / f"{number}.png")
        lines.append(f"{home / person / f'{number}.png'},{person},{home / 'xy'[number % 2]}")
    (home / "list.csv").write_text("\n".join(lines), encoding="utf-8")
    weights = [home / "a" / "best.txt", home / "b" / "best.txt", home / "gone.txt"]
    for path in weights[:2]:
        path.write_text("1")
    results = fb.compare(
        "manifest",
        "weighted+linear+nearest",
        data=home / "list.csv",
        plugins=write_plugin(home / "mine.py", PLUGIN),
        set={"protocol.crop": "none", "weighted.path": [str(path) for path in weights]},
        by="site",
        splits=2,
        jobs=1,
        pin=home / "pinned.json",
    )
    assert str(weights[2]) in results.failed[0].status

    page = fb.write_report(results, out=tmp_path / "report", faces=True).read_text("utf-8")
    files = [*(tmp_path / "report").glob("*.tex"), home / "pinned.md"]
    texts = [page, results.render("latex"), results.render("markdown"), results._repr_html_()]
    texts += [file.read_text("utf-8") for file in files]
    texts += [base64.b64decode(svg).decode() for svg in re.findall(r"xml;base64,([^\"]+)", page)]
    assert [line for text in texts for line in text.splitlines() if "Secret" in line] == []
    for kept in ("a/best.txt", "b/best.txt", "No such file or directory: &#39;gone.txt", "mine.py"):
        assert kept in page


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("Can't load /home/anna/nets/best.npy, at 3/4.", "Can't load best.npy, at 3/4."),
        ("No such file: '/home/Anna Berg/my nets/best.npy'", "No such file: 'best.npy'"),
        ("/mnt/anna/a.csv differs from /mnt/anna/b.csv.", "a.csv differs from b.csv."),
        (r"Can't load C:\Users\anna\best.npy or \\host\anna\b.npy", "Can't load best.npy or b.npy"),
        (r"No such file: 'C:\\Users\\Anna Berg\\best.npy'", "No such file: 'best.npy'"),
        ("See https://example.org/a/b, and/or photos/anna/1.jpg, at 30 frames /s.", None),
    ],
)
def test_paths_in_a_message_are_cut_and_its_words_stay(note, shown):
    text = fb.Results(replace(identity_run(), notes=(note,))).render("markdown")
    assert (shown or note) in text.splitlines()


def test_samples_that_share_no_folder_lose_theirs_too(tmp_path, monkeypatch):
    monkeypatch.setattr("facebench.report.chapter.plots_of", lambda *_: [])
    run = identity_run()
    names = [f"/{'ab'[row % 2]}/secret/anna/{row}.png" for row in range(len(run.names))]
    results = fb.Results(replace(run, names=np.array(names)))
    page = fb.write_report(results, out=tmp_path / "page.html").read_text("utf-8")
    assert "secret" not in page
    assert re.search(r'"anna/\d+\.png"', page)
