import hashlib
import logging
import shutil
import socket
import ssl
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from facebench import Citation, DataSet, InputError
from programs import program

TOY = DataSet(
    name="toy",
    title="Toy faces",
    terms="Only for tests.",
    citation=Citation("The toy paper.", ""),
    holds=("s*/*.pgm",),
)
CONTENT = np.random.default_rng(0).bytes(20_000)


@pytest.fixture(autouse=True)
def _folders(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("FACEBENCH_CACHE", str(tmp_path / "cache"))


def make_set(root):
    (root / "S1").mkdir(parents=True)
    (root / "S1" / "1.PGM").write_bytes(CONTENT)
    return root


def make_archive(tmp_path, kind="gztar"):
    make_set(tmp_path / "original" / "Toy Faces")
    name = shutil.make_archive(str(tmp_path / "mine" / "toy"), kind, tmp_path / "original")
    return tmp_path / name


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def server(monkeypatch):
    """A server on loopback, with a data set at its address. `first` precedes the usual status."""
    state = SimpleNamespace(status=200, first=[], body=b"", promised=0, silence=0, requests=0)
    monkeypatch.setattr(sys.modules["facebench.datasets.download"], "_PAUSE_SECONDS", (0, 0, 0))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.first.pop(0) if state.first else state.status)
            self.send_header("Content-Length", str(len(state.body) + state.promised))
            self.end_headers()
            self.wfile.write(state.body)
            time.sleep(state.silence)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.http = http
        state.data_set = replace(TOY, url=f"http://127.0.0.1:{http.server_port}/toy.tar.gz")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("FACEBENCH_OFFLINE")
        yield state
        http.shutdown()


def test_the_root_is_found_from_itself_from_above_and_in_the_data_folder(tmp_path):
    assert TOY.find() is None
    root = make_set(tmp_path / "data" / "toy" / "inner")
    make_set(tmp_path / "data" / "toy" / "__MACOSX")
    make_set(tmp_path / "data" / "lookalike")
    assert {TOY.locate(path) for path in (root, root.parent, root.parent.parent, None)} == {root}
    assert TOY.find() == root


def test_two_copies_are_not_chosen_between(tmp_path):
    make_set(tmp_path / "data" / "toy" / "a")
    make_set(tmp_path / "data" / "toy" / "b")
    for path in (tmp_path / "data", None):
        with pytest.raises(InputError, match="more than once"):
            TOY.locate(path)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_is_unpacked_once_and_into_the_cache(kind, tmp_path):
    archive = make_archive(tmp_path, kind)
    root = TOY.locate(archive)
    assert root.is_relative_to(tmp_path / "cache")
    assert (root / "S1" / "1.PGM").read_bytes() == CONTENT
    assert list(archive.parent.iterdir()) == [archive]
    (root / "mark").touch()
    assert (TOY.locate(archive) / "mark").exists()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_truncated_archive_leaves_nothing_behind(kind, tmp_path):
    archive = make_archive(tmp_path, kind)
    archive.write_bytes(archive.read_bytes()[:15_000])
    with pytest.raises(InputError, match="Get it again"):
        TOY.locate(archive)
    assert not files_in(tmp_path / "cache")


def test_a_tar_member_may_not_leave_its_folder(tmp_path):
    with tarfile.open(tmp_path / "toy.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../../../outside"))
    with pytest.raises(InputError, match="unsafe"):
        TOY.locate(tmp_path / "toy.tar")
    assert files_in(tmp_path) == [tmp_path / "toy.tar"]


def test_a_zip_member_stays_in_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "toy.zip", "w") as zipped:
        zipped.writestr("../../../s1/1.pgm", CONTENT)
    root = TOY.locate(tmp_path / "toy.zip")
    assert files_in(tmp_path / "cache") == [root / "s1" / "1.pgm"]
    assert root.parent == tmp_path / "cache" / "facebench-unpacked"


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_too_large_for_the_disk_is_refused(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="MB are free"):
        TOY.locate(make_archive(tmp_path, kind))


def test_what_is_not_the_set_is_refused_with_the_cause(tmp_path):
    (tmp_path / "notes.txt").write_text("faces", encoding="utf-8")
    for name, cause in [("gone", "doesn't exist"), ("notes.txt", "zip or tar"), ("", "no files")]:
        with pytest.raises(InputError, match=cause):
            TOY.locate(tmp_path / name)
    with pytest.raises(InputError, match="can't be downloaded") as refusal:
        TOY.locate()
    assert str(tmp_path / "data" / "toy") in str(refusal.value)


