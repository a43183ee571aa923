"""The content and the formatting of an explanation."""

import json

import dormant
from dormant import explain
from dormant.formats.explain import format_explanation_table
from tests.analysis.helpers import make_function_source


def test_past_bug_has_its_fix_origin_evidence_and_dormancy(shop):
    explanation = explain("src/cart.py", shop)
    [bug] = explanation.bugs
    assert bug.fix.commit == shop.fix_commit
    assert [origin.commit for origin in bug.origins] == [shop.origin_commit]
    assert bug.slept_days == 100
    assert "fix" in bug.evidence.lower()
    assert bug.origin_evidence.startswith("szz")
    assert explanation.former_paths == ("src/basket.py",)
    unit_ranges = [(unit.name, unit.start, unit.end) for unit in explanation.units]
    assert unit_ranges == [("total", 5, 7), ("add", 1, 2)]


def test_tracker_adds_issue_key_and_affected_release_to_bug(demo, tmp_path):
    szz_bug = explain("shop/checkout.py", demo).bugs[0]
    export_path = tmp_path / "bugs.csv"
    export_path.write_text(f"key,affected_versions,commits\nSHOP-1,1.0.0,{szz_bug.fix.commit}\n")
    explanation = explain("shop/checkout.py", demo, bugs=[export_path])
    [tracker_bug] = explanation.bugs
    assert tracker_bug.issues == ("SHOP-1",)
    assert tracker_bug.origin_evidence == "affected version: v1.0.0"
    assert (tracker_bug.affected, szz_bug.affected) == (("v1.0.0",), ())
    assert (tracker_bug.origins, tracker_bug.id) == (szz_bug.origins, szz_bug.id)
    assert tracker_bug.slept_days > szz_bug.slept_days
    assert "SHOP-1" in format_explanation_table(explanation, 80, show_all=False)


def test_explanation_at_past_revision_omits_later_fixes(shop):
    assert explain("src/basket.py", shop, rev=shop.origin_commit).bugs == ()


def test_line_suffix_restricts_explanation_to_surrounding_passages(repo, cli):
    source = make_function_source("alpha") + make_function_source("beta")
    repo.commit("Start", {"a.py": source, "b.py:3": "#!/bin/sh\nx\n"})
    fix_commit = repo.edit("Fix crash", "a.py", "(beta, 2)", "(beta, 22)")
    paths = ["a.py:2", "a.py:8", "a.py:10:4", "a.py:3-9", "a.py"]
    explanations = explain(paths, repo)
    line_ranges = [(explanation.start, explanation.end) for explanation in explanations]
    assert line_ranges == [(1, 6), (9, 14), (9, 14), (1, 14), (None, None)]
    fix_commits = [[bug.fix.commit for bug in explanation.bugs] for explanation in explanations]
    assert fix_commits == [[], *[[fix_commit]] * 4]
    assert [unit.name for unit in explanations[0].units] == ["alpha"]
    assert [passage.name for passage in explanations[0].passages] == ["alpha"]

    # A suffix that belongs to a file's name is not a line number.
    assert explain("b.py:3", repo, add="b.py:3").path == "b.py:3"
    assert len(json.loads(cli("explain", *paths, "--repo", repo, "--format=json").stdout)) == 5
    assert "No past bug was traced to these lines" in cli("explain", "a.py:2", cwd=repo).stdout


def test_explanation_agrees_with_scan_and_plan(demo):
    files = dormant.scan(demo).files
    for rank in (1, len(files)):
        file = files[rank - 1]
        explanation = explain(file.path, demo)
        for field_name in ("path", "risk", "flagged", "reasons", "lines"):
            assert getattr(explanation, field_name) == getattr(file, field_name)
        assert vars(file.passage).items() <= vars(explanation.passages[0]).items()
        assert explanation.passages == dormant.plan(demo, budget="100%", under=file.path).passages
        assert (explanation.rank, explanation.files) == (rank, len(files))


def test_text_fits_narrow_terminal_and_can_list_all_bugs(demo):
    explanation = explain(dormant.scan(demo).files[0].path, demo)
    assert (
        max(map(len, format_explanation_table(explanation, 50, show_all=False).splitlines())) <= 50
    )
    full_text = format_explanation_table(explanation, 50, show_all=True)
    assert full_text.count("\n  fix  ") == len(explanation.bugs) > 0


def test_command_prints_escaped_text_and_json(shop, cli):
    text = cli("explain", "cart.py", cwd=shop.path / "src").stdout
    for expected_text in (shop.fix_commit[:10], shop.origin_commit[:10], "3 months", "lines 5-7"):
        assert expected_text in text
    assert "\x1b" not in text
    assert "\\x1b[2J" in text
    document = json.loads(cli("explain", "src/cart.py", "--repo", shop, "--format", "json").stdout)
    assert document["bugs"][0]["known_at"] == "2015-04-13T12:00:00Z"
    assert 0 < document["units"][0]["risk"] < document["risk"]
