"""Find the commits that wrote those removed lines which are older than the window."""

from collections.abc import Mapping

from msgspec import Struct

from dormant.history.history import History
from dormant.history.line_tracing import FileTrace, trace_lines
from dormant.history.revisions import FileRevision
from dormant.history.untruncated import load_older_values
from dormant.labels.file_fixes import CodeChange, load_code_changes


class OlderOrigin(Struct, frozen=True):
    """A commit that wrote some of the requested lines of a file, and changed that file's code."""

    commit_id: str
    line_indexes: list[int]  # In the file at the base.
    path: str  # The file's path after the commit.
    code_change: CodeChange
    parent_path: str  # The path and the blob of the file before the commit.
    parent_blob: str


class OlderOrigins(Struct, frozen=True):
    """The result for one file."""

    origins: list[OlderOrigin]
    has_missing_history: bool  # Whether a line is also older than a shallow clone's boundary.


def load_older_origins(
    history: History, base_id: str, lines_by_revision: Mapping[FileRevision, list[int]]
) -> dict[FileRevision, OlderOrigins]:
    """Return the origins of the given lines of files in the commit `base_id`, using the cache."""

    def find_origins(revisions: list[FileRevision]) -> list[OlderOrigins]:
        uncached_lines = {revision: lines_by_revision[revision] for revision in revisions}
        traces = trace_lines(history, base_id, uncached_lines)
        return [_describe_origins(history, traces[revision]) for revision in revisions]

    keys = {
        revision: (revision.commit.id, revision.path, line_indexes)
        for revision, line_indexes in lines_by_revision.items()
    }
    return load_older_values(history, "older-origins", OlderOrigins, keys, find_origins)


def _describe_origins(history: History, trace: FileTrace) -> OlderOrigins:
    """Return the result for one file. A commit that only wrote a line in another is omitted."""
    lines_by_commit_id = trace.lines_by_commit_id
    revisions = [
        revision
        for revision in filter(None, map(trace.revisions_by_commit_id.get, lines_by_commit_id))
        if len(revision.commit.parents) == 1
    ]
    origins = [
        OlderOrigin(
            commit_id=revision.commit.id,
            line_indexes=sorted(lines_by_commit_id[revision.commit.id]),
            path=revision.path,
            code_change=code_change,
            parent_path=revision.parents[0].path,
            parent_blob=revision.parents[0].blob or "",
        )
        for revision, code_change in load_code_changes(history, revisions).items()
    ]
    has_missing_history = not history.objects.shallow_ids.isdisjoint(lines_by_commit_id)
    return OlderOrigins(origins, has_missing_history)
