"""The public function of the `report` command."""

from typing import Unpack, overload

from dormant.analysis.scan import Summary
from dormant.analysis.summaries import JointSummary
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.options import RepositoryOptions
from dormant.reports.report import Report, ReportRequest, run_joint_report, run_report


@overload
def report(
    repo: RepositorySource = ".",
    output: StrPath | None = None,
    *,
    code: bool = False,
    **options: Unpack[RepositoryOptions],
) -> Report[Summary]: ...
@overload
def report(
    repo: list[StrPath],
    output: StrPath | None = None,
    *,
    code: bool = False,
    **options: Unpack[RepositoryOptions],
) -> Report[JointSummary[Summary]]: ...
@validate_keywords
def report(
    repo: RepositorySource | list[StrPath] = ".",
    output: StrPath | None = None,
    *,
    code: bool = False,
    **options: Unpack[RepositoryOptions],
) -> Report[Summary] | Report[JointSummary[Summary]]:
    """Return a self-contained HTML report on one repository, or on a list of repositories.

    The page is also written to `output`, which must end in .html. With `code`, the page includes
    the source code of the plan's passages.
    """
    request = ReportRequest(output=output, include_code=code, options=options)
    if isinstance(repo, list | tuple):
        return run_joint_report(repo, request)
    return run_report(repo, request)
