"""What a commit changed in the code of each selected file, ignoring formatting and captions.

A *caption* is a line that only describes code, such as the name of an Ansible task.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Self

from msgspec import Struct, msgpack

from dormant.history.base import BaseHistory
from dormant.history.cache import compute_digest
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.patches import Rewrite, decode_rewrites, encode_record
from dormant.history.revisions import AnyRevision, FileRevision, RevisionDraft
from dormant.labels.signatures import Signature, is_import_rewrite, select_signature
from dormant.languages.base import Language
from dormant.languages.boilerplate import BoilerplateClassifier
from dormant.languages.registry import TEXT, get_language

# Finding captions requires a parse, so it is skipped for a hunk that removes more lines than this.
MAX_CAPTION_LINES = 4

_EMPTY_REWRITES = encode_record([])
_EMPTY_SIGNATURE = msgpack.encode(Signature([], []))


class CodeChange(Struct, eq=False, array_like=True, dict=True):
    """The change to the code of one file. Line indexes start at 0.

    The rewrites and the signature stay encoded until they are read, because a run with a warm
    cache reads few of them.
    """

    packed_rewrites: bytes
    is_addition_only: bool  # Whether the change removes no code.
    is_import_only: bool  # Whether every changed line belongs to an import.
    packed_signature: bytes

    @classmethod
    def from_rewrites(cls, rewrites: Sequence[Rewrite] = ()) -> Self:
        """Return the change that consists of `rewrites`, with an empty signature."""
        is_addition_only = not any(rewrite.removed_lines for rewrite in rewrites)
        return cls(
            encode_record(rewrites),
            is_addition_only,
            is_import_only=False,
            packed_signature=_EMPTY_SIGNATURE,
        )

    def to_file_fix(self, revision: FileRevision) -> "FileFix":
        """Return this change as part of a fix. `revision` is the file after the change."""
        return FileFix(
            self.packed_rewrites,
            self.is_addition_only,
            self.is_import_only,
            self.packed_signature,
            revision,
        )

    @cached_property
    def rewrites(self) -> list[Rewrite]:
        """Return the hunks that change code."""
        return decode_rewrites(self.packed_rewrites)

    @cached_property
    def signature(self) -> Signature:
        """Return the lines that identify the code before and after the change."""
        return msgpack.decode(self.packed_signature, type=Signature)

    @property
    def removed_lines(self) -> list[int]:
        """Return the removed or rewritten code lines, as indexes in the old file."""
        return [line for rewrite in self.rewrites for line in rewrite.removed_lines]

    @property
    def adjacent_lines(self) -> list[int]:
        """Return the code lines around the hunks that only add code, as indexes in the old file."""
        return [line for rewrite in self.rewrites for line in rewrite.adjacent_lines]

    @property
    def added_lines(self) -> list[int]:
        """Return the added code lines, as indexes in the new file."""
        return [line for rewrite in self.rewrites for line in rewrite.added_lines]


class FileFix(CodeChange, eq=False):
    """The change that a fix made to one file."""

    revision: FileRevision  # The file after the fix.

    @property
    def parent_revision(self) -> FileRevision:
        """Return the file before the fix, which contains the faulty code."""
        return self.revision.parents[0]


def load_file_fixes(
    history: BaseHistory, revisions: Sequence[FileRevision]
) -> dict[FileRevision, FileFix]:
    """Return the result of `load_code_changes`, with each change attached to its revision."""
    changes = load_code_changes(history, revisions)
    return {revision: change.to_file_fix(revision) for revision, change in changes.items()}


def load_code_changes(
    history: BaseHistory, revisions: Sequence[AnyRevision]
) -> dict[AnyRevision, CodeChange]:
    """Return the change of each of `revisions` that changes code in an existing, selected file."""
    keys_by_revision = {
        revision: f"{revision.parents[0].blob}{revision.blob}{revision.path}"
        for revision in sorted(revisions, key=lambda revision: revision.path)
        if not history.get_exclusion_reason(revision.path)
        if revision.edit and revision.edit.packed_rewrites != _EMPTY_REWRITES
    }
    settings_digest = compute_digest(history.get_file_selection(), history.settings.fix_files)[:8]
    changes_by_key = history.cache.get_or_compute_many(
        f"code-changes-{settings_digest}",
        CodeChange,
        {key: revision for revision, key in keys_by_revision.items()},
        partial(_read_code_changes, history),
        "Reading fixes",
        max_batch_weight=500,
    )
    changes = {}
    for revision in filter(keys_by_revision.__contains__, revisions):
        change = changes_by_key[keys_by_revision[revision]]
        if change.packed_rewrites != _EMPTY_REWRITES:
            changes[revision] = change
    return changes


def _read_code_changes(
    history: BaseHistory, revisions: Sequence[RevisionDraft]
) -> list[CodeChange]:
    blobs = {revision: (revision.parents[0].blob, revision.blob) for revision in revisions}
    return [
        _compute_code_change(history, revision, *texts)
        for revision, texts in iter_jobs_with_texts(history.objects, blobs)
    ]


def _compute_code_change(
    history: BaseHistory, revision: RevisionDraft, old_text: bytes, new_text: bytes
) -> CodeChange:
    """Return the change of `revision`, which is empty if both texts are excluded by content."""
    get_exclusion = partial(history.get_file_selection().get_content_exclusion, revision.path)
    if not revision.edit or (get_exclusion(new_text) and get_exclusion(old_text)):
        return CodeChange.from_rewrites()
    rewrites = revision.edit.rewrites
    if history.settings.fix_files != "all":
        language = get_language(revision.path, old_text) or TEXT
        rewrites = _remove_caption_changes(language, old_text, new_text, rewrites)
    change = CodeChange.from_rewrites(rewrites)
    if change.removed_lines or change.added_lines:
        classifiers = BoilerplateClassifier(old_text), BoilerplateClassifier(new_text)
        change.is_import_only = all(
            is_import_rewrite(rewrite, *classifiers) for rewrite in rewrites
        )
        change.packed_signature = msgpack.encode(select_signature(rewrites, *classifiers))
    return change


def _remove_caption_changes(
    language: Language, old_text: bytes, new_text: bytes, rewrites: list[Rewrite]
) -> list[Rewrite]:
    """Return `rewrites` without removed captions, and without hunks that change only captions."""
    old_candidates = [
        line
        for rewrite in rewrites
        if len(rewrite.removed_lines) <= MAX_CAPTION_LINES
        for line in rewrite.removed_lines
    ]
    old_captions = language.find_caption_lines(old_text, old_candidates)
    # Added lines matter only in a hunk that removes no code, because it may add only a caption.
    new_candidates = [
        line
        for rewrite in rewrites
        if old_captions.issuperset(rewrite.removed_lines)
        if len(rewrite.added_lines) <= max(len(rewrite.removed_lines) * MAX_CAPTION_LINES, 1)
        for line in rewrite.added_lines
    ]
    new_captions = language.find_caption_lines(new_text, new_candidates)

    code_rewrites = []
    for rewrite in rewrites:
        if removed_code := [line for line in rewrite.removed_lines if line not in old_captions]:
            code_rewrites.append(rewrite._replace(removed_lines=removed_code))
            continue
        has_changed_lines = rewrite.removed_lines or rewrite.added_lines
        is_caption_only = has_changed_lines and new_captions.issuperset(rewrite.added_lines)
        if not is_caption_only:
            code_rewrites.append(rewrite)
    return code_rewrites
