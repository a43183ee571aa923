"""The gate: the rules and the risk threshold that make a review fail."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from dormant.analysis.review.change import Change
from dormant.analysis.review.classification import format_path_reasons
from dormant.analysis.review.result import Review
from dormant.analysis.review.rules.registry import RULES_BY_ID, parse_rule_ids
from dormant.common.text import format_list, parse_fraction

RISK_ID = "risk"  # identifies the risk in acknowledgements and in `Review.to_answer`
ALL_RULES_KEYWORD = "any"
# A comma between two digits, as in 0,8, is a decimal mark and not a separator.
_SEPARATOR_PATTERN = re.compile(r"(?<!\d),|,(?!\d)")

FailOnValue = float | str | Sequence[float | str] | None


@dataclass(frozen=True)
class Gate:
    """The conditions that fail a review unless they are acknowledged. By default there are none."""

    risk_threshold: float | None = None
    rule_ids: tuple[str, ...] = ()

    @classmethod
    def parse(cls, fail_on: FailOnValue) -> Self:
        """Return the gate for the option `fail_on`, which holds rule ids, "any" and risks.

        A string can contain several values, separated by commas. The lowest risk applies.
        """
        values = [fail_on] if isinstance(fail_on, str | float | int) else fail_on or ()
        items = (item.strip() for value in values for item in _SEPARATOR_PATTERN.split(str(value)))
        risks: list[float] = []
        rule_ids: list[str] = []
        for item in items:
            if item.lower() == ALL_RULES_KEYWORD:
                rule_ids += RULES_BY_ID
            elif item[:1].isalpha():
                rule_ids += parse_rule_ids([item], ALL_RULES_KEYWORD)
            else:
                risks.append(parse_fraction(item, "`fail_on=`"))
        return cls(min(risks, default=None), tuple(rule_ids))

    @property
    def is_active(self) -> bool:
        """Whether the gate has any condition."""
        return self.risk_threshold is not None or bool(self.rule_ids)

    @property
    def explicit_rule_ids(self) -> tuple[str, ...]:
        """The rules that the user named individually. It is empty if the gate has all rules."""
        return () if set(RULES_BY_ID) <= set(self.rule_ids) else self.rule_ids

    def apply(self, review: Review, change: Change, risk_reason: str | None) -> Review:
        """Return `review` with `failed`, `to_answer` and `speaks_up` set.

        `risk_reason` is the reason with which the author acknowledged the risk, if any.
        """
        gated_findings = [
            finding
            for finding in review.findings
            if finding.rule in self.rule_ids and not finding.minor
        ]
        failed_ids = [finding.id for finding in gated_findings if finding.is_open]
        is_too_risky = False
        notes: list[str] = []
        if self.risk_threshold is not None:
            is_too_risky = bool(change.code_changes) and review.risk >= self.risk_threshold
            notes += _explain_unknown_risk(change, is_too_risky)
        is_risk_unknown = bool(notes)
        if is_too_risky or is_risk_unknown:
            if risk_reason:
                status = "reaches the gate" if is_too_risky else "is unknown"
                notes.append(f"The risk {status}, and is acknowledged: {risk_reason}")
            else:
                failed_ids.append(RISK_ID)
        # An acknowledged failure also sets `speaks_up`, so that reviewers see what was waived.
        is_triggered = is_too_risky or is_risk_unknown or bool(gated_findings)
        return replace(
            review,
            speaks_up=is_triggered or any(finding.is_open for finding in review.findings),
            failed=bool(failed_ids),
            to_answer=tuple(failed_ids),
            notes=(*notes, *review.notes),
        )

    def list_failure_causes(self, review: Review) -> list[str]:
        """Return one phrase for each reason why `review` failed, such as "an unknown risk"."""
        causes = []
        if RISK_ID in review.to_answer and self.risk_threshold is not None:
            if review.risk >= self.risk_threshold:
                causes.append(f"a risk of {self.risk_threshold * 100:g}% or more")
            else:
                causes.append("an unknown risk")
        failures = [finding for finding in review.findings if finding.id in review.to_answer]
        causes += dict.fromkeys(finding.rule for finding in failures if not finding.incomplete)
        incomplete_ids = dict.fromkeys(
            finding.rule
            for finding in failures
            if finding.incomplete and finding.rule not in causes
        )
        if incomplete_ids:
            rules_text = format_list(list(incomplete_ids), max_items=len(incomplete_ids))
            causes.append(f"{rules_text}, which could not check every file")
        return causes


def _explain_unknown_risk(change: Change, is_too_risky: bool) -> Iterator[str]:
    """Yield a note for each reason why the true risk could be higher than the computed one."""
    if change.unreadable_reasons:
        files_text = format_path_reasons(change.unreadable_reasons)
        yield f"The risk could not be computed for {files_text}."
    if change.fetch_command and change.code_changes and not is_too_risky:
        yield (
            "The risk could reach the gate with the history that this shallow clone lacks."
            f" Run `{change.fetch_command}`."
        )
