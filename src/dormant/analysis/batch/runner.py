"""Run one query on each of several repositories. A failure in one does not stop the others."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from dormant.analysis.repository_list import assign_names, read_repository_list
from dormant.common.errors import DormantError
from dormant.common.files import StrPath
from dormant.common.parallel.worker import TaskOutcome, describe_error
from dormant.common.progress import track_progress
from dormant.common.text import format_count
from dormant.common.urls import is_url_like
from dormant.config.options import RepositoryOptions, is_repository_list, to_string_list
from dormant.git.repository import open_repository

log = logging.getLogger(__name__)

# Fewer repositories are processed one after another, so that each of them can use all cores.
MIN_PARALLEL_REPOSITORIES = 4


class RepositoryRequest(Protocol):
    """The request dataclass of any command that reads a repository."""

    @property
    def options(self) -> RepositoryOptions:
        """Return the settings with which the repository is read."""


Request = TypeVar("Request", bound=RepositoryRequest)
Result = TypeVar("Result")


class RepositoryBatch:
    """Several repositories with unique names, and the errors of those that have failed so far."""

    def __init__(self, repos: Sequence[StrPath], options: RepositoryOptions) -> None:
        """Name the repositories. Each of `repos` is a repository, or a file that lists some.

        It is an error if `options` would apply one bug source to several repositories.
        """
        addresses = (
            source.address
            for repo in repos
            for source in read_repository_list(repo if is_repository_list(repo) else [repo])
        )
        sources = read_repository_list(map(_find_repository_root, addresses))
        names_by_key = assign_names(sources, {})
        self.sources = {names_by_key[source.key]: source for source in sources}
        self.failures: dict[str, str] = {}  # Error messages by name, without credentials.

        has_shared_bug_source = any(
            "{name}" not in bug_source and "{url}" not in bug_source
            for bug_source in to_string_list(options.get("bugs"))
        )
        if len(sources) > 1 and has_shared_bug_source:
            raise DormantError(
                "One tracker cannot serve several repositories. Pass a pattern such as"
                " 'exports/{name}.csv' or '{url}' as `bugs=`, or set each repository's tracker in"
                " its dormant.toml."
            )

    def run_query(
        self, query: Callable[[str, Request], Result], request: Request
    ) -> dict[str, Result]:
        """Call `query(address, request)` for every repository. See `run_requests`."""
        return self.run_requests(query, dict.fromkeys(self.sources, request))

    def run_requests(
        self, query: Callable[[str, Request], Result], requests_by_name: Mapping[str, Request]
    ) -> dict[str, Result]:
        """Call `query(address, request)` for each named repository, and return the results by name.

        The results have the order of `requests_by_name`. A repository that fails is logged and
        added to `failures`. It is an error if all repositories have failed. `query` may run in
        another process, so it must be picklable.
        """
        # The largest repositories start first, so that none of them runs alone at the end.
        names = sorted(requests_by_name, key=lambda name: -self.sources[name].estimate_size())
        tasks = [
            (self.sources[name].address, self._expand_bug_sources(name, requests_by_name[name]))
            for name in names
        ]
        results_by_name = {}
        for index, outcome in track_progress(_run_tasks(query, tasks), "Repositories", len(tasks)):
            name = names[index]
            redact_credentials = self.sources[name].redact_credentials
            for level, message in outcome.log_messages:
                log.log(level, "%s: %s", name, redact_credentials(message))
            if outcome.error_message is None:
                results_by_name[name] = outcome.value
            else:
                self.failures[name] = redact_credentials(outcome.error_message)

        if self.failures.keys() == self.sources.keys():
            name = next(iter(self.sources))
            raise DormantError(
                f"No repository could be analysed. The first one, {name}, failed with this error:"
                f" {self.failures[name]}",
                code="no-repository",
            )
        for name in requests_by_name:
            if name in self.failures:
                log.warning("The repository %s was skipped. %s", name, self.failures[name])
        return {name: results_by_name[name] for name in requests_by_name if name in results_by_name}

    def _expand_bug_sources(self, name: str, request: Request) -> Request:
        """Return `request` with one repository's `{name}` and `{url}` in the option `bugs`."""
        patterns = to_string_list(request.options.get("bugs"))
        options = request.options.copy()
        options["bugs"] = self.sources[name].expand_bug_sources(patterns, name) or None
        return replace(request, options=options)  # type: ignore[type-var]


def format_repository_count(count: int) -> str:
    """Return text such as "1 repository" or "3 repositories"."""
    return format_count(count, "repository", "repositories")


def _find_repository_root(address: str) -> StrPath:
    """Return the root of a local repository, so that two of its directories count as one."""
    # An invalid address is reported later, as the failure of that repository's query.
    with suppress(DormantError, OSError):
        if not is_url_like(address):
            repository = open_repository(address)
            return repository.work_tree or repository.git_dir
    return address


def _run_tasks(
    query: Callable[[str, Request], object], tasks: Sequence[tuple[str, Request]]
) -> Iterator[tuple[int, TaskOutcome]]:
    """Yield each task's index and outcome, in the order in which the tasks finish."""
    if len(tasks) >= MIN_PARALLEL_REPOSITORIES:
        from dormant.common.parallel.tasks import try_tasks

        yield from try_tasks(partial(_run_task, query), tasks)
        return
    for index, task in enumerate(tasks):
        try:
            yield index, TaskOutcome(_run_task(query, task))
        except (DormantError, OSError) as error:
            yield index, TaskOutcome(error_message=describe_error(error))


def _run_task(query: Callable[[str, Request], Result], task: tuple[str, Request]) -> Result:
    return query(*task)
