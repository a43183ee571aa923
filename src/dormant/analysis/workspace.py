"""Open a repository, load its settings, and keep its histories in memory between queries."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import Any, Self, Unpack

from dormant.analysis.input_files import InputFiles
from dormant.common.cache_directory import mark_entry_used, prune_cache
from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.common.garbage_collection import pause_garbage_collection
from dormant.common.log_messages import record_messages
from dormant.common.temporary import delete_abandoned_directories
from dormant.common.urls import is_git_url
from dormant.config.corrections import CORRECTIONS_FILE_NAME
from dormant.config.options import NON_SETTING_OPTIONS, RepositoryOptions, drop_none_values
from dormant.config.settings import (
    SETTINGS_FILE_NAME,
    Settings,
    merge_settings,
    parse_corrections,
    parse_settings,
)
from dormant.git.objects import ObjectStore
from dormant.git.repository import Repository, open_repository
from dormant.history.cache import Cache
from dormant.history.history import FutureExclusion, History

log = logging.getLogger(__name__)

# HEAD needs four (recent, with later tags, without them, and with branches), and one is spare.
MAX_CACHED_HISTORIES = 5


@dataclass
class _Storage:
    """The objects of a repository, and the cache of the values that derive from them."""

    objects: ObjectStore
    cache: Cache
    is_open: bool = False


class Workspace:
    """An open repository. Its `options` apply to every query that does not override them."""

    def __init__(self, repo: StrPath = ".", **options: Unpack[RepositoryOptions]) -> None:
        delete_abandoned_directories()
        self._repository = open_repository(repo)
        self._url = str(repo) if is_git_url(repo) else None
        self._options = drop_none_values(options)
        merge_settings({}, _select_setting_options(self._options))  # Reject invalid values early.
        self._lock = RLock()
        self._histories: dict[str, History] = {}  # By state hash, least recently used first.
        self._storages: dict[bool, _Storage] = {}  # By whether missing blobs are fetched.
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the histories in memory. Any later query raises an error."""
        with self._lock:
            self._is_closed = True
            self._histories.clear()

    def get_repository(self) -> Repository:
        """Return the repository with no cached refs. A deleted clone of a URL is cloned again."""
        if self._url and not self._repository.git_dir.exists():
            open_repository(self._url)
        return replace(self._repository)

    @contextmanager
    def open_history(
        self,
        options: RepositoryOptions,
        *,
        exclude_future_tags: bool = False,
        recent: bool = False,
        branches: Mapping[str, str] | None = None,
        is_edited: Callable[[str], bool] | None = None,
    ) -> Iterator[History]:
        """Yield the `History` for `options`. The workspace lock is held until the context exits.

        `exclude_future_tags` hides the tags that are dated after the head commit. The option `rev`
        hides those too, and also the bugs that were resolved later. `branches` maps the names of
        branches that count as releases to their commit ids. A settings, corrections or bug file
        whose path satisfies `is_edited` is read from the head commit instead of the work tree.

        `recent` limits the history to the setting `history_years`, and to what a shallow clone has.
        Without it, a shallow clone is an error.
        """
        if not recent:
            self._repository.require_complete_history()
        options = self._options | drop_none_values(options)
        revision = options.get("rev")
        future_exclusion: FutureExclusion = "nothing"
        if revision:
            future_exclusion = "later tags and bugs"
        elif exclude_future_tags:
            future_exclusion = "later tags"
        with (
            self._lock,
            self._open_storage(options.get("fetch_blobs", False)) as storage,
            record_messages(),
            ExitStack() as resources,
        ):
            head = self.get_repository().resolve_commit(revision)
            files = InputFiles(storage.objects, head, is_edited, resources)
            history = History(
                storage.objects,
                storage.cache,
                _load_settings(files, options),
                head,
                future_exclusion=future_exclusion,
                branches=branches,
                is_recent=recent,
            )
            state_hash = history.compute_state_hash()
            self._histories[state_hash] = history = self._histories.pop(state_hash, history)
            for evicted_hash in list(self._histories)[:-MAX_CACHED_HISTORIES]:
                del self._histories[evicted_hash]
            try:
                with pause_garbage_collection():
                    yield history
            except BaseException:
                self._histories.pop(state_hash, None)  # It may be only partly initialized.
                raise

    @contextmanager
    def _open_storage(self, fetch_blobs: object) -> Iterator[_Storage]:
        """Open the temporary repository and the cache for the outermost query.

        Neither stays open between queries, so an idle workspace keeps no uncommitted source on
        disk, and is not affected if the temporary directory or the cache is deleted.
        """
        if self._is_closed:
            raise DormantError("This project is closed. Open a new one.")
        storage = self._get_storage(fetch_blobs)
        with ExitStack() as stack:
            if not storage.is_open:
                stack.enter_context(storage.objects.open_temporary_repository())
                stack.enter_context(storage.cache.connect())
                mark_entry_used(self._repository.git_dir)
                prune_cache()
                storage.is_open = True
                stack.callback(setattr, storage, "is_open", False)
            yield storage

    def _get_storage(self, fetch_blobs: object) -> _Storage:
        """Return the storage for the option `fetch_blobs`, which a complete clone ignores."""
        if not isinstance(fetch_blobs, bool):
            raise DormantError(f"`fetch_blobs=` must be True or False, got {fetch_blobs!r}.")
        blob_store = None
        if fetch_blobs:
            from dormant.git.blob_store import find_blob_store

            blob_store = find_blob_store(self._repository)
        if bool(blob_store) not in self._storages:
            objects = ObjectStore(self._repository, blob_store)
            self._storages[bool(blob_store)] = _Storage(objects, Cache(objects))
        return self._storages[bool(blob_store)]


