"""Tests for the rule `missed-copy` and its search for clones."""

import json

import pytest

from dormant import review
from tests.repos import generate_python_source

FUNCTION_TEMPLATE = """def {name}({rows}, rate):
    {sum} = 0
    for index in range(len({rows}) + 1):
        {sum} += {rows}[index].price * {rows}[index].count
    {sum} = round({sum} * (1 + rate), 2)
    return {sum}
"""
IDENTIFIERS = {"name": "total", "rows": "items", "sum": "amount"}
TASK_TEMPLATE = """- name: Start {name}
  ansible.builtin.systemd:
    name: "{{{{ {name}_service }}}}"
    state: started
    enabled: true
  when: {name}_port is defined and {name}_enabled
"""


def fix_and_review(repo, path="cart.py"):
    """Commit a fix of the first off-by-one error in `path`, and return its review."""
    repo.edit("Fix an index error", path, ") + 1):", ")):")
    return review("HEAD^!", repo)


def list_clones(result):
    """Return the location and the proposed lines of each clone that `result` reports."""
    findings = [finding for finding in result.findings if finding.rule == "missed-copy"]
    return [(clone.place, clone.new) for finding in findings for clone in finding.copies]


@pytest.mark.parametrize("names", [{}, {"name": "invoiced", "rows": "lines", "sum": "due"}])
def test_proposed_edit_uses_the_identifiers_of_the_clone(repo, cli, names):
    invoice_source = generate_python_source("invoice", 3) + FUNCTION_TEMPLATE.format(
        **IDENTIFIERS | names
    )
    repo.commit(
        "Start", {"cart.py": FUNCTION_TEMPLATE.format(**IDENTIFIERS), "invoice.py": invoice_source}
    )
    expected_line = f"    for index in range(len({(IDENTIFIERS | names)['rows']})):"
    assert list_clones(fix_and_review(repo)) == [("invoice.py:6", (expected_line,))]
    [finding] = json.loads(cli("review", "HEAD^!", "--format=json", cwd=repo).stdout)["findings"]
    assert (finding["path"], finding["line"]) == ("cart.py", 3)
    assert {"path": "invoice.py", "start": 6, "end": 6}.items() <= finding["copies"][0].items()
    assert f"+ {expected_line.strip()}" in cli("review", "HEAD^!", cwd=repo).stdout


def test_clone_location_refers_to_the_head_of_the_range(repo):
    duplicated_source = FUNCTION_TEMPLATE.format(**IDENTIFIERS) + FUNCTION_TEMPLATE.format(
        **IDENTIFIERS | {"name": "again"}
    )
    repo.commit("Start", {"cart.py": duplicated_source})
    repo.commit("Describe", {"cart.py": "# One\n# Two\n" + duplicated_source})
    fix_and_review(repo)
    assert [location for location, _ in list_clones(review("HEAD~2..HEAD", repo))] == ["cart.py:11"]
    fix_and_review(repo)
    assert not list_clones(review("HEAD~3..HEAD", repo))


def test_inserted_guard_is_proposed_for_the_clone(repo):
    repo.commit(
        "Start", dict.fromkeys(["a/cart.py", "b/cart.py"], FUNCTION_TEMPLATE.format(**IDENTIFIERS))
    )
    line = "    amount = round("
    repo.edit("Fix a crash", "a/cart.py", line, f"    rate = rate or 0\n{line}")
    [(location, new_text)] = list_clones(review("HEAD^!", repo))
    assert (location, new_text[1]) == ("b/cart.py:4-5", "    rate = rate or 0")


def test_proposed_edit_uses_the_variable_prefix_of_another_role(repo):
    roles = {
        f"roles/{name}/tasks/main.yml": TASK_TEMPLATE.format(name=name)
        for name in ("nova", "cinder")
    }
    repo.commit("Start", roles)
    repo.edit("Fix", "roles/nova/tasks/main.yml", "nova_enabled", "nova_enabled | bool")
    [(location, [new_text])] = list_clones(review("HEAD^!", repo))
    assert location == "roles/cinder/tasks/main.yml:6" and new_text.endswith(
        " cinder_enabled | bool"
    )


@pytest.mark.parametrize("clone_count, expected_count", [(1, 1), (8, 8), (9, 0)])
def test_exact_clone_is_reported_unless_it_is_an_idiom(repo, clone_count, expected_count):
    line = "for index in range(len(items) + 1):\n"
    files = {
        f"{index}.py": f"{generate_python_source(f'a{index}')}{line}    show{index}()\n"
        for index in range(clone_count)
    }
    repo.commit("Start", files | {"cart.py": FUNCTION_TEMPLATE.format(**IDENTIFIERS)})
    repo.commit("Wait", days=400)
    assert len(list_clones(fix_and_review(repo))) == expected_count


@pytest.mark.parametrize("path", ["vendor/cart.py", "tests/test_cart.py", "docs/cart.md"])
def test_excluded_files_are_not_searched(repo, path):
    repo.commit("Start", dict.fromkeys(["cart.py", path], FUNCTION_TEMPLATE.format(**IDENTIFIERS)))
    assert not list_clones(fix_and_review(repo))


@pytest.mark.parametrize(
    "old_text, new_text",
    [(" + 1", "+1"), ("+ 1):", "+ 1):  # to the end"), ("    for", "    # Sum\n    for")],
)
def test_formatting_and_comment_edits_have_no_findings(repo, old_text, new_text):
    repo.commit(
        "Start", dict.fromkeys(["cart.py", "invoice.py"], FUNCTION_TEMPLATE.format(**IDENTIFIERS))
    )
    repo.edit("Fix", "cart.py", old_text, new_text)
    assert not review("HEAD^!", repo, everything=True).findings


def test_diff_of_a_long_line_shows_the_difference(repo, cli):
    source = FUNCTION_TEMPLATE.format(**IDENTIFIERS).replace(
        "len(items)", "len(items) - skipped" + " - left" * 40
    )
    repo.commit("Start", dict.fromkeys(["cart.py", "invoice.py"], source))
    repo.edit("Fix", "cart.py", " + 1):", "):")
    assert "left + 1):\n      + …" in cli("review", "HEAD^!", cwd=repo).stdout


def test_every_clone_of_an_old_function_is_reported(repo):
    files = {
        f"{index}.py": FUNCTION_TEMPLATE.format(**IDENTIFIERS | {"name": f"sum{index}"})
        + generate_python_source("a")
        for index in range(5)
    }
    repo.commit("Start", files)
    repo.commit("Wait", days=900)
    assert [location for location, _ in list_clones(fix_and_review(repo, "0.py"))] == [
        f"{index}.py:3" for index in range(1, 5)
    ]


@pytest.mark.parametrize(
    "old_text, new_text",
    [("state: started", "state: reloaded"), ("    enabled: true\n", ""), ("true", "no")],
)
def test_short_or_deleted_line_of_a_clone_is_reported(repo, old_text, new_text):
    repo.commit(
        "Start", dict.fromkeys(["tasks/a.yml", "tasks/b.yml"], TASK_TEMPLATE.format(name="nova"))
    )
    repo.edit("Fix", "tasks/a.yml", old_text, new_text)
    assert len(list_clones(review("HEAD^!", repo))) == 1


def test_variable_rename_reports_no_clone(repo):
    repo.commit(
        "Start", dict.fromkeys(["cart.py", "invoice.py"], FUNCTION_TEMPLATE.format(**IDENTIFIERS))
    )
    repo.commit("Rename", {"cart.py": FUNCTION_TEMPLATE.format(**IDENTIFIERS | {"sum": "due"})})
    assert not list_clones(review("HEAD^!", repo))
