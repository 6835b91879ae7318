import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pooch
import pytest

from featrace import InputError
from featrace.data import download
from featrace.jobs.reproduce.cifar import find_cifar

CONTENT = bytes(range(256)) * 3000


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for CIFAR-10's host, on 127.0.0.1. It sends `.body` with `.status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.send_response(served.status)
            self.send_header("Content-Length", str(max(len(CONTENT), len(served.body))))
            self.end_headers()
            self.wfile.write(served.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.body, served.status, served.requests = CONTENT, 200, 0
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        local = replace(
            download.CIFAR10,
            url=f"http://127.0.0.1:{served.server_port}/cifar",
            sha256=hashlib.sha256(CONTENT).hexdigest(),
            size=len(CONTENT),
        )
        monkeypatch.setattr(download, "CIFAR10", local)
        monkeypatch.setenv("FEATRACE_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        served.shutdown()


def test_it_is_fetched_only_on_request_and_only_once(server, tmp_path):
    assert find_cifar(None, may_download=False) is None
    assert find_cifar(tmp_path, may_download=True) == str(tmp_path)
    assert server.requests == 0
    paths = {find_cifar(None, may_download=asked) for asked in (True, True, False)}
    assert paths == {str(tmp_path / "cifar-10-binary.tar.gz")}
    assert (tmp_path / "cifar-10-binary.tar.gz").read_bytes() == CONTENT
    assert server.requests == 1


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, CONTENT[::-1], "checksum"),
        (200, CONTENT[:1000], "checksum|could not be downloaded"),
        (200, CONTENT + b"more", "checksum"),
        (404, b"", "could not be downloaded.*404"),
    ],
    ids=["altered", "cut short", "too long", "absent"],
)
def test_a_bad_download_leaves_nothing_behind(server, tmp_path, status, body, message):
    server.status, server.body = status, body
    with pytest.raises(InputError, match=message):
        download.fetch(download.CIFAR10)
    assert not list(tmp_path.iterdir())


def test_a_download_is_silent(server, caplog):
    pooch.get_logger().addHandler(caplog.handler)
    download.fetch(download.CIFAR10)
    pooch.get_logger().removeHandler(caplog.handler)
    assert not caplog.records


def test_a_damaged_copy_is_not_used_and_is_replaced(server, tmp_path):
    (tmp_path / download.CIFAR10.name).write_bytes(CONTENT[:-1])
    assert download.cached(download.CIFAR10) is None
    assert download.fetch(download.CIFAR10).read_bytes() == CONTENT
