"""Turn fixes into defects, and compute the releases that contain each defect.

A release contains a defect if it meets three conditions, each of which is a `ReleaseMask`:

1. It contains the origin: an affected version of the tracker, or else a commit that SZZ blames.
2. It contains neither the fix nor an equivalent of it.
3. It still contains the faulty code.

This is decided when both the release and the defect are known, using only what was known then. No
later commit changes the result, so a run processes only the new defects and the new releases.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, cast

from dormant.common.dates import Timestamp
from dormant.config.corrections import EVIDENCE_PREFIX
from dormant.history.graph import Commit, list_set_bits
from dormant.history.history import History
from dormant.history.releases import (
    Release,
    ReleaseMask,
    compute_ancestor_release_masks,
    create_release_mask,
)
from dormant.history.revisions import TrackedFile
from dormant.labels.affected_versions import AffectedVersionResolver, ProportionEstimator
from dormant.labels.defect_drafts import FirstDefectIndex, FixEvent, sort_events
from dormant.labels.defects import Defect
from dormant.labels.equivalent_commits import EquivalentCommits
from dormant.labels.equivalent_fixes import EquivalentFixes, list_known_commits
from dormant.labels.faulty_code import FaultyCodePresence, find_faulty_code
from dormant.labels.file_fixes import FileFix
from dormant.labels.fixes.search import Fix
from dormant.labels.szz.base import Origin
from dormant.labels.szz.origins import find_origins


class _CandidateReleases(NamedTuple):
    """The releases that contain a file fix's origin but not the fix, before their code is read."""

    equivalent_fix_commits: list[Commit]  # Those that were known at the event, oldest first.
    tracker_evidence: str
    affected_releases: list[Release]  # By the tracker or by Proportion.
    tracker_mask: ReleaseMask  # The candidates according to `affected_releases`.
    arrival_commits: tuple[Commit, ...]  # By SZZ.
    szz_mask: ReleaseMask  # The candidates according to `arrival_commits`.


