"""Recognize test files, and compare the names of the tests before and after a change."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple, cast

from msgspec import Struct

from dormant.analysis.review.classification import FileBlob
from dormant.analysis.review.renames import normalize_source
from dormant.git.objects import PathChange
from dormant.history.contents import MISSING_BLOB_REASON, TOO_LARGE_REASON, iter_jobs_with_texts
from dormant.history.graph import Commit
from dormant.history.history import History
from dormant.history.path_changes import MAX_FILE_BYTES
from dormant.history.revisions import FileRevision
from dormant.languages.registry import get_language
from dormant.languages.selection.path_rules import has_ambiguous_test_name, list_exclusion_reasons
from dormant.languages.testcases import ExtractedTestNames, find_test_names, get_test_grammar

_NO_TEST_NAMES = ExtractedTestNames([], [], is_exact=True)
_CACHE_ENTRY_TYPE = cast(type[ExtractedTestNames | None], ExtractedTestNames | None)


@lru_cache(maxsize=65_536)
def is_test_path(path: str) -> bool:
    """Return whether `path` is a test file, regardless of whether the settings exclude tests."""
    language = get_language(path)
    if language is not None and has_ambiguous_test_name(path, language.name):
        return True
    return "tests" in list_exclusion_reasons(path, language.family if language else "shell")


class FileTestCounts(NamedTuple):
    """The number of tests of each name in one file, before and after a change."""

    path: str
    before: Counter[str]
    after: Counter[str]


class ChangedTests(Struct, frozen=True, dict=True):
    """The tests in the files that a change touches."""

    files: list[FileTestCounts]
    unreadable_reasons: dict[str, str]  # by path, why the tests of a file could not be listed

    @cached_property
    def before(self) -> Counter[str]:
        """The number of tests of each name in all `files` before the change."""
        return Counter(name for file in self.files for name in file.before.elements())

    @cached_property
    def after(self) -> Counter[str]:
        """The number of tests of each name in all `files` after the change."""
        return Counter(name for file in self.files for name in file.after.elements())

    @property
    def net_deleted_count(self) -> int:
        """The decrease in the total number of tests, which is negative if the number grows."""
        return self.before.total() - self.after.total()

    def find_largest_deletion(self) -> tuple[str, list[str]]:
        """Return the path that lost the most tests, and its test names that no file still has.

        If each of its names still occurs in some file, return the names deleted from all files.
        """

        def count_deletions(file: FileTestCounts) -> tuple[int, int]:
            return (file.before - self.after).total(), (file.before - file.after).total()

        file = max(self.files, key=count_deletions)
        return file.path, list((file.before - self.after) or (self.before - self.after))


class AddedTests(NamedTuple):
    """A test file that a commit changed, with the tests that the commit added to it."""

    path: str
    test_names: list[str]


def read_changed_tests(history: History, changes: Sequence[PathChange]) -> ChangedTests:
    """Parse the old and the new version of each of `changes` that can contain tests."""
    # Rust keeps its unit tests in the source files.
    changes = [
        change for change in changes if is_test_path(change.path) or change.path.endswith(".rs")
    ]
    sizes = history.objects.read_sizes({blob for _, *blobs in changes for blob in blobs if blob})
    files_by_key = {
        f"{blob}{path}": FileBlob(path, blob)
        for path, *blobs in changes
        for blob in blobs
        if blob and blob in sizes and sizes[blob] <= MAX_FILE_BYTES
    }
    names_by_key = history.cache.get_or_compute_many(
        "test-names",
        _CACHE_ENTRY_TYPE,
        files_by_key,
        partial(_read_test_names, history),
        "Reading tests",
    )
    tests = ChangedTests([], {})
    for path, old_blob, new_blob in changes:
        old_names = names_by_key.get(f"{old_blob}{path}") if old_blob else _NO_TEST_NAMES
        new_names = names_by_key.get(f"{new_blob}{path}") if new_blob else _NO_TEST_NAMES
        if old_names and new_names:
            is_exact = old_names.is_exact and new_names.is_exact
            before, after = _count_names(old_names, is_exact), _count_names(new_names, is_exact)
            tests.files.append(FileTestCounts(path, before, after))
        elif old_blob and get_test_grammar(path):
            unreadable_blob = (new_blob if old_names else old_blob) or ""
            tests.unreadable_reasons[path] = _get_unreadable_reason(sizes.get(unreadable_blob))
    return tests


def find_added_tests(
    history: History, commits: Sequence[Commit], current_files: Mapping[str, FileRevision]
) -> list[AddedTests]:
    """Return the test files that `commits` changed, under their paths in `current_files`.

    Files that gained a test come first, followed by the other files that contain a test.
    """
    paths_by_file = {revision.file: path for path, revision in current_files.items()}
    revisions_by_commit = history.load_revisions().revisions_by_commit
    test_files = []
    for commit, changes in zip(commits, history.load_path_changes(commits), strict=True):
        current_paths = {
            revision.path: paths_by_file[revision.file]
            for revision in revisions_by_commit[commit.index]
            if revision.file in paths_by_file
        }
        surviving_changes = [change for change in changes if change.path in current_paths]
        for file in read_changed_tests(history, surviving_changes).files:
            if is_test_path(file.path) or file.after - file.before:
                test_files.append(file._replace(path=current_paths[file.path]))
    test_files.sort(key=lambda file: (not file.after - file.before, not file.after))
    return [AddedTests(file.path, list(file.after - file.before)) for file in test_files]


def list_test_paths_by_commit(
    history: History, commits: Sequence[Commit], tree: Sequence[FileRevision]
) -> list[tuple[str, ...]]:
    """Return for each of `commits` the paths in `tree` of the test files that it changed.

    Unlike `find_added_tests`, this reads no file content.
    """
    paths_by_file = {revision.file: revision.path for revision in tree}
    revisions_by_commit = history.load_revisions().revisions_by_commit
    test_paths = []
    for commit in commits:
        paths = (paths_by_file.get(revision.file) for revision in revisions_by_commit[commit.index])
        test_paths.append(tuple(path for path in paths if path and is_test_path(path)))
    return test_paths


def _read_test_names(history: History, files: list[FileBlob]) -> list[ExtractedTestNames | None]:
    texts = iter_jobs_with_texts(history.objects, {file: [file.blob] for file in files})
    return [find_test_names(file.path, normalize_source(text)) for file, [text] in texts]


def _count_names(names: ExtractedTestNames, is_exact: bool) -> Counter[str]:
    """Count the parsed names, and also the regex matches unless both versions parsed exactly."""
    counts = Counter(names.parsed_names)
    return counts if is_exact else counts | Counter(names.regex_names)


def _get_unreadable_reason(size_bytes: int | None) -> str:
    """Return why a blob yielded no test names. `size_bytes` is None if the clone lacks it."""
    if size_bytes is None:
        return MISSING_BLOB_REASON
    return TOO_LARGE_REASON if size_bytes > MAX_FILE_BYTES else "not parsable"
