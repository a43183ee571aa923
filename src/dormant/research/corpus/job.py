"""The job that a worker runs for one repository: clone it, score it and, if necessary, mine it.

A state hash covers everything that determines a repository's rows. A job skips the measurement or
the mining if an earlier run did it at the same state hash.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from dormant.analysis.repository_list import RepositoryLocation
from dormant.analysis.workspace import open_history
from dormant.common.errors import DormantError
from dormant.common.parallel.worker import describe_error
from dormant.common.source_hash import get_source_hash
from dormant.common.temporary import create_temporary_directory
from dormant.config.options import Grain, RepositoryOptions
from dormant.git.bundle import RepositoryBundle, create_bundle
from dormant.history.cache import compute_digest
from dormant.history.history import History
from dormant.labels.fixes.tracker_links import read_tracker
from dormant.research.corpus.criteria import Score, Thresholds, evaluate_criteria
from dormant.research.corpus.statistics import (
    RepositoryStatistics,
    count_issue_events,
    measure_repository,
)
from dormant.trackers.address import is_remote_source

_CACHE_VARIABLE = "DORMANT_CACHE_DIR"


@dataclass(frozen=True, kw_only=True)
class CorpusConfig:
    """The validated options that all jobs of a run share."""

    settings: Mapping[str, Any]  # Only the settings that the user set, by name.
    ignore_repository_config: bool  # Whether `settings` replace each repository's dormant.toml.
    grain: Grain
    as_of: str | None
    thresholds: Thresholds
    apply_filter: bool  # Whether a repository that fails a criterion is excluded from mining.
    offline: bool
    fetch_blobs: bool = False


@dataclass(frozen=True)
class RepositoryJob:
    """The input of `run_job`. It is self-contained, so that it can be sent to another process."""

    config: CorpusConfig
    name: str
    location: RepositoryLocation
    measured_state: str | None = None  # The state hash at which `statistics` was measured.
    statistics: Mapping[str, Any] | None = None  # The fields of a `RepositoryStatistics`.
    mined_state: str | None = None  # The state hash of the data set that the corpus has.
    bug_exports: Mapping[str, bytes] = field(default_factory=dict)  # File contents by path.
    bundle_for_cluster: bool = False  # Return a `DeferredMining` instead of mining locally.


@dataclass(frozen=True)
class MinedDataset:
    """The content of a repository's Parquet file, and its row counts."""

    parquet: bytes
    row_count: int
    defective_row_count: int


class DeferredMining(NamedTuple):
    """Everything that a cluster's worker needs to mine a repository that it cannot clone."""

    job: RepositoryJob
    bundle: RepositoryBundle


@dataclass(frozen=True)
class JobResult:
    """The result of a job that could score its repository. At most one optional field is set."""

    state_hash: str
    statistics: RepositoryStatistics
    score: Score
    dataset: MinedDataset | None = None  # Also None if the repository is filtered or unchanged.
    failure_reason: str | None = None  # The error with which mining failed.
    deferred_mining: DeferredMining | None = None


def run_job(job: RepositoryJob) -> JobResult:
    """Score the repository, and mine it unless it is filtered out or unchanged."""
    with _prepare_options(job) as options, open_history(job.location.address, options) as history:
        result = _score_repository(job, history)
        if job.config.apply_filter and not result.score.passed:
            return result
        if any(map(is_remote_source, history.settings.bugs)):
            # If the tracker fails, mining reports the same error, and the score is retained.
            with suppress(DormantError):
                state_hash = compute_digest(result.state_hash, read_tracker(history).bugs)
                result = replace(result, state_hash=state_hash)
        if result.state_hash == job.mined_state:
            return result
        if job.bundle_for_cluster:
            return replace(result, deferred_mining=_defer_mining(job, history))
        repository_path = history.objects.repository.path
    return _mine_repository(job, result, repository_path)


def run_deferred_mining(result: JobResult) -> JobResult:
    """Mine the bundled repository in `result` on a cluster's worker, and return the new result."""
    assert result.deferred_mining
    job, bundle = result.deferred_mining
    with create_temporary_directory() as directory:
        repository_path = Path(directory, job.name)
        bundle.unpack(repository_path)
        # The worker may never see this repository again, so the cache is temporary too.
        previous_cache_directory = os.getenv(_CACHE_VARIABLE, "")
        os.environ[_CACHE_VARIABLE] = f"{directory}/.cache"
        try:
            return _mine_repository(job, replace(result, deferred_mining=None), repository_path)
        finally:
            os.environ[_CACHE_VARIABLE] = previous_cache_directory


