"""Read the data sets of a corpus from its directory or from MongoDB."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from dormant.analysis.corpus_store.catalogue import CatalogueEntry, has_catalogue, open_for_reading
from dormant.common.errors import DormantError, require_extra
from dormant.common.files import StrPath
from dormant.common.text import format_count
from dormant.common.urls import strip_credentials

if TYPE_CHECKING:
    import polars as pl

    from dormant.analysis.corpus_store.mongo import MongoStore

log = logging.getLogger(__name__)


def read_corpus(source: StrPath) -> Iterator[tuple[str, "pl.DataFrame"]]:
    """Yield the name and the table of each mined repository of a corpus, in order of name.

    `source` is the corpus's directory or MongoDB URL. Each table equals the result of `mine`, and
    is read only when the iterator reaches it.
    """
    import polars as pl

    from dormant.datasets.file_formats import read_columns

    if "://" in os.fspath(source):
        with open_store(os.fspath(source), create=False) as store:
            yield from _iter_datasets(store.read_entries(), store.read_dataset, store.display_url)
        return
    with open_for_reading(source) as catalogue:
        entries = catalogue.read_entries().values()

    def read_dataset(entry: CatalogueEntry) -> pl.DataFrame:
        return pl.DataFrame(read_columns(catalogue.get_dataset_path(entry)).columns)

    yield from _iter_datasets(entries, read_dataset, str(source))


def is_corpus(source: StrPath) -> bool:
    """Return whether `source` is a corpus directory or a MongoDB URL."""
    return is_mongo_url(source) or has_catalogue(source)


def is_mongo_url(source: StrPath) -> bool:
    """Return whether `source` starts with one of MongoDB's two URL schemes."""
    return os.fspath(source).startswith(("mongodb://", "mongodb+srv://"))


def open_store(url: str, *, create: bool) -> AbstractContextManager["MongoStore"]:
    """Return `open_mongo_store(url)`, after checking the scheme and that pymongo is installed."""
    if not is_mongo_url(url):
        raise DormantError(
            f"{strip_credentials(url)} is not a MongoDB URL. Write mongodb://HOST/DATABASE."
        )
    require_extra("pymongo", "mongo")
    from dormant.analysis.corpus_store.mongo import open_mongo_store

    return open_mongo_store(url, create=create)


def _iter_datasets(
    entries: Collection[CatalogueEntry],
    read_dataset: Callable[[CatalogueEntry], "pl.DataFrame"],
    corpus_name: str,
) -> Iterator[tuple[str, "pl.DataFrame"]]:
    """Yield the data sets of `entries`, and warn if the corpus is incomplete or inconsistent."""
    from dormant.datasets.views import clear_unobserved_labels

    mined_entries = [entry for entry in entries if entry.sha256]
    if not mined_entries:
        raise DormantError(
            f"{corpus_name} contains no data set. Run `dormant corpus` again to see the reasons.",
            code="too-little-data",
            about=corpus_name,
        )
    if pending_count := sum(entry.status == "pending" for entry in entries):
        log.warning(
            "%s is incomplete, with %s pending. Run `dormant corpus` again.",
            corpus_name,
            format_count(pending_count, "repository", "repositories"),
        )
    if len({entry.request for entry in mined_entries}) > 1:
        log.warning("The data sets of %s were not all mined with the same options.", corpus_name)
    for entry in mined_entries:
        yield entry.name, clear_unobserved_labels(read_dataset(entry))