def test_a_download_states_its_terms_and_happens_once(server, tmp_path, caplog):
    server.body = make_archive(tmp_path).read_bytes()
    with caplog.at_level(logging.INFO, "facebench"):
        root = server.data_set.locate()
    assert "Only for tests." in caplog.text
    assert "The toy paper." in caplog.text
    assert files_in(tmp_path / "cache") == [root / "S1" / "1.PGM"]
    assert not (tmp_path / "data").exists()
    assert server.data_set.fetch() == server.data_set.find() == root
    assert server.requests == 1


def test_without_a_data_folder_a_download_goes_to_the_platforms(server, tmp_path, monkeypatch):
    monkeypatch.delenv("FACEBENCH_DATA")
    monkeypatch.setattr("platformdirs.user_data_dir", lambda _: tmp_path / "platform")
    server.body = make_archive(tmp_path).read_bytes()
    assert server.data_set.fetch() == tmp_path / "platform" / "toy" / "Toy Faces"


@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [
        ({"status": 404}, "answered 404", 1),
        ({"status": 503}, "answered 503", 3),
        ({"body": b"<html>This domain is for sale</html>"}, "not a whole archive", 1),
        ({"body": CONTENT, "promised": 1000}, "connection broke off", 3),
    ],
)
def test_a_failed_download_says_why_and_where_to_get_it(answer, cause, requests, server, tmp_path):
    vars(server).update(answer)
    with pytest.raises(InputError, match=cause) as refusal:
        server.data_set.fetch()
    assert server.data_set.url in str(refusal.value)
    assert str(tmp_path / "data" / "toy") in str(refusal.value)
    assert not files_in(tmp_path)
    assert server.requests == requests


def test_a_busy_server_is_tried_again(server, tmp_path):
    server.body, server.first = make_archive(tmp_path).read_bytes(), [503, 429]
    assert (server.data_set.fetch() / "S1" / "1.PGM").read_bytes() == CONTENT


def test_a_mirror_makes_up_for_a_dead_address(server, tmp_path):
    server.body, server.first = make_archive(tmp_path).read_bytes(), [404]
    mirrored = replace(server.data_set, mirrors=(f"{server.data_set.url}?mirror",))
    assert (mirrored.fetch() / "S1" / "1.PGM").read_bytes() == CONTENT
    assert server.requests == 2


def test_only_the_archive_with_the_known_checksum_is_taken(server, tmp_path):
    server.body = make_archive(tmp_path).read_bytes()
    with pytest.raises(InputError, match="checksum"):
        replace(server.data_set, sha256="0" * 64).fetch()
    assert not files_in(tmp_path / "cache")
    assert replace(server.data_set, sha256=hashlib.sha256(server.body).hexdigest()).fetch().is_dir()


def test_a_server_that_falls_silent_is_named(server, monkeypatch):
    monkeypatch.setattr(sys.modules["facebench.datasets.download"], "_TIMEOUT_SECONDS", 0.05)
    server.promised, server.silence = 1000, 1
    with pytest.raises(InputError, match="timed out"):
        server.data_set.fetch()


def test_a_failure_of_dns_is_named(server, monkeypatch):
    def unknown_host(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown_host)
    with pytest.raises(InputError, match=r"from 127\.0\.0\.1, DNS"):
        server.data_set.fetch()


def test_a_dead_host_and_a_dead_proxy_are_told_apart(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="refused the connection"):
            replace(TOY, url=f"http://{place}/toy.zip").fetch()
        monkeypatch.delenv("no_proxy")
        monkeypatch.delenv("NO_PROXY", raising=False)
        monkeypatch.setenv("http_proxy", f"http://anna:secret@{place}")
        with pytest.raises(InputError, match="the proxy failed") as refusal:
            server.data_set.fetch()
    assert "secret" not in str(refusal.value)


@pytest.mark.slow
def test_an_untrusted_certificate_is_named_with_the_way_out(server, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.http.socket = context.wrap_socket(server.http.socket, server_side=True)
    server.body = make_archive(tmp_path).read_bytes()
    secure = replace(TOY, url=server.data_set.url.replace("http:", "https:"))
    with pytest.raises(InputError, match=r"certificate isn't trusted.*REQUESTS_CA_BUNDLE"):
        secure.fetch()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    assert secure.fetch().is_dir()


def test_offline_nothing_is_requested(server, monkeypatch):
    monkeypatch.setenv("FACEBENCH_OFFLINE", "1")
    with pytest.raises(InputError, match="FACEBENCH_OFFLINE"):
        server.data_set.fetch()
    assert server.requests == 0


def test_a_data_folder_that_is_missing_is_named(tmp_path, caplog):
    with pytest.raises(InputError):
        TOY.locate()
    assert caplog.messages == [f"FACEBENCH_DATA names {tmp_path / 'data'}, which is not a folder."]
    caplog.clear()
    assert make_set(tmp_path / "data" / "toy") == TOY.locate()
    assert not caplog.messages
