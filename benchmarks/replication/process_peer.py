"""Compute PyDriller's process metrics for process.py. Run it with a Python that has PyDriller.

It takes the path of a clone, reads a JSON job from standard input, and writes the values by step,
release and metric to standard output. In each step, PyDriller's own metric classes receive input
that follows one more of Dormant's rules:

- windows: a window is defined by reachability, and has no merges.
- revisions: a commit counts for a file only if it changes the content, and renames are followed.
- lines: added and deleted lines are counted from the first character of each line of the diff.
- people: authors are identified as Dormant does, and bots are not contributors.
"""

import json
import sys
from collections.abc import Iterator
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import patch

from pydriller import Git, ModificationType, ModifiedFile, Repository
from pydriller.metrics.process import process_metric
from pydriller.metrics.process.change_set import ChangeSet
from pydriller.metrics.process.code_churn import CodeChurn
from pydriller.metrics.process.commits_count import CommitsCount
from pydriller.metrics.process.contributors_count import ContributorsCount
from pydriller.metrics.process.contributors_experience import ContributorsExperience
from pydriller.metrics.process.hunks_count import HunksCount
from pydriller.metrics.process.lines_count import LinesCount

STEPS = ("unmodified", "windows", "revisions", "lines", "people")
# For each of PyDriller's classes: the name of the method that computes each of Dormant's metrics.
METHOD_NAMES_BY_CLASS = {
    LinesCount: {
        "additions": "count_added",
        "additions_max": "max_added",
        "additions_avg": "avg_added",
        "deletions": "count_removed",
        "deletions_max": "max_removed",
        "deletions_avg": "avg_removed",
    },
    CodeChurn: {"code_churn_count": "count", "code_churn_max": "max", "code_churn_avg": "avg"},
    CommitsCount: {"commits_count": "count"},
    ContributorsCount: {"contributors_count": "count", "minor_contributors_count": "count_minor"},
    ContributorsExperience: {"highest_contributor_experience": "count"},
    HunksCount: {"hunks_median": "count"},
    ChangeSet: {"change_set_max": "max", "change_set_avg": "avg"},
}


class PeerRepository:
    """Feeds the commits of a clone to PyDriller's metric classes, adjusted by Dormant's rules."""

    def __init__(self, clone_path: str, authors_by_commit: dict[str, str | None]) -> None:
        self.clone_path = clone_path
        self.git = Git(clone_path)
        self._authors_by_commit = authors_by_commit  # The author of a bot's commit is None.

    def compute_metrics(self, commit_ids: list[str], rules: tuple[str, ...]) -> dict:
        """Return every metric by id for `commit_ids`, which must be ordered newest first."""
        values_by_metric = {}
        for metric_class, method_names in METHOD_NAMES_BY_CLASS.items():
            iter_commits = partial(self._iter_commits, commit_ids, rules, metric_class)
            repository_stub = SimpleNamespace(traverse_commits=iter_commits)
            with patch.object(process_metric, "Repository", return_value=repository_stub):
                metric = metric_class(self.clone_path, from_commit="first", to_commit="last")
            for metric_id, method_name in method_names.items():
                values_by_metric[metric_id] = getattr(metric, method_name)()
        return values_by_metric

    def _iter_commits(
        self, commit_ids: list[str], rules: tuple[str, ...], metric_class: type
    ) -> Iterator[SimpleNamespace]:
        """Yield a stub of each commit, with only the attributes that the metric classes read."""
        release_paths_by_old_path: dict[str, str] = {}
        is_contributor_metric = metric_class in (ContributorsCount, ContributorsExperience)
        for commit_id in commit_ids:
            files = [copy_file(file, rules) for file in load_modified_files(self.git, commit_id)]
            if "revisions" in rules:
                # A modification without a diff changes only the file's mode.
                files = [
                    file
                    for file in files
                    if file.diff or file.change_type != ModificationType.MODIFY
                ]
                if not files:
                    continue
                if metric_class is not ChangeSet:
                    files = list(follow_renames(files, release_paths_by_old_path))
            if "people" in rules:
                email = self._authors_by_commit[commit_id]
            else:
                email = self.git.get_commit(commit_id).author.email
            if email is not None or not is_contributor_metric:
                author = SimpleNamespace(email=email or "")
                yield SimpleNamespace(modified_files=files, author=author)


@cache
def load_modified_files(git: Git, commit_id: str) -> list[ModifiedFile]:
    """Return the files of a commit. They are cached, since every step and metric reads them."""
    return git.get_commit(commit_id).modified_files


def copy_file(file: ModifiedFile, rules: tuple[str, ...]) -> SimpleNamespace:
    """Return a mutable stub of `file`, with its lines recounted if `rules` has "lines"."""
    diff, added_count, deleted_count = file.diff, file.added_lines, file.deleted_lines
    if "lines" in rules:
        # A line that starts with a backslash is git's "No newline at end of file" marker.
        prefixes = [line[0] for line in diff.split("\n") if line and not line.startswith("\\")]
        diff = "\n".join(prefixes)
        added_count, deleted_count = prefixes.count("+"), prefixes.count("-")
    return SimpleNamespace(
        diff=diff,
        added_lines=added_count,
        deleted_lines=deleted_count,
        old_path=file.old_path,
        new_path=file.new_path,
        change_type=file.change_type,
    )


def follow_renames(
    files: list[SimpleNamespace], release_paths_by_old_path: dict[str, str]
) -> Iterator[SimpleNamespace]:
    """Yield `files` under their paths at the release, without the renames that have no diff.

    Each rename is recorded in `release_paths_by_old_path`, for the older commits that follow.
    """
    for file in files:
        file.new_path = release_paths_by_old_path.get(file.new_path, file.new_path)
        if file.change_type == ModificationType.RENAME:
            release_paths_by_old_path[file.old_path] = file.new_path
            file.change_type = ModificationType.MODIFY
            if not file.diff:
                continue
        yield file


def main() -> None:
    """Compute every step for each window of the job."""
    clone_path, job = sys.argv[1], json.load(sys.stdin)
    repository = PeerRepository(clone_path, job["authors_by_commit"])
    values_by_step = {step: {} for step in STEPS}
    for release_name, predecessor_id, commit_id in job["windows"]:
        peer_window = Repository(
            clone_path, from_commit=predecessor_id, to_commit=commit_id, order="reverse"
        )
        peer_commit_ids = [commit.hash for commit in peer_window.traverse_commits()]
        window_commit_ids = repository.git.repo.git.rev_list(
            "--topo-order", "--no-merges", f"{predecessor_id}..{commit_id}"
        ).split()
        for step_count, step in enumerate(STEPS, 1):
            rules = STEPS[:step_count]
            commit_ids = window_commit_ids if "windows" in rules else peer_commit_ids
            values_by_step[step][release_name] = repository.compute_metrics(commit_ids, rules)
    json.dump(values_by_step, sys.stdout)


if __name__ == "__main__":
    main()
