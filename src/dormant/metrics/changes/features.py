"""The features of the change model: the size of a diff and the history of the files that it edits.

No feature depends on the author of the change. The keys of `CHANGE_FEATURES` name the coefficients
in the model's weight file, and the additive constants keep each logarithm and ratio finite.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from math import log, log1p, sqrt
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.revisions import RevisionDraft
from dormant.labels.fixes.search import Fix
from dormant.metrics.changes.ancestors import AncestorHistory, iter_ancestor_histories
from dormant.metrics.changes.written_code import WrittenCode, load_written_code
from dormant.metrics.history_span import HistorySpan

_FILE_FIX_HALF_LIFE_YEARS = 3
_REPOSITORY_ACTIVITY_HALF_LIFE_YEARS = 1 / 3


class ChangedFileInputs(NamedTuple):
    """What a change wrote in one file, and the fixes of that file that were known at its base."""

    path: str
    is_new: bool
    written_code: WrittenCode
    fix_count: int
    # Each fix is divided among the files that it repaired, and decays with its age.
    decayed_fix_count: float


class ChangeFeatureInputs(Struct, frozen=True, dict=True):
    """The inputs of the change features for one commit, commit range or uncommitted change."""

    files: list[ChangedFileInputs]  # The files whose code changes, ordered by path.
    repository_change_count: int  # The ancestors, other than merges, that changed a selected file.
    decayed_change_count: float  # The same commits, weighted by recency.
    decayed_fix_count: float  # The known fixes in the whole repository, weighted by recency.
    history_span: HistorySpan | None  # None if the history is complete.

    @classmethod
    def from_written_code(
        cls, ancestors: AncestorHistory, code_by_revision: Mapping[RevisionDraft, WrittenCode]
    ) -> "ChangeFeatureInputs":
        """Combine the code that a change wrote with what was known at the change's base."""
        files = []
        for revision, code in sorted(code_by_revision.items(), key=lambda item: item[0].path):
            if not (code.line_count or code.removed_line_count):
                continue
            fixes = ancestors.list_fixes(revision.file)
            decayed_fix_count = sum(
                0.5 ** (ancestors.compute_age_years(fix.commit) / _FILE_FIX_HALF_LIFE_YEARS)
                / len(fix.file_fixes)
                for fix in fixes
            )
            is_new = not revision.parents
            files.append(
                ChangedFileInputs(revision.path, is_new, code, len(fixes), decayed_fix_count)
            )
        is_source_change = ancestors.load_source_change_flags()
        return cls(
            files,
            repository_change_count=int(is_source_change.sum()),
            decayed_change_count=ancestors.compute_decayed_count(
                is_source_change, _REPOSITORY_ACTIVITY_HALF_LIFE_YEARS
            ),
            decayed_fix_count=ancestors.compute_decayed_count(
                ancestors.is_fix, _REPOSITORY_ACTIVITY_HALF_LIFE_YEARS
            ),
            history_span=ancestors.history_span,
        )

    @cached_property
    def written_line_count(self) -> int:
        """The number of lines of code that the change wrote in all its files."""
        return self.sum_over_files(attrgetter("written_code.line_count"))

    @cached_property
    def token_hashes(self) -> set[int]:
        """The hashes of the distinct tokens that the change wrote."""
        packed_hashes = b"".join([file.written_code.token_hashes for file in self.files])
        return set(memoryview(packed_hashes).cast("I"))

    def sum_over_files(self, get_value: Callable[[ChangedFileInputs], int]) -> int:
        """Return the sum of `get_value(file)` over the changed files."""
        return sum(map(get_value, self.files))

    def average_over_files(self, get_value: Callable[[ChangedFileInputs], float]) -> float:
        """Return the mean of `get_value(file)`, weighted by the root of the lines written."""
        weights = [sqrt(file.written_code.line_count) + 0.3 for file in self.files]
        weighted_sum = sum(
            weight * get_value(file) for weight, file in zip(weights, self.files, strict=True)
        )
        return weighted_sum / sum(weights)


