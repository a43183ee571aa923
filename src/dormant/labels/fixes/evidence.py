"""Collect the evidence that commits are fixes, from messages, the tracker and the settings."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from dormant.common.dates import Timestamp
from dormant.common.errors import DormantError
from dormant.common.text import abbreviate_id
from dormant.config.corrections import EVIDENCE_PREFIX
from dormant.history.cache import compute_digest
from dormant.history.graph import Commit, get_chronological_key
from dormant.history.history import History
from dormant.labels.equivalent_commits import EquivalentCommits
from dormant.labels.fixes.classification import (
    FixClassification,
    classify_by_paper_keywords,
    classify_message,
)
from dormant.labels.fixes.declarations import find_fragment_declarations
from dormant.labels.fixes.merges import (
    find_merges_of,
    is_merge_from_main_line,
    list_merged_commits,
    select_fix_commits,
)
from dormant.labels.fixes.messages import find_closed_issues, parse_message
from dormant.labels.fixes.model import FixModel, compute_diff_features, load_pretrained_fix_model
from dormant.labels.fixes.tracker_links import get_resolution_timestamp
from dormant.trackers.bug import Bug

# The maximum number of merged commits that a merge can mark as fixes, by message or by tracker.
MAX_FIX_BRANCH_COMMITS = 20
MAX_LINKED_BRANCH_COMMITS = 100

# These strings are values of `reason` and `evidence` in the output of `dormant fixes`.
LONG_BRANCH_REASON = "a merge of many commits"
LOW_CONFIDENCE_REASON = "more likely other work"
EXCLUDED_BY_SETTINGS_REASON = "ruled out in the settings"
LISTED_IN_SETTINGS_EVIDENCE = "settings: listed in fixes"


class FixEvidence(Struct):
    """One reason to treat `commit` as a fix."""

    commit: Commit
    description: str  # The `evidence` string that users see.
    evidence_commit: Commit  # The source of the evidence: the fix, its merge or a backport.
    known_at: Timestamp
    bug: Bug | None = None  # Set if the evidence is a link to the tracker.
    confidence: float = 1.0  # The model's probability, or 1 for a declaration, link or setting.
    closed_issues: tuple[str, ...] = ()  # The issues that the message closes.
    fix_clause: str = ""  # As in `FixClassification`. It is not stored in the cache.

    @property
    def is_authoritative(self) -> bool:
        """Return whether the commit counts as a fix even if its diff has no code to label."""
        return self.bug is not None or self.description == LISTED_IN_SETTINGS_EVIDENCE


class FixEvidenceFinder:
    """Finds the evidence that became known after the first `start_index` commits had landed.

    The methods add to `rejection_reasons` each commit that resembles a fix but is not one.
    If `model` is None, the pretrained model is used.
    """

    def __init__(
        self,
        history: History,
        start_index: int,
        rejection_reasons: dict[Commit, str],
        model: FixModel | None,
    ) -> None:
        self._history = history
        self._start_index = start_index
        self._rejection_reasons = rejection_reasons
        self._custom_model = model

    def find_evidence(
        self,
        message_commits: Sequence[Commit],
        links: Mapping[Commit, Mapping[Bug, str]],
        earlier_records: Iterable[FixEvidence],
        equivalent_commits: EquivalentCommits,
    ) -> list[FixEvidence]:
        """Return the new evidence, in the order in which it became known.

        The messages of `message_commits` are classified. `links` is the result of `find_links`, and
        `earlier_records` is the evidence that was known before `start_index`.
        """
        history, settings = self._history, self._history.settings
        commits = history.get_commits()
        start_date = commits[self._start_index - 1].landed_at if self._start_index else -inf
        records: list[FixEvidence] = []
        if settings.keywords or not settings.bugs:
            records += self._iter_message_evidence(message_commits)
        records += self._iter_tracker_evidence(links)
        for listed_commit in resolve_setting_commits(history, "fixes", settings.fixes):
            records += (
                FixEvidence(
                    commit, LISTED_IN_SETTINGS_EVIDENCE, listed_commit, listed_commit.landed_at
                )
                for commit in self._expand_merge(listed_commit, len(commits))
            )
        records = [record for record in records if record.known_at > start_date]
        records.sort(key=_get_evidence_sort_key)
        history.diff_commits(record.commit for record in records)
        backport_records = self._iter_backport_evidence(
            records, earlier_records, equivalent_commits
        )
        return sorted([*records, *backport_records], key=_get_evidence_sort_key)

    def list_evidence_commits(self, commits: Collection[Commit]) -> list[Commit]:
        """Return `commits` and the merges that can mark one of them as a fix, in landing order."""
        merges = [
            merge
            for merge in find_merges_of(self._history, commits)
            if self._expand_merge(merge, MAX_LINKED_BRANCH_COMMITS)
        ]
        non_merge_commits = [commit for commit in commits if len(commit.parents) < 2]
        return sorted(non_merge_commits + merges, key=lambda commit: commit.index)

    def find_excluded_commits(self, equivalent_commits: EquivalentCommits) -> dict[Commit, str]:
        """Return the commits that `not_fixes` or a no-fix correction excludes, with the reason.

        A correction also applies to the backports of its commit.
        """
        history, settings = self._history, self._history.settings
        commit_count = len(history.get_commits())
        reasons: dict[Commit, str] = {}
        for listed_commit in resolve_setting_commits(history, "not_fixes", settings.not_fixes):
            for commit in self._expand_merge(listed_commit, commit_count):
                reasons[commit] = EXCLUDED_BY_SETTINGS_REASON
        corrections_by_fix_id = {
            correction.fix: correction
            for correction in settings.corrections
            if correction.kind == "no-fix"
        }
        for fix_id, corrected_commit in history.find_commits(corrections_by_fix_id).items():
            reason = f"{EVIDENCE_PREFIX} {corrections_by_fix_id[fix_id].id}"
            for commit in self._expand_merge(corrected_commit, commit_count):
                equivalents_by_file = (
                    equivalent_commits.find_for_file(commit, revision.file)
                    for revision in history.load_edited_revisions()[commit.index]
                )
                reasons |= dict.fromkeys({commit}.union(*equivalents_by_file), reason)
        return reasons

    @cached_property
    def _model(self) -> FixModel:
        return self._custom_model or load_pretrained_fix_model()

    @cached_property
    def _main_line(self) -> set[Commit]:
        return set(self._history.get_main_line())

    def _iter_message_evidence(self, message_commits: Sequence[Commit]) -> Iterator[FixEvidence]:
        classifications = self._classify_commits(
            [commit for commit in message_commits if not commit.is_boundary]
        )
        candidates_by_evidence_commit = {}
        for commit, classification in classifications.items():
            if classification.is_fix:
                candidates = self._expand_merge(commit, MAX_FIX_BRANCH_COMMITS)
                candidates_by_evidence_commit[commit] = candidates
            elif classification.resembles_fix:
                self._rejection_reasons[commit] = classification.reason

        # A merge can bring in other commits, such as those that had already landed with a tag.
        all_candidates = set(chain(*candidates_by_evidence_commit.values()))
        classifications |= self._classify_commits([*all_candidates.difference(message_commits)])
        self._history.diff_commits(all_candidates)

        branches, confidences = {}, {}
        for evidence_commit, candidates in candidates_by_evidence_commit.items():
            # A "Fix lint" commit at the end of a pull request is still a chore.
            commits = [
                commit
                for commit in candidates
                if commit not in classifications or classifications[commit].is_fix
            ]
            confidence = self._compute_confidence(classifications[evidence_commit], commits)
            if confidence < self._model.threshold:
                self._rejection_reasons[evidence_commit] = LOW_CONFIDENCE_REASON
            else:
                branches[evidence_commit], confidences[evidence_commit] = commits, confidence
        if not branches:  # A run without new commits must not load the model.
            return

        fix_commits = select_fix_commits(self._history, branches, self._model)
        for evidence_commit, commits in fix_commits.items():
            classification = classifications[evidence_commit]
            closed_issues = tuple(sorted(find_closed_issues(evidence_commit.message)))
            for commit in commits:
                yield FixEvidence(
                    commit,
                    _format_evidence(classification.reason, commit, evidence_commit),
                    evidence_commit,
                    evidence_commit.landed_at,
                    confidence=round(confidences[evidence_commit], 2),
                    closed_issues=closed_issues,
                    fix_clause=classification.fix_clause,
                )

    def _iter_tracker_evidence(
        self, links: Mapping[Commit, Mapping[Bug, str]]
    ) -> Iterator[FixEvidence]:
        if not links:
            return
        branches = {
            commit: self._expand_merge(commit, MAX_LINKED_BRANCH_COMMITS) for commit in links
        }
        fix_commits = select_fix_commits(self._history, branches, self._model)
        for evidence_commit, descriptions_by_bug in links.items():
            for commit in fix_commits[evidence_commit]:
                for bug, link_description in descriptions_by_bug.items():
                    description = _format_evidence(link_description, commit, evidence_commit)
                    known_at = max(evidence_commit.landed_at, get_resolution_timestamp(bug))
                    yield FixEvidence(commit, description, evidence_commit, known_at, bug)

    def _iter_backport_evidence(
        self,
        records: list[FixEvidence],
        earlier_records: Iterable[FixEvidence],
        equivalent_commits: EquivalentCommits,
    ) -> Iterator[FixEvidence]:
        """Yield the evidence of each backport for its original commit, unless that has its own."""
        backport_originals = [
            (record, original)
            for record in records
            for original in sorted(
                equivalent_commits.find_originals(record.commit, record.known_at),
                key=get_chronological_key,
            )
            if self._rejection_reasons.get(original) != EXCLUDED_BY_SETTINGS_REASON
        ]
        if not backport_originals:
            return
        first_known_dates: dict[tuple[Commit, Bug | None], Timestamp] = {}
        for record in (*earlier_records, *records):
            first_known_dates.setdefault((record.commit, record.bug), record.known_at)
        for record, original in backport_originals:
            if first_known_dates.get((original, record.bug), inf) > record.known_at:
                first_known_dates[original, record.bug] = record.known_at
                description = f"{record.description} (backport {abbreviate_id(record.commit.id)})"
                yield replace(record, commit=original, description=description)

    def _compute_confidence(
        self, classification: FixClassification, commits: list[Commit]
    ) -> float:
        """Return the probability that `commits` are a fix, given the message's `classification`."""
        if not commits or classification.log_odds is None:
            return 1.0
        diff_features = compute_diff_features(self._history, commits)
        return self._model.predict_confidence(classification.log_odds, diff_features)

    def _classify_commits(self, commits: Sequence[Commit]) -> dict[Commit, FixClassification]:
        """Return the classification of each of `commits` that has one.

        The sources, in increasing order of precedence, are the model, a changelog fragment, a
        declared fix in the message, `fix_patterns` and `not_fix_patterns`.
        """
        if not commits:
            return {}
        history, settings = self._history, self._history.settings
        classifications_by_id = self._load_message_classifications(commits)
        fragment_declarations = {}
        if settings.fix_words != "iac":
            fragment_declarations = find_fragment_declarations(history, commits)
        fix_patterns = _compile_patterns(settings.fix_patterns)
        not_fix_patterns = _compile_patterns(settings.not_fix_patterns)

        classifications = {}
        for commit in commits:
            classification = classifications_by_id[commit.id]
            declaration = fragment_declarations.get(commit)
            if declaration and not _is_declared_fix(classification):
                resembles_fix = bool(classification and classification.is_fix)
                classification = FixClassification(*declaration, resembles_fix=resembles_fix)
            if fix_patterns and (pattern := _find_matching_pattern(fix_patterns, commit)):
                classification = FixClassification(
                    True, f'settings: "{pattern}" is in fix_patterns'
                )
            if not_fix_patterns and _find_matching_pattern(not_fix_patterns, commit):
                classification = FixClassification(False, EXCLUDED_BY_SETTINGS_REASON)
            if classification:
                classifications[commit] = classification
        return classifications

    def _load_message_classifications(
        self, commits: Sequence[Commit]
    ) -> dict[str, FixClassification | None]:
        """Return the classification of each message by commit id, using the persistent cache."""
        model = self._model
        uses_paper_keywords = self._history.settings.fix_words == "iac"

        def classify_commit(commit: Commit) -> FixClassification | None:
            if not uses_paper_keywords:
                return classify_message(parse_message(commit.message), model)
            # In the paper's tool a merge modifies no file, so its message has no effect.
            return classify_by_paper_keywords(commit.message) if len(commit.parents) < 2 else None

        return self._history.cache.get_or_compute_many(
            f"messages-{compute_digest(uses_paper_keywords, self._custom_model)[:8]}",
            FixClassification | None,  # type: ignore[arg-type]
            {commit.id: commit for commit in commits},
            lambda batch: [*map(classify_commit, batch)],
            "Reading messages",
            max_batch_weight=20_000,
        )

    def _expand_merge(self, evidence_commit: Commit, max_commits: int) -> list[Commit]:
        """Return the commits that evidence about `evidence_commit` applies to.

        That is the commit itself or, for a merge, the merged commits. A merge from the main line
        applies to none, and neither does a merge of more than `max_commits`, which is rejected.
        A boundary commit is never a fix.
        """
        if evidence_commit.is_boundary:
            return []
        if len(evidence_commit.parents) < 2:
            return [evidence_commit]
        if is_merge_from_main_line(evidence_commit, self._main_line):
            return []
        if (commits := list_merged_commits(evidence_commit, max_commits)) is None:
            self._rejection_reasons[evidence_commit] = LONG_BRANCH_REASON
        return commits or []


