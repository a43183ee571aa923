"""Format a review as annotations on the diff: SARIF for GitHub, and Code Quality for GitLab.

Both formats omit acknowledged findings, and findings without a changed line to attach to.
"""

from dormant.analysis.review.result import Finding, Review
from dormant.analysis.review.rules.registry import RULES_BY_ID
from dormant.common.escaping import escape_for_terminal
from dormant.formats.sarif import RuleDescriptor, build_sarif_log, build_sarif_result


def build_review_sarif(review: Review) -> dict[str, object]:
    """Return the SARIF log of `review`, which describes every rule of the registry."""
    descriptors = {
        rule_id: RuleDescriptor(
            is_warning=rule.description.is_warning,
            title=rule.description.title,
            description=rule.description.explanation,
            help=rule.description.remedy,
        )
        for rule_id, rule in RULES_BY_ID.items()
    }
    return build_sarif_log(descriptors, map(_build_result, _select_findings(review)))


def build_code_quality_report(review: Review) -> list[dict[str, object]]:
    """Return the issues of a GitLab Code Quality report, one for each finding."""
    return [
        {
            "description": escape_for_terminal(finding.message),
            "check_name": f"dormant/{finding.rule}",
            "fingerprint": finding.fingerprint,
            "severity": "minor" if RULES_BY_ID[finding.rule].description.is_warning else "info",
            "location": {"path": finding.path, "lines": {"begin": finding.line}},
        }
        for finding in _select_findings(review)
    ]


def _select_findings(review: Review) -> list[Finding]:
    return [finding for finding in review.findings if finding.line and not finding.acknowledged]


def _build_result(finding: Finding) -> dict[str, object]:
    result = build_sarif_result(
        finding.rule,
        finding.message,
        finding.path,
        startLine=finding.line,
        startColumn=1,
        endLine=finding.line,
        endColumn=finding.columns + 1,  # The end column is exclusive.
    )
    return result | {"partialFingerprints": {"dormantFinding/v1": finding.fingerprint}}
