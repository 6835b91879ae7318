"""Fetching a backbone, from a stand-in for Hugging Face on 127.0.0.1."""

import hashlib
import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants, hf_hub_download
from scenes import scenes

import featrace
from featrace import InputError
from featrace.modalities.images import modality
from featrace.models.backbone import find_backbone
from featrace.models.hub import Unavailable
from featrace.training.user_models import input_size

NAME, COMMIT = "owner/tiny", "a" * 40
LARGE = scenes([20, 20], size=72)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        self.wfile.write(body[: self.server.most_bytes])

    def answer(self):
        path, files = urlsplit(self.path).path, self.server.files
        self.server.requests.append(path)
        if NAME not in path:
            body = b""
        elif "/resolve/" in path:
            body = files[path.rpartition("/")[2]]
        elif "/tree/" in path:
            listing = [{"type": "file", "path": n, "size": len(files[n]), "oid": n} for n in files]
            body = json.dumps(listing).encode()
        else:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": NAME, "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(200 if body else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        if not body:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_backbone, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {file.name: file.read_bytes() for file in tiny_backbone.iterdir()}
        server.files["pytorch_model.bin"] = b"a pickle"
        server.requests, server.most_bytes = [], None
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        # The client waits between its retries.
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_fetched_once_and_without_its_pickles(hub, tiny_backbone):
    assert find_backbone(NAME).digest == find_backbone(str(tiny_backbone)).digest
    assert not any(path.endswith(".bin") for path in hub.requests)
    hub.requests.clear()
    find_backbone(NAME)
    assert hub.requests == []


def test_a_wrong_name_is_refused_and_not_done_without(hub):
    with pytest.raises(InputError, match=r"'owner/tinny'.*no such model"):
        featrace.audit(*LARGE, backbone="owner/tinny")
    with pytest.raises(InputError, match="no such folder"):
        featrace.audit(*LARGE, backbone="./tiny")
    with pytest.raises(InputError, match="facebook/dinov2-small"):
        featrace.audit(*LARGE, backbone="dinov2-smal")


def test_a_failed_download_is_named_and_the_next_one_works(hub, tiny_backbone):
    hub.most_bytes = 2000
    with pytest.raises(InputError, match="could not be fetched"):
        find_backbone(NAME)
    hub.most_bytes = None
    assert find_backbone(NAME).digest == find_backbone(str(tiny_backbone)).digest


@pytest.mark.parametrize("lost", ["preprocessor_config.json", "model.safetensors"])
def test_a_download_that_stopped_between_files_is_finished(hub, tiny_backbone, tmp_path, lost):
    content = hub.files[lost]
    hub.files[lost] = b""
    with pytest.raises(InputError, match="could not be fetched"):
        find_backbone(NAME)
    hub.files[lost] = content
    assert find_backbone(NAME).digest == find_backbone(str(tiny_backbone)).digest


def test_offline_the_audit_says_so_and_goes_on(hub, monkeypatch):
    monkeypatch.setattr(modality, "DEFAULT_BACKBONE", NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    run = featrace.audit(*LARGE, remedies=["none"])
    assert run["validation_accuracy"] is not None and hub.requests == []
    (note,) = (note for note in run["notes"] if NAME in note)
    assert "without a backbone" in note and "offline" in note.lower()


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.safetensors", b"cut short", "cannot be loaded"),
        ("config.json", b"{", "config.json is damaged"),
        ("model.safetensors", None, "Pickled weights are never read"),
    ],
)
def test_a_damaged_folder_is_named(tiny_backbone, tmp_path, file, content, cause):
    folder = shutil.copytree(tiny_backbone, tmp_path / "model")
    (folder / file).unlink()
    if content:
        (folder / file).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        featrace.audit(*LARGE, backbone=folder)


def test_a_part_that_another_program_fetched_is_completed(hub, tiny_backbone, monkeypatch):
    for file in ("config.json", "model.safetensors"):
        hf_hub_download(NAME, file)
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="its image processor"):
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        find_backbone(NAME)
    assert find_backbone(NAME).identity == find_backbone(str(tiny_backbone)).identity


def test_a_hub_that_never_answers_is_given_up(hub, monkeypatch):
    monkeypatch.setattr("featrace.models.hub._WAIT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        for load in (find_backbone, input_size):
            with pytest.raises(Unavailable, match=r"could not be fetched.*timed out"):
                load(NAME)
