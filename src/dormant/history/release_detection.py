"""Find the releases of a repository: its version tags, plus snapshots if there are too few."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from dormant.common.dates import to_datetime
from dormant.common.errors import DormantError
from dormant.config.settings import Settings
from dormant.history.graph import Commit
from dormant.history.releases import Release, sample_periodically
from dormant.history.tags import parse_tag

MIN_TAGGED_RELEASES = 5  # With fewer, snapshots of the main line are added.
MIN_SNAPSHOT_GAP_DAYS = 7
MAX_SNAPSHOT_GAP_DAYS = 91


def select_release_tags(
    tags: Mapping[str, str], settings: Settings, *, is_shallow: bool
) -> dict[str, str]:
    """Return the entries of `tags`, which maps names to object ids, that `settings` accepts.

    Raise `DormantError` if `settings.tags` is a pattern that selects no tag, unless the clone
    `is_shallow`, and so lacks most tags.
    """
    if settings.releases == "snapshots":
        return {}

    def is_release_tag(name: str) -> bool:
        tag = parse_tag(name)
        if tag and tag.is_prerelease and not settings.prereleases:
            return False
        return fnmatchcase(name, settings.tags) if settings.tags else tag is not None

    release_tags = {name: object_id for name, object_id in tags.items() if is_release_tag(name)}
    if settings.tags and not release_tags and not is_shallow:
        hint = f"Its tags include {', '.join(list(tags)[-3:])}." if tags else "It has no tags."
        raise DormantError(
            f"No release of the repository matches the pattern '{settings.tags}'. {hint}",
            code="not-found",
            about=settings.tags,
        )
    return release_tags


def find_releases(
    main_line: Sequence[Commit], commits_by_tag: Mapping[str, Commit], settings: Settings
) -> list[Release]:
    """Return the releases in landing order, with at most one for each commit."""
    tags_by_commit = _group_distinct_tags(commits_by_tag, settings)
    if settings.releases != "tags" and len(tags_by_commit) < MIN_TAGGED_RELEASES:
        # The first sample is the root commit, which is not a useful release.
        snapshots = sample_periodically(main_line, MIN_SNAPSHOT_GAP_DAYS, MAX_SNAPSHOT_GAP_DAYS)[1:]
        if not snapshots and not tags_by_commit:
            snapshots = list(main_line[-1:])
        for commit in snapshots:
            tags_by_commit.setdefault(commit, [])
    releases: list[Release] = []
    for commit in sorted(tags_by_commit, key=lambda commit: commit.index):
        tags = tuple(sorted(tags_by_commit[commit], key=_get_naming_priority))
        name = tags[0] if tags else f"snapshot-{to_datetime(commit.date):%Y-%m-%d}"
        releases.append(Release(len(releases), name, commit, tags))
    return releases


def _group_distinct_tags(
    commits_by_tag: Mapping[str, Commit], settings: Settings
) -> dict[Commit, list[str]]:
    """Return the tags of each commit, without editions and candidates of another commit's tag."""
    parsed_tags = {name: tag for name in commits_by_tag if (tag := parse_tag(name))}
    standard_commits_by_version = {
        (tag.series, tag.version): commits_by_tag[name]
        for name, tag in parsed_tags.items()
        if not tag.edition and not tag.is_prerelease
    }
    tags_by_commit: dict[Commit, list[str]] = defaultdict(list)
    for name, commit in commits_by_tag.items():
        # If v2.1.0 exists, then v2.1.0-ee is the same release in another edition.
        tag = None if settings.tags else parsed_tags.get(name)
        if tag and tag.edition:
            standard_commit = standard_commits_by_version.get((tag.series, tag.version), commit)
            if standard_commit is not commit:
                continue
        # release-3.8.6-1 is a release candidate if release-3.8.6 follows it, and else a rebuild.
        name_without_build_number = re.sub(r"(\.\d+)-\d+$", r"\1", name)
        is_candidate = commits_by_tag.get(name_without_build_number, commit).index > commit.index
        if settings.prereleases or not is_candidate:
            tags_by_commit[commit].append(name)
    return tags_by_commit


def _get_naming_priority(name: str) -> tuple[object, ...]:
    """Return a sort key for the tags of one commit, of which the first names the release.

    Among v1, v1.2.0 and v1.2.0-rc1, that is v1.2.0: the most precise final version. A tag that is
    not a version comes last.
    """
    if tag := parse_tag(name):
        return int(tag.is_prerelease), -name.count("."), tag.version, len(name), name
    return 2, name
