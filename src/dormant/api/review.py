"""The public function of the `review` command."""

from typing import Literal, Unpack, overload

from dormant.analysis.review.command import run_commit_ranking, run_review
from dormant.analysis.review.gate import FailOnValue, Gate
from dormant.analysis.review.request import ReviewRequest
from dormant.analysis.review.result import Ranking, Review
from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.config.options import PathOrPaths, RepositoryOptions, StringOrStrings, to_string_list


@overload
def review(
    revisions: str | None = None,
    repo: RepositorySource = ".",
    *,
    each: Literal[False] = False,
    staged: bool = False,
    fail_on: FailOnValue = None,
    ack: StringOrStrings = None,
    coverage: PathOrPaths = None,
    everything: bool = False,
    details: bool = True,
    **options: Unpack[RepositoryOptions],
) -> Review: ...
@overload
def review(
    revisions: str,
    repo: RepositorySource = ".",
    *,
    each: Literal[True],
    **options: Unpack[RepositoryOptions],
) -> Ranking: ...
@validate_keywords
def review(
    revisions: str | None = None,
    repo: RepositorySource = ".",
    *,
    each: bool = False,
    staged: bool = False,
    fail_on: FailOnValue = None,
    ack: StringOrStrings = None,
    coverage: PathOrPaths = None,
    everything: bool = False,
    details: bool = True,
    **options: Unpack[RepositoryOptions],
) -> Review | Ranking:
    """Return the risk of a change, and the findings that its author should check.

    `revisions="BASE..HEAD"` reviews what HEAD changed since its merge base with BASE. Without
    `revisions`, the uncommitted work is reviewed, or with `staged` only its staged part. With
    `each`, the result is a `Ranking` of the commits in the range instead.

    `fail_on` sets the gate: rule ids, "any", or a risk such as 0.8 or "80%". `ack` acknowledges
    findings, as in "no-test: only logging". `coverage` names coverage reports of the changed code.
    `everything` includes the minor findings. `details=False` is faster, because it omits `files`,
    and also `read_first` if the risk is low.
    """
    request = ReviewRequest(
        revisions=revisions,
        staged=staged,
        each=each,
        gate=Gate.parse(fail_on),
        acknowledgements=to_string_list(ack),
        coverage_paths=to_string_list(coverage),
        include_minor=everything,
        include_details=details,
        options=options,
    )
    return run_commit_ranking(repo, request) if each else run_review(repo, request)
