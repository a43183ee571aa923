"""The order, budget, scope, backtest and output formats of a plan."""

import csv
import io
import json
import subprocess
from dataclasses import replace
from itertools import pairwise

import pytest

import dormant
from dormant.analysis.context import get_analysis_context
from dormant.analysis.plan.backtest import describe_plan_backtest
from dormant.analysis.plan.request import Budget
from dormant.analysis.plan.result import PlanBacktestResult
from dormant.analysis.workspace import open_history
from tests.analysis.helpers import clone_at_revision, list_imported_modules, make_function_source
from tests.repos import generate_python_source


def list_paths(plan):
    return [passage.path for passage in plan.passages]


def sum_bug_fractions(passages):
    return sum(passage.bug_share for passage in passages)


@pytest.mark.parametrize("rev", ["v1.2.0", "v1.14.0", "HEAD~3"])
def test_plan_at_past_revision_equals_plan_of_truncated_clone(demo, tmp_path, rev):
    past_plan = dormant.plan(demo, budget="100%", rev=rev)
    subprocess.run(["git", "clone", "-q", demo, tmp_path / "copy"], check=True)
    subprocess.run(["git", "-C", tmp_path / "copy", "branch", "past", rev], check=True)
    truncated_clone = clone_at_revision(tmp_path / "copy", "past", tmp_path / demo.name)
    assert past_plan == dormant.plan(truncated_clone, budget="100%")


def test_full_budget_lists_every_line_of_code_once(demo):
    plan = dormant.plan(demo, budget="100%")
    for file in dormant.scan(demo).files:
        passages = [passage for passage in plan.passages if passage.path == file.path]
        passages.sort(key=lambda passage: passage.start)
        assert sum(passage.lines for passage in passages) == file.lines
        assert all(passage.end < successor.start for passage, successor in pairwise(passages))
    assert sum_bug_fractions(plan.passages) == pytest.approx(1, abs=1e-3)
    assert plan.summary.code_share == plan.summary.bug_share == 1


def test_budget_selects_prefix_of_full_order_and_summary_describes_it(demo):
    all_passages = dormant.plan(demo, budget="100%").passages
    plan = dormant.plan(demo, budget=60)
    count, summary = len(plan.passages), plan.summary
    line_counts = [passage.end - passage.start + 1 for passage in all_passages]
    assert plan.passages == all_passages[:count]
    assert summary.lines == sum(line_counts[:count]) <= 60 < sum(line_counts[: count + 1])
    assert summary.bug_share == pytest.approx(sum_bug_fractions(plan.passages), abs=1e-3)
    assert summary.bug_share > summary.code_share
    assert summary.headline.startswith(
        f"These {summary.lines} lines are {summary.code_share:.0%} of the code"
    )
    assert f"about {summary.bug_share:.0%} of the bugs" in summary.headline
    assert 0.15 < dormant.plan(demo, budget="20%").summary.code_share <= 0.2


@pytest.mark.parametrize(
    ("raw_value", "amount", "is_fraction"),
    [
        (600, 600, False),
        ("1,200", 1200, False),
        (" 2,5 %", 0.025, True),
        ("100%", 1, True),
        (None, 400, False),
    ],
)
def test_budget_parses_common_spellings(raw_value, amount, is_fraction):
    assert Budget.parse(raw_value) == Budget(amount, is_fraction)


@pytest.mark.parametrize("raw_value", ["0", "-5", "0%", "101%", "0.2", "1.500", "2 days", "", True])
def test_invalid_budget_is_rejected(demo, raw_value):
    with pytest.raises(dormant.DormantError, match="number of lines"):
        dormant.plan(demo, budget=raw_value)


def test_budget_below_first_passage_reports_minimum_budget(demo):
    first_passage = dormant.plan(demo).passages[0]
    min_budget = first_passage.end - first_passage.start + 1
    with pytest.raises(dormant.DormantError, match=f"`budget={min_budget}`"):
        dormant.plan(demo, budget=min_budget - 1)
    assert dormant.plan(demo, budget=min_budget).passages == (first_passage,)


