"""The settings that determine what is mined, from options, `dormant.toml` and a preset."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from dormant.common.errors import DormantError, ErrorCode, create_unknown_name_error
from dormant.config.corrections import CORRECTIONS_FILE_NAME, Correction
from dormant.config.options import drop_none_values

SETTINGS_FILE_NAME = "dormant.toml"
MAX_SETTINGS_BYTES = 10_000_000
FORMAT_VERSION = 1

Strings = tuple[str, ...]
HistoryYears = float | Literal["auto", "all"]
# Validated values for some of the fields of `Settings`, by field name.
SettingValues = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """Every choice that changes a mined result. docs/settings.md describes each field."""

    preset: str = ""
    # Files
    include: Strings = ()
    add: Strings = ()
    exclude: Strings = ()
    languages: Strings = ()
    tests: bool = False
    # Releases
    releases: Literal["auto", "tags", "snapshots"] = "auto"
    tags: str = ""
    prereleases: bool = False
    # Fixes
    bugs: Strings = ()
    bug_labels: Strings = ()
    resolutions: Strings = ()
    links: Literal["all", "first"] = "all"
    keywords: bool = False
    fix_words: Literal["default", "iac"] = "default"
    fix_files: Literal["plausible", "all"] = "plausible"
    fix_patterns: Strings = ()
    not_fix_patterns: Strings = ()
    fixes: Strings = ()
    not_fixes: Strings = ()
    # Origins
    affected_versions: bool = True
    proportion: bool = False
    szz: Literal["default", "basic", "oldest", "most-recent", "largest"] = "default"
    ignore_message: bool = False
    ignore_revs: Strings = ()
    corrections: tuple[Correction, ...] = ()
    # Rankings
    history_years: HistoryYears = "auto"
    # Data sets
    metrics: Strings = ()
    # Reviews
    disable: Strings = ()


_IAC_DIRECTORIES = ("playbooks", "meta", "tasks", "handlers", "roles")
PRESETS: dict[str, SettingValues] = {
    "iac": {
        "include": (
            *(f"**/*{directory}/**/*.yml" for directory in _IAC_DIRECTORIES),
            "!*test*",
            "!**/*test*/**",
        ),
        "languages": ("ansible",),
        "releases": "tags",
        "keywords": True,
        "fix_words": "iac",
        "fix_files": "all",
        "affected_versions": False,
        "szz": "oldest",
        "metrics": ("iac",),
    },
    "snoring": {
        "languages": ("java",),
        "tests": True,
        "releases": "tags",
        "links": "first",
        "fix_files": "all",
        "szz": "oldest",
        "metrics": ("snoring",),
    },
}
_TYPES_BY_SETTING = {field.name: field.type for field in fields(Settings)}


def merge_settings(file_values: SettingValues, options: Mapping[str, object]) -> Settings:
    """Return settings in which `options` override `file_values`, and both override the preset.

    `options` are validated here, and one whose value is None is ignored.
    """
    values = file_values | _validate_values(drop_none_values(options))
    return Settings(**PRESETS.get(values.get("preset", ""), {}) | values)


def parse_settings(content: bytes, source: str) -> SettingValues:
    """Return the validated values in a settings file. `source` names it in error messages."""
    try:
        if len(content) > MAX_SETTINGS_BYTES:
            raise DormantError("The file is over 10 MB. Check that it is the right file.")
        document = tomllib.loads(content.decode("utf-8-sig"))
        version = document.pop("version", FORMAT_VERSION)
        if str(version) != str(FORMAT_VERSION):
            raise DormantError(
                f"The file has version {version!r}, and this Dormant reads version"
                f" {FORMAT_VERSION}. Upgrade Dormant.",
                code="newer-format",
            )
        # Paths are rejected here, so that a repository cannot make Dormant read the user's files.
        corrections = _to_sequence(document.get("corrections", []))
        if not all(isinstance(entry, dict) for entry in corrections):
            raise DormantError(
                f"Keep corrections in {CORRECTIONS_FILE_NAME}, each under [[corrections]]."
            )
        return _validate_values(document)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise DormantError(
            f"{source} is not TOML in UTF-8: {error}. Correct the file.",
            code="bad-settings",
            about=source,
        ) from None
    except RecursionError:
        raise DormantError(
            f"{source} is nested too deeply. Each setting is a single value or a flat list.",
            code="bad-settings",
            about=source,
        ) from None
    except DormantError as error:
        code: ErrorCode = error.code if error.code == "newer-format" else "bad-settings"
        raise DormantError(f"{source}: {error}", code=code, about=source) from None


def parse_corrections(content: bytes, source: str) -> tuple[Correction, ...]:
    """Return the entries of a corrections file, which must not contain any other setting."""
    values = parse_settings(content, source)
    if other_names := values.keys() - {"corrections"}:
        raise DormantError(
            f"{source} contains the setting {min(other_names)}. Move it to {SETTINGS_FILE_NAME}.",
            code="bad-settings",
            about=source,
        )
    return tuple(values.get("corrections", ()))


def _validate_values(raw_values: Mapping[str, object]) -> SettingValues:
    values = {name.lower().replace("-", "_"): value for name, value in raw_values.items()}
    return {name: _validate_value(name, value) for name, value in values.items()}


def _validate_value(name: str, value: object) -> object:
    """Return `value` converted to the type of the setting `name`, or raise an error."""
    if name == "corrections":
        sources = _to_sequence(value)
        return tuple(correction for source in sources for correction in _load_corrections(source))
    if isinstance(value, dict):
        raise DormantError(
            f"Settings must be at the top level of the file. Remove the heading [{name}].",
            code="bad-settings",
            about=name,
        )
    if name not in _TYPES_BY_SETTING:
        raise create_unknown_name_error("setting", name, _TYPES_BY_SETTING)
    expected_type = _TYPES_BY_SETTING[name]
    if get_origin(expected_type) is Literal:
        choices = get_args(expected_type)
        if (choice := str(value).lower().replace("_", "-")) not in choices:
            raise create_unknown_name_error(f"value of {name}", str(value), choices)
        return choice
    if expected_type == HistoryYears:
        return _validate_history_years(value)
    if expected_type == Strings:
        return _validate_strings(name, value)
    if type(value) is not expected_type:
        description = "true or false" if expected_type is bool else "a string in quotes"
        raise DormantError(f"{name} must be {description}, got {value!r}.", code="bad-settings")
    if name == "preset":
        preset = str(value).lower()
        if preset and preset not in PRESETS:
            raise create_unknown_name_error("preset", str(value), PRESETS)
        return preset
    return value


def _validate_history_years(value: object) -> object:
    text = str(value).strip().lower()
    if text in ("auto", "all"):
        return text
    if re.fullmatch(r"\d*\.?\d+", text) and float(text) > 0:
        return float(text)
    raise DormantError(
        f'`history_years=` must be a positive number, "auto" or "all", got {value!r}.',
        code="bad-settings",
        about="history_years",
    )


def _validate_strings(name: str, value: object) -> Strings:
    items = _to_sequence(value)
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise DormantError(
            f'{name} must be a list of strings in quotes, such as {name} = ["…"].',
            code="bad-settings",
        )
    strings = tuple(map(str, items))
    if name.endswith("_patterns"):
        for pattern in strings:
            _validate_pattern(name, pattern)
    return strings


def _validate_pattern(name: str, pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise DormantError(
            f"'{pattern}' in {name} is not a valid regular expression: {error}.",
            code="bad-settings",
            about=pattern,
        ) from None


def _load_corrections(source: object) -> tuple[Correction, ...]:
    """Return the corrections in `source`: a `Correction`, a mapping, or the path of a file."""
    if isinstance(source, Correction):
        return (source,)
    if isinstance(source, Mapping):
        return (Correction.from_mapping(source),)
    path = Path(str(source)).expanduser()
    if not path.is_file():
        raise DormantError(
            f"There is no file {path}. Check `corrections=`.", code="not-found", about=path
        )
    return parse_corrections(path.read_bytes(), str(path))


def _to_sequence(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]
