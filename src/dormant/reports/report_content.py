"""Collect the report's content for one repository, as values that a worker process can pickle."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from dormant.analysis.context import AnalysisContext
from dormant.analysis.dormancy import Dormancy, measure_dormancy
from dormant.analysis.explain.past_bugs import PastBug, list_past_bugs
from dormant.analysis.plan.backtest import backtest_plan_curves
from dormant.analysis.plan.file_aggregates import estimate_bugs_by_file
from dormant.analysis.plan.passage_details import describe_passages
from dormant.analysis.plan.passages import PassageTable
from dormant.analysis.plan.request import DEFAULT_BUDGET_LINES, Budget
from dormant.analysis.plan.result import Passage, Plan, PlanBacktestResult, RankedPassages
from dormant.analysis.plan.selection import build_plan
from dormant.analysis.ranking_cache import RankingCache
from dormant.analysis.scan import FileRisk, Summary, build_scan
from dormant.analysis.scan_backtest import ScanBacktestResult, backtest_scan
from dormant.analysis.track_record import has_mature_release
from dormant.analysis.trend.releases import Trend, measure_trend
from dormant.formats.forge import Forge, detect_forge
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.labels.ledger import build_ledger

REPORT_BUDGET = Budget(DEFAULT_BUDGET_LINES, is_fraction=False)
MAX_PASSAGES_PER_FILE = 3  # A file with more passages in the plan shows all of those.


@dataclass(frozen=True)
class FileContent:
    """What the treemap, the table and the dialog show about one file."""

    file_risk: FileRisk
    expected_bug_count: float
    former_paths: list[str]  # the paths that the file had before it was renamed
    passages: list[Passage]  # by descending density of expected bugs
    bugs: list[PastBug]


@dataclass(frozen=True)
class RepositoryContent:
    """The results of all the analyses that the report shows for one repository."""

    scan_summary: Summary
    forge: Forge | None  # None if the remote is not on a recognized hosting service
    plan: Plan
    ranked_passages: RankedPassages  # the input for a joint plan of several repositories
    source_lines_by_path: dict[str, list[str]]  # of the plan's files; empty without `code=True`
    files: list[FileContent]
    plan_backtest_curves: list[PlanBacktestResult]  # with the recall at every budget
    scan_backtest_results: list[ScanBacktestResult]
    has_mature_release: bool
    dormancy: Dormancy | None
    trend: Trend | None


def build_repository_content(
    context: AnalysisContext,
    complete_context: AnalysisContext,
    trend_history: History,
    include_code: bool,
) -> RepositoryContent:
    """Run the scan, the plan, their backtests, the trend and the dormancy estimate.

    The rankings use `context`, whose history can be truncated. The former paths and the past bugs
    use `complete_context`. The trend and the dormancy use `trend_history`, which is complete too,
    and includes the releases that are dated after the head commit.
    """
    scan = build_scan(context)
    plan, ranked_passages = build_plan(
        RankingCache(context.history, context=context), REPORT_BUDGET
    )
    expected_bug_counts = estimate_bugs_by_file(context.history, context.score_code()).tolist()
    passages_by_path = _select_top_passages(context, plan)
    revisions = (ranked_file.revision for ranked_file in context.rank_files())
    history = complete_context.history
    head_tree = history.load_tree(history.get_head_release())
    files_by_path = {revision.path: revision.file for revision in head_tree}
    defects_by_file = complete_context.group_defects_by_file()
    files = [
        FileContent(
            file_risk=file_risk,
            expected_bug_count=expected_bug_counts[context.get_file_indexes()[revision]],
            former_paths=[
                path for path in files_by_path[revision.path].paths if path != revision.path
            ],
            passages=passages_by_path[file_risk.path],
            bugs=list_past_bugs(history, defects_by_file.get(files_by_path[revision.path], ())),
        )
        for file_risk, revision in zip(scan.files, revisions, strict=True)
    ]
    is_same_history = trend_history is history
    trend_ledger = complete_context.ledger if is_same_history else build_ledger(trend_history)
    return RepositoryContent(
        scan_summary=scan.summary,
        forge=detect_forge(context.history.objects.repository.read_remote_url()),
        plan=plan,
        ranked_passages=ranked_passages,
        source_lines_by_path=_read_source_lines(context, plan) if include_code else {},
        files=files,
        plan_backtest_curves=backtest_plan_curves(context),
        scan_backtest_results=backtest_scan(context),
        has_mature_release=has_mature_release(context),
        dormancy=measure_dormancy(trend_history, trend_ledger),
        trend=measure_trend(trend_history, trend_ledger),
    )


def _select_top_passages(context: AnalysisContext, plan: Plan) -> defaultdict[str, list[Passage]]:
    """Return the densest passages of each file by path, including all that are in `plan`."""
    table = PassageTable(context.history, context.score_code())
    ranking = table.rank_by_density()
    passage_indexes_by_file = defaultdict(list)
    for passage_index, file_index in zip(
        ranking.tolist(), table.file_indexes[ranking].tolist(), strict=True
    ):
        passage_indexes_by_file[file_index].append(passage_index)

    planned_counts = Counter(passage.path for passage in plan.passages)
    selected_indexes: list[int] = []
    for file_index, passage_indexes in passage_indexes_by_file.items():
        path = context.load_file_inputs().revisions[file_index].path
        selected_indexes += passage_indexes[: max(MAX_PASSAGES_PER_FILE, planned_counts[path])]

    passages_by_path = defaultdict(list)
    for passage in describe_passages(
        context.history, context.load_line_origins(), table, selected_indexes
    ):
        passages_by_path[passage.path].append(passage)
    return passages_by_path


def _read_source_lines(context: AnalysisContext, plan: Plan) -> dict[str, list[str]]:
    """Return all lines of each file that has a passage in `plan`, by path."""
    planned_paths = {passage.path for passage in plan.passages}
    blobs_by_path = {
        revision.path: [revision.blob]
        for revision in context.load_file_inputs().revisions
        if revision.path in planned_paths
    }
    return {
        path: text.decode(errors="replace").split("\n")
        for path, [text] in iter_jobs_with_texts(context.history.objects, blobs_by_path)
    }
