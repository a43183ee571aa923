"""Build a plan: restrict the code to a scope, rank its passages, and apply the budget."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dormant.analysis.path_filter import filter_paths_under
from dormant.analysis.plan.codeowners import CodeOwners, read_code_owners
from dormant.analysis.plan.line_origins import LineOrigins
from dormant.analysis.plan.passage_details import describe_passages
from dormant.analysis.plan.passages import PassageTable, estimate_bug_count
from dormant.analysis.plan.request import Budget
from dormant.analysis.plan.result import (
    Passage,
    Plan,
    PlanBacktestResult,
    PlanSummary,
    RankedPassages,
)
from dormant.analysis.ranking_cache import RankingCache
from dormant.common.arrays import BoolArray, FloatArray, IntArray
from dormant.common.dates import to_datetime
from dormant.common.errors import DormantError
from dormant.common.text import format_count, format_percent

if TYPE_CHECKING:
    from dormant.analysis.context import AnalysisContext
    from dormant.analysis.coverage.parsers import CoverageReport

# With coverage, this factor makes a passage's untested lines its hardest ones, if it has any.
TESTED_LINE_WEIGHT = 1e-6


class PlanInputs(Struct, frozen=True):
    """What a plan needs from the history besides the scores. No budget or scope changes it."""

    date: datetime  # That of the head commit.
    history_start: datetime
    line_origins: LineOrigins
    backtest_results: list[PlanBacktestResult]
    shortfall: str | None  # How the backtest contradicts the model's estimate, if it does.
    track_record: str
    notes: list[str]


class PlanScope(Struct, frozen=True):
    """The code that a plan may choose from."""

    file_indexes: list[int]
    new_line_mask: BoolArray | None  # With `since`, the lines of code that count.
    description: str  # Continues the words "the code", as in " under src". It may be empty.


class SelectionSummary(TypedDict):
    """The fields of `PlanSummary` that depend on which passages are selected."""

    headline: str
    lines: int
    code_share: float
    bug_share: float


def build_plan(
    rankings: RankingCache,
    budget: Budget,
    *,
    under: Sequence[str] = (),
    owner_names: Sequence[str] = (),
    since: str | None = None,
    coverage_reports: "dict[str, CoverageReport] | None" = None,
) -> tuple[Plan, RankedPassages]:
    """Return the plan, and the scores of all passages in its scope.

    `coverage_reports` maps the path of each report to its content. `PlanRequest` describes the
    other options. If `rankings` are cached, only `since` and coverage load the history.
    """
    history = rankings.history
    code_owners = read_code_owners(history, required=bool(owner_names))
    plan_inputs = rankings.load_part(PlanInputs, _collect_plan_inputs, prefetch_scope="backtest")
    code, notes = rankings.load_scored_code(), plan_inputs.notes
    scope = resolve_scope(rankings, code_owners, under, owner_names, since)
    table = PassageTable(history, code, scope.file_indexes)
    line_weights = code.fix_fractions
    if scope.new_line_mask is not None:
        line_weights = line_weights * scope.new_line_mask

    fix_fractions = table.sum_by_passage(line_weights)
    untested_mask, untested_fractions = None, np.zeros(len(table))
    if coverage_reports:
        from dormant.analysis.coverage.line_coverage import compute_line_coverage

        coverage = compute_line_coverage(
            history,
            rankings.load_context().load_line_inputs(),
            coverage_reports,
            scope.file_indexes,
        )
        notes = coverage.notes + notes
        untested_mask = coverage.untested_mask
        untested_fractions = table.sum_by_passage(line_weights * untested_mask)
        line_weights = line_weights * np.where(untested_mask, 1, TESTED_LINE_WEIGHT)

    order, ranking = _rank_passages(table, fix_fractions, untested_fractions)
    count = budget.count_within_budget(ranking.table["lines"], ranking.table["characters"])
    passages = describe_passages(
        history,
        plan_inputs.line_origins,
        table,
        order[:count].tolist(),
        line_weights,
        untested_mask,
    )

    selection = summarize_selection(ranking.table, count, scope.description, plan_inputs.shortfall)
    if coverage_reports and passages:
        selection["headline"] += " " + _describe_coverage(passages, untested_fractions)
    summary = PlanSummary(
        repository=history.objects.repository.name,
        commit=history.head_id,
        date=plan_inputs.date,
        history_start=plan_inputs.history_start,
        **selection,
        track_record=plan_inputs.track_record,
        trials=tuple(plan_inputs.backtest_results),
        notes=tuple(notes),
    )
    return Plan(_add_owners(passages, code_owners), summary), ranking


def resolve_scope(
    rankings: RankingCache,
    code_owners: CodeOwners,
    under: Sequence[str],
    owner_names: Sequence[str],
    since: str | None,
) -> PlanScope:
    """Return the selected code that satisfies all of `under`, `owner_names` and `since`."""
    files = rankings.load_scored_code().files
    indexes_by_path = {file.path: index for index, file in enumerate(files)}
    paths = list(indexes_by_path)
    description = ""
    if under:
        paths = filter_paths_under(rankings.history.objects.repository, paths, under)
        description += f" under {' or '.join(under)}"
    if owner_names:
        owners = [code_owners.resolve_name(name) for name in owner_names]
        paths = [path for path in paths if code_owners.is_owned_by_any(path, owners)]
        owners_text = " or ".join(owners)
        if not paths:
            raise DormantError(
                f"{owners_text} owns no ranked file{description}. `dormant files` shows which"
                " files are ranked.",
                code="nothing-selected",
                about=owners_text,
            )
        description += f" that {owners_text} owns"

    file_indexes = [indexes_by_path[path] for path in paths]
    new_line_mask = None
    if since is not None:
        context = rankings.load_context()
        new_line_mask = _find_lines_written_since(context, since)
        changed_indexes = set(context.load_line_inputs().file_indexes[new_line_mask].tolist())
        file_indexes = [index for index in file_indexes if index in changed_indexes]
        separator = "," if description else ""
        description += f"{separator} changed since {since}"
    return PlanScope(file_indexes, new_line_mask, description)


def summarize_selection(
    ranking_table: NDArray[np.void], count: int, scope_description: str, shortfall: str | None
) -> SelectionSummary:
    """Summarize the first `count` rows of `ranking_table`, a `RankedPassages.table`.

    `shortfall` is a clause on how the backtest contradicts the model's estimate, if it does.
    """

    def compute_selected_fraction(column: str) -> float:
        values = ranking_table[column]
        return round(float(values[:count].sum() / (values.sum() or 1)), 6)

    line_count = int(ranking_table["lines"][:count].sum())
    code_fraction = compute_selected_fraction("characters")
    bug_fraction = compute_selected_fraction("bugs")
    subject = "This line is" if line_count == 1 else f"These {line_count:,} lines are"
    size_clause = f"{subject} {format_percent(code_fraction)} of the code{scope_description}"
    if not len(ranking_table):
        headline = f"Nothing to read: there is no code{scope_description}."
    elif not count:  # This happens only in a plan of several repositories.
        headline = "No passage is listed, because the other repositories have riskier passages."
    elif code_fraction == 1:
        headline = f"{subject} all the code{scope_description}, in reading order."
    elif shortfall:
        headline = (
            f"{size_clause}. The model expects about {format_percent(bug_fraction)} of the bugs in"
            f" them, but {shortfall}."
        )
    else:
        bugs = "the bugs expected in that code" if scope_description else "the expected bugs"
        headline = f"{size_clause}, and contain about {format_percent(bug_fraction)} of {bugs}."
    return SelectionSummary(
        headline=headline, lines=line_count, code_share=code_fraction, bug_share=bug_fraction
    )


def _collect_plan_inputs(context: "AnalysisContext") -> PlanInputs:
    """Compute the inputs. The imports are local, because a cached plan does not need them."""
    from dormant.analysis.context import list_ranking_notes
    from dormant.analysis.plan.backtest import (
        backtest_plan,
        describe_plan_backtest,
        describe_shortfall,
    )

    notes = list_ranking_notes(context)
    line_origins = context.load_line_origins()
    backtest_results = backtest_plan(context)
    return PlanInputs(
        date=to_datetime(context.history.get_head_commit().date),
        history_start=to_datetime(context.history.get_start_date()),
        line_origins=line_origins,
        backtest_results=backtest_results,
        shortfall=describe_shortfall(backtest_results),
        track_record=describe_plan_backtest(context, backtest_results),
        notes=notes,
    )


def _find_lines_written_since(context: "AnalysisContext", since: str) -> BoolArray:
    """Return a mask of the lines of code that were last changed after the revision `since`."""
    history = context.history
    base_id = history.objects.repository.resolve_commit(since)
    later_commits = history.objects.read_log([history.head_id, f"^{base_id}"])
    if not later_commits and base_id != history.head_id:
        raise DormantError(
            f"The revision {since} is later than the analysed commit. Pass an earlier revision as"
            " `since=`.",
            code="bad-revision",
            about=since,
        )
    commits_by_id = history.get_commits_by_id()
    later_indexes = [commits_by_id[commit.id].index for commit in later_commits]
    return np.isin(context.load_line_inputs().commit_indexes, later_indexes)


def _rank_passages(
    table: PassageTable, fix_fractions: FloatArray, untested_fractions: FloatArray
) -> tuple[IntArray, RankedPassages]:
    """Return the passages' indexes in reading order, and their scores in that order.

    The primary sort key is the density of the fixes expected in untested lines, and the secondary
    key is the density of all expected fixes. Passages that expect no fix are omitted.
    """
    densities = table.compute_density(fix_fractions)
    order = np.lexsort([-densities, -table.compute_density(untested_fractions)])
    order = order[fix_fractions[order] > 0]
    bug_count = estimate_bug_count(table)
    ranking = RankedPassages.from_columns(
        densities=densities[order] * bug_count,
        bug_counts=fix_fractions[order] * bug_count,
        line_counts=(table.end_lines - table.start_lines + 1)[order].astype(float),
        character_counts=table.character_counts[order],
    )
    return order, ranking


def _describe_coverage(passages: Sequence[Passage], untested_fractions: FloatArray) -> str:
    """Return a sentence on how the coverage reports affected the order of `passages`."""
    if not untested_fractions.any():
        return (
            "No line of that code is known to be untested, so coverage does not affect the order."
        )
    untested_count = sum(bool(passage.untested) for passage in passages)
    return f"Lines that no test runs come first, in {format_count(untested_count, 'passage')}."


def _add_owners(passages: Sequence[Passage], code_owners: CodeOwners) -> tuple[Passage, ...]:
    paths = {passage.path for passage in passages}
    owners_by_path = {path: code_owners.get_owners(path) for path in paths}
    return tuple(replace(passage, owners=owners_by_path[passage.path]) for passage in passages)
