"""Compute a review: predict the risk, run the rules, and apply acknowledgements and the gate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from dormant.analysis.review.acknowledgements import (
    TRAILER_KEY,
    apply_acknowledgement,
    read_acknowledgements,
)
from dormant.analysis.review.change import Change, read_change
from dormant.analysis.review.changed_files import describe_changed_files
from dormant.analysis.review.classification import ChangeClassification
from dormant.analysis.review.context import ReviewContext
from dormant.analysis.review.gate import RISK_ID, Gate
from dormant.analysis.review.new_lines import load_new_lines
from dormant.analysis.review.request import ReviewRequest
from dormant.analysis.review.result import (
    HIGH_RISK_THRESHOLD,
    READ_FIRST_RISK_THRESHOLD,
    Finding,
    Review,
)
from dormant.analysis.review.rules.registry import parse_rule_ids, run_rules
from dormant.common.text import format_count, format_percent
from dormant.git.fetch_commands import format_unshallow_command
from dormant.git.shallow_ranges import find_unverified_commits
from dormant.history.history import History
from dormant.labels.fixes.search import search_fixes
from dormant.metrics.changes.ancestors import iter_ancestor_histories
from dormant.models.change_model import load_pretrained_change_model

if TYPE_CHECKING:
    from dormant.analysis.coverage.parsers import CoverageReport


def compute_review(
    history: History,
    request: ReviewRequest,
    head_id: str | None,
    classification: ChangeClassification,
    coverage_reports: Mapping[str, "CoverageReport"],
    edited_report_paths: Sequence[str],
) -> Review:
    """Return the review of the files in `classification`, whose base is the head of `history`.

    `head_id` is the reviewed commit, or None for uncommitted work.
    """
    base_tree = history.load_tree(history.get_head_release())
    change = read_change(history, history.get_head_commit(), base_tree, head_id, classification)
    [ancestors] = iter_ancestor_histories(history, search_fixes(history).fixes, [change.base])
    disabled_rule_ids = frozenset(parse_rule_ids(history.settings.disable))
    context = ReviewContext(
        history,
        change,
        ancestors,
        gated_rule_ids=frozenset(request.gate.rule_ids) - disabled_rule_ids,
        disabled_rule_ids=disabled_rule_ids,
        lists_minor_findings=request.include_minor,
        coverage_reports=coverage_reports,
        edited_report_paths=edited_report_paths,
    )
    review = _check_change(context, request)

    # `read_first` and `files` need the origins of every fix, which take half the time of a review
    # with an empty cache. They are therefore computed only if they will be shown.
    threshold = READ_FIRST_RISK_THRESHOLD if review.findings else HIGH_RISK_THRESHOLD
    shows_passages = request.include_details or request.include_minor or review.risk >= threshold
    if change.code_changes and shows_passages:
        review = replace(review, read_first=load_new_lines(context).find_riskiest_passages())
    if request.include_details:
        review = replace(review, files=describe_changed_files(context))
    return review


def _check_change(context: ReviewContext, request: ReviewRequest) -> Review:
    """Return the review without `read_first` and `files`."""
    change, gate = context.change, request.gate
    all_findings = run_rules(context)
    notes = list(context.notes)
    acknowledgement_reasons = read_acknowledgements(
        request.acknowledgements,
        _read_commit_messages(context.history, change, notes),
        {finding.id for finding in all_findings},
        notes,
    )
    notes += (
        f"The gate's rule {rule_id} is disabled."
        for rule_id in gate.explicit_rule_ids
        if rule_id in context.disabled_rule_ids
    )
    findings = _sort_findings(
        apply_acknowledgement(finding, acknowledgement_reasons)
        for finding in all_findings
        if finding.rule not in context.disabled_rule_ids
        and (request.include_minor or not finding.minor)
    )
    review = Review(
        base=change.base.id,
        head=change.head,
        headline="",  # It depends on the verdict of the gate.
        risk=context.predict_risk(),
        reasons=load_pretrained_change_model().describe_reasons(context.load_feature_inputs()),
        findings=tuple(findings),
        skipped=change.classification.exclusion_counts,
        unread=change.classification.exclusion_reasons,
        notes=tuple(notes),
    )
    review = gate.apply(review, change, acknowledgement_reasons.get(RISK_ID))
    return replace(review, headline=_format_headline(review, gate, len(change.code_changes)))


def _read_commit_messages(history: History, change: Change, notes: list[str]) -> list[str]:
    """Return the messages of the commits in `change`, oldest first.

    In a shallow clone, a commit that may belong to an earlier change is omitted, and that appends
    to `notes`.
    """
    if not change.head:
        return []
    commits = history.objects.read_log([change.head, f"^{change.base.id}"])
    repository = history.objects.repository
    if unverified_ids := find_unverified_commits(repository, change.base.id, change.head):
        notes.append(
            "This shallow clone does not show exactly which commits are in the range, so a"
            f" {TRAILER_KEY} trailer may have been missed."
            f" Run `{format_unshallow_command(repository)}`."
        )
    return [commit.message for commit in reversed(commits) if commit.id not in unverified_ids]


def _sort_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Drop repeated fingerprints, and sort stably: open, then acknowledged, then minor findings."""
    findings_by_fingerprint: dict[str, Finding] = {}
    for finding in findings:
        findings_by_fingerprint.setdefault(finding.fingerprint, finding)
    return sorted(
        findings_by_fingerprint.values(), key=lambda finding: (not finding.is_open, finding.minor)
    )


def _format_headline(review: Review, gate: Gate, file_count: int) -> str:
    """Summarize `review`. `file_count` is the number of files whose code changes."""
    if not (file_count or review.findings or review.speaks_up):
        return (
            "Nothing to check: the change only edits comments or formatting, or moves or deletes"
            " files."
        )
    risk_text = f"The change's risk is {format_percent(review.risk)}."
    if review.failed:
        return f"Failed for {', and for '.join(gate.list_failure_causes(review))}. {risk_text}"
    if open_count := sum(finding.is_open for finding in review.findings):
        return f"{format_count(open_count, 'finding')} to check. {risk_text}"
    if acknowledged_count := sum(not finding.minor for finding in review.findings):
        acknowledged_text = format_count(acknowledged_count, "finding")
        return f"Nothing is left to check: {acknowledged_text} acknowledged. {risk_text}"
    # A risky change is not described as unremarkable, even if no rule has a finding.
    summary = "No finding" if review.risk >= HIGH_RISK_THRESHOLD else "Nothing to check"
    files_text = format_count(file_count, "changed source file")
    if review.unread:
        files_text += f" ({len(review.unread):,} more not reviewed)"
    return f"{summary} in {files_text}. {risk_text}"
