"""The tools of the server. Agents read the docstrings of the `Tools` methods as descriptions."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, zip_longest
from operator import attrgetter
from typing import Annotated, Any, TypeVar

from pydantic import Field

from dormant.analysis.affected.result import BugImpact
from dormant.analysis.explain.explanation import Explanation
from dormant.analysis.explain.past_bugs import PastBug
from dormant.analysis.plan.result import Passage
from dormant.api.project import Project
from dormant.common.errors import FETCH_COMMAND_REGEX, DormantError
from dormant.common.log_messages import LogMessage, record_messages
from dormant.common.text import truncate_text
from dormant.config.options import to_string_list
from dormant.mcp.checkouts import Checkouts
from dormant.mcp.replies import (
    MAX_LIST_LENGTH,
    MAX_MAPPING_LENGTH,
    convert_options_for_agents,
    format_reply,
)

T = TypeVar("T")
JsonObject = dict[str, Any]

PASSAGES_PER_ENTRY = 3  # A file with more passages or bugs continues in further entries.
BUGS_PER_ENTRY = 5
MAX_PATHS = 50
MAX_PASSAGES_PER_FILE = 12
MAX_SUBJECT_LENGTH = 120  # characters
LINE_NUMBER_NOTE = {"lines": "As last committed. Uncommitted edits may have shifted them."}
# git and the file system accept no NUL character, and no path longer than this.
Text = Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")]
Page = Annotated[
    int, Field(description="The page to return. Each reply gives the count as `pages`.")
]
Checkout = Annotated[
    Text | None,
    Field(description="The path of the git worktree that you work in, if it is linked."),
]


class Tools:
    """Each public method is a tool with the same name, and returns JSON text."""

    def __init__(self, checkouts: Checkouts) -> None:
        self._checkouts = checkouts

    def explain(
        self,
        paths: Annotated[list[Text], Field(description="Such as src/a.py or src/a.py:40-75.")],
        checkout: Checkout = None,
        page: Page = 1,
    ) -> str:
        """Call this before you edit code, to learn what broke there before.

        For each file or range of lines, as last committed: its riskiest passages, its past bugs
        with their fixes, and the tests of those fixes, which you should run. Later pages have more.
        """
        if not 1 <= len(paths) <= MAX_PATHS:
            raise DormantError(f"paths must have from 1 to {MAX_PATHS} items, got {len(paths)}.")
        project = self._checkouts.get_project(checkout, paths)
        with record_messages() as messages:
            entries_by_file = [_explain_path(project, path) for path in dict.fromkeys(paths)]
        first_entries = [entries[0] for entries in entries_by_file]
        if all("error" in entry for entry in first_entries):
            raise DormantError(" ".join(entry["error"] for entry in first_entries))
        groups = first_entries, chain(*(entries[1:] for entries in entries_by_file))
        return _format_reply(project, messages, LINE_NUMBER_NOTE, "files", groups, page)

    def review(
        self,
        range: Annotated[Text | None, Field(description="Such as main..HEAD.")] = None,
        staged: bool = False,
        checkout: Checkout = None,
        page: Page = 1,
    ) -> str:
        """Call this after you edit code. It reviews the uncommitted work, or a range of commits.

        It reports unchanged duplicates of the code that you changed, earlier fixes that you
        reverted, missing tests, and files that nearly always change together with yours.
        """
        project = self._checkouts.get_project(checkout)
        with record_messages() as messages:
            review = project.review(range or None, staged=staged, details=False)
        header = _select_fields(review, "headline", "risk", "reasons", "read_first", "notes")
        header["unread"] = list(review.unread)
        if not checkout:  # The agent may have edited another worktree than the default one.
            reviewed_worktree = project.get_repository().work_tree
            worktrees = self._checkouts.list_worktrees()
            other_paths = [str(path) for path in worktrees if path != reviewed_worktree]
            header["other_checkouts"] = other_paths or None
        findings = (
            _select_fields(finding, "rule", "path", "line", "message", "copies")
            for finding in review.findings
        )
        return _format_reply(project, messages, header, "findings", [findings], page)

    def plan(
        self,
        budget: Annotated[
            int | Text, Field(description="Lines to read, or a percentage of the code, such as 5%.")
        ] = 200,
        under: Annotated[
            list[Text] | Text | None, Field(description="Only these directories or files.")
        ] = None,
        since: Annotated[
            Text | None, Field(description="Only code newer than this commit.")
        ] = None,
        checkout: Checkout = None,
        page: Page = 1,
    ) -> str:
        """List the passages of code that most likely contain undiscovered bugs.

        `risk` is the probability that a fix rewrites the passage within two years. It is an
        estimate, and does not mean that a bug was detected.
        """
        project = self._checkouts.get_project(checkout, to_string_list(under))
        with record_messages() as messages:
            plan = project.plan(budget=budget, under=under or None, since=since or None)
        passages = (
            {"path": passage.path} | _describe_passage(passage) for passage in plan.passages
        )
        summary = _select_fields(plan.summary, "commit", "headline", "track_record")
        # Of the notes, an agent can act only on those that say how to fetch missing history.
        fetch_notes = [note for note in plan.summary.notes if re.search(FETCH_COMMAND_REGEX, note)]
        summary["notes"] = fetch_notes or None
        header = {"summary": summary} | LINE_NUMBER_NOTE
        return _format_reply(project, messages, header, "passages", [passages], page)

    def affected(
        self,
        fix: Annotated[Text | None, Field(description="A commit, a branch or an issue.")] = None,
        checkout: Checkout = None,
        page: Page = 1,
    ) -> str:
        """List the releases and branches that contain the bug of `fix`, and those that are fixed.

        Without `fix`, list the recent fixes that a maintained branch still lacks.
        """
        project = self._checkouts.get_project(checkout)
        with record_messages() as messages:
            result = project.affected(fix or None)
        notes = [convert_options_for_agents(note) for note in result.notes]
        header = {"headline": result.headline, "notes": notes}
        entries = chain.from_iterable(map(_split_affected_bug, result.bugs))
        return _format_reply(project, messages, header, "bugs", [entries], page)


def _format_reply(
    project: Project,
    messages: list[LogMessage],
    header: Mapping[str, object],
    items_key: str,
    groups: Iterable[Iterable[object]],
    page: int,
) -> str:
    """Return a page of the reply, with the project's directory and the logged `messages`."""
    repository = project.get_repository()
    warnings = [convert_options_for_agents(message.text) for message in messages]
    checkout = str(repository.work_tree or repository.git_dir)
    return format_reply(checkout, {**header, "warnings": warnings or None}, items_key, groups, page)


