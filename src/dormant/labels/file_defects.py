"""Find the ledger's defects of a few files, without diffing or classifying the other commits."""

from collections.abc import Collection
from math import inf

from dormant.history.graph import Commit
from dormant.history.revisions import TrackedFile
from dormant.history.untruncated import FileFocusedHistory, diff_ancestors
from dormant.labels.defects import Defect
from dormant.labels.equivalent_commits import EquivalentCommits
from dormant.labels.fixes.diffs import MAX_FIX_FILES
from dormant.labels.fixes.search import search_fixes_among
from dormant.labels.ledger_builder import LedgerBuilder


def find_file_defects(history: FileFocusedHistory, files: Collection[TrackedFile]) -> list[Defect]:
    """Return the defects of `files`, in the ledger's order.

    The setting `proportion` is not supported, because that estimate depends on every bug.
    """
    commits = {revision.commit for file in files for revision in file.revisions}
    history.diff_commits(commits | _find_backport_context(history, commits))
    fixes = search_fixes_among(history, commits)
    traced_fixes = [
        fix for fix in fixes if any(file_fix.revision.file in files for file_fix in fix.file_fixes)
    ]
    # SZZ pools the evidence of all files of a fix, so it also needs the history of the others.
    fixed_files = {
        file_fix.revision.file for fix in traced_fixes for file_fix in fix.uncorrected_file_fixes
    }
    diff_ancestors(history, [revision for file in fixed_files for revision in file.revisions])
    defects: list[Defect] = []
    equivalent_commits = EquivalentCommits(history)
    LedgerBuilder(history, fixes, equivalent_commits, defects, -1, traced_fixes).update_defects()
    return [defect for defect in defects if defect.file in files]


def _find_backport_context(history: FileFocusedHistory, commits: set[Commit]) -> set[Commit]:
    """Return the commits to the other files of those `commits` that are on release branches.

    Matching a backport needs their diffs. Without this set, they would be read file by file.
    """
    is_merged = history.get_ancestry_index().is_merged
    files: set[TrackedFile] = set()
    for commit in commits:
        revisions = history.load_edited_revisions()[commit.index]
        if len(revisions) <= MAX_FIX_FILES and not is_merged(commit, inf):
            files.update(revision.file for revision in revisions)
    return {revision.commit for file in files for revision in file.revisions}
