"""Convert the keyword arguments that the library's messages name into command-line flags."""

import json
import re
import shlex

from dormant.common.errors import OPTION_PATTERN

# The options whose flag is not simply their name with hyphens.
_FLAG_NAMES = {
    "label": "label-column",
    "release": "release-column",
    "resolutions": "resolution",
}


def convert_options_to_flags(message: str) -> str:
    """Return `message` with each option, such as `rev="v1"`, written as a flag: --rev v1."""
    return OPTION_PATTERN.sub(_format_flag, message)


def _format_flag(option: re.Match[str]) -> str:
    name, value = option.groups()
    # `labels=` without a value belongs to `bugs`, whose flag is the repeatable --label. With a
    # value it belongs to `evaluate`, whose flag is --labels.
    flag = "label" if name == "labels" and not value else _FLAG_NAMES.get(name, name)
    if value.startswith('"'):
        value = shlex.quote(json.loads(value, strict=False))
    return f"--{flag.replace('_', '-')} {'' if value == 'True' else value}".rstrip()
