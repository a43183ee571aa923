"""The rule `missed-copy`: the change edits code, but not a duplicate of that code."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dormant.analysis.review.result import CodeClone, Finding
from dormant.analysis.review.rules.protocol import RuleDescription
from dormant.common.text import format_list

if TYPE_CHECKING:
    from dormant.analysis.review.clones.search import CloneMatch
    from dormant.analysis.review.context import ReviewContext


class MissedCopyRule:
    """Reports clones of edited code, and proposes the same edit for each."""

    id = "missed-copy"
    description = RuleDescription(
        title="A duplicate of the changed code was not changed",
        explanation="The edited lines also occur elsewhere, possibly with other identifiers.",
        remedy="Make the same edit in the duplicate, or explain why it is correct as it is.",
        is_warning=True,
    )

    def check_change(self, context: "ReviewContext") -> Iterator[Finding]:
        """Yield one finding for each distinct edit, however often the change makes that edit."""
        from dormant.analysis.review.clones.edits import get_skip_reason

        change = context.change
        is_gated = self.id in context.gated_rule_ids
        skip_reason = get_skip_reason(change, exhaustive=is_gated)
        if skip_reason and is_gated:
            paths = (draft.path for draft in change.code_changes if draft.parents)
            yield from context.report_incomplete(self.id, dict.fromkeys(paths, skip_reason))
        elif skip_reason and self.id not in context.disabled_rule_ids:
            context.notes.append(
                f"The rule {self.id} did not run ({skip_reason}). It runs on a change of this size"
                " only if a gate includes it."
            )
        elif change.code_changes:
            yield from self._report_clones(context, exhaustive=is_gated)
        yield from context.report_incomplete(self.id, change.unreadable_reasons)

    def _report_clones(self, context: "ReviewContext", exhaustive: bool) -> Iterator[Finding]:
        from dormant.analysis.review.clones.search import find_clone_matches

        matches = list(find_clone_matches(context.history, context.change, exhaustive=exhaustive))
        matches_by_edit = _select_clones_by_edit(context, matches, exhaustive)
        for edit_matches in matches_by_edit:
            yield self._create_finding(context, edit_matches)
        # The model uses the history, so it could select another clone if it had more.
        selected_ids = {id(match) for edit_matches in matches_by_edit for match in edit_matches}
        rejected_matches = (match for match in matches if id(match) not in selected_ids)
        paths = [match.pattern.after.revision.path for match in rejected_matches]
        yield from context.report_missing_history(self.id, paths)

    def _create_finding(self, context: "ReviewContext", matches: list["CloneMatch"]) -> Finding:
        """Return the finding for the clones of one edit, located at the first match's edit."""
        pattern, clones = matches[0].pattern, tuple(map(_to_code_clone, matches))
        locations = format_list([clone.place for clone in clones])
        if all(match.renamed_identifiers for match in matches):
            locations += ", with other identifiers"
        action = "Make the same edit" if pattern.added_indexes else "Remove it"
        message = (
            f"The code that changes here has a duplicate at {locations}. {action} there, or explain"
            " why not."
        )
        draft = pattern.after.revision
        base_line_index = int(pattern.before.rows["number"][pattern.start])
        old_code_without_whitespace = b"".join(b"".join(pattern.old_lines).split())
        return context.create_finding(
            self.id,
            message,
            key=(draft.path, old_code_without_whitespace),
            path=draft.path,
            line=context.read_changed_lines(draft).find_nearest_line(base_line_index),
            clones=clones,
        )


def _select_clones_by_edit(
    context: "ReviewContext", matches: list["CloneMatch"], exhaustive: bool
) -> list[list["CloneMatch"]]:
    """Return the `matches` that the model selects, grouped by edit and by descending score."""
    from dormant.analysis.review.clones.model import (
        compute_clone_features,
        load_pretrained_clone_model,
    )

    history, change = context.history, context.change
    if not matches:
        return []
    features = compute_clone_features(
        history, context.ancestors, matches, change.edit_count, exhaustive=exhaustive
    )
    locations = [(match.code.revision.path, match.line_numbers) for match in matches]
    matches_by_edit = defaultdict(list)
    for index in load_pretrained_clone_model().select_clones(locations, list(features)):
        matches_by_edit[matches[index].pattern.token_diff].append(matches[index])
    return list(matches_by_edit.values())


def _to_code_clone(match: "CloneMatch") -> CodeClone:
    return CodeClone(
        path=match.code.revision.path,
        start=match.line_numbers[0] + 1,
        end=match.line_numbers[-1] + 1,
        old=tuple(line.decode(errors="replace") for line in match.lines),
        new=tuple(line.decode(errors="replace") for line in match.new_lines),
    )
