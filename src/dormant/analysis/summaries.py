"""The common interface of the summaries of plans and scans, for one repository or for several."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic, Self, TypeVar

from dormant.common.text import abbreviate_id, format_list

MAX_TITLE_REPOSITORIES = 5


class RepositorySummary:
    """The base class of the dataclasses that summarize one repository.

    Each subclass declares these fields itself, because their order is the order of its JSON keys.
    """

    repository: str
    commit: str
    date: datetime
    track_record: str
    notes: tuple[str, ...]

    def format_title(self) -> str:
        """Return the repository's name, with the id and the date of the analysed commit."""
        return f"{self.repository} at {abbreviate_id(self.commit)}, {self.date:%Y-%m-%d}"

    def list_footnotes(self) -> list[str]:
        """Return the paragraphs to print below a ranking: the track record and the notes."""
        return [self.track_record, *self.notes]

    def list_repository_summaries(self) -> list[Self]:
        """Return one summary for each analysed repository, which is only this one."""
        return [self]

    def map_messages(self, convert: Callable[[str], str]) -> Self:
        """Return a copy in which `convert` has been applied to each note."""
        return replace(self, notes=tuple(map(convert, self.notes)))  # type: ignore[type-var]


SummaryType = TypeVar("SummaryType", bound=RepositorySummary)


@dataclass(frozen=True)
class JointSummary(Generic[SummaryType]):
    """The summary of a ranking that combines several repositories."""

    headline: str
    repositories: tuple[SummaryType, ...]  # The summary of each repository that was analysed.
    failed: dict[str, str]  # The error message of each other repository, by its name.

    @property
    def notes(self) -> tuple[str, ...]:
        """Return no notes: each note belongs to the summary of one of the `repositories`."""
        return ()

    def format_title(self) -> str:
        """Return the names of the first few repositories."""
        names = [summary.repository for summary in self.repositories]
        return format_list(names, MAX_TITLE_REPOSITORIES)

    def list_footnotes(self) -> list[str]:
        """Return one paragraph for each repository, and one that names those that failed."""
        footnotes = [
            " ".join([f"{summary.format_title()}.", *summary.list_footnotes()])
            for summary in self.repositories
        ]
        if self.failed:
            footnotes.append(f"These repositories could not be analysed: {', '.join(self.failed)}.")
        return footnotes

    def list_repository_summaries(self) -> list[SummaryType]:
        """Return one summary for each analysed repository."""
        return list(self.repositories)

    def map_messages(self, convert: Callable[[str], str]) -> Self:
        """Return a copy in which `convert` has been applied to each note and error message."""
        return replace(
            self,
            repositories=tuple(summary.map_messages(convert) for summary in self.repositories),
            failed={name: convert(message) for name, message in self.failed.items()},
        )
