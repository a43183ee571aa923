"""The drafts of a ledger match its defects, and `plan` uses them instead of running SZZ."""

import pytest

import dormant
from dormant.analysis.workspace import open_history
from dormant.labels.ledger import build_ledger
from dormant.labels.ledger_builder import LedgerBuilder
from dormant.labels.szz import origins
from tests.labels.helpers import assert_drafts_match_defects
from tests.repos import generate_python_source


def test_plan_runs_no_szz_and_computes_no_release_masks(demo, tmp_path, monkeypatch):
    monkeypatch.setenv("DORMANT_CACHE_DIR", str(tmp_path / "empty"))
    monkeypatch.setattr(origins, "blame_fixes", lambda *_: pytest.fail("SZZ ran."))
    monkeypatch.setattr(LedgerBuilder, "update_defects", lambda _: pytest.fail("Masks were built."))
    plan = dormant.plan(demo)
    assert plan.summary.trials
    assert any("fix" in reason for passage in plan.passages for reason in passage.reasons)
    with pytest.raises(pytest.fail.Exception):
        dormant.scan(demo)


@pytest.mark.parametrize("cites_origin", [False, True])
def test_fix_of_empty_file_has_a_draft_only_if_it_has_an_origin(repo, cites_origin):
    first_commit = repo.commit("Start", {"a.py": generate_python_source("a"), "empty.py": ""})
    body = f"\n\nFixes: {first_commit}" if cites_origin else ""
    repo.commit(f"fix: crash on import{body}", {"empty.py": "retries = 3\n"})
    with open_history(repo) as history:
        ledger = build_ledger(history)
        assert [len(fix.file_fixes) for fix in ledger.fixes] == [1]
        assert len(ledger.load_defect_drafts()) == int(cites_origin)
    assert_drafts_match_defects(repo, {})
