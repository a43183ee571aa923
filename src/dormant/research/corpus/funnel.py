"""Count the repositories that each step and criterion discards, as in the IaC paper's Table 3."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

from dormant.analysis.corpus_store.catalogue import CatalogueEntry
from dormant.research.corpus.criteria import CRITERIA


@dataclass(frozen=True)
class FunnelStep:
    """One row of funnel.csv."""

    step: str  # "reading", the name of a criterion, "filter" or "mining".
    of: int  # The number of repositories that reached this step.
    discarded: int
    unknown: int = 0  # The number that were retained because the criterion could not be measured.


def compute_funnel(entries: Sequence[CatalogueEntry]) -> list[FunnelStep]:
    """Return the steps in order of execution.

    A repository counts under every criterion that it fails, even if the filter was disabled.
    """
    scored_entries = [entry for entry in entries if entry.criteria]
    retained_entries = [entry for entry in scored_entries if entry.status != "filtered"]
    scored_count, retained_count = len(scored_entries), len(retained_entries)
    mined_count = sum(entry.status == "mined" for entry in retained_entries)
    verdict_counts = Counter(
        (result.criterion, result.verdict) for entry in scored_entries for result in entry.criteria
    )
    criterion_steps = [
        FunnelStep(
            name, scored_count, verdict_counts[name, "fail"], verdict_counts[name, "unknown"]
        )
        for name in CRITERIA
    ]
    return [
        FunnelStep("reading", len(entries), len(entries) - scored_count),
        *criterion_steps,
        FunnelStep("filter", scored_count, scored_count - retained_count),
        FunnelStep("mining", retained_count, retained_count - mined_count),
    ]


def format_funnel_csv(steps: Sequence[FunnelStep]) -> str:
    """Return `steps` as CSV, with the field names as the header."""
    buffer = io.StringIO()
    header = [field.name for field in fields(FunnelStep)]
    csv.writer(buffer).writerows([header, *map(astuple, steps)])
    return buffer.getvalue()
