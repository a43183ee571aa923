"""Pair the files that a change deletes with the files that it adds."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from dormant.git.objects import ObjectStore, PathChange
from dormant.git.revision_ranges import write_temporary_commit
from dormant.history.contents import iter_blob_texts
from dormant.history.history import History
from dormant.history.moved_lines import MIN_DISTINCTIVE_LINE_LENGTH
from dormant.history.path_changes import MAX_FILE_BYTES, read_renames

MAX_FILES_PER_LINE = 8  # A line that more deleted files share does not identify any of them.


def find_renames(history: History, changes: Sequence[PathChange]) -> dict[str, str]:
    """Return the old path of each renamed file, by its new path.

    git misses a rename if the file is also padded, re-encoded or too large, so deleted source
    files are searched for a second time.
    """
    unpaired_changes = [change for change in changes if not (change.old_blob and change.new_blob)]
    added_blobs = {path: blob for path, _, blob in unpaired_changes if blob}
    deleted_blobs = {path: blob for path, blob, _ in unpaired_changes if blob}
    if not (added_blobs and deleted_blobs):
        return {}
    commit_id = write_temporary_commit(history.objects, unpaired_changes)
    changes_by_commit = {commit_id: unpaired_changes}
    old_paths = read_renames(history.objects, history.cache, changes_by_commit)[commit_id]
    added_blobs = {path: blob for path, blob in added_blobs.items() if path not in old_paths}
    unpaired_paths = sorted(deleted_blobs.keys() - old_paths.values())
    deleted_blobs = {
        path: deleted_blobs[path]
        for path in unpaired_paths
        if not history.get_exclusion_reason(path)
    }
    if not (added_blobs and deleted_blobs):
        return old_paths
    return old_paths | _pair_by_content(history.objects, deleted_blobs, added_blobs)


def get_stem(path: str) -> str:
    """Return the file name up to its first dot."""
    return PurePosixPath(path).name.partition(".")[0]


def normalize_source(text: bytes) -> bytes:
    """Return `text` without NUL bytes, and with LF line endings if it has mostly CR ones."""
    text = text.replace(b"\0", b"")
    if text.count(b"\r") > 2 * text.count(b"\n"):
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text


def _pair_by_content(
    objects: ObjectStore, deleted_blobs: Mapping[str, str], added_blobs: Mapping[str, str]
) -> dict[str, str]:
    """Pair each deleted file with the added one that has over half of its distinctive lines.

    An added file that is too large to read is paired by its name. The two arguments map paths to
    blob ids. The result maps each new path to its old path.
    """
    line_counts: dict[str, int] = {}
    old_blobs_by_line = defaultdict(list)
    for blob, text in iter_blob_texts(objects, objects.read_sizes(set(deleted_blobs.values()))):
        lines = _get_distinctive_lines(text)
        line_counts[blob] = len(lines)
        for line in lines:
            old_blobs_by_line[line].append(blob)

    sizes = objects.read_sizes(set(added_blobs.values()))
    overlaps: dict[str, Counter[str]] = {}
    for blob, text in iter_blob_texts(objects, sizes):
        matches = (old_blobs_by_line.get(line, ()) for line in _get_distinctive_lines(text))
        overlaps[blob] = Counter(
            old_blob for blobs in matches if len(blobs) <= MAX_FILES_PER_LINE for old_blob in blobs
        )

    paths_by_blob = {blob: path for path, blob in deleted_blobs.items()}
    paths_by_stem = {get_stem(path): path for path in deleted_blobs}
    candidates = []  # The pairs are taken in order of descending overlap, and pairs by name last.
    for path, blob in added_blobs.items():
        if sizes.get(blob, 0) > MAX_FILE_BYTES and get_stem(path) in paths_by_stem:
            candidates.append((0, path, paths_by_stem[get_stem(path)]))
        for old_blob, count in overlaps.get(blob, Counter()).items():
            if 2 * count > line_counts[old_blob]:
                candidates.append((-count, path, paths_by_blob[old_blob]))

    old_paths: dict[str, str] = {}
    unpaired_paths = set(deleted_blobs)
    for _, path, old_path in sorted(candidates):
        if path not in old_paths and old_path in unpaired_paths:
            old_paths[path] = old_path
            unpaired_paths.remove(old_path)
    return old_paths


def _get_distinctive_lines(text: bytes) -> set[bytes]:
    """Return the stripped lines that are too long to be shared by coincidence."""
    lines = map(bytes.strip, normalize_source(text).split(b"\n"))
    return {line for line in lines if len(line) >= MIN_DISTINCTIVE_LINE_LENGTH}
