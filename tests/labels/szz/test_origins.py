"""The origins that SZZ finds, through `dormant.szz` and the command line."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.analysis.workspace import open_history
from dormant.api.szz import szz
from dormant.common.errors import DormantError
from dormant.labels.fixes.search import search_fixes
from dormant.labels.szz import commits as szz_commits
from dormant.labels.szz.messages import iter_cited_origin_ids
from dormant.labels.szz.origins import find_origins
from tests.repos import Repo, generate_python_source

VARIANTS = ["default", "basic", "oldest", "most-recent", "largest"]


def get_origins(repo, fix="HEAD", **options):
    [result] = szz(repo, fix, **options)
    return result.origins


def get_origin_evidence(repo, fix="HEAD", **options):
    [result] = szz(repo, fix, **options)
    return [(origin.commit, origin.evidence) for origin in result.details]


def test_each_variant_selects_its_origins_among_blamed_commits(repo):
    lines = generate_python_source("a", 40).splitlines(keepends=True)

    def rewrite_lines(message, line_indexes, value, **other_files):
        for index in line_indexes:
            lines[index] = f"a_{index} = {value}\n"
        return repo.commit(message, {"a.py": "".join(lines), **other_files})

    oldest_commit = rewrite_lines("Start", [], 0)
    largest_commit = rewrite_lines("Large", [10], 1, **{"b.py": generate_python_source("b", 90)})
    most_lines_commit = rewrite_lines("Most", range(20, 26), 2)
    newest_commit = rewrite_lines("Last", [30], 3)
    rewrite_lines("Fix", [0, 10, *range(20, 26), 30], 4)
    assert {variant: get_origins(repo, variant=variant) for variant in VARIANTS} == {
        "default": [most_lines_commit],
        "basic": [oldest_commit, largest_commit, most_lines_commit, newest_commit],
        "oldest": [oldest_commit],
        "most-recent": [newest_commit],
        "largest": [largest_commit],
    }


@pytest.mark.parametrize("variant", VARIANTS)
def test_formatting_comments_renames_and_ignored_commits_are_not_blamed(repo, variant):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    bug_commit = repo.edit("Bug", "a.py", "'a', 3", "'a', 30")
    repo.commit("CRLF", {"a.py": (repo.path / "a.py").read_text().replace("\n", "\r\n")})
    ignored_commit = repo.edit("Quotes", "a.py", "'a', 30", '"a", 30')
    repo.rename("a.py", "b.py")
    repo.edit("Explain", "b.py", "a_3 =", "# Three\r\na_3 =", days=900)
    repo.edit("Remark", "b.py", ", 30)", ", 30)  # thirty")
    repo.commit("List", {".git-blame-ignore-revs": f"{ignored_commit}\n"})
    repo.edit("Fix", "b.py", ", 30", ", 3")
    assert get_origins(repo, variant=variant) == [bug_commit]


def test_lines_moved_between_files_keep_their_origin(repo):
    repo.commit(
        "Start", {"a.py": generate_python_source("a", 30), "b.py": generate_python_source("b")}
    )
    bug_commit = repo.commit(
        "Bug", {"a.py": generate_python_source("a", 30) + generate_python_source("moved")}
    )
    repo.rename("a.py", "c.py")
    repo.commit(
        "Move",
        {
            "c.py": generate_python_source("a", 30),
            "b.py": generate_python_source("b") + generate_python_source("moved"),
        },
    )
    repo.edit("Fix", "b.py", "'moved', 3", "'moved', 33")
    assert get_origins(repo) == [bug_commit]


def test_origin_that_also_renamed_symlink_is_found(repo):
    (repo.path / "old.py").symlink_to("a.py")
    repo.commit(
        "Start", {"a.py": generate_python_source("a"), "gone.py": generate_python_source("gone")}
    )
    (repo.path / "old.py").rename(repo.path / "new.py")
    bug_commit = repo.commit(
        "Bug",
        {
            "a.py": generate_python_source("a") + generate_python_source("b"),
            "c.py": "c",
            "gone.py": None,
        },
    )
    repo.edit("Fix", "a.py", "'b', 3", "'b', 30")
    assert get_origins(repo) == [bug_commit]


def test_later_change_to_adjacent_line_is_not_blamed(repo):
    bug_commit = repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.edit("Other", "a.py", "'a', 4", "'a', 40", days=90)
    repo.edit("Fix", "a.py", "'a', 3", "'a', 30")
    assert get_origin_evidence(repo) == [(bug_commit, "szz: wrote the fixed lines")]


def test_identifier_shared_with_recent_fix_does_not_outweigh_fixed_line(repo):
    bug_commit = repo.commit("Start", {"a.py": "a = wrong\nb = wrong\n"})
    repo.edit("Fix a", "a.py", "a = wrong", "a = right", days=150)
    repo.edit("Fix b", "a.py", "b = wrong", "b = right")
    assert get_origins(repo) == [bug_commit]


def test_recent_definition_of_identifier_outweighs_old_fixed_line(repo):
    old_commit = repo.commit("Start", {"a.py": generate_python_source("a", 30) + "wait(timeout)\n"})
    definition_commit = repo.edit(
        "Milliseconds", "a.py", "a_0 =", "timeout_ms = 50\na_0 =", days=400
    )
    repo.edit("Fix", "a.py", "wait(timeout)", "wait(timeout_ms / 1000)")
    assert get_origin_evidence(repo) == [
        (definition_commit, "szz: uses a name that the fix changes")
    ]
    assert get_origins(repo, variant="most-recent") == [old_commit]


@pytest.mark.parametrize("variant", VARIANTS)
def test_addition_only_fix_blames_adjacent_lines(repo, variant):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    bug_commit = repo.commit(
        "More", {"a.py": generate_python_source("a") + generate_python_source("b")}
    )
    repo.edit("Other", "a.py", "'a', 0", "'a', 10")
    repo.edit("Fix", "a.py", "b_4 =", "check()\nb_4 =")
    assert get_origin_evidence(repo, variant=variant) == [(bug_commit, "szz: beside added lines")]


def test_restoring_line_blames_commit_that_removed_it(repo):
    repo.commit(
        "Start", {"a.py": generate_python_source("a").replace("a_4 =", "lock.acquire()\na_4 =")}
    )
    bug_commit = repo.edit("Tidy", "a.py", "lock.acquire()\n", "")
    repo.edit("Other", "a.py", "a_0 =", "first = 1\na_0 =")
    repo.edit("Fix", "a.py", "a_4 =", "lock.acquire()\na_4 =")
    assert get_origin_evidence(repo) == [(bug_commit, "szz: removed what the fix puts back")]


def test_commit_after_report_date_is_not_origin(repo, tmp_path):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    bug_commit = repo.edit("Bug", "a.py", "'a', 3", "'a', 30")
    repo.advance_clock(1)
    reported_at = repo.now
    repo.edit("Shift", "a.py", "a_0 =", "first = 1\na_0 =")
    later_commit = repo.edit("Try", "a.py", "'a', 30", "'a', 31")
    repo.edit("ABC-1", "a.py", "'a', 31", "'a', 3")
    assert get_origins(repo) == [later_commit]
    bugs = tmp_path / "bugs.csv"
    bugs.write_text(f"key,created\nABC-1,{reported_at.isoformat()}\n")
    assert get_origins(repo, bugs=bugs) == [bug_commit]
    assert get_origins(repo, reported_at=reported_at) == [bug_commit]
    assert get_origins(repo, reported_at=reported_at.isoformat()) == [bug_commit]
    assert get_origins(repo, reported_at="2001-01-01") == [later_commit]  # Before every commit.


def test_message_can_cite_origin_in_another_file(repo):
    first_commit = repo.commit(
        "Start", {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")}
    )
    bug_commit = repo.edit("Bug", "b.py", "'b', 3", "'b', 30")
    repo.edit(
        f"Adapt\n\nFixes: {bug_commit[:12]} (Bug)\nFixes: abcdef012", "a.py", "'a', 3", "'a', 30"
    )
    assert get_origin_evidence(repo) == [(bug_commit, "message: trailer")]
    assert (
        get_origins(repo, ignore_message=True)
        == get_origins(repo, variant="basic")
        == [first_commit]
    )


def test_origin_of_revert_is_reverted_commit(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    bug_commit = repo.commit("Bug", {"b.py": generate_python_source("b")})
    repo.git("revert", "--no-edit", bug_commit)
    assert get_origin_evidence(repo) == [(bug_commit, "message: revert")]
    assert get_origins(repo, ignore_message=True) == [bug_commit]


@pytest.mark.parametrize(
    ("message", "expected_ids"),
    [
        ("Regression from commit ABCDEF1.", ["abcdef1"]),
        ("introduced in https://example.org/a/b/commit/abcdef12", ["abcdef12"]),
        ("Broken by `abcdef1`\nCaused-by: 1234567a", ["1234567a", "abcdef1"]),
        ("It was not caused by abcdef1", []),
        ("(cherry picked from commit abcdef1)\nSee abcdef2\nFixes: #1234567", []),
    ],
)
def test_only_ids_cited_as_cause_are_extracted(message, expected_ids):
    assert [commit_id for commit_id, _ in iter_cited_origin_ids(message)] == expected_ids


@given(st.lists(st.sampled_from(["Fixes:", "reverts", " ", "\n", "abc1234", "commit", "("])))
def test_extracted_ids_occur_in_message(words):
    message = "".join(words)
    assert all(
        len(commit_id) >= 7 and commit_id in message
        for commit_id, _ in iter_cited_origin_ids(message)
    )


def test_merge_is_traced_through_its_merged_commits(repo):
    repo.commit("Start", {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")})
    bug_commit = repo.edit("Bug", "a.py", "'a', 3", "'a', 30")
    repo.branch("fix")
    repo.edit("Try", "a.py", "'a', 30", "'a', 31")
    repo.edit("Again", "a.py", "'a', 31", "'a', 3")
    repo.switch("main")
    repo.edit("Other", "b.py", "'b', 3", "'b', 30")
    merge = repo.merge("fix")
    [result] = szz(repo, merge)
    assert (result.fix, result.origins) == (merge, [bug_commit])
    assert [(file.path, file.origins) for file in result.files] == [("a.py", [bug_commit])]


def test_commit_outside_main_line_is_traced(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    repo.branch("side")
    bug_commit = repo.edit("Bug", "a.py", "'a', 3", "'a', 30")
    repo.edit("Change", "a.py", "'a', 30", "'a', 31")
    repo.switch("main")
    assert get_origins(repo, "side") == [bug_commit]


@pytest.mark.parametrize("path", ["tests/test_a.py", "model.xyz", "vendor/ü [1].py", "README.md"])
def test_excluded_files_are_traced_only_if_no_selected_file_changes(repo, path):
    source_commit = repo.commit("Start", {"a.py": generate_python_source("a")})
    excluded_file_commit = repo.commit("Other", {path: generate_python_source("b")})
    repo.edit("Alone", path, "'b', 3", "'b', 30")
    assert get_origins(repo) == [excluded_file_commit]
    repo.write({path: generate_python_source("c")})
    repo.edit("Both", "a.py", "'a', 3", "'a', 30")
    [result] = szz(repo, "HEAD")
    assert (result.origins, [file.path for file in result.files]) == ([source_commit], ["a.py"])


@pytest.mark.parametrize("max_commits", [0, 200])
def test_test_file_takes_precedence_over_changelog(repo, monkeypatch, max_commits):
    monkeypatch.setattr(szz_commits, "MAX_PATH_LIMITED_COMMITS", max_commits)
    test_commit = repo.commit("Start", {"tests/test_old.py": generate_python_source("a")})
    repo.rename("tests/test_old.py", "tests/test_a.py")
    repo.commit("Log", {"CHANGES.txt": "One\n"})
    repo.write({"CHANGES.txt": "Two\n"})
    repo.edit("Fix", "tests/test_a.py", "'a', 3", "'a', 30")
    assert get_origins(repo) == [test_commit]


def test_commit_without_origin_logs_warning(repo, caplog):
    root_commit = repo.commit(
        "Start", {"a.py": generate_python_source("a"), "logo.png": b"\x89PNG\0\n1"}
    )
    commits = [
        root_commit,
        repo.commit("New", {"b.py": generate_python_source("b")}),
        repo.edit("Comment", "a.py", "a_3 =", "# Three\na_3 ="),
        repo.commit("Binary", {"logo.png": b"\x89PNG\0\n2"}),
        repo.commit("Empty"),
    ]
    assert [(result.fix, result.origins) for result in szz(repo, commits)] == [
        (commit_id, []) for commit_id in commits
    ]
    assert caplog.text.count("has no origin") == len(commits)


def test_invalid_arguments_raise_errors(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    for commits, options, expected_message in [
        ([], {}, "No commit"),
        (["0123456789ab"], {}, "is not a commit"),
        (["--all"], {}, "is not a commit"),
        (["HEAD"], {"variant": "oldst"}, "Did you mean 'oldest'"),
        (["HEAD"], {"reported_at": "soon"}, "soon"),
    ]:
        with pytest.raises(DormantError, match=expected_message):
            szz(repo, commits, **options)


@pytest.fixture(scope="module")
def random_history(tmp_path_factory):
    """Return a repository with random renames, moves and merges, and the ids of its fixes."""
    repo, generator = Repo(tmp_path_factory.mktemp("tangled") / "repo"), random.Random(1)
    files = {
        f"{name}.py": generate_python_source(name * 4, 24).splitlines(keepends=True)
        for name in "abcd"
    }
    fixes = []

    def commit_files(message, **deleted_files):
        texts = {path: "".join(lines) for path, lines in files.items()}
        return repo.commit(message, texts | deleted_files, days=generator.choice([1, 5, 60]))

    commit_files("Start")
    for step in range(30):
        path, target_path = generator.sample(sorted(files), 2)
        lines, start = files[path], generator.randrange(len(files[path]) - 5)
        if step % 10 == 3:
            repo.branch(f"b{step}")
        if step % 6 == 1:
            files[f"n{step}.py"] = files.pop(path)
            commit_files("Rename", **{path: None})
        elif step % 6 == 2:
            files[target_path][3:3] = lines[start : start + 5]
            del lines[start : start + 5]
            commit_files("Move")
        else:
            lines[start : start + step % 3] = [
                f"value_{step} = compute(limit_{step % 4}, {step})\n"
            ]
            fixes.append(commit_files(f"Fix crash {step}"))
        if step % 10 == 5:
            repo.switch("main")
            repo.merge(f"b{step - 2}")
    return repo, fixes


@pytest.mark.parametrize("variant", ["default", "basic"])
def test_path_limited_and_full_history_match_ledger_origins(random_history, variant, monkeypatch):
    repo, fixes = random_history
    with open_history(repo, options={"szz": variant}) as history:
        ledger_origins = {
            file_fix.revision.commit.id: [origin.commit.id for origin in origins]
            for file_fix, origins in find_origins(history, search_fixes(history).fixes).items()
        }
    path_limited_results = [szz(repo, fix, variant=variant)[0] for fix in fixes]
    monkeypatch.setattr(szz_commits, "MAX_PATH_LIMITED_COMMITS", 0)
    assert path_limited_results == szz(repo, fixes, variant=variant)
    assert {result.fix: result.origins for result in path_limited_results} == ledger_origins


def test_commits_to_other_files_are_not_read(repo, monkeypatch):
    repo.commit("Start", {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")})
    other_commit = repo.edit("Other", "b.py", "'b', 3", "'b', 30")
    fix_commit = repo.edit("Fix", "a.py", "'a', 3", "'a', 30")
    loaded_ids, blame_fixes = set(), szz_commits.blame_fixes

    def record_history(history, fixes):
        loaded_ids.update(history.get_commits_by_id())
        return blame_fixes(history, fixes)

    monkeypatch.setattr(szz_commits, "blame_fixes", record_history)
    szz(repo, fix_commit)
    assert fix_commit in loaded_ids
    assert other_commit not in loaded_ids


def test_command_writes_json_and_escaped_table(repo, cli):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    bug_commit = repo.edit("Bug \x1b[2J", "a.py", "'a', 3", "'a', 30")
    fix_commit = repo.edit("Fix", "a.py", "'a', 30", "'a', 3")
    [result] = json.loads(
        cli("szz", repo, fix_commit[:8], "--variant", "oldest", "--format", "json").stdout
    )
    assert (result["fix"], result["origins"]) == (fix_commit, [bug_commit])
    assert (result["files"][0]["path"], result["files"][0]["origins"]) == ("a.py", [bug_commit])
    table = cli("szz", repo, "HEAD").stdout
    assert bug_commit[:10] in table
    assert "\x1b" not in table