class LedgerBuilder:
    """Updates `defects` in place. They are the ledger as it was at the date `cached_until`.

    `fixes` are those of `history`. With `traced_fixes`, only these get new defects.
    """

    def __init__(
        self,
        history: History,
        fixes: Sequence[Fix],
        equivalent_commits: EquivalentCommits,
        defects: list[Defect],
        cached_until: Timestamp,
        traced_fixes: Sequence[Fix] | None = None,
    ) -> None:
        self._history = history
        self._defects = defects
        self._cached_until = cached_until
        code_fixes = [fix for fix in fixes if fix.file_fixes]
        self._new_fixes = [
            fix
            for fix in (code_fixes if traced_fixes is None else traced_fixes)
            if fix.evidence_records[-1].known_at > cached_until
        ]
        self._equivalent_commits = equivalent_commits
        self._equivalent_fixes = EquivalentFixes(code_fixes, equivalent_commits)
        self._proportion = ProportionEstimator(history.get_releases())
        self._first_defects = FirstDefectIndex[Defect]()
        # Masks by commit also have a bit for the head, which this mask excludes.
        self._all_releases_mask: ReleaseMask = (1 << len(history.get_releases())) - 1

    def update_defects(self) -> None:
        """Add the new releases to the known defects, and then append the new defects."""
        cached_releases_mask = self._history.get_release_mask_until(self._cached_until)
        if new_releases_mask := self._all_releases_mask & ~cached_releases_mask:
            self._add_new_releases(new_releases_mask)
        if self._new_fixes:
            self._add_new_defects()

    def _add_new_releases(self, new_releases_mask: ReleaseMask) -> None:
        """Add each of the new releases to the `release_mask` of the known defects in it."""
        history = self._history
        release_masks_by_commit = history.get_release_masks_by_commit()
        released_files = {
            revision.file
            for revision, release_mask in history.load_release_masks_by_revision().items()
            if release_mask & new_releases_mask
        }
        candidate_masks: dict[Defect, ReleaseMask] = {}
        unverified_masks: dict[FileFix, ReleaseMask] = defaultdict(int)
        for defect in self._defects:
            file = defect.file
            without_fix_mask = new_releases_mask & ~release_masks_by_commit[defect.fix.commit.index]
            if file not in released_files or not without_fix_mask:
                continue
            origin_mask = self._compute_tracker_mask(defect.affected_releases, file)
            origin_mask = origin_mask or self._compute_szz_mask(defect.arrival_commits, file)
            if candidate_mask := origin_mask & without_fix_mask:
                equivalent_fixes = self._equivalent_fixes.find_for_file(defect.fix, file)
                candidate_mask &= ~self._compute_fixed_mask(equivalent_fixes, defect.known_at)
                candidate_masks[defect] = candidate_mask
                unverified_masks[defect.file_fix] |= candidate_mask
        presences = find_faulty_code(history, unverified_masks)
        for defect, candidate_mask in candidate_masks.items():
            defect.release_mask |= candidate_mask & presences[defect.file_fix].present_mask

    def _add_new_defects(self) -> None:
        """Append the defects in the order in which they became known, so none uses a later one."""
        fixed_files = {
            file_fix.revision.file for fix in self._new_fixes for file_fix in fix.file_fixes
        }
        for defect in self._defects:
            if defect.file_fix.revision.file in fixed_files:
                self._first_defects.add_defect(defect)

        origins = find_origins(self._history, self._new_fixes)
        candidates_by_event = {
            event: {
                file_fix: self._find_candidates(event, file_fix, origins.get(file_fix, ()))
                for file_fix in event.fix.uncorrected_file_fixes
            }
            for event in self._list_new_events()
        }
        presences = self._verify_candidates(candidates_by_event)

        for event, candidates_by_file_fix in candidates_by_event.items():
            # No correction changes `tracker_mask`, so none can affect the fix's other files here.
            any_file_present_mask = 0
            for file_fix, candidates in candidates_by_file_fix.items():
                any_file_present_mask |= presences[file_fix].present_mask & candidates.tracker_mask
            for file_fix in event.fix.file_fixes:
                new_defect = self._create_defect(
                    event,
                    file_fix,
                    origins[file_fix],
                    candidates_by_file_fix[file_fix],
                    presences[file_fix],
                    any_file_present_mask,
                )
                if new_defect:
                    self._first_defects.add_defect(new_defect)
                    self._defects.append(new_defect)

    def _list_new_events(self) -> list[FixEvent]:
        """Return the events after `cached_until`, in chronological order."""
        events = []
        for fix in self._new_fixes:
            link_dates = (record.known_at for record in fix.evidence_records if record.bug)
            dates = {fix.known_at, *link_dates}
            events += [FixEvent(date, fix) for date in dates if date > self._cached_until]
        return sort_events(self._history, events)

    def _find_candidates(
        self, event: FixEvent, file_fix: FileFix, origins: Sequence[Origin]
    ) -> _CandidateReleases:
        """Return the candidates as known at `event`. Calls must be in chronological order."""
        known_at, fix = event
        file = file_fix.revision.file
        equivalent_fixes = self._equivalent_fixes.find_for_file(fix, file)
        fix_commits = list_known_commits(equivalent_fixes, known_at)
        fixed_mask = self._compute_fixed_mask(equivalent_fixes, known_at)
        unfixed_mask = self._all_releases_mask & ~fixed_mask
        tracker_evidence, affected_releases = self._find_affected_releases(event, fix_commits)

        # SZZ applies only to the first event of a fix. A later one can only add affected versions.
        arrival_commits: tuple[Commit, ...] = ()
        if known_at == fix.known_at:
            # In a full history, every origin is a `Commit`.
            arrival_commits = tuple(cast(Commit, origin.arrival_commit) for origin in origins)
        return _CandidateReleases(
            fix_commits,
            tracker_evidence,
            affected_releases,
            self._compute_tracker_mask(affected_releases, file) & unfixed_mask,
            arrival_commits,
            self._compute_szz_mask(arrival_commits, file) & unfixed_mask,
        )

    def _find_affected_releases(
        self, event: FixEvent, fix_commits: list[Commit]
    ) -> tuple[str, list[Release]]:
        """Return the evidence and the affected releases, by the tracker or else by Proportion.

        The bugs of `event` are also added to Proportion's running mean.
        """
        known_at, fix = event
        if not (bugs := fix.get_bugs(known_at)):
            return "", []
        settings, resolver = self._history.settings, self._version_resolver
        if settings.proportion:
            for bug in bugs:
                if releases := resolver.list_affected_releases([bug], fix_commits, known_at):
                    self._proportion.add_bug(bug, fix.commit.landed_at, releases[0])
        if settings.affected_versions and (
            releases := resolver.list_affected_releases(bugs, fix_commits, known_at)
        ):
            return f"affected version: {releases[0].name}", releases
        if settings.proportion and known_at == fix.known_at and fix.reported_at is not None:
            release = self._proportion.estimate_injected_release(
                fix.reported_at, fix.commit.landed_at
            )
            if release:
                return "proportion", [release]
        return "", []

    def _verify_candidates(
        self, candidates_by_event: Mapping[FixEvent, Mapping[FileFix, _CandidateReleases]]
    ) -> dict[FileFix, FaultyCodePresence]:
        """Search for the faulty code in the candidate releases that may lack it."""
        unverified_masks: dict[FileFix, ReleaseMask] = defaultdict(int)
        for event, candidates_by_file_fix in candidates_by_event.items():
            ancestor_mask = self._ancestor_masks_by_commit[event.fix.commit.index]
            for file_fix, candidates in candidates_by_file_fix.items():
                # SZZ has already traced the lines through the fix's ancestor releases.
                untraced_mask = candidates.szz_mask & ~ancestor_mask
                unverified_masks[file_fix] |= candidates.tracker_mask | untraced_mask
        return find_faulty_code(self._history, unverified_masks)

    def _create_defect(
        self,
        event: FixEvent,
        file_fix: FileFix,
        origins: Sequence[Origin],
        candidates: _CandidateReleases,
        presence: FaultyCodePresence,
        any_file_present_mask: ReleaseMask,
    ) -> Defect | None:
        """Return the defect that `event` reveals in one file, or None if it has no origin.

        `any_file_present_mask` has the releases with the faulty code of any file of the fix.
        """
        history, (known_at, fix), file = self._history, event, file_fix.revision.file
        ancestor_mask = self._ancestor_masks_by_commit[fix.commit.index]

        # Users observed the bug in the affected releases. If none of the fix's files had the faulty
        # lines there, the bug was in the code that those lines replaced, so the tracker is trusted.
        trusted_mask = create_release_mask(candidates.affected_releases) | ancestor_mask
        tracker_only_mask = presence.unwritten_mask & trusted_mask & ~any_file_present_mask
        release_mask = candidates.tracker_mask & (presence.present_mask | tracker_only_mask)
        is_tracker_confirmed = bool(release_mask & history.get_release_mask_until(known_at))
        # An origin that a correction names overrides the tracker.
        is_corrected = any(origin.evidence.startswith(EVIDENCE_PREFIX) for origin in origins)

        arrival_commits: tuple[Commit, ...] = ()
        affected_releases: tuple[Release, ...] = ()
        if is_tracker_confirmed and not is_corrected:
            affected_releases = tuple(candidates.affected_releases)
            evidence = candidates.tracker_evidence
            introduced_at = history.get_releases()[list_set_bits(release_mask)[0]].date
        elif candidates.arrival_commits:
            # SZZ also dates the bug in code that is newer than all of the affected versions.
            arrival_commits, evidence = candidates.arrival_commits, origins[0].evidence
            release_mask = candidates.szz_mask & (ancestor_mask | presence.present_mask)
            introduced_at = min(
                equivalent.landed_at
                for commit in arrival_commits
                for equivalent in self._equivalent_commits.find_for_file(commit, file)
            )
        else:
            return None

        return Defect(
            fix,
            file_fix,
            known_at,
            self._first_defects.find_first_defect(event, file, candidates.equivalent_fix_commits),
            tuple(cast(Commit, origin.commit) for origin in origins if not origin.is_rejected),
            arrival_commits,
            affected_releases,
            evidence,
            introduced_at,
            release_mask,
        )

    def _compute_tracker_mask(
        self, affected_releases: Sequence[Release], file: TrackedFile
    ) -> ReleaseMask:
        """Return the releases with `file` that inherit a bug from one of `affected_releases`.

        These are each affected release, and every later release that contains the commit at which
        the affected release left the main line.
        """
        if not affected_releases:
            return 0
        get_fork_point = self._history.get_ancestry_index().get_fork_point
        affected_mask = 0
        for release in affected_releases:
            descendant_mask = self._compute_containing_mask([get_fork_point(release.commit)])
            earlier_releases_mask = (1 << release.index) - 1
            affected_mask |= descendant_mask & ~earlier_releases_mask
        return affected_mask & self._compute_containing_mask(file.creation_commits)

    def _compute_szz_mask(
        self, arrival_commits: Iterable[Commit], file: TrackedFile
    ) -> ReleaseMask:
        """Return the releases that contain one of `arrival_commits`, or a backport of one."""
        return self._compute_containing_mask(
            equivalent
            for commit in arrival_commits
            for equivalent in self._equivalent_commits.find_for_file(commit, file)
        )

    def _compute_fixed_mask(
        self, equivalent_fixes: Mapping[Commit, float], as_of: Timestamp
    ) -> ReleaseMask:
        """Return the releases that contain one of `equivalent_fixes`.

        A commit counts only if its equivalence was known at `as_of`, or at the release's own date.
        """
        release_masks_by_commit = self._history.get_release_masks_by_commit()
        fixed_mask = 0
        for commit, known_at in equivalent_fixes.items():
            containing_mask = release_masks_by_commit[commit.index]
            if known_at > as_of:
                earlier_releases_mask = self._history.get_release_mask_until(known_at - 1)
                containing_mask &= ~earlier_releases_mask
            fixed_mask |= containing_mask
        return fixed_mask

    def _compute_containing_mask(self, commits: Iterable[Commit]) -> ReleaseMask:
        """Return the releases that contain at least one of `commits`."""
        release_masks_by_commit = self._history.get_release_masks_by_commit()
        containing_mask = 0
        for commit in commits:
            containing_mask |= release_masks_by_commit[commit.index]
        return containing_mask

    @cached_property
    def _version_resolver(self) -> AffectedVersionResolver:
        return AffectedVersionResolver(self._history)

    @cached_property
    def _ancestor_masks_by_commit(self) -> list[ReleaseMask]:
        history = self._history
        return compute_ancestor_release_masks(history.get_commits(), history.get_releases())
