"""The public function of the `szz` command."""

from collections.abc import Iterable
from datetime import datetime
from typing import Unpack

from dormant.analysis.szz import FixOrigins, SzzRequest, parse_report_date, run_szz
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.config.options import RepositoryOptions


@validate_keywords
def szz(
    repo: RepositorySource,
    *commits: str | Iterable[str],
    variant: str | None = None,
    reported_at: datetime | str | None = None,
    **options: Unpack[RepositoryOptions],
) -> list[FixOrigins]:
    """Return the commits that introduced the code that each of `commits` changed, in order.

    Each of `commits` is a revision, or an iterable of revisions. `variant` is default, basic,
    oldest, most-recent or largest. With `reported_at`, the date of the bug report, the default
    variant blames a later commit only if there is no earlier candidate.
    """
    revisions: list[str] = []
    for argument in commits:
        revisions += [argument] if isinstance(argument, str) else argument
    request = SzzRequest(
        commits=revisions,
        variant=variant,
        reported_at=parse_report_date(reported_at),
        options=options,
    )
    return run_szz(repo, request)
