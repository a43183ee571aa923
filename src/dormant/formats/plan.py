"""Format a plan as a terminal table, as CSV, as locations for an editor, or as SARIF."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from dormant.analysis.plan.result import Passage, Plan
from dormant.common.escaping import escape_for_terminal
from dormant.common.text import format_line_ranges, format_percent, to_json_value
from dormant.formats.tables import UNWRAPPED_WIDTH, format_csv, wrap_text

if TYPE_CHECKING:
    from dormant.analysis.batch.plan import JointPlan

NO_OWNER_HEADING = "No owner"
NAME_INDENT = " " * 6
ADVICE_INDENT = " " * 8
CSV_COLUMNS = (
    "path", "start", "end", "name", "risk", "bug_share", "lines", "hardest", "untested", "owners",
    "reasons",
)  # fmt: skip


def group_passages(passages: Sequence[Passage], by_owner: bool) -> dict[str, list[Passage]]:
    """Return the passages by heading. Unless `by_owner` is true, the only heading is empty.

    A passage appears once, under a heading that names all its owners.
    """
    passages_by_heading = defaultdict(list)
    for passage in passages:
        heading = (" ".join(passage.owners) or NO_OWNER_HEADING) if by_owner else ""
        passages_by_heading[heading].append(passage)
    return passages_by_heading


def format_location(passage: Passage) -> str:
    """Return text such as "src/a.py:10-24"."""
    return f"{passage.qualified_path}:{passage.start}-{passage.end}"


def format_advice(passage: Passage) -> str:
    """Return a sentence with the passage's reasons, and one with its hardest lines.

    `checklist` recognises the end of an item in a user's saved file by the second sentence.
    """
    reasons = format_reasons(passage.reasons)
    return f"{reasons} Look hardest at {format_line_ranges(passage.hardest)}."


def format_reasons(reasons: Sequence[str]) -> str:
    """Join the clauses `reasons` into one sentence."""
    text = "; ".join(reasons)
    return f"{text[:1].upper()}{text[1:]}."


def format_plan_table(plan: "Plan | JointPlan", width: int, by_owner: bool) -> str:
    """Return the plan for a terminal or a pipe that is `width` characters wide.

    The headline follows the passages, so that it is still on the screen after a long list.
    """
    summary = plan.summary
    lines = [escape_for_terminal(summary.format_title())]
    for heading, passages in group_passages(plan.passages, by_owner).items():
        lines.append("")
        if heading:
            lines.append(escape_for_terminal(heading))
        lines.append("risk  passage and reasons")
        for passage in passages:
            lines += _iter_passage_lines(passage, width)
    lines.append("")
    for paragraph in (summary.headline, *summary.list_footnotes()):
        lines += wrap_text(paragraph, width)
    return "\n".join(lines) + "\n"


def format_plan_csv(plan: "Plan | JointPlan") -> str:
    """Return one row for each passage. A joint plan starts with the column `repository`."""
    columns = CSV_COLUMNS if isinstance(plan, Plan) else ("repository", *CSV_COLUMNS)
    records = to_json_value(plan.passages)
    return format_csv(columns, ([record[column] for column in columns] for record in records))


def format_editor_lines(passages: Sequence[Passage]) -> str:
    """Return a line `path:line: message` for each passage, as editors parse from compilers."""
    return "".join(
        escape_for_terminal(f"{passage.path}:{passage.start}: {_format_message(passage)}") + "\n"
        for passage in passages
    )


def build_plan_sarif(passages: Sequence[Passage]) -> dict[str, Any]:
    """Return a SARIF log with one result for each passage. `rank` descends from 100."""
    # This import takes noticeable time, because it loads the package metadata.
    from dormant.formats.sarif import RuleDescriptor, build_sarif_log, build_sarif_result

    rules = {
        "risky-passage": RuleDescriptor(
            is_warning=False,
            title="A passage worth reading",
            description="For its length, this passage is among the most likely to need a fix.",
            help="Read the passage, or write a test for it.",
        ),
        "untested-passage": RuleDescriptor(
            is_warning=True,
            title="A risky passage that no test runs",
            description="For their length, the untested lines of this passage are among the most"
            " likely to need a fix.",
            help="Write a test that runs those lines.",
        ),
    }
    results = []
    for index, passage in enumerate(passages):
        result = build_sarif_result(
            "untested-passage" if passage.untested else "risky-passage",
            _format_message(passage),
            passage.path,
            startLine=passage.start,
            endLine=passage.end,
        )
        results.append(result | {"rank": round(100 * (1 - index / len(passages)), 3)})
    return build_sarif_log(rules, results)


def _format_message(passage: Passage) -> str:
    """Return the description of a passage for a format that gives its path and start separately."""
    risk = format_percent(passage.risk)
    return f"{passage.name}, to line {passage.end} (risk {risk}): {format_advice(passage)}"


def _iter_passage_lines(passage: Passage, width: int) -> Iterator[str]:
    """Yield a passage's lines. Its location is never wrapped, so that a terminal can link it."""
    risk = "<1%" if passage.risk < 0.005 else f"{passage.risk:.0%}"
    prefix = f"{risk:>4}  {escape_for_terminal(format_location(passage))}"
    name = escape_for_terminal(passage.name)
    first_line = f"{prefix}  {name}"
    if width == UNWRAPPED_WIDTH:
        yield f"{first_line}: {escape_for_terminal(format_advice(passage))}"
        return
    if len(first_line) <= width:
        yield first_line
    else:
        yield prefix
        yield from wrap_text(name, width, NAME_INDENT)
    yield from wrap_text(format_advice(passage), width, ADVICE_INDENT)
