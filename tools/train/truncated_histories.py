"""Truncate a clone's history at past commits, and label those commits from the complete history.

The training of the truncation model and its benchmark both read their samples with this module.
"""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np

from dormant.analysis.context import AnalysisContext, get_analysis_context
from dormant.analysis.workspace import open_history
from dormant.common.arrays import BoolArray, FloatArray
from dormant.common.dates import SECONDS_PER_DAY
from dormant.config.options import RepositoryOptions
from dormant.git.objects import DatedCommitId
from dormant.history.graph import Commit, list_first_parent_chain
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.history.window import MainLine, find_default_boundary
from dormant.labels.ledger import build_ledger
from dormant.labels.line_labels import iter_fixed_lines
from dormant.metrics.changes.ancestors import AncestorHistory, iter_ancestor_histories
from dormant.metrics.changes.features import ChangeFeatureInputs, group_by_base, load_code_by_commit
from dormant.metrics.history_span import HistorySpan
from tools.train.common import PinnedClone, select_mature_commits


class ShallowLimit(NamedTuple):
    """The limit of a shallow clone, in commits as with `git clone --depth`, or in days."""

    depth: float = np.inf
    days: float = np.inf

    def find_shallow_commits(self, head: Commit) -> tuple[set[Commit], set[Commit]]:
        """Return the commits of such a clone of `head`: those with and without their parents."""
        min_date = head.date - self.days * SECONDS_PER_DAY
        inner_commits: set[Commit] = set()
        boundary_commits: set[Commit] = set()
        level, depth = {head}, 1
        while level:
            for commit in level:
                is_boundary = commit.parents and (depth >= self.depth or commit.date <= min_date)
                (boundary_commits if is_boundary else inner_commits).add(commit)
            parents = {parent for commit in level & inner_commits for parent in commit.parents}
            level, depth = parents - inner_commits - boundary_commits, depth + 1
        return inner_commits, boundary_commits


COMPLETE, WINDOW = "all", "window"  # The names of two extents. The others are the keys below.
SHALLOW_LIMITS = {
    "depth 500": ShallowLimit(depth=500),
    "one year": ShallowLimit(days=365),
    "depth 50": ShallowLimit(depth=50),
    "depth 1": ShallowLimit(depth=1),
}
TRUNCATED_EXTENTS = (WINDOW, *SHALLOW_LIMITS)


@dataclass(frozen=True)
class ReleaseLabels:
    """What the complete history shows about the files of a past release."""

    release: Release
    defective_paths: set[str]
    fix_weights_by_path: dict[str, FloatArray]  # Each line's weight of the next two years' fixes.

    def get_file_labels(self, context: AnalysisContext) -> BoolArray:
        """Return whether each file that `context` ranks is defective."""
        revisions = context.load_file_inputs().revisions
        return np.array([revision.path in self.defective_paths for revision in revisions])

    def get_line_fix_weights(self, context: AnalysisContext) -> FloatArray:
        """Return the weight of the later fixes on each line of code that `context` scores."""
        line_inputs = context.load_line_inputs()
        fix_weights = np.zeros(len(line_inputs))
        for file_index, revision in enumerate(line_inputs.file_inputs.revisions):
            # A later .gitattributes can exclude a file that was selected at the release.
            if (file_weights := self.fix_weights_by_path.get(revision.path)) is not None:
                rows = slice(*line_inputs.file_offsets[file_index : file_index + 2])
                fix_weights[rows] = file_weights[line_inputs.rows["number"][rows]]
        return fix_weights


class ChangeSample(NamedTuple):
    """A past commit that changes code."""

    is_bug_inducing: bool
    inputs_by_extent: dict[str, ChangeFeatureInputs]  # An extent that cuts nothing is omitted.


@contextmanager
def create_scratch_clone(clone: PinnedClone) -> Iterator[PinnedClone]:
    """Yield a temporary clone that shares the objects of `clone`, and that may be made shallow."""
    with TemporaryDirectory() as directory:
        command = ["git", "clone", "--quiet", "--bare", "--shared", str(clone.path), directory]
        subprocess.run(command, check=True)
        yield replace(clone, path=Path(directory))


