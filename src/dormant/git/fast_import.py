"""Create a new repository from a list of commits, with `git fast-import`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from dormant.common.dates import Timestamp
from dormant.git.process import create_isolated_environment, run_git


class CommitSpec(NamedTuple):
    """The content of one commit to create."""

    date: Timestamp
    author: str
    message: str
    files: Mapping[str, str]  # The new text of each file that the commit writes, by path.
    tag: str | None = None


def create_repository(directory: Path, commits: Iterable[CommitSpec]) -> None:
    """Create a repository in `directory` with `commits` on the branch `main`, and check it out."""
    commands = []
    for commit in commits:
        commands.append("commit refs/heads/main\n")
        commands.append(f"committer {commit.author} <> {commit.date} +0000\n")
        commands.append(_format_data_command(commit.message))
        for path, text in commit.files.items():
            commands.append(f"M 644 inline {path}\n{_format_data_command(text)}")
        if commit.tag:
            commands.append(f"\nreset refs/tags/{commit.tag}\nfrom refs/heads/main\n\n")
    env = create_isolated_environment()
    run_git("init", "-q", "-b", "main", "--", os.fspath(directory), env=env)
    run_git("-C", directory, "fast-import", "--quiet", env=env, stdin="".join(commands))
    run_git("-C", directory, "reset", "-q", "--hard", env=env)


def _format_data_command(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"
