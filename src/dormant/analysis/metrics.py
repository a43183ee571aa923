"""The `metrics` command: measure the product metrics of files on disk."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.common.progress import track_progress
from dormant.languages.selection.content_rules import convert_to_utf8, is_binary
from dormant.languages.selection.file_selection import FileSelection
from dormant.languages.selection.gitattributes import GITATTRIBUTES_FILE_NAME, parse_attribute_rules
from dormant.metrics.base import AnyMetric, MetricValues
from dormant.metrics.catalogue import list_set_names, parse_set_names
from dormant.metrics.product import PRODUCT_FAMILIES, measure_file

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)

MAX_FILE_MEGABYTES = 32
_READ_CHUNK_BYTES = 2**16


@dataclass(frozen=True, kw_only=True)
class MetricsRequest:
    """The options of `metrics`."""

    metrics: Sequence[str] = ()  # Each item names one or more sets, separated by commas.

    def __post_init__(self) -> None:
        self.get_set_names()

    def get_set_names(self) -> list[str]:
        """Return the requested sets, or all product sets. Raise if a name is unknown."""
        return parse_set_names(self.metrics, PRODUCT_FAMILIES) or list_set_names(PRODUCT_FAMILIES)


@dataclass(frozen=True)
class MeasuredFile:
    """The product metrics of one file. The field names are JSON keys."""

    path: str  # As the user gave it, or under the directory that the user gave.
    metrics: MetricValues  # Only those that apply to the file's language.


def run_metrics(paths: Iterable[StrPath], request: MetricsRequest) -> list[MeasuredFile]:
    """Measure each of `paths` in order. A directory is replaced with its source files."""
    set_names = request.get_set_names()
    file_paths = [file_path for path in paths for file_path in _expand_path(os.fspath(path))]
    measured_files = []
    for path in track_progress(file_paths, "Measuring files", len(file_paths)):
        text = _read_file(path)
        if is_binary(text):
            raise DormantError(
                f"{path} is binary. Pass only text files that are encoded as UTF-8.",
                code="bad-file",
                about=path,
            )
        # The absolute path includes the directories that identify a file as Ansible's.
        values = measure_file(Path(path).absolute().as_posix(), text, set_names)
        if None in values.values():
            log.warning(f"{path} cannot be parsed, so it has only text metrics.")
        measured_files.append(MeasuredFile(path, values))
    return measured_files


def list_present_metrics(files: Iterable[MeasuredFile]) -> list[AnyMetric]:
    """Return the metrics that at least one of `files` has, in the order of the catalogue."""
    present_ids = {metric_id for file in files for metric_id in file.metrics}
    return [
        metric
        for family in PRODUCT_FAMILIES
        for metric in family.metrics
        if metric.id in present_ids
    ]


def build_metrics_table(files: Sequence[MeasuredFile]) -> "pl.DataFrame":
    """Return one row for each of `files`, with `path` and each metric that any of them has."""
    import polars as pl  # The command line prints its output without this slow import.

    # A file name that is not valid UTF-8 has surrogates, which polars cannot store.
    paths = [file.path.encode(errors="backslashreplace").decode() for file in files]
    metric_columns = (
        pl.Series(
            metric.id,
            [file.metrics.get(metric.id) for file in files],
            pl.Int64 if metric.is_integer else pl.Float64,
        )
        for metric in list_present_metrics(files)
    )
    return pl.DataFrame([pl.Series("path", paths, pl.String), *metric_columns])


def _expand_path(path: str) -> list[str]:
    """Return the sorted source files under `path` if it is a directory, or else `path` itself."""
    if not Path(path).is_dir():
        return [path]
    source_paths = sorted(_iter_source_files(Path(path)))
    if not source_paths:
        raise DormantError(
            f"The directory {path} contains no source files. Pass the files to measure by name.",
            code="nothing-selected",
            about=path,
        )
    return source_paths


def _iter_source_files(root: Path) -> Iterator[str]:
    """Yield the files under `root` that the default selection includes, except symbolic links."""
    attribute_texts = {
        path.relative_to(root).as_posix(): _read_file(str(path))
        for path in root.rglob(GITATTRIBUTES_FILE_NAME)
        if path.is_file()
    }
    selection = FileSelection(attributes=parse_attribute_rules(attribute_texts))
    for directory, subdirectories, file_names in os.walk(root):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        for path in (Path(directory, name) for name in file_names):
            relative_path = path.relative_to(root).as_posix()
            is_excluded = selection.get_path_exclusion(relative_path)
            if is_excluded or path.is_symlink() or not path.is_file():
                continue
            # The name of `root` itself, such as tasks or group_vars, can identify Ansible files.
            path_variants = (relative_path, f"{root.resolve().name}/{relative_path}")
            text = _read_file(str(path))
            if not all(selection.get_content_exclusion(variant, text) for variant in path_variants):
                yield str(path)


def _read_file(path: str) -> bytes:
    """Return the content of `path` as UTF-8. Raise if it exceeds `MAX_FILE_MEGABYTES`."""
    max_bytes = MAX_FILE_MEGABYTES * 2**20
    try:
        with Path(path).open("rb") as file:
            # A single `read(max_bytes)` would allocate that many bytes for every file.
            chunks = iter(partial(file.read, _READ_CHUNK_BYTES), b"")
            text = b"".join(islice(chunks, max_bytes // _READ_CHUNK_BYTES + 1))
    except OSError as error:
        raise DormantError(
            f"Cannot read {path}: {error.strerror}. Check the path.", code="disk", about=path
        ) from error
    if len(text) > max_bytes:
        raise DormantError(
            f"{path} is over {MAX_FILE_MEGABYTES} MB, the limit for one file. Remove it from the"
            " files to measure.",
            code="too-large",
            about=path,
        )
    return convert_to_utf8(text)
