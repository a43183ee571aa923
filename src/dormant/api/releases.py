"""The public function of the `releases` command."""

from typing import Unpack

from dormant.analysis.releases import ReleaseInfo, ReleasesRequest, run_releases
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.config.options import RepositoryOptions


@validate_keywords
def releases(
    repo: RepositorySource = ".", **options: Unpack[RepositoryOptions]
) -> list[ReleaseInfo]:
    """Return the releases of `repo`, oldest first, each with its name, commit, date and tags.

    A release is a version tag on any branch. If there are fewer than five, periodic snapshots of
    the main line are added. The options `tags`, `prereleases` and `releases` change these rules.
    """
    return run_releases(repo, ReleasesRequest(options=options))
