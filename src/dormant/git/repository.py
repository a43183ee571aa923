"""Locate the user's repository, and read its refs and configuration.

These operations run git with the user's configuration. The history itself is read in isolation
from it, by `dormant.git.objects`.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.common.memoize import memoize
from dormant.common.urls import is_git_url, strip_credentials
from dormant.git.clones import clone_or_fetch
from dormant.git.fetch_commands import format_revision_command, format_unshallow_command
from dormant.git.process import GitError, decode_output, require_git, run_git_with_user_config

_REPOSITORY_INFO_OPTIONS = (
    "--is-inside-work-tree",
    "--show-object-format",
    "--git-common-dir",
    "--show-cdup",
)


@dataclass(frozen=True)
class Repository:
    """A local git repository. Create one with `open_repository`."""

    path: Path  # The directory that the user passed, which may be a subdirectory of the work tree.
    git_dir: Path  # The git directory that all work trees of the repository share.
    work_tree: Path | None  # The root of the work tree, or None if the repository is bare.
    hash_name: str  # git's object format: "sha1" or "sha256".
    name: str  # The name of the root directory, without `.git`.

    def run_git(self, *args: str) -> bytes:
        """Run git in this repository with the user's configuration, and return its output."""
        return run_git_with_user_config(self.path, *args)

    def resolve_commit(self, rev: str | None = None) -> str:
        """Return the id of the commit that `rev` names, or raise `DormantError`.

        The default is HEAD, which is resolved only once for each `Repository` object.
        """
        if rev is None:
            return self._resolve_head()
        if commit_id := self.find_commit_id(rev):
            return commit_id
        raise DormantError(
            f"'{rev}' is not a commit of {self.name}. {self._build_revision_hint(str(rev))}",
            code="bad-revision",
            about=rev,
        )

    def find_commit_id(self, rev: str) -> str | None:
        """Return the id of the commit that `rev` names, or None if there is none."""
        try:
            output = self.run_git(
                "rev-parse", "-q", "--verify", "--end-of-options", f"{rev}^{{commit}}"
            )
        except GitError:
            return None
        commit_id = output.decode().strip()
        return commit_id if commit_id.isalnum() else None  # git also accepts "^REV".

    def list_path_candidates(self, user_path: Path) -> list[str]:
        """Return the paths from the repository root that `user_path` can mean, likeliest first.

        `user_path` is absolute, or relative to the working directory, to `path` or to the root. The
        results need not exist.
        """
        relative_paths = []
        if root := self.work_tree:
            for base_directory in self._list_base_directories(root):
                joined_path = base_directory / user_path
                # The last component is not resolved, because it may be a tracked symbolic link.
                real_path = Path(os.path.normpath(joined_path.parent.resolve() / joined_path.name))
                if real_path.is_relative_to(root):
                    relative_paths.append(real_path.relative_to(root))
        elif not user_path.is_absolute():
            relative_paths.append(Path(os.path.normpath(user_path)))
        candidates = (decode_output(os.fsencode(path.as_posix())) for path in relative_paths)
        return list(dict.fromkeys(candidates))

    def read_tags(self) -> dict[str, str]:
        """Return the object id of each tag, by name. The object need not be a commit."""
        format_option = "--format=%(refname:strip=2) %(objectname)"
        output = decode_output(self.run_git("for-each-ref", format_option, "refs/tags"))
        return dict(line.split(" ") for line in output.split("\n") if line)

    def get_worktree_git_dir(self) -> Path:
        """Return the directory with HEAD and the index, which is `git_dir` in the main worktree."""
        return Path(os.fsdecode(self.run_git("rev-parse", "--absolute-git-dir")[:-1])).resolve()

    def list_worktrees(self) -> list[Path]:
        """Return the root directories of this worktree and of the others that exist."""
        output = os.fsdecode(self.run_git("worktree", "list", "--porcelain"))
        roots = [Path(path).resolve() for path in re.findall(r"(?m)^worktree (.+)", output)]
        # git lists a bare repository too, and a submodule's git directory in place of its worktree.
        candidates = dict.fromkeys(filter(None, [self.work_tree, *roots]))
        return [root for root in candidates if root == self.work_tree or (root / ".git").exists()]

    def is_reachable_from(self, tip_ids: Sequence[str], commit_id: str) -> bool:
        """Return whether `commit_id` is one of `tip_ids` or an ancestor of one."""
        return not self.run_git("rev-list", "-1", commit_id, "--not", *tip_ids, "--")

    def list_replaced_ids(self) -> list[str]:
        """Return the ids of the objects that a replace ref or a graft overrides."""
        replace_refs = self.run_git("for-each-ref", "--format=%(refname:strip=2)", "refs/replace")
        grafts_path = self.git_dir / "info/grafts"
        grafts = grafts_path.read_bytes() if grafts_path.is_file() else b""
        return re.findall(r"(?m)^[0-9a-f]+", decode_output(replace_refs + grafts))

    def read_shallow_ids(self) -> frozenset[str]:
        """Return the commits whose parents a shallow clone lacks. Another clone has none."""
        try:
            return frozenset((self.git_dir / "shallow").read_text().split())
        except FileNotFoundError:
            return frozenset()

    def require_complete_history(self) -> None:
        """Raise `DormantError` if this is a shallow clone."""
        if self.read_shallow_ids():
            raise DormantError(
                f"{self.name} is a shallow clone, and results without the full history would be"
                f" wrong. Run `{format_unshallow_command(self)}`; in GitHub Actions, check out with"
                " `fetch-depth: 0`.",
                code="incomplete-clone",
                about=self.path,
            )

    def read_config_values(self, key_pattern: str) -> list[str]:
        """Return the values of the configuration keys that match the regex `key_pattern`."""
        try:
            output = self.run_git("config", "-z", "--get-regexp", key_pattern)
        except GitError:  # git exits with status 1 if no key matches.
            return []
        return [entry.partition("\n")[2] for entry in decode_output(output).split("\0") if entry]

    def read_partial_clone_filters(self) -> list[str]:
        """Return the object filters, such as "blob:none". A complete clone has none."""
        return self.read_config_values(r"^remote\..*\.partialclonefilter$")

    def list_promisor_packs(self) -> list[str]:
        """Return the sorted names of the packs that were fetched with a filter. This is fast.

        A name is a hash of the pack's content. The packs of alternates, as in `git clone --shared`,
        are included. A complete clone has no such packs.
        """
        object_directories = [self.git_dir / "objects"]
        for directory in object_directories:  # The loop also visits the appended directories.
            with suppress(OSError):
                for line in (directory / "info/alternates").read_bytes().splitlines():
                    alternate = (directory / os.fsdecode(line)).resolve()
                    if alternate not in object_directories:
                        object_directories.append(alternate)
        return sorted(
            path.stem
            for directory in object_directories
            for path in directory.glob("pack/*.promisor")
        )

    def has_missing_objects(self) -> bool:
        """Return whether this is a partial clone that lacks an object which a ref can reach.

        In a partial clone, this reads every tree of the history.
        """
        if not self.list_promisor_packs():
            return False
        command = "rev-list", "--objects", "--all", "--quiet", "--missing=print"
        try:
            # A graft would hide commits that Dormant reads.
            return bool(run_git_with_user_config(self.path, *command, GIT_GRAFT_FILE=os.devnull))
        except GitError:  # A ref may name a missing object.
            return True

    def read_remote_url(self) -> str | None:
        """Return the URL of the remote `origin` without credentials, if there is such a remote."""
        urls = self.read_config_values(r"^remote\.origin\.url$")
        return strip_credentials(urls[0]) if urls else None

    def _list_base_directories(self, root: Path) -> list[Path]:
        """Return the directories to which a path may be relative, likeliest first.

        The working directory is omitted if it was deleted, or is in a worktree nested in `root`.
        """
        with suppress(FileNotFoundError):
            cwd = Path.cwd()
            ancestors = (path for path in (cwd, *cwd.parents) if root in path.parents)
            if not any((path / ".git").exists() for path in ancestors):
                return [cwd, self.path, root]
        return [self.path, root]

    @memoize
    def _resolve_head(self) -> str:
        """Return the commit id of HEAD or, if HEAD is unborn, that of the only branch."""
        if commit_id := self.find_commit_id("HEAD"):
            return commit_id
        # The HEAD of a bare repository can name a branch that was never pushed.
        output = self.run_git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
        branch_refs = decode_output(output).split()
        if not branch_refs:
            raise DormantError(
                f"The repository {self.name} has no commits yet, so it has no history.",
                code="too-little-data",
            )
        if len(branch_refs) > 1:
            raise DormantError(
                f"HEAD of {self.name} does not point to a commit. Select a branch with `rev=`,"
                f" such as {branch_refs[0].split('/', 2)[2]}.",
                code="bad-revision",
            )
        return self.resolve_commit(branch_refs[0])

    def _build_revision_hint(self, rev: str) -> str:
        """Return a sentence that suggests how to correct `rev`, which names no commit."""
        if re.fullmatch(r"\d{4}-\d\d-\d\d", rev):
            return (
                "For the last commit before that date, pass"
                f" $(git rev-list -1 --first-parent --before={rev} HEAD)."
            )
        if ".." in rev:
            return "Pass single commits, not a range. `git rev-list` lists the commits of a range."
        output = self.run_git("for-each-ref", "--format=%(refname:short)")
        ref_names = decode_output(output).split()
        synonym = {"main": "master", "master": "main"}.get(rev, rev)
        variants = f"origin/{rev}", f"v{rev}", rev.removeprefix("v"), synonym, f"origin/{synonym}"
        for variant in variants:
            if variant != rev and variant in ref_names:
                return f"Did you mean '{variant}'?"
        if self.read_shallow_ids() and (command := format_revision_command(self, rev)):
            return f"This is a shallow clone. If the remote has that commit, run `{command}`."
        return (
            "Pass a tag, a branch or a commit id. If it exists only on the remote, fetch it first."
        )


