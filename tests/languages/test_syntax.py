"""Source files on which a grammar crashes, loops or uses excessive memory."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import dormant
from dormant.languages import syntax
from dormant.languages.registry import extract_units
from dormant.languages.unit_names import MAX_NAME_LENGTH
from dormant.languages.units import MAX_UNIT_DEPTH

DEEP_PYTHON = "".join(" " * depth + "if x:\n" for depth in range(520)) + " " * 520 + 'y = "a"\n'
UNPARSABLE_FILES = {
    "app/Cart.kt": "class Cart {\n    val total = 1\n    @Inject",
    "app/greet.pl": "print <<END;\nhello $name",
    "app/icons.sh": "echo {\U000f0001,a}\n",
    "app/nested.py": DEEP_PYTHON,
}
ORDINARY_FILE = {"app/total.py": "def get_total(price):\n    return price\n"}


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(syntax, "TIMEOUT_SECONDS", 0.2)


def test_plan_command_lists_every_file_and_names_the_parsable_one(repo, cli):
    repo.commit("Add files", UNPARSABLE_FILES | ORDINARY_FILE)
    output = cli("plan", repo, "--budget", "100%", "--format", "json").stdout
    names_by_path = {passage["path"]: passage["name"] for passage in json.loads(output)["passages"]}
    assert names_by_path.keys() == (UNPARSABLE_FILES | ORDINARY_FILE).keys()
    assert names_by_path["app/total.py"] == "get_total"


def test_project_in_a_thread_survives_unparsable_files(repo, short_timeout):
    repo.commit("Add files", UNPARSABLE_FILES | ORDINARY_FILE)
    with dormant.Project(repo) as project, ThreadPoolExecutor(1) as pool:
        plan = pool.submit(project.plan, budget="100%").result()
    assert "get_total" in {passage.name for passage in plan.passages}


@pytest.mark.parametrize("path", ["app/Cart.kt", "app/nested.py"])
def test_failed_parse_is_not_repeated(path, short_timeout, monkeypatch):
    text = UNPARSABLE_FILES[path].encode()
    units = extract_units(path, text)
    assert {unit.kind for unit in units} == {"lines"}
    monkeypatch.setattr(syntax, "call_isolated", lambda _: pytest.fail("parsed again"))
    assert extract_units(path, text) == units


def test_failed_parse_is_retried_after_an_upgrade(monkeypatch):
    text = b"def f(): pass\n" * 20_000
    with monkeypatch.context() as patch:
        patch.setattr(syntax, "TIMEOUT_SECONDS", 1e-6)
        patch.setattr(syntax, "TIMEOUT_SECONDS_PER_MB", 0)
        patch.setattr(syntax, "get_source_hash", lambda: "earlier")
        assert extract_units("a.py", text)[0].kind == "lines"
    assert extract_units("a.py", text)[0].kind == "function"


def test_missing_grammar_falls_back_to_line_groups(monkeypatch):
    monkeypatch.setattr(syntax, "_is_installed", lambda _: False)
    assert extract_units("a.pl", b"sub greet {\n  print 1;\n}\n") == [("sub greet", "lines", 1, 3)]


@pytest.mark.parametrize(
    ("path", "opener", "closer"),
    [
        ("a.js", "function handler_with_a_long_name() {\n", "}\n"),
        ("A.java", "class Nested { void run() {}\n", "}\n"),
        ("a.j2", "{% block nested %}\n", "{% endblock %}\n"),
    ],
)
def test_nesting_bounds_name_length_and_unit_depth(path, opener, closer):
    units = extract_units(path, (opener * 500 + closer * 500).encode())
    assert units[0].kind != "lines"
    assert max(len(unit.name) for unit in units) < 2 * MAX_NAME_LENGTH
    assert sum(unit.start <= 500 <= unit.end for unit in units) <= MAX_UNIT_DEPTH