def resolve_setting_commits(
    history: History, setting_name: str, commit_ids: Sequence[str]
) -> list[Commit]:
    """Return the commits of `history` that the `commit_ids` of a setting identify.

    Raise `DormantError` for an id that is unknown or ambiguous. A commit that exists outside
    `history`, for example after --rev, is skipped. So is an unknown id in a shallow clone.
    """
    commits_by_id = history.find_commits(commit_ids)
    if history.objects.shallow_ids:
        return list(commits_by_id.values())
    for commit_id in commit_ids:
        if commit_id not in commits_by_id and not history.objects.expand_commit_ids([commit_id]):
            raise DormantError(
                f"'{commit_id}' in the setting {setting_name} does not identify exactly one commit"
                " of this repository. Correct the id, or use a longer prefix of it.",
                code="bad-settings",
                about=commit_id,
            )
    return list(commits_by_id.values())


def _get_evidence_sort_key(record: FixEvidence) -> tuple[float, ...]:
    """Sort by date, then by descending confidence, then by commit, with tracker links first."""
    commit_key = get_chronological_key(record.evidence_commit)
    return record.known_at, -record.confidence, *commit_key, not record.bug


def _is_declared_fix(classification: FixClassification | None) -> bool:
    return bool(classification and classification.is_fix and classification.log_odds is None)


def _compile_patterns(patterns: Iterable[str]) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.IGNORECASE | re.MULTILINE) for pattern in patterns]


def _find_matching_pattern(patterns: list[re.Pattern[str]], commit: Commit) -> str | None:
    """Return the source of the first of `patterns` that matches the message of `commit`."""
    return next((pattern.pattern for pattern in patterns if pattern.search(commit.message)), None)


def _format_evidence(description: str, commit: Commit, evidence_commit: Commit) -> str:
    """Return `description`, followed by the id of the merge if the evidence comes from one."""
    if evidence_commit is commit:
        return description
    return f"{description} (merge {abbreviate_id(evidence_commit.id)})"
