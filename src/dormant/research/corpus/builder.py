"""Run the job of every listed repository, and record each outcome in the catalogue.

An outcome is recorded as soon as its job finishes, so a killed run loses only the running jobs.
"""

import json
import logging
import operator
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dormant.analysis.corpus_store.catalogue import Catalogue, CatalogueEntry
from dormant.analysis.repository_list import RepositoryLocation, assign_names
from dormant.common.files import write_text
from dormant.common.parallel.tasks import try_tasks
from dormant.common.parallel.worker import TaskOutcome
from dormant.common.progress import track_progress
from dormant.common.text import format_count
from dormant.history.cache import compute_digest
from dormant.research.corpus.funnel import FunnelStep, compute_funnel, format_funnel_csv
from dormant.research.corpus.job import (
    CorpusConfig,
    JobResult,
    RepositoryJob,
    embed_bug_exports,
    run_deferred_mining,
    run_job,
)

if TYPE_CHECKING:
    from dormant.analysis.corpus_store.mongo import MongoStore

log = logging.getLogger(__name__)

JobOutcome = tuple[RepositoryJob, TaskOutcome]  # The outcome's value is a `JobResult` or None.


@dataclass(frozen=True)
class Corpus:
    """The result of `build_corpus`."""

    folder: Path  # The corpus directory.
    repositories: tuple[CatalogueEntry, ...]  # The entries of this run's list, in its order.
    funnel: tuple[FunnelStep, ...]
    updated: tuple[str, ...]  # The sorted names of the repositories that this run mined.


@dataclass(frozen=True)
class WorkerSettings:
    """Where the jobs run, and for how long each may run."""

    jobs: int | None  # The number of local workers, or None for one per core.
    scheduler: str | None  # The address of a Dask cluster.
    timeout_seconds: float | None


