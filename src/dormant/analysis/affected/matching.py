"""Compare each hunk of a fix with the same function in another revision of the file.

Code is compared as packed line checksums, so comments and white space make no difference.
"""

import re
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from dormant.common.memoize import memoize
from dormant.history.contents import iter_jobs_with_texts
from dormant.history.history import History
from dormant.history.line_history import iter_line_checksums
from dormant.history.moved_lines import CHECKSUM_BYTES, LineChecksums
from dormant.history.patches import Rewrite
from dormant.history.revisions import FileRevision
from dormant.labels.faulty_code import PackedCode
from dormant.labels.file_fixes import FileFix
from dormant.labels.signatures import LineSpan, is_import_rewrite, select_signature
from dormant.languages.boilerplate import BoilerplateClassifier
from dormant.languages.registry import detect_language, extract_units
from dormant.languages.units import Unit

MIN_RENAME_SIMILARITY = 0.5  # The fraction of a function's lines that its renamed version retains.
_IDENTIFIER = re.compile(rb"[A-Za-z_]\w{2,}")


class HunkState(Enum):
    """How the code of a revision relates to one hunk of a fix."""

    IDENTICAL = auto()  # The function has all the faulty lines.
    SIMILAR = auto()  # It has at least half of them, or the file lacks a name that the fix uses.
    CORRECTED = auto()  # It has most of the corrected lines.
    MISPLACED = auto()  # Faulty lines are in the file, but only in other functions.
    DIFFERENT = auto()  # None of the above applies.


class _SourceFile:
    """The content of one revision. It is parsed only if its functions are needed."""

    def __init__(self, path: str, text: bytes, line_checksums: LineChecksums) -> None:
        self.line_checksums = line_checksums
        self.code = PackedCode(line_checksums)
        self.boilerplate = BoilerplateClassifier(text)
        self._path = path
        self._text = text

    @cached_property
    def functions(self) -> list[Unit]:
        """Return the named units, such as functions, tasks and resources, outer ones first."""
        return [unit for unit in extract_units(self._path, self._text) if unit.kind != "lines"]

    @cached_property
    def uncommented_lines(self) -> list[bytes]:
        """Return the lines of the file, with their comments blanked."""
        lexer = detect_language(self._path, self._text).lexer
        return lexer.tokenize(self._text).blank_comments().split(b"\n")

    @cached_property
    def identifiers(self) -> set[bytes]:
        """Return the words of three or more characters that occur outside comments."""
        return set(_IDENTIFIER.findall(b"\n".join(self.uncommented_lines)))

    def find_function(self, span: LineSpan) -> Unit | None:
        """Return the outermost function that contains the 0-based, inclusive `span`."""
        first_line, last_line = span
        for function in self.functions:
            if function.start <= first_line + 1 and last_line < function.end:
                return function
        return None

    def get_function_checksums(self, function: Unit) -> LineChecksums:
        """Return the checksum of each line of `function`."""
        return self.line_checksums[function.start - 1 : function.end]

    @memoize
    def select_code(self, function: Unit | None) -> PackedCode:
        """Return the code of `function`, or of the whole file if `function` is None."""
        return PackedCode(self.get_function_checksums(function)) if function else self.code


class _Pattern(NamedTuple):
    """Consecutive lines of code, and the function of `source` that contains them."""

    checksums: bytes  # The packed checksums of the lines.
    source: _SourceFile
    function: Unit | None


class _HunkPatterns(NamedTuple):
    """What identifies the code before and after one hunk of a fix."""

    faulty_patterns: list[_Pattern]
    corrected_patterns: list[_Pattern]
    only_adds_lines: bool
    added_checksums: tuple[int, ...]  # Trivial lines, such as a closing brace, are omitted.
    required_identifiers: set[bytes]  # The added lines use these, and the file had them before.


def match_hunks(
    history: History, targets_by_file_fix: Mapping[FileFix, Collection[FileRevision]]
) -> dict[tuple[FileFix, FileRevision], list[HunkState]]:
    """Return the state of the hunks of each file fix in each of its target revisions.

    All revisions should belong to one file, because their contents are in memory at the same time.
    """
    revisions = {
        revision
        for file_fix, targets in targets_by_file_fix.items()
        for revision in (file_fix.parent_revision, file_fix.revision, *targets)
    }
    checksums_by_revision = dict(iter_line_checksums(revisions))
    blobs_by_revision = {revision: [revision.blob] for revision in checksums_by_revision}
    sources = {
        revision: _SourceFile(revision.path, text, checksums_by_revision[revision])
        for revision, [text] in iter_jobs_with_texts(history.objects, blobs_by_revision)
    }
    hunk_states = {}
    for file_fix, targets in targets_by_file_fix.items():
        faulty_source, fixed_source = sources[file_fix.parent_revision], sources[file_fix.revision]
        hunks = list(_iter_hunk_patterns(file_fix.rewrites, faulty_source, fixed_source))
        for target in targets:
            hunk_states[file_fix, target] = _match_file(hunks, sources[target])
    return hunk_states


def _match_file(hunks: Sequence[_HunkPatterns], target: _SourceFile) -> list[HunkState]:
    """Return the states of `hunks` in `target`.

    If a fix makes the same correction in several locations, one faulty location shows the bug. The
    hunks for the locations that `target` lacks are then omitted.
    """
    matches = [(hunk.added_checksums, _match_hunk(hunk, target)) for hunk in hunks]
    needed_corrections = {
        correction for correction, state in matches if correction and state is HunkState.IDENTICAL
    }
    absent_states = HunkState.DIFFERENT, HunkState.MISPLACED
    return [
        state
        for correction, state in matches
        if not (correction in needed_corrections and state in absent_states)
    ]


