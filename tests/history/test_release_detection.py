"""Which tags and snapshots become releases."""

import dormant
from dormant.analysis.workspace import open_history
from dormant.metrics.windows import find_predecessor
from tests.repos import generate_python_source


def list_release_names(repo, **options):
    return [release.name for release in dormant.releases(repo, **options)]


def commit_releases(repo, *tags):
    """Create one tagged commit for each of `tags`."""
    for tag in tags:
        source = generate_python_source("a") + f"version = '{tag}'\n"
        repo.commit(f"Prepare {tag}", {"a.py": source})
        repo.tag(tag)


def test_side_branch_duplicate_nested_and_blob_tags_give_one_release_per_commit(repo, cli):
    commit_releases(repo, "v0.1", "v0.2", "v1.0")
    repo.tag("v1", "v1.0.0-rc1")
    repo.git("tag", "v9.9", repo.git("rev-parse", "HEAD:a.py"))
    repo.branch("stable")
    commit_releases(repo, "v1.0.1")
    repo.switch("main")
    repo.commit("Work")
    repo.git("tag", "-a", "-m", "Inner", "inner")
    repo.git("tag", "-a", "-m", "A tag of a tag", "v1.1", "inner")
    repo.switch("stable")
    commit_releases(repo, "v1.0.2")
    repo.switch("main")
    assert list_release_names(repo) == ["v0.1", "v0.2", "v1.0", "v1.0.1", "v1.1", "v1.0.2"]
    assert list_release_names(repo, rev="v1.1") == ["v0.1", "v0.2", "v1.0", "v1.0.1", "v1.1"]
    assert "v1.0, v1" in cli("releases", repo).stdout
    with open_history(repo) as history:
        predecessors = {
            release.name: find_predecessor(history, release) for release in history.get_releases()
        }
    assert predecessors["v0.1"] is None
    assert predecessors["v1.0.2"].name == "v1.0.1"


def test_descendant_of_rev_is_excluded_even_if_it_has_the_same_date(repo):
    for minor in range(7):
        repo.commit("Work", days=0)
        repo.tag(f"v1.{minor}")
    assert list_release_names(repo, rev="v1.4") == [f"v1.{minor}" for minor in range(5)]


def test_numbered_suffix_is_a_candidate_before_the_release_and_a_rebuild_after_it(repo):
    commit_releases(repo, "3.8.6-0", "3.8.6-1", "3.8.6", "3.8.6-2")
    assert list_release_names(repo, releases="tags") == ["3.8.6", "3.8.6-2"]


def test_tag_pattern_selects_one_series(repo, cli):
    tags = (f"{package}-v1.{minor}" for minor in range(5) for package in ("api", "web"))
    commit_releases(repo, *tags)
    assert "select one series, for example with --tags" in cli("releases", repo).stderr
    assert list_release_names(repo, tags="api-*") == [f"api-v1.{minor}" for minor in range(5)]
    error_output = cli("releases", repo, "--tags=x*", code=2).stderr
    assert "No release of the repository matches" in error_output


def test_snapshots_replace_missing_tags_and_are_unchanged_by_later_commits(repo, cli):
    for _ in range(8):
        repo.commit("Work", days=20)
    early_releases = dormant.releases(repo)
    assert len(early_releases) >= 5
    assert "periodic snapshots" in cli("releases", repo).stderr
    for _ in range(8):
        repo.commit("Work", days=20)
    assert dormant.releases(repo)[: len(early_releases)] == early_releases


def test_known_edition_is_a_release_and_unknown_suffix_gets_a_note(repo, caplog):
    for tag in ["v1.0", "v1.0-ee", "v1.0-jdk8", "v2.0.0-ce", "v2.1.0-oss", "v3.0-acme"]:
        repo.commit("Work", {"a.py": tag})
        repo.tag(tag)
    repo.tag("v4.1.x")
    with caplog.at_level("INFO"):
        release_names = list_release_names(repo, releases="tags")
    assert release_names == ["v1.0", "v2.0.0-ce", "v2.1.0-oss"]
    assert "1 tag with an unknown suffix, such as v3.0-acme" in caplog.text
    assert '`tags="v*"`' in caplog.text
    assert list_release_names(repo, tags="v*")[-1] == "v3.0-acme"