class CorpusBuilder:
    """Updates a catalogue, and its optional copy in MongoDB, during one run."""

    def __init__(
        self, config: CorpusConfig, catalogue: Catalogue, store: "MongoStore | None"
    ) -> None:
        self._config = config
        self._catalogue = catalogue
        self._store = store
        self._entries_by_key = catalogue.read_entries()
        self._options_hash = _compute_options_hash(config)
        self._updated_names: list[str] = []

    def update_corpus(
        self,
        locations: Sequence[RepositoryLocation],
        workers: WorkerSettings,
        *,
        rebuild: bool,
        prune: bool,
    ) -> Corpus:
        """Score and mine `locations`, write funnel.csv, and return their entries.

        With `rebuild`, unchanged repositories are measured and mined too. With `prune`, the
        entries that are not in `locations` are removed.
        """
        self._handle_unlisted_entries({location.key for location in locations}, prune)
        self._register_locations(locations)
        # The largest repository starts first, so that it does not run alone at the end.
        largest_first = sorted(locations, key=lambda location: -location.estimate_size())
        jobs = [self._create_job(location, rebuild) for location in largest_first]
        run_jobs = _run_jobs_on_cluster if workers.scheduler else _run_jobs_locally
        with closing(run_jobs(jobs, workers)) as outcomes:
            for job, outcome in track_progress(outcomes, "Repositories", len(jobs)):
                self._record_outcome(job, outcome)
        entries = tuple(self._entries_by_key[location.key] for location in locations)
        funnel = tuple(compute_funnel(entries))
        directory = self._catalogue.directory
        write_text(directory / "funnel.csv", format_funnel_csv(funnel))
        return Corpus(directory, entries, funnel, tuple(sorted(self._updated_names)))

    def _handle_unlisted_entries(self, listed_keys: set[str], prune: bool) -> None:
        """Remove the entries of earlier lists if `prune` is set. Otherwise copy them to MongoDB."""
        entries = [entry for key, entry in self._entries_by_key.items() if key not in listed_keys]
        for entry in entries:
            if prune:
                if self._store:
                    self._store.remove_entry(entry)
                self._catalogue.remove_entry(self._entries_by_key.pop(entry.key))
            elif self._store and not self._has_damaged_dataset(entry):
                self._copy_to_store(entry)
        if not prune and (dataset_count := sum(bool(entry.sha256) for entry in entries)):
            log.warning(
                "The corpus also retains %s from an earlier list. To remove unlisted repositories,"
                " add `prune=True`.",
                format_count(dataset_count, "data set"),
            )

    def _register_locations(self, locations: Sequence[RepositoryLocation]) -> None:
        """Save an entry for each of `locations`, so that every name is fixed before a file has it.

        An existing entry retains its status, so a killed run does not undo earlier work.
        """
        existing_names = {key: entry.name for key, entry in self._entries_by_key.items()}
        names = assign_names(locations, existing_names)
        entries = [self._prepare_entry(location, names[location.key]) for location in locations]
        self._entries_by_key |= {entry.key: entry for entry in entries}
        self._catalogue.save_entries(entries)
        if self._store:
            self._store.register_pending(entries)

    def _prepare_entry(self, location: RepositoryLocation, name: str) -> CatalogueEntry:
        """Return a new entry, or the existing one, reset to pending if its data set is damaged."""
        new_entry = CatalogueEntry(name, location.key, location.display_address)
        entry = self._entries_by_key.get(location.key, new_entry)
        if location.listing:
            # The round trip converts the dates and tuples to the values that the catalogue stores.
            listing = json.loads(json.dumps(asdict(location.listing), default=str))
            entry = replace(entry, listing=listing | {"url": location.display_address})
        if self._has_damaged_dataset(entry):
            return replace(_clear_dataset_fields(entry), status="pending")
        return entry

    def _has_damaged_dataset(self, entry: CatalogueEntry) -> bool:
        return bool(entry.sha256) and not self._catalogue.is_dataset_intact(entry)

    def _create_job(self, location: RepositoryLocation, rebuild: bool) -> RepositoryJob:
        entry = self._entries_by_key[location.key]
        if rebuild:
            return RepositoryJob(self._config, entry.name, location)
        return RepositoryJob(
            self._config,
            entry.name,
            location,
            measured_state=entry.measured_state,
            statistics=entry.facts,
            mined_state=entry.mined_state,
        )

    def _record_outcome(self, job: RepositoryJob, outcome: TaskOutcome) -> None:
        """Update the entry and the data set of `job` in the catalogue and in MongoDB."""
        entry = _update_measurements(self._entries_by_key[job.location.key], job, outcome)
        result: JobResult | None = outcome.value
        if result is None or result.failure_reason is not None:
            reason = result.failure_reason if result else outcome.error_message
            reason = job.location.redact_credentials(reason or "")
            entry = replace(entry, status="failed", reason=reason)
            # The failure may be temporary, so a data set with the same options is retained.
            if entry.request != self._options_hash:
                entry = _clear_dataset_fields(entry)
        elif self._config.apply_filter and not result.score.passed:
            reason = f"Fails {', '.join(result.score.failed)}."
            entry = replace(_clear_dataset_fields(entry), status="filtered", reason=reason)
        else:
            entry = self._save_dataset(entry, result)
        if not entry.sha256:
            self._catalogue.retire_dataset(entry)
        self._entries_by_key[entry.key] = entry
        self._catalogue.save_entries([entry])
        self._copy_to_store(entry)

    def _save_dataset(self, entry: CatalogueEntry, result: JobResult) -> CatalogueEntry:
        """Write the data set of `result` if it has a new one, and return `entry` as mined."""
        entry = replace(
            entry, status="mined", request=self._options_hash, mined_state=result.state_hash
        )
        if result.dataset is None:
            return entry
        self._updated_names.append(entry.name)
        return replace(
            entry,
            sha256=self._catalogue.write_dataset(entry, result.dataset.parquet),
            rows=result.dataset.row_count,
            defective_rows=result.dataset.defective_row_count,
        )

    def _copy_to_store(self, entry: CatalogueEntry) -> None:
        if self._store:
            dataset_path = self._catalogue.get_dataset_path(entry)
            self._store.save_entry(entry, dataset_path, self._options_hash)


