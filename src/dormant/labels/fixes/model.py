"""The fix model: a logistic regression on the words of a commit message and the size of its diff.

`python -m tools.train.fix_model` fits the coefficients, on commits that their own projects
labelled. The feature names in this module are the keys of the weight file.
"""

import re
from collections.abc import Container, Iterable, Mapping
from functools import cache, lru_cache
from math import exp, log1p, sqrt
from pathlib import Path
from typing import NamedTuple

import msgspec

from dormant.common.patterns import compile_lazily
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.labels.fixes.declarations import is_changelog_fragment
from dormant.labels.fixes.keywords import is_cue, is_strong_cue, remove_false_cues
from dormant.labels.fixes.messages import (
    BUG_TRAILER_PATTERN,
    CLOSING_REFERENCE_PATTERN,
    CommitMessage,
)

WEIGHTS_PATH = Path(__file__).with_name("model.json")
ISSUE_KEY_FEATURE = "issue key"
FIX_WITH_ISSUE_KEY_FEATURE = "#fix, with an issue key"
MAX_PROSE_LENGTH = 1500  # The number of characters of the body that the model reads.
MIN_CUE_LOG_ODDS = 0.15  # A word that contributes less does not count as a cue.
MAX_EVIDENCE_WORDS = 3
# A message with an issue key but fewer characters than this does not describe the issue.
MIN_ISSUE_TITLE_LENGTH = 20
CLAUSE_SEPARATOR_PATTERN = compile_lazily(
    r"[,;+&]|\. | and | also | (?:that|which) (?=broke|break|caus|prevent)"
)

_URL_PATTERN = compile_lazily(r"https?://\S+")
# The suffix of a class name such as "keyerror", which counts as a word of its own.
_EXCEPTION_SUFFIX_PATTERN = compile_lazily(r"e(?<=\w.)(?:xception|rror)\b")
# Only the group captures a word. The other alternatives consume identifiers, command-line options,
# and the adjective in "a fixed size".
_WORD_PATTERN = compile_lazily(
    r"\w*_\w*|--\w+|\b(?:an?|use|with|of) fixed\b|([^\W\d_]{3,}(?:'t)?|\bno\b|#(?=\d))"
)
# Trailers, and the commit types that the body of a squash repeats.
_NON_PROSE_PATTERN = compile_lazily(
    r"^[ \t]*(?:(?:[\w-]+-(?:by|id|to|url)|reviewers?|author|cc|review):.*|\(cherry picked.*"
    r"|[*-]? ?[a-z]+(?:\([^)\n]*\))?!?:)",
    re.MULTILINE,
)
_FIX_BRANCH_PATTERN = compile_lazily(r"(?<![a-z])(?:(?:bug|hot)?fix(?:e[sd])?|bug)(?![a-z])")
_CHANGELOG_PATH_PATTERN = compile_lazily("change|news|release", re.IGNORECASE)
# The training projects mostly write in the imperative, so other inflections are mapped to it.
_BASE_FORMS = {
    verb.removesuffix("e") + ending: verb
    for verb in ("fix", "correct", "prevent", "avoid", "ensure", "resolve", "crash", "add")
    for ending in ("s", "es", "ed", "ing")
}
_BASE_FORMS |= {"bugfix": "fix", "hotfix": "fix", "quickfix": "fix", "broke": "broken"}


class MessageScore(NamedTuple):
    """The model's assessment of a commit message, without the diff."""

    log_odds: float  # The contribution of the message, without the intercept.
    suggests_fix: bool  # If false, the commit is not a fix, whatever its diff is.
    evidence: str  # The quoted words that contribute most.


class FixModel(msgspec.Struct, frozen=True):
    """The fitted parameters of the model. `name=` gives a field's key in the weight file."""

    coefficients: dict[str, float] = msgspec.field(name="weights")  # By feature name.
    intercept: float = msgspec.field(name="bias")
    threshold: float  # The minimum confidence of a fix.
    # The log odds that the strongest words must contribute together to suggest a fix.
    min_evidence_log_odds: float = msgspec.field(name="least_words")
    repositories: list[str]  # The training repositories.

    def score_message(self, message: CommitMessage) -> MessageScore:
        """Return the log odds that `message` contributes, and whether it suggests a fix."""
        coefficients = self.coefficients
        log_odds = coefficients[ISSUE_KEY_FEATURE] * message.has_issue_key
        log_odds_by_word: dict[str, float] = {}
        features = extract_message_features(message)
        for name, value in features.items():
            if name in coefficients:
                contribution = coefficients[name] * value
                log_odds += contribution
                word = name[1:]  # The first character is the position marker.
                log_odds_by_word[word] = log_odds_by_word.get(word, 0) + contribution
        evidence = [f'"{word}"' for word in self._select_evidence(log_odds_by_word, features)]
        # The title of a bug report often describes the symptom without any cue word.
        if (
            not evidence
            and message.has_issue_key
            and len(message.subject + message.body) >= MIN_ISSUE_TITLE_LENGTH
        ):
            evidence = ["an issue's title"]
        return MessageScore(log_odds, bool(evidence), ", ".join(evidence))

    def predict_confidence(
        self, message_log_odds: float, diff_features: Mapping[str, float]
    ) -> float:
        """Return the probability of a fix, from `MessageScore.log_odds` and the diff."""
        diff_log_odds = sum(self.coefficients[name] * diff_features[name] for name in diff_features)
        log_odds = self.intercept + message_log_odds + diff_log_odds
        return 1 / (1 + exp(min(-log_odds, 500)))  # The cap prevents an overflow.

    def _select_evidence(
        self, log_odds_by_word: Mapping[str, float], feature_names: Container[str]
    ) -> list[str]:
        """Return the words that suggest a fix, strongest first, or an empty list if none do."""
        words = [word for word, value in log_odds_by_word.items() if value >= MIN_CUE_LOG_ODDS]
        words.sort(key=log_odds_by_word.__getitem__, reverse=True)
        strongest_words = [
            word
            for word in words[:MAX_EVIDENCE_WORDS]
            if log_odds_by_word[word] >= self.min_evidence_log_odds / 2
        ]
        if sum(map(log_odds_by_word.__getitem__, strongest_words)) >= self.min_evidence_log_odds:
            return strongest_words if any(map(is_cue, words)) else []
        subject_cues = [
            word for word in words if f"={word}" in feature_names and is_strong_cue(word)
        ]
        return subject_cues[:MAX_EVIDENCE_WORDS]


