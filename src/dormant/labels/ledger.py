"""The ledger of defects. No label is stored: each label is a view of the ledger at some date."""

from collections.abc import Sequence

from dormant.common.dates import Timestamp
from dormant.common.memoize import memoize, memoize_latest
from dormant.history.history import History
from dormant.history.releases import Release
from dormant.history.revisions import TrackedFile
from dormant.labels.defect_drafts import load_defect_drafts
from dormant.labels.defects import (
    Defect,
    DefectDraft,
    StoredDefects,
    deserialize_defects,
    serialize_defects,
)
from dormant.labels.fixes.search import Fix, FixSearchResult, search_fixes
from dormant.labels.fixes.tracker_links import read_tracker
from dormant.labels.statistics import compute_label_statistics
from dormant.trackers.bug import TrackerData


class Ledger:
    """All fixes of a history, and the defects that they revealed.

    The fixes are found at once. The defects are computed on first use, which must happen while
    the history is open. Only commits that are not in the cache are processed.
    """

    def __init__(self, history: History, search: FixSearchResult) -> None:
        self._history = history
        self._search = search
        self._has_loaded_defects = False
        self.fixes: list[Fix] = search.fixes  # Oldest first.
        # The end of the history, or of the tracker's export.
        self.observed_until: Timestamp = search.observed_until
        self.statistics = compute_label_statistics(history, search)
        ignored_ids = sorted(commit.id for commit in history.get_ignored_commits())
        # Proportion's running mean is not cached, so any new commit must invalidate the ledger.
        history_hash = history.get_prefix_hashes()[-1] if history.settings.proportion else None
        # A digest of all inputs of the ledger, except the commits.
        self.cache_key = history.compute_cache_key(search.cache_key, ignored_ids, history_hash)

    @memoize
    def load_defects(self) -> list[Defect]:
        """Return the defects in the order in which they became known. This runs SZZ."""
        from dormant.labels.ledger_builder import LedgerBuilder  # `plan` does not need SZZ.

        history = self._history
        store = history.open_record_store(StoredDefects, self.cache_key)
        defects = deserialize_defects(history, self.fixes, store.records)
        cached_count = store.loaded_count
        cached_until = history.get_commits()[cached_count - 1].landed_at if cached_count else -1
        equivalent_commits = self._search.equivalent_commits
        builder = LedgerBuilder(history, self.fixes, equivalent_commits, defects, cached_until)
        builder.update_defects()
        store.extend(serialize_defects(history, cached_count, defects))
        self._has_loaded_defects = True
        return defects

    @memoize
    def load_defect_drafts(self) -> Sequence[DefectDraft]:
        """Return the defects without their origins and releases, which avoids SZZ where possible.

        A caller that needs both should call `load_defects` first, whose result is then reused.
        """
        # Affected versions can add entries, depending on which releases have the faulty code.
        has_affected_versions = self._history.settings.proportion or any(
            bug.affected_versions for bug in self._search.bugs
        )
        if has_affected_versions or self._has_loaded_defects:
            return self.load_defects()
        return load_defect_drafts(self._history, self._search, self.cache_key)

    def get_first_defects(self, release: Release) -> dict[TrackedFile, Defect]:
        """Return each file that is defective in `release`, with its earliest known defect there."""
        release_bit = 1 << release.index
        return {
            defect.file_fix.revision.file: defect
            for defect in reversed(self.load_defects())
            if defect.release_mask & release_bit
        }


def build_ledger(history: History) -> Ledger:
    """Return the ledger of `history`.

    The tracker is read on every call, because it can change independently of the repository.
    """
    return _build_ledger(history, read_tracker(history))


@memoize_latest
def _build_ledger(history: History, tracker: TrackerData) -> Ledger:
    return Ledger(history, search_fixes(history, tracker))
