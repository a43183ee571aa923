"""Measure the statistics that the criteria need from git objects, without a checkout."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from dormant.analysis.repository_list import Listed
from dormant.common.dates import SECONDS_PER_YEAR, Timestamp
from dormant.common.errors import DormantError
from dormant.git.objects import TreeEntry
from dormant.history.contents import iter_blob_texts
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.languages.registry import PROGRAMMING_LANGUAGES, detect_dialect
from dormant.languages.selection.file_selection import FileSelection
from dormant.metrics.parsed_file import ParsedFile
from dormant.metrics.text import TEXT_FAMILY

log = logging.getLogger(__name__)

SECONDS_PER_MONTH = SECONDS_PER_YEAR / 12
CORE_COMMIT_FRACTION = 0.8  # The core contributors together made this fraction of the commits.
# Each CI service, with a regular expression for the full paths of its configuration files.
CI_PATH_PATTERNS = {
    "GitHub Actions": r"\.github/workflows/[^/]+\.ya?ml",
    "GitLab CI": r"\.gitlab-ci\.ya?ml",
    "Gitea or Forgejo Actions": r"\.(gitea|forgejo)/workflows/[^/]+\.ya?ml",
    "Travis CI": r"\.travis\.ya?ml",
    "CircleCI": r"\.circleci/config\.ya?ml|circle\.yml",
    "Jenkins": r"([^/]+/)?Jenkinsfile[^/]*",
    "Azure Pipelines": r"([^/]+/)?\.?azure-pipelines([^/]*|/.+)\.ya?ml|\.vsts-ci\.yml",
    "Zuul": r"\.?zuul(\.d/.+)?\.ya?ml",
    "AppVeyor": r"\.?appveyor\.ya?ml",
    "Bitbucket Pipelines": r"bitbucket-pipelines\.yml",
    "Buildkite": r"\.?buildkite(/.+)?\.ya?ml",
    "Cirrus CI": r"\.cirrus\.(ya?ml|star)",
    "Drone": r"\.drone\.(ya?ml|star|jsonnet)",
    "Woodpecker": r"\.woodpecker(/.+)?\.ya?ml",
    "Semaphore": r"\.semaphore/.+\.ya?ml",
    "TeamCity": r"\.teamcity/.+",
    "Tekton": r"\.tekton/.+\.ya?ml",
    "Prow": r"\.prow(/.+)?\.ya?ml|\.ci-operator\.yaml",
    "SourceHut": r"\.build(s/.+)?\.ya?ml",
    "AWS CodeBuild": r"buildspec\.ya?ml",
    "Google Cloud Build": r"cloudbuild\.(ya?ml|json)",
    "Codefresh": r"codefresh\.ya?ml",
    "Bitrise": r"bitrise\.yml",
    "Codeship": r"codeship-steps\.yml",
    "Shippable": r"shippable\.yml",
    "Wercker": r"wercker\.yml",
    "a CI that runs .ci/": r"\.ci/.+",
}
LICENSE_PATH = re.compile(
    r"(?i)(\.github/|docs?/)?([\w.]+[-_])?((un)?licen[cs]es?|copying)([-_.][^/]*)?|licen[cs]es?/.+"
)
_IAC_LANGUAGES = ("ansible", "terraform", "puppet", "chef")
_COUNTED_LANGUAGES = [
    "ansible",
    "terraform",
    *(language.name for language in PROGRAMMING_LANGUAGES),
]
_TEXT_METRICS = {metric.id: metric.compute for metric in TEXT_FAMILY.metrics}
_SUBMODULE_MODE = "160000"
_REGULAR_FILE_MODE_PREFIX = "100"


@dataclass(frozen=True)
class RepositoryStatistics:
    """The measurements of one commit. A catalogue's column `facts` stores these field names."""

    commit: str
    last_commit: Timestamp  # The date of `commit`.
    months: float  # The time from the first commit to the last, but at least 1.
    commits: int  # The number of ancestors of `commit`, including itself.
    releases: int
    core_contributors: int
    files: int
    iac_files: int
    code_lines: int
    comment_lines: int
    ci: str | None  # The names of the configured CI services, separated by commas.
    license: str | None  # The path of the license file.
    issue_events: int | None = None  # See `count_issue_events`. None means unknown.


class _ContentCounts(NamedTuple):
    iac_file_count: int
    code_line_count: int
    comment_line_count: int


