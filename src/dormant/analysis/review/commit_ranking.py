"""Rank the commits of a range by their individual risks, for `review --each`."""

from dormant.analysis.review.result import CommitRisk, Ranking
from dormant.common.dates import to_datetime
from dormant.common.text import format_count
from dormant.history.history import History
from dormant.labels.fixes.search import search_fixes
from dormant.metrics.changes.features import iter_commit_inputs
from dormant.models.change_model import load_pretrained_change_model


def rank_commits(history: History, base_id: str) -> Ranking:
    """Return the non-merge commits from `base_id` to the head of `history`, by descending risk.

    The risk of each commit is predicted from its own ancestors only.
    """
    raw_commits = history.objects.read_log([history.head_id, f"^{base_id}"])
    commits_by_id = history.get_commits_by_id()
    commits = [commits_by_id[commit.id] for commit in raw_commits if len(commit.parents) < 2]
    model = load_pretrained_change_model()
    inputs = dict(iter_commit_inputs(history, search_fixes(history).fixes, commits))
    risks = {commit: model.predict(inputs[commit]) for commit in commits}
    commit_risks = tuple(
        CommitRisk(
            commit=commit.id,
            date=to_datetime(commit.date),
            subject=commit.subject,
            risk=risks[commit],
            reasons=model.describe_reasons(inputs[commit]),
        )
        for commit in sorted(commits, key=lambda commit: (-risks[commit], -commit.index))
    )
    return Ranking(base_id, history.head_id, _format_headline(list(risks.values())), commit_risks)


def _format_headline(risks: list[float]) -> str:
    if not risks:
        return "No commit to rank: the range is empty or has only merges. Its order is BASE..HEAD."
    code_commit_count = sum(map(bool, risks))  # A commit that changes no code has a risk of 0.
    return (
        f"{format_count(len(risks), 'commit')}, {code_commit_count:,} of them with code changes."
        f" Later fixes will probably be traced to about {sum(risks):,.0f} of them."
    )
