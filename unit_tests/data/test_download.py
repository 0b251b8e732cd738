"""Every download here comes from a server that the test starts on this machine."""

import hashlib
import io
import json
import threading
import zipfile
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import pytest

from trippy_dst.cli import main
from trippy_dst.core.errors import InputError
from trippy_dst.data import download
from trippy_dst.data.archives import read_content
from trippy_dst.data.registry import CHECKSUMS, DATASETS, load_corpus

TURN = {"dialogue_state": [{"slot": "date", "value": "today"}], "user_utterance": {"text": "today", "slots": []}}
CONTENT = json.dumps([{"dialogue_id": "restaurant_1", "turns": [TURN]}]).encode()
ENDLESS_BODY = object()
FILES = [download.path for download in DATASETS["sim-r"].downloads]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path[1:])
        reply = self.server.replies.get(self.path[1:], (200, CONTENT, len(CONTENT)))
        status, content, content_length = self.server.queued_replies.pop(0) if self.server.queued_replies else reply
        self.send_response(status)
        if content_length is not None:
            self.send_header("Content-Length", str(content_length))
        self.end_headers()
        with suppress(ConnectionError):
            while content is ENDLESS_BODY:
                self.wfile.write(b" ")
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requested_paths, server.replies, server.url = [], {}, f"http://127.0.0.1:{server.server_port}/"
    server.queued_replies = []

    def assert_local(request):
        assert str(request.url).startswith(server.url)

    client = partial(httpx2.Client, trust_env=False, event_hooks={"request": [assert_local]})
    monkeypatch.setattr(httpx2, "Client", client)
    monkeypatch.setattr(download, "INITIAL_BACKOFF_SECONDS", 0)
    monkeypatch.setenv("TRIPPY_DST_DATA", str(tmp_path))
    monkeypatch.setitem(CHECKSUMS, "m2m/sim-R/dev.json", hashlib.sha256(CONTENT).hexdigest())
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def run_fetch(mirror, *options, name="sim-r"):
    return main(["data", "fetch", name, "--mirror", mirror.url, *options])


def read_files(root):
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in root.rglob("*") if file.is_file()}


def get_visible_files(root):
    return {path: content for path, content in read_files(root).items() if "/." not in path}


def get_status(capsys):
    assert main(["data", "list", "--json"]) == 0
    return {row["name"]: row["status"] for row in json.loads(capsys.readouterr().out)["data_sets"]}["sim-r"]


def test_a_fetched_data_set_is_listed_and_loads(mirror, tmp_path, capsys):
    assert get_status(capsys) == "missing"
    assert run_fetch(mirror, "--json") == 0
    assert json.loads(capsys.readouterr().out)["downloaded"] == FILES
    assert read_files(tmp_path) == dict.fromkeys(FILES, CONTENT)
    assert get_status(capsys) == "complete"
    assert load_corpus("sim-r").get_split("test")[0].states == [{"restaurant-date": "today"}]


def test_existing_files_are_kept_without_overwrite(mirror, tmp_path, capsys):
    (tmp_path / "m2m" / "sim-R").mkdir(parents=True)
    existing_files = {FILES[0]: b"mine", f"{FILES[1]}.gz": b"mine, packed"}
    for path, content in existing_files.items():
        (tmp_path / path).write_bytes(content)
    assert get_status(capsys) == "partial"
    assert run_fetch(mirror) == 0
    assert mirror.requested_paths == FILES[2:]
    assert read_files(tmp_path) == {**existing_files, FILES[2]: CONTENT}
    assert run_fetch(mirror, "--overwrite") == 0
    assert read_files(tmp_path) == {**existing_files, **dict.fromkeys(FILES, CONTENT)}


@pytest.mark.parametrize(
    ("path", "reply", "cause"),
    [
        (FILES[2], (404, b"", 0), "HTTP status 404"),
        (FILES[2], (200, CONTENT[:10], len(CONTENT)), "received 10 bytes"),
        (FILES[2], (200, b"<html>sign in</html>", None), "not valid JSON"),
        (FILES[2], (200, b"", 5000), "larger than the limit"),
        (FILES[2], (200, b" " * 5000, None), "larger than the limit"),
        (FILES[1], (200, b"[]", 2), "SHA-256"),
    ],
    ids=["absent", "truncated", "web page", "oversized header", "oversized body", "changed"],
)
def test_a_failed_download_changes_no_file(mirror, tmp_path, capsys, monkeypatch, path, reply, cause):
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 1000)
    mirror.replies[path] = reply
    assert run_fetch(mirror) == 1
    message = capsys.readouterr().err
    assert cause in message and path in message
    assert get_visible_files(tmp_path) == {}
    with pytest.raises(InputError, match="run `trippy-dst data fetch sim-r`"):
        load_corpus("sim-r")

    (tmp_path / FILES[0]).write_bytes(b"mine")
    assert run_fetch(mirror, "--overwrite") == 1
    assert get_visible_files(tmp_path) == {FILES[0]: b"mine"}


