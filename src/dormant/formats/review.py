"""Format a review or a ranking of commits for a terminal, or as a Markdown comment.

The output is truncated to fit on one screen, unless the argument `show_all` is true.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from dormant.analysis.review.acknowledgements import TRAILER_KEY
from dormant.analysis.review.result import (
    HIGH_RISK_THRESHOLD,
    READ_FIRST_RISK_THRESHOLD,
    CodeClone,
    Finding,
    Ranking,
    Review,
)
from dormant.common.escaping import escape_for_terminal
from dormant.common.text import abbreviate_id, format_count, format_list, truncate_text
from dormant.formats.markdown import escape_markdown, format_code_span
from dormant.formats.tables import format_table, wrap_text
from dormant.languages.unit_names import redact_source_line

MAX_FINDINGS = 4
MAX_NOTES = 3
MAX_COMMITS = 20
MAX_DIFF_LINES = 6  # in all findings together
MAX_DIFF_LINE_CHARACTERS = 120
MAX_ACKNOWLEDGEMENT_CHARACTERS = 200
MAX_UNIT_NAME_CHARACTERS = 50
MAX_COMMENT_CHARACTERS = 60_000  # GitHub rejects a comment of more than 65,536 characters.
_TRUNCATION_NOTICE = "\nThe rest does not fit in a comment. `--format json` has all of it.\n"
# Readers expect these files to be excluded, so they are only counted and not listed by path.
_ROUTINE_EXCLUSION_REASONS = ("tests", "docs")


class _FindingText(NamedTuple):
    finding: Finding
    location: str
    message: str
    diff_lines: list[str]  # the proposed edit of the first clone, if there is one


class _CommitRow(NamedTuple):
    risk: str
    commit_id: str
    subject: str
    reasons: str


def format_review_table(review: Review, width: int, show_all: bool) -> str:
    """Return `review` as plain text that is wrapped to `width` characters."""
    if _has_only_headline(review) and not show_all:
        return escape_for_terminal(review.headline) + "\n"
    lines = wrap_text(review.headline, width)
    for finding, location, message, diff_lines in _iter_finding_texts(review, show_all):
        label = f"[{finding.rule} {finding.id}]{' minor' if finding.minor else ''}"
        lines += ["", f"  {escape_for_terminal(location)}  {label}"]
        lines += wrap_text(message, width, indent="    ")
        lines += (f"      {line}" for line in diff_lines)
    footer = _iter_footer(review, show_all, format_prose=str, format_code=str)
    if footer_lines := [line for paragraph in footer for line in wrap_text(paragraph, width)]:
        lines += ["", *footer_lines]
    return "\n".join(lines) + "\n"


def format_review_markdown(review: Review, show_all: bool = False) -> str:
    """Return `review` as a pull request comment. `show_all` is ignored if it would not fit."""
    heading = f"**Dormant:** {escape_markdown(review.headline)}\n"
    if _has_only_headline(review) and not show_all:
        return heading
    items = "".join(
        f"- {format_code_span(location)} {escape_markdown(message)}"
        f" {format_code_span(f'{finding.rule} {finding.id}')}\n{_format_diff_block(diff_lines)}"
        for finding, location, message, diff_lines in _iter_finding_texts(review, show_all)
    )
    footer = "<br>\n".join(_iter_footer(review, show_all, escape_markdown, format_code_span))
    comment = "\n".join(filter(None, [heading, items, footer])) + "\n"
    if show_all and len(comment) > MAX_COMMENT_CHARACTERS:
        return format_review_markdown(review)
    return _truncate_comment(comment)


def format_ranking_table(ranking: Ranking, width: int, show_all: bool) -> str:
    """Return a table of the commits and a summary, both wrapped to `width` characters."""
    lines = wrap_text(_format_ranking_summary(ranking, show_all), width)
    if rows := _list_commit_rows(ranking, show_all):
        lines.insert(0, format_table(["risk", "commit", "subject", "reasons"], rows, width))
    return "\n".join(lines) + "\n"


def format_ranking_markdown(ranking: Ranking, show_all: bool) -> str:
    """Return a comment with a summary and a checklist of the commits."""
    summary = escape_markdown(_format_ranking_summary(ranking, show_all))
    items = "".join(
        f"- [ ] **{row.risk.strip()}** {row.commit_id} {escape_markdown(row.subject)}:"
        f" {escape_markdown(row.reasons)}\n"
        for row in _list_commit_rows(ranking, show_all)
    )
    return _truncate_comment(f"**Dormant:** {summary}\n\n{items}")


def _has_only_headline(review: Review) -> bool:
    """Return whether the review has nothing to show beyond its headline."""
    is_risky = review.risk >= HIGH_RISK_THRESHOLD
    return not (review.speaks_up or review.findings or review.notes or is_risky)


def _iter_finding_texts(review: Review, show_all: bool) -> Iterator[_FindingText]:
    remaining_line_count = MAX_DIFF_LINES
    for finding in review.findings if show_all else review.findings[:MAX_FINDINGS]:
        message, diff_lines = finding.message, []
        if finding.acknowledged:
            reason = truncate_text(finding.acknowledged, MAX_ACKNOWLEDGEMENT_CHARACTERS)
            message += f" Acknowledged: {reason}"
        elif finding.copies:
            diff_lines = _format_clone_diff(finding.copies[0])
        if not show_all:
            diff_lines = _truncate_diff(diff_lines, remaining_line_count)
            remaining_line_count -= len(diff_lines)
        location = f"{finding.path}:{finding.line}" if finding.line else finding.path
        yield _FindingText(finding, location, message, diff_lines)


def _truncate_diff(diff_lines: list[str], max_lines: int) -> list[str]:
    """Return at most `max_lines` lines. A diff is omitted if fewer than two lines of it fit."""
    if len(diff_lines) <= max_lines:
        return diff_lines
    return [*diff_lines[: max_lines - 1], "…"] if max_lines > 2 else []


def _format_clone_diff(clone: CodeClone) -> list[str]:
    """Return the proposed edit of `clone` as diff lines, dedented and with secrets redacted."""
    redacted_text = "\n".join(map(redact_source_line, [*clone.old, *clone.new]))
    lines = textwrap.dedent(redacted_text.expandtabs(4)).split("\n")
    old_lines, new_lines = lines[: len(clone.old)], lines[len(clone.old) :]
    if len(old_lines) == len(new_lines) == 1 and max(map(len, lines)) > MAX_DIFF_LINE_CHARACTERS:
        # Drop most of the common prefix, so that the difference survives the truncation.
        prefix_length = sum(takewhile(bool, map(eq, *lines)))
        if (start := prefix_length - MAX_DIFF_LINE_CHARACTERS // 3) > 0:
            old_lines, new_lines = [f"…{old_lines[0][start:]}"], [f"…{new_lines[0][start:]}"]
    signed_lines: list[tuple[str, str]] = []
    opcodes = SequenceMatcher(None, old_lines, new_lines).get_opcodes()
    for tag, old_start, old_stop, new_start, new_stop in opcodes:
        if tag == "equal":
            signed_lines += ((" ", line) for line in old_lines[old_start:old_stop])
        else:
            signed_lines += (("-", line) for line in old_lines[old_start:old_stop])
            signed_lines += (("+", line) for line in new_lines[new_start:new_stop])
    return [
        f"{sign} {escape_for_terminal(truncate_text(line, MAX_DIFF_LINE_CHARACTERS))}"
        for sign, line in signed_lines
    ]


def _format_diff_block(diff_lines: list[str]) -> str:
    """Return a code block for a list item, with a fence that no line of the diff can close."""
    if not diff_lines:
        return ""
    longest_backtick_run = max(map(len, re.findall("`+", " ".join(diff_lines))), default=0)
    fence = "`" * max(longest_backtick_run + 1, 3)
    return "".join(f"  {line}\n" for line in (f"{fence}diff", *diff_lines, fence))


def _iter_footer(
    review: Review,
    show_all: bool,
    format_prose: Callable[[str], str],
    format_code: Callable[[str], str],
) -> Iterator[str]:
    """Yield the paragraphs below the findings. The two functions escape text for the format."""
    if not show_all and (hidden_count := len(review.findings[MAX_FINDINGS:])):
        command = format_code("dormant review --all")
        yield f"And {format_count(hidden_count, 'more finding')}: {command} lists them."
    if review.reasons:
        yield format_prose(f"Reasons for the risk: {'; '.join(review.reasons)}.")
    if len(review.read_first) > 1 and (show_all or review.risk >= READ_FIRST_RISK_THRESHOLD):
        locations = []
        for passage in review.read_first:
            name = truncate_text(passage.name, MAX_UNIT_NAME_CHARACTERS)
            unit_text = f" in {format_code(name)}" if name else ""
            locations.append(format_code(passage.place) + unit_text)
        yield f"Read first: {', '.join(locations)}."
    if review.unread:
        yield format_prose(f"Not reviewed: {_format_excluded_files(review.unread)}.")
    yield from map(format_prose, review.notes if show_all else review.notes[:MAX_NOTES])
    if review.failed:
        yield _format_acknowledgement_hint(review, format_code)


def _format_excluded_files(reasons_by_path: dict[str, str]) -> str:
    listed_files = []
    routine_counts = Counter[str]()
    for path, reason in reasons_by_path.items():
        if reason in _ROUTINE_EXCLUSION_REASONS:
            routine_counts[reason] += 1
        else:
            listed_files.append(f"{path} ({reason})")
    parts = [format_list(listed_files)] if listed_files else []
    parts += (
        f"{format_count(count, 'file')} of {reason}" for reason, count in routine_counts.items()
    )
    return "; ".join(parts)


def _format_acknowledgement_hint(review: Review, format_code: Callable[[str], str]) -> str:
    """Return the instruction for passing the gate. Uncommitted work has no message to edit."""
    first_id, *other_ids = review.to_answer
    if review.head:
        trailer = format_code(f"{TRAILER_KEY}: {first_id} REASON")
        action = f"add the line {trailer} to a commit message"
    else:
        action = "use " + format_code(f"--ack '{first_id} REASON'")
    if other_ids:
        action += f", and do the same for {format_list(other_ids)}"
    return f"To pass without a further change, {action}."


def _list_commit_rows(ranking: Ranking, show_all: bool) -> list[_CommitRow]:
    return [
        _CommitRow(
            risk=f"{change.risk:4.0%}",
            commit_id=abbreviate_id(change.commit),
            subject=change.subject,
            reasons="; ".join(change.reasons) or "changes no code",
        )
        for change in (ranking.changes if show_all else ranking.changes[:MAX_COMMITS])
    ]


def _format_ranking_summary(ranking: Ranking, show_all: bool) -> str:
    sentences = [ranking.headline]
    if not show_all and len(ranking.changes) > MAX_COMMITS:
        sentences.append(f"These are the first {MAX_COMMITS}; --all lists the rest.")
    return " ".join([*sentences, *ranking.notes])


def _truncate_comment(comment: str) -> str:
    """Truncate a comment that is too long, before a line that is outside every code block."""
    if len(comment) <= MAX_COMMENT_CHARACTERS:
        return comment
    max_length = MAX_COMMENT_CHARACTERS - len(_TRUNCATION_NOTICE)
    # Every line of a code block is indented, because the block is inside a list item.
    line_starts = (match.end() for match in re.finditer(r"\n(?=[^ ])", comment[:max_length]))
    return comment[: max(line_starts, default=0)] + _TRUNCATION_NOTICE
