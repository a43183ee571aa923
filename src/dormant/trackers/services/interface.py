"""The interface that every live tracker implements.

To add a tracker, subclass `TrackerService` in a new module, recognize its URLs in `address.py`,
read its token in `credentials.py`, and construct it in `sources.py`.
"""

from abc import ABC, abstractmethod

from dormant.trackers.address import TrackerAddress
from dormant.trackers.issue import BugRules, Issue


class TrackerService(ABC):
    """Downloads the issues of the project at `address`."""

    def __init__(self, address: TrackerAddress, rules: BugRules) -> None:
        self.address = address
        # The caller applies the rules. A service uses them only to avoid unnecessary requests.
        self.rules = rules

    @abstractmethod
    def download_issues(self) -> list[Issue]:
        """Return the project's closed issues of every type. Open issues may be included.

        Raise a `DormantError` instead of returning an incomplete list.
        """
