"""Format an explanation for a terminal or a pipe."""

import textwrap
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from dormant.analysis.explain.explanation import Explanation
from dormant.analysis.explain.past_bugs import PastBug
from dormant.common.escaping import escape_for_terminal
from dormant.common.text import abbreviate_id, format_count, format_list
from dormant.formats.plan import format_advice, format_reasons
from dormant.formats.values import format_duration

DEFAULT_SECTION_ITEMS = 5
MIN_WIDTH = 40  # Characters.
SHALLOW_CLONE_NOTE = "This is a shallow clone, so older bugs are not listed."


class _Paragraph(NamedTuple):
    """Text that wraps to the right of its label."""

    text: str = ""
    label: str = ""


class _RankedItem(NamedTuple):
    """A passage or a unit."""

    risk: float
    line_range: str
    name: str
    reasons: str


def format_explanation_table(explanation: Explanation, width: int, show_all: bool) -> str:
    """Return the text. Without `show_all`, each section has `DEFAULT_SECTION_ITEMS` items."""
    max_items = None if show_all else DEFAULT_SECTION_ITEMS
    passages = [
        _RankedItem(
            passage.risk, f"{passage.start}-{passage.end}", passage.name, format_advice(passage)
        )
        for passage in explanation.passages
    ]
    units = [
        _RankedItem(
            unit.risk,
            f"{unit.start}-{unit.end}",
            f"{unit.kind} {unit.name}",
            format_reasons(unit.reasons),
        )
        for unit in explanation.units
    ]
    passage_heading = "Passages to read first, with the probability of a fix within two years"
    unit_heading = "Riskiest functions and tasks, with the probability that each has a bug"
    paragraphs = [
        *_iter_summary(explanation),
        *_iter_ranked_section(passage_heading, passages, max_items),
        *_iter_ranked_section(unit_heading, units, max_items),
        *_iter_bug_section(explanation, max_items),
    ]
    title = explanation.path
    if explanation.start is not None:
        title += f":{explanation.start}-{explanation.end}"
    wrapped_paragraphs = (_wrap_paragraph(paragraph, width) for paragraph in paragraphs)
    return "\n".join([escape_for_terminal(title), *wrapped_paragraphs, ""])


def _iter_summary(explanation: Explanation) -> Iterator[_Paragraph]:
    status = "flagged" if explanation.flagged else "not flagged"
    yield _Paragraph(
        f"The file has a risk of {explanation.risk:.0%} and is {status}. It has rank"
        f" {explanation.rank:,} of {format_count(explanation.files, 'file')} at"
        f" {abbreviate_id(explanation.commit)}."
    )
    if explanation.former_paths:
        yield _Paragraph(f"It was formerly named {', '.join(explanation.former_paths)}.")
    yield from _iter_heading("Reasons")
    for reason in explanation.reasons:
        yield _Paragraph(reason, label="  - ")


def _iter_ranked_section(
    heading: str, items: Sequence[_RankedItem], max_items: int | None
) -> Iterator[_Paragraph]:
    """Yield `heading` and the first `max_items` of `items`, or nothing if there are no items."""
    if not items:
        return
    visible_items = items[:max_items]
    if len(visible_items) < len(items):
        # The total is unknown, because only one item more than is shown was computed.
        heading += f" (first {max_items}; --all lists the others)"
    yield from _iter_heading(heading)
    range_width = max(len(item.line_range) for item in visible_items)
    for item in visible_items:
        label = f"  {item.risk:4.0%}  lines {item.line_range:{range_width}}  "
        yield _Paragraph(item.name, label)
        yield _Paragraph(item.reasons, " " * (len(label) + 2))


def _iter_bug_section(explanation: Explanation, max_items: int | None) -> Iterator[_Paragraph]:
    bugs, period, remedy = explanation.bugs, "", []
    if explanation.bugs_since:
        period = f" since {explanation.bugs_since:%Y-%m-%d}"
        remedy = [_Paragraph(SHALLOW_CLONE_NOTE, label="  ")]
    if not bugs:
        scope = "this file" if explanation.start is None else "these lines"
        yield from _iter_heading(f"No past bug was traced to {scope}{period}.")
        yield from remedy
        return
    visible_bugs = bugs[:max_items]
    heading = f"Past bugs{period}, newest first"
    if len(visible_bugs) < len(bugs):
        heading += f" ({max_items} of {len(bugs):,}; --all lists the others)"
    yield from _iter_heading(heading)
    yield from remedy
    # Omitting the bugs with an unknown origin would bias the median towards short dormancies.
    if len(bugs) > 2 and not any(bug.predates_history for bug in bugs):
        median_dormancy = format_duration(median(bug.slept_days for bug in bugs))
        yield _Paragraph(f"Their median dormancy is {median_dormancy}.", label="  ")
    for bug in visible_bugs:
        yield _Paragraph()
        for name, value in _iter_bug_fields(bug):
            yield _Paragraph(value, label=f"  {name:10}")


def _iter_bug_fields(bug: PastBug) -> Iterator[tuple[str, str]]:
    yield "fix", str(bug.fix)
    for origin in bug.origins:
        yield "origin", str(origin)
    duration, start_day = format_duration(bug.slept_days), f"{bug.introduced_at:%Y-%m-%d}"
    if bug.predates_history:
        yield "origin", f"unknown, possibly before {start_day}"
    else:
        yield "dormancy", f"{duration}: from {start_day}, {bug.start}, to {bug.known_at:%Y-%m-%d}"
    if bug.tests:
        yield "tests", format_list(bug.tests)
    yield "evidence", bug.all_evidence


def _iter_heading(text: str) -> Iterator[_Paragraph]:
    yield _Paragraph()
    yield _Paragraph(text)


def _wrap_paragraph(paragraph: _Paragraph, width: int) -> str:
    return textwrap.fill(
        escape_for_terminal(paragraph.text),
        max(width, MIN_WIDTH),
        initial_indent=paragraph.label,
        subsequent_indent=" " * len(paragraph.label),
        break_on_hyphens=False,
    )
