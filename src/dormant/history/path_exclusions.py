"""Cache what the file selection says about each path, so that a run checks only the new paths."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dormant.history.cache import Cache, compute_digest
from dormant.history.commit_store import MAX_CACHED_SETTINGS

if TYPE_CHECKING:
    from dormant.languages.selection.file_selection import FileSelection

_CACHE_KIND = "path-exclusions"
# With fewer new paths, checking them again in the next run is faster than rewriting the entry.
_MIN_NEW_PATHS_TO_STORE = 100


def load_path_exclusions(
    cache: Cache, selection: "FileSelection", paths: Iterable[str]
) -> dict[str, str | None]:
    """Return `selection.get_path_exclusion` for each of `paths`, and possibly for other paths."""
    key = compute_digest(selection)
    reasons = cache.get_many(_CACHE_KIND, [key], dict[str, str | None]).get(key, {})
    new_reasons = {
        path: selection.get_path_exclusion(path) for path in paths if path not in reasons
    }
    reasons |= new_reasons
    if len(new_reasons) >= _MIN_NEW_PATHS_TO_STORE:
        cache.put_many(_CACHE_KIND, {key: reasons}, max_digests=MAX_CACHED_SETTINGS)
    return reasons
