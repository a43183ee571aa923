"""Run `plan` on one repository, with the result cache.

The modules that need numpy are imported on demand, because a cached result does not need them.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dormant.analysis.path_filter import get_named_subdirectory, warn_about_unmatched_patterns
from dormant.analysis.plan.request import PlanRequest
from dormant.analysis.plan.result import Plan, RankedPassages
from dormant.analysis.range_history import open_range_history
from dormant.analysis.ranking_cache import RankingCache
from dormant.analysis.workspace import RepositorySource
from dormant.history.shallow import warn_about_short_history

if TYPE_CHECKING:
    from dormant.analysis.coverage.parsers import CoverageReport


def run_plan(repo: RepositorySource, request: PlanRequest) -> Plan:
    """Return the passages of one repository to read first."""
    plan, _ = plan_repository(repo, request)
    return plan


def plan_repository(repo: RepositorySource, request: PlanRequest) -> tuple[Plan, RankedPassages]:
    """Return the plan, and the scores of all passages that it chose from."""
    coverage_reports = {path: _read_coverage_report(path) for path in request.coverage_paths}
    with open_range_history(repo, request.options, request.since) as history:
        repository = history.objects.repository
        under = request.under
        if under is None and (subdirectory := get_named_subdirectory(repository)):
            under = [subdirectory]

        def compute_plan() -> tuple[Plan, RankedPassages]:
            from dormant.analysis.plan.selection import build_plan

            return build_plan(
                RankingCache(history),
                request.budget,
                under=under or (),
                owner_names=request.owners,
                since=request.since,
                coverage_reports=coverage_reports,
            )

        if coverage_reports or under is not None or request.since is not None:
            # Skip the result cache: these options depend on files, on the current directory and on
            # refs, which its key does not cover. The cached ranking is still used.
            plan, ranking = compute_plan()
        else:
            plan, ranking = history.get_cached_result(
                tuple[Plan, RankedPassages], (request.budget, list(request.owners)), compute_plan
            )
        warn_about_unmatched_patterns(history, request.options)
        warn_about_short_history(history)
        # The cached result can come from a work tree or a clone with another name.
        summary = replace(plan.summary, repository=repository.name)
    return replace(plan, summary=summary), ranking


def _read_coverage_report(path: str) -> "CoverageReport":
    from dormant.analysis.coverage.parsers import read_coverage_report

    return read_coverage_report(Path(path).expanduser())
