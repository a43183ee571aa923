"""Render the report's HTML page. It names no author, and shows source code only on request.

The dataclasses of this module define the variables of templates/report.html.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log

import numpy as np

from dormant.analysis.batch.plan import JointSelection
from dormant.analysis.dormancy import Dormancy, DormancyCurvePoint, ReleaseSnoring
from dormant.analysis.plan.backtest import CURVE_BUDGETS
from dormant.analysis.plan.result import Passage, PlanSummary
from dormant.analysis.scan import Summary
from dormant.analysis.track_record import BASELINE_DESCRIPTIONS
from dormant.analysis.trend.releases import Trend
from dormant.common.text import format_list
from dormant.formats.values import format_duration
from dormant.reports.page import render_page
from dormant.reports.report_backtest import (
    BacktestTable,
    average_recall_curves,
    summarize_file_backtest,
    summarize_plan_backtest,
)
from dormant.reports.report_content import REPORT_BUDGET, RepositoryContent
from dormant.reports.report_files import JsonObject, ReportFiles

MIN_BUGS_FOR_DORMANCY = 10
MAX_CODE_LINE_CHARACTERS = 300


@dataclass(frozen=True)
class _CodeLine:
    number: int
    text: str
    is_highlighted: bool  # whether it is among the riskiest lines of its passage


@dataclass(frozen=True)
class _PassageView:
    summary: JsonObject  # the same keys as a passage in the file dialog
    path: str
    url: str | None
    code_lines: list[_CodeLine]  # empty without `code=True`


@dataclass(frozen=True)
class _ChartPoint:
    x_percent: float  # the position on the logarithmic time axis
    fixed_percent: int  # of all bugs, those that are fixed within that time
    label: str


@dataclass(frozen=True)
class _DormancyView:
    statistics: Dormancy
    conclusion: str
    curve: list[_ChartPoint]
    # Each release, its formatted fraction of snoring files, and whether it is safe as test data.
    releases: list[tuple[ReleaseSnoring, str, str]]


@dataclass(frozen=True)
class _RepositoryView:
    name: str
    url: str | None
    scan_summary: Summary
    plan_summary: PlanSummary
    plan_backtest: BacktestTable
    file_backtest: BacktestTable
    recall_curves: dict[str, list[float]]  # by ranking; empty if the plan has no backtest
    trend: Trend | None
    dormancy: _DormancyView | None  # None if too few bugs are known


def render_report_page(contents: Mapping[str, RepositoryContent], failures: dict[str, str]) -> str:
    """Return the HTML page for the repositories in `contents`, by name.

    `failures` has the error message of each repository that could not be analyzed.
    """
    is_joint = len(contents) + len(failures) > 1
    files = ReportFiles(contents, is_joint=is_joint)
    selection = JointSelection(
        {name: content.ranked_passages for name, content in contents.items()}, REPORT_BUDGET
    )
    joint_plan = selection.merge_plans(
        {name: content.plan for name, content in contents.items()}, failures
    )
    title = format_list(list(contents))
    variables = {
        "title": title,
        "is_joint": is_joint,
        "data": {"name": "All" if is_joint else title, **files.serialize()},
        "headline": (joint_plan if is_joint else contents[title].plan).summary.headline,
        "passages": [
            _build_passage_view(passage, files, contents) for passage in joint_plan.passages
        ],
        "predicted_recall": _predict_recall_curve(selection),
        "repositories": [
            _build_repository_view(name, content) for name, content in contents.items()
        ],
        # The error messages are omitted, because they contain paths of the local machine.
        "failed_names": list(failures),
        "baseline_descriptions": BASELINE_DESCRIPTIONS,
    }
    return render_page("report.html", **files.redactor.redact_recursively(variables))


def _build_passage_view(
    passage: Passage, files: ReportFiles, contents: Mapping[str, RepositoryContent]
) -> _PassageView:
    repository_name = passage.repository or ""
    source_lines = contents[repository_name].source_lines_by_path.get(passage.path, [])
    code_lines = []
    for number, line in enumerate(source_lines[passage.start - 1 : passage.end], passage.start):
        text = files.redactor.redact_and_truncate(
            line.rstrip().expandtabs(4), MAX_CODE_LINE_CHARACTERS
        )
        code_lines.append(_CodeLine(number, text, is_highlighted=number in passage.hardest))
    return _PassageView(
        summary=files.serialize_passage(repository_name, passage),
        path=files.get_display_path(repository_name, passage.path),
        url=files.get_url(repository_name, passage.path),
        code_lines=code_lines,
    )


def _build_repository_view(name: str, content: RepositoryContent) -> _RepositoryView:
    plan_backtest = summarize_plan_backtest(content)
    curves = average_recall_curves(content.plan_backtest_curves) if plan_backtest.rows else {}
    return _RepositoryView(
        name=name,
        url=content.forge.repository_url if content.forge else None,
        scan_summary=content.scan_summary,
        plan_summary=content.plan.summary,
        plan_backtest=plan_backtest,
        file_backtest=summarize_file_backtest(content),
        recall_curves=curves,
        trend=content.trend,
        dormancy=_build_dormancy_view(content.dormancy),
    )


def _predict_recall_curve(selection: JointSelection) -> list[float]:
    """Return the fraction of the expected bugs that the plan covers at each of `CURVE_BUDGETS`."""
    cumulative_characters = np.append(0, selection.table["characters"].cumsum())
    cumulative_bugs = np.append(0, selection.table["bugs"].cumsum())
    character_budgets = np.multiply(CURVE_BUDGETS, cumulative_characters[-1])
    recalls = cumulative_bugs / (cumulative_bugs[-1] or 1)
    return list(np.interp(character_budgets, cumulative_characters, recalls).tolist())


def _build_dormancy_view(dormancy: Dormancy | None) -> _DormancyView | None:
    if dormancy is None or dormancy.bugs < MIN_BUGS_FOR_DORMANCY:
        return None
    releases = [
        (release, dormancy.shown(release), release.format_verdict())
        for release in dormancy.releases
    ]
    return _DormancyView(dormancy, dormancy.conclusion, _scale_curve(dormancy.curve), releases)


def _scale_curve(points: list[DormancyCurvePoint]) -> list[_ChartPoint]:
    """Return the chart coordinates of `points`, or [] if there are too few to draw a line."""
    if len(points) < 2:
        return []
    min_days, max_days = points[0].days, points[-1].days
    return [
        _ChartPoint(
            x_percent=round(100 * log(point.days / min_days, max_days / min_days), 1),
            fixed_percent=round(100 * point.surfaced),
            label=format_duration(point.days),
        )
        for point in points
    ]
