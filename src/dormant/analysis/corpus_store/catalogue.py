"""A corpus directory: its data sets, and the SQLite catalogue of each repository's outcome."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from dormant.common.errors import DormantError, create_disk_error
from dormant.common.files import StrPath, acquire_file_lock, replace_atomically

CATALOGUE_FILE = "catalogue.sqlite"
DATASETS_DIRECTORY = "datasets"
RETIRED_DIRECTORY = "retired"
FORMAT_VERSION = 1
APPLICATION_ID = 0x444F524D  # "DORM" in ASCII
BUSY_TIMEOUT_SECONDS = 60
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE repositories (
    name TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE, source TEXT NOT NULL, status TEXT NOT NULL,
    reason TEXT, head TEXT, rows INTEGER, defective_rows INTEGER, seconds REAL,
    sha256 TEXT, request TEXT, mined_state TEXT, measured_state TEXT,
    facts TEXT, listing TEXT, notes TEXT
);
CREATE TABLE scores (
    repository TEXT NOT NULL REFERENCES repositories, criterion TEXT NOT NULL,
    value NUMERIC, threshold NUMERIC, verdict TEXT NOT NULL, detail TEXT NOT NULL,
    PRIMARY KEY (repository, criterion)
);
COMMIT;
"""
_JSON_COLUMNS = ("facts", "listing", "notes")
# Matches the temporary files that `replace_atomically` leaves behind if its process is killed.
_TEMPORARY_DATASET_GLOB = f"{DATASETS_DIRECTORY}/.{'[0-9a-f]' * 8}.*.parquet"

EntryStatus = Literal["pending", "mined", "filtered", "failed"]
CriterionVerdict = Literal["pass", "fail", "unknown"]


@dataclass(frozen=True)
class CriterionResult:
    """A repository's result for one criterion of `dormant score`: a row of the table `scores`."""

    criterion: str
    value: float | None  # None if it could not be measured.
    threshold: float | None  # None if the criterion is disabled.
    verdict: CriterionVerdict
    detail: str  # An explanation of `value` for display.


@dataclass(frozen=True)
class CatalogueEntry:
    """The outcome for one repository.

    The fields are the columns of the table `repositories`, in order, followed by `criteria`.
    Stored catalogues and MongoDB documents depend on their names.
    """

    name: str  # The stem of the data set's file name.
    key: str  # The normalized address; see `RepositoryLocation.key`.
    source: str  # The address without credentials.
    status: EntryStatus = "pending"
    reason: str | None = None  # Why the status is "filtered" or "failed".
    head: str | None = None  # The id of the commit that was scored.
    rows: int | None = None
    defective_rows: int | None = None
    seconds: float | None = None  # The duration of the last job that had new work or failed.
    sha256: str | None = None  # The data set's checksum, or None if there is no data set.
    request: str | None = None  # A hash of the options with which the data set was mined.
    mined_state: str | None = None  # The repository's state hash when the data set was mined.
    measured_state: str | None = None  # The repository's state hash when `facts` was measured.
    facts: dict[str, Any] | None = None  # The fields of a `RepositoryStatistics`.
    listing: dict[str, Any] | None = None  # The fields of a `Listed`, if `collect` supplied one.
    notes: tuple[str, ...] = ()  # The messages that the job logged.
    criteria: tuple[CriterionResult, ...] = ()


_COLUMNS = [field.name for field in fields(CatalogueEntry) if field.name != "criteria"]


