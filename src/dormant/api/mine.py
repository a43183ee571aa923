"""The public functions of the `mine` command."""

from typing import Unpack

import polars as pl

from dormant.analysis.mine import (
    Dataset,
    MineRequest,
    MiningSummary,
    ReleaseOrDate,
    run_current_rows,
    run_mine,
    run_mine_to_file,
)
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.options import Grain, RepositoryOptions


@validate_keywords
def mine(
    repo: RepositorySource = ".",
    *,
    grain: Grain = "file",
    as_of: ReleaseOrDate | None = None,
    **options: Unpack[RepositoryOptions],
) -> pl.DataFrame:
    """Return a table with metrics and dated labels, ordered by release and then by path.

    `grain` selects one row per file, function or line in each release, or one row per commit.
    `as_of` is a release name or a date. With it, the table has only the rows that existed and the
    labels that were known by then.
    """
    return run_mine(repo, MineRequest(grain=grain, as_of=as_of, options=options)).table


@validate_keywords
def mine_dataset(
    repo: RepositorySource = ".",
    *,
    grain: Grain = "file",
    as_of: ReleaseOrDate | None = None,
    **options: Unpack[RepositoryOptions],
) -> Dataset:
    """Return the table of `mine` together with its ledger of defects and its provenance."""
    return run_mine(repo, MineRequest(grain=grain, as_of=as_of, options=options))


@validate_keywords
def mine_to(
    repo: RepositorySource,
    path: StrPath,
    *,
    ledger: StrPath | None = None,
    grain: Grain = "file",
    as_of: ReleaseOrDate | None = None,
    **options: Unpack[RepositoryOptions],
) -> MiningSummary:
    """Write the table of `mine` to `path`, and return its dimensions.

    The files equal those of `mine_dataset(...).save(path, ledger)`, but for functions and lines
    only the rows of one release are in memory at a time.
    """
    request = MineRequest(grain=grain, as_of=as_of, options=options)
    return run_mine_to_file(repo, request, path, ledger)


@validate_keywords
def current_rows(
    repo: RepositorySource = ".", *, grain: Grain = "file", **options: Unpack[RepositoryOptions]
) -> pl.DataFrame:
    """Return the rows that `mine` would give the head commit as a release, with null labels."""
    return run_current_rows(repo, MineRequest(grain=grain, options=options))
