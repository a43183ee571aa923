"""The result of `affected`. The field names are the keys of its JSON output."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from dormant.analysis.explain.past_bugs import CommitInfo

Status = Literal["affected", "uncertain", "fixed", "not affected"]
OTHER_PACKAGE_EVIDENCE = "is a release of another package"


@dataclass(frozen=True)
class RefStatus:
    """Whether one release or branch has a bug."""

    name: str  # The name of the tag or branch.
    commit: str  # The id of the commit that it points to.
    date: datetime  # The date of that commit.
    status: Status
    evidence: str  # A phrase that justifies `status`, such as "has the fix 82ee738bbc".


@dataclass(frozen=True)
class BugImpact:
    """One bug, with its status in each branch and release."""

    fix: CommitInfo
    confidence: float  # The probability that `fix` is a bug fix.
    issues: tuple[str, ...]  # The issues that the fix is linked to.
    files: tuple[str, ...]  # The paths of the files that the fix corrects.
    origins: tuple[CommitInfo, ...]  # The commits that introduced the bug.
    branches: tuple[RefStatus, ...]
    releases: tuple[RefStatus, ...] = ()  # Sorted by version. A list of missing fixes has none.
    reverted_by: CommitInfo | None = None  # The commit that reverted the fix on the main line.


@dataclass(frozen=True)
class Affected:
    """The bugs that `affected` found, with a summary for the user in `headline`."""

    headline: str
    bugs: tuple[BugImpact, ...]
    notes: tuple[str, ...]
