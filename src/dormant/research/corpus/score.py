"""The `score` command: measure one repository, and compare it with the criteria."""

from dataclasses import dataclass, field, replace

from dormant.analysis.workspace import RepositorySource, open_history
from dormant.config.options import RepositoryOptions
from dormant.research.corpus.criteria import Score, Thresholds, evaluate_criteria
from dormant.research.corpus.statistics import count_issue_events, measure_repository


@dataclass(frozen=True, kw_only=True)
class ScoreRequest:
    """The options of `dormant score`."""

    thresholds: Thresholds  # The result of `resolve_thresholds`.
    offline: bool = False  # Do not request the number of issues from GitHub.
    options: RepositoryOptions = field(default_factory=RepositoryOptions)


def run_score(repo: RepositorySource, request: ScoreRequest) -> Score:
    """Measure `repo`, and return its value and verdict for each criterion."""
    with open_history(repo, request.options) as history:
        repository = history.objects.repository
        statistics = measure_repository(history)
    # GitHub reports today's issue counts, which do not apply to an earlier revision.
    if not request.offline and request.options.get("rev") is None:
        issue_events = count_issue_events(None, repository.read_remote_url())
        statistics = replace(statistics, issue_events=issue_events)
    return evaluate_criteria(repository.name, statistics, request.thresholds)