def _compute_options_hash(config: CorpusConfig) -> str:
    """Return the value of `CatalogueEntry.request`. It must not change between releases."""
    # The first catalogues had only the file grain, so their hashes do not include it.
    grain_parts = [] if config.grain == "file" else [config.grain]
    return compute_digest(
        sorted(config.settings.items()), config.ignore_repository_config, config.as_of, *grain_parts
    )


def _update_measurements(
    entry: CatalogueEntry, job: RepositoryJob, outcome: TaskOutcome
) -> CatalogueEntry:
    """Return `entry` with the duration, notes and score of `outcome`, and without a reason."""
    result: JobResult | None = outcome.value
    entry = replace(entry, reason=None, criteria=())
    # A job that had nothing to do retains the duration and notes of the job that did the work.
    if not result or result.dataset or result.state_hash != entry.measured_state:
        messages = (job.location.redact_credentials(text) for _, text in outcome.log_messages)
        notes = tuple(dict.fromkeys(messages))
        entry = replace(entry, seconds=round(outcome.duration_seconds, 3), notes=notes)
    if not result:
        return entry
    return replace(
        entry,
        measured_state=result.state_hash,
        facts=asdict(result.statistics),
        head=result.statistics.commit,
        criteria=result.score.criteria,
    )


def _clear_dataset_fields(entry: CatalogueEntry) -> CatalogueEntry:
    return replace(
        entry, sha256=None, rows=None, defective_rows=None, request=None, mined_state=None
    )


def _run_jobs_locally(
    jobs: Sequence[RepositoryJob], workers: WorkerSettings
) -> Generator[JobOutcome]:
    """Yield each job with its outcome, in order of completion."""
    outcomes = try_tasks(run_job, jobs, jobs=workers.jobs, timeout_seconds=workers.timeout_seconds)
    with closing(outcomes):
        for index, outcome in outcomes:
            yield jobs[index], outcome


def _run_jobs_on_cluster(
    jobs: Sequence[RepositoryJob], workers: WorkerSettings
) -> Generator[JobOutcome]:
    """Yield each job with its outcome, using the cluster for everything that it can reach.

    A cluster's worker clones a URL itself. A local path is scored on this machine, and is sent to
    the cluster as a bundle only if it must be mined.
    """
    local_jobs = [replace(job, bundle_for_cluster=True) for job in jobs if job.location.is_local]
    submitted_jobs: list[JobOutcome] = []  # By task index, each with its outcome on this machine.
    locally_finished_jobs: list[JobOutcome] = []

    def iter_tasks(local_outcomes: Iterator[JobOutcome]) -> Iterator[Callable[[], JobResult]]:
        for job in jobs:
            if not job.location.is_local:
                submitted_jobs.append((job, TaskOutcome()))
                yield partial(run_job, embed_bug_exports(job))
        for job, outcome in local_outcomes:
            if outcome.value and outcome.value.deferred_mining:
                submitted_jobs.append((job, replace(outcome, value=None)))  # Release the bundle.
                yield partial(run_deferred_mining, outcome.value)
            else:
                locally_finished_jobs.append((job, outcome))

    run_on_cluster = partial(
        try_tasks,
        operator.call,
        jobs=workers.jobs,
        scheduler=workers.scheduler,
        timeout_seconds=workers.timeout_seconds,
    )
    with (
        closing(_run_jobs_locally(local_jobs, workers)) as local_outcomes,
        closing(run_on_cluster(iter_tasks(local_outcomes))) as cluster_outcomes,
    ):
        for index, cluster_outcome in cluster_outcomes:
            job, local_outcome = submitted_jobs[index]
            yield job, _merge_outcomes(local_outcome, cluster_outcome)
            while locally_finished_jobs:
                yield locally_finished_jobs.pop()
    yield from locally_finished_jobs


def _merge_outcomes(first: TaskOutcome, second: TaskOutcome) -> TaskOutcome:
    """Return `second` with the log messages and the duration of both stages."""
    return replace(
        second,
        log_messages=first.log_messages + second.log_messages,
        duration_seconds=first.duration_seconds + second.duration_seconds,
    )
