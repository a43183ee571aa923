"""An issue of any type and state, and the rules that decide whether it is a fixed bug."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unicodedata import normalize

from dormant.common.csv_files import normalize_name
from dormant.trackers.bug import Bug

# Dormant assigns these resolutions if the tracker has none.
COMPLETED = "Completed"
UNRESOLVED = "Unresolved"
REOPENED = "Open"  # This marks an issue that an incremental download must remove from the cache.

# The labels that Dalla Palma et al. counted as bug labels.
DALLA_PALMA_BUG_LABELS = (
    *("bug", "Bug", "bug :bug:", "Bug - Medium", "Bug - Low", "Bug - Critical", "ansible_bug"),
    *("Type: Bug", "Type: bug", "Type/Bug", "type: bug 🐛", "type:bug", "type: bug", "type/bug"),
    *("kind/bug", "kind/bugs", "bug/bugfix", "bugfix", "critical-bug", "01 type: bug"),
    *("bug_report", "minor-bug"),
)

# These patterns are matched against the result of `_normalize_label`, in which "isn't" is "isn t".
_BUG_WORD = re.compile(r"\b(bugs?|bugfix|defects?|regression(?! test))\b|🐛|🐞")
# A word that negates or weakens a bug label, as in "not a bug", "possible bug" or "bug bounty".
_NEGATING_WORD = re.compile(r"\b(not|non|no|isn t|maybe|possible|potential|bash|bounty|upstream)\b")
# A label that shows that no fix was made, such as "duplicate", "won't fix" or "cannot reproduce".
_DECLINED_LABEL = re.compile(
    r"\b(duplicate|invalid|won ?t ?fix|not a bug|not planned|by design|as (intended|designed)"
    r"|(can ?not|can t|cant|unable to|not) repro\w*)\b"
)

_VOCABULARY = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))


def _get_normalized_values(category: str) -> frozenset[str]:
    """Return the names in one category of vocabulary.toml, in the form of `normalize_name`."""
    return frozenset(map(normalize_name, _VOCABULARY["values"][category].split()))


BUG_TYPES = _get_normalized_values("bug_types")
NON_BUG_TYPES = _get_normalized_values("other_types")
CLOSED_STATUSES = _get_normalized_values("closed")
OPEN_STATUSES = _get_normalized_values("open")
FIXED_RESOLUTIONS = _get_normalized_values("fixed")
DECLINED_RESOLUTIONS = _get_normalized_values("declined")
EMPTY_RESOLUTIONS = _get_normalized_values("no_resolution")  # These mean that there is none yet.
# For each field, its column names in other languages, separated by white space.
LOCALIZED_COLUMN_NAMES: dict[str, str] = _VOCABULARY["columns"]


@dataclass(frozen=True)
class Issue:
    """An entry of a tracker, which is not necessarily a bug and not necessarily fixed."""

    bug: Bug  # The record to return if the issue is a fixed bug.
    resolution: str  # This is spelled as in the tracker.
    # Each is None if the source has no such field. A source with neither contains only bugs.
    types: tuple[str, ...] | None = None
    labels: tuple[str, ...] | None = None


@dataclass(frozen=True)
class BugRules:
    """The user's definition of a fixed bug. An empty list selects the default rule."""

    labels: Sequence[str] = ()  # The labels and issue types that mark an issue as a bug.
    resolutions: Sequence[str] = ()  # The resolutions that mark a bug as fixed.

    def is_bug(self, issue: Issue) -> bool:
        """Return whether `issue` is a bug. A bug type counts even if `labels` omits it."""
        if issue.types is None and issue.labels is None:
            return True
        types, labels = issue.types or (), issue.labels or ()
        if any(_is_bug_label(name) or normalize_name(name) in BUG_TYPES for name in types):
            return True
        if self.labels:
            return _has_common_label(self.labels, types + labels)
        return any(map(_is_bug_label, labels))

    def is_fixed(self, issue: Issue) -> bool:
        """Return whether `issue` has one of `resolutions`, or by default one such as Fixed."""
        if self.resolutions:
            return _has_common_label(self.resolutions, [issue.resolution])
        return normalize_name(issue.resolution) in FIXED_RESOLUTIONS


def infer_resolution(state_reason: str | None, labels: Sequence[str], bug: Bug) -> str:
    """Return the resolution of a closed issue in a tracker without a resolution field.

    On GitHub and GitLab, a label such as "wontfix" often serves as the resolution. It is ignored if
    a commit or a pull request closed the issue.
    """
    if state_reason and _normalize_label(state_reason) != _normalize_label(COMPLETED):
        return state_reason.replace("_", " ").capitalize()
    if bug.commits or bug.pull_requests:
        return COMPLETED
    declined_labels = (label for label in labels if _DECLINED_LABEL.search(_normalize_label(label)))
    return next(declined_labels, COMPLETED)


@cache
def _normalize_label(label: str) -> str:
    """Return the words of `label` in lower case, such as "type bug" for "Type::Bug"."""
    return " ".join(re.findall(r"[^\W_]+|[🐛🐞]", normalize("NFKC", label).casefold())) or label


@cache
def _is_bug_label(label: str) -> bool:
    words = _normalize_label(label)
    return bool(_BUG_WORD.search(words)) and not _NEGATING_WORD.search(words)


def _has_common_label(first_labels: Iterable[str], second_labels: Iterable[str]) -> bool:
    """Return whether the two lists share a label, ignoring case and punctuation."""
    first_words = set(map(_normalize_label, first_labels))
    return not first_words.isdisjoint(map(_normalize_label, second_labels))
