"""Avoid repeating requests to a tracker, with two kinds of files in the cache directory.

A journal stores each response of a download in progress, so that an interrupted download can
resume. An issue cache stores the result of the last complete download, so that the next one
requests only the issues that have changed.
"""

import json
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from dormant.common.cache_directory import create_cache_subdirectory
from dormant.common.dates import SECONDS_PER_DAY, to_datetime
from dormant.common.errors import DormantError
from dormant.common.files import write_text
from dormant.common.source_hash import get_source_hash
from dormant.trackers.issue import Issue

log = logging.getLogger(__name__)

MAX_JOURNAL_AGE_SECONDS = 3 * SECONDS_PER_DAY
# Deleting an issue or renaming a label updates no issue, so only a full download detects it.
FULL_DOWNLOAD_INTERVAL_SECONDS = 7 * SECONDS_PER_DAY
# Incremental downloads overlap, to allow for clock skew, time zones and a delayed search index.
OVERLAP_SECONDS = 2 * SECONDS_PER_DAY


class NonResumableError(DormantError):
    """A failure that a stored response can have caused, such as an expired cursor."""


class ResponseJournal:
    """The responses of one download, stored as one JSON file each in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def get_or_fetch(self, request_key: object, fetch_response: Callable[[], Any]) -> Any:
        """Return the stored response for `request_key`, or else fetch it and store it as JSON."""
        path = self.directory / _hash_key(request_key)
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        response = fetch_response()
        write_text(path, json.dumps(response))
        return response


# Returns the issues in any state that were updated since a time. If the time is None, it returns
# at least all closed issues.
IssueFetcher = Callable[[ResponseJournal, datetime | None], list[Issue]]


class _IssueCache(msgspec.Struct):
    """The issues of one project. Each timestamp is the start of a download, in Unix seconds."""

    full_download_timestamp: float
    last_download_timestamp: float
    issues: list[Issue]


@contextmanager
def open_journal(*download_key: object) -> Iterator[ResponseJournal]:
    """Yield the journal of the download that `download_key` identifies.

    The journal is deleted when the block succeeds or raises a `NonResumableError`. After any other
    exception, it is retained for the next attempt.
    """
    directory = _get_download_path(download_key)
    with suppress(OSError):
        if time.time() - directory.stat().st_mtime > MAX_JOURNAL_AGE_SECONDS:
            shutil.rmtree(directory)
        else:
            log.info("Resuming an interrupted download.")
    try:
        with translate_malformed_responses():
            yield ResponseJournal(directory)
    except NonResumableError:
        shutil.rmtree(directory, ignore_errors=True)
        raise
    shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def translate_malformed_responses() -> Iterator[None]:
    """Convert the errors from reading JSON of an unexpected structure to `NonResumableError`."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise NonResumableError(
            "The server's response is not in the documented form "
            f"({type(error).__name__}: {error}). Check the tracker's URL."
        ) from error


def fetch_incrementally(fetch_issues: IssueFetcher, *project_key: object) -> list[Issue]:
    """Return the cached issues of the project `project_key`, updated by `fetch_issues`."""
    path = _get_download_path((project_key, get_source_hash())).with_suffix(".json")
    cache = _read_issue_cache(path)
    last_timestamp = cache.last_download_timestamp if cache else None
    updated_since = to_datetime(cache.last_download_timestamp - OVERLAP_SECONDS) if cache else None
    with open_journal(project_key, last_timestamp) as journal:
        # A resumed download uses the start time of its first attempt, as its responses do.
        start_timestamp = journal.get_or_fetch("now", time.time)
        updated_issues = fetch_issues(journal, updated_since)

    cached_issues = cache.issues if cache else []
    issues = list({issue.bug.key: issue for issue in cached_issues + updated_issues}.values())
    full_download_timestamp = cache.full_download_timestamp if cache else start_timestamp
    new_cache = _IssueCache(full_download_timestamp, start_timestamp, issues)
    write_text(path, msgspec.json.encode(new_cache).decode())
    return issues


def _read_issue_cache(path: Path) -> _IssueCache | None:
    """Return the cache at `path`, or None if it is unreadable or a full download is due."""
    try:
        cache = msgspec.json.decode(path.read_bytes(), type=_IssueCache)
    except (OSError, msgspec.DecodeError):
        return None
    age_seconds = time.time() - cache.full_download_timestamp
    return cache if 0 <= age_seconds < FULL_DOWNLOAD_INTERVAL_SECONDS else None


def _get_download_path(key: object) -> Path:
    return create_cache_subdirectory("downloads") / _hash_key(key)


def _hash_key(key: object) -> str:
    """Return a file name for `key`, whose `repr` must be the same in every process."""
    return sha256(repr(key).encode()).hexdigest()[:32]
