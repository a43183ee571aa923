"""Building a corpus with a real Dask scheduler and two worker processes."""

import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
from distributed import Client

from dormant import DormantError, build_corpus
from dormant.analysis.repository_list import RepositoryLocation
from dormant.common.parallel import cluster
from dormant.common.parallel.tasks import run_tasks
from dormant.research.corpus.criteria import resolve_thresholds
from dormant.research.corpus.job import CorpusConfig, RepositoryJob, run_deferred_mining, run_job
from tests.research.corpus.helpers import (
    CREDENTIALS,
    assert_corpus_equals_mined_rows,
    assert_no_secret,
    create_role_repository,
    wait_until,
)

UNCOMMITTED_SETTINGS = {"dormant.toml": 'bugs = ["bugs.csv"]\n', "bugs.csv": "key\nABC-1\n"}


@pytest.fixture
def dask_cluster(tmp_path_factory):
    """A scheduler and two workers on the loopback interface, with a cache of their own."""
    directory = tmp_path_factory.mktemp("cluster")
    scheduler_file = directory / "scheduler.json"
    env = os.environ | {
        "DORMANT_CACHE_DIR": str(directory / "cache"),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    common_arguments = ["--host", "127.0.0.1", "--scheduler-file", scheduler_file]
    common_arguments += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = []

    def start_process(*arguments):
        with (directory / "log").open("a") as log:
            command = [sys.executable, "-m", "dask", *arguments, *common_arguments]
            processes.append(
                subprocess.Popen(command, cwd=directory, env=env, stdout=log, stderr=log)
            )
        return processes[-1]

    try:
        scheduler = start_process("scheduler", "--port", "0")
        workers = [
            start_process("worker", "--name", name, "--no-nanny", "--nthreads", "1")
            for name in "ab"
        ]
        wait_until(scheduler_file.exists)
        address = json.loads(wait_until(scheduler_file.read_text))["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield SimpleNamespace(
            address=address, directory=directory, scheduler=scheduler, workers=workers
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def is_cloning(worker):
    """Return whether a descendant of the `worker` process is git's HTTP transport."""
    transport_pids = {
        process.pid
        for process in psutil.process_iter(["name"])
        if process.info["name"] == "git-remote-http"
    }
    descendants = psutil.Process(worker.pid).children(recursive=True)
    return any(process.pid in transport_pids for process in descendants)


def test_cluster_matches_local_rows_and_handles_lost_worker_and_scheduler(
    tmp_path, dask_cluster, git_server, cli, monkeypatch
):
    """The scenarios share one test, because starting a cluster takes several seconds."""
    repos = {
        name: create_role_repository(tmp_path / name)
        for name in ("local", "private-role", "slow-role")
    }
    repos["local"].write(UNCOMMITTED_SETTINGS)
    private_url = git_server.publish_repository(repos["private-role"], "/private", CREDENTIALS)
    slow_url = git_server.publish_repository(repos["slow-role"], "/slow")
    repositories = [repos["local"], private_url, slow_url, tmp_path / "missing"]
    output, address = tmp_path / "corpus", dask_cluster.address
    options = {"filter": False, "scheduler": address, "jobs": 1}

    # A worker is killed while it clones, and the other one takes over its task.
    git_server.stall_count = 1
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(build_corpus, repositories, output, **options)
        assert git_server.request_stalled.wait(60)
        wait_until((output / "datasets/private-role.parquet").exists)
        [stalled_worker] = filter(is_cloning, dask_cluster.workers)
        stalled_worker.kill()
        assert git_server.client_disconnected.wait(10)
        corpus = future.result(120)
    assert [entry.status for entry in corpus.repositories] == ["mined"] * 3 + ["failed"]
    assert_corpus_equals_mined_rows(output, repos)
    assert_no_secret(output, dask_cluster.directory)
    assert len(list(dask_cluster.directory.glob("cache/clones/*/[!.]*"))) == 2

    # A rerun mines nothing, and the files are identical to those of a local run.
    assert build_corpus(repositories, output, **options).updated == ()
    local_output = tmp_path / "local-corpus"
    build_corpus(repositories, local_output, filter=False, jobs=1)
    for path in (output / "datasets").iterdir():
        assert path.read_bytes() == (local_output / "datasets" / path.name).read_bytes()

    # A worker runs tasks only for a client with the same source code.
    assert dict(run_tasks(abs, [-1, -2, -3], scheduler=address)) == {0: 1, 1: 2, 2: 3}
    with monkeypatch.context() as patch, pytest.raises(DormantError, match="Source hash mismatch"):
        patch.setattr(cluster, "get_source_hash", lambda: "another")
        list(run_tasks(abs, [1], scheduler=address))

    # The scheduler is killed during a run, and the corpus stays intact.
    git_server.stall_count = 1
    git_server.request_stalled.clear()
    (tmp_path / "list").write_text(slow_url)
    with ThreadPoolExecutor(1) as executor:
        arguments = ("corpus", tmp_path / "list", "-o", output, "--scheduler", address)
        future = executor.submit(cli, *arguments, code=2)
        assert git_server.request_stalled.wait(60)
        dask_cluster.scheduler.kill()
        assert "The Dask scheduler was lost" in future.result(60).stderr
    assert_corpus_equals_mined_rows(output, repos)


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_bundled_repository_gives_the_local_result_without_the_original(tmp_path, hash_name):
    repo = create_role_repository(tmp_path / "a", f"--object-format={hash_name}")
    repo.branch("side", "v1.0")
    repo.commit("Add a dump", {"tasks/dump.yml": "large\n"})
    repo.tag("v1.0.1-é", "v1.0.1")
    missing_blob = repo.git("rev-parse", "HEAD:tasks/dump.yml")
    repo.switch("main")
    (repo.path / ".git/objects" / missing_blob[:2] / missing_blob[2:]).unlink()
    repo.write(UNCOMMITTED_SETTINGS)
    config = CorpusConfig(
        settings={},
        ignore_repository_config=False,
        grain="file",
        as_of=None,
        thresholds=resolve_thresholds({}),
        apply_filter=False,
        offline=True,
    )
    job = RepositoryJob(config, "a", RepositoryLocation(str(repo)))
    local_result = run_job(job)
    deferred_result = run_job(replace(job, bundle_for_cluster=True))
    shutil.rmtree(repo)
    assert local_result.dataset.defective_row_count
    assert run_deferred_mining(deferred_result) == local_result


def test_unreachable_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as idle_socket, pytest.raises(DormantError, match="No Dask scheduler"):
        idle_socket.bind(("127.0.0.1", 0))  # Reserves a port on which nothing listens.
        list(run_tasks(abs, [1], scheduler=f"tcp://127.0.0.1:{idle_socket.getsockname()[1]}"))
