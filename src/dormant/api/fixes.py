"""The public functions of the `fixes` command."""

from typing import Unpack

from dormant.analysis.fixes import FixesRequest, FixInfo, Rejection, run_fixes, run_rejected_fixes
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.config.options import RepositoryOptions


@validate_keywords
def fixes(repo: RepositorySource = ".", **options: Unpack[RepositoryOptions]) -> list[FixInfo]:
    """Return the commits of `repo` that fixed a bug, oldest first, with the evidence for each.

    The tracker's link rate and other counts are logged.
    """
    return run_fixes(repo, FixesRequest(options=options))


@validate_keywords
def rejected_fixes(
    repo: RepositorySource = ".", **options: Unpack[RepositoryOptions]
) -> list[Rejection]:
    """Return the commits that resemble fixes but are not counted, oldest first, with the reason."""
    return run_rejected_fixes(repo, FixesRequest(options=options))
