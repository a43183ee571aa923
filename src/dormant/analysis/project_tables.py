"""Read one labelled table for each project from tables, directories, repositories and corpora.

The studies take such inputs, and so does `evaluate` for a split by project.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

import polars as pl

from dormant.analysis.corpus_store.reader import is_corpus, read_corpus
from dormant.analysis.labelled_tables import is_table_source, load_labelled_table
from dormant.analysis.repository_list import RepositoryLocation, assign_names
from dormant.common.errors import DormantError
from dormant.common.progress import track_progress
from dormant.common.urls import is_git_url, strip_credentials
from dormant.config.options import MiningOptions, drop_none_values
from dormant.datasets.projects import count_projects
from dormant.datasets.provenance import InputRecord, describe_input
from dormant.datasets.reader import TableSource
from dormant.datasets.roles import ColumnSelection
from dormant.datasets.table import list_metric_names

# The keys of a mapping are the names of the projects.
ProjectInputs = TableSource | Iterable[TableSource] | Mapping[str, TableSource]

# The snoring paper's authors publish three files for each project: NAME_train_star has the training
# rows with hindsight labels, NAME_train has them with snoring labels, and NAME_test the test rows.
_SPLIT_FILE_KINDS = ("train_star", "train", "test")
_SUFFIX_REGEX = r"(\.(csv|tsv|arff)(\.gz)?|\.parquet)$"
_TABLE_SUFFIX = re.compile(_SUFFIX_REGEX, re.IGNORECASE)
_SPLIT_FILE_NAME = re.compile(
    rf"(?P<name>.+)_({'|'.join(_SPLIT_FILE_KINDS)})(?P<suffix>{_SUFFIX_REGEX})", re.IGNORECASE
)


@dataclass(frozen=True)
class ProjectTables:
    """The data set of one project. The optional tables exist only if it is already split."""

    name: str
    table: pl.DataFrame  # All rows or, if it is split, the training rows with hindsight labels.
    snoring_table: pl.DataFrame | None = None  # The training rows, labelled as of their end.
    test_table: pl.DataFrame | None = None
    inputs: tuple[InputRecord, ...] = ()  # The name and checksum of each table's source.

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the schemas and rows of the tables. It does not depend on `name`."""
        checksum = hashlib.sha256()
        for table in (self.table, self.snoring_table, self.test_table):
            if table is not None:
                checksum.update(repr((table.schema, table.height)).encode())
                checksum.update(table.hash_rows().to_numpy().tobytes())
        return checksum.hexdigest()


@dataclass(frozen=True)
class _ProjectSource:
    """The tables or the repository of one project, before they are read."""

    name: str | None  # None if the name is to be derived from the path.
    parts: tuple[TableSource, ...]  # One source, or one for each of `_SPLIT_FILE_KINDS`.

    @property
    def location(self) -> RepositoryLocation:
        """The address without its file suffix and split kind, from which a name is derived."""
        address = str(self.parts[0])
        if len(self.parts) > 1:
            return RepositoryLocation(_SPLIT_FILE_NAME.sub(r"\g<name>", address))
        return RepositoryLocation(_TABLE_SUFFIX.sub("", address))

    @property
    def is_repository(self) -> bool:
        """Whether the source must be mined."""
        return not is_table_source(self.parts[0], {})

    @property
    def deduplication_key(self) -> tuple[object, ...]:
        """A key that is equal for two sources with the same name and the same files or frames."""
        part_keys = (
            id(part) if isinstance(part, pl.DataFrame) else os.path.realpath(part)
            for part in self.parts
        )
        return (self.name, *part_keys)


def has_multiple_projects(inputs: ProjectInputs) -> bool:
    """Return whether `inputs` is a collection of projects rather than one table or repository."""
    if isinstance(inputs, str | os.PathLike):
        return is_corpus(inputs) or bool(_list_table_files(Path(inputs)))
    if isinstance(inputs, list | tuple):
        return len(inputs) != 1 or has_multiple_projects(inputs[0])
    return isinstance(inputs, Mapping)


def read_projects(
    inputs: ProjectInputs,
    output_directory: Path | None,
    column_selection: ColumnSelection,
    options: MiningOptions,
    skip_reasons: dict[str, str],
) -> Iterator[ProjectTables]:
    """Validate the arguments immediately, and return an iterator that reads each project.

    `output_directory` must not be a directory of input tables. `options` apply to the inputs that
    are repositories. A project that cannot be read is added to `skip_reasons` under its name.
    """
    sources = _list_sources(inputs, output_directory)
    _validate_mining_options(options, sum(source.is_repository for source in sources))
    derived_names = assign_names([source.location for source in sources if not source.name], {})

    def iter_projects() -> Iterator[ProjectTables]:
        used_names: set[str] = set()
        for source in track_progress(sources, "Reading", len(sources)):
            name = _reserve_name(source.name or derived_names[source.location.key], used_names)
            try:
                yield _read_project(name, source, column_selection, options)
            except DormantError as error:
                reason = str(error)
                if source.is_repository:
                    reason = source.location.redact_credentials(reason)
                skip_reasons[name] = reason

    return iter_projects()