def open_repository(source: StrPath) -> Repository:
    """Return the repository that contains the path `source`, or an up-to-date clone of a URL.

    Raise `DormantError` if there is no repository.
    """
    require_git()
    path = clone_or_fetch(str(source)) if is_git_url(source) else Path(source).expanduser()
    _check_is_directory(path, source)
    is_in_work_tree, hash_name, relative_git_dir, relative_root, *_ = _read_repository_info(
        path, source
    )
    git_dir = (path / relative_git_dir).resolve()
    work_tree = (path / relative_root).resolve() if is_in_work_tree == "true" else None
    root_directory = work_tree or (git_dir.parent if git_dir.name == ".git" else git_dir)
    name = decode_output(os.fsencode(root_directory.name)).removesuffix(".git")
    return Repository(path.absolute(), git_dir, work_tree, hash_name, name)


def _check_is_directory(path: Path, source: StrPath) -> None:
    if path.is_file():
        raise DormantError(
            f"{source} is a file, not a repository. Pass the path of a clone, or use"
            " `dormant explain` to analyse one file. If it is a list of repositories, give it the"
            " suffix .txt, and in Python pass its path inside a list.",
            code="no-repository",
            about=source,
        )
    if not path.is_dir():
        raise DormantError(
            f"{source} is not a directory or a file. Pass the path of a clone, or a git URL.",
            code="no-repository",
            about=source,
        )


def _read_repository_info(path: Path, source: StrPath) -> list[str]:
    """Return the line that `git rev-parse` prints for each of `_REPOSITORY_INFO_OPTIONS`."""
    try:
        output = run_git_with_user_config(path, "rev-parse", *_REPOSITORY_INFO_OPTIONS)
    except GitError as error:
        if "safe.bareRepository" in str(error):
            raise DormantError(
                f"Your git configuration (safe.bareRepository) refuses the bare repository"
                f" {source}. Pass it as file://{path.absolute()}, or use a clone with a work tree.",
                code="no-repository",
            ) from None
        if "not a git repository" not in str(error):
            raise
        raise DormantError(
            f"{path.absolute()} is not in a git repository."
            " Pass the path of a clone, or a git URL.",
            code="no-repository",
        ) from None
    return os.fsdecode(output).split("\n")
