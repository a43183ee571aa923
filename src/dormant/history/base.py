"""The operations that the full history and a path-limited history have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from dormant.common.memoize import memoize
from dormant.config.settings import Settings
from dormant.git.objects import ObjectStore, PathChange, RawCommit
from dormant.history.blame import BlameTracker
from dormant.history.cache import Cache
from dormant.history.graph import Commit
from dormant.history.path_changes import read_path_changes, read_renames
from dormant.history.revisions import FileRevision

if TYPE_CHECKING:
    from dormant.languages.selection.file_selection import FileSelection

IGNORE_REVS_FILE_NAME = ".git-blame-ignore-revs"
_COMMIT_ID_AT_LINE_START = re.compile(r"(?m)^\W*?([0-9a-fA-F]{7,64})\b")


class BaseHistory(ABC):
    """A set of commits with their edits and blame, which is all that SZZ needs.

    Code that accepts this type works with both `History` and `PathLimitedHistory`. Releases and
    the per-commit record stores exist only in `History`. `head_id` is the commit whose ignore list
    and attributes apply.
    """

    def __init__(
        self, objects: ObjectStore, cache: Cache, settings: Settings, head_id: str
    ) -> None:
        self.objects = objects
        self.cache = cache
        self.settings = settings
        self.head_id = head_id
        self._changes_by_commit: dict[Commit, list[PathChange]] = {}

    @abstractmethod
    def get_commits(self) -> list[Commit]:
        """Return the commits in landing order. The `index` of a commit is its position here."""

    @abstractmethod
    def get_file_selection(self) -> "FileSelection":
        """Return the rules that determine which files are analysed."""

    @abstractmethod
    def load_edited_revisions(self) -> list[list[FileRevision]]:
        """Diff the selected files, and return the revisions of each commit, by commit index.

        A revision is included if its file had a selected path at or before that commit. Its `edit`
        is set, unless its content is missing or too large.
        """

    @abstractmethod
    def load_blame_tracker(self) -> BlameTracker:
        """Return the tracker that finds the commit which wrote each line of a selected file."""

    @abstractmethod
    def find_cited_commits(self, commit_ids: Iterable[str]) -> Mapping[str, Commit | RawCommit]:
        """Return the commit that each full or abbreviated id in a message or correction refers to.

        An id that refers to no commit is omitted.
        """

    @memoize
    def get_commits_by_id(self) -> dict[str, Commit]:
        """Return the commits, by full id."""
        return {commit.id: commit for commit in self.get_commits()}

    def find_commits(self, commit_ids: Iterable[str]) -> dict[str, Commit]:
        """Map each full or abbreviated id that names a commit of this history to that commit."""
        full_ids = self.objects.expand_commit_ids(commit_ids)
        return {
            name: commit
            for name, full_id in full_ids.items()
            if (commit := self.get_commits_by_id().get(full_id))
        }

    @memoize
    def get_exclusion_reason(self, path: str) -> str | None:
        """Return the reason that the file selection excludes `path`, or None if it is selected."""
        return self.get_file_selection().get_path_exclusion(path)

    @memoize
    def get_ignored_commits(self) -> set[Commit]:
        """Return the commits that blame skips, from the head's ignore list and the settings."""
        [content] = self.objects.read_blobs([f"{self.head_id}:{IGNORE_REVS_FILE_NAME}"])
        text_without_comments = re.sub("#.*", "", (content or b"").decode(errors="replace"))
        ignored_ids = _COMMIT_ID_AT_LINE_START.findall(text_without_comments)
        return set(self.find_commits([*ignored_ids, *self.settings.ignore_revs]).values())

    def diff_commits(self, commits: Iterable[Commit]) -> None:
        """Ensure that `load_edited_revisions` has the edits of `commits`.

        Only the histories of `dormant.history.untruncated` defer any diff until this call.
        """
        self.load_edited_revisions()

    def load_path_changes(self, commits: Sequence[Commit]) -> list[list[PathChange]]:
        """Return all files, selected or not, that each commit changed since its first parent."""
        changes_by_commit = self._changes_by_commit
        if unread_commits := [commit for commit in commits if commit not in changes_by_commit]:
            changes = read_path_changes(self.objects, self.cache, unread_commits)
            changes_by_commit.update(zip(unread_commits, changes, strict=True))
        return [changes_by_commit[commit] for commit in commits]

    def load_renames(self, commits: Sequence[Commit]) -> dict[str, dict[str, str]]:
        """Return, by commit id, a mapping from the new path of each renamed file to its old path.

        Merges are omitted, because their renames belong to the commits of the merged branch. Other
        commits without a rename may be omitted, as are boundary commits.
        """
        non_merge_commits = [
            commit for commit in commits if len(commit.parents) < 2 and not commit.is_boundary
        ]
        commit_ids = [commit.id for commit in non_merge_commits]
        changes_by_id = dict(
            zip(commit_ids, self.load_path_changes(non_merge_commits), strict=True)
        )
        return read_renames(self.objects, self.cache, changes_by_id)
