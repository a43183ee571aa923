"""Write and read the versioned JSON lists that users keep: bug snapshots and repository lists.

A document has the form `{"format": "dormant-bugs", "version": 1, "bugs": [...]}`. Every later
release must be able to read it.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar, get_args, get_origin, get_type_hints

from dormant.common.dates import to_utc
from dormant.common.errors import DormantError

RecordType = TypeVar("RecordType")


@dataclass(frozen=True)
class StoredListFormat(Generic[RecordType]):
    """The file format of a list of dataclass instances, whose field names are the JSON keys."""

    list_name: str  # The key of the list, which is also the suffix of the format's name.
    version: int  # The version that is written, and the newest one that can be read.
    record_type: type[RecordType]

    def matches_document(self, document: object) -> bool:
        """Return whether the parsed JSON `document` declares this format, in any version."""
        return isinstance(document, dict) and document.get("format") == f"dormant-{self.list_name}"

    def serialize_records(self, records: Iterable[RecordType]) -> str:
        """Return the JSON text of a document that contains `records`."""
        document = {
            "format": f"dormant-{self.list_name}",
            "version": self.version,
            self.list_name: [vars(record) for record in records],
        }
        return json.dumps(document, indent=1, default=_format_datetime) + "\n"

    def parse_records(self, document: Any, path: str) -> list[RecordType]:
        """Return the validated records of the parsed JSON `document`. `path` is for errors."""
        try:
            if document["version"] > self.version:
                raise DormantError(
                    f"{path} has format version {document['version']}, but this release reads "
                    f"only versions up to {self.version}. Upgrade Dormant.",
                    code="newer-format",
                    about=path,
                )
            field_types = get_type_hints(self.record_type)
            records = []
            for entry in _convert_value(document[self.list_name], list):
                field_values = {
                    name: _convert_value(value, field_types[name]) for name, value in entry.items()
                }
                records.append(self.record_type(**field_values))
            return records
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise DormantError(
                f"{path} is damaged ({type(error).__name__}: {error}). Save it again.",
                code="bad-file",
                about=path,
            ) from error


def _format_datetime(value: datetime) -> str:
    """Return `value` in ISO 8601, with the suffix Z for UTC."""
    return value.isoformat().replace("+00:00", "Z")


def _convert_value(value: Any, annotation: Any) -> Any:
    """Convert a JSON value to `annotation`: a tuple, an optional type, a date or a plain type."""
    type_arguments = get_args(annotation)
    if get_origin(annotation) is tuple:
        if type_arguments[-1] is ...:
            type_arguments = type_arguments[:1] * len(_convert_value(value, list))
        return tuple(
            _convert_value(item, item_type)
            for item, item_type in zip(value, type_arguments, strict=True)
        )
    if type_arguments:  # The annotation is `SomeType | None`.
        return None if value is None else _convert_value(value, type_arguments[0])
    if annotation is datetime:
        return to_utc(datetime.fromisoformat(value))
    if not isinstance(value, annotation):
        raise TypeError(f"{str(value)[:60]!r} is not of type {annotation.__name__}")
    return value
