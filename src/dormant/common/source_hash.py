"""Identify the installed source code, since different commits can share a version number."""

import hashlib
import os
from functools import cache
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_SOURCE_SUFFIXES = (".py", ".json", ".toml", ".scm")


@cache
def get_source_hash() -> str:
    """Return 16 hexadecimal digits that depend only on the package's code and data files."""
    checksum = hashlib.sha256()
    for directory, subdirectories, file_names in os.walk(_PACKAGE_DIRECTORY):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for file_name in sorted(file_names):
            if file_name.endswith(_SOURCE_SUFFIXES):
                # A `Path` and a buffer for each of some 400 files would double the time.
                with open(f"{directory}/{file_name}", "rb", buffering=0) as file:  # noqa: PTH123
                    checksum.update(file.read())
    return checksum.hexdigest()[:16]
