"""A web server on this machine, which stands in for every host that files are fetched from."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from highlevel.applications import assembly
from highlevel.datasets import sources


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path[1:])
        content = self.server.files.get(self.path[1:])
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if self.server.fault else content)
        if self.server.fault == "stall":
            self.server.finished.wait()

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serve the dict `server.files` at `server.url`, with an empty cache and no system copies."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requests, server.fault, server.finished = {}, [], None, threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.setattr(assembly, "HOST", server.url)
    monkeypatch.setattr(sources, "BASE_URL", server.url)
    monkeypatch.setattr(sources, "SYSTEM_FOLDER", tmp_path / "system")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "keras"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    yield server
    server.finished.set()
    server.shutdown()
    server.server_close()
