"""Format a plan as a Markdown checklist, retaining the check marks and notes of an earlier one."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from dormant.analysis.plan.result import Passage, Plan
from dormant.common.patterns import compile_lazily
from dormant.common.text import format_count, format_percent
from dormant.formats.markdown import escape_markdown, format_code_span
from dormant.formats.plan import format_advice, format_location, group_passages

if TYPE_CHECKING:
    from dormant.analysis.batch.plan import JointPlan

EARLIER_ITEMS_HEADING = "### From an earlier plan"

# The groups are the check mark, the generated text and the user's notes. The notes follow
# the last sentence of an item, or are indented below it.
_ITEM = compile_lazily(
    r"(?m)^[ \t]*+[-*+][ \t]++\[([ xX])\][ \t]++(.*? Look hardest at lines? [\d, -]+\.|.*\S)"
    r"(.*(?:\n(?:[ \t]*+\n)*+[ \t]++\S.*)*)"
)
# The groups are the path, the first line, the last line and the name.
_ITEM_LABEL = compile_lazily(r"(`++ ?.*?):(\d+)-(\d+)( ?`.*?) \(risk ")


class _Item(NamedTuple):
    """An item of a checklist: its generated text, and what the user has added to it."""

    text: str
    is_checked: bool = False
    notes: str = ""

    def format_markdown(self) -> str:
        return f"- [{'x' if self.is_checked else ' '}] {self.text}{self.notes}"


class _ItemKey(NamedTuple):
    """What identifies a passage in a checklist. Only `start` changes when lines shift."""

    path_and_name: str
    line_count: int
    start: int

    @property
    def without_start(self) -> tuple[str, int]:
        """The part of the key that does not change when lines shift."""
        return self.path_and_name, self.line_count


def format_checklist(plan: "Plan | JointPlan", by_owner: bool, previous_checklist: str = "") -> str:
    """Return the checklist. No check mark or note of an item in `previous_checklist` is lost.

    They stay with a passage that is still listed. Otherwise their item moves to a last section.
    """
    items = {passage: _format_item(passage) for passage in plan.passages}
    edited_items, unmatched_items = _match_edited_items([*items.values()], previous_checklist)
    summary = plan.summary
    title = format_code_span(summary.format_title())
    lines = [f"## What to read in {title}", "", escape_markdown(summary.headline), ""]
    for owners, passages in group_passages(plan.passages, by_owner).items():
        if owners:
            passage_count = format_count(len(passages), "passage")
            lines += [f"### {escape_markdown(owners)}: {passage_count}", ""]
        for passage in passages:
            item_text = items[passage]
            lines.append(edited_items.get(item_text, _Item(item_text)).format_markdown())
        lines.append("")
    for footnote in summary.list_footnotes():
        lines += [escape_markdown(footnote), ""]
    if unmatched_items:
        lines += [EARLIER_ITEMS_HEADING, ""]
        lines += [item.format_markdown() for item in unmatched_items]
        lines.append("")
    return "\n".join(lines)


def _format_item(passage: Passage) -> str:
    label = f"{format_code_span(format_location(passage))} {format_code_span(passage.name)}"
    advice = escape_markdown(format_advice(passage))
    return f"{label} (risk {format_percent(passage.risk)}): {advice}"


def _match_edited_items(
    items: Sequence[str], previous_checklist: str
) -> tuple[dict[str, _Item], list[_Item]]:
    """Return those of `items` with a check mark or notes, and such items that match none of them.

    An item matches by its path, name and length. If several share these, its start must match too.
    """
    items_by_key = {key: item for item in items if (key := _parse_key(item))}
    key_counts = Counter(key.without_start for key in items_by_key)
    unique_items = {
        key.without_start: item
        for key, item in items_by_key.items()
        if key_counts[key.without_start] == 1
    }
    edited_items: dict[str, _Item] = {}
    unmatched_items = []
    for mark, text, notes in _ITEM.findall(previous_checklist):
        previous_item = _Item(text, mark != " ", notes.rstrip())
        if not (previous_item.is_checked or previous_item.notes):
            continue
        key = _parse_key(text)
        item = (items_by_key.get(key) or unique_items.get(key.without_start)) if key else None
        if item and item not in edited_items:
            edited_items[item] = previous_item._replace(text=item)
        else:
            unmatched_items.append(previous_item)
    return edited_items, unmatched_items


def _parse_key(item: str) -> _ItemKey | None:
    """Return the key of a generated item, or None for an item that the user wrote."""
    if not (label := _ITEM_LABEL.match(item)):
        return None
    start, end = int(label[2]), int(label[3])
    return _ItemKey(label[1] + label[4], end - start + 1, start)
