"""Escape untrusted text, so that no terminal, CI runner or spreadsheet executes it."""

import re

# Control characters, and the marks that reverse the direction of text.
_CONTROL_CHARACTER = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# The first character of a command that a CI runner executes anywhere in a line of its log.
INLINE_LOG_COMMAND_START = r"#(?=#(?:vso|teamcity)?\[)"
# GitHub's `::command` counts only at the start of a line, but any word may be wrapped to there.
_WORKFLOW_COMMAND_START = (
    r":(?<!\S:)(?=:(?i:error|warning|notice|debug|echo|(?:end)?group|stop-commands"
    r"|(?:add|remove|save|set|internal)-[a-z-]+)\b)"
)
_UNSAFE_CHARACTER = re.compile(
    f"{_CONTROL_CHARACTER}|{INLINE_LOG_COMMAND_START}|{_WORKFLOW_COMMAND_START}"
)
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_for_terminal(text: str) -> str:
    """Return `text` on one line, with its control characters and CI log commands escaped."""
    if text.isprintable() and "##" not in text and "::" not in text:
        return text  # Most text takes this path, which is many times faster than the pattern.
    return _UNSAFE_CHARACTER.sub(lambda match: _escape_character(match[0]), text)


def escape_for_spreadsheet(text: str) -> str:
    """Return `text`, prefixed with an apostrophe if a spreadsheet would run it as a formula.

    A formula that is already behind apostrophes gets one more, so the escape is reversible.
    """
    return f"'{text}" if text.lstrip("'").startswith(FORMULA_PREFIXES) else text


def escape_log_commands(json_text: str) -> str:
    """Return equivalent JSON in which a CI runner that reads the log finds no command."""
    return re.sub(INLINE_LOG_COMMAND_START, r"\\u0023", json_text)


def _escape_character(character: str) -> str:
    return f"\\x{ord(character):02x}" if character in "#:" else ascii(character)[1:-1]