def embed_bug_exports(job: RepositoryJob) -> RepositoryJob:
    """Return `job` with the contents of its bug exports, so that it can run on another machine."""
    paths = _list_export_paths(_list_bug_sources(job))
    return replace(job, bug_exports={path: Path(path).read_bytes() for path in paths})


def _score_repository(job: RepositoryJob, history: History) -> JobResult:
    """Return a result without a data set. Statistics from an earlier run are reused if valid."""
    config, listing = job.config, job.location.listing
    state_hash = _compute_state_hash(history, config)
    if job.statistics and state_hash == job.measured_state:
        statistics = RepositoryStatistics(**job.statistics)
    else:
        statistics = measure_repository(history)
    should_query_github = (
        statistics.issue_events is None and config.apply_filter and not config.offline
    )
    if listing or should_query_github:
        issue_events = count_issue_events(listing, history.objects.repository.read_remote_url())
        statistics = replace(statistics, issue_events=issue_events)
    score = evaluate_criteria(job.name, statistics, config.thresholds)
    return JobResult(state_hash, statistics, score)


def _defer_mining(job: RepositoryJob, history: History) -> DeferredMining:
    # A bundle lacks the work tree's dormant.toml and the exports that it names, so the job gets
    # the effective settings and the contents of those files.
    config = replace(job.config, settings=asdict(history.settings), ignore_repository_config=True)
    portable_job = embed_bug_exports(replace(job, config=config))
    return DeferredMining(portable_job, create_bundle(history.objects, history.head_id))


def _mine_repository(job: RepositoryJob, result: JobResult, repository_path: Path) -> JobResult:
    """Return `result` with either the data set or the reason why mining failed."""
    # This imports polars, which a rerun with nothing to mine does not need.
    from dormant.analysis.mine import MineRequest, run_mine_to_file

    try:
        with _prepare_options(job) as options, create_temporary_directory() as directory:
            table_path = Path(directory, "table.parquet")
            request = MineRequest(grain=job.config.grain, as_of=job.config.as_of, options=options)
            summary = run_mine_to_file(repository_path, request, table_path)
            dataset = MinedDataset(table_path.read_bytes(), summary.rows, summary.defective)
    except Exception as error:  # The score is recorded whatever the error is.
        return replace(result, failure_reason=describe_error(error))
    return replace(result, dataset=dataset)


@contextmanager
def _prepare_options(job: RepositoryJob) -> Iterator[RepositoryOptions]:
    """Yield the options for `job`, with its embedded bug exports written to temporary files."""
    with create_temporary_directory() as directory:
        options = cast(RepositoryOptions, dict(job.config.settings))
        options["fetch_blobs"] = job.config.fetch_blobs
        if job.config.ignore_repository_config:
            options["config"] = empty_config_path = Path(directory, "empty.toml")
            empty_config_path.touch()
        # Each copy has its own directory, so that it can retain the name of its original.
        copies_by_path = {}
        for index, (path, content) in enumerate(job.bug_exports.items()):
            copy_path = Path(directory, str(index), Path(path).name)
            copy_path.parent.mkdir()
            copy_path.write_bytes(content)
            copies_by_path[path] = str(copy_path)
        if "bugs" in options:
            sources = _list_bug_sources(job)
            options["bugs"] = [copies_by_path.get(source, source) for source in sources]
        yield options


def _list_bug_sources(job: RepositoryJob) -> list[str]:
    return job.location.expand_bug_sources(job.config.settings.get("bugs", ()), job.name)


def _list_export_paths(bug_sources: Iterable[str]) -> list[str]:
    return list(filter(os.path.isfile, bug_sources))


def _compute_state_hash(history: History, config: CorpusConfig) -> str:
    """Return a hash of everything that can change the rows, except a remote tracker's content."""
    bug_sources = history.settings.bugs
    # An export is identified by its content, because a cluster's worker has it at another path.
    checksums_by_path = {
        path: hashlib.sha256(Path(path).read_bytes()).digest()
        for path in _list_export_paths(bug_sources)
    }
    return compute_digest(
        get_source_hash(),
        history.head_id,
        history.objects.repository.read_tags(),
        replace(history.settings, bugs=()),
        [checksums_by_path.get(source, source) for source in bug_sources],
        config.as_of,
        config.grain,
        config.fetch_blobs,
    )
