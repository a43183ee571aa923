"""Select a fix's signature: the lines that identify its faulty and corrected code in a release.

A *trivial* line, such as an import or "} else {", is too common to identify any code.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from dormant.history.patches import Rewrite
from dormant.languages.boilerplate import BoilerplateClassifier

Item = TypeVar("Item")
LineSpan = tuple[int, int]  # The indexes of the first and the last line, both inclusive.

MAX_SIGNATURE_LINES = 20
MAX_SPAN_EXTENSION_LINES = 30


class Signature(NamedTuple):
    """A sample of the lines that distinguish a file before a fix from the file after it."""

    faulty_spans: list[LineSpan]  # In the file before the fix.
    corrected_lines: list[int]  # In the file after the fix.


def select_signature(
    rewrites: Sequence[Rewrite],
    old_classifier: BoilerplateClassifier,
    new_classifier: BoilerplateClassifier,
) -> Signature:
    """Return the signature of the fix that made `rewrites`, given the file before and after it.

    A trivial line is never a span by itself, unless the fix changes nothing but imports.
    """
    added_lines = [line for rewrite in rewrites for line in rewrite.added_lines]
    significant_lines = [line for line in added_lines if not new_classifier.is_trivial(line)]
    faulty_spans = _select_faulty_spans(rewrites, old_classifier, new_classifier)
    return Signature(_sample_evenly(faulty_spans), _sample_evenly(significant_lines or added_lines))


def is_import_rewrite(
    rewrite: Rewrite, old_classifier: BoilerplateClassifier, new_classifier: BoilerplateClassifier
) -> bool:
    """Return whether every line that `rewrite` removes or adds belongs to an import."""
    removes_only_imports = all(map(old_classifier.is_import, rewrite.removed_lines))
    return removes_only_imports and all(map(new_classifier.is_import, rewrite.added_lines))


def _select_faulty_spans(
    rewrites: Sequence[Rewrite],
    old_classifier: BoilerplateClassifier,
    new_classifier: BoilerplateClassifier,
) -> list[LineSpan]:
    """Return the significant removed lines, or else the changed locations in the old file."""
    removed_lines = [line for rewrite in rewrites for line in rewrite.removed_lines]
    if spans := [(line, line) for line in removed_lines if not old_classifier.is_trivial(line)]:
        return spans

    logic_rewrites = [
        rewrite
        for rewrite in rewrites
        if not all(map(new_classifier.is_trivial, rewrite.added_lines))
    ]
    non_import_rewrites = [
        rewrite
        for rewrite in rewrites
        if not is_import_rewrite(rewrite, old_classifier, new_classifier)
    ]
    if selected_rewrites := logic_rewrites or non_import_rewrites:
        locations = (
            rewrite.removed_lines or rewrite.adjacent_lines for rewrite in selected_rewrites
        )
        return [_extend_span(lines, old_classifier) for lines in locations if lines]

    # The fix changes only imports.
    return [(line, line) for line in removed_lines] or [
        (rewrite.adjacent_lines[0], rewrite.adjacent_lines[-1])
        for rewrite in rewrites
        if rewrite.adjacent_lines
    ]


def _extend_span(lines: Sequence[int], classifier: BoilerplateClassifier) -> LineSpan:
    """Return the span of `lines`. If all are trivial, extend it to other code on both sides."""
    first_line, last_line = lines[0], lines[-1]
    if not all(map(classifier.is_trivial, lines)):
        return first_line, last_line

    def find_significant_line(candidates: Iterable[int], default: int) -> int:
        return next((line for line in candidates if not classifier.is_trivial(line)), default)

    lines_above = range(first_line, -1, -1)[:MAX_SPAN_EXTENSION_LINES]
    lines_below = range(last_line, len(classifier))[:MAX_SPAN_EXTENSION_LINES]
    return (
        find_significant_line(lines_above, first_line),
        find_significant_line(lines_below, last_line),
    )


def _sample_evenly(items: list[Item]) -> list[Item]:
    """Return evenly spaced `items`, so that about `MAX_SIGNATURE_LINES` of them remain."""
    return items[:: len(items) // (MAX_SIGNATURE_LINES + 1) + 1]
