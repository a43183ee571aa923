"""Write and read verdict sheets: CSV files with one row for each item, which a rater fills in."""

import csv
import io
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dormant.common.csv_files import normalize_name, parse_csv, read_text
from dormant.common.errors import DormantError
from dormant.common.escaping import escape_for_spreadsheet
from dormant.common.text import truncate_text
from dormant.research.audit.sample import CommitDetails, Sample

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_RATER_COLUMNS = ("verdict", "wrong_files", "true_origin", "note", "rater")
COLUMNS = ("item", *_RATER_COLUMNS, "fix", "files", "origin", "population", "format_version")
MAX_CELL_LENGTH = 30_000  # A spreadsheet cell holds at most 32,767 characters.
_COMMIT_ID = re.compile("[0-9a-f]{7,64}")
# The spellings of each verdict. They include the booleans of German and French spreadsheets.
_ANSWERS: dict[str, bool | None] = (
    dict.fromkeys(["yes", "y", "true", "t", "1", "x", "correct", "wahr", "ja", "vrai", "oui"], True)
    | dict.fromkeys(["no", "n", "false", "f", "0", "wrong", "falsch", "nein", "faux", "non"], False)
    | dict.fromkeys(["unsure", "u", "?"])
)

_Row = dict[str, str]  # The cells by normalized column name, such as "trueorigin".


class ItemKey(NamedTuple):
    """The identity of a judged item. `path` and `origin` are empty if the fix itself is judged."""

    fix: str
    path: str
    origin: str


@dataclass(frozen=True)
class Verdict:
    """One rater's answer to one item."""

    item: ItemKey
    rater: str
    is_correct: bool | None  # Whether the label is correct. None means "unsure".
    files: tuple[str, ...]  # The labelled paths that the rater was shown.
    wrong_files: tuple[str, ...]  # Empty unless the verdict is yes on a fix.
    true_origin: str  # Empty unless the verdict is no on an origin.
    note: str
    population: int  # The size of the sampled population, or 0 if the sheet does not state it.

    @property
    def answer(self) -> tuple[bool | None, tuple[str, ...], str]:
        """The fields that determine corrections."""
        return self.is_correct, self.wrong_files, self.true_origin


