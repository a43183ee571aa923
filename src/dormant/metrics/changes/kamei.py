"""The 14 commit metrics of Kamei et al. Each depends only on the commit and its ancestors."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from math import log2
from posixpath import dirname
from typing import NamedTuple

from dormant.common.dates import SECONDS_PER_DAY, SECONDS_PER_YEAR
from dormant.history.contents import classify_files
from dormant.history.graph import Commit, CommitMask, get_chronological_key, iter_ancestor_masks
from dormant.history.history import History
from dormant.history.revisions import FileRevision, TrackedFile
from dormant.labels.fixes.search import Fix
from dormant.metrics.base import Metric, MetricFamily, compute_mean
from dormant.metrics.event_index import get_event_index

_FIX_KEYWORD_PATTERN = re.compile(r"(?i)\b(?:bug|fix|defect|patch)(?:e?s|ed|ing)?\b")


class FileState(NamedTuple):
    """The size and the history of a file at one revision. The defaults describe a new file."""

    line_count: int = 0
    author_mask: int = 0  # Bit i is set if the author with id i has changed the file.
    last_commit: Commit | None = None  # The latest commit, other than a merge, that changed it.


_NEW_FILE_STATE = FileState()


class KameiInputs(NamedTuple):
    """What one commit changed in the selected files, and the history of its files and author."""

    commit: Commit
    paths: list[str]
    added_counts: list[int]  # For each of `paths`, in lines.
    deleted_counts: list[int]
    previous_states: list[FileState]  # For each of `paths`, before the commit.
    is_fix: bool
    author_commit_count: int  # The author's earlier commits.
    decayed_author_commit_count: float
    author_subsystem_commit_count: int  # The earlier ones that changed any of the same subsystems.

    @property
    def previous_commits(self) -> list[Commit]:
        """For each file that existed before, the last commit that changed it."""
        return [state.last_commit for state in self.previous_states if state.last_commit]


def iter_kamei_inputs(history: History, fixes: Sequence[Fix]) -> Iterator[KameiInputs]:
    """Yield the inputs of each non-merge that changes a selected file and that the head contains.

    The commits are in landing order.
    """
    event_index = get_event_index(history, fixes)
    revisions_by_commit = _group_selected_revisions(history)
    file_states = _compute_file_states(history)
    fix_commits = _find_fixes_known_at_landing(history, fixes)
    release_masks = history.get_release_masks_by_commit()
    commit_dates = event_index.get_commit_dates()
    head_mask = 1 << history.get_head_release().index
    commits_by_author: dict[int, CommitMask] = defaultdict(int)
    commits_by_subsystem: dict[str, CommitMask] = defaultdict(int)
    for commit, ancestor_mask, _ in iter_ancestor_masks(history.get_commits()):
        revisions = revisions_by_commit.get(commit)
        if not revisions or not release_masks[commit.index] & head_mask:
            continue
        paths = [revision.path for revision in revisions]
        author_commits = ancestor_mask & commits_by_author[commit.author_id]
        commits_by_author[commit.author_id] |= 1 << commit.index
        subsystem_commits: CommitMask = 0
        for subsystem in _get_subsystems(paths):
            subsystem_commits |= commits_by_subsystem[subsystem]
            commits_by_subsystem[subsystem] |= 1 << commit.index
        author_dates = commit_dates[event_index.unpack_commit_mask(author_commits)]
        ages_in_whole_years = (commit.date - author_dates) // SECONDS_PER_YEAR
        yield KameiInputs(
            commit=commit,
            paths=paths,
            added_counts=[revision.edit.added_count for revision in revisions if revision.edit],
            deleted_counts=[revision.edit.deleted_count for revision in revisions if revision.edit],
            previous_states=[
                file_states.get(revision.parents[0], _NEW_FILE_STATE)
                if revision.parents
                else _NEW_FILE_STATE
                for revision in revisions
            ],
            is_fix=commit in fix_commits,
            author_commit_count=len(author_dates),
            decayed_author_commit_count=float((1 / (1 + ages_in_whole_years)).sum()),
            author_subsystem_commit_count=(author_commits & subsystem_commits).bit_count(),
        )


def _group_selected_revisions(history: History) -> dict[Commit, list[FileRevision]]:
    """Return the revisions of selected files that each non-merge created.

    Reading every revision would be slow, so the first revision of a file decides whether its
    content excludes it, for example as generated.
    """
    first_revisions: dict[TrackedFile, FileRevision] = {}
    revisions_by_commit = defaultdict(list)
    for revision in chain.from_iterable(history.load_edited_revisions()):
        if revision.edit and not history.get_exclusion_reason(revision.path):
            first_revisions.setdefault(revision.file, revision)
            if len(revision.commit.parents) < 2:
                revisions_by_commit[revision.commit].append(revision)
    classifications = classify_files(
        history, (revision for revision in first_revisions.values() if revision.blob)
    )
    excluded_files = {
        revision.file
        for revision, classification in classifications.items()
        if classification.exclusion_reason
    }
    return {
        commit: [revision for revision in revisions if revision.file not in excluded_files]
        for commit, revisions in revisions_by_commit.items()
    }


def _compute_file_states(history: History) -> dict[FileRevision, FileState]:
    """Return the state at each edited revision, accumulated from the diffs of its ancestors."""
    states: dict[FileRevision, FileState] = {}
    for revision in chain.from_iterable(history.load_edited_revisions()):
        commit, edit = revision.commit, revision.edit
        parent_states = [states[parent] for parent in revision.parents if parent in states]
        author_mask = _combine_author_masks(parent_states)
        diffed_parents = (parent for parent, _ in revision.iter_parent_hunks() if parent in states)
        old_line_count = next((states[parent].line_count for parent in diffed_parents), 0)
        line_count = old_line_count + edit.added_count - edit.deleted_count if edit else 0
        if len(commit.parents) < 2:
            states[revision] = FileState(line_count, author_mask | 1 << commit.author_id, commit)
        else:
            parent_commits = (state.last_commit for state in parent_states if state.last_commit)
            last_commit = max(parent_commits, key=get_chronological_key, default=None)
            states[revision] = FileState(line_count, author_mask, last_commit)
    return states


def _find_fixes_known_at_landing(history: History, fixes: Sequence[Fix]) -> set[Commit]:
    fix_commits = {fix.commit for fix in fixes if fix.known_at <= fix.commit.landed_at}
    if history.settings.bugs:
        # A tracker usually confirms a fix only after it has landed, so keywords are used too.
        fix_commits.update(
            commit
            for commit in history.get_commits()
            if _FIX_KEYWORD_PATTERN.search(commit.subject)
        )
    return fix_commits


def _get_subsystems(paths: Collection[str]) -> set[str]:
    """Return the top-level directories of `paths`, with "" for the root."""
    return {path.partition("/")[0] if "/" in path else "" for path in paths}


def _combine_author_masks(states: list[FileState]) -> int:
    author_mask = 0
    for state in states:
        author_mask |= state.author_mask
    return author_mask


def _compute_change_entropy(inputs: KameiInputs) -> float:
    all_line_counts = map(sum, zip(inputs.added_counts, inputs.deleted_counts, strict=True))
    line_counts = [count for count in all_line_counts if count]
    total_count = sum(line_counts)
    return sum(count / total_count * log2(total_count / count) for count in line_counts)


def _compute_mean_file_age_days(inputs: KameiInputs) -> float:
    ages = [inputs.commit.date - previous.date for previous in inputs.previous_commits]
    return compute_mean(ages) / SECONDS_PER_DAY


KAMEI_FAMILY: MetricFamily[KameiInputs] = MetricFamily(
    title="Commits",
    description=(
        "These are the columns of [a table of commits](datasets.md#commits-functions-and-lines). "
        "Only [selected files](files.md) count. Lines are counted as in `git diff`, so they "
        "include comments. The *earlier commits* of a commit are its ancestors, other than merges, "
        "that changed a selected file. No metric is normalised or divided by another."
    ),
    source="Kamei et al.",
    sets=("kamei",),
    metrics=(
        Metric(
            "ns",
            "The number of changed subsystems. A subsystem is a top-level directory, or the root.",
            lambda inputs: len(_get_subsystems(inputs.paths)),
        ),
        Metric(
            "nd",
            "The number of changed directories.",
            lambda inputs: len(set(map(dirname, inputs.paths))),
        ),
        Metric(
            "nf",
            "The number of changed files. A renamed file counts once.",
            lambda inputs: len(inputs.paths),
        ),
        Metric(
            "entropy",
            "The entropy of the distribution of the changed lines over the files, in bits.",
            _compute_change_entropy,
            is_integer=False,
        ),
        Metric("la", "The number of lines added.", lambda inputs: sum(inputs.added_counts)),
        Metric("ld", "The number of lines deleted.", lambda inputs: sum(inputs.deleted_counts)),
        Metric(
            "lt",
            "The number of lines in the changed files before the commit.",
            lambda inputs: sum(state.line_count for state in inputs.previous_states),
        ),
        Metric(
            "fix",
            "1 if the commit was known to be a fix when it landed, otherwise 0. With a tracker, it "
            "is also 1 if the subject contains the word bug, fix, defect or patch.",
            lambda inputs: int(inputs.is_fix),
        ),
        Metric(
            "ndev",
            "The number of authors who had changed any of the files before.",
            lambda inputs: _combine_author_masks(inputs.previous_states).bit_count(),
        ),
        Metric(
            "age",
            "The mean number of days since the previous change of each file, excluding new files.",
            _compute_mean_file_age_days,
            is_integer=False,
        ),
        Metric(
            "nuc",
            "The number of distinct commits among the previous changes of the files.",
            lambda inputs: len(set(inputs.previous_commits)),
        ),
        Metric(
            "exp",
            "The number of earlier commits by the same author.",
            lambda inputs: inputs.author_commit_count,
        ),
        Metric(
            "rexp",
            "The number of earlier commits by the same author, each weighted by 1 / (1 + its age "
            "in whole years).",
            lambda inputs: inputs.decayed_author_commit_count,
            is_integer=False,
        ),
        Metric(
            "sexp",
            "The number of earlier commits by the same author in any of the changed subsystems.",
            lambda inputs: inputs.author_subsystem_commit_count,
        ),
    ),
)
