"""Read the objects of the user's repository through an empty temporary repository.

The temporary repository lists the user's object directory as an alternate, and shares nothing
else. Therefore none of the user's configuration values, attributes, hooks, grafts or replace refs
can change a result or run a program, and nothing is fetched or written into their repository. The
blobs that a partial clone lacks can come from a second alternate; see `dormant.git.blob_store`.

Each method takes a batch of objects, because starting git costs more than reading one object.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from dormant.common.dates import Timestamp
from dormant.common.errors import DormantError
from dormant.common.files import replace_atomically
from dormant.common.temporary import create_temporary_directory
from dormant.git.process import (
    GitError,
    create_isolated_environment,
    decode_output,
    encode_path,
    run_git,
)
from dormant.git.repository import Repository

if TYPE_CHECKING:
    from dormant.git.blob_store import BlobStore

# git looks for renames with edits among at most this many deleted and added files. The search is
# quadratic: it compares every pair of files that no cheaper test has matched.
RENAME_LIMIT = 1500
FETCH_BLOBS_HINT = (
    "Pass `fetch_blobs=` to fetch the necessary blobs from its remote into Dormant's cache, or"
    " clone it again without --filter."
)
_MAX_BLOB_CACHE_BYTES = 4_000_000
_ALTERNATES_PATH = "objects/info/alternates"
_COMMIT_FORMAT_OPTION = "--format=%T %H %P%n%ct%n%at%n%aN%n%aE%n%B"
_CONFIG_TEMPLATE = """\
[core]
repositoryFormatVersion = 1
bare = true
attributesFile = {null_device}
deltaBaseCacheLimit = 128m
[extensions]
objectFormat = {hash_name}
"""


class PathChange(NamedTuple):
    """The blob ids of one path before and after a change. None means that no file is there."""

    path: str
    old_blob: str | None
    new_blob: str | None


class RawCommit(Struct, array_like=True, gc=False):
    """A commit as git reports it, before its date is corrected and its parents are resolved."""

    id: str
    parents: list[str]  # Commit ids.
    tree: str  # The id of the root tree.
    date: Timestamp  # The committer date.
    author_date: Timestamp
    author_name: str
    author_email: str
    message: str

    @property
    def subject(self) -> str:
        """Return the first line of the message."""
        return get_subject(self.message)


class DatedCommitId(NamedTuple):
    """The id and the committer date of a commit."""

    id: str
    date: Timestamp


class TreeEntry(NamedTuple):
    """A file, symbolic link or submodule in a tree."""

    mode: str  # git's six octal digits, such as "100644".
    id: str
    path: str


def get_subject(message: str) -> str:
    """Return the first non-blank line of a commit message."""
    return message.strip().partition("\n")[0]


class ObjectStore:
    """Read-only access to the commits, trees and blobs of `repository`.

    Objects can be read and written only within the context of `open_temporary_repository`.
    With a `blob_store`, each method first fetches those of its blobs that are missing.
    """

    def __init__(self, repository: Repository, blob_store: "BlobStore | None" = None) -> None:
        self.repository = repository
        self.blob_store = blob_store
        # The objects of uncommitted work. Nothing that derives from them may be persisted.
        self.uncommitted_ids: set[str] = set()
        # The commits whose parents a shallow clone lacked when the temporary repository was opened.
        self.shallow_ids: frozenset[str] = frozenset()
        self._sizes_by_name: dict[str, int] = {}
        self._blob_cache: dict[str, bytes | None] = {}

    @contextmanager
    def open_temporary_repository(self) -> Iterator[Path]:
        """Yield the path of a new repository. It is deleted on exit, with all written objects."""
        with create_temporary_directory() as directory:
            self._initialize_repository(directory)
            try:
                yield directory
            finally:
                for object_id in self.uncommitted_ids:
                    self._sizes_by_name.pop(object_id, None)
                if self.blob_store:  # It can be deleted before the next query.
                    self._sizes_by_name.clear()
                self.uncommitted_ids.clear()
                self._blob_cache.clear()

    def run_git(self, *args: str | bytes, stdin: Iterable[str] = (), **extra_env: str) -> bytes:
        """Run git in the temporary repository, with the lines `stdin`, and return its output."""
        input_text = "".join(f"{line}\n" for line in stdin)
        try:
            # git fails in a deleted working directory, which a long-lived process can have.
            output = run_git(
                "-C", self._directory, *args, env=self._env | extra_env, stdin=input_text
            )
        except GitError as error:
            self._check_repository_exists()
            if self.repository.read_partial_clone_filters():
                hint = "It is a partial clone. If it lacks trees, clone it again without --filter."
            else:
                hint = "Run `git fsck` to check it for corrupt objects."
            raise DormantError(
                f"git cannot read the history of {self.repository.name}. {hint}"
                f" git reported: {error}",
                code="git-failed",
            ) from None
        self._check_repository_exists()
        return output

    def resolve_names(self, names: Sequence[str]) -> list[str | None]:
        """Return the object id for each name, such as `COMMIT:PATH`, or None if there is none."""
        self.fetch_missing_blobs(name for name in names if ":" in name)
        # For a name that it cannot resolve, git prints "NAME missing" or "NAME ambiguous".
        lines = self._read_object_info("%(objectname)", names)
        return [None if " " in line else line for line in lines]

    def find_blob_id(self, name: str) -> str | None:
        """Return the id of the blob `name`, which may be missing, or None if there is no file."""
        commit_id, _, path = name.partition(":")
        if not path:
            return name
        fields = self.run_git("ls-tree", commit_id, "--", encode_path(path)).split()
        return fields[2].decode() if fields and fields[1] == b"blob" else None

    def peel_to_commits(self, object_ids: Sequence[str]) -> list[str | None]:
        """Return the id of the commit that each tag or commit id refers to, or else None."""
        return self.resolve_names([f"{object_id}^{{commit}}" for object_id in object_ids])

    def expand_commit_ids(self, candidates: Iterable[str]) -> dict[str, str]:
        """Map each of `candidates` that is a full or abbreviated commit id to the full id."""
        hex_strings = [text for text in candidates if re.fullmatch("[0-9a-fA-F]{4,64}", text)]
        commit_ids = zip(hex_strings, self.peel_to_commits(hex_strings), strict=True)
        return {hex_string: commit_id for hex_string, commit_id in commit_ids if commit_id}

    def read_sizes(self, names: Collection[str]) -> dict[str, int]:
        """Return the size in bytes of each named object. Missing objects are omitted."""
        self.fetch_missing_blobs(names)
        return self._read_local_sizes(names)

    def list_promisor_packs(self) -> list[str]:
        """Return the repository's promisor packs, or none if `blob_store` makes it complete."""
        return [] if self.blob_store else self.repository.list_promisor_packs()

    def fetch_missing_blobs(self, names: Iterable[str]) -> None:
        """Fetch the missing blobs among `names`, which are ids or `COMMIT:PATH`, in one request.

        Without a `blob_store`, this does not even consume `names`. Call it before the work on the
        blobs is split into batches, or each batch sends a request of its own.
        """
        if not self.blob_store:
            return
        distinct_names = dict.fromkeys(names)
        sizes = self._read_local_sizes(distinct_names)
        missing_names = (name for name in distinct_names if name not in sizes)
        if blob_ids := list(filter(None, map(self.find_blob_id, missing_names))):
            self.blob_store.fetch_blobs(blob_ids)

    def read_blobs(self, names: Collection[str]) -> list[bytes | None]:
        """Return the content of each blob, named by id or as `COMMIT:PATH`; None if missing."""
        contents = {name: self._blob_cache.get(name) for name in names}
        uncached_names = [name for name, content in contents.items() if content is None]
        if not uncached_names:
            return [contents[name] for name in names]
        self.fetch_missing_blobs(uncached_names)
        output = self.run_git("cat-file", "--buffer", "--batch=%(objectsize)", stdin=uncached_names)
        offset = 0
        for name in uncached_names:
            content_start = output.index(b"\n", offset) + 1
            header = output[offset : content_start - 1]
            if header.isdigit():
                content_end = content_start + int(header)
                contents[name] = output[content_start:content_end]
                offset = content_end + 1
            else:
                offset = content_start
        # Every stage of an incremental run reads the few files of the new commits. Keeping the
        # first blobs that are read in memory saves a git process for each later stage.
        self._free_blob_cache_bytes -= len(output)
        if self._free_blob_cache_bytes > 0:
            self._blob_cache |= contents
        return [contents[name] for name in names]

    def list_tree_entries(self, tree_ish: str) -> list[TreeEntry]:
        """Return the entries of a commit or tree, recursively and without directories."""
        records = decode_output(self.run_git("ls-tree", "-r", "-z", tree_ish)).split("\0")[:-1]
        return [
            TreeEntry(metadata[:6], metadata.rpartition(" ")[2], path)
            for metadata, _, path in (record.partition("\t") for record in records)
        ]

    def read_log(self, tip_ids: Sequence[str], paths: Collection[str] = ()) -> list[RawCommit]:
        """Return `tip_ids` and their ancestors, children first. `^ID` excludes ID's ancestors.

        Authors are mapped with the `.mailmap` of the first tip. With `paths`, only the commits that
        changed those paths are returned, and their parents are rewritten to skip other commits.
        """
        mailmap_name = f"{tip_ids[0]}:.mailmap"
        self.fetch_missing_blobs([mailmap_name])
        output = self.run_git(
            *("-c", f"mailmap.blob={mailmap_name}", "log", "--ignore-missing", "--stdin"),
            *("-z", "--parents", "--topo-order", "--remove-empty", _COMMIT_FORMAT_OPTION, "--"),
            *map(encode_path, paths),
            stdin=tip_ids,
        )
        return _parse_commits(output)

    def read_first_parents(self, tip_id: str, max_count: int) -> list[DatedCommitId]:
        """Return `tip_id` and its first parents, newest first, up to `max_count` commits."""
        options = "--first-parent", "--timestamp", f"--max-count={max_count}"
        fields = self.run_git("rev-list", *options, tip_id, "--").decode().split()
        return list(map(DatedCommitId, fields[1::2], map(int, fields[::2])))

    def read_commits(self, commit_ids: Collection[str]) -> list[RawCommit]:
        """Return the commits with `commit_ids`, without their ancestors, newest first."""
        if not commit_ids:
            return []
        return _parse_commits(
            self.run_git(
                "log", "--no-walk", "--stdin", "-z", _COMMIT_FORMAT_OPTION, stdin=commit_ids
            )
        )

    def read_path_changes(
        self, commit_ids: Sequence[str], paths: Collection[str] = ()
    ) -> list[list[PathChange]]:
        """Return the files that each commit changed relative to its first parent.

        `paths`, if any, limit the result. Symbolic links and submodules are treated as absent, and
        a change of the file mode alone is ignored.
        """
        output = self.run_git(
            *("diff-tree", "--stdin", "-r", "-z", "--root", "--always", "--no-renames"),
            *("--diff-merges=first-parent", "--"),
            *map(encode_path, paths),
            stdin=commit_ids,
        )
        changes_by_commit: list[list[PathChange]] = []
        fields = iter(decode_output(output).split("\0")[:-1])
        for field in fields:
            if field[0] != ":":  # The field is a commit id, which precedes that commit's changes.
                changes_by_commit.append([])
                continue
            old_mode, new_mode, old_id, new_id, _ = field.split(" ")
            path = next(fields)
            old_blob = old_id if old_mode.startswith(":100") else None
            new_blob = new_id if new_mode.startswith("100") else None
            if old_blob != new_blob:
                changes_by_commit[-1].append(PathChange(path, old_blob, new_blob))
        return changes_by_commit

    def detect_renames(
        self, commit_ids: Sequence[str], unreadable_blobs: Iterable[str]
    ) -> list[dict[str, str]]:
        """Return for each commit a mapping from the new path of each renamed file to its old path.

        The content of `unreadable_blobs` is not compared, so only their exact renames are found.
        """
        # git fails on a missing blob, so each is replaced by a placeholder for this call only.
        ref_prefix = f"refs/{os.urandom(8).hex()}/"
        ref_commands = (
            f"create {ref_prefix}{blob} {self.write_object('blob', blob.encode())}"
            for blob in unreadable_blobs
        )
        self.run_git("update-ref", "--stdin", stdin=ref_commands)
        output = self.run_git(
            *("diff-tree", "--stdin", "-r", "-z", "--name-status", "--diff-filter=R"),
            *("-M", f"-l{RENAME_LIMIT}"),
            stdin=commit_ids,
            GIT_REPLACE_REF_BASE=ref_prefix,
        )
        renames_by_commit: dict[str, dict[str, str]] = {commit_id: {} for commit_id in commit_ids}
        fields = iter(decode_output(output).split("\0")[:-1])
        for field in fields:
            if field in renames_by_commit:
                old_paths_by_new_path = renames_by_commit[field]
            else:  # The field is a status such as R087, which is followed by the two paths.
                old_path = next(fields)
                old_paths_by_new_path[next(fields)] = old_path
        return list(renames_by_commit.values())

    def diff_blobs(
        self, pairs: Sequence[tuple[str | None, str | None]], context_lines: int = 0
    ) -> list[bytes]:
        """Return the unified diff of each (old blob id, new blob id) pair, without a file header.

        None stands for a file that does not exist. Each line of a diff is preceded by a newline.
        """
        self.fetch_missing_blobs(blob for pair in pairs for blob in pair if blob)
        # The old and the new blobs are put in two trees, with the index of the pair as the file
        # name. One process then diffs all pairs, and no real file name needs to be parsed.
        tree_ids = [
            self.write_object(
                "tree",
                b"".join(
                    b"100644 %07d\0%b" % (index, bytes.fromhex(blob))
                    for index, pair in enumerate(pairs)
                    if (blob := pair[side])
                ),
            )
            for side in (0, 1)
        ]
        options = f"-U{context_lines}", "--text", "--no-renames", "--full-index"
        output = self.run_git("diff-tree", "-p", *options, *tree_ids)
        patches = [b""] * len(pairs)
        for file_diff in (b"\n" + output[:-1]).split(b"\ndiff --git a/")[1:]:
            if (hunks_start := file_diff.find(b"\n@@ ")) >= 0:
                patches[int(file_diff[:7])] = file_diff[hunks_start:]
        return patches

    def write_object(self, object_type: str, content: bytes) -> str:
        """Write a "blob", "tree" or "commit" to the temporary repository, and return its id."""
        # `git hash-object -w` would update the modification time of the user's copy, if one exists.
        serialized_object = b"%b %d\0%b" % (object_type.encode(), len(content), content)
        object_id = hashlib.new(self.repository.hash_name, serialized_object).hexdigest()
        if self.uncommitted_ids:  # A tree or commit may refer to uncommitted blobs.
            self.uncommitted_ids.add(object_id)
        # `replace_atomically` would recreate a deleted directory with default permissions.
        self._check_repository_exists()
        object_path = self._directory / "objects" / object_id[:2] / object_id[2:]
        with replace_atomically(object_path) as temporary_path:
            temporary_path.write_bytes(zlib.compress(serialized_object, 0))
        return object_id

    def _initialize_repository(self, directory: Path) -> None:
        self._directory = directory
        self._free_blob_cache_bytes = _MAX_BLOB_CACHE_BYTES
        self._env = create_isolated_environment() | {
            "GIT_DIR": str(directory),
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_FLUSH": "0",
        }
        for name in "objects", "objects/info", "refs":
            (directory / name).mkdir()
        (directory / "HEAD").write_text("ref: refs/heads/none\n")
        (directory / "config").write_text(
            _CONFIG_TEMPLATE.format(null_device=os.devnull, hash_name=self.repository.hash_name)
        )
        alternates = [self.repository.git_dir / "objects"]
        if self.blob_store:
            self.blob_store.create_directory()
            alternates.append(self.blob_store.directory)
        (directory / _ALTERNATES_PATH).write_bytes(b"\n".join(map(bytes, alternates)))
        self.shallow_ids = self.repository.read_shallow_ids()
        if self.shallow_ids:
            lines = (f"{commit_id}\n" for commit_id in self.shallow_ids)
            (directory / "shallow").write_text("".join(lines))

    def _check_repository_exists(self) -> None:
        """Raise if the alternates file is deleted, as git would report every object as missing."""
        if not (self._directory / _ALTERNATES_PATH).exists():
            raise DormantError(
                f"The temporary directory {self._directory} was deleted while in use."
                " Run the command again.",
                code="disk",
            )

    def _read_local_sizes(self, names: Collection[str]) -> dict[str, int]:
        """Return the result of `read_sizes` without fetching anything."""
        sizes_by_name = self._sizes_by_name
        uncached_names = [name for name in names if name not in sizes_by_name]
        lines = self._read_object_info("%(objectsize)", uncached_names)
        sizes_by_name.update(
            (name, int(line))
            for name, line in zip(uncached_names, lines, strict=True)
            if line.isdigit()
        )
        return {name: sizes_by_name[name] for name in names if name in sizes_by_name}

    def _read_object_info(self, line_format: str, names: Collection[str]) -> list[str]:
        """Return the line that `git cat-file --batch-check` prints for each of `names`."""
        if not names:
            return []
        output = self.run_git("cat-file", "--buffer", f"--batch-check={line_format}", stdin=names)
        return decode_output(output).split("\n")[:-1]


def _parse_commits(log_output: bytes) -> list[RawCommit]:
    """Parse the output of `git log -z` with `_COMMIT_FORMAT_OPTION`."""
    commits = []
    for record in decode_output(log_output).split("\0")[:-1]:
        object_ids, committer_date, author_date, name, email, message = record.split("\n", 5)
        tree_id, commit_id, *parent_ids = object_ids.split()
        dates = int(committer_date or 0), int(author_date or committer_date or 0)
        commits.append(RawCommit(commit_id, parent_ids, tree_id, *dates, name, email, message))
    return commits
