"""Determine whether a shallow clone lacks history that a result would use, and tell the user."""

import logging

from dormant.common.dates import SECONDS_PER_YEAR, to_datetime
from dormant.common.memoize import memoize
from dormant.common.text import format_count
from dormant.git.fetch_commands import format_unshallow_command
from dormant.history.history import History

log = logging.getLogger(__name__)

# A shallow history with fewer commits than this, in less than a year, causes a warning.
MIN_SUFFICIENT_COMMITS = 100


@memoize
def is_history_missing(history: History) -> bool:
    """Return whether a complete clone would give `history` more commits than this one does."""
    objects = history.objects
    if not (objects.shallow_ids and (window := history.get_window())):
        return False
    exclusions = [] if window.is_shallow else [f"^{window.boundary_id}"]
    root_ids = objects.run_git("rev-list", "--max-parents=0", history.head_id, *exclusions, "--")
    return not objects.shallow_ids.isdisjoint(root_ids.decode().split())


def describe_missing_history(history: History) -> str | None:
    """Return from when a shallow clone has history, and how to fetch more, if any is missing."""
    if not is_history_missing(history):
        return None
    start_day = f"{to_datetime(history.get_start_date()):%Y-%m-%d}"
    summary = f"This is a shallow clone, so only the history since {start_day} was read."
    unshallow_command = format_unshallow_command(history.objects.repository)
    return f"{summary} Run `{unshallow_command}` to fetch the rest."


def warn_about_short_history(history: History) -> bool:
    """Log a warning if a shallow clone has very little history, and return whether it does."""
    if not is_history_missing(history):
        return False
    objects = history.objects
    commit_count = int(objects.run_git("rev-list", "--count", history.head_id, "--"))
    if commit_count >= MIN_SUFFICIENT_COMMITS:
        return False
    if history.get_head_commit().date - history.get_start_date() >= SECONDS_PER_YEAR:
        return False
    log.warning(
        "%s is a shallow clone with a history of only %s, since %s, so this result is less"
        " accurate than with a complete clone. Run `%s`.",
        objects.repository.name,
        format_count(commit_count, "commit"),
        f"{to_datetime(history.get_start_date()):%Y-%m-%d}",
        format_unshallow_command(objects.repository),
    )
    return True
