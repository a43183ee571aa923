"""Spend one reading budget on the passages of several repositories.

The line model predicts a passage's fraction of its own repository's future fixes. Multiplied by
the number of bugs that the repository can expect, it becomes comparable between repositories. The
passages of each repository keep their relative order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dormant.analysis.batch.runner import RepositoryBatch, format_repository_count
from dormant.analysis.plan.backtest import describe_shortfall
from dormant.analysis.plan.command import plan_repository
from dormant.analysis.plan.passage_details import round_bug_fraction
from dormant.analysis.plan.request import DEFAULT_BUDGET_LINES, Budget, PlanRequest
from dormant.analysis.plan.result import Passage, Plan, PlanSummary, RankedPassages
from dormant.analysis.plan.selection import summarize_selection
from dormant.analysis.summaries import JointSummary
from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.common.text import format_list


@dataclass(frozen=True)
class JointPlan:
    """The result of `plan` for several repositories. Each passage has its `repository` set."""

    passages: tuple[Passage, ...]
    summary: JointSummary[PlanSummary]


def run_joint_plan(repos: Sequence[StrPath], request: PlanRequest) -> JointPlan:
    """Plan each repository, and select the best passages of all of them within the budget."""
    if request.coverage_paths:
        raise DormantError(
            "`coverage=` applies to only one repository. Plan each repository separately."
        )
    batch = RepositoryBatch(repos, request.options)
    budget = request.budget
    initial_line_count = max(0 if budget.is_fraction else budget.amount, DEFAULT_BUDGET_LINES)
    initial_request = replace(request, budget=Budget(initial_line_count, is_fraction=False))
    results = batch.run_query(plan_repository, initial_request)
    selection = JointSelection({name: ranking for name, (_, ranking) in results.items()}, budget)

    # The number of lines that a percentage amounts to in each repository is known only now, so the
    # plans that turned out too short are made again.
    longer_requests = {
        name: replace(request, budget=Budget(line_count, is_fraction=False))
        for name in results
        if (line_count := selection.count_lines(name)) > initial_line_count
    }
    results |= batch.run_requests(plan_repository, longer_requests)
    plans = {name: plan for name, (plan, _) in results.items()}
    return selection.merge_plans(plans, batch.failures)


class JointSelection:
    """The passages of several repositories that fit into one budget, by descending density."""

    def __init__(self, rankings: Mapping[str, RankedPassages], budget: Budget) -> None:
        self._tables_by_name = {name: ranking.table for name, ranking in rankings.items()}
        tables = list(self._tables_by_name.values())
        all_rows = np.concatenate(tables)
        row_names = np.array(list(rankings)).repeat([len(table) for table in tables])
        order = np.argsort(-all_rows["density"], kind="stable")
        self.table = all_rows[order]  # The merged `RankedPassages.table`, also beyond the budget.
        count = budget.count_within_budget(self.table["lines"], self.table["characters"])
        # The repository of each selected passage.
        self._selected_names: list[str] = row_names[order[:count]].tolist()

    def count_lines(self, name: str) -> int:
        """Return the number of lines in the selected passages of the repository `name`."""
        passage_count = self._selected_names.count(name)
        return int(self._tables_by_name[name]["lines"][:passage_count].sum())

    def merge_plans(self, plans: Mapping[str, Plan], failures: dict[str, str]) -> JointPlan:
        """Return the joint plan. Each of `plans` must have at least `count_lines(name)` lines."""
        return JointPlan(self._merge_passages(plans), self._merge_summaries(plans, failures))

    def _merge_passages(self, plans: Mapping[str, Plan]) -> tuple[Passage, ...]:
        remaining_passages = {name: iter(plan.passages) for name, plan in plans.items()}
        total_bug_count = self.table["bugs"].sum() or 1
        passages = []
        for name, bug_count in zip(self._selected_names, self.table["bugs"], strict=False):
            # A plan is too short if its repository failed when it was planned the second time.
            if passage := next(remaining_passages[name], None):
                bug_fraction = round_bug_fraction(bug_count / total_bug_count)
                passages.append(replace(passage, repository=name, bug_share=bug_fraction))
        return tuple(passages)

    def _merge_summaries(
        self, plans: Mapping[str, Plan], failures: dict[str, str]
    ) -> JointSummary[PlanSummary]:
        summaries = []
        overestimated_names = []
        for name, plan in plans.items():
            passage_count = self._selected_names.count(name)
            shortfall = describe_shortfall(plan.summary.trials)
            fields = summarize_selection(self._tables_by_name[name], passage_count, "", shortfall)
            summaries.append(replace(plan.summary, repository=name, **fields))
            if shortfall and passage_count:
                overestimated_names.append(name)

        joint_shortfall = None
        if overestimated_names:
            names = format_list(overestimated_names)
            joint_shortfall = f"the past releases of {names} do not support that estimate"
        scope_description = f" of {format_repository_count(len(plans))}"
        fields = summarize_selection(
            self.table, len(self._selected_names), scope_description, joint_shortfall
        )
        return JointSummary(fields["headline"], tuple(summaries), failures)
