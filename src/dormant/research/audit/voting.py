"""Decide each item of an audit by the majority of its raters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.common.text import abbreviate_id
from dormant.research.audit.verdicts import ItemKey, Verdict, read_verdict_files


@dataclass(frozen=True)
class Decision:
    """The outcome of the vote on one item."""

    item: ItemKey
    verdicts: list[Verdict]  # One for each rater.
    is_correct: bool | None  # None for a tie, or if every rater is unsure.
    majority: list[Verdict]  # The verdicts that agree with `is_correct`; empty if that is None.
    wrong_files: list[str]  # The paths that more than half of `majority` marked.
    true_origin: str  # Named by more than half of those who named one; otherwise empty.
    has_conflicting_details: bool  # The majority differs on wrong files or on the true origin.

    @property
    def is_disputed(self) -> bool:
        """Whether the raters answered both yes and no, or differ on the details."""
        answers = {verdict.is_correct for verdict in self.verdicts}
        return answers >= {True, False} or self.has_conflicting_details


def read_decisions(verdict_files: Iterable[StrPath]) -> list[Decision]:
    """Return one decision for each item that `verdict_files` judge, in order of first appearance.

    Raise an error if the files contain no verdict, or if a rater's verdicts on an item conflict.
    """
    verdicts_by_item: dict[ItemKey, dict[str, Verdict]] = defaultdict(dict)
    for verdict in read_verdict_files(Path(path).expanduser() for path in verdict_files):
        first_verdict = verdicts_by_item[verdict.item].setdefault(verdict.rater, verdict)
        if first_verdict.answer != verdict.answer:
            raise DormantError(
                f"{verdict.rater} has two different verdicts on {abbreviate_id(verdict.item.fix)}."
                " Pass only the latest file of each rater, or give the raters different names.",
                code="bad-file",
            )
    if not verdicts_by_item:
        raise DormantError(
            "The files contain no verdict. Write yes, no or unsure in the column 'verdict', or"
            " save the verdicts from the audit page.",
            code="too-little-data",
        )
    return [
        _decide_item(list(rater_verdicts.values())) for rater_verdicts in verdicts_by_item.values()
    ]


def is_same_commit(first_id: str, second_id: str) -> bool:
    """Return whether one id abbreviates the other. An empty id matches nothing."""
    shorter_id, longer_id = sorted((first_id, second_id), key=len)
    return bool(shorter_id) and longer_id.startswith(shorter_id)


def _decide_item(verdicts: list[Verdict]) -> Decision:
    votes = Counter(verdict.is_correct for verdict in verdicts)
    is_correct = None if votes[True] == votes[False] else votes[True] > votes[False]
    majority = [
        verdict
        for verdict in verdicts
        if is_correct is not None and verdict.is_correct is is_correct
    ]
    file_votes = Counter(path for verdict in majority for path in verdict.wrong_files)
    origin_votes = _count_origin_votes(majority)
    # A rater who names no true origin abstains, whereas an unmarked file is a vote for its label.
    true_origins = _select_majority(origin_votes, origin_votes.total())
    return Decision(
        item=verdicts[0].item,
        verdicts=verdicts,
        is_correct=is_correct,
        majority=majority,
        wrong_files=_select_majority(file_votes, len(majority)),
        true_origin=true_origins[0] if true_origins else "",
        has_conflicting_details=(
            len(origin_votes) > 1 or any(count < len(majority) for count in file_votes.values())
        ),
    )


def _count_origin_votes(verdicts: Sequence[Verdict]) -> Counter[str]:
    """Count the votes for each true origin, under the longest spelling of its id."""
    commit_ids = sorted(filter(None, (verdict.true_origin for verdict in verdicts)))
    return Counter(
        max((other_id for other_id in commit_ids if other_id.startswith(commit_id)), key=len)
        for commit_id in commit_ids
    )


def _select_majority(votes: Counter[str], voter_count: int) -> list[str]:
    """Return the choices that have the votes of more than half of the voters."""
    return [choice for choice, count in votes.items() if 2 * count > voter_count]
