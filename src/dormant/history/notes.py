"""Build the notes that tell a user how their history was read, and what was excluded."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from dormant.common.dates import to_datetime
from dormant.common.errors import format_option
from dormant.common.text import abbreviate_id, format_count
from dormant.git.objects import RENAME_LIMIT
from dormant.history.history import History
from dormant.history.release_detection import MIN_TAGGED_RELEASES
from dormant.history.revisions import FileRevision
from dormant.history.shallow import describe_missing_history
from dormant.history.tags import parse_tag, parse_tag_with_unknown_suffix


def list_history_notes(history: History) -> list[str]:
    """Return the notes on the commits and on the releases of `history`."""
    return [
        *list_commit_notes(history),
        *_iter_snapshot_notes(history),
        *_iter_tag_series_notes(history),
        *_iter_unknown_suffix_notes(history),
    ]


def list_commit_notes(history: History) -> list[str]:
    """Return the notes on corrected dates and on grafts, which do not concern the releases."""
    commits_by_id = history.get_commits_by_id()
    replaced_ids = [
        object_id for object_id in history.get_replaced_ids() if object_id in commits_by_id
    ]
    return [
        *_iter_window_notes(history),
        *history.get_date_notes(),
        *iter_graft_notes(replaced_ids),
    ]


def iter_rename_notes(history: History) -> Iterator[str]:
    """Yield a note if any commit has too many files for git to detect renames with edits."""
    commit_count = sum(map(_exceeds_rename_limit, history.load_revisions().revisions_by_commit))
    if commit_count:
        yield (
            f"In {format_count(commit_count, 'commit')}, the deleted and added files exceed the"
            f" rename limit of {RENAME_LIMIT:,} files. A file that was both renamed and edited"
            " there is treated as a new file, and loses its history."
        )


def iter_graft_notes(replaced_ids: Sequence[str]) -> Iterator[str]:
    """Yield a note that replace refs and grafts are ignored, if there are any `replaced_ids`."""
    if replaced_ids:
        yield (
            f"`git replace` or a graft overrides {format_count(len(replaced_ids), 'commit')}, such"
            f" as {abbreviate_id(replaced_ids[0])}. Dormant reads the original commits, so history"
            " that is attached in this way is excluded. To include it, analyse a copy of the"
            " repository in which you have run"
            " `git filter-branch --tag-name-filter cat -- --all`."
        )


def _iter_window_notes(history: History) -> Iterator[str]:
    """Yield a note that gives the start of a truncated history, and how to read more."""
    if not (window := history.get_window()):
        return
    if window.is_shallow:
        yield from filter(None, [describe_missing_history(history)])
    else:
        start_day = f"{to_datetime(history.get_start_date()):%Y-%m-%d}"
        yield (
            f"The ranking uses the history since {start_day}. To use all of it, pass"
            f" {format_option('history_years', 'all')}."
        )


def _exceeds_rename_limit(revisions: Sequence[FileRevision]) -> bool:
    """Return whether one commit has more pairs of deleted and added files than git compares."""
    if len(revisions) <= RENAME_LIMIT:
        return False
    deleted_count = sum(not revision.blob for revision in revisions)
    added_count = sum(not revision.parents for revision in revisions)
    return deleted_count * added_count > RENAME_LIMIT**2


def _iter_snapshot_notes(history: History) -> Iterator[str]:
    """Yield a note if snapshots serve as releases although the user did not ask for them."""
    releases = history.get_releases()
    tagged_count = sum(bool(release.tags) for release in releases)
    if tagged_count < len(releases) and history.settings.releases == "auto":
        tag_summary = "no tagged release"
        if tagged_count:
            tag_summary = (
                f"{format_count(tagged_count, 'tagged release')} (fewer than {MIN_TAGGED_RELEASES})"
            )
        scope = "The analysed part of the main line" if history.get_window() else "The repository"
        yield (
            f"{scope} has {tag_summary}, so periodic snapshots of the main line serve as releases."
        )


def _iter_tag_series_notes(history: History) -> Iterator[str]:
    """Yield a note if the tags appear to belong to several packages of a monorepo."""
    tagged_releases = [release for release in history.get_releases() if release.tags]
    series = [tag.series for release in tagged_releases if (tag := parse_tag(release.name))]
    # Series that alternate are packages. A series that follows another is a new naming convention.
    alternation_count = sum(previous != current for previous, current in pairwise(series))
    if alternation_count > 2 * len(set(series)) and not history.settings.tags:
        pattern_counts = Counter(
            _build_tag_pattern(name) for release in tagged_releases for name in release.tags
        )
        [(most_common_pattern, _)] = pattern_counts.most_common(1)
        yield (
            "The release tags form several series. In a monorepo, select one series, for example"
            f" with {format_option('tags', most_common_pattern)}."
        )


def _iter_unknown_suffix_notes(history: History) -> Iterator[str]:
    """Yield a note on ignored tags such as v2.1.0-acme, unless a release has the same version."""
    if history.settings.tags or history.settings.releases == "snapshots":
        return
    released_versions = {
        tag.version
        for release in history.get_releases()
        for tag in map(parse_tag, release.tags)
        if tag
    }
    ignored_tags = {
        name: object_id
        for name, object_id in history.get_all_tags().items()
        if (tag := parse_tag_with_unknown_suffix(name)) and tag.version not in released_versions
    }
    commit_ids = history.objects.peel_to_commits(list(ignored_tags.values()))
    visible_names = [
        name
        for name, commit_id in zip(ignored_tags, commit_ids, strict=True)
        if commit_id in history.get_commits_by_id() or not history.excludes_future_tags
    ]
    if visible_names:
        example_name = visible_names[-1]
        yield (
            f"Ignored {format_count(len(visible_names), 'tag')} with an unknown suffix, such as"
            f" {example_name}. If such tags are releases, select them with"
            f" {format_option('tags', _build_tag_pattern(example_name))}."
        )


def _build_tag_pattern(tag_name: str) -> str:
    """Return a glob for the tags that differ from `tag_name` only in their version."""
    prefix = re.sub(r"\d+(?:[._]\d.*)?$", "", tag_name)
    return f"{prefix or '[0-9]'}*"
