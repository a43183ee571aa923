"""A copy of a corpus in MongoDB, in the collections `repositories`, `scores` and `rows`.

The rows of one data set form a batch. A repository's document names its current batch, and is
replaced only after all rows of a new batch are stored, so a killed run leaves a readable corpus.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl
from pymongo import MongoClient, UpdateOne
from pymongo.database import Database
from pymongo.errors import ConnectionFailure, PyMongoError

from dormant.analysis.corpus_store.catalogue import (
    FORMAT_VERSION,
    CatalogueEntry,
    check_format_version,
)
from dormant.analysis.repository_list import RepositoryLocation, assign_names
from dormant.common.errors import DormantError
from dormant.common.urls import strip_credentials
from dormant.datasets.reader import read_provenance
from dormant.history.cache import compute_digest

Document = dict[str, Any]

DEFAULT_DATABASE = "dormant"  # Used if the URL names no database.
CONNECT_TIMEOUT_SECONDS = 10
MAX_ROWS_PER_REQUEST = 5000
_COLLECTIONS = {"repositories", "scores", "rows"}
_FORMAT_DOCUMENT_ID = "dormant-corpus"
# The key becomes `_id`, the criteria go to `scores`, and the others only matter to a local rerun.
_OMITTED_ENTRY_FIELDS = ("key", "criteria", "facts", "mined_state", "measured_state")


class MongoStore:
    """An open corpus database. Use `open_mongo_store` to create one."""

    def __init__(self, database: Database[Document], display_url: str) -> None:
        self._database = database
        self.display_url = display_url  # The URL without credentials.

    def check_format(self, *, create: bool) -> None:
        """Raise an error unless the database holds a corpus in a supported format version.

        With `create`, a database that has none of a corpus's collections is initialized instead.
        """
        database = self._database
        if format_document := database.format.find_one({"_id": _FORMAT_DOCUMENT_ID}):
            check_format_version(format_document["version"], self.display_url)
        elif not create:
            raise DormantError(
                f"The database '{database.name}' at {self.display_url} contains no corpus. Check"
                " its name, or build a corpus with `store=` to fill it.",
                code="not-found",
            )
        elif _COLLECTIONS.intersection(database.list_collection_names()):
            raise DormantError(
                f"The database '{database.name}' contains another program's data. Name a new"
                " database, as in mongodb://HOST/NAME.",
                code="would-overwrite",
            )
        if create:
            update = {"$setOnInsert": {"version": FORMAT_VERSION}}
            database.format.update_one({"_id": _FORMAT_DOCUMENT_ID}, update, upsert=True)
            database.rows.create_index([("_batch", 1), ("_row", 1)], unique=True)
            database.rows.create_index([("_repository", 1), ("_batch", 1)])

    def register_pending(self, entries: Iterable[CatalogueEntry]) -> None:
        """Add those of `entries` that are new as pending, so readers detect an unfinished run."""
        updates = []
        for entry in entries:
            document = {"name": entry.name, "source": entry.source, "status": "pending"}
            updates.append(UpdateOne({"_id": entry.key}, {"$setOnInsert": document}, upsert=True))
        self._database.repositories.bulk_write(updates)

    def save_entry(self, entry: CatalogueEntry, dataset_path: Path, options_hash: str) -> None:
        """Store `entry`, its criteria and, unless they are already stored, its data set's rows.

        `options_hash` identifies the mining options of the current run.
        """
        database, key = self._database, entry.key
        batch_id = entry.sha256 and compute_digest(key, entry.sha256)
        document = {
            name: value for name, value in vars(entry).items() if name not in _OMITTED_ENTRY_FIELDS
        }
        stored_document = database.repositories.find_one({"_id": key}) or {}
        has_same_options = stored_document.get("request") == options_hash
        if not batch_id and entry.status == "failed" and has_same_options:
            return  # The rows that a run in another directory stored are still valid.
        if batch_id:
            is_current_batch = stored_document.get("batch") == batch_id
            if is_current_batch and self._count_rows(batch_id) == entry.rows:
                document = stored_document | document
            else:
                document |= self._insert_batch(key, batch_id, dataset_path)
        score_document = {"name": entry.name, "criteria": list(map(asdict, entry.criteria))}
        database.scores.replace_one({"_id": key}, score_document, upsert=True)
        database.repositories.replace_one({"_id": key}, document, upsert=True)
        database.rows.delete_many({"_repository": key, "_batch": {"$ne": batch_id}})

    def remove_entry(self, entry: CatalogueEntry) -> None:
        """Delete the documents of `entry` from all three collections."""
        self._database.repositories.delete_one({"_id": entry.key})
        self._database.scores.delete_one({"_id": entry.key})
        self._database.rows.delete_many({"_repository": entry.key})

    def read_entries(self) -> list[CatalogueEntry]:
        """Return the entries in order of name, with only the fields that a reader needs.

        Runs in different directories can store the same name. The entry with the smallest key
        retains it, and the others get longer names.
        """
        projection = ["name", "source", "status", "sha256", "request"]
        cursor = self._database.repositories.find({}, projection).sort("_id")
        documents = {document.pop("_id"): document for document in cursor}
        locations = {
            key: RepositoryLocation(document["source"]) for key, document in documents.items()
        }
        first_key_by_name = {document["name"]: key for key, document in reversed(documents.items())}
        retained_names = {locations[key].key: name for name, key in first_key_by_name.items()}
        unique_names = assign_names(locations.values(), retained_names)
        entries = (
            replace(CatalogueEntry(key=key, **document), name=unique_names[locations[key].key])
            for key, document in documents.items()
        )
        return sorted(entries, key=lambda entry: entry.name)

    def read_dataset(self, entry: CatalogueEntry) -> pl.DataFrame:
        """Return the rows of `entry` in their original order. Raise an error if any is missing."""
        document = self._database.repositories.find_one({"_id": entry.key}) or {}
        if "batch" in document:
            empty_table = pl.read_parquet(document["columns"])
            chunks = [empty_table]
            cursor = self._database.rows.find({"_batch": document["batch"]}).sort("_row")
            while rows := cursor.to_list(MAX_ROWS_PER_REQUEST):
                chunks.append(pl.from_dicts(rows, schema=empty_table.schema))
            if (table := pl.concat(chunks, rechunk=True)).height == document["rows"]:
                return table
        raise DormantError(
            f"Rows of {entry.name} are missing from {self.display_url}. If `dormant corpus` is"
            " running, wait until it has finished. Otherwise run it again.",
            code="bad-file",
        )

    def _insert_batch(self, key: str, batch_id: str, dataset_path: Path) -> Document:
        """Insert the rows of a data set, and return the fields that describe them."""
        table = pl.read_parquet(dataset_path.read_bytes())
        self._database.rows.delete_many({"_batch": batch_id})  # A killed run may have left some.
        tagged_table = table.with_row_index("_row").with_columns(
            _repository=pl.lit(key), _batch=pl.lit(batch_id)
        )
        for chunk in tagged_table.iter_slices(MAX_ROWS_PER_REQUEST):
            self._database.rows.insert_many(chunk.to_dicts(), ordered=False)
        # An empty Parquet file preserves the order and the types of the columns.
        schema_buffer = BytesIO()
        table.clear().write_parquet(schema_buffer)
        return {
            "batch": batch_id,
            "columns": schema_buffer.getvalue(),
            "provenance": read_provenance(dataset_path),
        }

    def _count_rows(self, batch_id: str) -> int:
        return self._database.rows.count_documents({"_batch": batch_id})


@contextmanager
def open_mongo_store(url: str, *, create: bool) -> Iterator[MongoStore]:
    """Yield the store at `url`. A driver error becomes a `DormantError` without credentials."""
    display_url = strip_credentials(url)
    try:
        with _create_client(url) as client:
            store = MongoStore(client.get_default_database(DEFAULT_DATABASE), display_url)
            store.check_format(create=create)
            yield store
    except ConnectionFailure:
        raise DormantError(
            f"No MongoDB server responds at {display_url}. Check the address, and that mongod is"
            " running.",
            code="server-failed",
        ) from None
    except PyMongoError as error:
        error_summary = str(error).partition(", full error")[0]
        reason = RepositoryLocation(url).redact_credentials(error_summary).rstrip(".")
        raise DormantError(
            f"MongoDB at {display_url} rejected the request: {reason}. Check the credentials and"
            " the user's permissions.",
            code="server-failed",
        ) from None


def _create_client(url: str) -> MongoClient[Document]:
    client_options: dict[str, Any] = {}
    if "serverselectiontimeoutms" not in url.lower():
        client_options["serverSelectionTimeoutMS"] = 1000 * CONNECT_TIMEOUT_SECONDS
    try:
        with warnings.catch_warnings():
            # The driver only warns about an invalid option, and the warning may quote a secret.
            warnings.simplefilter("error", UserWarning)
            return MongoClient(url, tz_aware=True, **client_options)
    except (PyMongoError, ValueError, UserWarning, OSError):
        # The original message is dropped, because it may contain the password.
        raise DormantError(
            "The MongoDB URL is not valid, or its host is unknown. Write it as"
            " mongodb://USER:PASSWORD@HOST:PORT/DATABASE, with any of :/?#@% in the user name and"
            " password percent-encoded."
        ) from None