def read_release_labels(
    context: AnalysisContext, releases: Sequence[Release]
) -> list[ReleaseLabels]:
    """Return the labels of those `releases` that have code. `context` is a complete history's."""
    history, ledger = context.history, context.ledger
    all_labels = []
    for release, fixed_lines in zip(
        releases, iter_fixed_lines(history, ledger, releases), strict=True
    ):
        defects_by_file = ledger.get_first_defects(release)
        defective_paths = {
            revision.path
            for revision in history.load_tree(release)
            if revision.file in defects_by_file
        }
        fix_weights_by_path = {
            revision.path: weights for revision, weights in fixed_lines.line_fix_fractions.items()
        }
        if fix_weights_by_path:
            all_labels.append(ReleaseLabels(release, defective_paths, fix_weights_by_path))
    return all_labels


def iter_release_contexts(
    scratch_clone: PinnedClone, release: Release, extents: Sequence[str]
) -> Iterator[tuple[str, AnalysisContext]]:
    """Yield each of `extents` with the context that a ranking with `--rev` has at `release`.

    An extent that cuts nothing is omitted, unless it is `COMPLETE`.
    """
    shallow_path = scratch_clone.path / "shallow"
    for extent in extents:
        if extent in SHALLOW_LIMITS:
            _, boundary_commits = SHALLOW_LIMITS[extent].find_shallow_commits(release.commit)
            if not boundary_commits:
                continue
            shallow_path.write_text("".join(f"{commit.id}\n" for commit in boundary_commits))
        options: RepositoryOptions = {
            "rev": release.commit.id,
            "history_years": "auto" if extent == WINDOW else "all",
        }
        try:
            with open_history(scratch_clone.path, options, recent=True) as history:
                if extent == COMPLETE or history.get_window():
                    yield extent, get_analysis_context(history)
        finally:
            shallow_path.unlink(missing_ok=True)


def read_change_samples(history: History, max_commits: int) -> list[ChangeSample]:
    """Return those of up to `max_commits` random mature commits that change selected code.

    Opening a history for each commit and extent would take hours. The ancestors outside an extent
    are therefore hidden from the complete `history`.
    """
    ledger = build_ledger(history)
    origin_commits = {origin for defect in ledger.load_defects() for origin in defect.origins}
    commits = select_mature_commits(history)[:max_commits]
    code_by_commit = load_code_by_commit(history, commits)
    commits_by_base = group_by_base(commits)
    samples = []
    for ancestors in iter_ancestor_histories(history, ledger.fixes, commits_by_base):
        ancestors_by_extent = {COMPLETE: ancestors, **dict(_iter_truncated_ancestors(ancestors))}
        for commit in commits_by_base[ancestors.base]:
            inputs_by_extent = {
                extent: ChangeFeatureInputs.from_written_code(visible, code_by_commit[commit])
                for extent, visible in ancestors_by_extent.items()
            }
            if inputs_by_extent[COMPLETE].files:
                samples.append(ChangeSample(commit in origin_commits, inputs_by_extent))
    return samples


def _iter_truncated_ancestors(ancestors: AncestorHistory) -> Iterator[tuple[str, AncestorHistory]]:
    """Yield each extent that cuts the history before `ancestors.base`, with what it leaves."""
    base, commit_count = ancestors.base, len(ancestors.is_ancestor)
    main_line = list_first_parent_chain(base)[::-1]

    def restrict_ancestors(is_visible: BoolArray, boundary: Commit) -> AncestorHistory:
        return msgspec.structs.replace(
            ancestors,
            is_ancestor=ancestors.is_ancestor & is_visible,
            is_fix=ancestors.is_fix & is_visible,
            history_span=HistorySpan(boundary.date, base.date),
        )

    first_parents = (DatedCommitId(commit.id, commit.date) for commit in main_line)
    if boundary_id := find_default_boundary(MainLine(first_parents)):
        boundary = ancestors.event_index.history.get_commits_by_id()[boundary_id]
        yield WINDOW, restrict_ancestors(np.arange(commit_count) > boundary.index, boundary)
    for extent, limit in SHALLOW_LIMITS.items():
        inner_commits, boundary_commits = limit.find_shallow_commits(base)
        if boundary_commits:
            is_visible = np.zeros(commit_count, bool)
            is_visible[[commit.index for commit in inner_commits]] = True
            main_boundaries = (commit for commit in main_line if commit in boundary_commits)
            yield extent, restrict_ancestors(is_visible, next(main_boundaries, main_line[-1]))
