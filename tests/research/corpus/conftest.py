"""A local HTTP server from which git can clone the tests' repositories."""

import base64
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.research.corpus.helpers import CREDENTIALS


class GitHttpServer(ThreadingHTTPServer):
    """Serves the repositories in `directory` over git's dumb protocol.

    A path under /private/ requires `CREDENTIALS`. The next `stall_count` requests for a path under
    /slow/ get no response until the client disconnects.
    """

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), partial(_RequestHandler, directory=directory))
        self.directory = directory
        self.stall_count = 0
        self.request_stalled = threading.Event()
        self.client_disconnected = threading.Event()

    def publish_repository(self, repo, prefix="", credentials=""):
        """Make `repo` cloneable, and return its URL. `prefix` may be "/private" or "/slow"."""
        repo.git("update-server-info")
        user_info = f"{credentials}@" if credentials else ""
        path = f"{prefix}/{repo.path.relative_to(self.directory)}/.git"
        return f"http://{user_info}127.0.0.1:{self.server_port}{path}"


class _RequestHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        expected_header = f"Basic {base64.b64encode(CREDENTIALS.encode()).decode()}"
        if self.path.startswith("/private/") and self.headers["Authorization"] != expected_header:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()
        elif self.path.startswith("/slow/") and self.server.stall_count:
            self.server.stall_count -= 1
            self.server.request_stalled.set()
            self.rfile.read()  # Blocks until git closes the connection.
            self.server.client_disconnected.set()
        else:
            self.path = self.path.removeprefix("/private").removeprefix("/slow")
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def git_server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")  # Disables any credential helper.
    with GitHttpServer(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
