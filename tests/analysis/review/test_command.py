"""Tests for the `review` command: its ranges, its description of files, and invalid input."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dormant import review
from dormant.api.scan import scan
from dormant.common.errors import DormantError
from tests.analysis.review.shop import generate_function, get_finding_locations, read_file, undo_fix
from tests.repos import generate_python_source


def test_risky_file_is_described_but_is_not_a_finding(shop):
    undo_fix(shop)
    shop.write({"cart.py": "# one\n# two\n" + read_file(shop, "cart.py")})
    shop.commit("Simplify")
    result = review("main..topic", shop)
    assert result.speaks_up and not result.failed
    assert get_finding_locations(result) == {("fixed-lines", "cart.py", 14)}
    [file] = result.files
    assert [unit.name for unit in file.units] == ["total"]
    assert [(fixed_lines.subject, fixed_lines.base_lines) for fixed_lines in file.fixed_lines] == [
        ("Fix crash number 1", (12,))
    ]
    shop.edit("Change", "cart.py", "'pay', 1", "'pay', 2")
    result = review("HEAD^!", shop, fail_on=["any", "50%"])
    assert result.files[0].flagged and not (result.speaks_up or result.failed or result.findings)


def test_every_range_syntax_reviews_from_the_merge_base(shop):
    base_risks = {file.path: file.risk for file in scan(shop).files}
    undo_fix(shop)
    shop.commit("Fix the total")
    expected = review("main..topic", shop)
    assert expected.files[0].risk == base_risks["cart.py"]
    shop.switch("main")
    shop.edit("Fix a crash", "cart.py", "'pay', 1", "'pay', 2")
    shop.tag("v2.0.0")
    shop.switch("topic")
    for revisions in ("main..topic", "main...topic", "main..", "main", "topic^!"):
        assert review(revisions, shop) == expected


@pytest.mark.parametrize(
    "path, transform",
    [
        ("README.md", lambda source: source + "More\n" * 500),
        ("cart.py", lambda source: source + "# a note\n" * 500),
        ("cart.py", lambda source: source.replace("\n", "\r\n")),
        ("cart.py", lambda source: source.replace(" = ", "=")),
        ("cart.py", lambda source: None),
        ("stable0.py", lambda source: source + "x = 1\n"),
    ],
)
def test_harmless_change_has_no_findings(shop, path, transform):
    shop.commit("Change", {path: transform(read_file(shop, path))})
    result = review("main..topic", shop, fail_on=None if path == "stable0.py" else 0)
    assert (result.speaks_up, result.failed, result.findings) == (False, False, ())


def test_new_renamed_and_deleted_files_have_their_status(shop):
    base_risk = scan(shop).files[0].risk
    undo_fix(shop)
    moved_files = {"cart.py": None, "shop/basket.py": read_file(shop, "cart.py")}
    shop.commit(
        "Reshape",
        moved_files
        | {"stable0.py": None, "new.py": "# New\n" + generate_python_source("new", 200)},
    )
    result = review("main..topic", shop)
    files = {
        file.path: (file.status, file.old_path, file.added, file.deleted) for file in result.files
    }
    assert files == {
        "new.py": ("added", None, 201, 0),
        "shop/basket.py": ("renamed", "cart.py", 1, 1),
        "stable0.py": ("deleted", None, 0, 16),
    }
    assert [file.risk for file in result.files[:2]] == [base_risk, None]
    assert get_finding_locations(review("main..topic", shop, everything=True)) == {
        ("fixed-lines", "shop/basket.py", 12)
    }


def test_removing_a_fix_is_reported_without_a_line(shop):
    shop.edit("Trim", "cart.py", "    total_1 = compute('total', 1, 1)\n", "")
    assert ("fixed-lines", "cart.py", None) in get_finding_locations(review("main..topic", shop))


def test_moving_a_fix_to_another_file_does_not_rewrite_it(shop):
    [function_source] = re.findall(r"def total.*?\n\n\n", read_file(shop, "cart.py"), re.DOTALL)
    shop.commit(
        "Split",
        {
            "cart.py": read_file(shop, "cart.py").replace(function_source, ""),
            "sum.py": function_source,
        },
    )
    result = review("main..topic", shop)
    assert not result.speaks_up and not any(file.fixed_lines for file in result.files)


@pytest.mark.parametrize(
    "added_code, expected_units", [(generate_function("audit"), []), ("    audit()\n", ["ship"])]
)
def test_insertion_changes_a_unit_only_if_it_is_inside(shop, added_code, expected_units):
    shop.commit("Audit", {"cart.py": read_file(shop, "cart.py") + added_code})
    assert [unit.name for unit in review("main..topic", shop).files[0].units] == expected_units


def test_missing_partner_is_reported_until_it_changes(shop):
    shop.commit("Add a field", {"schema.py": generate_python_source("schema", 14)})
    result = review("main..topic", shop)
    assert result.speaks_up and ("missing-partner", "schema.py", 14) in get_finding_locations(
        result
    )
    [partner] = result.files[0].missing_partners
    assert (partner.path, partner.together, partner.changes) == ("store.py", 6, 6)
    shop.commit("Store it", {"store.py": generate_python_source("store", 14)})
    assert not any(file.missing_partners for file in review("main..topic", shop).files)


def test_excluded_files_are_listed(shop, cli):
    shop.write(
        {
            "logo.png": b"\x89PNG\0",
            "README.md": "More\n",
            "stable0.py": generate_python_source("stable0", 17),
        }
    )
    assert "(2 more not reviewed)" in review(repo=shop).headline
    undo_fix(shop)
    assert review(repo=shop).unread.keys() == {"logo.png", "README.md"}
    assert re.search(r"Not reviewed: logo.png \(.*; 1 file of docs", cli("review", cwd=shop).stdout)


def test_findings_are_not_attached_to_imports(shop):
    shop.write(
        {
            "schema.py": "import os\nfrom a import (\n    b,\n)\n"
            + generate_python_source("schema", 14)
        }
    )
    result = review(repo=shop)
    assert get_finding_locations(result) == {("missing-partner", "schema.py", 18)}
    assert [(passage.start, passage.end) for passage in result.read_first] == [(18, 18)]
    shop.write({"schema.py": "import os\n" + generate_python_source("schema", 13)})
    result = review(repo=shop, fail_on="20%")
    assert not (
        result.failed or result.read_first or any(finding.line for finding in result.findings)
    )


def test_first_source_file_has_no_base_risk(repo):
    assert "no commit yet" in review(repo=repo, staged=True).headline
    repo.commit("Start", {"README.md": "Hello\n"})
    repo.write({"a.py": generate_python_source("a")})
    assert [(file.path, file.risk) for file in review(repo=repo).files] == [("a.py", None)]


def test_findings_are_attached_to_changed_lines(shop):
    lines = read_file(shop, "cart.py").splitlines(keepends=True)
    replacement_lines = st.sampled_from(
        ["", "    x = 1\n", "# note\n", "\n", "def f():\n    y = 2\n"]
    )

    @settings(max_examples=8)
    @given(st.dictionaries(st.integers(0, len(lines) - 1), replacement_lines, min_size=3))
    def check_random_edit(replacements):
        shop.write(
            {"cart.py": "".join(replacements.get(index, line) for index, line in enumerate(lines))}
        )
        hunks = re.findall(r"(?m)^@@ \S+ \+(\d+),?(\d*)", shop.git("diff", "-U0"))
        changed_lines = {
            int(start) + offset for start, count in hunks for offset in range(int(count or 1))
        }
        result = review(repo=shop, everything=True)
        assert {finding.line for finding in result.findings} <= changed_lines | {None}
        assert {
            line for passage in result.read_first for line in (passage.start, passage.end)
        } <= changed_lines
        assert bool(result.risk) == any(file.changes_code for file in result.files)

    check_random_edit()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"fail_on": "80"}, "0.8 or 80%"),
        ({"fail_on": "high"}, "Unknown rule 'high'"),
        ({"fail_on": "risky-file"}, "missed-copy"),
        ({"disable": "no-tests"}, "no-test"),
        ({"ack": "no-test"}, "followed by a reason"),
        ({"ack": "it is fine"}, "a rule id, a finding id"),
        ({"each": True}, "requires a range"),
        ({"each": True, "revisions": "HEAD^!", "fail_on": 0.5}, "only ranks"),
        ({"coverage": "nowhere.info"}, "nowhere.info"),
        ({"revisions": "nope..topic"}, "'nope' is not a commit"),
        ({"revisions": "--output=x..topic"}, "is not a commit"),
        ({"revisions": "."}, "`repo="),
        ({"revisions": ""}, "names no commits"),
        ({"revisions": "main..topic", "staged": True}, "cannot be combined with the range"),
    ],
)
def test_invalid_options_raise_a_descriptive_error(shared_shop, options, message):
    with pytest.raises(DormantError, match=message):
        review(repo=shared_shop, **options)


def test_empty_or_impossible_comparison_is_explained(shop):
    shop.commit("More", {"a.py": generate_python_source("a")})
    assert "already contains" in review("topic..main", shop).headline
    shop.git("checkout", "-q", "--orphan", "other")
    shop.commit("Apart")
    with pytest.raises(DormantError, match="share no history"):
        review("main..other", shop)
    with pytest.raises(DormantError, match="no work tree"):
        review(repo=shop.path / ".git")


def test_repeated_review_is_equal_and_reflects_later_edits(shop):
    undo_fix(shop)
    shop.write({"schema.py": generate_python_source("schema", 14)})
    first_result = review(repo=shop)
    assert review(repo=shop) == first_result
    assert review(repo=shop, fail_on=0).failed
    shop.write({"schema.py": generate_python_source("schema", 15)})
    assert review(repo=shop).files != first_result.files


def test_file_missing_from_a_partial_clone_is_reported(shop, tmp_path, caplog):
    shop.commit("Add", {"big.py": generate_python_source("big", 500)})
    shop.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "partial"
    shop.git("clone", "-q", "--bare", "--filter=blob:limit=5k", f"file://{shop}", str(clone))
    assert "absent from this clone 1" in review("main..topic", clone).headline
    assert "lacks 1 changed file" in caplog.text


def test_omitting_details_changes_no_other_field(shop):
    shop.write({"stable0.py": read_file(shop, "stable0.py") + "x = 1\n"})
    assert review(repo=shop, details=False) == replace(review(repo=shop), files=(), read_first=())
    undo_fix(shop)
    assert review(repo=shop, details=False).findings == review(repo=shop).findings != ()
