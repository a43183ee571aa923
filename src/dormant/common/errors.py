"""The exception for bad usage or input, and functions that build its common messages."""

import errno
import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Literal

from dormant.common.urls import redact_credentials, strip_credentials

ErrorCode = Literal[
    "bad-option",
    "unknown-name",
    "bad-settings",
    "no-repository",
    "bad-revision",
    "incomplete-clone",
    "not-found",
    "nothing-selected",
    "too-little-data",
    "bad-file",
    "newer-format",
    "too-large",
    "would-overwrite",
    "disk",
    "git-failed",
    "server-failed",
    "worker-failed",
    "unavailable",
]
# Messages name an option as `rev=`, or with a value as `rev="v1"`. The command line and the MCP
# server use this pattern to convert that to their own syntax, such as --rev v1.
OPTION_PATTERN = re.compile(r'`([a-z_]+)=("(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"|[\w.]*)`')
# Messages quote a command that fetches missing history. The output formats keep it in one piece.
FETCH_COMMAND_REGEX = r"`git fetch [^`]*[^`\s]`"


class DormantError(Exception):
    """Bad usage or input. The message names the cause and the remedy, and has no credentials.

    `code` is the category of the error. `about` is the path, name or revision that caused it.
    """

    def __init__(self, message: str, code: ErrorCode = "bad-option", about: object = None) -> None:
        super().__init__(redact_credentials(message))
        self.code = code
        self.about = None if about is None else strip_credentials(str(about))

    @property
    def options(self) -> tuple[str, ...]:
        """The keyword arguments that the message names as the cause or as the remedy."""
        return tuple(dict.fromkeys(name for name, _ in OPTION_PATTERN.findall(str(self))))


def format_option(name: str, value: str) -> str:
    """Return the option in the syntax of `OPTION_PATTERN`, with `value` quoted and escaped."""
    return f"`{name}={json.dumps(value, ensure_ascii=False)}`"


def create_unknown_name_error(kind: str, name: str, choices: Iterable[str]) -> DormantError:
    """Return the error for a `name` that is not in `choices`, suggesting the most similar one.

    `kind` is the noun for what the name should identify, such as "learner".
    """
    choices = list(choices)
    matches = get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean '{matches[0]}'?" if matches else f"Choose from: {', '.join(choices)}."
    return DormantError(f"Unknown {kind} '{name}'. {hint}", code="unknown-name", about=name)


def create_disk_error(error: OSError, operation: str = "") -> DormantError:
    """Convert `error` to a `DormantError` with a remedy that suits its `errno`.

    `operation` starts the message, as in "Cannot write out.csv".
    """
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        hint = "Free some space, or choose another disk (set TMPDIR for temporary files)."
    else:
        hint = "Check the path and its permissions."
    if not operation:
        operation = f"Cannot use {error.filename}" if error.filename else "Cannot read or write"
    return DormantError(f"{operation}: {error.strerror or error}. {hint}", code="disk")


def require_extra(module_name: str, extra_name: str) -> None:
    """Raise an error that names the package extra to install, if `module_name` is missing."""
    if find_spec(module_name) is None:
        raise DormantError(
            f"This feature requires the package {module_name}. In a clone of Dormant, run:"
            f" pip install '.[{extra_name}]'",
            code="unavailable",
            about=module_name,
        )
