"""In a shallow clone, a review has the right range, and no gate passes for lack of history."""

import pytest

from dormant import review
from dormant.analysis.review.rules import missing_partner, not_run
from dormant.analysis.review.rules.registry import RULES_BY_ID
from dormant.common.errors import DormantError
from dormant.formats.review import format_ranking_markdown
from tests.analysis.review.shop import generate_branching_code, read_file, undo_fix
from tests.git.remotes import check_out_pull_request, clone_repository, run_suggested_command
from tests.repos import generate_python_source


def list_failed_rules(result):
    return {finding.rule for finding in result.findings if finding.id in result.to_answer}


def test_gate_fails_until_the_suggested_command_has_fetched_the_history(shop, tmp_path):
    undo_fix(shop)
    shop.commit("Simplify", {"schema.py": read_file(shop, "schema.py") + "extra = 1\n"})
    options = {"fail_on": ["any", 0.99], "details": False}
    expected = review("HEAD^!", shop, **options)
    assert list_failed_rules(expected) == {"fixed-lines", "missing-partner"}

    clone_path = clone_repository(shop, tmp_path / "clone", "--depth=5")
    result = review("HEAD^!", clone_path, **options)
    assert list_failed_rules(result) == {"fixed-lines", "missing-partner", "no-test"}
    assert all(finding.incomplete for finding in result.findings)
    assert "risk" in result.to_answer
    ungated_result = review("HEAD^!", clone_path, fail_on=["deleted-test", "missed-copy"])
    assert not ungated_result.failed and not ungated_result.findings
    assert "only the history since 2015-" in ungated_result.notes[0]

    run_suggested_command(clone_path, result.findings[-1].message)
    assert review("HEAD^!", clone_path, **options) == expected


def test_rules_that_the_available_history_decides_pass(shop, tmp_path):
    shop.commit("Add rules", {"rules.py": generate_branching_code("rule", 1)})
    shop.write({"tests/test_rules.py": "def test_rule():\n    assert rule_1()\n"})
    shop.commit("Extend", {"rules.py": generate_branching_code("rule", 2)})
    clone_path = clone_repository(shop, tmp_path / "clone", "--depth=3")
    rule_ids = RULES_BY_ID.keys() - {"not-run", "fixed-lines"}
    assert not review("HEAD^!", clone_path, fail_on=list(rule_ids), details=False).failed


def test_missing_partner_is_decided_by_the_last_commits_of_a_file(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(missing_partner, "MAX_EXAMINED_COMMITS", 2)
    for line_count in 20, 21, 22:
        shop.commit("Extend", {"stable0.py": generate_python_source("stable0", line_count)})
    for depth, expected_failure in (3, True), (4, False):
        clone_path = clone_repository(shop, tmp_path / str(depth), f"--depth={depth}")
        result = review("HEAD^!", clone_path, fail_on="missing-partner", details=False)
        assert result.failed == expected_failure


def test_finding_that_a_model_rejects_fails_the_gate(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(not_run, "MIN_BUG_FRACTION", 2)  # Every untested passage is then minor.
    repo.commit("Start", {"b.py": "def load(y):\n    return load_rows(y) * scale_of(y, 2)\n"})
    repo.commit("Add", {"a.py": "def pay(x):\n    log()\n    return total(x) * rate_of(x, 2)\n"})
    repo.edit("Round", "a.py", "total(x) * rate_of(x, 2)", "total(x) * rate_of(x, 2) + 1")
    monkeypatch.setattr("dormant.analysis.review.clones.model.CloneModel.score", lambda *_: -99)
    (tmp_path / "lcov.info").write_text("SF:a.py\nDA:1,1\nDA:2,1\nDA:3,0\nend_of_record\n")
    options = {"fail_on": ["missed-copy", "not-run"], "coverage": tmp_path / "lcov.info"}
    assert not review("HEAD^!", repo, **options).failed
    result = review("HEAD^!", clone_repository(repo, tmp_path / "clone", "--depth=2"), **options)
    assert list_failed_rules(result) == {"missed-copy", "not-run"}


def test_trailer_of_a_commit_that_the_base_may_contain_is_ignored(repo, tmp_path):
    tests = [f"def test_{index}():\n    assert run({index})\n" for index in range(2)]
    repo.commit("Start", {"a.py": "x = 1\n", "tests/test_a.py": "".join(tests)})
    old_id = repo.commit("An earlier change\n\nDormant-Ack: deleted-test obsolete")
    repo.commit("Later")
    repo.commit("Later still")
    repo.branch("topic", old_id)
    repo.commit("Delete a test", {"tests/test_a.py": tests[0]})
    repo.git("checkout", "--detach", "main~0")
    repo.commit("Base")
    clone_path = check_out_pull_request(repo, tmp_path / "clone", repo.merge("topic"), depth=3)
    assert old_id in repo.git("-C", clone_path, "rev-list", "HEAD^..HEAD")
    result = review("HEAD^!", clone_path, fail_on="deleted-test")
    assert result.failed and review("HEAD^!", repo, fail_on="deleted-test").failed
    assert any("Dormant-Ack" in note and "git fetch" in note for note in result.notes)
    with pytest.raises(DormantError, match=r"commits of the range\. Run `git fetch --unshallow"):
        review("HEAD^!", clone_path, each=True)


def test_ranking_of_commits_ends_at_the_boundary(shared_shop, tmp_path):
    clone_path = tmp_path / "clone"
    shared_shop.git("clone", "-q", "--depth=4", f"file://{shared_shop}", clone_path)
    ranking = review("HEAD~3..HEAD", clone_path, each=True)
    expected_ids = shared_shop.git("rev-list", "HEAD~3..HEAD").split()
    assert sorted(change.commit for change in ranking.changes) == sorted(expected_ids)
    assert "Run `git fetch --unshallow origin` to" in format_ranking_markdown(ranking, False)
