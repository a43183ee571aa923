"""A release is defective only while it contains the faulty code."""

import pytest

from tests.labels.helpers import get_defective_releases, write_tracker_export

PYTHON_SOURCE = """\
def wait(start):
    check(start)
    limit = wall_clock(start, 'ms') - start
    sleep(limit)
    return limit


def other():
    return limit
"""
FAULTY_CODE, CORRECTED_CODE = "wall_clock(start, 'ms') - start", "steady_clock() - start"
parametrize_origin_sources = pytest.mark.parametrize(
    "affected_version", ["1.0", ""], ids=["tracker", "szz"]
)


def get_releases_after_branch_fix(repo, main_edit, fix_edit, affected_version):
    """Return the defective releases if v2.1 has `main_edit`, and v1.1 on a branch has the fix."""
    repo.commit("Start", {"a.py": PYTHON_SOURCE, "b.py": "b = 0\n"})
    repo.tag("v1.0")
    repo.commit("Step", {"b.py": "b = 1\n"})
    repo.tag("v2.0")
    repo.edit("Work", "a.py", *main_edit)
    repo.tag("v2.1")
    repo.branch("old", "v1.0")
    repo.edit("APP-1", "a.py", *fix_edit)
    repo.tag("v1.1")
    repo.switch("main")
    bugs = write_tracker_export(repo, f"APP-1,,,{affected_version}")
    return get_defective_releases(repo, bugs=bugs)["a.py"]


@parametrize_origin_sources
@pytest.mark.parametrize(
    ("main_edit", "fix_edit"),
    [
        ((FAULTY_CODE, "Timer(start).elapsed()"), (FAULTY_CODE, CORRECTED_CODE)),
        (
            (f"{FAULTY_CODE}\n    sleep", f"{CORRECTED_CODE}\n    pause"),
            (FAULTY_CODE, CORRECTED_CODE),
        ),
        ((PYTHON_SOURCE[: PYTHON_SOURCE.index("def other")], ""), (FAULTY_CODE, CORRECTED_CODE)),
        (("    limit = ", "    # limit = "), (FAULTY_CODE, CORRECTED_CODE)),
        # The faulty line also occurs elsewhere in the file.
        (("    return limit\n", "    return None\n"), ("    return limit\n", "    return 0\n")),
        # The fix only adds a line, and the main line adds another at that location.
        (("    sleep", "    assert limit\n    sleep"), ("    sleep", "    guard()\n    sleep")),
    ],
)
def test_release_without_faulty_code_is_clean(repo, main_edit, fix_edit, affected_version):
    assert get_releases_after_branch_fix(repo, main_edit, fix_edit, affected_version) == "v1.0 v2.0"


@parametrize_origin_sources
@pytest.mark.parametrize(
    "main_edit",
    [
        ("check(start)", "verify(start)"),
        ("def wait", "import time\n\n\ndef wait"),
        ("(start, 'ms')", '(\n        start,\n        "ms",\n    )'),
        (FAULTY_CODE, "(\n        wall_clock(start, 'ms')\n        - start\n    )"),
        (PYTHON_SOURCE, PYTHON_SOURCE.replace("\n", "  # noted\r\n")),
    ],
)
def test_release_with_faulty_code_is_defective_despite_other_edits(
    repo, main_edit, affected_version
):
    assert (
        get_releases_after_branch_fix(
            repo, main_edit, (FAULTY_CODE, CORRECTED_CODE), affected_version
        )
        == "v1.0 v2.0 v2.1"
    )


def test_bug_introduced_on_branch_does_not_mark_main_line(repo):
    repo.commit("Start", {"a.py": PYTHON_SOURCE})
    repo.branch("old")
    repo.edit("Retry", "a.py", "    sleep", "    retry(3)\n    sleep")
    repo.tag("v1.1")
    repo.edit("APP-1", "a.py", "retry(3)", "retry(4)")
    repo.tag("v1.2")
    repo.switch("main")
    repo.edit("Work", "a.py", "other", "another")
    repo.tag("v2.0")
    bugs = write_tracker_export(repo, "APP-1,,,1.1")
    assert get_defective_releases(repo, bugs=bugs) == {"a.py": "v1.1"}


