"""The public function of the `score` command."""

from typing import Unpack

from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.config.options import RepositoryOptions
from dormant.research.corpus.criteria import Score, ThresholdOverrides, resolve_thresholds
from dormant.research.corpus.score import ScoreRequest, run_score


@validate_keywords
def score(
    repo: RepositorySource = ".",
    *,
    thresholds: ThresholdOverrides | None = None,
    offline: bool = False,
    **options: Unpack[RepositoryOptions],
) -> Score:
    """Return the value, threshold and verdict for each of the ten criteria of Dalla Palma et al.

    `thresholds` maps a criterion to a number, a percentage or "off". Issues are counted only if
    the repository is on GitHub, a token is set, and neither `offline` nor `rev` is set.
    """
    request = ScoreRequest(
        thresholds=resolve_thresholds(thresholds), offline=offline, options=options
    )
    return run_score(repo, request)
