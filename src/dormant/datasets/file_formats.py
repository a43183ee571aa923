"""Read the raw columns and the provenance of a Parquet, CSV or ARFF file.

The columns of a CSV or ARFF file are returned as text. `reader` interprets them.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from dormant.common.csv_files import CsvDocument, parse_csv, read_text
from dormant.common.errors import DormantError
from dormant.common.escaping import FORMULA_PREFIXES
from dormant.datasets import arff
from dormant.datasets.provenance import (
    ARFF_END_MARKER,
    METADATA_KEY,
    Provenance,
    get_sidecar_path,
    hash_file,
    parse_provenance,
)

log = logging.getLogger(__name__)

MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
_MAX_CELLS_PER_BATCH = 500_000
_FORMULA_PREFIX_CLASSES = "".join(f"[{prefix}]" for prefix in FORMULA_PREFIXES)
# Matches the apostrophe that `escape_for_spreadsheet` prepends. Group 1 is the text after it.
_ESCAPED_FORMULA_PATTERN = f"^'('*[{_FORMULA_PREFIX_CLASSES}])"


class StoredTable(NamedTuple):
    """The content of a table file."""

    columns: list[pl.Series]  # Their names are distinct.
    provenance: Provenance  # Empty if another tool wrote the file.


def read_columns(path: Path) -> StoredTable:
    """Read the file in the format that its extension selects. Any unknown extension means CSV."""
    file_name = path.name.lower().removesuffix(".gz")
    if path.is_dir():
        raise DormantError(
            f"{path} is a directory. Pass a CSV, ARFF or Parquet file.",
            code="not-found",
            about=path,
        )
    if file_name.endswith((".xls", ".xlsx", ".ods")):
        raise DormantError(
            f"{path} is a workbook, which is not supported. Save it as 'CSV UTF-8'.",
            code="bad-file",
            about=path,
        )
    if file_name.endswith((".parquet", ".pq")):
        return _read_parquet(path)
    return _read_arff(path) if file_name.endswith(".arff") else _read_csv(path)


def _read_parquet(path: Path) -> StoredTable:
    try:
        with path.open("rb") as file:
            metadata = pl.read_parquet_metadata(file)
            provenance = parse_provenance(metadata.get(METADATA_KEY), str(path))
            file.seek(0)
            lazy_table = pl.scan_parquet(file)
            column_count = len(lazy_table.collect_schema())
            row_count = lazy_table.select(pl.len()).collect().item()
            _check_size(path, column_count, row_count)
            file.seek(0)
            return StoredTable(pl.read_parquet(file).get_columns(), provenance)
    except OSError as error:
        raise DormantError(
            f"Cannot read {path}: {error.strerror or error}.", code="disk", about=path
        ) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DormantError(
            f"{path} is not Parquet, or is truncated. Write the file again.",
            code="bad-file",
            about=path,
        ) from error


def _read_arff(path: Path) -> StoredTable:
    text = read_text(path)
    comment_match = re.match(rf"% {METADATA_KEY} (\{{.*)", text)
    provenance = parse_provenance(comment_match[1] if comment_match else None, str(path))
    if provenance.pop("has_end", False) and ARFF_END_MARKER not in text[text.rfind("\n@data") :]:
        raise DormantError(
            f"{path} is truncated: the end marker on its last line is missing. Copy the file again."
            " If you removed rows on purpose, delete its first line too.",
            code="bad-file",
            about=path,
        )
    names, rows = arff.parse_document(text, str(path))
    _check_size(path, len(names), _count_lines(text) - len(names))
    return StoredTable(_build_text_frame(rows, _deduplicate_names(names)).get_columns(), provenance)


def _read_csv(path: Path) -> StoredTable:
    """Read a CSV file. The provenance in its sidecar is returned only if the file is unmodified."""
    text = read_text(path)
    sidecar_path = get_sidecar_path(path)
    sidecar_text = read_text(sidecar_path) if sidecar_path.is_file() else ""
    # Another tool may have written a JSON file of the same name.
    provenance_text = sidecar_text if '"format_version"' in sidecar_text else None
    provenance = parse_provenance(provenance_text, str(sidecar_path))
    expected_row_count = provenance.pop("row_count", 0)
    if provenance and provenance.pop("sha256", None) == hash_file(path):
        # The file is exactly as Dormant wrote it, so its dialect need not be detected.
        cells = pl.read_csv(text.encode(), infer_schema=False)
    else:
        provenance = {}
        document = parse_csv(text, str(path))
        _check_size(path, len(document.header), _count_lines(document.body))
        cells = _split_cells(document, _deduplicate_names(document.header))
        if cells.height < expected_row_count:
            log.warning(
                f"{path} has {cells.height:,} of the {expected_row_count:,} rows that were written."
                " If the file is truncated, copy it again. If you removed the rows on purpose,"
                f" delete {sidecar_path.name}."
            )
    return StoredTable(
        _unescape_formulas(cells) if "'" in text else cells.get_columns(), provenance
    )


def _unescape_formulas(cells: pl.DataFrame) -> list[pl.Series]:
    """Return the columns of `cells`, with `escape_for_spreadsheet` reversed in names and values."""
    names = pl.Series(cells.columns).str.replace(_ESCAPED_FORMULA_PATTERN, "$1")
    return [
        column.str.replace(_ESCAPED_FORMULA_PATTERN, "$1").alias(name)
        for column, name in zip(cells, names, strict=True)
    ]


def _split_cells(document: CsvDocument, names: list[str]) -> pl.DataFrame:
    """Return the body of `document` as text columns with the given `names`.

    A body without quotes can be split in only one way, so the much faster polars parser is used.
    """
    body = document.body.replace("\r\n", "\n")
    last_line = body[body.rfind("\n") + 1 :]
    is_last_line_complete = not last_line or last_line.count(document.separator) >= len(names) - 1
    if (
        document.separator.isascii()
        and is_last_line_complete
        and not any(character in body for character in '"\r`')
    ):
        try:
            cells = pl.read_csv(
                body.encode(),
                has_header=False,
                separator=document.separator,
                schema=dict.fromkeys(names, pl.String),
            )
            return pl.DataFrame([column.str.strip_chars() for column in cells])
        except pl.exceptions.PolarsError:
            pass  # The rows differ in length. `iter_rows` pads them or reports the line number.
    return _build_text_frame((row for _, row in document.iter_rows()), names)


def _build_text_frame(rows: Iterator[Sequence[str | None]], names: list[str]) -> pl.DataFrame:
    """Collect `rows` into text columns, in batches that bound the number of Python strings."""
    schema = dict.fromkeys(names, pl.String)
    frames = [pl.DataFrame(schema=schema)]
    while batch := list(islice(rows, 1 + _MAX_CELLS_PER_BATCH // len(names))):
        frames.append(pl.DataFrame(list(zip(*batch, strict=True)), schema=schema, orient="col"))
    return pl.concat(frames).rechunk()


def _deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return distinct, non-empty column names. The second `name` becomes `name (2)`."""
    occurrence_counts: dict[str, int] = {}
    for name in names:
        name = name or "unnamed"
        if re.fullmatch(r"\*|\^.*\$", name):
            name = f"({name})"  # Otherwise polars would interpret the name as a pattern.
        while name in occurrence_counts:
            occurrence_counts[name] += 1
            name = f"{name} ({occurrence_counts[name]})"
        occurrence_counts[name] = 1
    return list(occurrence_counts)


def _count_lines(text: str) -> int:
    return text.count("\n") or text.count("\r")


def _check_size(path: Path, column_count: int, row_count: int) -> None:
    """Raise if the table exceeds `MAX_COLUMNS` or `MAX_CELLS`.

    Call it before allocating cells, because a small compressed or sparse file can hold very many.
    """
    if column_count > MAX_COLUMNS:
        raise DormantError(
            f"{path} has more than {MAX_COLUMNS:,} columns. Remove those that are not metrics.",
            code="too-large",
            about=path,
        )
    if column_count * row_count > MAX_CELLS:
        raise DormantError(
            f"{path} has more than {MAX_CELLS:,} cells. Split the file, or remove some columns.",
            code="too-large",
            about=path,
        )
