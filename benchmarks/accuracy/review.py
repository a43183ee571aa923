"""Measure how often `review` comments on real changes, and which rules cause the comments.

A change is a commit of the main line that changes code. A merge counts as one change.
"""

import argparse
import logging
import random
from collections import Counter
from pathlib import Path

from joblib import Parallel, delayed

from dormant import review
from dormant.analysis.review.context import ReviewContext
from dormant.analysis.review.rules.registry import RULES_BY_ID, run_rules
from dormant.analysis.workspace import open_history
from dormant.formats.review import format_review_markdown
from dormant.labels.fixes.search import search_fixes
from tools.train.common import read_repository_list
from tools.train.replay import replay_commits

MAX_COMMITS = 400  # the latest of each repository's main line

RulesByCommit = dict[str, set[str]]  # For each commit id, the rules that have an open finding.


def replay_reviews(clone: Path) -> RulesByCommit:
    """Run the rules on each recent change of `clone`, with only the history before that change."""
    logging.disable(logging.WARNING)
    rules_by_commit = {}
    with open_history(clone, exclude_future_tags=True) as history:
        commits = history.get_main_line()[1:][-MAX_COMMITS:]
        fixes = search_fixes(history).fixes
        for commit, change, ancestors in replay_commits(history, fixes, commits):
            findings = run_rules(ReviewContext(history, change, ancestors))
            rules_by_commit[commit.id] = {finding.rule for finding in findings if finding.is_open}
    return rules_by_commit


def print_comment_rates(results: dict[str, RulesByCommit]) -> None:
    """Print the fraction of changes with a comment: overall, by rule and by repository."""
    rule_sets = [rules for commits in results.values() for rules in commits.values()]
    change_count = len(rule_sets)
    comment_rate = sum(map(bool, rule_sets)) / change_count
    print(f"{change_count:,} changes, {comment_rate:.1%} with a comment")
    rule_counts = Counter(rule_id for rules in rule_sets for rule_id in rules)
    print(", ".join(f"{rule} {rule_counts[rule] / change_count:.1%}" for rule in RULES_BY_ID))
    repository_rates = sorted(
        (sum(map(bool, commits.values())) / len(commits), name)
        for name, commits in results.items()
        if commits
    )
    print(", ".join(f"{name} {rate:.0%}" for rate, name in repository_rates))


def print_sample_comments(results: dict[str, RulesByCommit], clones: Path, count: int) -> None:
    """Print the Markdown comments of `count` changes, chosen at random with a fixed seed."""
    commented_changes = [
        (name, commit_id)
        for name, commits in results.items()
        for commit_id, rules in commits.items()
        if rules
    ]
    for name, commit_id in random.Random(0).sample(commented_changes, count):
        comment = format_review_markdown(review(f"{commit_id}^!", clones / name))
        print(f"\n## {name} {commit_id[:10]}\n{comment}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a directory with a clone at each OWNER/NAME")
    parser.add_argument("list", type=Path, help="a CSV file that lists the repositories")
    parser.add_argument("--show", type=int, default=0, help="the number of comments to print")
    args = parser.parse_args()
    names = [row["repository"] for row in read_repository_list(args.list)]
    replays = Parallel(-1)(delayed(replay_reviews)(args.clones / name) for name in names)
    results = dict(zip(names, replays, strict=True))
    print_comment_rates(results)
    print_sample_comments(results, args.clones, args.show)


if __name__ == "__main__":
    main()
