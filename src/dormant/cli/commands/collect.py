"""The `dormant collect` command."""

from typing import Annotated

from typer import Option

from dormant.cli.arguments import DownloadFormatOption, OutputOption, TableFormat
from dormant.cli.output import prepare_download_output, write_output, write_rows

COLUMNS = ("url", "stars", "watchers", "issues", "releases", "tags", "pushed_at", "description")


def collect(
    output: OutputOption = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="Require a creation date on or after this day.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="DATE", help="Require a creation date on or before this day.")
    ] = None,
    pushed_after: Annotated[
        str | None, Option(metavar="DATE", help="Require a push on or after this day.")
    ] = None,
    min_stars: Annotated[int, Option(min=0, metavar="N", help="Require at least N stars.")] = 0,
    min_watchers: Annotated[
        int, Option(min=0, metavar="N", help="Require at least N watchers.")
    ] = 0,
    min_issues: Annotated[int, Option(min=0, metavar="N", help="Require at least N issues.")] = 0,
    min_releases: Annotated[
        int, Option(min=0, metavar="N", help="Require at least N releases or N tags.")
    ] = 0,
    language: Annotated[
        str, Option(metavar="NAME", help="The primary language: ansible, any, or a name on GitHub.")
    ] = "ansible",
    query: Annotated[
        str,
        Option(metavar="TERMS", show_default=False, help="Add search terms, such as 'org:acme'."),
    ] = "",
    server: Annotated[
        str | None, Option(metavar="URL", help="Search this GitHub Enterprise server.")
    ] = None,
    requested_format: DownloadFormatOption = None,
) -> None:
    """Search GitHub for repositories to study."""
    from dormant.analysis.repository_list import LISTING_FORMAT
    from dormant.research.corpus.collect import CollectRequest, parse_date_bound, run_collect

    output_format = prepare_download_output(output, requested_format)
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
    listings = run_collect(request)
    if output_format is TableFormat.JSON:
        write_output(LISTING_FORMAT.serialize_records(listings), output)
    else:
        write_rows(listings, COLUMNS, output_format, output)
