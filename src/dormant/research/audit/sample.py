"""Draw a random sample of fixes or origins, with the commits that a rater needs to judge each."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from statistics import NormalDist
from typing import NamedTuple

from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.dates import to_datetime
from dormant.common.errors import DormantError, create_unknown_name_error
from dormant.common.text import abbreviate_id, format_count, parse_fraction, truncate_text
from dormant.config.options import RepositoryOptions
from dormant.evaluation.backtest_options import validate_count
from dormant.git.objects import PathChange
from dormant.history.cache import compute_digest
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.defects import Defect
from dormant.labels.ledger import Ledger, build_ledger
from dormant.research.audit.blamed_lines import BlamedLines, find_blamed_lines
from dormant.research.audit.diffs import format_diff, read_patches

LABEL_KINDS = ("fixes", "origins")
MAX_FILES = 12  # The number of diffs that are shown for one commit.
MAX_MESSAGE_LENGTH = 5000


@dataclass(frozen=True, kw_only=True)
class AuditSampleRequest:
    """The options of `dormant audit sample`."""

    label_kind: str = "fixes"  # One of `LABEL_KINDS`.
    confidence: float = 0.95  # This and `margin` come from `parse_proper_fraction`.
    margin: float = 0.05
    size: int | None = None  # Overrides the size that `confidence` and `margin` require.
    seed: int = 0
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        if self.label_kind not in LABEL_KINDS:
            raise create_unknown_name_error("kind of label", self.label_kind, LABEL_KINDS)
        validate_count("size", self.size)


@dataclass(frozen=True)
class CommitDetails:
    """A commit as a rater sees it. Long messages and diffs are truncated."""

    commit: str  # The full commit id.
    date: str  # In the form YYYY-MM-DD.
    message: str
    diffs: list[tuple[str, str]]  # Each path and its diff. Blamed and labelled files come first.
    blamed_indexes: list[list[int]]  # For each diff, the indexes of the lines that SZZ blamed.


@dataclass(frozen=True)
class SampleItem:
    """One label to judge: a fix with its files, or the origin of one file's defect."""

    fix: CommitDetails
    files: list[str]  # The paths that the fix labels. An item with an origin has exactly one.
    origin: CommitDetails | None  # None in a sample of fixes.


@dataclass(frozen=True)
class Sample:
    """The result of `audit_sample`."""

    # Equal for all samples of one repository and kind. The page's storage keys contain it.
    id: str
    repository: str
    of: str  # The kind of label: "fixes" or "origins".
    population: int  # The number of labels from which the sample was drawn.
    items: list[SampleItem]  # In random order, so that every prefix is a random sample too.
    # In landing order, to validate a true origin. It is empty in a sample of fixes.
    commit_ids: list[str] = field(repr=False)


class _CommitRequest(NamedTuple):
    """A commit to describe, and the files and lines that its diff should show first."""

    commit: Commit
    labelled_paths: Sequence[str]
    blamed_lines: BlamedLines


def run_audit_sample(repo: RepositorySource, request: AuditSampleRequest) -> Sample:
    """Return a random sample of labels. With one seed, a larger sample extends a smaller one."""
    label_kind = request.label_kind
    with open_history(repo, request.options) as history:
        population = _list_population(build_ledger(history), label_kind)
        size = request.size or compute_sample_size(
            len(population), request.confidence, request.margin
        )
        shuffled_groups = random.Random(request.seed).sample(population, len(population))
        items = _build_items(history, shuffled_groups[:size], label_kind)
        commits = history.get_commits()
        return Sample(
            id=compute_digest(commits[0].id, label_kind)[:12],
            repository=history.objects.repository.name,
            of=label_kind,
            population=len(population),
            items=items,
            commit_ids=[commit.id for commit in commits] if label_kind == "origins" else [],
        )


def parse_proper_fraction(raw_value: float | str, option_name: str) -> float:
    """Return the fraction in `raw_value`, such as 0.95 or "95%". It must not be 0 or 1."""
    option = f"`{option_name}=`"
    if (fraction := parse_fraction(raw_value, option)) in (0, 1):
        raise DormantError(
            f"{option} must be above 0 and below 1, such as 0.95 or 5%, got '{raw_value}'."
        )
    return fraction


def compute_sample_size(population: int, confidence: float = 0.95, margin: float = 0.05) -> int:
    """Return Cochran's sample size, with the correction for a finite `population`.

    It assumes a proportion of one half, which requires the largest sample.
    """
    z_score = NormalDist().inv_cdf((1 + confidence) / 2)
    uncorrected_size = (z_score / margin) ** 2 / 4
    return min(ceil(uncorrected_size / (1 + (uncorrected_size - 1) / population)), population)


