"""The interface of a review rule."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from dormant.analysis.review.result import Finding
from dormant.common.text import truncate_text

if TYPE_CHECKING:
    from dormant.analysis.review.context import ReviewContext

MAX_QUOTE_CHARACTERS = 80


class RuleDescription(NamedTuple):
    """The documentation of a rule, which the SARIF output includes."""

    title: str
    explanation: str  # when the rule reports a finding
    remedy: str  # what the author should do about a finding
    is_warning: bool  # False gives annotations the lower severity of a note


class ReviewRule(Protocol):
    """A check of a change.

    A rule in the registry can be named in `fail_on`, `disable` and acknowledgements, and appears in
    every output format, with no further code. The rules run only if the change has a selected
    source file, deletes a test, or has an unreadable file under a gate.
    """

    @property
    def id(self) -> str:
        """The name that users store in settings and commit messages, such as "no-test"."""

    @property
    def description(self) -> RuleDescription:
        """The documentation of the rule."""

    def check_change(self, context: "ReviewContext") -> Iterable[Finding]:
        """Return the findings for `context.change`, the most useful first.

        A rule that cannot check some files passes them to `context.report_incomplete`, so that a
        gate does not pass unchecked code.
        """


def quote_text(text: str) -> str:
    """Return a name or a commit subject in quotation marks, truncated for a finding's message."""
    return f"“{truncate_text(text, MAX_QUOTE_CHARACTERS)}”"
