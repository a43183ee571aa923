"""Which commits count as fixes without a tracker, and which files they label."""

import re

import pytest

from dormant.api.fixes import fixes, rejected_fixes
from dormant.common.errors import DormantError
from tests.labels.helpers import commit_line_change, commit_modules, load_ledger
from tests.repos import generate_python_source

ANSIBLE_TASKS = """\
- name: Install
  apt:
    name: nginx
  when: ready
- name: Greet
  debug:
    msg: hello
"""
PYTHON_LOOP = """\
def total(items):
    result = add(1,
        2)
    for item in items:
        result += item
        return result
"""


def get_files_by_fix(repo, **settings):
    return {fix.commit: fix.files for fix in fixes(repo, **settings)}


@pytest.mark.parametrize(
    ("path", "old_text", "new_text", "is_fix"),
    [
        ("a.py", "+= item", "-= item", True),
        ("a.py", "+= item", "+= item  # sum", False),
        ("a.py", "(items):\n", '(items):\n    """Sum them."""\n', False),
        ("a.py", "\n", "\r\n", False),
        ("a.py", "    ", "  ", False),
        ("a.py", "    ", "\t", False),
        ("a.py", "        2)", "                 2)", False),
        ("a.py", "        return", "    return", True),
        ("tasks/main.yml", "name: Install", "name: Install nginx", False),
        ("tasks/main.yml", "- name: Greet\n  debug", "- debug", False),
        ("tasks/main.yml", "name: nginx", "name: apache", True),
        ("tasks/main.yml", "    ", "      ", False),
        ("tasks/main.yml", "  when", "    when", True),
    ],
)
def test_fix_message_counts_only_if_code_changes(repo, path, old_text, new_text, is_fix):
    files = {"a.py": PYTHON_LOOP, "tasks/main.yml": ANSIBLE_TASKS}
    repo.commit("Start", files)
    commit = repo.commit("Fix bug", {path: files[path].replace(old_text, new_text)})
    assert get_files_by_fix(repo) == ({commit: (path,)} if is_fix else {})


def test_repairing_invalid_yaml_is_fix_but_indenting_list_is_not(repo):
    playbook = "- hosts: all\n  tasks:\n  - apt: name=a\n    when: b\n"
    repo.commit("Start", {"site.yml": playbook})
    repo.commit(
        "Fix it", {"site.yml": playbook.replace("  - ", "    - ").replace("when", "  when")}
    )
    repo.commit("Edit", {"site.yml": playbook.replace(" when", "when")})
    fix_commit = repo.commit("Fix it", {"site.yml": playbook})
    assert get_files_by_fix(repo) == {fix_commit: ("site.yml",)}


def test_distant_changes_in_long_files_have_correct_line_indexes(repo):
    sources = {
        "a.c": "".join(
            f"int f{index}() {{\n  /* one\n  two */\n  return {index};\n}}\n" for index in range(20)
        ),
        "tasks/main.yml": "".join(
            f"- name: t{index}\n  shell: return {index};\n" for index in range(20)
        ),
    }
    repo.commit("Start", sources)
    edited_sources = {
        path: re.sub("return (0|9|10|19);", r"\g<0>;", text) for path, text in sources.items()
    }
    repo.commit(
        "Fix bug",
        {
            path: text.replace("two", "2", 5).replace("t5", "t")
            for path, text in edited_sources.items()
        },
    )
    [fix] = load_ledger(repo).fixes
    assert [file_fix.removed_lines for file_fix in fix.file_fixes] == [
        [3, 48, 53, 98],
        [1, 19, 21, 39],
    ]


def test_adding_task_name_is_not_fix(repo):
    repo.commit("Start", {"tasks/main.yml": ANSIBLE_TASKS.replace("name: Greet\n  ", "")})
    repo.commit("Fix it", {"tasks/main.yml": ANSIBLE_TASKS})
    assert [rejection.reason for rejection in rejected_fixes(repo)] == ["no code changed"]


def test_fix_labels_only_existing_source_files(repo):
    paths = ["src/a.py", "tests/test_a.py", "vendor/x.py", "poetry.lock", "k8s/pod.yml"]
    repo.commit("Start", dict.fromkeys(paths, "kind: 1\n"))
    commit = repo.commit("Fix crash", dict.fromkeys([*paths, "src/new.py"], "kind: 2\n"))
    assert get_files_by_fix(repo) == {commit: ("src/a.py",)}


