"""The public function of the `dormancy` command."""

from typing import Unpack

from dormant.analysis.dormancy import (
    DEFAULT_MAX_SNORING_FRACTION,
    Dormancy,
    DormancyRequest,
    run_dormancy,
)
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.common.text import parse_fraction
from dormant.config.options import RepositoryOptions


@validate_keywords
def dormancy(
    repo: RepositorySource = ".",
    *,
    max_share: float | str = DEFAULT_MAX_SNORING_FRACTION,
    **options: Unpack[RepositoryOptions],
) -> Dormancy:
    """Estimate how long bugs stay dormant, and how many defective files each release still hides.

    A release is safe as test data if less than `max_share` of its defective files are snoring,
    that is, still labelled as clean. `max_share` is a fraction such as 0.05 or "5%".
    """
    max_fraction = parse_fraction(max_share, "`max_share=`")
    return run_dormancy(repo, DormancyRequest(max_snoring_fraction=max_fraction, options=options))
