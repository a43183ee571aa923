"""Read CSV files as users save them: with any separator, and with titles above the header."""

import csv
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, tee
from pathlib import Path
from statistics import median_low

from dormant.common.errors import DormantError
from dormant.common.files import StrPath

SEPARATORS = ",;\t|^"
MAX_TEXT_BYTES = 2**31 - 1
TOTALS_ROW_PATTERN = re.compile(r"(grand )?totals?:?", re.IGNORECASE)

_MAX_GZIP_RATIO = 1032  # The highest compression ratio that DEFLATE can reach.
_CHUNK_BYTES = 2**22
_SAMPLE_RECORD_COUNT = 60  # The separator and the header are detected from this many records.
_MIN_NAMED_FRACTION = 0.75  # of the columns, for a record to be the header
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# Excel's optional first line, such as `sep=;`.
_SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?[^\w\r\n]*[\r\n]', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Record:
    """One non-empty CSV record, which may span several lines. Line numbers start at 1."""

    first_line: int
    last_line: int
    cells: list[str]
    text: str

    @property
    def used_width(self) -> int:
        """The number of cells up to and including the last non-empty one."""
        return next(width for width in range(len(self.cells), 0, -1) if self.cells[width - 1])


@dataclass(frozen=True)
class CsvDocument:
    """CSV text whose separator and header are known. Column names may be repeated or empty."""

    source: str  # The name of the file in error messages.
    separator: str
    header: list[str]
    header_line: int  # The number of the header's last line, starting at 1.
    body: str  # The text after the header.

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each non-empty row, padded to the header's width.

        Raise an error for an unclosed quote, a truncated last row, or a row with too many cells.
        """
        header_width = len(self.header)
        earlier_widths: set[int] = set()
        for record in _iter_records(self.body, self.separator, self.source, self.header_line):
            if self._has_unclosed_quote(record):
                raise self._create_truncation_error(
                    record, "opens a quote that is never closed. Close it"
                )
            lacks_line_ending = not record.text.endswith(("\r", "\n"))  # It is the last record.
            is_short = len(record.cells) < header_width
            is_only_short_row = is_short and earlier_widths == {header_width}
            if (
                lacks_line_ending
                and is_only_short_row
                and not TOTALS_ROW_PATTERN.fullmatch(record.cells[0])
            ):
                raise self._create_truncation_error(record, "stops in the middle. Complete it")
            earlier_widths.add(len(record.cells))
            if record.used_width > header_width:
                raise DormantError(
                    f"Line {record.first_line} of {self.source} has {record.used_width} cells, but"
                    f" the header has {header_width}. Put quotes around cells that contain"
                    f" {self.separator!r}.",
                    code="bad-file",
                    about=self.source,
                )
            padding = [""] * (header_width - len(record.cells))
            yield record.first_line, record.cells[:header_width] + padding

    def _has_unclosed_quote(self, record: _Record) -> bool:
        """Return whether a quote in `record` consumed later rows or the rest of the file."""
        if '"' not in record.text:
            return False
        # Spaces after a closing quote are harmless, but the strict reader would reject them.
        text = re.sub(rf'" +(?=[{re.escape(self.separator)}\r\n]|$)', '"', record.text)
        lines = _LINE.findall(text)
        try:
            list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            return len(lines) > 1 or "end of data" in str(error)
        return False

    def _create_truncation_error(self, record: _Record, problem: str) -> DormantError:
        return DormantError(
            f"Line {record.first_line} of {self.source} {problem}, or copy the file again if it"
            " was truncated.",
            code="bad-file",
            about=self.source,
        )


def read_text(path: StrPath) -> str:
    """Return the text of a UTF-8 file of at most `MAX_TEXT_BYTES`. Decompress a .gz file."""
    file = Path(path)
    try:
        byte_count = file.stat().st_size
        chunks: list[bytes] = []
        is_compressed = file.suffix.lower() == ".gz"
        if is_compressed and _MAX_GZIP_RATIO * byte_count > MAX_TEXT_BYTES:
            with gzip.open(file) as archive:
                # Seeking measures the decompressed size without holding the data in memory.
                byte_count = archive.seek(MAX_TEXT_BYTES + 1)
        with gzip.open(file) if is_compressed else file.open("rb") as stream:
            while byte_count <= MAX_TEXT_BYTES and (chunk := stream.read(_CHUNK_BYTES)):
                chunks.append(chunk)
                byte_count = max(byte_count, sum(map(len, chunks)))
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DormantError(f"Cannot read {path}: {cause}.", code="disk", about=path) from error
    if byte_count > MAX_TEXT_BYTES:
        raise DormantError(
            f"{path} contains more than 2 GB of text. Split it, or use Parquet.",
            code="too-large",
            about=path,
        )
    return b"".join(chunks).decode("utf-8-sig", "backslashreplace")


def parse_csv(text: str, source: str) -> CsvDocument:
    """Detect the separator and the header of `text`. `source` names it in error messages."""
    text = text.removeprefix("\ufeff")
    if "\0" in text[:200]:
        raise DormantError(
            f"{source} is not UTF-8 text. Save it as 'CSV UTF-8'.", code="bad-file", about=source
        )
    declaration = _SEPARATOR_DECLARATION.match(text)
    first_record_index = 1 if declaration else 0
    samples = {
        separator: list(
            islice(_iter_records(text, separator, source), first_record_index, _SAMPLE_RECORD_COUNT)
        )
        for separator in (declaration[1] if declaration else SEPARATORS)
    }
    separator = max(samples, key=lambda candidate: _score_regularity(samples[candidate]))
    if not samples[separator]:
        raise DormantError(f"{source} is empty.", code="bad-file", about=source)
    header = _find_header(samples[separator])
    body_start = next(islice(_LINE.finditer(text), header.last_line - 1, None)).end()
    return CsvDocument(source, separator, header.cells, header.last_line, text[body_start:])


@lru_cache(2**15)
def normalize_name(name: str) -> str:
    """Return `name` case-folded and without spaces or punctuation, for matching column names."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _iter_records(
    text: str, separator: str, source: str, line_offset: int = 0
) -> Iterator[_Record]:
    """Yield the records of `text`, skipping empty ones and Markdown code fences."""
    csv.field_size_limit(MAX_TEXT_BYTES)
    lines, raw_lines = tee(match[0] for match in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first_line = line_offset + 1
    try:
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            last_line = line_offset + reader.line_num
            record_text = "".join(islice(raw_lines, last_line + 1 - first_line))
            if any(cells) and not cells[0].startswith("```"):
                yield _Record(first_line, last_line, cells, record_text)
            first_line = last_line + 1
    except csv.Error as error:
        raise DormantError(
            f"Line {first_line} of {source} is not valid CSV: {error}.",
            code="bad-file",
            about=source,
        ) from error


def _score_regularity(records: list[_Record]) -> tuple[float, int]:
    """Return the fraction of `records` with the most common width above 1, and that width."""
    width_counts = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    scores = ((count / len(records), width) for width, count in width_counts.items())
    return max(scores, default=(0, 0))


def _find_header(records: list[_Record]) -> _Record:
    """Return the first record that names nearly every used column. A title names only a few."""
    typical_width = median_low(record.used_width for record in records[len(records) // 2 :])
    # The first cell always counts, because R and pandas write an index column without a name.
    name_counts = [1 + sum(map(bool, record.cells[1:])) for record in records]
    for record, name_count in zip(records, name_counts, strict=True):
        has_typical_width = record.used_width >= typical_width
        if has_typical_width and name_count >= _MIN_NAMED_FRACTION * max(name_counts):
            return record
    return records[name_counts.index(max(name_counts))]