def test_commit_with_other_work_labels_only_likely_faulty_files(repo):
    commit_modules(repo, "parser", "export", "user")

    def commit_edits(message, value, added_line_count=0):
        """Change code in parser.py and export.py, and only an import in user.py."""
        files = {
            f"{name}.py": generate_python_source(name).replace(" 0)", f" {value})")
            for name in ("parser", "export")
        }
        files["export.py"] += generate_python_source("more", added_line_count)
        files["user.py"] = f"import x{value}\n{generate_python_source('user')}"
        return repo.commit(message, files)

    fix_naming_file = commit_edits("Add CSV export and fix the parser", 10)
    fix_without_other_work = commit_edits("Fix crash", 11)
    fix_with_large_feature = commit_edits("Add paging, fix crash", 12, added_line_count=40)
    assert get_files_by_fix(repo) == {
        fix_naming_file: ("parser.py",),
        fix_without_other_work: ("export.py", "parser.py"),
        fix_with_large_feature: ("parser.py",),
    }


def test_bulk_change_labels_only_files_named_in_subject(repo):
    def commit_bulk_change(message, value):
        return repo.commit(
            message, {f"m{index}.py": f"m{index} = {value}\n" for index in range(60)}
        )

    commit_bulk_change("Start", 0)
    commit_bulk_change("fix: everything", 1)
    fix_naming_file = commit_bulk_change("fix: crash in m7", 2)
    assert get_files_by_fix(repo) == {fix_naming_file: ("m7.py",)}
    assert [rejection.reason for rejection in rejected_fixes(repo)] == ["a bulk change"]


def test_diff_size_affects_confidence_unless_fix_is_declared(repo):
    def rewrite_modules(message, prefix, line_count):
        return repo.commit(
            message,
            {
                f"{name}.py": generate_python_source(prefix + name, line_count)
                for name in ("a", "b", "c")
            },
        )

    rewrite_modules("Start", "x", 1)
    small_commit = rewrite_modules("Fix things", "y", 1)
    large_commit = rewrite_modules("Fix things", "z", 900)
    typed_commit = rewrite_modules("fix: things", "w", 900)
    first_fix, second_fix = fixes(repo)
    assert (first_fix.commit, first_fix.evidence) == (small_commit, 'message: "fix"')
    assert 0.6 < first_fix.confidence < 0.9
    assert (second_fix.commit, second_fix.evidence, second_fix.confidence) == (
        typed_commit,
        'type: "fix"',
        1,
    )
    assert [(rejection.commit, rejection.reason) for rejection in rejected_fixes(repo)] == [
        (large_commit, "more likely other work")
    ]


@pytest.mark.parametrize(
    ("path", "text", "is_fix"),
    [
        ("changelog/123.bugfix.rst", "Rounds.", True),
        ("changelog.d/123.bugfix", "Rounds.", True),
        ("src/shop/newsfragments/+total.fixed.md", "Rounds.", True),
        ("changelog/fix_the_total.md", "Rounds.", True),
        ("changelogs/fragments/total.yml", "minor_changes:\n- a\nbugfixes:\r\n- Rounds.", True),
        ("releasenotes/notes/total-1a.yaml", "---\nfixes:\n  - Rounds.", True),
        (".changelog/12.txt", "```release-note:bug\nRounds.\n```", True),
        (".changes/unreleased/a.yaml", "kind: Fixed\nbody: Rounds.", True),
        ("changelog.d/2020_ada.md", "### Fixed\n\n- Rounds.", True),
        ("changelog.d/2020_ada.md", "### Added\n- Rounds.\n<!--\n### Fixed\n-->", False),
        ("CHANGES/123.feature.rst", "Fixes nothing.", False),
        ("changelogs/fragments/total.yml", "minor_changes:\n- 'bugfixes: none'", False),
    ],
)
def test_changelog_fragment_overrides_message(repo, path, text, is_fix):
    commit_modules(repo, "a")
    repo.write({path: text})
    commit_line_change(repo, "Add rounding" if is_fix else "Fix the crash", "a")
    expected = [(f"changelog: {path}", 1, ("a.py",))] if is_fix else []
    assert [(fix.evidence, fix.confidence, fix.files) for fix in fixes(repo)] == expected


def test_fragment_marks_commits_of_its_pull_request(repo):
    commit_modules(repo, "a", "b")
    repo.branch("topic")
    fix_commit = commit_line_change(repo, "Edit", "a")
    commit_line_change(repo, "refactor: b", "b")
    repo.commit("Add a note", {"changelog/1.bugfix.rst": "Rounds."})
    repo.switch("main")
    repo.merge("topic")
    assert get_files_by_fix(repo) == {fix_commit: ("a.py",)}


