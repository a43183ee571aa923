"""Determine which revisions are diffed: those of every file that has had a selected path.

If a rename brings a file into the selection, its earlier revisions are diffed at that commit,
because blame needs them. They are stored with that commit, so that the record of each commit
depends only on what had landed by then.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

from dormant.history.patches import Edit
from dormant.history.revisions import FileRevision, RevisionIndex, TrackedFile


class StoredEdits(Struct, array_like=True, gc=False):
    """The edits that were computed for one commit, by revision index."""

    commit_edits: dict[int, Edit | None]  # The commit's own revisions.
    earlier_edits: dict[int, Edit | None]  # Older revisions of the files that it made selected.


class EditIndex:
    """The diffed revisions of each commit. The constructor restores the edits in `records`.

    `revisions_by_commit` has, by commit index, the commit's revisions of selected files. A commit
    can move lines between these, and `CarriedLines.source_index` is a position in that list.
    """

    def __init__(self, revision_index: RevisionIndex, records: Sequence[StoredEdits]) -> None:
        self._revision_index = revision_index
        self._selected_files: set[TrackedFile] = set()
        revisions = revision_index.revisions
        for record in records:
            for edits_by_index in record.commit_edits, record.earlier_edits:
                for index, edit in edits_by_index.items():
                    revision = revisions[index]
                    revision.edit = edit
                    self._selected_files.add(revision.file)
        self.revisions_by_commit = [
            [revisions[index] for index in record.commit_edits] for record in records
        ]

    def add_remaining_commits(
        self,
        get_exclusion_reason: Callable[[str], str | None],
        compute_edits: Callable[[list[list[FileRevision]]], None],
    ) -> list[StoredEdits]:
        """Diff the commits that have no record yet, and return a record for each.

        `compute_edits` must set the `edit` of revisions, which it receives grouped by commit.
        """
        first_new_index = len(self.revisions_by_commit)
        earlier_revisions_by_commit = []
        groups: list[list[FileRevision]] = []
        for revisions in self._revision_index.revisions_by_commit[first_new_index:]:
            earlier_revisions = self._select_new_files(revisions, get_exclusion_reason)
            selected_revisions = [
                revision for revision in revisions if revision.file in self._selected_files
            ]
            earlier_revisions_by_commit.append(earlier_revisions)
            self.revisions_by_commit.append(selected_revisions)
            # Each earlier revision is a group of its own, so no moves between files are detected.
            groups += ([revision] for revision in earlier_revisions)
            if selected_revisions:
                groups.append(selected_revisions)
        compute_edits(groups)
        return [
            StoredEdits(_collect_edits(selected_revisions), _collect_edits(earlier_revisions))
            for selected_revisions, earlier_revisions in zip(
                self.revisions_by_commit[first_new_index:], earlier_revisions_by_commit, strict=True
            )
        ]

    def _select_new_files(
        self, revisions: list[FileRevision], get_exclusion_reason: Callable[[str], str | None]
    ) -> list[FileRevision]:
        """Add the files that one commit's `revisions` bring into the selection.

        Return the revisions of those files from before the commit, parents first.
        """
        selected_files = self._selected_files
        pending_files = [
            revision.file
            for revision in revisions
            if revision.file not in selected_files and not get_exclusion_reason(revision.path)
        ]
        # In a merge, a revision's parent can belong to another file, whose lines are then needed.
        pending_files += [
            parent.file
            for revision in revisions
            if revision.file in selected_files
            for parent in revision.parents
        ]
        earlier_revisions = []
        while pending_files:
            file = pending_files.pop()
            if file in selected_files:
                continue
            selected_files.add(file)
            for revision in file.revisions:
                if revision.index <= revisions[-1].index:
                    pending_files += [parent.file for parent in revision.parents]
                if revision.index < revisions[0].index:
                    earlier_revisions.append(revision)
        return sorted(earlier_revisions, key=lambda revision: revision.index)


def _collect_edits(revisions: Sequence[FileRevision]) -> dict[int, Edit | None]:
    return {revision.index: revision.edit for revision in revisions}
