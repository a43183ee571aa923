"""Tests for the rule registry, and for the rules about earlier fixes, tests and coverage."""

import subprocess
import sys

import pytest

from dormant import review
from dormant.analysis.review.rules import not_run
from dormant.analysis.review.rules.protocol import RuleDescription
from dormant.analysis.review.rules.registry import RULES_BY_ID
from dormant.common.errors import DormantError
from dormant.formats.review_annotations import build_code_quality_report, build_review_sarif
from tests.analysis.review.shop import generate_branching_code, get_finding_locations, read_file
from tests.repos import generate_python_source

GUARD = "    if not total_0:\n        return None\n"
TEST_SOURCE = "\n\n".join(
    f"def test_{kind}_cart():\n    assert total()\n" for kind in ("empty", "full")
)


@pytest.fixture
def guarded_shop(shop):
    """Return a shop with a fix that added `GUARD` and a test file, which was then renamed."""
    shop.write({"tests/test_cart.py": TEST_SOURCE})
    shop.edit("Fix a crash on an empty cart", "cart.py", "    total_5", f"{GUARD}    total_5")
    shop.rename("tests/test_cart.py", "tests/test_basket.py")
    return shop


@pytest.mark.parametrize(
    "replacement, expected_start",
    [("", "Reverts 2"), ("    if total_0 is None:\n        return 0\n", "Rewrites 2")],
)
def test_fixed_lines_names_the_fix_and_its_test(guarded_shop, replacement, expected_start):
    fix_id = guarded_shop.git("rev-parse", "--short=10", "HEAD~")
    guarded_shop.edit("Simplify", "cart.py", GUARD, replacement)
    [finding] = review("HEAD^!", guarded_shop).findings
    assert finding.message.startswith(f"{expected_start} lines of the fix {fix_id}")
    assert finding.message.endswith("Run its test: “test_empty_cart” in tests/test_basket.py.")


def test_rewriting_an_old_fix_is_minor_but_reverting_it_is_not(guarded_shop):
    guarded_shop.commit("Wait", days=800)
    guarded_shop.write(
        {"cart.py": read_file(guarded_shop, "cart.py").replace("return None", "return 0")}
    )
    assert not review(repo=guarded_shop, fail_on="any").findings
    result = review(repo=guarded_shop, fail_on="any", everything=True)
    assert [finding.minor for finding in result.findings] == [True] and not result.failed
    guarded_shop.write(
        {"cart.py": read_file(guarded_shop, "cart.py").replace(GUARD.replace("None", "0"), "")}
    )
    assert review(repo=guarded_shop, fail_on="any").failed


def test_deleted_test_ignores_renamed_and_moved_tests(guarded_shop):
    guarded_shop.write(
        {"cart.py": read_file(guarded_shop, "cart.py").replace("'pay', 1", "'pay', 2")}
    )
    guarded_shop.write({"tests/test_basket.py": TEST_SOURCE.replace("test_full", "test_large")})
    assert not review(repo=guarded_shop).findings
    guarded_shop.write(
        {
            "tests/test_basket.py": None,
            "tests/test_all.py": generate_python_source("x", 50) + TEST_SOURCE,
        }
    )
    assert not review(repo=guarded_shop).findings
    guarded_shop.write(
        {"tests/test_all.py": generate_python_source("x", 50) + TEST_SOURCE.split("\n\n\n")[0]}
    )
    [finding] = review(repo=guarded_shop).findings
    assert (finding.rule, finding.path) == ("deleted-test", "tests/test_basket.py")
    assert "“test_full_cart”" in finding.message


@pytest.mark.parametrize("is_usually_tested", [True, False])
def test_no_test_requires_that_similar_changes_had_tests(shop, is_usually_tested):
    for index in range(1, 21):
        tests = (
            {"tests/test_rules.py": generate_python_source("test", index)}
            if is_usually_tested
            else {}
        )
        shop.commit("Feature", {"rules.py": generate_branching_code("rule", 4 * index)} | tests)
    shop.write({"rules.py": generate_branching_code("rule", 150)})
    result = review(repo=shop)
    assert result.risk > 0.3 and get_finding_locations(result) == (
        {("no-test", "rules.py", 401)} if is_usually_tested else set()
    )
    assert all(
        finding.message.endswith("most likely in tests/test_rules.py.")
        for finding in result.findings
    )
    shop.write({"tests/test_rules.py": generate_python_source("test", 30)})
    assert not review(repo=shop).findings
    shop.git("stash", "-qu")
    shop.write({"rules.py": generate_branching_code("rule", 80) + "LIMIT = 3\n"})
    assert "no-test" not in [finding.rule for finding in review(repo=shop).findings]


