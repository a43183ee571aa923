"""The input and output types that all steps of SZZ share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

from dormant.common.dates import Timestamp
from dormant.git.objects import RawCommit
from dormant.history.graph import Commit
from dormant.labels.file_fixes import FileFix


class FixLike(Protocol):
    """The attributes of a fix that SZZ reads. A commit outside the history is a `RawCommit`."""

    @property
    def commit(self) -> Commit | RawCommit:
        """Return the commit that made the fix."""

    @property
    def evidence_commit(self) -> Commit | RawCommit:
        """Return the commit that marks the fix as one, which can be its merge."""

    @property
    def uncorrected_file_fixes(self) -> Sequence[FileFix]:
        """Return the changes to trace, including those that wrong-file corrections exclude."""

    @property
    def reported_at(self) -> Timestamp | None:
        """Return the date on which the bug was reported, if that is known."""


@dataclass(frozen=True)
class Origin:
    """A commit that introduced a bug. One outside a path-limited history is a `RawCommit`."""

    commit: Commit | RawCommit  # The commit that wrote the faulty code.
    arrival_commit: Commit | RawCommit  # `commit`, or the one that moved the code to this file.
    evidence: str
    # True if a correction rejects `commit` and no candidate replaces it. The origin is then
    # unknown, and `arrival_commit` only dates the code that the fix changed.
    is_rejected: bool = False


class SzzResult(Struct, frozen=True):
    """The origins of one fix."""

    origins: list[Origin]  # Those of the fix as a whole.
    origins_by_file_fix: dict[FileFix, list[Origin]]
    blamed_commits: set[Commit]  # All commits that wrote a removed or adjacent line.
