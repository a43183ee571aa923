"""Rank the files of several repositories together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import merge
from itertools import islice
from operator import itemgetter

from dormant.analysis.batch.runner import RepositoryBatch, format_repository_count
from dormant.analysis.scan import FileRisk, ScanRequest, Summary, scan_repository
from dormant.analysis.summaries import JointSummary
from dormant.common.files import StrPath
from dormant.common.text import format_count


@dataclass(frozen=True)
class JointScan:
    """The result of `scan` for several repositories. Each file has its `repository` set."""

    files: tuple[FileRisk, ...]
    summary: JointSummary[Summary]


def run_joint_scan(repos: Sequence[StrPath], request: ScanRequest) -> JointScan:
    """Scan each repository, and merge the rankings by the files' scores."""
    batch = RepositoryBatch(repos, request.options)
    scored_scans = batch.run_query(scan_repository, request)
    rankings = [
        zip(scores, [replace(file, repository=name) for file in scan.files], strict=True)
        for name, (scan, scores) in scored_scans.items()
    ]
    merged_ranking = merge(*rankings, key=itemgetter(0), reverse=True)
    files = tuple(file for _, file in islice(merged_ranking, request.top))
    summaries = {name: scan.summary for name, (scan, _) in scored_scans.items()}
    return JointScan(files, merge_scan_summaries(summaries, batch.failures))


def merge_scan_summaries(
    summaries_by_name: Mapping[str, Summary], failures: dict[str, str]
) -> JointSummary[Summary]:
    """Combine the summaries of several scans, each under its name in the batch."""
    summaries = tuple(
        replace(summary, repository=name) for name, summary in summaries_by_name.items()
    )
    flagged_count = sum(summary.flagged for summary in summaries)
    file_count = sum(summary.files for summary in summaries)
    headline = (
        f"The scan flagged {flagged_count:,} of {format_count(file_count, 'file')} in"
        f" {format_repository_count(len(summaries))}."
    )
    return JointSummary(headline, summaries, failures)
