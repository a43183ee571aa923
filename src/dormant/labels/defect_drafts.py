"""List the defects that the fixes reveal, without tracing their origins or their releases.

The line model needs only which files each fix repaired, and which fixes repeat an earlier one.
`LedgerBuilder` uses the same events and the same index, so its defects match these drafts.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from dormant.common.dates import Timestamp
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.history import History
from dormant.history.revisions import TrackedFile
from dormant.labels.defects import DefectDraft
from dormant.labels.equivalent_fixes import EquivalentFixes, list_known_commits
from dormant.labels.file_fixes import FileFix
from dormant.labels.fixes.search import Fix, FixSearchResult

AnyDefect = TypeVar("AnyDefect", bound=DefectDraft)
# What two entries of the same bug share: a fix commit, an evidence commit or a tracker's bug key.
_BugIdentifier = Commit | str


class FixEvent(NamedTuple):
    """A date on which a fix became known, or on which another of its bugs was resolved."""

    known_at: Timestamp
    fix: Fix


class FirstDefectIndex(Generic[AnyDefect]):
    """Finds the first entry of a bug in a file. Entries must be added in chronological order."""

    def __init__(self) -> None:
        self._first_defects: dict[tuple[_BugIdentifier, TrackedFile], AnyDefect] = {}

    def add_defect(self, defect: AnyDefect) -> None:
        """Record `defect`, so that later entries of the same bug and file find the first entry."""
        for identifier in _list_bug_identifiers(defect.fix, defect.known_at):
            self._first_defects.setdefault((identifier, defect.file), defect.first_defect or defect)

    def find_first_defect(
        self, event: FixEvent, file: TrackedFile, equivalent_fix_commits: Iterable[Commit]
    ) -> AnyDefect | None:
        """Return the first entry of the bug that `event` fixes in `file`, if it has one."""
        identifiers = (*_list_bug_identifiers(event.fix, event.known_at), *equivalent_fix_commits)
        defects = (self._first_defects.get((identifier, file)) for identifier in identifiers)
        return next(filter(None, defects), None)


class _StoredDraft(Struct, array_like=True, gc=False):
    fix_commit_index: int
    file_fix_index: int  # In `Fix.file_fixes`.
    first_draft_index: int | None


class _StoredDrafts(Struct, array_like=True, gc=False):
    """The cache entry of one commit: what became known since the previous commit landed."""

    new_drafts: tuple[_StoredDraft, ...]


def sort_events(history: History, events: Iterable[FixEvent]) -> list[FixEvent]:
    """Return `events` in the order of the ledger, which is chronological."""
    is_merged = history.get_ancestry_index().is_merged

    def get_sort_key(event: FixEvent) -> tuple[Timestamp, bool, tuple[Timestamp, int]]:
        # If a fix and its backport become known together, the main line's commit comes first.
        is_backport = not is_merged(event.fix.commit, event.known_at)
        return event.known_at, is_backport, get_chronological_key(event.fix.commit)

    return sorted(events, key=get_sort_key)


def load_defect_drafts(
    history: History, search: FixSearchResult, cache_key: str
) -> list[DefectDraft]:
    """Return a draft of each defect of the ledger, provided that no affected versions are used.

    `cache_key` is that of the ledger. Only the fixes that are not in the cache are processed.
    """
    store = history.open_record_store(_StoredDrafts, cache_key)
    drafts = _deserialize_drafts(search.fixes, store.records)
    cached_draft_count = len(drafts)
    commits = history.get_commits()
    cached_until = commits[store.loaded_count - 1].landed_at if store.loaded_count else -1
    if new_fixes := [fix for fix in search.fixes if fix.file_fixes and fix.known_at > cached_until]:
        _append_drafts(history, search, new_fixes, drafts)

    records_by_commit_index = _serialize_drafts(history, drafts, cached_draft_count)
    store.extend(
        [
            _StoredDrafts(tuple(records_by_commit_index.get(commit.index, ())))
            for commit in commits[store.loaded_count :]
        ]
    )
    return drafts


def _append_drafts(
    history: History, search: FixSearchResult, new_fixes: Sequence[Fix], drafts: list[DefectDraft]
) -> None:
    """Append the drafts of `new_fixes`, which became known after all of `drafts`."""
    code_fixes = [fix for fix in search.fixes if fix.file_fixes]
    equivalent_fixes = EquivalentFixes(code_fixes, search.equivalent_commits)
    fixed_files = {file_fix.revision.file for fix in new_fixes for file_fix in fix.file_fixes}
    first_defects = FirstDefectIndex[DefectDraft]()
    for draft in drafts:
        if draft.file in fixed_files:
            first_defects.add_defect(draft)

    file_fixes_without_origin = _find_file_fixes_without_origin(history, new_fixes)
    for event in sort_events(history, (FixEvent(fix.known_at, fix) for fix in new_fixes)):
        known_at, fix = event
        for file_fix in fix.file_fixes:
            if file_fix in file_fixes_without_origin:
                continue
            file = file_fix.revision.file
            fix_commits = list_known_commits(equivalent_fixes.find_for_file(fix, file), known_at)
            first_defect = first_defects.find_first_defect(event, file, fix_commits)
            drafts.append(DefectDraft(fix, file_fix, known_at, first_defect))
            first_defects.add_defect(drafts[-1])


def _find_file_fixes_without_origin(history: History, fixes: Sequence[Fix]) -> set[FileFix]:
    """Return the file fixes for which SZZ finds no origin, so that they reveal no defect.

    The author of a removed or adjacent line is always a candidate. SZZ therefore runs only for the
    rare fix that has no such line, such as one that adds code to an empty file.
    """
    undecided_fixes = [fix for fix in fixes if not all(map(_has_line_to_blame, fix.file_fixes))]
    if not undecided_fixes:
        return set()
    from dormant.labels.szz.origins import find_origins

    origins_by_file_fix = find_origins(history, undecided_fixes)
    return {file_fix for file_fix, origins in origins_by_file_fix.items() if not origins}


def _has_line_to_blame(file_fix: FileFix) -> bool:
    return not file_fix.is_addition_only or bool(file_fix.adjacent_lines)


def _list_bug_identifiers(fix: Fix, as_of: Timestamp) -> list[_BugIdentifier]:
    return [fix.commit, fix.evidence_commit, *(bug.key for bug in fix.get_bugs(as_of))]


def _deserialize_drafts(
    fixes: Sequence[Fix], entries: Sequence[_StoredDrafts]
) -> list[DefectDraft]:
    fixes_by_commit_index = {fix.commit.index: fix for fix in fixes}
    drafts: list[DefectDraft] = []
    for record in [record for entry in entries for record in entry.new_drafts]:
        fix, first_index = fixes_by_commit_index[record.fix_commit_index], record.first_draft_index
        first_draft = None if first_index is None else drafts[first_index]
        file_fix = fix.file_fixes[record.file_fix_index]
        drafts.append(DefectDraft(fix, file_fix, fix.known_at, first_draft))
    return drafts


def _serialize_drafts(
    history: History, drafts: Sequence[DefectDraft], start_index: int
) -> dict[int, list[_StoredDraft]]:
    """Return the records of the drafts from `start_index` on, by the commit that stores them."""
    draft_indexes = {draft: index for index, draft in enumerate(drafts)}
    records_by_commit_index = defaultdict(list)
    for draft in drafts[start_index:]:
        record = _StoredDraft(
            draft.fix.commit.index,
            draft.fix.file_fixes.index(draft.file_fix),
            draft_indexes[draft.first_defect] if draft.first_defect else None,
        )
        records_by_commit_index[history.count_commits_landed_before(draft.known_at)].append(record)
    return records_by_commit_index
