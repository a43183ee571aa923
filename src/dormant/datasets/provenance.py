"""The provenance of a table: a JSON record of the inputs and settings from which it was made.

It is stored in the metadata of a Parquet file, in the first comment of an ARFF file, and in a
sidecar file next to a CSV file.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dormant.common.errors import DormantError

if TYPE_CHECKING:
    import polars as pl

# Version 2 added the other grains. A table of files is still written as version 1.
FORMAT_VERSION = 2
METADATA_KEY = "dormant"
ARFF_END_MARKER = "\n% end of the table"  # Its absence shows that the file is truncated.
_HASHED_ROWS_PER_BATCH = 100_000

Provenance = dict[str, Any]  # A JSON object. Callers of `write_table` may store any keys.
InputRecord = dict[str, str]  # The keys are "name", which never has a directory, and "sha256".


def serialize_provenance(provenance: Mapping[str, Any]) -> str:
    """Return `provenance` as deterministic JSON, with the format version that its grain needs."""
    grain = provenance.get("rows", {}).get("grain", "file")
    format_version = 1 if grain == "file" else FORMAT_VERSION
    return json.dumps({**provenance, "format_version": format_version}, sort_keys=True, default=str)


def parse_provenance(text: str | None, source: str) -> Provenance:
    """Parse the JSON `text` that was read from the file `source`. None gives an empty record.

    Raise if the record is corrupt or has a format version later than `FORMAT_VERSION`.
    """
    if text is None:
        return {}
    try:
        provenance: Provenance = json.loads(text)
        is_newer_format = provenance["format_version"] > FORMAT_VERSION
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise DormantError(
            f"The provenance record in {source} is damaged. Mine the table again.",
            code="bad-file",
            about=source,
        ) from error
    if is_newer_format:
        raise DormantError(
            f"{source} has format version {provenance['format_version']}, but this release of"
            f" Dormant reads only versions up to {FORMAT_VERSION}. Upgrade Dormant.",
            code="newer-format",
            about=source,
        )
    return provenance


def get_sidecar_path(csv_path: Path) -> Path:
    """Return the path of the JSON file that holds the provenance of `csv_path`."""
    return csv_path.with_name(f"{csv_path.name}.json")


def hash_file(path: Path) -> str:
    """Return the SHA-256 hash of the file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_input(source: object, table: "pl.DataFrame") -> InputRecord:
    """Return the name and hash of the `source` from which `table` was loaded.

    A file is hashed by its bytes. Any other source, such as a repository or a data frame, is hashed
    by the rows of `table` in CSV format.
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and path.is_file():
        return {"name": path.name, "sha256": hash_file(path)}
    checksum = hashlib.sha256()
    for batch in table.iter_slices(_HASHED_ROWS_PER_BATCH):
        checksum.update(batch.write_csv(include_header=False).encode())
    return {"name": path.resolve().name if path else "table", "sha256": checksum.hexdigest()}
