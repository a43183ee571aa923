"""Corrections of wrong labels, and their TOML format."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Self

from dormant.common.errors import DormantError, create_unknown_name_error

CORRECTIONS_FILE_NAME = "dormant-corrections.toml"
CORRECTION_KINDS = ("no-fix", "wrong-file", "wrong-origin")
EVIDENCE_PREFIX = "correction"  # starts each `evidence` string that is based on a correction

_COMMIT_ID_KEYS = ("fix", "not_origin", "origin")


@dataclass(frozen=True)
class Correction:
    """A user's statement that a commit is not a fix, or that its file or its origin is wrong."""

    kind: str  # one of CORRECTION_KINDS
    fix: str  # a commit id, which may be abbreviated
    path: str = ""  # As of the fix. For `wrong-origin`, empty means all of the fix's files.
    not_origin: str = ""  # the commit that was wrongly blamed
    origin: str = ""  # the correct origin, if it is known
    reason: str = ""

    @property
    def id(self) -> str:
        """Eight hexadecimal digits that depend on every field except `reason`."""
        key = self.kind, self.fix, self.path, self.not_origin, self.origin
        return hashlib.sha256(ascii(key).encode()).hexdigest()[:8]

    @classmethod
    def from_mapping(cls, entry: Mapping[str, object]) -> Self:
        """Validate `entry`, whose keys may use any letter case and hyphens for underscores."""
        field_names = [field.name for field in fields(cls)]
        values: dict[str, str] = {}
        for raw_key, value in entry.items():
            key = raw_key.lower().replace("-", "_")
            if key not in field_names:
                raise create_unknown_name_error("key of a correction", key, field_names)
            if not isinstance(value, str):
                raise _create_error(f"has {key} = {value!r}. Put the value in quotes")
            values[key] = value

        values["kind"] = kind = values.get("kind", "").strip().lower().replace("_", "-")
        if kind not in CORRECTION_KINDS:
            raise create_unknown_name_error("kind of correction", kind, CORRECTION_KINDS)
        for key in _COMMIT_ID_KEYS:
            values[key] = commit_id = values.get(key, "").strip().lower()
            if (commit_id or key == "fix") and not re.fullmatch("[0-9a-f]{7,64}", commit_id):
                raise _create_error(
                    f"has {key} = '{commit_id}'. Use a commit id of at least 7 hexadecimal digits"
                )
        values["path"] = values.get("path", "").removeprefix("./")

        correction = cls(**values)
        if kind == "wrong-file" and not correction.path:
            raise _create_error("of the kind wrong-file needs a path")
        if (kind == "wrong-origin") != bool(correction.origin or correction.not_origin):
            raise _create_error(
                "must have origin or not_origin if, and only if, its kind is wrong-origin"
            )
        return correction


def format_correction(correction: Correction) -> str:
    """Return one TOML entry. The id in its header marks it as generated, not written by hand."""
    lines = (
        f"{key} = {_quote_toml_string(value)}\n"
        for key, value in asdict(correction).items()
        if value
    )
    return f"\n[[corrections]]  # {correction.id}\n{''.join(lines)}"


def _quote_toml_string(text: str) -> str:
    # A JSON string is a valid TOML string, except that TOML also forbids a raw DEL character.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _create_error(problem: str) -> DormantError:
    return DormantError(f"A correction {problem}.", code="bad-settings")
