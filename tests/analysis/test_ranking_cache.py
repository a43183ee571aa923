"""Another budget, scope or order reuses the cached ranking, without loading the history."""

import sqlite3
from contextlib import closing

import pytest

import dormant
from dormant.analysis.context import get_analysis_context
from dormant.analysis.ranking_cache import RankingCache
from dormant.analysis.workspace import open_history
from dormant.history.history import History
from dormant.models.line_model import LineModel
from tests.repos import generate_python_source

SECRET_CODE = "secret_total = 12345\n"


@pytest.fixture
def fixed_repo(repo):
    """Return a repository with two owned directories, each of which has a fix."""
    files = {
        path: generate_python_source(name, 40)
        for name, path in (("cart", "shop/cart.py"), ("tax", "shop/tax.py"), ("log", "lib/log.py"))
    }
    repo.commit("Start", files | {"CODEOWNERS": "/shop/ @sales\n/lib/ @core\n"})
    for path in "shop/cart.py", "lib/log.py":
        lines = files[path].splitlines(keepends=True)
        lines[3] = SECRET_CODE
        repo.commit("fix: wrong total", {path: "".join(lines)})
    return repo


@pytest.mark.parametrize(
    ("command", "first_options", "options"),
    [
        (dormant.plan, {"budget": 40}, {"budget": "100%"}),
        (dormant.plan, {"budget": 40}, {"under": "lib"}),
        (dormant.plan, {"under": "lib"}, {"owner": "sales"}),
        (dormant.scan, {"top": 1}, {"top": 3}),
        (dormant.scan, {"under": "shop"}, {"under": "lib"}),
        (dormant.scan, {"top": 1}, {"order": "effort"}),
    ],
)
def test_other_options_load_no_commit_and_score_no_line(
    fixed_repo, tmp_path, monkeypatch, command, first_options, options
):
    with monkeypatch.context() as patch:
        patch.setenv("DORMANT_CACHE_DIR", str(tmp_path / "cold"))
        expected_result = command(fixed_repo, **options)
    assert command(fixed_repo, **first_options) != expected_result
    monkeypatch.setattr(History, "_read_graph", lambda _: pytest.fail("Commits were loaded."))
    monkeypatch.setattr(
        LineModel, "predict_fix_fractions", lambda *_: pytest.fail("Lines were scored.")
    )
    assert command(fixed_repo, **options) == expected_result


@pytest.mark.parametrize("command", [dormant.plan, dormant.scan])
def test_reused_ranking_repeats_the_warnings_of_the_history(fixed_repo, caplog, command):
    corrections = [{"kind": "no-fix", "fix": "0" * 40}]
    warnings_by_run = []
    for directory in "shop", "lib":
        caplog.clear()
        command(fixed_repo, under=directory, corrections=corrections)
        warnings_by_run.append(caplog.messages)
    assert warnings_by_run[0] == warnings_by_run[1] != []


def test_every_part_is_stored_with_the_warnings_of_the_history(fixed_repo, caplog):
    options = {"corrections": [{"kind": "no-fix", "fix": "0" * 40}]}
    with open_history(fixed_repo, options) as history:
        rankings = RankingCache(history, context=get_analysis_context(history))
        rankings.load_part(int, lambda _: 1)
        rankings.load_part(str, lambda _: "")
    expected_warnings = caplog.messages
    for part_type in int, str:
        caplog.clear()
        with open_history(fixed_repo, options) as history:
            RankingCache(history).load_part(part_type, lambda _: pytest.fail("Not cached."))
        assert caplog.messages == expected_warnings != []


def test_cached_ranking_has_no_source_text(fixed_repo, tmp_path, monkeypatch):
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(tmp_path / "ranking"))
    dormant.plan(fixed_repo)
    [path] = (tmp_path / "ranking").rglob("*.sqlite")
    query = "SELECT value FROM entries WHERE kind LIKE '%StoredScores%' OR kind LIKE '%PlanInputs%'"
    with closing(sqlite3.connect(path)) as connection:
        values = [value for (value,) in connection.execute(query)]
    assert len(values) == 2
    assert not any(b"secret" in value for value in values)
