"""The list of review rules: the only source of rule ids for options, gates and output formats."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dormant.analysis.review.result import Finding
from dormant.analysis.review.rules.deleted_test import DeletedTestRule
from dormant.analysis.review.rules.fixed_lines import FixedLinesRule
from dormant.analysis.review.rules.missed_copy import MissedCopyRule
from dormant.analysis.review.rules.missing_partner import MissingPartnerRule
from dormant.analysis.review.rules.no_test import NoTestRule
from dormant.analysis.review.rules.not_run import NotRunRule
from dormant.analysis.review.rules.protocol import ReviewRule
from dormant.common.errors import create_unknown_name_error

if TYPE_CHECKING:
    from dormant.analysis.review.context import ReviewContext

_BUILTIN_RULES: tuple[ReviewRule, ...] = (
    MissedCopyRule(),
    FixedLinesRule(),
    DeletedTestRule(),
    NotRunRule(),
    NoTestRule(),
    MissingPartnerRule(),
)
# A review lists its findings in this order, so the most useful rule comes first.
RULES_BY_ID: dict[str, ReviewRule] = {rule.id: rule for rule in _BUILTIN_RULES}


def run_rules(context: "ReviewContext") -> list[Finding]:
    """Return the findings of all rules in the registry's order, including minor findings."""
    return [finding for rule in RULES_BY_ID.values() for finding in rule.check_change(context)]


def normalize_rule_id(name: str) -> str:
    """Return the canonical spelling of a rule id, such as "no-test" for " No_Test"."""
    return name.strip().lower().replace("_", "-")


def parse_rule_ids(values: Iterable[str], *other_choices: str) -> list[str]:
    """Return the rule ids in `values`, each of which can contain several separated by commas.

    An unknown id raises `DormantError`, whose hint can also suggest one of `other_choices`.
    """
    rule_ids = [normalize_rule_id(name) for value in values for name in value.split(",")]
    for rule_id in rule_ids:
        if rule_id not in RULES_BY_ID:
            raise create_unknown_name_error("rule", rule_id, [*RULES_BY_ID, *other_choices])
    return rule_ids
