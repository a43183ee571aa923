"""Storing a corpus in a real mongod that requires authentication."""

import shutil
import socket
import subprocess

import polars as pl
import pytest
from bson import json_util
from pymongo import MongoClient

from dormant import DormantError, build_corpus, read_corpus
from tests.research.corpus.helpers import (
    CREDENTIALS,
    SECRET,
    STORED_FORMATS,
    assert_corpus_equals_mined_rows,
    assert_no_secret,
    create_role_repository,
)


@pytest.fixture(scope="module")
def mongo_host(tmp_path_factory):
    """The "address:port" of a mongod on the loopback interface that accepts `CREDENTIALS`."""
    if not shutil.which("mongod"):
        pytest.skip("mongod is not on PATH. conda-forge provides it as the package mongodb.")
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        _, port = probe_socket.getsockname()
    command = ["mongod", "--dbpath", tmp_path_factory.mktemp("mongo"), "--auth"]
    command += ["--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            host = f"127.0.0.1:{port}"
            with MongoClient(host, serverSelectionTimeoutMS=60_000) as client:
                client.admin.command("createUser", "ada", pwd=SECRET, roles=["root"])
            yield host
        finally:
            process.kill()


def format_url(host, database, credentials=CREDENTIALS):
    return f"mongodb://{credentials}@{host}/{database}?authSource=admin"


def test_store_mirrors_the_directory_through_reruns_and_pruning(
    tmp_path, mongo_host, cli, cache_dir
):
    repos = {name: create_role_repository(tmp_path / name) for name in "ab"}
    repos["a"].commit("Break the YAML", {"tasks/main.yml": "- name: a\n  command: [\n"})
    repos["a"].tag("v1.2")
    list_path, output = tmp_path / "list", tmp_path / "corpus"
    list_path.write_text("a\nb\nmissing\n")
    url = format_url(mongo_host, "mirror")
    process = cli("corpus", list_path, "-o", output, "--no-filter", "--store", url, "-j", 1)
    assert SECRET not in process.stdout + process.stderr
    assert_no_secret(output, cache_dir)
    assert_corpus_equals_mined_rows(url, repos)
    with MongoClient(url) as client:
        database = client.mirror
        assert database.repositories.find_one({"name": "missing"})["status"] == "failed"
        assert len(database.scores.find_one({"name": "a"})["criteria"]) == 10
        assert database.rows.count_documents({}) == 10

        # Simulate a run that was killed while it wrote rows. A rerun repairs the store.
        database.rows.delete_one({"_repository": str(repos["b"])})
        database.rows.insert_one({"_repository": str(repos["a"]), "_batch": "orphan", "_row": 0})
        with pytest.raises(DormantError, match="Rows of b are missing"):
            dict(read_corpus(url))
        repos["a"].git("tag", "-d", "v1.2")
        options = {"filter": False, "store": url, "jobs": 1}
        assert build_corpus(list_path, output, **options).updated == ("a",)
        assert_corpus_equals_mined_rows(url, repos)
        assert database.rows.count_documents({}) == 8

        # A run in a second directory has another repository named "a", and cannot reach "b".
        repos["other-a"] = create_role_repository(tmp_path / "other/a")
        repos["b"] = repos["b"].path.rename(tmp_path / "moved")
        build_corpus([repos["other-a"], tmp_path / "b"], tmp_path / "second", **options)
        assert_corpus_equals_mined_rows(url, repos)
        build_corpus([tmp_path / "missing"], output, prune=True, **options)
        assert database.rows.count_documents({}) == 4

        database.format.update_one({}, {"$set": {"version": 2}})
        with pytest.raises(DormantError, match="Upgrade Dormant"):
            dict(read_corpus(url))


def test_store_errors_name_the_cause_without_the_password(tmp_path, mongo_host):
    with MongoClient(format_url(mongo_host, "foreign")) as client:
        client.foreign.rows.insert_one({"unrelated": 1})
    with socket.socket() as idle_socket:
        idle_socket.bind(("127.0.0.1", 0))  # Reserves a port on which nothing listens.
        idle_url = format_url(f"127.0.0.1:{idle_socket.getsockname()[1]}", "db")
        for url, expected_message in (
            (format_url(mongo_host, "foreign"), "another program's data"),
            (format_url(mongo_host, "db", f"{CREDENTIALS}x"), "Authentication failed"),
            (format_url(mongo_host, "db", f"{CREDENTIALS}@/x"), "percent-encoded"),
            (format_url(mongo_host, "db") + f"&w={SECRET}&tls={SECRET}", "not valid"),
            (f"{idle_url}&serverSelectionTimeoutMS=50", "No MongoDB server responds"),
        ):
            with pytest.raises(DormantError, match=expected_message) as error_info:
                build_corpus([tmp_path], tmp_path / "corpus", store=url)
            assert SECRET not in str(error_info.value)
    with pytest.raises(DormantError, match="contains no corpus"):
        dict(read_corpus(format_url(mongo_host, "empty")))


def test_version_1_store_opens(mongo_host):
    url = format_url(mongo_host, "version1")
    documents_by_collection = json_util.loads((STORED_FORMATS / "mongo-1.json").read_text())
    with MongoClient(url) as client:
        for collection_name, documents in documents_by_collection.items():
            client.version1[collection_name].insert_many(documents)
    [(name, table)] = read_corpus(url)
    assert name == "role"
    assert table.equals(pl.read_parquet(STORED_FORMATS / "corpus-1/datasets/role.parquet"))