def _list_population(ledger: Ledger, label_kind: str) -> list[list[Defect]]:
    """Return the defects of each fix, or each defect with an origin, without backports."""
    defects_by_item: dict[object, list[Defect]] = {}
    for defect in ledger.load_defects():
        if not defect.is_repeat and (label_kind == "fixes" or defect.origins):
            item_key = defect.fix if label_kind == "fixes" else defect
            defects_by_item.setdefault(item_key, []).append(defect)
    if not defects_by_item:
        raise DormantError(
            "No fix was found, so there is no label to judge. Check with `dormant fixes`.",
            code="too-little-data",
        )
    return list(defects_by_item.values())


def _build_items(
    history: History, defect_groups: Sequence[list[Defect]], label_kind: str
) -> list[SampleItem]:
    """Return one item for each of `defect_groups`, whose members share their fix."""
    first_defects = [group[0] for group in defect_groups]
    paths_by_item = [[defect.file_fix.revision.path for defect in group] for group in defect_groups]
    fix_requests = [
        _CommitRequest(defect.fix.commit, paths, {})
        for defect, paths in zip(first_defects, paths_by_item, strict=True)
    ]
    fixes = map(_append_merge_message, _describe_commits(history, fix_requests), first_defects)
    origins: Sequence[CommitDetails | None] = [None] * len(defect_groups)
    if label_kind == "origins":
        blamed_lines = find_blamed_lines(history, first_defects)
        origin_requests = [
            _CommitRequest(defect.origins[0], defect.file.paths, lines)
            for defect, lines in zip(first_defects, blamed_lines, strict=True)
        ]
        origins = _describe_commits(history, origin_requests)
    return [SampleItem(*fields) for fields in zip(fixes, paths_by_item, origins, strict=True)]


def _append_merge_message(fix: CommitDetails, defect: Defect) -> CommitDetails:
    """Return `fix` with its merge's message, if that message is the evidence for the label."""
    if (merge := defect.fix.evidence_commit) is defect.fix.commit:
        return fix
    message = f"{fix.message}\n\n[Merged by {abbreviate_id(merge.id)}]\n{merge.message.strip()}"
    return replace(fix, message=truncate_text(message, 2 * MAX_MESSAGE_LENGTH))


def _describe_commits(history: History, requests: Sequence[_CommitRequest]) -> list[CommitDetails]:
    """Return the details of each requested commit. All diffs are read in one batch."""
    unordered_changes = history.load_path_changes([request.commit for request in requests])
    changes_by_commit = list(map(_order_changes, requests, unordered_changes))
    visible_changes = dict.fromkeys(
        change for changes in changes_by_commit for change in changes[:MAX_FILES]
    )
    patches = read_patches(history.objects, visible_changes)
    details = []
    for (commit, _, blamed_lines), changes in zip(requests, changes_by_commit, strict=True):
        lines_by_path = {revision.path: lines for revision, lines in blamed_lines.items()}
        diffs_by_path = {
            change.path: format_diff(patches[change], lines_by_path.get(change.path, ()))
            for change in changes[:MAX_FILES]
        }
        diff_texts = [(path, diff.text) for path, diff in diffs_by_path.items()]
        if len(changes) > MAX_FILES:
            diff_texts.append((f"And {format_count(len(changes) - MAX_FILES, 'more file')}", ""))
        details.append(
            CommitDetails(
                commit=commit.id,
                date=f"{to_datetime(commit.date):%Y-%m-%d}",
                message=truncate_text(commit.message.strip(), MAX_MESSAGE_LENGTH),
                diffs=diff_texts,
                blamed_indexes=[diff.blamed_indexes for diff in diffs_by_path.values()],
            )
        )
    return details


def _order_changes(request: _CommitRequest, changes: Sequence[PathChange]) -> list[PathChange]:
    """Return `changes` with the files that have blamed lines first, and labelled files second."""
    # A blamed file is compared with its previous revision, so that a rename does not look new.
    blamed_changes = {
        revision.path: PathChange(revision.path, revision.parents[0].blob, revision.blob)
        for revision in request.blamed_lines
        if revision.parents
    }
    blamed_paths = {revision.path for revision in request.blamed_lines}
    return sorted(
        (blamed_changes.get(change.path, change) for change in changes),
        key=lambda change: (
            change.path not in blamed_paths,
            change.path not in request.labelled_paths,
        ),
    )