def test_fixed_function_ranks_above_similar_functions_and_cites_its_fixes(repo):
    source = "".join(map(make_function_source, ("alpha", "beta", "gamma", "delta")))
    repo.commit("Start", {"a.py": source})
    repo.edit("Fix crash", "a.py", "(gamma, 2)", "(gamma, 22)", days=400)
    source = make_function_source("omega") + (repo.path / "a.py").read_text()
    repo.commit("Add more", {"a.py": source})
    repo.edit("Fix overflow", "a.py", "(gamma, 22)", "(gamma, 222)", days=800)
    passage = dormant.plan(repo).passages[0]
    assert (passage.name, passage.start, passage.end) == ("gamma", 25, 30)
    assert passage.reasons[0] == (
        f"it was changed by 2 fixes, most recently in {repo.now:%B %Y}: “Fix overflow”"
    )
    assert 28 in passage.hardest
    assert dormant.scan(repo).files[0].passage.name == "gamma"


def test_one_line_file_does_not_rank_first(repo):
    repo.commit("Start", {"a.py": make_function_source("alpha", 12), "b.py": "limit = 1\n"})
    repo.edit("Raise the limit", "b.py", "1", "2", days=100)
    assert list_paths(dormant.plan(repo)) == ["a.py", "b.py"]
    assert [file.path for file in dormant.scan(repo, order="effort").files] == ["a.py", "b.py"]


def test_files_without_code_have_no_passages(repo):
    repo.commit("Start", {"a.py": "# nothing yet\n", "b.py": ""})
    assert dormant.plan(repo).summary.headline == "Nothing to read: there is no code."
    assert [file.passage for file in dormant.scan(repo, order="effort").files] == [None, None]
    assert dormant.explain("a.py:1", repo).passages == ()


def test_since_selects_only_lines_written_after_revision(repo):
    two_functions = make_function_source("alpha") + make_function_source("beta")
    repo.commit("Start", {"a.py": two_functions, "b.py": make_function_source("gamma")})
    repo.tag("v1")
    repo.rename("b.py", "c.py")
    assert dormant.plan(repo, since="v1").summary.headline == (
        "Nothing to read: there is no code changed since v1."
    )

    repo.edit("Change", "a.py", "(beta, 3)", "(beta, 33)")
    [new_passage] = dormant.plan(repo, since="v1").passages
    assert (new_passage.name, new_passage.hardest) == ("beta", (13,))
    risks_by_name = {passage.name: passage.risk for passage in dormant.plan(repo).passages}
    assert new_passage.risk == risks_by_name["beta"]

    with pytest.raises(dormant.DormantError, match="not a commit"):
        dormant.plan(repo, since="v2")
    with pytest.raises(dormant.DormantError, match="is later than the analysed commit"):
        dormant.plan(repo, since="main", rev="v1")


@pytest.mark.parametrize("under", ["roles", "shop/checkout.py", ("shop/checkout.py", "roles")])
def test_under_filters_passages_without_changing_them(demo, under):
    all_passages = dormant.plan(demo, budget="100%").passages
    expected = tuple(passage for passage in all_passages if passage.path.startswith(under))
    assert dormant.plan(demo, budget="100%", under=under).passages == expected != ()


def test_misspelled_directory_gets_suggestion(demo):
    with pytest.raises(dormant.DormantError, match="Did you mean 'roles'"):
        dormant.plan(demo, under="role")


def test_naming_subdirectory_limits_plan_to_it(repo, monkeypatch):
    paths = ["api/flags.py", "web/page.py"]
    repo.commit("Add packages", {path: generate_python_source(path[:3]) for path in paths})
    assert set(list_paths(dormant.plan(repo.path / "api"))) == {"api/flags.py"}
    assert set(list_paths(dormant.plan(repo.path / "api", under="web"))) == {"web/page.py"}
    monkeypatch.chdir(repo.path / "api")
    assert set(list_paths(dormant.plan())) == set(paths)


def test_backtest_scores_the_plan_of_a_past_release(repo):
    names = [f"part{letter}" for letter in "abcdefghijklmnopqrst"]
    repo.commit("Start", {f"{name}.py": make_function_source(name, 5) for name in names})
    for name in names[:4]:
        repo.edit("Fix leak", f"{name}.py", ", 0)", ", 9)", days=0)
    repo.tag("v1.0")
    ranked_paths = list_paths(dormant.plan(repo, budget="100%"))
    assert sorted(ranked_paths[:4]) == [f"{name}.py" for name in names[:4]]

    # Three of the twelve later fixes are in the plan's first 20%.
    for path in ranked_paths[:3] + ranked_paths[-9:]:
        repo.edit("Fix crash", path, ", 2)", ", 7)", days=20)
    repo.commit("Later", {"README.md": "x"}, days=800)
    summary = dormant.plan(repo, releases="tags").summary
    [result] = summary.trials
    assert (result.release, result.fixes, result.met["dormant"][1]) == ("v1.0", 12, 0.25)
    assert result.met["fixes-per-line"][1] == 0.25
    past_plan = dormant.plan(repo, rev="v1.0", budget="20%", releases="tags")
    assert result.expected == pytest.approx(sum_bug_fractions(past_plan.passages), abs=0.07)
    assert "received 25% of" in summary.track_record


