import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from emotion import __version__
from emotion.data.sources import emodb, load_manifest, ravdess
from emotion.data.sources.download import Archive
from emotion.data.sources.once import made_once
from emotion.errors import InputError

NAMES = {emodb: "emodb/wav/03a01Fa.wav", ravdess: "Actor_12/03-01-06-01-02-01-12.wav"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.server.agent = self.headers["User-Agent"]
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()
        self.wfile.write(self.server.content[: self.server.sent])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in NAMES.values():
            archive.writestr(name, "sound")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.status, server.sent, server.requests = content.getvalue(), 200, None, 0
        checksum = f"md5:{hashlib.md5(server.content).hexdigest()}"
        server.archive = Archive("corpus", f"http://127.0.0.1:{server.server_port}/corpus.zip", checksum)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("recipe", NAMES)
def test_a_corpus_without_a_path_is_downloaded_once(server, tmp_path, monkeypatch, capsys, recipe):
    settings = {"kind": recipe.ARCHIVE.name}
    monkeypatch.setattr(recipe, "ARCHIVE", server.archive)
    for _ in range(2):
        (utterance,) = load_manifest(settings, tmp_path).utterances
        assert utterance.path == tmp_path / "corpora/corpus" / NAMES[recipe]
    assert (server.requests, list(tmp_path.rglob("*.zip")), capsys.readouterr().out) == (1, [], "")


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(server, tmp_path, monkeypatch, capsys, terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    server.archive.unpacked(tmp_path)
    assert ("100%" in capsys.readouterr().err) == terminal


def test_a_download_names_this_program_as_its_agent(server, tmp_path):
    server.archive.unpacked(tmp_path)
    assert server.agent == f"emotion/{__version__}"


def test_runs_at_once_share_one_download(server, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        contents = list(pool.map(lambda _: (server.archive.unpacked(tmp_path) / NAMES[emodb]).read_text(), range(3)))
    assert (contents, server.requests) == (["sound"] * 3, 1)


@pytest.mark.parametrize(
    ("fault", "value", "message"),
    [("status", 404, "HTTP status 404"), ("sent", 50, "connection"), ("content", b"<html>", "checksum")],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(server, tmp_path, monkeypatch, fault, value, message):
    with monkeypatch.context() as patch:
        patch.setattr(server, fault, value)
        with pytest.raises(InputError, match=rf"{message}.*data\.path"):
            server.archive.unpacked(tmp_path)
    assert not any(path.is_dir() for path in (tmp_path / "corpora").iterdir())
    assert (server.archive.unpacked(tmp_path) / NAMES[emodb]).is_file()


def test_offline(server, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as deaf:
        deaf.server_bind()
        with pytest.raises(InputError, match="connection"):
            replace(server.archive, url=f"http://127.0.0.1:{deaf.server_port}/corpus.zip").unpacked(tmp_path)


def test_what_an_interrupted_or_killed_run_made_is_not_trusted(tmp_path):
    def interrupted(draft):
        (draft / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        made_once(tmp_path / "corpus", interrupted)
    (tmp_path / ".corpus.draft" / "left by a killed run").mkdir(parents=True)
    folder = made_once(tmp_path / "corpus", lambda draft: (draft / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_a_cache_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cache_dir"):
        made_once(tmp_path / "file" / "corpus", print)
