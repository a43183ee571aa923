"""The option `fetch_blobs`, which fetches the blobs that a partial clone lacks into the cache."""

import base64
import os
import shutil
import time

import pytest

import dormant
from dormant.common.cache_directory import PRUNE_MARKER_NAME, prune_cache
from dormant.common.errors import DormantError
from dormant.git import blob_store
from dormant.git.blob_store import BlobStore, find_blob_store
from dormant.git.objects import ObjectStore
from dormant.git.repository import open_repository
from tests.git.remotes import clone_repository, serve_repository
from tests.git.test_repository import read_directory_state
from tests.repos import Repo, generate_python_source

SECRET = "s3cret" * 4
ENCODED_SECRET = base64.b64encode(f"ci:{SECRET}".encode()).decode()


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A repository with a fix, an edited rename, and each kind of file that configures a run."""
    repo = Repo(tmp_path_factory.mktemp("blobs") / "origin")
    files = {f"src/{name}.py": generate_python_source(name, 30) for name in "abcd"}
    repo.commit("Start", files | {"notes.txt": "one\n", "lib/e.py": generate_python_source("e")})
    repo.commit("Move", {"src/b.py": None, "src/moved.py": generate_python_source("b", 31)})
    repo.write({"notes.txt": "two\n", ".gitattributes": "src/c.py linguist-generated\n"})
    repo.edit("Fix a crash", "src/a.py", "a_3 =", "a_three =", author=("A", "a@example.org"))
    (repo.path / "dormant.toml").symlink_to("settings.toml")
    repo.write({"settings.toml": 'exclude = ["src/d.py"]\n'})
    repo.commit("Configure", {".mailmap": "Ada <ada@example.org> <a@example.org>\n"})
    repo.edit("Simplify", "src/a.py", "a_three =", "a_3 =")
    return repo


@pytest.fixture
def fetched_batches(monkeypatch):
    """The list of blob ids of each fetch. A fetch in a forked worker fails."""
    batches, fetch_blobs, test_process_id = [], BlobStore.fetch_blobs, os.getpid()

    def record_fetch(store, blob_ids):
        assert os.getpid() == test_process_id
        batches.append(blob_ids)
        fetch_blobs(store, blob_ids)

    monkeypatch.setattr(BlobStore, "fetch_blobs", record_fetch)
    return batches


def read_file_from_store(clone_path, path):
    repository = open_repository(clone_path)
    objects = ObjectStore(repository, find_blob_store(repository))
    with objects.open_temporary_repository():
        return objects.read_blobs([f"{repository.resolve_commit()}:{path}"])[0]


@pytest.mark.parametrize("options", [["--bare"], ["--sparse", "--depth=4"]])
def test_results_equal_those_of_a_clone_with_all_blobs(
    origin, tmp_path, monkeypatch, fetched_batches, options
):
    def run_commands(clone_path, **keywords):
        review = dormant.review("HEAD^!", clone_path, **keywords)
        assert review.findings
        return review, dormant.plan(clone_path, **keywords)

    blobless_path = clone_repository(origin, tmp_path / "a/origin", "--filter=blob:none", *options)
    initial_state = read_directory_state(blobless_path)
    results = run_commands(blobless_path, fetch_blobs=True)
    assert read_directory_state(blobless_path) == initial_state
    fetched_ids = [blob_id for batch in fetched_batches for blob_id in batch]
    assert len(fetched_ids) == len(set(fetched_ids))
    assert origin.git("rev-parse", "HEAD~3:notes.txt") not in fetched_ids

    fetched_batches.clear()
    assert run_commands(blobless_path, fetch_blobs=True) == results
    assert not fetched_batches
    with pytest.raises(DormantError, match=r"blobless clone.*`fetch_blobs=`"):
        dormant.scan(blobless_path)
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(tmp_path / "other-cache"))
    assert run_commands(clone_repository(origin, tmp_path / "b/origin", *options)) == results


def test_number_of_requests_does_not_grow_with_the_history(demo, tmp_path, fetched_batches):
    clone_path = tmp_path / "clone"
    upload_pack = "git -c uploadpack.allowFilter=true upload-pack"
    options = "--filter=blob:none", "-u", upload_pack, f"-cremote.origin.uploadpack={upload_pack}"
    Repo(tmp_path / "empty").git("clone", "-q", *options, f"file://{demo}", clone_path)
    dormant.scan(clone_path, fetch_blobs=True)
    assert len(fetched_batches) <= 3
    assert sum(map(len, fetched_batches)) > 100


def test_project_applies_the_option_to_one_query_only(origin, tmp_path):
    clone_path = clone_repository(origin, tmp_path / "clone", "--bare", "--filter=blob:limit=700")
    with dormant.Project(clone_path) as project:
        skipped_counts = project.scan().summary.skipped
        assert "absent from this clone" in skipped_counts
        assert "absent from this clone" not in project.scan(fetch_blobs=True).summary.skipped
        assert project.scan().summary.skipped == skipped_counts
    assert dormant.scan(clone_path).summary.skipped == skipped_counts


def test_settings_file_cannot_enable_the_option(origin, tmp_path, fetched_batches):
    clone_path = clone_repository(origin, tmp_path / "clone", "--filter=blob:none")
    (clone_path / "dormant.toml").write_text("fetch_blobs = true\n")
    with pytest.raises(DormantError, match="Unknown setting 'fetch_blobs'"):
        dormant.scan(clone_path)
    assert not fetched_batches


@pytest.mark.parametrize("source", ["header", "conditional include", "url", "rewritten url"])
def test_credentials_of_the_clone_authenticate_and_are_not_disclosed(
    origin, tmp_path, cache_dir, monkeypatch, source
):
    clone_path = clone_repository(origin, tmp_path / "clone", "--bare", "--filter=blob:none")
    global_path, trace_path = tmp_path / "gitconfig", tmp_path / "trace"
    header_config = f"[http]\nextraHeader = Authorization: Basic {ENCODED_SECRET}\n"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(global_path))
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    monkeypatch.setenv("GIT_TRACE", str(trace_path))  # git then logs each program that it starts.
    with serve_repository(origin, f"Basic {ENCODED_SECRET}") as url:
        secret_url = url.replace("://", f"://ci:{SECRET}@")
        origin.git("-C", clone_path, "remote", "set-url", "origin", url)
        with pytest.raises(DormantError, match=r"Cannot fetch 1 blob .* the remote origin"):
            read_file_from_store(clone_path, "notes.txt")
        if source == "header":
            with (clone_path / "config").open("a") as config_file:
                config_file.write(header_config)
        elif source == "conditional include":
            (tmp_path / "included").write_text(header_config)
            global_path.write_text(f'[includeIf "gitdir:{clone_path}"]\npath = included\n')
        elif source == "url":
            origin.git("-C", clone_path, "remote", "set-url", "origin", secret_url)
        else:
            global_path.write_text(f'[url "{secret_url}"]\ninsteadOf = {url}\n')
        assert read_file_from_store(clone_path, "notes.txt") == b"two\n"
    with pytest.raises(DormantError, match="Cannot fetch 1 blob") as error_info:
        read_file_from_store(clone_path, "src/a.py")
    assert "remote-http" in trace_path.read_text()
    written_paths = [path for path in (trace_path, *cache_dir.rglob("*")) if path.is_file()]
    for content in str(error_info.value).encode(), *(path.read_bytes() for path in written_paths):
        assert SECRET.encode() not in content and ENCODED_SECRET.encode() not in content


def test_store_is_shared_by_clones_merged_and_pruned(
    origin, tmp_path, cache_dir, monkeypatch, fetched_batches
):
    monkeypatch.setattr(blob_store, "MAX_PACK_COUNT", 2)
    clone_path = clone_repository(origin, tmp_path / "clone", "--bare", "--filter=blob:none")
    paths = ["notes.txt", "src/a.py", "src/c.py"]
    contents = [read_file_from_store(clone_path, path) for path in paths]
    assert len(list(cache_dir.glob("blobs/*/pack/*.pack"))) == 1
    other_path = shutil.move(clone_path, tmp_path / "other")
    assert [read_file_from_store(other_path, path) for path in paths] == contents
    assert len(fetched_batches) == len(paths)

    [store_path] = cache_dir.glob("blobs/*")
    (cache_dir / PRUNE_MARKER_NAME).touch()
    for path, idle_days in (store_path, 90), (cache_dir / PRUNE_MARKER_NAME, 2):
        os.utime(path, (time.time() - idle_days * 86400,) * 2)
    prune_cache()
    assert not store_path.exists()
    assert read_file_from_store(other_path, "notes.txt") == contents[0]
