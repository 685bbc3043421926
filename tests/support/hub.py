"""A dataset host on 127.0.0.1, which stands in for the hub and the named datasets' addresses."""

import hashlib
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

from unswayed.schemas import PUBLISHED


class Host(BaseHTTPRequestHandler):
    """Serves `server.files`, and lists them as a hub does."""

    def do_GET(self):
        server = self.server
        path = unquote(urlsplit(self.path).path)
        server.requests.append((self.path, self.headers.get("Authorization")))
        body = server.files.get(path)
        if path.startswith("/api/") and "/tree/" in path:
            root = (
                path.removeprefix("/api").removeprefix("/models").replace("/tree/", "/resolve/")
                + "/"
            )
            listing = [
                {
                    "type": "file",
                    "path": name.removeprefix(root),
                    "size": len(content),
                    "oid": "0" * 40,
                }
                for name, content in server.files.items()
                if name.startswith(root)
            ]
            body = json.dumps(listing).encode() if listing else None
        status = server.status or (404 if body is None else 200)
        body = body or b""
        etag = hashlib.sha1(body).hexdigest()
        if status == 200 and self.headers.get("If-None-Match") == etag:
            status = 304
            body = b""
        if self.command == "GET" and status == 200 and path in server.files:
            server.sent.append(path)
        self.send_response(status)
        usual = {"Content-Length": len(body), "ETag": etag, "X-Repo-Commit": "a" * 40}
        for header, value in (usual | server.headers).items():
            self.send_header(header, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:-5] if server.cut_off else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def only_loopback(monkeypatch):
    resolve = socket.getaddrinfo

    def guarded(name, *args, **kwargs):
        if name != "127.0.0.1":
            pytest.fail(f"a test tried to reach {name}")
        return resolve(name, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")


@contextmanager
def hosting(monkeypatch):
    only_loopback(monkeypatch)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Host)
    server.files = {}
    server.headers = {}
    server.requests = []
    server.cut_off = False  # whether every body ends early
    server.sent = []  # the files whose content went out
    server.status = None  # one to answer every request with
    server.url = f"http://127.0.0.1:{server.server_port}"
    # The hub's client reads HF_ENDPOINT into these two constants when it is imported.
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants,
        "HUGGINGFACE_CO_URL_TEMPLATE",
        server.url + "/{repo_id}/resolve/{revision}/{filename}",
    )
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    for name, published in PUBLISHED.items():
        files = [
            f"{server.url}/{name}/{file.split('/')[-1]}" if "https" in file else file
            for file in published.files
        ]
        monkeypatch.setitem(PUBLISHED, name, published.model_copy(update={"files": files}))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
