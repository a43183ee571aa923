"""The results of `review`. Their field names are the keys of the JSON output.

Line numbers count from 1, and refer to the files after the change unless a comment says otherwise.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

FileStatus = Literal["added", "modified", "renamed", "deleted"]

FINDING_ID_LENGTH = 6  # hexadecimal digits

# From this risk, a review that has a finding lists the passages to read first.
READ_FIRST_RISK_THRESHOLD = 0.3
# From this risk, a review lists them even without a finding. It still does not set `speaks_up`.
HIGH_RISK_THRESHOLD = 0.5


@dataclass(frozen=True)
class ChangedUnit:
    """A function, task or resource that exists at the base and that the change edits."""

    name: str
    kind: str
    risk: float  # the part of the file's risk that falls on this unit
    reasons: tuple[str, ...]
    line: int | None  # the changed line nearest to the unit's first edit


@dataclass(frozen=True)
class FixedLines:
    """Lines that an earlier fix wrote, and that the change rewrites or removes."""

    commit: str  # the id of the fix
    date: str  # in UTC, such as 2024-12-31
    subject: str
    base_lines: tuple[int, ...]  # the line numbers at the base
    line: int | None  # the changed line nearest to the first of them


@dataclass(frozen=True)
class CoChangedFile:
    """A file that usually changes together with a changed file, but does not in this change."""

    path: str
    together: int  # the number of those commits that also changed `path`
    changes: int  # the number of recent commits to the changed file that were examined

    @property
    def chance(self) -> float:
        """The probability that a commit to the changed file also changes `path`.

        It is estimated by Laplace's rule of succession, so that two of two is weak evidence.
        """
        return (self.together + 1) / (self.changes + 2)


@dataclass(frozen=True)
class ChangedFile:
    """A source file in the change, with the risk that it had at the base."""

    path: str
    old_path: str | None  # None unless the file is renamed
    status: FileStatus
    risk: float | None  # None for a new file
    flagged: bool  # whether `scan` flags the file at the base
    reasons: tuple[str, ...]
    added: int  # the number of lines
    deleted: int
    changes_code: bool  # False if it is deleted, or only its name, comments or formatting change
    units: tuple[ChangedUnit, ...] = ()  # by descending risk per line
    fixed_lines: tuple[FixedLines, ...] = ()  # the newest fix first
    missing_partners: tuple[CoChangedFile, ...] = ()


@dataclass(frozen=True)
class FileLineRange:
    """A range of lines in one file, which includes both `start` and `end`."""

    path: str
    start: int
    end: int

    @property
    def place(self) -> str:
        """The location as text, such as "cart.py:7" or "cart.py:7-9"."""
        line_range = f"{self.start}-{self.end}" if self.end > self.start else self.start
        return f"{self.path}:{line_range}"


@dataclass(frozen=True)
class CodeClone(FileLineRange):
    """An unchanged duplicate of code that the change edits."""

    old: tuple[str, ...]  # its current lines of code
    new: tuple[str, ...]  # those lines with the same edit applied


@dataclass(frozen=True)
class NewPassage(FileLineRange):
    """The lines that the change writes in one passage."""

    name: str  # the name of the enclosing unit, or "" if there is none


@dataclass(frozen=True)
class Finding:
    """One thing that a review rule asks the author of a change to check."""

    rule: str  # the id of the rule
    path: str
    line: int | None  # a changed line; None if the file only lost lines or changed only imports
    columns: int  # the length of that line in characters
    message: str
    fingerprint: str  # a hash that stays the same when line numbers and risks change
    id: str  # the start of `fingerprint`, by which an author acknowledges the finding
    copies: tuple[CodeClone, ...] = ()
    minor: bool = False  # A minor finding is listed only on request, and never fails a gate.
    acknowledged: str | None = None  # the reason that the author gave
    incomplete: bool = False  # whether it reports that a gated rule could not check some files

    @property
    def is_open(self) -> bool:
        """Whether the finding requires action, because it is neither minor nor acknowledged."""
        return not (self.minor or self.acknowledged)


@dataclass(frozen=True)
class Review:
    """The risk of a change, its findings, and the verdict of the gate."""

    base: str | None  # the id of the merge base; None before the first commit
    head: str | None  # None for uncommitted work
    headline: str  # a summary in one or two sentences
    speaks_up: bool = False  # whether the review is worth posting as a comment
    failed: bool = False  # whether the gate fails
    to_answer: tuple[str, ...] = ()  # the ids of the findings that fail the gate, and "risk"
    risk: float = 0.0  # the probability that a later fix is traced back to this change
    reasons: tuple[str, ...] = ()  # the factors that contribute most to `risk`
    findings: tuple[Finding, ...] = ()  # the open ones first, each group in the order of the rules
    read_first: tuple[NewPassage, ...] = ()
    files: tuple[ChangedFile, ...] = ()  # by descending risk
    skipped: dict[str, int] = field(default_factory=dict)  # the number of `unread` files by reason
    unread: dict[str, str] = field(default_factory=dict)  # by path, why a file was not reviewed
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CommitRisk:
    """The probability that a later fix is traced back to one commit."""

    commit: str
    date: datetime
    subject: str
    risk: float
    reasons: tuple[str, ...]  # empty if the commit changes no code


@dataclass(frozen=True)
class Ranking:
    """The commits of a range, excluding merges, ranked by risk."""

    base: str
    head: str
    headline: str
    changes: tuple[CommitRisk, ...]  # by descending risk
    notes: tuple[str, ...] = ()