def measure_repository(history: History) -> RepositoryStatistics:
    """Return the statistics of the head commit of `history`, except `issue_events`."""
    head_commit = history.get_head_commit()
    commits = _list_ancestors(head_commit)
    tree_entries = history.objects.list_tree_entries(history.head_id)
    files = [entry for entry in tree_entries if entry.mode != _SUBMODULE_MODE]
    paths = [entry.path for entry in files]
    content_counts = _count_contents(history, files)
    first_date = min((commit.date for commit in commits if commit.date), default=0)
    # Periodic snapshots count as releases only if the settings request them explicitly.
    counts_snapshots = history.settings.releases == "snapshots"
    return RepositoryStatistics(
        commit=history.head_id,
        last_commit=head_commit.date,
        months=max((head_commit.date - first_date) / SECONDS_PER_MONTH, 1),
        commits=len(commits),
        releases=sum(counts_snapshots or bool(release.tags) for release in history.get_releases()),
        core_contributors=_count_core_contributors(commits),
        files=len(files),
        iac_files=content_counts.iac_file_count,
        code_lines=content_counts.code_line_count,
        comment_lines=content_counts.comment_line_count,
        ci=", ".join(_detect_ci_services(paths)) or None,
        license=next(filter(LICENSE_PATH.fullmatch, paths), None),
    )


def count_issue_events(listing: Listed | None, remote_url: str | None) -> int | None:
    """Return the number of opened issues plus the number of closed ones, or None if unknown.

    The numbers come from `listing` if there is one, and otherwise from GitHub.
    """
    if not listing and remote_url:
        from dormant.research.corpus.collect import fetch_listing

        try:
            listing = fetch_listing(remote_url)
        except DormantError as error:
            log.warning("The issue frequency is unknown: %s", error)
    return listing.issues + listing.closed_issues if listing else None


def _list_ancestors(head_commit: Commit) -> list[Commit]:
    """Return `head_commit` and its ancestors. A history also has commits that only tags reach."""
    ancestors, visited_commits = [head_commit], {head_commit}
    for commit in ancestors:
        ancestors += set(commit.parents) - visited_commits
        visited_commits.update(commit.parents)
    return ancestors


def _count_core_contributors(commits: list[Commit]) -> int:
    """Return the minimum number of authors of `CORE_COMMIT_FRACTION` of the human commits."""
    commit_counts = Counter(commit.author_id for commit in commits if not commit.is_bot)
    cumulative_counts = accumulate(sorted(commit_counts.values(), reverse=True), initial=0)
    required_count = CORE_COMMIT_FRACTION * commit_counts.total()
    return sum(count < required_count for count in cumulative_counts)


def _detect_ci_services(paths: list[str]) -> list[str]:
    return [
        service
        for service, pattern in CI_PATH_PATTERNS.items()
        if any(map(re.compile(pattern).fullmatch, paths))
    ]


def _count_contents(history: History, files: list[TreeEntry]) -> _ContentCounts:
    """Count the IaC files, code lines and comment lines among the source and test files."""
    selection = FileSelection(languages=_COUNTED_LANGUAGES, tests=True)
    paths_by_blob: dict[str, list[str]] = {}
    for mode, blob, path in files:
        is_regular_file = mode.startswith(_REGULAR_FILE_MODE_PREFIX)
        if is_regular_file and selection.get_path_exclusion(path) is None:
            paths_by_blob.setdefault(blob, []).append(path)
    file_counts_by_language: Counter[str] = Counter()
    code_line_count = comment_line_count = 0
    for blob, text in iter_blob_texts(history.objects, history.objects.read_sizes(paths_by_blob)):
        for path in paths_by_blob[blob]:
            if selection.get_content_exclusion(path, text) is None:
                file = ParsedFile(path, text)
                file_counts_by_language[(detect_dialect(path, text) or file.language).name] += 1
                code_line_count += int(_TEXT_METRICS["lines_code"](file) or 0)
                comment_line_count += int(_TEXT_METRICS["lines_comment"](file) or 0)
    iac_file_count = sum(file_counts_by_language[name] for name in _IAC_LANGUAGES)
    if file_counts_by_language["ansible"]:  # Jinja templates count only in an Ansible project.
        iac_file_count += sum(entry.path.endswith(".j2") for entry in files)
    return _ContentCounts(iac_file_count, code_line_count, comment_line_count)
