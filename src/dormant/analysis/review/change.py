"""Read a commit, a range or uncommitted work as one change: a draft of each file after its base."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dormant.analysis.review.classification import ChangeClassification, create_draft
from dormant.analysis.review.renames import normalize_source
from dormant.git.fetch_commands import format_unshallow_command
from dormant.history.contents import classify_files, iter_jobs_with_texts
from dormant.history.diffing import attach_edits
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.revisions import FileRevision, RevisionDraft
from dormant.history.shallow import is_history_missing
from dormant.labels.file_fixes import CodeChange, load_code_changes

MINIFIED_LINE_BYTES = 200  # the mean line length from which joined lines count as minified


class Change(Struct, frozen=True):
    """The differences between a base commit and a head commit or the uncommitted work."""

    base: Commit
    head: str | None  # None for uncommitted work
    base_files: dict[str, FileRevision]  # by path
    classification: ChangeClassification
    # The new state of each selected file. Its parent, if it has one, is the file at the base.
    drafts: list[RevisionDraft]
    # The drafts that are not deleted and whose code changes, with their edits.
    code_changes: dict[RevisionDraft, CodeChange]
    has_only_new_files: bool  # whether no draft was a selected file at the base
    unreadable_reasons: dict[str, str]  # by path, why the edits of a source file cannot be analyzed
    # The `git fetch` command that adds the history which a shallow clone lacks, if it lacks any.
    fetch_command: str | None

    @property
    def edit_count(self) -> int:
        """The number of hunks that change the code of files that exist at the base."""
        return sum(len(code_change.rewrites) for code_change in self.code_changes.values())


def read_change(
    history: History,
    base: Commit,
    base_tree: Iterable[FileRevision],
    head: str | None,
    classification: ChangeClassification,
) -> Change:
    """Diff the files that `classification` selects against their revisions in `base_tree`."""
    base_files = {revision.path: revision for revision in base_tree}
    drafts = []
    for old_path, path, blob in classification.selected_files:
        if (parent := base_files.get(old_path)) is not None:
            drafts.append(RevisionDraft(parent.file, path, blob, (parent,), None))
        else:
            drafts.append(create_draft(path, blob))
    surviving_drafts = [draft for draft in drafts if draft.blob]
    minified_paths = _normalize_blobs(history, surviving_drafts)
    if drafts:
        attach_edits(history.objects, history.cache, [drafts])

    old_contents = classify_files(history, (parent for draft in drafts for parent in draft.parents))
    edits_by_draft = _read_code_changes(history, drafts)
    code_changes = {}
    for draft, content in classify_files(history, surviving_drafts).items():
        if content.exclusion_reason:  # An excluded file has no line count.
            has_code = bool(draft.edit and any(draft.edit.added_checksums))
        else:
            has_code = bool(content.code_line_count)
        had_code = any(old_contents[parent].code_line_count for parent in draft.parents)
        if draft in edits_by_draft:
            code_changes[draft] = edits_by_draft[draft]
        elif has_code and not had_code:
            code_changes[draft] = CodeChange.from_rewrites()
    minified_reasons = dict.fromkeys(minified_paths, "minified")
    repository = history.objects.repository
    return Change(
        base=base,
        head=head,
        base_files=base_files,
        classification=classification,
        drafts=drafts,
        code_changes=code_changes,
        has_only_new_files=all(content.exclusion_reason for content in old_contents.values()),
        unreadable_reasons=classification.unreadable_reasons | minified_reasons,
        fetch_command=format_unshallow_command(repository) if is_history_missing(history) else None,
    )


def _normalize_blobs(history: History, drafts: Sequence[RevisionDraft]) -> list[str]:
    """Undo the NUL bytes and CR line endings that the change introduces, by replacing each `blob`.

    Return the paths of the files that the change minifies, which cannot be undone.
    """
    blobs: dict[RevisionDraft, list[str | None]] = {}
    for draft in drafts:
        old_blob = draft.parents[0].blob if draft.parents else None
        if old_blob != draft.blob:
            blobs[draft] = [old_blob, draft.blob]
    minified_paths = []
    for draft, (old_text, new_text) in iter_jobs_with_texts(history.objects, blobs):
        normalized_text = normalize_source(new_text)
        if normalized_text != new_text and normalize_source(old_text) == old_text:
            draft.blob = history.objects.write_object("blob", normalized_text)
        line_count = normalized_text.count(b"\n") + 1
        has_long_lines = len(normalized_text) > MINIFIED_LINE_BYTES * line_count
        if has_long_lines and 2 * line_count < old_text.count(b"\n"):
            minified_paths.append(draft.path)
    return minified_paths


def _read_code_changes(
    history: History, drafts: Sequence[RevisionDraft]
) -> dict[RevisionDraft, CodeChange]:
    """Call `load_code_changes`, with the old path for each file that moves to an excluded one."""
    drafts_by_alias = {}
    for draft in drafts:
        is_excluded = draft.parents and history.get_exclusion_reason(draft.path)
        alias = replace(draft, path=draft.parents[0].path) if is_excluded else draft
        drafts_by_alias[alias] = draft
    code_changes = load_code_changes(history, list(drafts_by_alias))
    return {drafts_by_alias[alias]: code_change for alias, code_change in code_changes.items()}
