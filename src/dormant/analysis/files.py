"""The `files` command: list every file of a commit, and why it is selected or excluded."""

from dataclasses import dataclass, field

from dormant.analysis.path_filter import warn_about_unmatched_patterns
from dormant.analysis.workspace import RepositorySource, open_history
from dormant.config.options import RepositoryOptions
from dormant.history.contents import (
    EXCLUSION_REASONS_BY_MODE,
    FileClassification,
    classify_files,
    iter_jobs_with_texts,
)
from dormant.history.history import History
from dormant.history.revisions import RevisionDraft, TrackedFile
from dormant.languages.registry import TEXT, detect_dialect
from dormant.languages.selection.file_selection import FileSelection

_MAX_BATCH_BYTES = 30_000_000  # The amount of file content that is in memory at one time.


@dataclass(frozen=True, kw_only=True)
class FilesRequest:
    """The options of `files`."""

    options: RepositoryOptions = field(default_factory=RepositoryOptions)


@dataclass(frozen=True)
class FileInfo:
    """One file of a commit, and the decision whether Dormant analyzes it."""

    path: str
    selected: bool
    reason: str  # Why the file is selected or excluded; see docs/files.md.
    language: str | None  # None for an excluded file.
    lines: int | None  # The number of code lines, or None for an excluded file.


def run_files(repo: RepositorySource, request: FilesRequest) -> list[FileInfo]:
    """Return every file of the head commit, sorted by path. No other commit is read."""
    with open_history(repo, request.options, exclude_future_tags=True, recent=True) as history:
        warn_about_unmatched_patterns(history, request.options)
        return _list_files(history)


def _list_files(history: History) -> list[FileInfo]:
    """Classify the entries of the head commit, and detect the language of the selected ones."""
    drafts_by_entry = {
        entry: RevisionDraft(TrackedFile.create_untracked(), entry.path, entry.id, (), None)
        for entry in history.get_head_entries()
    }
    regular_file_drafts = (
        draft
        for entry, draft in drafts_by_entry.items()
        if entry.mode not in EXCLUSION_REASONS_BY_MODE
    )
    classifications_by_draft = classify_files(history, regular_file_drafts)
    classifications_by_entry = {
        entry: classifications_by_draft.get(draft)
        or FileClassification(EXCLUSION_REASONS_BY_MODE[entry.mode])
        for entry, draft in drafts_by_entry.items()
    }

    selected_blobs = {
        entry: [entry.id]
        for entry, classification in classifications_by_entry.items()
        if not classification.exclusion_reason
    }
    languages_by_entry = {
        entry: detect_dialect(entry.path, text) or TEXT
        for entry, [text] in iter_jobs_with_texts(history.objects, selected_blobs, _MAX_BATCH_BYTES)
    }

    files = []
    for entry, classification in classifications_by_entry.items():
        if reason := classification.exclusion_reason:
            files.append(FileInfo(entry.path, False, reason, None, None))
        else:
            reason = _get_selection_reason(history.get_file_selection(), entry.path)
            language, line_count = languages_by_entry[entry], classification.code_line_count
            files.append(FileInfo(entry.path, True, reason, language.name, line_count))
    return files


def _get_selection_reason(selection: FileSelection, path: str) -> str:
    """Return which rule of `selection` selected the file at `path`."""
    if selection.match_add_patterns(path) is not None:
        return "added"
    return "included" if selection.include else "source code"
