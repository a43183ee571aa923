"""The Markdown checklist of a plan, and the escaping of text in it."""

import re

import pytest

from dormant.formats.checklist import EARLIER_ITEMS_HEADING
from dormant.formats.markdown import escape_markdown, format_code_span
from tests.analysis.helpers import make_function_source


@pytest.fixture
def checklist(repo, tmp_path):
    """The path for a checklist of `repo`, which gets a file with two functions."""
    repo.commit(
        "Add cart", {"cart.py": make_function_source("add") + make_function_source("remove")}
    )
    return tmp_path / "plan.md"


def check_item(checklist, name, mark="x"):
    text = re.sub(rf"\[ \](?=.*`{name}`)", f"[{mark}]", checklist.read_text())
    checklist.write_text(text)


def read_items(text):
    """Return each item's mark, location and name."""
    return sorted(re.findall(r"- \[(.)\] `(\S+)` `(\w+)`", text))


def test_regenerating_retains_checked_items(repo, checklist, cli):
    cli("plan", repo, "-o", checklist)
    check_item(checklist, "add")
    expected = checklist.read_text()
    cli("plan", repo, "-o", checklist)
    assert checklist.read_text() == expected
    assert read_items(expected) == [(" ", "cart.py:9-14", "remove"), ("x", "cart.py:1-6", "add")]


@pytest.mark.parametrize("mark", ["x", " "])
def test_regenerating_retains_the_notes_of_an_item(mark, repo, checklist, cli):
    cli("plan", repo, "-o", checklist)
    check_item(checklist, "add", mark)
    expected = re.sub("`add`.*", r"\g<0> Ask Ada.\n  - [x] Line 2 is fine.", checklist.read_text())
    checklist.write_text(expected)
    cli("plan", repo, "-o", checklist)
    assert checklist.read_text() == expected


def test_checked_item_follows_shifted_lines_in_a_file_saved_on_windows(repo, checklist, cli):
    cli("plan", repo, "-o", checklist)
    check_item(checklist, "remove", mark="X")
    checklist.write_text(checklist.read_text(), encoding="utf-8-sig", newline="\r\n")
    repo.edit("Add a header", "cart.py", "def add", "# The cart.\ndef add")
    cli("plan", repo, "-o", checklist)
    expected = [(" ", "cart.py:2-7", "add"), ("x", "cart.py:10-15", "remove")]
    assert read_items(checklist.read_text()) == expected


def test_checked_item_that_matches_no_passage_moves_to_the_last_section(repo, checklist, cli):
    cli("plan", repo, "-o", checklist)
    check_item(checklist, "remove")
    repo.commit(
        "Extend", {"cart.py": make_function_source("add") + make_function_source("remove", 8)}
    )
    for _ in range(2):
        cli("plan", repo, "-o", checklist)
        current_section, earlier_section = checklist.read_text().split(EARLIER_ITEMS_HEADING)
        assert {mark for mark, _, _ in read_items(current_section)} == {" "}
        assert read_items(earlier_section) == [("x", "cart.py:9-14", "remove")]


def test_subject_stays_in_code_spans_after_a_task_with_a_blank_name(repo, cli):
    task = '- name: " "\n  shell: run\n  when: enabled\n'
    repo.commit("Add `x @someone [link](https://example.invalid)", {"tasks/main.yml": task})
    checklist = cli("plan", repo, "--format", "markdown").stdout
    assert "`tasks/main.yml:1-3` `shell` " in checklist
    assert "`` `x `` `@someone` `[link](https://example.invalid)`" in checklist


@pytest.mark.parametrize(
    "prose", ['Add command-line parsing of "quoted" values…', "Größe ändern — don't wait!"]
)
def test_ordinary_prose_gets_no_code_spans(prose):
    assert escape_markdown(prose) == prose


@pytest.mark.parametrize("token", ["GH-7", "@ada", "#12", "www.example.org", 'key="value"', "f(x)"])
def test_token_that_a_forge_could_interpret_gets_one_code_span(token):
    assert escape_markdown(f"see {token}.") == f"see `{token}`."


def test_empty_text_gets_no_code_span():
    assert format_code_span("") == ""