class Catalogue:
    """An open corpus directory. Use `open_for_reading` or `open_for_writing` to create one."""

    def __init__(self, directory: Path, connection: sqlite3.Connection) -> None:
        self.directory = directory
        self._connection = connection

    def read_entries(self) -> dict[str, CatalogueEntry]:
        """Return every entry by its key, in order of name."""
        criteria_by_name = defaultdict(list)
        for name, *cells in self._connection.execute("SELECT * FROM scores ORDER BY rowid"):
            criteria_by_name[name].append(CriterionResult(*cells))
        entries_by_key = {}
        query = f"SELECT {', '.join(_COLUMNS)} FROM repositories ORDER BY name"
        for row in self._connection.execute(query):
            values = dict(zip(_COLUMNS, row, strict=True))
            values |= {column: json.loads(values[column]) for column in _JSON_COLUMNS}
            values["notes"] = tuple(values["notes"])
            values["criteria"] = tuple(criteria_by_name[values["name"]])
            entries_by_key[values["key"]] = CatalogueEntry(**values)
        return entries_by_key

    def save_entries(self, entries: Iterable[CatalogueEntry]) -> None:
        """Insert or replace `entries` and their criteria in one transaction."""
        insert_entry = f"INSERT INTO repositories VALUES ({', '.join('?' * len(_COLUMNS))})"
        insert_score = "INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?)"
        with self._connection:
            for entry in entries:
                self._delete_rows(entry)
                values = dict(vars(entry))
                values |= {column: json.dumps(values[column]) for column in _JSON_COLUMNS}
                self._connection.execute(insert_entry, [values[column] for column in _COLUMNS])
                score_rows = [(entry.name, *astuple(result)) for result in entry.criteria]
                self._connection.executemany(insert_score, score_rows)

    def remove_entry(self, entry: CatalogueEntry) -> None:
        """Delete `entry` from the catalogue, and retire its data set."""
        self.retire_dataset(entry)
        with self._connection:
            self._delete_rows(entry)

    def get_dataset_path(self, entry: CatalogueEntry) -> Path:
        """Return the path of the data set, and reject a name that would leave the directory."""
        if Path(entry.name).name != entry.name:
            raise DormantError(
                f"The catalogue of {self.directory} is damaged: the name '{entry.name}' is not a"
                " file name. Build the corpus in a new directory.",
                code="bad-file",
            )
        return self.directory / DATASETS_DIRECTORY / f"{entry.name}.parquet"

    def is_dataset_intact(self, entry: CatalogueEntry) -> bool:
        """Return whether the data set's file exists and has the checksum `entry.sha256`."""
        path = self.get_dataset_path(entry)
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == entry.sha256

    def write_dataset(self, entry: CatalogueEntry, parquet: bytes) -> str:
        """Write the data set of `entry` atomically, and return its SHA-256 checksum."""
        with replace_atomically(self.get_dataset_path(entry)) as temporary_path:
            temporary_path.write_bytes(parquet)
        return hashlib.sha256(parquet).hexdigest()

    def retire_dataset(self, entry: CatalogueEntry) -> None:
        """Move the data set of `entry`, if there is one, to `RETIRED_DIRECTORY`.

        It is not deleted, because its repository may no longer be available.
        """
        if (path := self.get_dataset_path(entry)).exists():
            (self.directory / RETIRED_DIRECTORY).mkdir(exist_ok=True)
            path.replace(self.directory / RETIRED_DIRECTORY / path.name)

    def _delete_rows(self, entry: CatalogueEntry) -> None:
        self._connection.execute("DELETE FROM scores WHERE repository = ?", [entry.name])
        self._connection.execute("DELETE FROM repositories WHERE name = ?", [entry.name])


def has_catalogue(directory: StrPath) -> bool:
    """Return whether `directory` contains `CATALOGUE_FILE`, without validating that file."""
    return Path(directory, CATALOGUE_FILE).is_file()


@contextmanager
def open_for_reading(directory: StrPath) -> Iterator[Catalogue]:
    """Yield the existing catalogue in `directory`. No lock is taken."""
    if not has_catalogue(directory):
        raise DormantError(
            f"{directory} contains no {CATALOGUE_FILE}. Build the corpus with `dormant corpus`.",
            code="not-found",
            about=directory,
        )
    with _open_catalogue(Path(directory), create=False) as catalogue:
        yield catalogue


@contextmanager
def open_for_writing(directory: Path) -> Iterator[Catalogue]:
    """Yield the catalogue in `directory` under an exclusive lock, and create it if necessary.

    The lock is released even if the process is killed.
    """
    with ExitStack() as stack:
        try:
            (directory / DATASETS_DIRECTORY).mkdir(parents=True, exist_ok=True)
            stack.enter_context(acquire_file_lock(directory / ".lock", blocking=False))
        except TimeoutError:
            raise DormantError(
                f"Another run is building {directory}. Wait until it has finished.",
                code="disk",
                about=directory,
            ) from None
        except OSError as error:
            raise create_disk_error(error, f"Cannot write to {directory}") from None
        for temporary_path in directory.glob(_TEMPORARY_DATASET_GLOB):
            temporary_path.unlink()
        with _open_catalogue(directory, create=True) as catalogue:
            yield catalogue


def check_format_version(version: int, location: str) -> None:
    """Raise an error if the corpus at `location` has a `version` above `FORMAT_VERSION`."""
    if version > FORMAT_VERSION:
        raise DormantError(
            f"{location} has format version {version}, but this release reads only versions up to"
            f" {FORMAT_VERSION}. Upgrade Dormant.",
            code="newer-format",
            about=location,
        )


@contextmanager
def _open_catalogue(directory: Path, *, create: bool) -> Iterator[Catalogue]:
    """Yield a validated catalogue. An SQLite error in the context becomes a `DormantError`."""
    path = directory / CATALOGUE_FILE
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS)) as connection:
            if create and not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                connection.executescript(_SCHEMA)
            if connection.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise DormantError(
                    f"{path} is not a Dormant catalogue. Choose another directory.",
                    code="bad-file",
                    about=path,
                )
            [version] = connection.execute("PRAGMA user_version").fetchone()
            check_format_version(version, str(path))
            yield Catalogue(directory, connection)
    except sqlite3.Error as error:
        raise DormantError(
            f"Cannot use {path}: {error}. Check the free disk space. If the file is damaged,"
            " move it away and run `dormant corpus` again.",
            code="disk",
            about=path,
        ) from None