def _explain_path(project: Project, path: str) -> list[JsonObject]:
    try:
        return list(_split_explanation(project.explain(path, top=MAX_PASSAGES_PER_FILE)))
    except DormantError as error:
        if error.code not in ("not-found", "nothing-selected"):
            raise
        # One uncommitted or excluded file must not fail the request for the other paths.
        return [{"path": path, "error": convert_options_for_agents(str(error))}]


def _split_explanation(explanation: Explanation) -> Iterator[JsonObject]:
    """Yield one entry for each `BUGS_PER_ENTRY` past bugs. Only the first has the file's risk."""
    location = _select_fields(explanation, "path", "start", "end")
    details = _select_fields(explanation, "risk", "flagged", "reasons")
    details["past_bugs"] = len(explanation.bugs)
    if explanation.bugs_since:
        details["past_bugs_since"] = explanation.bugs_since
    for index, bugs in enumerate(_split_list(explanation.bugs, BUGS_PER_ENTRY)):
        start = index * PASSAGES_PER_ENTRY
        passages = explanation.passages[start : start + PASSAGES_PER_ENTRY]
        yield {
            **location,
            **details,
            "passages": [_describe_passage(passage) for passage in passages],
            "bugs": [_describe_bug(bug) for bug in bugs],
        }
        details = {}


def _describe_passage(passage: Passage) -> JsonObject:
    return _select_fields(passage, "start", "end", "name", "risk", "reasons", "hardest")


def _describe_bug(bug: PastBug) -> JsonObject:
    return {
        "fix": bug.fix.commit[:12],
        "date": bug.fix.date,
        "subject": truncate_text(bug.fix.subject, MAX_SUBJECT_LENGTH),
        "tests": bug.tests,
    }


def _split_affected_bug(bug: BugImpact) -> Iterator[JsonObject]:
    """Yield one entry, or several with the same `fix` if the bug has many branches or releases."""
    release_ranges = []
    for status, releases in groupby(bug.releases, attrgetter("status")):
        first, *others = (release.name for release in releases)
        release_ranges.append((f"{first} to {others[-1]}" if others else first, status))
    branches = [_select_fields(branch, "name", "status", "evidence") for branch in bug.branches]
    details = {"files": bug.files, "origins": [*map(str, bug.origins)]}
    for branch_chunk, release_chunk in zip_longest(
        _split_list(branches, MAX_LIST_LENGTH), _split_list(release_ranges, MAX_MAPPING_LENGTH)
    ):
        refs = {"branches": branch_chunk or [], "releases": dict(release_chunk or [])}
        yield {"fix": str(bug.fix)} | details | refs
        details = {}


def _split_list(items: Sequence[T], chunk_size: int) -> list[Sequence[T]]:
    """Return consecutive chunks of `items`; an empty list has one empty chunk."""
    return [items[start : start + chunk_size] for start in range(0, len(items) or 1, chunk_size)]


def _select_fields(result: object, *names: str) -> JsonObject:
    return {name: getattr(result, name) for name in names}
