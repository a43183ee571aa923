"""The change under review, with everything that a review rule needs to check it."""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING

from msgspec import Struct, field

from dormant.analysis.review.change import Change
from dormant.analysis.review.changed_lines import ChangedLines
from dormant.analysis.review.classification import format_path_reasons
from dormant.analysis.review.result import FINDING_ID_LENGTH, CodeClone, Finding
from dormant.common.memoize import memoize
from dormant.common.text import format_list
from dormant.git.fetch_commands import format_unshallow_command
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.history.revisions import RevisionDraft
from dormant.history.shallow import is_history_missing
from dormant.metrics.changes.ancestors import AncestorHistory
from dormant.metrics.changes.features import ChangeFeatureInputs
from dormant.metrics.changes.written_code import load_written_code
from dormant.models.change_model import load_pretrained_change_model

if TYPE_CHECKING:
    from dormant.analysis.coverage.parsers import CoverageReport

FINGERPRINT_LENGTH = 32  # hexadecimal digits


class ReviewContext(Struct, frozen=True, eq=False, dict=True):
    """The input of every `ReviewRule`. Its methods cache their results for the other rules."""

    history: History  # It ends at the base of the change.
    change: Change
    ancestors: AncestorHistory  # the changes and fixes up to the base
    # These rules run exhaustively, without the limits that reduce noise on a large change.
    gated_rule_ids: frozenset[str] = frozenset()
    disabled_rule_ids: frozenset[str] = frozenset()  # Their findings are discarded.
    lists_minor_findings: bool = True  # If not, a rule may skip work that only they need.
    coverage_reports: Mapping[str, "CoverageReport"] = field(default_factory=dict)  # by path
    edited_report_paths: Sequence[str] = ()  # the tracked coverage reports that the change edits
    notes: list[str] = field(default_factory=list)  # Rules append remarks for `Review.notes`.

    @memoize
    def load_feature_inputs(self) -> ChangeFeatureInputs:
        """Return the data from which the change's risk is predicted."""
        written_code = load_written_code(self.history, self.change.drafts)
        return ChangeFeatureInputs.from_written_code(self.ancestors, written_code)

    @memoize
    def predict_risk(self) -> float:
        """Return the probability that a later fix is traced back to the change."""
        return load_pretrained_change_model().predict(self.load_feature_inputs())

    @memoize
    def read_changed_lines(self, draft: RevisionDraft) -> ChangedLines:
        """Return the lines of `draft` to which a finding can be attached."""
        [(_, [text])] = iter_jobs_with_texts(self.history.objects, {draft: [draft.blob]})
        return ChangedLines(draft, text)

    def create_finding(
        self,
        rule_id: str,
        message: str,
        *,
        key: object,
        path: str,
        line: int | None = None,
        clones: tuple[CodeClone, ...] = (),
        is_minor: bool = False,
        is_incomplete: bool = False,
    ) -> Finding:
        """Return a finding for the file `path`, at a `line` from `read_changed_lines` if given.

        The `repr` of `key` distinguishes the finding from others of the same rule, and determines
        its id. It should not change when the author amends the change, so that acknowledgements
        remain valid.
        """
        fingerprint = sha256(ascii((rule_id, key)).encode()).hexdigest()[:FINGERPRINT_LENGTH]
        line_length = 0
        if line:
            draft = next(draft for draft in self.change.drafts if draft.path == path)
            line_length = self.read_changed_lines(draft).get_line_length(line)
        return Finding(
            rule=rule_id,
            path=path,
            line=line,
            columns=line_length,
            message=message,
            fingerprint=fingerprint,
            id=fingerprint[:FINDING_ID_LENGTH],
            copies=clones,
            minor=is_minor,
            incomplete=is_incomplete,
        )

    def report_incomplete(self, rule_id: str, reasons: Mapping[str, str]) -> list[Finding]:
        """Return one finding if the rule is gated and could not check the paths in `reasons`."""
        if not reasons or rule_id not in self.gated_rule_ids:
            return []
        message = (
            f"The gate's rule {rule_id} could not check {format_path_reasons(reasons)}."
            " Review that manually, and acknowledge this finding."
        )
        key = ("incomplete", sorted(reasons))
        return [
            self.create_finding(rule_id, message, key=key, path=min(reasons), is_incomplete=True)
        ]

    def report_missing_history(
        self, rule_id: str, paths: Collection[str], history: History | None = None
    ) -> list[Finding]:
        """Return one finding if the rule is gated and a shallow clone lacks history.

        `paths` are the changed files for which more history could give the rule a finding.
        `history` is the one that the rule reads, if that goes beyond the window.
        """
        history = history or self.history
        if not (paths and rule_id in self.gated_rule_ids and is_history_missing(history)):
            return []
        fetch_command = format_unshallow_command(history.objects.repository)
        sorted_paths = sorted(set(paths))
        message = (
            f"The gate's rule {rule_id} could not check {format_list(sorted_paths)}, because this"
            f" shallow clone lacks the earlier history. Run `{fetch_command}`."
        )
        key = ("missing history", sorted_paths)
        return [self.create_finding(rule_id, message, key=key, path=min(paths), is_incomplete=True)]