def _match_hunk(hunk: _HunkPatterns, target: _SourceFile) -> HunkState:
    faulty_fraction = _compute_match_fraction(hunk.faulty_patterns, target)
    corrected_fraction = _compute_match_fraction(hunk.corrected_patterns, target)
    if corrected_fraction > 0.5 and (hunk.only_adds_lines or corrected_fraction >= faulty_fraction):
        return HunkState.CORRECTED
    if faulty_fraction >= 0.5:
        is_identical = faulty_fraction == 1 and hunk.required_identifiers <= target.identifiers
        return HunkState.IDENTICAL if is_identical else HunkState.SIMILAR
    if not faulty_fraction and any(
        pattern.checksums in target.code.checksums for pattern in hunk.faulty_patterns
    ):
        return HunkState.MISPLACED
    return HunkState.DIFFERENT


def _compute_match_fraction(patterns: Sequence[_Pattern], target: _SourceFile) -> float:
    """Return the fraction of `patterns` that `target` contains, or 0 if there are none."""
    return sum(_contains_pattern(target, pattern) for pattern in patterns) / (len(patterns) or 1)


def _iter_hunk_patterns(
    rewrites: Sequence[Rewrite], faulty_source: _SourceFile, fixed_source: _SourceFile
) -> Iterator[_HunkPatterns]:
    """Yield the patterns of each rewrite. Imports count only if nothing else changed."""
    classifiers = faulty_source.boilerplate, fixed_source.boilerplate
    code_rewrites = [
        rewrite for rewrite in rewrites if not is_import_rewrite(rewrite, *classifiers)
    ]
    for rewrite in code_rewrites or rewrites:
        faulty_spans, corrected_lines = select_signature([rewrite], *classifiers)
        faulty_patterns = [
            _build_pattern(span, faulty_source, fixed_source) for span in faulty_spans
        ]
        if rewrite.removed_lines and not rewrite.added_lines:
            corrected_patterns = [_build_deletion_pattern(rewrite.removed_lines, faulty_source)]
        else:
            corrected_patterns = [
                _build_pattern((line, line), fixed_source, faulty_source)
                for line in corrected_lines
            ]
        added_code = b"\n".join(
            fixed_source.uncommented_lines[line] for line in rewrite.added_lines
        )
        yield _HunkPatterns(
            faulty_patterns=[pattern for pattern in faulty_patterns if pattern.checksums],
            corrected_patterns=[
                pattern
                for pattern in corrected_patterns
                if pattern.checksums and not _contains_pattern(faulty_source, pattern)
            ],
            only_adds_lines=not rewrite.removed_lines,
            added_checksums=tuple(
                fixed_source.line_checksums[line]
                for line in rewrite.added_lines
                if not fixed_source.boilerplate.is_trivial(line)
            ),
            required_identifiers=faulty_source.identifiers & set(_IDENTIFIER.findall(added_code)),
        )


def _build_pattern(span: LineSpan, source: _SourceFile, other_source: _SourceFile) -> _Pattern:
    """Return `span`, extended until it is unique in its function and absent from `other_source`."""
    function = source.find_function(span)
    offset = function.start - 1 if function else 0
    # No line of code has the checksum 0, so no pattern can match across this separator.
    separator = bytes(CHECKSUM_BYTES)
    other_code = separator.join(_find_counterparts(function, source, other_source))
    checksums = source.select_code(function).find_unique_pattern(
        span[0] - offset, span[1] - offset, other_code
    )
    return _Pattern(checksums, source, function)


def _build_deletion_pattern(removed_lines: Sequence[int], source: _SourceFile) -> _Pattern:
    """Return the two lines of code that become adjacent when `removed_lines` are deleted."""
    line_checksums = source.line_checksums
    code_lines = [line for line, checksum in enumerate(line_checksums) if checksum]
    line_above = [line for line in code_lines if line < removed_lines[0]][-1:]
    line_below = [line for line in code_lines if line > removed_lines[-1]][:1]
    checksums = array("I", [line_checksums[line] for line in line_above + line_below]).tobytes()
    function = None
    if line_above and line_below:
        function = source.find_function((line_above[0], line_below[0]))
    return _Pattern(checksums, source, function)


def _find_counterparts(
    function: Unit | None, source: _SourceFile, target: _SourceFile
) -> list[bytes]:
    """Return the packed code of the functions in `target` that correspond to `function`.

    These have its name or, if it was renamed, most of its lines and a name that `source` lacks.
    Code outside functions corresponds to the whole file.
    """
    if function is None:
        return [target.code.checksums]
    if (function_code := source.select_code(function).checksums) in target.code.checksums:
        return [function_code]
    if not target.functions:  # The revision cannot be parsed.
        return [target.code.checksums]
    counterparts = [unit for unit in target.functions if unit.name == function.name]
    if not counterparts:
        source_names = {unit.name for unit in source.functions}
        checksums = set(source.get_function_checksums(function)) - {0}
        min_shared_count = MIN_RENAME_SIMILARITY * len(checksums)
        counterparts = [
            unit
            for unit in target.functions
            if unit.name not in source_names
            and len(checksums.intersection(target.get_function_checksums(unit))) >= min_shared_count
        ]
    return [target.select_code(unit).checksums for unit in counterparts]


def _contains_pattern(target: _SourceFile, pattern: _Pattern) -> bool:
    """Return whether `target` has `pattern` in the corresponding function."""
    return pattern.checksums in target.code.checksums and any(
        pattern.checksums in function_code
        for function_code in _find_counterparts(pattern.function, pattern.source, target)
    )
