"""The public functions of the `audit` command."""

from pathlib import Path
from typing import Literal, Unpack

from dormant.analysis.workspace import RepositorySource
from dormant.api.keywords import validate_keywords
from dormant.common.files import StrPath
from dormant.config.corrections import Correction
from dormant.config.options import PathOrPaths, RepositoryOptions, to_string_list
from dormant.research.audit.correct import AuditCorrectRequest, run_audit_correct
from dormant.research.audit.sample import (
    AuditSampleRequest,
    Sample,
    parse_proper_fraction,
    run_audit_sample,
)
from dormant.research.audit.score import Audit, AuditScoreRequest, run_audit_score


@validate_keywords
def audit_sample(
    repo: RepositorySource = ".",
    output: StrPath | None = None,
    *,
    of: Literal["fixes", "origins"] = "fixes",
    confidence: float | str = 0.95,
    margin: float | str = 0.05,
    size: int | None = None,
    seed: int = 0,
    **options: Unpack[RepositoryOptions],
) -> Sample:
    """Return a random sample of the fixes or origins of `repo`, for people to judge.

    Cochran's formula derives the sample size from `confidence` and `margin`, unless `size` is
    set. If `output` is set, the sample is also written as a page (.html) or a spreadsheet (.csv).
    """
    request = AuditSampleRequest(
        label_kind=of,
        confidence=parse_proper_fraction(confidence, "confidence"),
        margin=parse_proper_fraction(margin, "margin"),
        size=size,
        seed=seed,
        options=options,
    )
    if not output:
        return run_audit_sample(repo, request)
    from dormant.reports.audit import write_audit_sample  # This imports jinja2.

    return write_audit_sample(repo, request, output)


def audit_score(verdicts: PathOrPaths, *, confidence: float | str = 0.95) -> Audit:
    """Return the precision of the sampled labels, and the agreement between the raters.

    `verdicts` are the raters' CSV files. `confidence` is the level of the precision's interval.
    """
    request = AuditScoreRequest(confidence=parse_proper_fraction(confidence, "confidence"))
    return run_audit_score(to_string_list(verdicts), request)


def audit_correct(verdicts: PathOrPaths, output: StrPath) -> list[Correction]:
    """Update the corrections file `output` by the raters' majority, and return the added entries.

    Entries that an earlier call added are removed if the verdicts on their item have changed.
    """
    return run_audit_correct(to_string_list(verdicts), AuditCorrectRequest(output=Path(output)))
