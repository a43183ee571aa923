"""Clone a test repository as CI systems do, and serve it over git's smart HTTP protocol."""

import gzip
import os
import re
import shlex
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


def clone_repository(origin, path, *options):
    """Clone the `Repo` `origin` to `path` through a file URL, which allows filters and depths."""
    origin.git("config", "uploadpack.allowFilter", "true")
    origin.git("clone", "-q", *options, f"file://{origin}", path)
    return path


@contextmanager
def serve_repository(repo, expected_authorization):
    """Yield a URL of `repo` that requires exactly one Authorization header with the given value."""

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get_all("Authorization") != [expected_authorization]:
                self.send_response(401)
                self.send_header("WWW-Authenticate", "Basic")
                self.end_headers()
                return
            is_advertisement = self.command == "GET"
            output = subprocess.check_output(
                [
                    *("git", "upload-pack", "--stateless-rpc"),
                    *(["--advertise-refs"] if is_advertisement else []),
                    repo.path,
                ],
                input=gzip.decompress(body) if self.headers["Content-Encoding"] else body,
                env=os.environ | {"GIT_PROTOCOL": self.headers["Git-Protocol"]},
            )
            kind = "advertisement" if is_advertisement else "result"
            self.send_response(200)
            self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
            self.end_headers()
            self.wfile.write(output)

        do_GET = do_POST = handle_request

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/origin.git"
        server.shutdown()


def check_out_pull_request(origin, path, merge_id, depth):
    """Check out the commit `merge_id`, which is on no branch, as actions/checkout does."""
    origin.git("update-ref", "refs/pull/1/merge", merge_id)
    origin.git("init", "-q", path)
    origin.git("-C", path, "remote", "add", "origin", f"file://{origin}")
    refspec = f"+{merge_id}:refs/remotes/pull/1/merge"
    origin.git("-C", path, "fetch", "--no-tags", "--prune", f"--depth={depth}", "origin", refspec)
    origin.git("-C", path, "checkout", "--force", "refs/remotes/pull/1/merge")
    return path


def run_suggested_command(clone_path, message):
    """Run the first `git fetch` command that `message` quotes in the clone, and return it."""
    command = re.search("`(git fetch [^`]*)`", str(message))[1]
    subprocess.run(shlex.split(command), cwd=clone_path, check=True, capture_output=True)
    return command
