"""The `report` command: analyze one or several repositories and write one offline HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from dormant.analysis.context import get_analysis_context
from dormant.analysis.scan import Summary
from dormant.analysis.summaries import JointSummary
from dormant.analysis.workspace import RepositorySource, open_workspace
from dormant.common.errors import DormantError
from dormant.common.files import StrPath, write_text
from dormant.config.options import RepositoryOptions
from dormant.reports.report_content import RepositoryContent, build_repository_content
from dormant.reports.report_page import render_report_page

SummaryType = TypeVar("SummaryType", Summary, JointSummary[Summary])


@dataclass(frozen=True)
class Report(Generic[SummaryType]):
    """The HTML of a report, and the summary that `scan` returns for the same repositories."""

    html: str = field(repr=False)
    summary: SummaryType


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    """The options of `report`."""

    output: StrPath | None = None  # the file to write; None writes nothing
    include_code: bool = False  # whether the page shows the source code of the plan's passages
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        """Reject an `output` that is not an HTML file, so that no other file is overwritten."""
        if self.output is None:
            return
        path = Path(self.output).expanduser()
        if path.is_dir():
            raise DormantError(
                f"The output path {self.output} is a directory. Name a file, such as"
                f" {path / 'report.html'}.",
                about=self.output,
            )
        is_device = path.exists() and not path.is_file()  # such as /dev/stdout
        if path.suffix.lower() not in (".html", ".htm") and not is_device:
            raise DormantError(
                f"The report is an HTML page, so the output path {self.output} must end in .html."
                " For JSON or CSV, use `dormant scan`.",
                about=self.output,
            )


def run_report(repo: RepositorySource, request: ReportRequest) -> Report[Summary]:
    """Return the report of one repository, and write it to `request.output` if that is set."""
    content = _analyze_repository(repo, request)
    html = render_report_page({content.scan_summary.repository: content}, failures={})
    _write_page(html, request.output)
    return Report(html, content.scan_summary)


def run_joint_report(
    repos: Sequence[StrPath], request: ReportRequest
) -> Report[JointSummary[Summary]]:
    """Return one report for all `repos`, and write it to `request.output` if that is set.

    A repository that cannot be analyzed is listed in the summary's `failed`.
    """
    from dormant.analysis.batch.runner import RepositoryBatch
    from dormant.analysis.batch.scan import merge_scan_summaries

    batch = RepositoryBatch(repos, request.options)
    contents = batch.run_query(_analyze_repository, request)
    html = render_report_page(contents, batch.failures)
    summaries = {name: content.scan_summary for name, content in contents.items()}
    summary = merge_scan_summaries(summaries, batch.failures)
    _write_page(html, request.output)
    return Report(html, summary)


def _analyze_repository(repo: RepositorySource, request: ReportRequest) -> RepositoryContent:
    options, include_code = request.options, request.include_code
    with (
        open_workspace(repo) as workspace,
        workspace.open_history(options, exclude_future_tags=True) as complete_history,
        workspace.open_history(options, exclude_future_tags=True, recent=True) as recent_history,
        # The trend and the dormancy include later releases of other branches, as the commands
        # `trend`, `dormancy` and `mine` do. If there are none, this yields the same history again.
        workspace.open_history(
            options, exclude_future_tags=not complete_history.has_excluded_tags()
        ) as trend_history,
    ):
        complete_context = get_analysis_context(complete_history)
        is_truncated = bool(recent_history.get_window())
        context = get_analysis_context(recent_history) if is_truncated else complete_context
        return build_repository_content(context, complete_context, trend_history, include_code)


def _write_page(html: str, output: StrPath | None) -> None:
    if output is not None:
        write_text(Path(output).expanduser(), html)
