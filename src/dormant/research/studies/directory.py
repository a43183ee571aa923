"""Write a study's output directory without replacing any file that the study did not write.

The manifest, `study.json`, lists the files that belong to the study. A later run replaces or
deletes only those.
"""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from dormant.common.errors import DormantError
from dormant.common.escaping import escape_for_spreadsheet
from dormant.common.files import replace_atomically, write_text
from dormant.research.studies.study import Study

Manifest = dict[str, Any]  # The JSON document in `MANIFEST_FILE`.

FORMAT_VERSION = 1
MANIFEST_FILE = "study.json"
PAGE_FILE = "index.html"
TASKS_DIRECTORY = ".tasks"
_TABLE_NAMES = ("summary", "projects", "scores", "skipped", "hindsight", "ranks", "rq[123]-*")
_RESERVED_GLOBS = (MANIFEST_FILE, PAGE_FILE, *(f"{name}.csv" for name in _TABLE_NAMES))
# A file is deleted only if it matches one of these, whatever paths an edited manifest lists.
_DELETABLE_GLOBS = ("*.csv", "figures/*", "latex/*")


def prepare_directory(directory: Path, study_name: str) -> Path:
    """Create and return the subdirectory for task results.

    Raise an error if `directory` contains the other study, or has no manifest but contains a file
    that the study would replace.
    """
    manifest = read_manifest(directory)
    if manifest and manifest.get("study") != study_name:
        raise DormantError(
            f"{directory} contains another study, which would be overwritten. Choose another"
            " directory.",
            code="would-overwrite",
            about=directory,
        )
    if not manifest:
        conflicting_paths = (path for glob in _RESERVED_GLOBS for path in directory.glob(glob))
        if conflicting_path := next(conflicting_paths, None):
            raise _create_overwrite_error(conflicting_path)
    # Writing this file also detects an unwritable directory before any model is trained.
    write_text(directory / TASKS_DIRECTORY / ".gitignore", "*\n")
    return directory / TASKS_DIRECTORY


def write_study(study: Study, directory: Path, report_files: Mapping[str, bytes]) -> None:
    """Write the manifest, each table as CSV, and `report_files`, which has relative paths as keys.

    The files of an earlier run are deleted, including those that this run does not write again.
    """
    prepare_directory(directory, study.name)
    previous_manifest = read_manifest(directory)
    previous_files = {*previous_manifest.get("tables", ()), *previous_manifest.get("files", ())}
    for name in report_files:
        if name != PAGE_FILE and name not in previous_files and (directory / name).exists():
            raise _create_overwrite_error(directory / name)
    for glob in _DELETABLE_GLOBS:
        for path in list(directory.glob(glob)):
            if path.relative_to(directory).as_posix() in previous_files:
                path.unlink()

    # The manifest is written first, so that it lists every file that a killed run leaves behind.
    manifest = _build_manifest(study) | {"files": list(report_files)}
    write_text(directory / MANIFEST_FILE, json.dumps(manifest, indent=2) + "\n")
    skipped_table = pl.DataFrame(manifest["skipped"], {"project": pl.String, "reason": pl.String})
    escaped_strings = pl.col(pl.String).map_elements(escape_for_spreadsheet, pl.String)
    for name, table in {**study.tables, "skipped": skipped_table}.items():
        write_text(directory / f"{name}.csv", table.with_columns(escaped_strings).write_csv())
    for name, content in report_files.items():
        with replace_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(content)


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest in `directory`, or {} if it is missing or is not a study's manifest."""
    path = directory / MANIFEST_FILE
    try:
        manifest = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(manifest, dict) or "format_version" not in manifest:
        return {}
    if manifest["format_version"] != FORMAT_VERSION:
        raise DormantError(
            f"{path} has format version {manifest['format_version']!r}, but this release reads only"
            f" version {FORMAT_VERSION}. Upgrade Dormant, or choose another directory.",
            code="newer-format",
        )
    return manifest


def _build_manifest(study: Study) -> Manifest:
    return {
        "format_version": FORMAT_VERSION,
        "dormant": version("dormant"),
        "study": study.name,
        "inputs": study.inputs,
        "settings": study.settings,
        "projects": study.projects,
        "skipped": [{"project": name, "reason": reason} for name, reason in study.skipped.items()],
        "findings": study.findings,
        "notes": study.notes,
        "summary": study.tables["summary"].to_dicts() if "summary" in study.tables else [],
        "tables": [f"{name}.csv" for name in (*study.tables, "skipped")],
    }


def _create_overwrite_error(path: Path) -> DormantError:
    return DormantError(
        f"The study would replace {path}, which it did not write. Choose another directory.",
        code="would-overwrite",
        about=path,
    )
