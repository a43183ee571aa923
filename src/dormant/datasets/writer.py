"""Write a table and its provenance as Parquet, CSV or ARFF.

All bytes are written through a Python file object, because polars reports a full disk as a format
error, or does not report it at all.
"""

import gzip
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from dormant.common.errors import DormantError
from dormant.common.escaping import escape_for_spreadsheet
from dormant.common.files import StrPath, replace_atomically, write_text
from dormant.datasets import arff
from dormant.datasets.cells import nullify_non_finite
from dormant.datasets.column_types import is_scalar, normalize_type
from dormant.datasets.provenance import (
    ARFF_END_MARKER,
    METADATA_KEY,
    get_sidecar_path,
    hash_file,
    serialize_provenance,
)

TABLE_EXTENSIONS = (".parquet", ".csv", ".csv.gz", ".arff", ".arff.gz")
_MAX_ROWS_PER_TEXT_BATCH = 50_000
_DATETIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def detect_table_format(path: StrPath) -> str:
    """Return "parquet", "csv" or "arff" according to the extension of `path`, or raise.

    Call it before a long job, so that an unsupported extension is reported at once.
    """
    for extension in TABLE_EXTENSIONS:
        if Path(path).name.lower().endswith(extension):
            return extension.split(".")[1]
    raise DormantError(
        f"Cannot determine the format of {path} from its extension. Use one of"
        f" {', '.join(TABLE_EXTENSIONS)}.",
        about=path,
    )


def write_table(
    table: pl.DataFrame, path: StrPath, provenance: Mapping[str, Any] | None = None
) -> None:
    """Write `table` and its `provenance` in the format that the extension of `path` selects.

    The file is replaced atomically, and the same arguments always produce the same bytes.
    """
    write_table_parts([table], path, provenance or {})


def write_table_parts(
    parts: Iterable[pl.DataFrame], path: StrPath, provenance: Mapping[str, Any]
) -> None:
    """Write the concatenation of `parts` like `write_table`, without loading them all at once."""
    file_format, output_path = detect_table_format(path), Path(path)
    prepared_parts = (
        pl.DataFrame([_prepare_column(column, file_format) for column in part]) for part in parts
    )
    with replace_atomically(output_path) as temporary_path:
        with temporary_path.open("wb") as file:
            is_gzipped = output_path.suffix.lower() == ".gz"
            # The empty name and the zero mtime keep the gzip header reproducible.
            with (
                gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=file, mtime=0)
                if is_gzipped
                else nullcontext(file)
            ) as opened_stream:
                stream = cast(IO[bytes], opened_stream)
                if file_format == "parquet":
                    _write_parquet(prepared_parts, stream, provenance)
                elif file_format == "arff":
                    _write_arff(prepared_parts, stream, provenance)
                else:
                    row_count = _write_csv(prepared_parts, stream)
        if file_format == "csv" and temporary_path.is_file():
            # The hash ties the sidecar to these bytes, in case only one of the files is replaced.
            record = {**provenance, "sha256": hash_file(temporary_path), "row_count": row_count}
            write_text(get_sidecar_path(output_path), serialize_provenance(record) + "\n")


def _prepare_column(column: pl.Series, file_format: str) -> pl.Series:
    """Return `column` in a type that `file_format` can store, with null for infinity."""
    if file_format != "parquet" and column.dtype != pl.String:
        column = normalize_type(column)
    if column.dtype == pl.Object or not (file_format == "parquet" or is_scalar(column)):
        raise DormantError(
            f"Column '{column.name}' has the type {column.dtype}, which {file_format} files"
            " cannot store. Convert the column or drop it.",
            about=column.name,
        )
    return nullify_non_finite(column) if column.dtype.is_float() else column


def _write_parquet(
    parts: Iterator[pl.DataFrame], stream: IO[bytes], provenance: Mapping[str, Any]
) -> None:
    metadata = {METADATA_KEY: serialize_provenance(provenance)}
    output_buffer = BytesIO()
    first_part = next(parts)
    second_part = next(parts, None)
    if second_part is None:
        first_part.rechunk().write_parquet(output_buffer, metadata=metadata)
    else:
        # A compressed part needs about a fiftieth of the memory of its data frame.
        compressed_parts = []
        for part in chain([first_part, second_part], parts):
            part_buffer = BytesIO()
            part.rechunk().write_parquet(part_buffer, compression="lz4")
            compressed_parts.append(part_buffer.getvalue())
        pl.scan_parquet(compressed_parts).sink_parquet(output_buffer, metadata=metadata)
    stream.write(output_buffer.getbuffer())


def _write_csv(parts: Iterator[pl.DataFrame], stream: IO[bytes]) -> int:
    """Write `parts` with spreadsheet formulas escaped, and return the number of data rows."""
    row_count = 0
    for batch_index, batch in enumerate(_iter_batches(parts)):
        escaped_batch = pl.DataFrame(
            [_escape_formulas(column) if column.dtype == pl.String else column for column in batch]
        ).rename(escape_for_spreadsheet)
        output_buffer = BytesIO()
        escaped_batch.write_csv(
            output_buffer, include_header=batch_index == 0, datetime_format=_DATETIME_FORMAT
        )
        stream.write(output_buffer.getbuffer())
        row_count += batch.height
    return row_count


def _write_arff(
    parts: Iterator[pl.DataFrame], stream: IO[bytes], provenance: Mapping[str, Any]
) -> None:
    # `has_end` tells the reader that a file without the end marker is truncated.
    comment = f"{METADATA_KEY} {serialize_provenance({**provenance, 'has_end': True})}"
    for batch_index, batch in enumerate(_iter_batches(parts)):
        if batch_index == 0:
            stream.write(arff.format_header(batch, comment).encode())
        quoted_columns = [
            arff.quote_strings(column).alias(column.name) if column.dtype == pl.String else column
            for column in batch
        ]
        text = pl.DataFrame(quoted_columns).write_csv(
            include_header=False,
            datetime_format=_DATETIME_FORMAT,
            null_value="?",
            quote_style="never",
        )
        stream.write(text.encode())
    stream.write(f"{ARFF_END_MARKER.lstrip()}\n".encode())


def _iter_batches(parts: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Split `parts` into slices of bounded size. An empty part yields one slice, for the header."""
    for part in parts:
        for offset in range(0, part.height or 1, _MAX_ROWS_PER_TEXT_BATCH):
            yield part.slice(offset, _MAX_ROWS_PER_TEXT_BATCH)


def _escape_formulas(column: pl.Series) -> pl.Series:
    """Return `column` with each string that a spreadsheet would evaluate turned into plain text."""
    distinct_texts = column.drop_nulls().unique()
    return column.replace({text: escape_for_spreadsheet(text) for text in distinct_texts})