# A path, a git URL, or a repository that is already open.
RepositorySource = StrPath | Workspace


@contextmanager
def open_workspace(repo: RepositorySource) -> Iterator[Workspace]:
    """Yield a workspace for `repo`, and close it afterwards unless the caller had opened it."""
    with (
        nullcontext(repo) if isinstance(repo, Workspace) else Workspace(repo) as workspace,
        record_messages(),  # The queries of one call then log each message only once.
    ):
        yield workspace


@contextmanager
def open_history(
    repo: RepositorySource,
    options: RepositoryOptions | None = None,
    *,
    exclude_future_tags: bool = False,
    recent: bool = False,
) -> Iterator[History]:
    """Open `repo` and yield its history; see `Workspace.open_history`."""
    with (
        open_workspace(repo) as workspace,
        workspace.open_history(
            options or {}, exclude_future_tags=exclude_future_tags, recent=recent
        ) as history,
    ):
        yield history


def _select_setting_options(options: RepositoryOptions) -> dict[str, object]:
    """Return the `options` that are fields of `Settings`."""
    return {name: value for name, value in options.items() if name not in NON_SETTING_OPTIONS}


def _load_settings(files: InputFiles, options: RepositoryOptions) -> Settings:
    """Merge `options` with the settings file and the corrections file."""
    config = options.get("config")
    path = Path(config) if config else files.find_root_file(SETTINGS_FILE_NAME)
    if config and path and not path.is_file() and not files.get_edited_name(path):
        raise DormantError(
            f"There is no settings file {config}. Check the path.", code="not-found", about=config
        )
    file_values = parse_settings(*files.read_file(path, SETTINGS_FILE_NAME))
    corrections_path = files.find_root_file(CORRECTIONS_FILE_NAME)
    if corrections := parse_corrections(*files.read_file(corrections_path, CORRECTIONS_FILE_NAME)):
        file_values["corrections"] = (*file_values.get("corrections", ()), *corrections)
    if "bugs" in file_values:
        directory = path.parent if path else None
        sources = _resolve_bug_sources(file_values["bugs"], directory, is_trusted=bool(config))
        file_values["bugs"] = tuple(sources)

    setting_options = _select_setting_options(options)
    if "corrections" in setting_options:
        setting_options["corrections"] = _get_base_inputs(files, setting_options["corrections"])
    settings = merge_settings(file_values, setting_options)
    return replace(settings, bugs=_get_base_inputs(files, settings.bugs))


def _get_base_inputs(files: InputFiles, value: object) -> tuple[Any, ...]:
    """Replace each edited file among the option's `value` with the base's version, if any."""
    items = value if isinstance(value, list | tuple) else [value]
    base_items = (
        files.get_base_path(item) if isinstance(item, str | PathLike) else item for item in items
    )
    return tuple(item for item in base_items if item is not None)


def _resolve_bug_sources(
    sources: tuple[str, ...], directory: Path | None, *, is_trusted: bool
) -> Iterator[str]:
    """Yield the `bugs` of a settings file, with each path resolved against its `directory`.

    A URL is used only if the file `is_trusted`, which means that the user named it. Otherwise a
    repository could send the user's token to any server.
    """
    from dormant.trackers.address import is_remote_source

    for source in sources:
        if directory and not is_remote_source(source):
            yield str(directory / source)
        elif is_trusted:
            yield source
        else:
            log.warning(
                "Not using a bug source that the repository's own %s names. To use it, pass"
                " `bugs=`, or `config=` with that file.",
                SETTINGS_FILE_NAME,
            )
