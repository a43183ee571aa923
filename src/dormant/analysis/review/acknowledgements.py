"""Parse the acknowledgements with which an author passes a gate.

An acknowledgement names a target, which is a rule id, a finding id or "risk", and gives a reason.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from dormant.analysis.review.gate import RISK_ID
from dormant.analysis.review.result import FINDING_ID_LENGTH, Finding
from dormant.analysis.review.rules.registry import RULES_BY_ID, normalize_rule_id
from dormant.common.errors import DormantError
from dormant.common.patterns import compile_lazily

TRAILER_KEY = "Dormant-Ack"
MAX_QUOTED_TRAILER_CHARACTERS = 80
# A squash merge can turn a trailer into a list item. Its value can continue on indented lines.
_TRAILER_PATTERN = compile_lazily(rf"(?im)^[ \t*-]*{TRAILER_KEY}:(.*(?:\n[ \t]+\S.*)*)")
# Six hexadecimal digits that are neither a word nor a number.
_UNAMBIGUOUS_ID_PATTERN = compile_lazily(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{6}")
_SYNTAX_HINT = "a rule id, a finding id or 'risk', followed by a reason"


class _Acknowledgement(NamedTuple):
    target: str
    reason: str


def read_acknowledgements(
    option_values: Iterable[str],
    commit_messages: Iterable[str],
    finding_ids: Collection[str],
    notes: list[str],
) -> dict[str, str]:
    """Return the last reason given for each target, in `commit_messages` and then in `ack`.

    A malformed entry of `option_values` raises `DormantError`. A malformed trailer, or one for an
    id that is not in `finding_ids`, only appends to `notes`.
    """
    reasons: dict[str, str] = {}
    for message in commit_messages:
        for trailer in _TRAILER_PATTERN.findall(message):
            text = " ".join(trailer.split())
            if acknowledgement := _parse_acknowledgement(text, finding_ids):
                reasons[acknowledgement.target] = acknowledgement.reason
            else:
                notes.append(
                    f"The trailer “{TRAILER_KEY}: {text[:MAX_QUOTED_TRAILER_CHARACTERS]}” was"
                    f" ignored. It must have {_SYNTAX_HINT}."
                )
    reasons |= parse_ack_option(option_values, finding_ids)
    unknown_ids = sorted(reasons.keys() - {RISK_ID, *RULES_BY_ID, *finding_ids})
    notes += (
        f"No finding has the id {unknown_id}, which an acknowledgement names."
        for unknown_id in unknown_ids
    )
    return reasons


def parse_ack_option(values: Iterable[str], finding_ids: Collection[str] = ()) -> dict[str, str]:
    """Return the reason for each target in `values`. A malformed value raises `DormantError`."""
    reasons = {}
    for value in values:
        text = " ".join(value.split())
        if not (acknowledgement := _parse_acknowledgement(text, finding_ids)):
            raise DormantError(
                f"`ack=` takes {_SYNTAX_HINT}, such as 'no-test: only logging', got '{text}'."
            )
        reasons[acknowledgement.target] = acknowledgement.reason
    return reasons


def apply_acknowledgement(finding: Finding, reasons: dict[str, str]) -> Finding:
    """Return `finding` with the reason that `reasons` has for its id or its rule."""
    return replace(finding, acknowledged=reasons.get(finding.id) or reasons.get(finding.rule))


def _parse_acknowledgement(text: str, finding_ids: Collection[str]) -> _Acknowledgement | None:
    """Return the target and the reason in `text`, or None if either is missing.

    The text can also start with a label copied from the terminal, such as "[no-test 3fa2c1]".
    """
    rule_regex = "|".join(map(re.escape, (*RULES_BY_ID, RISK_ID))).replace(r"\-", "[-_]")
    match = re.fullmatch(
        rf"(?i)\[?(?:(?P<rule>{rule_regex})\b)? *(?:(?P<id>[0-9a-f]{{6,32}})\b)?"
        r"(?P<separator>[\s\]:=,-]*)(?P<reason>.*)",
        text,
    )
    if not match or not (match["rule"] or match["id"]):
        return None
    target, reason = normalize_rule_id(match["rule"] or ""), match["reason"]
    if hex_word := (match["id"] or "").lower():
        finding_id = hex_word[:FINDING_ID_LENGTH]
        # After a rule, a word such as "facade" or "123456" can also be the start of the reason.
        is_finding_id = (
            finding_id in finding_ids
            or "]" in match["separator"]
            or _UNAMBIGUOUS_ID_PATTERN.fullmatch(hex_word)
        )
        if not target or (is_finding_id and target != RISK_ID):
            target = finding_id
        else:
            reason = text[match.start("id") :]
    return _Acknowledgement(target, reason) if re.search(r"\w", reason) else None