@pytest.mark.parametrize(
    ("paths", "expected"),
    [(["a.py", "b.py"], {"a.py": "v1 v2", "b.py": "v2"}), (["b.py"], {"b.py": "v1 v2"})],
)
def test_newer_lines_mark_affected_version_only_if_no_other_file_matches(repo, paths, expected):
    repo.commit("Start", {"a.py": "a = slow(1)\n", "b.py": "b = 1\n"})
    repo.tag("v1")
    repo.commit("Grow", {"b.py": "b = 1\nc = slow(2)\n"})
    repo.tag("v2")
    repo.commit(
        "APP-1", {path: (repo.path / path).read_text().replace("slow", "fast") for path in paths}
    )
    assert get_defective_releases(repo, bugs=write_tracker_export(repo, "APP-1,,,1")) == expected


JAVA_SOURCE = """\
import java.util.Date;
import java.util.List;

class Server {
  void serve() {
    for (Client client : clients) {
      if (client.isIdle()) {
        client.close(new Date());
      }
    }
  }
}
"""
NEW_IMPORT = ("java.util.Date", "java.time.Instant")
ADDITION_BETWEEN_BRACES = ("    }\n  }", "    }\n    flush(clients);\n  }")
REWRITE = ("client.close(new Date())", "pool.release(client)")
UNRELATED_EDIT = ("class Server", "final class Server")


def is_main_line_defective(repo, main_edits, fix_edits):
    """Return whether v2.0 is defective after `main_edits`, given a fix on another branch."""

    def commit_edits(message, edits):
        text = JAVA_SOURCE
        for old_text, new_text in edits:
            assert old_text in text
            text = text.replace(old_text, new_text)
        repo.commit(message, {"Server.java": text})

    commit_edits("Start", [])
    repo.tag("v1.0")
    commit_edits("Work", main_edits)
    repo.tag("v2.0")
    repo.branch("old", "v1.0")
    commit_edits("APP-1", fix_edits)
    repo.tag("v1.1")
    repo.switch("main")
    bugs = write_tracker_export(repo, "APP-1,,,1.0")
    releases = get_defective_releases(repo, bugs=bugs)["Server.java"]
    assert releases.startswith("v1.0")
    return "v2.0" in releases


@pytest.mark.parametrize(
    "fix_edits",
    [
        [NEW_IMPORT, ("new Date()", "Instant.now()")],
        [ADDITION_BETWEEN_BRACES],
        [NEW_IMPORT, ADDITION_BETWEEN_BRACES],
        [("      }\n", "      } else { client.ping(); }\n")],
    ],
)
@pytest.mark.parametrize(("main_edit", "expected"), [(REWRITE, False), (UNRELATED_EDIT, True)])
def test_imports_and_braces_are_ignored_when_matching_faulty_code(
    repo, fix_edits, main_edit, expected
):
    assert is_main_line_defective(repo, [main_edit], fix_edits) == expected


def test_import_is_faulty_code_if_fix_changes_only_imports(repo):
    assert is_main_line_defective(repo, [UNRELATED_EDIT], [NEW_IMPORT])


def test_release_with_most_added_code_at_other_location_is_clean(repo):
    method = "  void stop() {\n    clients.clear();\n    socket.close();\n    %s();\n  }\n"
    main_edit = ("  void serve", method % "notifyAll" + "  void serve")
    fix_edit = ("\n  }\n}", "\n  }\n" + method % "notify" + "}")
    assert not is_main_line_defective(repo, [main_edit], [fix_edit])


@pytest.mark.parametrize(
    ("main_subject", "has_first_part", "expected"),
    [
        ("APP-7 timer", False, "v1.0"),
        ("APP-8 timer", False, "v1.0 v2.0"),
        ("APP-7 timer", True, "v1.0 v2.0"),
    ],
)
def test_commit_with_same_issue_key_counts_as_fix_on_its_branch(
    repo, main_subject, has_first_part, expected
):
    repo.commit("Start", {"a.py": PYTHON_SOURCE})
    repo.tag("v1.0")
    repo.edit(main_subject, "a.py", "check(start)", "synchronise(start)")
    repo.tag("v2.0")
    repo.branch("old", "v1.0")
    if has_first_part:
        repo.edit("APP-7 timer", "a.py", "def other", "def another")
    repo.edit("APP-7 Fix the timeout", "a.py", FAULTY_CODE, CORRECTED_CODE)
    repo.tag("v1.1")
    repo.switch("main")
    assert get_defective_releases(repo) == {"a.py": expected}