def format_verdict_sheet(sample: Sample) -> str:
    """Return `sample` as CSV with empty verdicts, followed by the text of each item's commits.

    The text starts with a byte order mark, from which a spreadsheet program detects UTF-8.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    text_columns = ["fix_text", "origin_text"] if sample.of == "origins" else ["fix_text"]
    writer.writerow([*COLUMNS, *text_columns])
    for item_number, item in enumerate(sample.items, 1):
        origin_id = item.origin.commit if item.origin else ""
        item_cells = item.fix.commit, "\n".join(item.files), origin_id
        text_cells = [_format_commit(commit) for commit in (item.fix, item.origin) if commit]
        writer.writerow(
            [
                item_number,
                *[""] * len(_RATER_COLUMNS),
                *map(escape_for_spreadsheet, item_cells),
                sample.population,
                FORMAT_VERSION,
                *map(escape_for_spreadsheet, text_cells),
            ]
        )
    return f"\ufeff{buffer.getvalue()}"


def read_verdict_files(paths: Iterable[Path]) -> Iterator[Verdict]:
    """Yield the verdicts in `paths`. Their order and any duplicates do not affect the result.

    A file that names no rater is attributed to its stem, or to its relative path if another file
    has the same stem.
    """
    paths_by_stem = defaultdict(list)
    for path in {path.resolve() for path in paths}:
        paths_by_stem[path.stem].append(path)
    for stem, same_stem_paths in sorted(paths_by_stem.items()):
        common_directory = os.path.commonpath(same_stem_paths)
        for path in sorted(same_stem_paths):
            relative_path = path.relative_to(common_directory).as_posix()
            yield from read_verdicts(path, relative_path if len(same_stem_paths) > 1 else stem)


def read_verdicts(path: Path, default_rater: str = "") -> Iterator[Verdict]:
    """Yield a verdict for each row of `path` that has one.

    A row without a rater gets the file's only rater if it has exactly one, else `default_rater`.
    """
    sheet = parse_csv(read_text(path), str(path))
    header = list(map(normalize_name, sheet.header))
    for column in ("verdict", "fix"):
        if column not in header:
            raise _create_file_error(
                path, f"The column '{column}' is missing. Use a file from `dormant audit sample`."
            )
    numbered_rows = [
        (line_number, dict(zip(header, map(_unescape_cell, cells), strict=True)))
        for line_number, cells in sheet.iter_rows()
    ]
    # A rater often enters the name in the first row only.
    if len(raters := {row.get("rater", "") for _, row in numbered_rows} - {""}) == 1:
        default_rater = raters.pop()
    for line_number, row in numbered_rows:
        if (version := _parse_integer(row.get("formatversion", ""))) > FORMAT_VERSION:
            raise DormantError(
                f"{path} has format version {version}, but this release reads only versions up to"
                f" {FORMAT_VERSION}. Upgrade Dormant.",
                code="newer-format",
                about=path,
            )
        location = f"Item {row['item']}" if row.get("item") else f"Line {line_number}"
        if row["verdict"]:
            yield _parse_verdict(path, location, row, default_rater)
        elif row.get("wrongfiles") or row.get("trueorigin"):
            log.warning("%s: %s is not used, because it has no verdict.", path, location)


def _parse_verdict(path: Path, location: str, row: _Row, default_rater: str) -> Verdict:
    """Return the verdict in `row`. `path` and `location` identify the row in messages."""
    if (answer := row["verdict"].lower()) not in _ANSWERS:
        raise _create_file_error(
            path, f"{location} has the verdict '{answer[:40]}'. Write yes, no or unsure."
        )
    is_correct = _ANSWERS[answer]
    fix, origin, true_origin = (row.get(key, "").lower() for key in ("fix", "origin", "trueorigin"))
    for commit_id in (fix, origin) if origin else (fix,):
        if not _COMMIT_ID.fullmatch(commit_id):
            raise _create_file_error(
                path,
                f"{location} has '{commit_id[:40]}' where a commit id is expected. Enter only the"
                " id, formatted as text.",
            )
    if true_origin and (reason := _check_true_origin(true_origin, fix, origin, is_correct)):
        log.warning(
            "%s: %s counts without its true origin '%s', which %s.",
            path,
            location,
            true_origin[:64],
            reason,
        )
        true_origin = ""
    files = row.get("files", "").splitlines()
    wrong_files = _split_paths(row.get("wrongfiles", ""), files)
    if unknown_paths := [name for name in wrong_files if files and name not in files]:
        raise _create_file_error(
            path,
            f"{location} has '{unknown_paths[0]}' in wrong_files, but that path is not among its"
            " files.",
        )
    if wrong_files and origin:
        log.warning(
            "%s: %s counts without wrong_files, which applies only to fixes.", path, location
        )
    return Verdict(
        item=ItemKey(fix, files[0] if origin and files else "", origin),
        rater=row.get("rater") or default_rater,
        is_correct=is_correct,
        files=tuple(files),
        wrong_files=tuple(wrong_files) if is_correct and not origin else (),
        true_origin=true_origin,
        note=row.get("note", ""),
        population=_parse_integer(row.get("population", "")),
    )


def _check_true_origin(true_origin: str, fix: str, origin: str, is_correct: bool | None) -> str:
    """Return the reason why `true_origin` is unusable, or an empty string if it is usable."""
    if not origin or is_correct is not False:
        return "requires the verdict no on an origin"
    if not _COMMIT_ID.fullmatch(true_origin):
        return "is not a commit id of 7 or more hexadecimal digits"
    if fix.startswith(true_origin) or origin.startswith(true_origin):
        return "is the fix itself or the rejected origin"
    return ""


def _split_paths(cell: str, known_paths: Sequence[str]) -> list[str]:
    """Return the distinct paths in `cell`, which line breaks, semicolons or commas separate."""
    if cell in known_paths:
        return [cell]
    separator = r"\s*\n" if "\n" in cell else r"\s*[;,]\s*"
    return sorted(set(re.split(separator, cell)) - {""})


def _format_commit(commit: CommitDetails) -> str:
    """Return the message and the diffs of `commit` as the content of one cell."""
    diffs = (f"{path}\n{patch}" for path, patch in commit.diffs)
    return truncate_text("\n\n".join([commit.message, *diffs]).replace("\0", ""), MAX_CELL_LENGTH)


def _unescape_cell(cell: str) -> str:
    """Return `cell` without the apostrophe that `escape_for_spreadsheet` prepended, if any."""
    return cell[1:] if escape_for_spreadsheet(cell[1:]) == cell else cell


def _parse_integer(cell: str) -> int:
    """Return the integer that a spreadsheet saved as "1,234" or "1234.00", or 0 for no digits."""
    return int(re.sub(r"[.,]0{1,2}$|\D", "", cell) or 0)


def _create_file_error(path: Path, message: str) -> DormantError:
    return DormantError(f"{path}: {message}", code="bad-file", about=path)
