import bz2
import functools
import hashlib
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import facebench
from facebench import ParameterError
from facebench_deep import BlazeFace, Dlib
from facebench_deep.published import RESNET

CONTENT = b"generated weights" * 100


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEBENCH_WEIGHTS", str(tmp_path / "weights"))
    (tmp_path / "weights").mkdir()
    return tmp_path / "weights"


@pytest.fixture
def served(tmp_path, online, monkeypatch):
    """Serve some bytes on loopback, and give the weights that they should be."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def serve(name, content):
            if content is not None:
                (tmp_path / name).write_bytes(content)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            sha256 = hashlib.sha256(CONTENT).hexdigest()
            return replace(RESNET, name="net.dat", url=url, mirrors=(), sha256=sha256)

        yield serve
        server.shutdown()


@pytest.mark.parametrize(("name", "pack"), [("net.dat", bytes), ("net.dat.bz2", bz2.compress)])
def test_a_download_is_unpacked_and_kept(folder, served, tmp_path, name, pack):
    file = served(name, pack(CONTENT))
    assert file.find() is None
    assert file.fetch().read_bytes() == CONTENT
    (tmp_path / name).unlink()
    assert [file.fetch()] == list(folder.iterdir()) == [folder / "net.dat"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("net.dat", CONTENT + b"!", "checksum"),
        ("net.dat.bz2", bz2.compress(b"other"), "checksum"),
        ("net.dat.bz2", bz2.compress(CONTENT)[:-9], "cut short"),
        ("net.dat.bz2", b"<html>", "checksum"),
        ("net.dat", None, "404"),
    ],
    ids=range(5),
)
def test_a_bad_download_leaves_nothing_and_names_the_way_out(folder, served, name, content, cause):
    file = served(name, content)
    with pytest.raises(ParameterError, match=cause) as caught:
        file.fetch()
    assert all(str(word) in str(caught.value) for word in ("net.dat", file.url, folder))
    assert not list(folder.iterdir())


def test_a_mirror_makes_up_for_a_wrong_file(folder, served):
    mirror = served("net.dat.bz2", bz2.compress(CONTENT)).url
    file = replace(served("net.dat", b"<html>"), mirrors=(mirror,))
    assert file.fetch().read_bytes() == CONTENT


def test_a_packed_file_serves_as_it_lies(folder, served):
    (folder / "net.dat.bz2").write_bytes(bz2.compress(CONTENT))
    file = served("absent", None)
    file.fetch().write_bytes(b"a damaged cache")
    assert file.fetch().read_bytes() == CONTENT
    assert list(folder.iterdir()) == [folder / "net.dat.bz2"]


@pytest.mark.parametrize(("name", "pack"), [("net.dat", bytes), ("net.dat.bz2", bz2.compress)])
def test_a_wrong_file_is_refused_and_kept(folder, served, name, pack):
    (folder / name).write_bytes(pack(b"other"))
    with pytest.raises(ParameterError, match=f"{name} can't be used: its SHA-256 checksum"):
        served("net.dat", CONTENT).fetch()
    assert (folder / name).read_bytes() == pack(b"other")


def test_without_weights_the_grid_leaves_the_parts_out(folder):
    axes = {"representations": ["dlib", "pixels"], "kernels": "linear", "classifiers": "nearest"}
    results = facebench.compare("demo", set={"protocol.size": 16}, jobs=1, **axes)
    assert set(results.frame.method) == {"pixels+linear+nearest"}
    with pytest.raises(ParameterError, match=r"resnet_model_v1\.dat is missing.*dlib\.net"):
        facebench.compare("demo", "dlib+linear+nearest", jobs=1)


@pytest.mark.parametrize("part", [BlazeFace, Dlib])
def test_a_missing_engine_names_its_extra(monkeypatch, part):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(ParameterError, match=r"needs ai_edge_litert.*extra `faces`"):
        part().check()


def test_listing_loads_no_engine(folder):
    code = (
        "import atexit, sys\n"
        "from facebench.cli.app import main\n"
        "engines = {'torch', 'transformers', 'huggingface_hub', 'onnx', 'onnxruntime',\n"
        "           'ai_edge_litert'}\n"
        "atexit.register(lambda: print('loaded:', engines & set(sys.modules)))\n"
        "main()"
    )
    out = subprocess.check_output([sys.executable, "-c", code, "list"], text=True)
    assert all(name in out for name in ("blazeface", "dlib", "facemesh", "loaded: set()"))


def test_the_data_command_gives_source_licence_and_training_data(folder):
    out = subprocess.check_output([sys.executable, "-m", "facebench", "data"], text=True)
    assert all(fact in out for fact in (RESNET.name, RESNET.url, "Public domain", "7,485 people"))