@cache
def load_pretrained_fix_model() -> FixModel:
    """Return the model in `WEIGHTS_PATH`, which is read once for each process."""
    return msgspec.json.decode(WEIGHTS_PATH.read_bytes(), type=FixModel)


def extract_features(
    message: CommitMessage, diff_features: Mapping[str, float]
) -> dict[str, float]:
    """Return all features of one commit, as a row of training data."""
    message_features = extract_message_features(message)
    return {**message_features, **diff_features, ISSUE_KEY_FEATURE: message.has_issue_key}


def extract_message_features(message: CommitMessage) -> dict[str, float]:
    """Return the word features of `message`. The first character of each name is a marker.

    "^" marks the first word of a clause, "=" a word of the subject, "." a word of the body, and
    "#" a reference to an issue.
    """
    features = {}
    subject = remove_false_cues(CLOSING_REFERENCE_PATTERN.sub("", message.subject))
    if _FIX_BRANCH_PATTERN.search(message.branch):
        subject += " fix"
    for clause in CLAUSE_SEPARATOR_PATTERN.split(subject):
        if words := _extract_words(clause):
            features[f"^{words[0]}"] = 1.0
            features |= dict.fromkeys([f"={word}" for word in words], 1.0)
    # "fix" is less informative beside an issue key, because most such issues are bugs.
    if message.has_issue_key and "=fix" in features:
        features[FIX_WITH_ISSUE_KEY_FEATURE] = 1.0
    for reference in CLOSING_REFERENCE_PATTERN.finditer(f"{message.subject}\n{message.body}"):
        # "Closes" is used for any kind of issue. It implies a fix only if it is the whole subject.
        implies_fix = reference["verb"].startswith("fix") or not subject.strip()
        features["#fixes #" if implies_fix else "#closes #"] = 1.0
    if message.body:
        prose = CLOSING_REFERENCE_PATTERN.sub("", BUG_TRAILER_PATTERN.sub("", message.body))
        prose = _NON_PROSE_PATTERN.sub("", prose)
        words = tuple(dict.fromkeys(_extract_words(prose[:MAX_PROSE_LENGTH].rstrip())))
        # The values are scaled, so that a long body does not outweigh the subject.
        features |= dict.fromkeys([f".{word}" for word in words], sqrt(8 / max(len(words), 10)))
    return features


def compute_diff_features(history: History, commits: Iterable[Commit]) -> dict[str, float]:
    """Return the features of the combined diff of `commits`. Each count is log(1 + count).

    The line counts cover selected files, and exclude formatting changes.
    """
    removed_line_count = added_line_count = rewrite_count = file_count = 0
    new_file_line_count = deleted_file_line_count = 0
    exclusion_reasons: list[str] = []  # One for each changed file that is not selected.
    for commit in commits:
        for revision in history.load_edited_revisions()[commit.index]:
            edit, path = revision.edit, revision.path
            if not edit or history.get_exclusion_reason(path) or is_changelog_fragment(path):
                continue
            new_file_line_count += 0 if revision.parents else edit.added_count
            deleted_file_line_count += 0 if revision.blob else edit.deleted_count
            rewrites = edit.rewrites
            file_count += bool(rewrites)
            rewrite_count += len(rewrites)
            for rewrite in rewrites:
                removed_line_count += len(rewrite.removed_lines)
                added_line_count += len(rewrite.added_lines)
        for change in history.load_path_changes([commit])[0]:
            reason = history.get_exclusion_reason(change.path)
            if reason and not _CHANGELOG_PATH_PATTERN.search(change.path):
                exclusion_reasons.append(reason)
    test_file_count = exclusion_reasons.count("tests")
    doc_file_count = exclusion_reasons.count("docs")
    counts = {
        "lines removed": removed_line_count,
        "lines added": added_line_count,
        "growth": max(added_line_count - removed_line_count, 0),
        "shrinkage": max(removed_line_count - added_line_count, 0),
        "places": rewrite_count,
        "files": file_count,
        "lines in new files": new_file_line_count,
        "lines in deleted files": deleted_file_line_count,
        "other files": len(exclusion_reasons) - test_file_count - doc_file_count,
    }
    flags = {
        "adds nothing": not added_line_count,
        "changes tests": test_file_count > 0,
        "changes docs": doc_file_count > 0,
    }
    return {name: log1p(count) for name, count in counts.items()} | flags


@lru_cache(maxsize=512)  # Merges and backports repeat the text of recent commits.
def _extract_words(text: str) -> tuple[str, ...]:
    """Return the words of the lower-case `text` in their base forms, ignoring URLs."""
    text = _URL_PATTERN.sub(" ", text.replace("\u2019", "'"))
    words = _WORD_PATTERN.findall(
        _EXCEPTION_SUFFIX_PATTERN.sub(lambda suffix: f" {suffix[0]}", text)
    )
    return tuple([_BASE_FORMS.get(word, word) for word in words if word])