def split_by_project(projects: Iterable[ProjectTables]) -> Iterator[ProjectTables]:
    """Yield `projects`, but split any table whose column `project` has several values."""
    used_names: set[str] = set()
    for project in projects:
        if count_projects(project.table) < 2:
            yield replace(project, name=_reserve_name(project.name, used_names))
            continue
        table = project.table.with_columns(pl.col("project").fill_null(project.name))
        for name in table["project"].unique(maintain_order=True):
            yield replace(
                project,
                name=_reserve_name(name, used_names),
                table=table.filter(project=name),
                snoring_table=_select_project_rows(project.snoring_table, name),
                test_table=_select_project_rows(project.test_table, name),
            )


def _select_project_rows(table: pl.DataFrame | None, name: str) -> pl.DataFrame | None:
    if table is None or "project" not in table.columns:
        return table
    return table.filter(project=name)


def _list_sources(inputs: ProjectInputs, output_directory: Path | None) -> list[_ProjectSource]:
    """Return the distinct projects that `inputs` refers to. Raise an error if there is none."""
    if isinstance(inputs, str | os.PathLike | pl.DataFrame):
        inputs = [inputs]
    named_inputs = (
        inputs.items() if isinstance(inputs, Mapping) else ((None, item) for item in inputs)
    )
    sources = [
        source
        for name, item in named_inputs
        for source in _expand_input(name, item, output_directory)
    ]
    if not sources:
        raise DormantError("There is nothing to study. Pass tables, repositories or a corpus.")
    # Duplicates arise if several of a project's three files are passed, or a directory together
    # with a file in it.
    return list({source.deduplication_key: source for source in sources}.values())


def _expand_input(
    name: str | None, item: TableSource, output_directory: Path | None
) -> Iterator[_ProjectSource]:
    """Yield each project of one input. A corpus or a directory of tables does not use `name`."""
    if isinstance(item, pl.DataFrame):
        yield _ProjectSource(name or "table", (item,))
    elif is_corpus(item):
        for repository_name, table in read_corpus(item):
            yield _ProjectSource(repository_name, (table,))
    elif is_git_url(item):
        yield _ProjectSource(name, (item,))
    elif not (path := Path(item).expanduser().absolute()).exists():
        raise DormantError(
            f"There is no file or directory {strip_credentials(item)}. Check the path.",
            code="not-found",
        )
    elif table_paths := _list_table_files(path):
        if output_directory and output_directory.resolve() == path.resolve():
            raise DormantError(
                f"The output files would mix with the input tables in {item}. Choose another"
                " directory for `output=`.",
                code="would-overwrite",
            )
        for table_path in table_paths:
            yield _create_file_source(None, table_path)
    elif path.is_dir():
        yield _ProjectSource(name, (path.resolve(),))
    else:
        yield _create_file_source(name, path)


def _list_table_files(directory: Path) -> list[Path]:
    """Return the sorted tables in `directory`. The CSV files of a repository do not count."""
    if not directory.is_dir() or (directory / ".git").exists() or (directory / "HEAD").is_file():
        return []
    return sorted(
        path
        for path in directory.iterdir()
        if not path.name.startswith(".") and _TABLE_SUFFIX.search(path.name) and path.is_file()
    )


def _create_file_source(name: str | None, path: Path) -> _ProjectSource:
    """Return a source with all three split files if `path` is one of them, else with `path`."""
    if match := _SPLIT_FILE_NAME.fullmatch(path.name):
        siblings_by_name = {sibling.name.lower(): sibling for sibling in path.parent.iterdir()}
        expected_names = [
            f"{match['name']}_{kind}{match['suffix']}".lower() for kind in _SPLIT_FILE_KINDS
        ]
        if set(expected_names) <= siblings_by_name.keys():
            parts = tuple(siblings_by_name[file_name] for file_name in expected_names)
            return _ProjectSource(name, parts)
    return _ProjectSource(name, (path,))


def _validate_mining_options(options: MiningOptions, repository_count: int) -> None:
    option_names = list(drop_none_values(options))
    if option_names and not repository_count:
        raise DormantError(
            f"The option '{option_names[0]}' applies to mining, but no input is a repository."
            " Omit it."
        )
    if repository_count > 1 and "bugs" in option_names:
        raise DormantError(
            f"`bugs=` would apply the same bugs to all {repository_count} repositories. Mine each"
            " repository with its own bugs, or build a corpus with {name} in `bugs=`, and pass"
            " the result."
        )


def _reserve_name(name: str, used_names: set[str]) -> str:
    """Return the first unused of "name", "name (2)" and so on, and add it to `used_names`."""
    unique_name, suffix_numbers = name, count(2)
    while unique_name in used_names:
        unique_name = f"{name} ({next(suffix_numbers)})"
    used_names.add(unique_name)
    return unique_name


def _read_project(
    name: str, source: _ProjectSource, column_selection: ColumnSelection, options: MiningOptions
) -> ProjectTables:
    """Read or mine the tables of `source`. The first table determines the metrics of the others."""

    def read_part(
        part: TableSource, selection: ColumnSelection, metric_names: Sequence[str] | None
    ) -> pl.DataFrame:
        part_options = {} if is_table_source(part, {}) else options
        return load_labelled_table(part, selection, part_options, None, metric_names).table

    first_part, *other_parts = source.parts
    table = read_part(first_part, column_selection, None)
    snoring_table = test_table = None
    if other_parts:
        # The other tables may lack the ignored columns.
        selection, metric_names = replace(column_selection, ignore=()), list_metric_names(table)
        snoring_table, test_table = (
            read_part(part, selection, metric_names) for part in other_parts
        )
    input_records = tuple(describe_input(part, table) for part in source.parts)
    return ProjectTables(name, table, snoring_table, test_table, input_records)
