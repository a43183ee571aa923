"""Tests for the risk of a change, in a review and in a ranking of commits."""

import json

from dormant import review
from dormant.analysis.review.result import CommitRisk, Ranking
from dormant.formats.review import format_ranking_markdown
from tests.analysis.review.shop import generate_branching_code, read_file
from tests.repos import START


def test_ranked_risk_equals_the_risk_of_reviewing_that_commit(demo):
    ranking = review("HEAD~40..HEAD", demo, each=True)
    risks = [change.risk for change in ranking.changes]
    assert risks == sorted(risks, reverse=True) and len(set(risks)) > 10
    for change in ranking.changes[::4]:
        assert review(f"{change.commit}^!", demo, details=False).risk == change.risk


def test_later_fixes_and_other_branches_do_not_affect_the_risk(shop, cli):
    code_commit = shop.commit(
        "Add", {"cart.py": read_file(shop, "cart.py") + generate_branching_code("rule", 3)}
    )
    review_risk = review("HEAD^!", shop).risk
    docs_commit = shop.commit("Describe", {"README.md": "More\n"})
    shop.branch("side", "main")
    shop.edit("Fix a crash", "cart.py", "'add', 1", "'add', 2", days=-5)
    shop.switch("topic")
    merge_commit = shop.merge("side", days=9)
    shop.edit("Fix another crash", "cart.py", "limit * 1", "limit * 7")
    ranking_json = json.loads(
        cli("review", "main..topic", "--each", "--format=json", cwd=shop).stdout
    )
    risks = {change["commit"]: change["risk"] for change in ranking_json["changes"]}
    assert (risks[code_commit], risks[docs_commit], len(risks)) == (
        review_risk,
        0,
        4,
    ) and merge_commit not in risks
    assert code_commit[:10] in cli("review", "main", "--each", cwd=shop).stdout.splitlines()[1]
    assert "No commit to rank" in review("topic..main", shop, each=True).headline


def test_risk_grows_with_past_fixes_and_with_added_code(shop):
    def predict_risk(path, function_count):
        shop.git("checkout", "-q", ".")
        shop.write({path: read_file(shop, path) + generate_branching_code("rule", function_count)})
        return review(repo=shop).risk

    assert predict_risk("stable0.py", 2) < predict_risk("cart.py", 2) < predict_risk("cart.py", 20)


def test_risky_change_without_findings_lists_passages_to_read_first(shop, cli):
    shop.write({"cart.py": read_file(shop, "cart.py") + generate_branching_code("rule", 60)})
    result = review(repo=shop, details=False)
    assert result.risk > 0.5 and not result.speaks_up
    assert f"Read first: {result.read_first[0].place} in rule_" in cli("review", cwd=shop).stdout


def test_ranking_markdown_fits_in_a_comment():
    commit = CommitRisk("a" * 40, START, "Change the arguments of compute", 0.5, ("3 new lines",))
    comment = format_ranking_markdown(
        Ranking("a", "b", "2,000 commits.", (commit,) * 2000), show_all=True
    )
    assert 59_000 < len(comment) <= 60_000
    assert comment.splitlines()[-3].endswith("3 new lines") and "--format json" in comment
