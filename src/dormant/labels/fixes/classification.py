"""Classify a commit message as a fix or as other work, by a declaration or else by the model."""

import re
from dataclasses import replace
from typing import NamedTuple

from dormant.labels.fixes.declarations import (
    CHORE_REASON,
    Declaration,
    find_trailer_declaration,
    find_type_declaration,
)
from dormant.labels.fixes.keywords import is_chore, is_requested_by_tool, is_restructuring
from dormant.labels.fixes.messages import (
    CLOSING_REFERENCE_PATTERN,
    PAPER_KEYWORD_PATTERN,
    CommitMessage,
)
from dormant.labels.fixes.model import CLAUSE_SEPARATOR_PATTERN, FixModel

# A message that cites a linter must reach these log odds, without "fix", to count as a fix.
TOOL_REQUEST_LOG_ODDS_THRESHOLD = 1.0
# A clause with lower log odds than this describes work other than the fix.
OTHER_WORK_LOG_ODDS_THRESHOLD = -0.5
# A chore overrides the type "fix:" only in a subject of at most this many words.
MAX_TYPED_CHORE_WORDS = 3

_FIX_WORD_PATTERN = re.compile(r"\b(?:(?:bug|hot)?fix|bug|crash|leak|race\b|deadlock|regression)")


class FixClassification(NamedTuple):
    """The classification of a commit by its message alone."""

    is_fix: bool
    reason: str  # The evidence of a fix, or the reason why the commit is not one.
    resembles_fix: bool = True  # Whether a rejection is reported by `dormant fixes --rejected`.
    # The model's log odds for the message, or None if the diff cannot change the result.
    log_odds: float | None = None
    fix_clause: str = ""  # The part of the subject about the fix, if it also names other work.


_CHORE_CLASSIFICATION = FixClassification(False, CHORE_REASON)


def classify_message(message: CommitMessage, model: FixModel) -> FixClassification | None:
    """Return the classification of `message`, or None if it has no declaration and no cue."""
    declaration = find_trailer_declaration(message) or find_type_declaration(message)
    if message.revert_count % 2:
        if (declaration and declaration.reason == CHORE_REASON) or is_chore(message.subject):
            return _CHORE_CLASSIFICATION
        return FixClassification(True, "revert")
    if message.revert_count:
        # The revert of a revert reapplies the original commit. Only its subject describes that.
        message, declaration = replace(message, body=""), find_type_declaration(message)

    score = model.score_message(message)
    if declaration and not declaration.is_fix:
        return FixClassification(False, declaration.reason, resembles_fix=score.suggests_fix)
    if not (declaration or score.suggests_fix):
        return None
    if not declaration and is_restructuring(message.subject) and not _has_fix_word(message):
        return _CHORE_CLASSIFICATION

    all_clauses = [clause.strip() for clause in CLAUSE_SEPARATOR_PATTERN.split(message.subject)]
    clauses = [clause for clause in all_clauses if not is_chore(clause)]
    if len(clauses) < len(all_clauses) and _can_chore_override(declaration, message):
        # One fix among the chores is sufficient, as in "Fix the login timeout and a typo".
        score = model.score_message(
            replace(message, subject=", ".join(clauses), body="", branch="", has_issue_key=False)
        )
        if not any(map(_is_descriptive, clauses)) or not (score.suggests_fix or declaration):
            return _CHORE_CLASSIFICATION

    fix_clause = _find_fix_clause(clauses, model)
    if declaration:
        return FixClassification(True, declaration.reason, fix_clause=fix_clause)
    if fix_clause:  # The other work in the subject must not lower the score of the fix.
        score = max(score, model.score_message(CommitMessage(fix_clause, "")))
    if _is_tool_requested_chore(message, model):
        return _CHORE_CLASSIFICATION
    return FixClassification(
        True, f"message: {score.evidence}", log_odds=score.log_odds, fix_clause=fix_clause
    )


def classify_by_paper_keywords(text: str) -> FixClassification | None:
    """Return a fix if the raw message `text` starts with a keyword of Dalla Palma et al."""
    match = PAPER_KEYWORD_PATTERN.match(text)
    return match and FixClassification(True, f'message: "{match[0].lower()}"')


def _has_fix_word(message: CommitMessage) -> bool:
    """Return whether `message` explicitly names a fix, a bug or a tracker's issue."""
    text = f"{message.subject}\n{message.body}"
    return message.has_issue_key or bool(_FIX_WORD_PATTERN.search(text))


def _can_chore_override(declaration: Declaration | None, message: CommitMessage) -> bool:
    """Return whether a chore in the subject can reject the fix that `declaration` states.

    A trailer is never overridden, and a type only if the chore is all that the subject names.
    """
    if not declaration:
        return True
    is_short = len(message.subject.split()) <= MAX_TYPED_CHORE_WORDS
    return is_short and not find_trailer_declaration(message)


def _is_descriptive(clause: str) -> bool:
    """Return whether `clause` has at least two words, apart from a leading "fix"."""
    min_word_count = 3 if clause.startswith("fix") else 2
    return len(clause.split()) >= min_word_count


def _is_tool_requested_chore(message: CommitMessage, model: FixModel) -> bool:
    """Return whether the body cites a linter, and only the word "fix" clearly suggests a bug."""
    if not is_requested_by_tool(message.body):
        return False
    score = model.score_message(CommitMessage(message.subject.replace("fix", ""), message.body))
    return score.log_odds < TOOL_REQUEST_LOG_ODDS_THRESHOLD


def _find_fix_clause(clauses: list[str], model: FixModel) -> str:
    """Return the `clauses` that suggest a fix, joined, or "" if none of them names other work."""
    clauses = [clause for clause in clauses if not CLOSING_REFERENCE_PATTERN.fullmatch(clause)]
    if len(clauses) < 2:
        return ""
    scores = {clause: model.score_message(CommitMessage(clause, "")) for clause in clauses}
    has_other_work = any(
        not score.suggests_fix and score.log_odds < OTHER_WORK_LOG_ODDS_THRESHOLD
        for score in scores.values()
    )
    if not has_other_work:
        return ""
    return " ".join(clause for clause, score in scores.items() if score.suggests_fix)
