"""Helpers that the tests of several commands share."""

import subprocess
import sys


def make_function_source(name, line_count=6):
    """Return a Python function of `line_count` unique lines, followed by two blank lines."""
    body = "".join(
        f"    {name}_{index} = compute({name}, {index})\n" for index in range(line_count - 1)
    )
    return f"def {name}():\n{body}\n\n"


def clone_at_revision(repo, rev, directory):
    """Create a clone in `directory` that has no object from after `rev`, and return its path."""

    def run_git(*arguments):
        subprocess.run(["git", *arguments], check=True, capture_output=True)

    run_git("init", "-q", "-b", "truncated", directory)
    run_git("-C", directory, "pull", "-q", f"file://{repo}", f"{rev}:refs/heads/past")
    # Fetching into a branch also fetches the tags of its ancestors.
    run_git("-C", directory, "fetch", "-q", f"file://{repo}", f"{rev}:refs/heads/tagged")
    return directory


def list_imported_modules(function_name, repo):
    """Return the modules that a new process has loaded after calling a function of `dormant`."""
    script = f"import dormant, sys; dormant.{function_name}({str(repo)!r}); print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
