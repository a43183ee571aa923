"""The rule `missing-partner`: a file that almost always changes with a changed file did not."""

from collections import Counter
from collections.abc import Iterator
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from dormant.analysis.review.result import CoChangedFile, Finding
from dormant.analysis.review.rules.no_test import MAX_COMMIT_FILES, find_missing_test
from dormant.analysis.review.rules.protocol import RuleDescription
from dormant.analysis.review.testcases import is_test_path
from dormant.common.memoize import memoize
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.revisions import RevisionDraft, TrackedFile

if TYPE_CHECKING:
    from dormant.analysis.review.context import ReviewContext

MAX_EXAMINED_COMMITS = 20  # of each changed file
MIN_SHARED_COMMITS = 3
MIN_PARTNER_PROBABILITY = 0.7
MINOR_PROBABILITY_THRESHOLD = 0.85  # A partner with a lower probability is a minor finding.
MAX_PARTNERS_PER_FILE = 3  # Partners that are not minor can exceed this limit.


class _Candidate(NamedTuple):
    """An unchanged file, and a changed file that it recently shared commits with."""

    partner: CoChangedFile
    draft: RevisionDraft


class MissingPartnerRule:
    """Reports unchanged files that the history shows to be coupled to a changed file."""

    id = "missing-partner"
    description = RuleDescription(
        title="A file that usually changes together with this one did not change",
        explanation="Most recent commits to this file also changed a file that this change omits.",
        remedy="Check whether the other file needs a matching change.",
        is_warning=False,
    )

    def check_change(self, context: "ReviewContext") -> Iterator[Finding]:
        """Yield a finding for each missing partner, at the changed file that it is coupled to."""
        # The finding of `no-test` already asks for the test file that this rule would name.
        skips_tests = self.id not in context.gated_rule_ids and find_missing_test(context)
        for draft, partners in find_missing_partners(context).items():
            for partner in partners:
                if skips_tests and is_test_path(partner.path):
                    continue
                message = (
                    f"{partner.path} changed together with this file in {partner.together} of its"
                    f" last {partner.changes} commits, but not in this change. Update it, or check"
                    " that it needs no update."
                )
                yield context.create_finding(
                    self.id,
                    message,
                    key=partner.path,
                    path=draft.path,
                    line=context.read_changed_lines(draft).first_line,
                    is_minor=partner.chance < MINOR_PROBABILITY_THRESHOLD,
                )
        yield from context.report_incomplete(self.id, context.change.unreadable_reasons)
        if context.change.fetch_command:
            drafts = context.change.code_changes
            paths = [draft.path for draft in drafts if _reaches_boundary(context, draft.file)]
            yield from context.report_missing_history(self.id, paths)


@memoize
def find_missing_partners(context: "ReviewContext") -> dict[RevisionDraft, list[CoChangedFile]]:
    """Return the unchanged partners of each file whose code changes, by descending probability.

    Each partner is listed once, for the changed file to which it is coupled most strongly.
    """
    partners_by_draft: dict[RevisionDraft, list[CoChangedFile]] = {
        draft: [] for draft in context.change.code_changes
    }
    candidates = sorted(
        _iter_candidates(context),
        key=lambda candidate: (
            -candidate.partner.chance,
            candidate.partner.path,
            candidate.draft.path,
        ),
    )
    listed_paths = set()
    for partner, draft in candidates:
        if partner.chance < MIN_PARTNER_PROBABILITY or partner.path in listed_paths:
            continue
        is_minor = partner.chance < MINOR_PROBABILITY_THRESHOLD
        if not is_minor or len(partners_by_draft[draft]) < MAX_PARTNERS_PER_FILE:
            listed_paths.add(partner.path)
            partners_by_draft[draft].append(partner)
    return partners_by_draft


def _iter_candidates(context: "ReviewContext") -> Iterator[_Candidate]:
    """Yield each unchanged file with each changed file that it recently shared commits with."""
    change = context.change
    revisions_by_commit = context.history.load_revisions().revisions_by_commit
    unchanged_paths = {
        revision.file: path
        for path, revision in change.base_files.items()
        if path not in change.classification.paths
    }
    for draft in change.code_changes:
        commits = _list_examined_commits(context, draft.file)
        shared_counts = Counter(
            revision.file for commit in commits for revision in revisions_by_commit[commit.index]
        )
        for file, shared_count in shared_counts.items():
            if file in unchanged_paths and shared_count >= MIN_SHARED_COMMITS:
                partner = CoChangedFile(unchanged_paths[file], shared_count, len(commits))
                yield _Candidate(partner, draft)


def _reaches_boundary(context: "ReviewContext", file: TrackedFile) -> bool:
    """Return whether the rule would examine commits of `file` from before the history's start."""
    commits = _list_examined_commits(context, file)
    min_date = commits[-1].date if len(commits) == MAX_EXAMINED_COMMITS else -inf
    return any(
        revision.commit.is_boundary and revision.commit.date >= min_date
        for revision in file.revisions
    )


def _list_examined_commits(context: "ReviewContext", file: TrackedFile) -> list[Commit]:
    """Return the last commits that changed `file`, newest first, without the large ones."""
    revisions_by_commit = context.history.load_revisions().revisions_by_commit
    commits = [
        commit
        for commit in (revision.commit for revision in context.ancestors.list_revisions(file))
        if len(revisions_by_commit[commit.index]) <= MAX_COMMIT_FILES
    ]
    return sorted(commits, key=get_chronological_key, reverse=True)[:MAX_EXAMINED_COMMITS]
