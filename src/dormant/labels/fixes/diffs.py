"""Assess the diff of a candidate fix: whether it changes code, and which files had the bug."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dormant.git.objects import get_subject
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.revisions import FileRevision
from dormant.labels.file_fixes import FileFix, load_file_fixes
from dormant.labels.fixes.evidence import FixEvidence

MAX_FIX_FILES = 50  # A commit that changes more files is a bulk change, whatever its message says.
# In a commit that also does other work, a file with more changed lines is probably not the fix.
MAX_MIXED_FIX_LINES = 30

# These strings are values of `reason` in the output of `dormant fixes --rejected`.
NO_SELECTED_FILE_REASON = "no selected file changed"
NO_CODE_CHANGE_REASON = "no code changed"
BULK_CHANGE_REASON = "a bulk change"

_GENERIC_NAMES = {"main", "index", "init", "mod", "lib", "tasks", "defaults", "vars", "handlers"}


class DiffAssessment(NamedTuple):
    """What the diff shows about a commit for which there is evidence of a fix."""

    file_fixes: tuple[FileFix, ...]  # The changes to the files that probably had the bug.
    # Why the commit is not a fix, unless its evidence is authoritative.
    rejection_reason: str | None


def assess_diffs(history: History, records: Iterable[FixEvidence]) -> dict[Commit, DiffAssessment]:
    """Return an assessment for each commit of `records`, using its first record's `fix_clause`."""
    fix_clauses: dict[Commit, str] = {}
    for record in records:
        fix_clauses.setdefault(record.commit, record.fix_clause)
    revisions_by_commit = history.load_edited_revisions()
    file_fixes_by_revision = load_file_fixes(
        history,
        [revision for commit in fix_clauses for revision in revisions_by_commit[commit.index]],
    )

    assessments = {}
    for commit, fix_clause in fix_clauses.items():
        revisions = revisions_by_commit[commit.index]
        code_changes = [
            file_fixes_by_revision[revision]
            for revision in revisions
            if revision in file_fixes_by_revision
        ]
        has_modified_file = _has_modified_selected_file(history, revisions)
        if history.settings.fix_files == "all":
            file_fixes, is_accepted = code_changes, has_modified_file
        else:
            file_fixes = select_likely_faulty_files(code_changes, commit.message, fix_clause)
            is_accepted = bool(file_fixes)

        if is_accepted:
            rejection_reason = None
        elif code_changes:
            rejection_reason = BULK_CHANGE_REASON
        elif has_modified_file:
            rejection_reason = NO_CODE_CHANGE_REASON
        else:
            rejection_reason = NO_SELECTED_FILE_REASON
        assessments[commit] = DiffAssessment(tuple(file_fixes), rejection_reason)
    return assessments


def select_likely_faulty_files(
    file_fixes: Sequence[FileFix], message: str, fix_clause: str
) -> list[FileFix]:
    """Return those of one commit's `file_fixes` whose files probably had the bug.

    `fix_clause` is the part of `message` about the fix, or "" if the message names no other work.
    """
    candidates = [file_fix for file_fix in file_fixes if not file_fix.is_import_only]
    candidates = candidates or list(file_fixes)
    if len(candidates) > MAX_FIX_FILES:
        named_fixes = _select_named_files(candidates, fix_clause or get_subject(message))
        return named_fixes if len(named_fixes) <= MAX_FIX_FILES else []
    if not fix_clause or len(candidates) <= 1:
        return candidates
    small_fixes = [
        file_fix for file_fix in candidates if _count_changed_lines(file_fix) <= MAX_MIXED_FIX_LINES
    ]
    small_rewrites = [file_fix for file_fix in small_fixes if not file_fix.is_addition_only]
    return (
        _select_named_files(candidates, fix_clause) or small_rewrites or small_fixes or candidates
    )


def _has_modified_selected_file(history: History, revisions: Iterable[FileRevision]) -> bool:
    """Return whether one of `revisions` is of a selected file, and neither adds nor deletes it."""
    return any(
        revision.parents and revision.blob and not history.get_exclusion_reason(revision.path)
        for revision in revisions
    )


def _select_named_files(file_fixes: Sequence[FileFix], text: str) -> list[FileFix]:
    """Return the `file_fixes` whose short names equal one to three consecutive words of `text`."""
    words = re.findall("[a-z0-9]+", text.lower())
    phrases = {
        "".join(words[start : start + word_count])
        for start in range(len(words))
        for word_count in (1, 2, 3)
    }
    return [
        file_fix for file_fix in file_fixes if _get_short_name(file_fix.revision.path) in phrases
    ]


def _get_short_name(path: str) -> str:
    """Return the last specific component of `path`: "nginx" for roles/nginx/tasks/main.yml."""
    components = reversed(path.lower().split("/"))
    stems = (re.sub("[^a-z0-9]", "", component.partition(".")[0]) for component in components)
    return next((stem for stem in stems if stem not in _GENERIC_NAMES), "")


def _count_changed_lines(file_fix: FileFix) -> int:
    edit = file_fix.revision.edit
    return edit.added_count + edit.deleted_count if edit else 0
