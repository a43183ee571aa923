"""Validate the options of `dormant corpus`, open the corpus, and start the build."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from dormant.analysis.corpus_store.catalogue import open_for_writing
from dormant.analysis.corpus_store.reader import is_mongo_url, open_store
from dormant.analysis.repository_list import RepositoryList, read_repository_list
from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.config.options import Grain, MiningOptions, WorkerOptions, drop_none_values
from dormant.config.settings import SettingValues, merge_settings, parse_settings
from dormant.languages.selection.file_selection import FileSelection
from dormant.metrics.catalogue import select_metric_ids
from dormant.research.corpus.builder import Corpus, CorpusBuilder, WorkerSettings
from dormant.research.corpus.criteria import Thresholds
from dormant.research.corpus.job import CorpusConfig
from dormant.trackers.address import is_remote_source, parse_address


@dataclass(frozen=True, kw_only=True)
class CorpusRequest:
    """The options of `dormant corpus`."""

    output_directory: StrPath
    thresholds: Thresholds  # The result of `resolve_thresholds`.
    apply_filter: bool = True  # Do not mine a repository that fails a criterion.
    offline: bool = False  # Do not request the number of issues from GitHub.
    store_url: str | None = None  # The MongoDB database that receives a copy.
    timeout_seconds: float | None = None  # For each repository. None or 0 disables it.
    rebuild: bool = False  # Measure and mine unchanged repositories too.
    prune: bool = False  # Remove the repositories that are not in the list.
    as_of: str | date | None = None
    workers: WorkerOptions = field(default_factory=WorkerOptions)
    options: MiningOptions = field(default_factory=MiningOptions)

    def __post_init__(self) -> None:
        if self.timeout_seconds is not None and not 0 <= self.timeout_seconds < math.inf:
            raise DormantError(
                "`timeout=` must be a number of seconds, or 0 for no limit, got"
                f" {self.timeout_seconds}."
            )
        if self.options.get("fetch_blobs") and self.workers.get("scheduler"):
            raise DormantError(
                "`fetch_blobs=` cannot be combined with `scheduler=`, because the workers cannot"
                " read this machine's cache. List the URLs of the repositories instead of partial"
                " clones."
            )
        if is_mongo_url(self.output_directory):
            raise DormantError(
                "The output of a corpus must be a directory, not a MongoDB URL. To copy it to"
                " MongoDB, also pass the URL as `store=`."
            )


def run_corpus(repositories: RepositoryList, request: CorpusRequest) -> Corpus:
    """Score and mine those of `repositories` that are new or changed, and return the corpus."""
    grain = request.options.get("grain") or "file"
    config = CorpusConfig(
        settings=_resolve_settings(request.options, grain),
        ignore_repository_config=request.options.get("config") is not None,
        grain=grain,
        as_of=None if request.as_of is None else str(request.as_of),
        thresholds=request.thresholds,
        apply_filter=request.apply_filter,
        offline=request.offline,
        fetch_blobs=bool(request.options.get("fetch_blobs")),
    )
    workers = WorkerSettings(
        jobs=request.workers.get("jobs"),
        scheduler=request.workers.get("scheduler"),
        timeout_seconds=request.timeout_seconds or None,
    )
    locations = read_repository_list(repositories)
    with (
        open_store(request.store_url, create=True) if request.store_url else nullcontext() as store,
        open_for_writing(Path(request.output_directory).expanduser()) as catalogue,
    ):
        builder = CorpusBuilder(config, catalogue, store)
        return builder.update_corpus(
            locations, workers, rebuild=request.rebuild, prune=request.prune
        )


def _resolve_settings(options: MiningOptions, grain: Grain) -> SettingValues:
    """Return the normalized values of the settings that `options` or their `config` file set.

    They are validated once here, so that an invalid value does not fail every repository in turn.
    """
    config_path = options.get("config")
    file_values = {} if config_path is None else _read_settings_file(config_path)
    option_values = {
        name: value
        for name, value in drop_none_values(options).items()
        if name not in ("config", "fetch_blobs", "grain")
    }
    settings = merge_settings(file_values, option_values)
    # These two calls are made only for the errors that they raise.
    selection = FileSelection(settings.include, settings.exclude, settings.languages)
    selection.get_path_exclusion("README")
    select_metric_ids(grain, settings)
    values = {name: getattr(settings, name) for name in (*file_values, *option_values)}
    if settings.bugs:
        # A path in the settings file is relative to that file.
        base_directory = Path()
        if config_path and "bugs" not in option_values:
            base_directory = Path(config_path).parent
        values["bugs"] = tuple(
            _resolve_bug_source(source, base_directory) for source in settings.bugs
        )
    return values


def _read_settings_file(path: StrPath) -> SettingValues:
    if not Path(path).is_file():
        raise DormantError(
            f"There is no settings file {path}. Check the path.", code="not-found", about=path
        )
    return parse_settings(Path(path).read_bytes(), str(path))


def _resolve_bug_source(source: str, base_directory: Path) -> str:
    """Return a tracker's address unchanged, or an export's absolute path.

    A source is validated unless it has a placeholder, whose value depends on the repository.
    """
    has_placeholder = "{name}" in source or "{url}" in source
    if "{url}" in source or is_remote_source(source):
        if not has_placeholder:
            parse_address(source)
        return source
    path = base_directory / source
    if not has_placeholder and not path.is_file():
        raise DormantError(f"There is no file {path}. Check the path in `bugs=`.", code="not-found")
    return str(path.absolute())
