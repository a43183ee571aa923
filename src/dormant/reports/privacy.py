"""Redact e-mail addresses from a report, because reports are often forwarded or published."""

import re
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from posixpath import basename, splitext
from typing import Any

from dormant.common.escaping import escape_for_terminal
from dormant.common.text import truncate_text

REDACTED_ADDRESS = "[e-mail]"
MAX_TEXT_CHARACTERS = 200  # of a commit subject or of the name of a passage
_ADDRESS_PATTERN = re.compile(
    # A complete address. In icon@2x.png and lodash@4.17.patch, a scale or version follows the @.
    r"(?<![\w.+%\[\]-])[\w.+%\[\]-]+@(?![\d.]+x\b|v?\d+\.\d)(?:[\w-]+\.)+[^\W\d_]{2,}"
    # An address at the end of a text that was already truncated.
    r"|(?<![\w.+%-])[\w.+%-]+@[\w.-]*(?=…)"
    # An address in angle brackets, as git writes it. Its host may have no domain.
    r"|(?<=<)[^\s<>@]+@[^\s<>@]+(?=>)"
)
_DOMAIN_PATTERN = re.compile(
    r"(?i)@.+\.(?:[a-z]{2}|com|org|net|edu|gov|int|mil|info|biz|dev|name)(?:\.|$)"
)


class EmailRedactor:
    """Replaces e-mail addresses in text, but keeps file names that only resemble one."""

    def __init__(self, paths: Iterable[str]) -> None:
        """Exempt the file names in `paths`, unless a name is an address without its extension.

        For example, getty@tty.sh is kept, and ada@example.org.py is redacted.
        """
        file_names = (basename(path) for path in paths if "@" in path)
        self._exempt_names = {
            name for name in file_names if not _DOMAIN_PATTERN.search(splitext(name)[0])
        }

    def redact(self, text: str) -> str:
        """Return `text` with each address replaced by `REDACTED_ADDRESS`."""
        if "@" not in text:
            return text
        return _ADDRESS_PATTERN.sub(
            lambda match: match[0] if match[0] in self._exempt_names else REDACTED_ADDRESS, text
        )

    def redact_and_truncate(self, text: str, max_length: int = MAX_TEXT_CHARACTERS) -> str:
        """Redact `text` and then truncate it. The reverse order could leave part of an address."""
        return truncate_text(self.redact(text), max_length)

    def redact_recursively(self, value: Any) -> Any:
        """Return a copy of `value` with every string redacted and its control characters escaped.

        Dataclasses become dictionaries, and tuples become lists. Every variable of the report's
        template must pass through this method.
        """
        if isinstance(value, str):
            return escape_for_terminal(self.redact(value))
        if is_dataclass(value):
            value = {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, dict):
            return {key: self.redact_recursively(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact_recursively(item) for item in value]
        return value
