"""Describe each file of a change, with the risks that the file and its units had at the base."""

from collections.abc import Iterator
from dataclasses import replace

from dormant.analysis.context import RankedFile, get_analysis_context
from dormant.analysis.explain.units import RankedUnit, rank_units
from dormant.analysis.review.changed_lines import ChangedLines
from dormant.analysis.review.context import ReviewContext
from dormant.analysis.review.fix_summaries import FixSummary
from dormant.analysis.review.result import ChangedFile, ChangedUnit, FileStatus, FixedLines
from dormant.analysis.review.rewritten_fixes import find_rewritten_fixes
from dormant.analysis.review.rules.missing_partner import find_missing_partners
from dormant.common.dates import to_datetime
from dormant.history.revisions import RevisionDraft
from dormant.labels.file_fixes import CodeChange


def describe_changed_files(context: ReviewContext) -> tuple[ChangedFile, ...]:
    """Return the selected files of the change: those whose code changes first, then by risk."""
    change = context.change
    base_analysis = get_analysis_context(context.history)
    base_ranking = () if change.has_only_new_files else base_analysis.rank_files()
    ranked_files_by_revision = {ranked_file.revision: ranked_file for ranked_file in base_ranking}
    ranked_files = {
        draft: ranked_files_by_revision[parent]
        for draft in change.drafts
        for parent in draft.parents
        if parent in ranked_files_by_revision
    }
    edited_drafts = [draft for draft in change.code_changes if draft in ranked_files]
    unit_lists = rank_units(base_analysis, [ranked_files[draft] for draft in edited_drafts])
    units_by_draft = dict(zip(edited_drafts, unit_lists, strict=True))
    rewritten_fixes = find_rewritten_fixes(context)
    partners_by_draft = find_missing_partners(context)

    files = []
    for draft in change.drafts:
        file = _summarize_file(draft, ranked_files.get(draft), draft in change.code_changes)
        if file.changes_code:
            changed_lines = context.read_changed_lines(draft)
            units = units_by_draft.get(draft, [])
            file = replace(
                file,
                units=tuple(_iter_changed_units(units, change.code_changes[draft], changed_lines)),
                fixed_lines=tuple(
                    _describe_fixed_lines(fix, rewritten_file.base_line_indexes, changed_lines)
                    for fix, rewritten_files in rewritten_fixes.items()
                    for rewritten_file in rewritten_files
                    if rewritten_file.draft is draft
                ),
                missing_partners=tuple(partners_by_draft[draft]),
            )
        files.append(file)
    files.sort(key=lambda file: (not file.changes_code, -(file.risk or 0), file.path))
    return tuple(files)


def _summarize_file(
    draft: RevisionDraft, ranked_file: RankedFile | None, changes_code: bool
) -> ChangedFile:
    """Return the status, the line counts and the risk of `draft`, without the details of edits."""
    old_path = next((parent.path for parent in draft.parents if parent.path != draft.path), None)
    status: FileStatus
    if not draft.blob:
        status = "deleted"
    elif old_path:
        status = "renamed"
    else:
        status = "modified" if draft.parents else "added"
    return ChangedFile(
        path=draft.path,
        old_path=old_path,
        status=status,
        risk=ranked_file.risk if ranked_file else None,
        flagged=ranked_file.flagged if ranked_file else False,
        reasons=ranked_file.reasons if ranked_file else (),
        added=draft.edit.added_count if draft.edit else 0,
        deleted=draft.edit.deleted_count if draft.edit else 0,
        changes_code=changes_code,
    )


def _iter_changed_units(
    units: list[RankedUnit], code_change: CodeChange, changed_lines: ChangedLines
) -> Iterator[ChangedUnit]:
    """Yield those of the base's `units` that are the innermost unit of an edited line."""
    innermost_units: dict[int, RankedUnit] = {}  # by line index
    for unit in sorted(units, key=lambda unit: (unit.start, -unit.end)):
        innermost_units |= dict.fromkeys(range(unit.start - 1, unit.end), unit)
    # An insertion edits an adjacent line's unit only if it is inside that unit. Adding a new
    # function does not edit the function above it.
    lines_at_insertions = filter(changed_lines.is_in_changed_unit, code_change.adjacent_lines)
    first_edited_lines: dict[RankedUnit, int] = {}
    for line_index in sorted({*code_change.removed_lines, *lines_at_insertions}):
        if line_index in innermost_units:
            first_edited_lines.setdefault(innermost_units[line_index], line_index)
    for unit in units:
        if unit in first_edited_lines:
            line = changed_lines.find_nearest_line(first_edited_lines[unit])
            yield ChangedUnit(unit.name, unit.kind, unit.risk, unit.reasons, line)


def _describe_fixed_lines(
    fix: FixSummary, line_indexes: list[int], changed_lines: ChangedLines
) -> FixedLines:
    return FixedLines(
        commit=fix.commit_id,
        date=f"{to_datetime(fix.date):%Y-%m-%d}",
        subject=fix.subject,
        base_lines=tuple(index + 1 for index in line_indexes),
        line=changed_lines.find_nearest_line(line_indexes[0]),
    )