@pytest.mark.parametrize(
    ("fix_count", "plan_recall", "expected_text"),
    [
        (9, 0.5, "too little data"),
        (10, 0.5, "received 50% of the next two years' fixes. The best baseline, the youngest"),
        (10, 0.5, "did worse: 30%"),
        (10, 0.25, "did better: 30%"),
        (10, 0.25, "not clearly more than reading at random"),
        (10, 0.15, "no more than reading at random"),
    ],
)
def test_track_record_compares_plan_with_best_baseline(demo, fix_count, plan_recall, expected_text):
    recalls = {"dormant": (0, plan_recall), "hotspot": (0, 0.1), "youngest-lines": (0, 0.3)}
    result = PlanBacktestResult("v1", None, fix_count, recalls, 0.5)
    with open_history(demo, exclude_future_tags=True) as history:
        assert expected_text in describe_plan_backtest(get_analysis_context(history), [result])


def test_every_format_lists_the_same_passages(demo, cli):
    plan = dormant.plan(demo, budget=50)
    expected = [(passage.path, passage.start, passage.end) for passage in plan.passages]

    def print_plan(output_format):
        return cli("plan", demo, "--budget", 50, "--format", output_format).stdout

    document = json.loads(print_plan("json"))
    assert [(item["path"], item["start"], item["end"]) for item in document["passages"]] == expected
    assert {"name", "risk", "reasons"} <= document["passages"][0].keys()
    assert document["summary"]["headline"] == plan.summary.headline

    rows = csv.DictReader(io.StringIO(print_plan("csv")))
    assert [(row["path"], int(row["start"]), int(row["end"])) for row in rows] == expected

    sarif_locations = []
    for result in json.loads(print_plan("sarif"))["runs"][0]["results"]:
        location = result["locations"][0]["physicalLocation"]
        uri, region = location["artifactLocation"]["uri"], location["region"]
        sarif_locations.append((uri, region["startLine"], region["endLine"]))
    assert sarif_locations == expected

    editor_locations = [line.split(": ")[0] for line in print_plan("lines").splitlines()]
    assert editor_locations == [f"{path}:{start}" for path, start, _ in expected]

    expected_labels = [f"{path}:{start}-{end}" for path, start, end in expected]
    checklist_items = [line for line in print_plan("markdown").splitlines() if "- [ ]" in line]
    assert [item.split("`")[1] for item in checklist_items] == expected_labels
    table_rows = print_plan("table").splitlines()[3:][: len(expected)]
    assert [row.split()[1] for row in table_rows] == expected_labels


def test_editor_locations_are_relative_to_current_directory(demo, cli):
    output = cli("plan", "--under", "checkout.py", "--format", "lines", cwd=demo / "shop").stdout
    assert {line.partition(":")[0] for line in output.splitlines()} == {"checkout.py"}


def test_repository_text_is_escaped_in_each_format(repo, cli):
    repo.commit("Start", {"=a.py": generate_python_source("a")})
    repo.edit("Fix \x1b[31m @all <img src=x> crash", "=a.py", "a_1 =", "a_one =")
    assert "\\x1b[31m" in cli("plan", repo, "--format", "table").stdout
    assert "`@all` `<img` `src=x>`" in cli("plan", repo, "--format", "markdown").stdout
    assert "\n'=a.py," in cli("plan", repo, "--format", "csv").stdout


def test_cached_plan_equals_computed_plan(demo):
    computed_plan = dormant.plan(demo)
    assert computed_plan.summary.trials
    assert dormant.plan(demo) == computed_plan != replace(computed_plan, passages=())


def test_plan_imports_no_heavy_library_and_cached_plan_not_even_numpy(demo):
    modules = list_imported_modules("plan", demo)
    assert "numpy" in modules
    assert not {"sklearn", "scipy", "polars", "httpx"} & modules
    assert "numpy" not in list_imported_modules("plan", demo)
