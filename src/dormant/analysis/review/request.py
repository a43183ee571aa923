"""The options of `review`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dormant.analysis.review.acknowledgements import parse_ack_option
from dormant.analysis.review.gate import Gate
from dormant.analysis.review.rules.not_run import NotRunRule
from dormant.common.errors import DormantError
from dormant.config.options import RepositoryOptions


@dataclass(frozen=True, kw_only=True)
class ReviewRequest:
    """The change to review, and how. Contradictory options raise `DormantError`."""

    revisions: str | None = None  # a range such as "main..HEAD"; None for the uncommitted work
    staged: bool = False  # whether to review only the staged part of the uncommitted work
    each: bool = False  # whether the request is for `run_commit_ranking` instead of `run_review`
    gate: Gate = field(default_factory=Gate)
    acknowledgements: Sequence[str] = ()  # such as "no-test: only logging"
    coverage_paths: Sequence[str] = ()
    include_minor: bool = False  # whether to list the minor findings
    include_details: bool = True  # whether to compute `files`, and `read_first` at a low risk
    options: RepositoryOptions = field(default_factory=RepositoryOptions)

    def __post_init__(self) -> None:
        if self.staged and self.revisions is not None:
            raise DormantError(
                f"`staged=` reviews uncommitted work, so it cannot be combined with the range"
                f" '{self.revisions}'. Omit one of them."
            )
        if self.options.get("rev"):
            raise DormantError("A review takes no rev. Pass a range instead, such as v1.0..v1.1.")
        if self.each and (self.gate.is_active or self.acknowledgements or self.coverage_paths):
            raise DormantError(
                "`each=` only ranks commits. Omit it to use a gate, acknowledgements or coverage."
            )
        if NotRunRule.id in self.gate.explicit_rule_ids and not self.coverage_paths:
            raise DormantError(
                f"The rule {NotRunRule.id} requires a coverage report. Pass one with `coverage=`."
            )
        parse_ack_option(self.acknowledgements)
