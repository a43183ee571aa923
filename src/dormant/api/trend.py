"""The public function of the `trend` command."""

from typing import Unpack

from dormant.analysis.trend.command import TrendRequest, run_trend
from dormant.analysis.trend.releases import Trend
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.config.options import RepositoryOptions


@validate_keywords
def trend(repo: RepositorySource = ".", **options: Unpack[RepositoryOptions]) -> Trend:
    """Return each release's fixes and known and dormant bugs, and each directory's rate change."""
    return run_trend(repo, TrendRequest(options=options))
