"""The public functions of the `collect` command."""

from collections.abc import Iterable

from dormant.analysis.repository_list import LISTING_FORMAT, Listed
from dormant.common.files import StrPath, write_text
from dormant.research.corpus.collect import CollectRequest, DateLike, parse_date_bound, run_collect


def collect(
    *,
    since: DateLike = None,
    until: DateLike = None,
    pushed_after: DateLike = None,
    min_stars: int = 0,
    min_watchers: int = 0,
    min_issues: int = 0,
    min_releases: int = 0,
    language: str = "ansible",
    query: str = "",
    server: str | None = None,
) -> list[Listed]:
    """Return the public repositories created from `since` to `until`, inclusive, sorted by name.

    Forks, mirrors and archived repositories are excluded. `language` is "ansible", "any", or the
    name of a language on GitHub. `query` adds search terms, and `server` is the URL of a GitHub
    Enterprise server.
    """
    request = CollectRequest(
        since=parse_date_bound(since),
        until=parse_date_bound(until, is_upper_bound=True),
        pushed_after=parse_date_bound(pushed_after),
        min_stars=min_stars,
        min_watchers=min_watchers,
        min_issues=min_issues,
        min_releases=min_releases,
        language=language,
        query=query,
        server=server,
    )
    return run_collect(request)


def save_listing(repositories: Iterable[Listed], path: StrPath) -> None:
    """Write `repositories` to `path` as the JSON list that `build_corpus` reads."""
    write_text(path, LISTING_FORMAT.serialize_records(repositories))