def iter_commit_inputs(
    history: History, fixes: Sequence[Fix], commits: Sequence[Commit]
) -> Iterator[tuple[Commit, ChangeFeatureInputs]]:
    """Yield each of `commits` with its inputs as they were at its parent, in no particular order.

    None of `commits` may be a merge.
    """
    commits_by_base = group_by_base(commits)
    code_by_commit = load_code_by_commit(history, commits)
    for ancestors in iter_ancestor_histories(history, fixes, commits_by_base):
        for commit in commits_by_base[ancestors.base]:
            yield commit, ChangeFeatureInputs.from_written_code(ancestors, code_by_commit[commit])


def group_by_base(commits: Sequence[Commit]) -> dict[Commit, list[Commit]]:
    """Return `commits` by their first parent. A root commit serves as its own base."""
    commits_by_base = defaultdict(list)
    for commit in commits:
        commits_by_base[commit.parents[0] if commit.parents else commit].append(commit)
    return commits_by_base


def load_code_by_commit(
    history: History, commits: Sequence[Commit]
) -> dict[Commit, dict[RevisionDraft, WrittenCode]]:
    """Return the code that each of `commits` wrote in each selected file."""
    edited_revisions = history.load_edited_revisions()
    selected_revisions = [
        revision
        for commit in commits
        for revision in edited_revisions[commit.index]
        if not history.get_exclusion_reason(revision.path)
    ]
    code_by_commit: dict[Commit, dict[RevisionDraft, WrittenCode]] = {
        commit: {} for commit in commits
    }
    for revision, code in load_written_code(history, selected_revisions).items():
        if not code.is_excluded:
            code_by_commit[revision.commit][revision] = code
    return code_by_commit


def compute_exposure(file: ChangedFileInputs) -> float:
    """Return the geometric mean of the lines written in `file` and its smoothed recent fixes."""
    return sqrt(file.written_code.line_count * (file.decayed_fix_count + 0.3))


def _compute_growth(file: ChangedFileInputs) -> int:
    """Return the net number of lines of code that `file` gains, or 0 if it shrinks."""
    return max(file.written_code.line_count - file.written_code.removed_line_count, 0)


def _compute_new_file_fraction(change: ChangeFeatureInputs) -> float:
    """Return the fraction of the written lines that are in files which the change creates."""
    line_count = change.sum_over_files(lambda file: file.is_new * file.written_code.line_count)
    return line_count / (change.written_line_count + 1)


def _compute_log_fix_density(file: ChangedFileInputs) -> float:
    return log((file.decayed_fix_count + 0.2) / (file.written_code.file_line_count + 30))


CHANGE_FEATURES: dict[str, Callable[[ChangeFeatureInputs], float]] = {
    # The size of the change.
    "lines": lambda change: log1p(change.written_line_count),
    "bulk": lambda change: log1p(change.written_line_count) ** 2,
    "writes_nothing": lambda change: not change.written_line_count,
    "statements": lambda change: log1p(
        change.sum_over_files(lambda file: file.written_code.statement_count)
    ),
    "conditions": lambda change: log1p(
        change.sum_over_files(lambda file: file.written_code.condition_count)
    ),
    "characters": lambda change: log1p(
        change.sum_over_files(lambda file: file.written_code.character_count) / 30
    ),
    "removed": lambda change: log1p(
        change.sum_over_files(lambda file: file.written_code.removed_line_count)
    ),
    "growth": lambda change: log1p(change.sum_over_files(_compute_growth)),
    "files": lambda change: log(len(change.files)),
    "in_new_files": _compute_new_file_fraction,
    # The fix history of the changed files.
    "exposure": lambda change: log(sum(map(compute_exposure, change.files)) + 0.3),
    "file_fixes": lambda change: change.average_over_files(
        lambda file: log(file.decayed_fix_count + 0.1)
    ),
    "file_fixes_per_line": lambda change: change.average_over_files(_compute_log_fix_density),
    # The activity of the whole repository.
    "changes": lambda change: log1p(change.repository_change_count),
    "changes_lately": lambda change: log1p(change.decayed_change_count),
    "fix_share": lambda change: log(
        (change.decayed_fix_count + 1) / (change.decayed_change_count + 5)
    ),
}