def test_disabled_rule_does_not_suppress_another_rule(repo, tmp_path, monkeypatch):
    def list_rules(**options):
        return [finding.rule for finding in review(repo=repo, **options).findings]

    repo.write({"tests/test_cart.py": TEST_SOURCE})
    for index in range(1, 16):
        repo.write({"tests/test_rules.py": generate_python_source("test", index)})
        repo.commit("Feature", {"rules.py": generate_branching_code("rule", 4 * index)})
    repo.write({"rules.py": generate_branching_code("rule", 150)})
    assert list_rules() == ["no-test"]
    assert list_rules(disable="no-test") == ["missing-partner"]

    monkeypatch.setattr(not_run, "MIN_BUG_FRACTION", 0)  # No passage of so large a change has 10%.
    coverage_path = tmp_path / "lcov.info"
    records = "".join(f"DA:{line},{int(line < 300)}\n" for line in range(2, 750, 5))
    coverage_path.write_text(f"SF:rules.py\n{records}end_of_record\n")
    assert set(list_rules(coverage=coverage_path)) == {"not-run"}
    assert list_rules(coverage=coverage_path, disable="not-run") == ["no-test"]

    repo.write({"tests/test_cart.py": None})
    assert list_rules() == ["deleted-test", "missing-partner"]
    assert list_rules(disable="deleted-test") == ["no-test"]


def test_not_run_reports_untested_new_lines(shop, tmp_path):
    def review_with_coverage(untested_lines, path="rules.py", last_line=8):
        records = "".join(
            f"DA:{index},{int(index not in untested_lines)}\n"
            for index in (1, 2, 3, 6, 7, last_line)
        )
        (tmp_path / "lcov.info").write_text(f"SF:{path}\n{records}end_of_record\n")
        return review("HEAD^!", shop, coverage=tmp_path / "lcov.info", fail_on="not-run")

    shop.commit("Add", {"rules.py": generate_branching_code("rule", 1)})
    shop.commit("Extend", {"rules.py": generate_branching_code("rule", 2)})
    assert not review_with_coverage({2, 3}).findings
    result = review_with_coverage({7, 8})
    [finding] = result.findings
    assert result.failed and finding.line in (7, 8) and "the new lines 7-8 of" in finding.message
    with pytest.raises(DormantError, match="from another commit"):
        review_with_coverage({7}, last_line=89)
    with pytest.raises(DormantError, match="covers none"):
        review_with_coverage({7}, path="elsewhere.py")


def test_updating_a_version_that_a_fix_set_is_minor(shop):
    shop.commit("Pin", {"pins.py": "PARSER = 'parser>=1.2'\n"})
    shop.edit("Fix a crash in the parser", "pins.py", "1.2", "1.3.1")
    shop.edit("Upgrade", "pins.py", "1.3.1", "2.0")
    assert [finding.minor for finding in review("HEAD^!", shop, everything=True).findings] == [True]


def test_change_that_only_deletes_a_test_fails_the_gate(guarded_shop):
    guarded_shop.commit("Drop a flaky test", {"tests/test_basket.py": None})
    assert review("HEAD^!", guarded_shop, fail_on="deleted-test").failed


def test_commenting_out_a_parameterized_test_deletes_it(repo):
    test_source = 'test.each([1, 2])("adds %i", (count) => {\n  expect(add(count)).toBe(1);\n});\n'
    repo.commit("Start", {"cart.js": "export const add = () => 1;\n", "cart.test.js": test_source})
    repo.commit("Disable the test", {"cart.test.js": f"/*\n{test_source}*/\n"})
    [finding] = review("HEAD^!", repo).findings
    assert finding.rule == "deleted-test" and "“adds %i”" in finding.message


def test_no_test_does_not_name_a_test_of_another_package(repo):
    repo.commit("Start", {"packages/cli/main.py": generate_branching_code("cli", 2)})
    for index in range(1, 9):
        files = {
            "packages/api/main.py": generate_branching_code("api", 4 * index),
            "packages/api/test_main.py": generate_python_source("test", index),
        }
        # Every second feature also needs a change in the other package.
        repo.commit(
            "Feature",
            files | {"packages/cli/main.py": generate_branching_code("cli", 2 + index // 2)},
        )
    repo.write({"packages/cli/main.py": generate_branching_code("cli", 150)})
    [finding] = [finding for finding in review(repo=repo).findings if finding.rule == "no-test"]
    assert finding.message.endswith("Add a test.")


class EveryFileRule:
    """A minimal `ReviewRule`, which reports each file whose code changes."""

    id = "every-file"
    description = RuleDescription("A file changes", "Its code changes.", "Read it.", True)

    def check_change(self, context):
        for draft in context.change.code_changes:
            line = context.read_changed_lines(draft).first_line
            yield context.create_finding(
                self.id, "Read this file.", key=draft.path, path=draft.path, line=line
            )


def test_registered_rule_works_with_gate_acknowledgements_and_annotations(shop, monkeypatch):
    monkeypatch.setitem(RULES_BY_ID, EveryFileRule.id, EveryFileRule())
    shop.edit("Change", "cart.py", "'pay', 1", "'pay', 2")
    for fail_on in ("every-file", "any"):
        result = review("HEAD^!", shop, fail_on=fail_on)
        assert result.failed and get_finding_locations(result) == {("every-file", "cart.py", 21)}
    [run] = build_review_sarif(result)["runs"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == list(RULES_BY_ID)
    assert [(item["ruleId"], item["level"]) for item in run["results"]] == [
        ("every-file", "warning")
    ]
    assert build_code_quality_report(result)[0]["check_name"] == "dormant/every-file"
    assert not review("HEAD^!", shop, fail_on="any", ack="every_file: was read").failed
    assert not review("HEAD^!", shop, disable="every-file").findings


def test_registry_does_not_import_numpy():
    program = "import sys, dormant.analysis.review.command; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
