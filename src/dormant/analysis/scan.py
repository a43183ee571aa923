"""The command `scan`: rank a repository's files by their risk.

The modules that need numpy are imported on demand, because a cached result does not need them.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

from dormant.analysis.path_filter import filter_paths_under, warn_about_unmatched_patterns
from dormant.analysis.plan.result import PassageLocation
from dormant.analysis.ranking_cache import RankingCache
from dormant.analysis.summaries import RepositorySummary
from dormant.analysis.workspace import RepositorySource, open_history
from dormant.common.dates import to_datetime
from dormant.common.errors import create_unknown_name_error
from dormant.config.options import RepositoryOptions, validate_positive_integer
from dormant.history.shallow import warn_about_short_history

if TYPE_CHECKING:
    from dormant.analysis.context import AnalysisContext
    from dormant.models.file_model import FileModel

log = logging.getLogger(__name__)

# "effort" ranks by the expected number of bugs per character of code.
ScanOrder = Literal["risk", "effort"]


@dataclass(frozen=True, kw_only=True)
class ScanRequest:
    """The options of a scan."""

    top: int | None = None  # The maximum number of files to list.
    under: Sequence[str] = ()  # If not empty, list only the files in these directories.
    order: ScanOrder = "risk"
    prior: "FileModel | None" = None  # Replaces the pretrained file model.
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        if self.order not in get_args(ScanOrder):
            raise create_unknown_name_error("order", self.order, get_args(ScanOrder))
        validate_positive_integer("top", self.top)


@dataclass(frozen=True)
class FileRisk:
    """One file of a scan."""

    path: str
    risk: float  # The probability that the file has a defect that a later commit will fix.
    flagged: bool  # Whether the file is predicted to be defective.
    reasons: tuple[str, ...]
    lines: int  # The number of lines of code.
    passage: PassageLocation | None = None  # The passage to read first.
    repository: str | None = None  # Set only in a scan of several repositories.

    @property
    def qualified_path(self) -> str:
        """Return `path`, prefixed with the repository's name in a scan of several."""
        return f"{self.repository}/{self.path}" if self.repository else self.path


@dataclass(frozen=True)
class Summary(RepositorySummary):
    """The inputs and the backtest result of a scan. It always covers the whole repository."""

    repository: str
    commit: str
    date: datetime
    history_start: datetime  # The date from which the history was read.
    commits: int  # The number of commits that were read.
    releases: int
    snapshots: int  # How many of the releases are periodic snapshots instead of tags.
    fixes: int
    fixes_that_only_add: int  # How many of the fixes remove or rewrite no line.
    link_rate: float | None  # The fraction of a tracker's fixed bugs that have a known commit.
    files: int  # The number of ranked files.
    flagged: int
    skipped: dict[str, int]  # The number of excluded files, by reason.
    track_record: str  # The result of the backtest.
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Scan:
    """The result of `scan`: the files in ranked order, and a summary."""

    files: tuple[FileRisk, ...]
    summary: Summary


# A scan, and the score by which each of its files was ranked.
ScoredScan = tuple[Scan, list[float]]


def run_scan(repo: RepositorySource, request: ScanRequest) -> Scan:
    """Rank the files of one repository."""
    scan, _ = scan_repository(repo, request)
    return scan


def scan_repository(repo: RepositorySource, request: ScanRequest) -> ScoredScan:
    """Return the scan with its files' scores, which can be compared between repositories."""
    with open_history(repo, request.options, exclude_future_tags=True, recent=True) as history:
        repository = history.objects.repository
        is_subdirectory = repository.work_tree not in (None, repository.path.resolve())
        if is_subdirectory and not request.under:
            log.info("The scan ranks the whole repository. To list one directory, use `under=`.")
        rankings = RankingCache(history, request.prior)
        parses_all_files = request.order == "effort" or not (request.top or request.under)
        full_scan = rankings.load_part(Scan, build_scan, "segments" if parses_all_files else "code")
        paths = None
        if request.under:
            all_paths = [file.path for file in full_scan.files]
            paths = filter_paths_under(repository, all_paths, request.under)
        cache_key = request.prior, request.order, paths, request.top
        compute = partial(_select_files, rankings, full_scan, request, paths)
        scan, scores = history.get_cached_result(tuple[Scan, list[float]], cache_key, compute)
        warn_about_unmatched_patterns(history, request.options)
        warn_about_short_history(history)
        # The cached result can come from a work tree or a clone with another name.
        summary = replace(scan.summary, repository=repository.name)
    return replace(scan, summary=summary), scores


def build_scan(context: "AnalysisContext") -> Scan:
    """Return all selected files, riskiest first and without their passages, and the summary."""
    from dormant.analysis.context import list_ranking_notes
    from dormant.analysis.scan_backtest import backtest_scan, describe_scan_backtest

    history, ledger = context.history, context.ledger
    files = tuple(
        FileRisk(file.revision.path, file.risk, file.flagged, file.reasons, file.code_line_count)
        for file in context.rank_files()
    )
    summary = Summary(
        repository=history.objects.repository.name,
        commit=history.head_id,
        date=to_datetime(history.get_head_commit().date),
        history_start=to_datetime(history.get_start_date()),
        commits=len(history.get_commits()),
        releases=len(history.get_releases()),
        snapshots=sum(not release.tags for release in history.get_releases()),
        fixes=len(ledger.fixes),
        fixes_that_only_add=ledger.statistics.addition_only_fix_count,
        link_rate=ledger.statistics.link_rate,
        files=len(files),
        flagged=sum(file.flagged for file in files),
        skipped=context.count_exclusions(),
        track_record=describe_scan_backtest(context, backtest_scan(context)),
        notes=tuple(list_ranking_notes(context)),
    )
    return Scan(files, summary)


def _select_files(
    rankings: RankingCache, scan: Scan, request: ScanRequest, paths: list[str] | None
) -> ScoredScan:
    """Order and limit the files of `scan` at `paths`, by default all, and add their passages.

    In risk order, only the listed files are parsed into passages.
    """
    from dormant.analysis.plan.file_aggregates import compute_file_densities, find_top_passages

    history, code = rankings.history, rankings.load_scored_code()
    files = list(scan.files)
    if paths is not None:
        selected_paths = set(paths)
        files = [file for file in files if file.path in selected_paths]
    if request.order == "effort":
        scores_by_path = compute_file_densities(history, code)
    else:
        scores_by_path = {file.path: file.risk for file in files}
    files = sorted(files, key=lambda file: -scores_by_path[file.path])[: request.top]

    top_passages = find_top_passages(history, code, {file.path for file in files})
    files = [replace(file, passage=top_passages.get(file.path)) for file in files]
    return replace(scan, files=tuple(files)), [scores_by_path[file.path] for file in files]