def test_leftover_temporary_file_is_ignored_and_replaced(mirror, tmp_path):
    (tmp_path / "m2m" / "sim-R").mkdir(parents=True)
    (tmp_path / "m2m" / "sim-R" / "..train.json.verified.part").write_bytes(CONTENT[:10])
    with pytest.raises(InputError, match="has no data"):
        load_corpus("sim-r")
    assert run_fetch(mirror) == 0
    assert read_files(tmp_path) == dict.fromkeys(FILES, CONTENT)


@pytest.mark.parametrize("failure", [(503, b"", 0), (429, b"", 0), (200, CONTENT[:10], len(CONTENT))])
def test_a_transient_failure_is_retried(mirror, tmp_path, failure):
    mirror.queued_replies = [failure, failure]
    assert run_fetch(mirror) == 0
    assert mirror.requested_paths == [FILES[0], FILES[0], *FILES]
    assert read_files(tmp_path) == dict.fromkeys(FILES, CONTENT)


@pytest.mark.parametrize(("status_code", "attempt_count"), [(404, 1), (503, download.MAX_ATTEMPTS)])
def test_the_next_run_downloads_only_the_unfinished_files(mirror, tmp_path, status_code, attempt_count):
    mirror.replies[FILES[2]] = (status_code, b"", 0)
    assert run_fetch(mirror) == 1
    mirror.replies.clear()
    assert run_fetch(mirror) == 0
    assert mirror.requested_paths == [*FILES, *[FILES[2]] * attempt_count]
    assert read_files(tmp_path) == dict.fromkeys(FILES, CONTENT)


def test_an_endless_response_ends_at_the_total_timeout(mirror, tmp_path):
    mirror.replies[FILES[0]] = (200, ENDLESS_BODY, None)
    with pytest.raises(download.DownloadError, match=r"not finished within --timeout 0\.1 seconds"):
        download.download_dataset("sim-r", tmp_path, mirror.url, overwrite=False, timeout=0.1)
    assert read_files(tmp_path) == {}


def build_corrupt_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("dialogues.json", "original")
    return buffer.getvalue().replace(b"original", b"modified")


@pytest.mark.parametrize(
    ("content", "cause"), [(CONTENT, "not a zip archive"), (build_corrupt_archive(), "bad CRC")], ids=["JSON", "CRC"]
)
def test_an_invalid_archive_is_rejected(mirror, tmp_path, capsys, monkeypatch, content, cause):
    monkeypatch.delitem(CHECKSUMS, "woz/data.zip")
    mirror.replies["woz/data.zip"] = (200, content, len(content))
    assert run_fetch(mirror, name="woz") == 1
    assert f"data.zip: {cause}" in capsys.readouterr().err
    assert read_files(tmp_path) == {}


def test_a_wrong_name_or_mirror_is_refused_before_any_request(mirror, capsys):
    assert run_fetch(mirror, name="sim-x") == 1
    assert "choose from multiwoz21" in capsys.readouterr().err
    assert main(["data", "fetch", "woz", "--mirror", "some/directory"]) == 1
    assert "must be an http" in capsys.readouterr().err
    assert mirror.requested_paths == []


def test_downloads_have_checksums_and_match_their_directory():
    downloads = [download for dataset in DATASETS.values() for download in dataset.downloads]
    assert all(download.url.startswith("https://") for download in downloads)
    assert CHECKSUMS.keys() ^ {download.path for download in downloads} == {FILES[0], FILES[2]}
    for dataset in DATASETS.values():
        assert all(download.path.startswith(f"{dataset.directory}/") for download in dataset.downloads[:1])


def test_the_checksums_are_those_of_the_real_files(data_directory):
    checksums = {}
    for path in CHECKSUMS:
        if (data_directory / path).is_file():
            checksums[path] = hashlib.sha256((data_directory / path).read_bytes()).hexdigest()
        elif (data_directory / f"{path}.gz").is_file():
            checksums[path] = hashlib.sha256(read_content(data_directory / f"{path}.gz")).hexdigest()
    assert checksums == {path: CHECKSUMS[path] for path in checksums}
    assert "multiwoz21/data.zip" in checksums