@pytest.mark.parametrize("message", ["Fixes #1", "Merge branch 'dev'\n\nFixes #1"])
def test_merge_message_marks_merged_commits_except_chores(repo, message):
    commit_modules(repo, "a", "b", "c")
    repo.branch("topic")
    fix_commit = commit_line_change(repo, "Edit b", "b")
    commit_line_change(repo, "Fix lint", "c")
    repo.switch("main")
    commit_line_change(repo, "Edit a", "a")
    merge = repo.merge("topic", message)
    [fix] = fixes(repo)
    assert (fix.commit, fix.files, fix.known_at) == (fix_commit, ("b.py",), repo.now)
    assert merge[:10] in fix.evidence


@pytest.mark.parametrize(
    ("message", "is_fast_forward"),
    [("Catch up, to fix the crash", False), ("Merge branch 'main' into topic\n\nFixes #1", True)],
)
def test_merge_from_main_line_marks_no_commit(repo, message, is_fast_forward):
    commit_modules(repo, "a", "b")
    repo.branch("topic")
    commit_line_change(repo, "Edit b", "b")
    repo.switch("main")
    commit_line_change(repo, "Edit a", "a")
    repo.switch("topic")
    repo.merge("main", message)
    repo.switch("main")
    if is_fast_forward:
        repo.git("merge", "--ff-only", "topic")
    else:
        repo.merge("topic")
    assert get_files_by_fix(repo) == {}


def test_merge_over_commit_limit_is_rejected(repo):
    commit_modules(repo, "a")
    repo.branch("topic")
    for _ in range(21):
        commit_line_change(repo, "Edit", "a")
    repo.switch("main")
    merge = repo.merge("topic", "Fix many things")
    assert [(rejection.commit, rejection.reason) for rejection in rejected_fixes(repo)] == [
        (merge, "a merge of many commits")
    ]


def test_settings_override_classification(repo):
    first_commit = commit_modules(repo, "a")
    pattern_fix, pattern_non_fix, listed_non_fix, listed_fix = (
        commit_line_change(repo, message, "a")
        for message in ("PATCH: a", "WIP fix", "Fix bug", "Edit")
    )
    (repo.path / "dormant.toml").write_text(
        f"fix_patterns = ['^patch:']\nnot_fix_patterns = ['wip']\n"
        f"fixes = ['{listed_fix[:8]}']\nnot_fixes = ['{listed_non_fix}']\n"
    )
    assert list(get_files_by_fix(repo)) == [pattern_fix, listed_fix]
    assert [rejection.commit for rejection in rejected_fixes(repo)] == [
        pattern_non_fix,
        listed_non_fix,
    ]
    assert get_files_by_fix(repo, rev=first_commit) == {}
    with pytest.raises(DormantError, match="'abcdef12' in the setting fixes"):
        fixes(repo, fixes=["abcdef12"])


def test_iac_preset_follows_algorithm_1_of_paper(repo):
    repo.commit("Start", {"tasks/main.yml": ANSIBLE_TASKS, "a.py": PYTHON_LOOP})
    typo_commit = repo.edit("Fix typo", "tasks/main.yml", "Greet", "Hail")
    repo.edit("Add prefix", "tasks/main.yml", "nginx", "x-nginx")
    repo.edit("Fix crash", "a.py", "+=", "-=")
    assert get_files_by_fix(repo, preset="iac") == {typo_commit: ("tasks/main.yml",)}


def test_iac_preset_selects_same_files_as_paper_tool(repo):
    selected_paths = [
        "meta/main.yml",
        "playbooks/a/site.yml",
        "roles/a/vars/b.yml",
        "x/handlers/main.yml",
    ]
    excluded_paths = [
        "site.yml",
        "defaults/main.yml",
        "tasks/a.yaml",
        "tests/roles/a.yml",
        "tasks/test.yml",
    ]
    repo.commit("Start", dict.fromkeys(selected_paths + excluded_paths, ANSIBLE_TASKS))
    commit = repo.commit(
        "Fix it",
        dict.fromkeys(selected_paths + excluded_paths, ANSIBLE_TASKS.replace("nginx", "apache")),
    )
    assert get_files_by_fix(repo, preset="iac") == {commit: tuple(selected_paths)}
