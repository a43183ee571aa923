"""Real git repositories for tests, built commit by commit with a simulated clock."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2015, 1, 1, 12, tzinfo=UTC)


class Repo(os.PathLike):
    """A work tree, isolated from the user's git configuration. `now` dates the next commit."""

    def __init__(self, path, *init_options, branch="main"):
        self.path = Path(path)
        self.path.mkdir(parents=True)
        self.now = START
        self.git("init", "-q", "-b", branch, *init_options)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def git(self, *args, author=("Ada", "ada@example.org"), stdin=None, check=True, committed=None):
        """Run git and return its output. `committed` is a committer date other than `now`."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"], env[f"GIT_{role}_EMAIL"] = author
            env[f"GIT_{role}_DATE"] = self.now.isoformat()
        env["GIT_COMMITTER_DATE"] = (committed or self.now).isoformat()
        process = subprocess.run(
            ["git", "-c", "gc.auto=0", *args],
            cwd=self.path,
            env=env,
            input=stdin,
            capture_output=True,
        )
        assert not (check and process.returncode), process.stderr
        return process.stdout.decode(errors="replace").strip()

    def advance_clock(self, days):
        self.now += timedelta(days=days)

    def write(self, files):
        """Write text or bytes to each path; None deletes it."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, message, files=None, *, days=1, **options):
        """Advance the clock by `days`, write `files`, commit everything, and return the id."""
        self.advance_clock(days)
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message, **options)
        return self.head

    def edit(self, message, path, old, new, **options):
        """Replace the first `old` in `path` with `new`, commit that, and return the id."""
        text = (self.path / path).read_bytes().decode()
        assert old in text
        return self.commit(message, {path: text.replace(old, new, 1)}, **options)

    def rename(self, old, new, message="Rename"):
        """Commit a move of the file `old` to the path `new`, and return the id."""
        return self.commit(message, {new: (self.path / old).read_bytes(), old: None})

    def tag(self, *names):
        for name in names:
            self.git("tag", name)

    def branch(self, name, start="HEAD"):
        """Create the branch `name` at `start`, and check it out."""
        self.git("checkout", "-q", "-b", name, start)

    def switch(self, name):
        self.git("checkout", "-q", name)

    def merge(self, branch, message="Merge", days=1):
        """Merge `branch` without a fast-forward, and return the id of the merge commit."""
        self.advance_clock(days)
        self.git("merge", "-q", "--no-ff", "-m", message, branch)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")


def generate_python_source(name, lines=8):
    """Return a module of `lines` unique lines, none of which occurs for another `name`."""
    return "".join(f"{name}_{index} = compute('{name}', {index})\n" for index in range(lines))
