"""Past bugs and earlier fixes stay complete although the rankings read only a window."""

import os
import random

import pytest

import dormant
from dormant.common.errors import DormantError
from dormant.formats.explain import format_explanation_table
from dormant.history import untruncated
from dormant.history.path_limited import PathLimitedHistory
from tests.labels.helpers import write_tracker_export
from tests.random_history import RandomHistory
from tests.repos import Repo, generate_python_source

SEED_COUNT = int(os.environ.get("OLDER_HISTORY_SEEDS", 1))
FAULTY_LINE = "total = price_of_item * quantity_in_cart - 1\n"
FIXED_LINE = "total = price_of_item * quantity_in_cart\n"
WINDOW = {"history_years": 1}


class RandomHistoryWithMoves(RandomHistory):
    """Also moves blocks of lines between files, and changes a test along with some edits."""

    def edit_files(self):
        if self.rng.random() < 0.2:
            source, target = (
                self.repo.path / path for path in self.rng.sample(self.list_paths(), 2)
            )
            lines = source.read_text().splitlines(keepends=True)
            if len(lines) > 8:
                source.write_text("".join(lines[4:]))
                target.write_text(target.read_text() + "".join(lines[:4]))
        if self.rng.random() < 0.3:
            number = next(self.unique_numbers)
            self.repo.write({"tests/test_all.py": f"def test_case_{number}():\n    pass\n"})
        super().edit_files()


def collect_file_histories(repo, **options):
    paths = sorted(file.path for file in dormant.scan(repo, **options).files)
    explanations = dormant.explain([*paths, *(f"{path}:1-99" for path in paths)], repo, **options)
    return [(file.former_paths, file.start, file.end, file.bugs) for file in explanations]


def collect_rewritten_fixes(repo, **options):
    review = dormant.review(repo=repo, **options)
    findings = [finding for finding in review.findings if finding.rule == "fixed-lines"]
    return findings, {file.path: file.fixed_lines for file in review.files}


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_window_gives_the_same_past_as_the_complete_history(repo, seed):
    rng = random.Random(seed)
    history = RandomHistoryWithMoves(repo, rng)
    for _ in range(14):
        history.apply_random_operation()
    repo.commit("Resume the work", days=800)
    for _ in range(2):  # The second round has the cache of the first.
        for _ in range(3):
            history.apply_random_operation()
        assert collect_file_histories(repo, **WINDOW) == collect_file_histories(repo)
        for path in history.list_paths():
            lines = (repo.path / path).read_text().splitlines(keepends=True)
            repo.write({path: "".join(line for line in lines if not line.startswith("value_"))})
        for options in {"details": False}, {"everything": True}:
            expected = collect_rewritten_fixes(repo, **options)
            assert collect_rewritten_fixes(repo, **options, **WINDOW) == expected
        repo.git("reset", "--hard")


@pytest.fixture
def old_fix(repo):
    """Return the id of a ten-year-old fix that only its merge marks, whose file was renamed."""
    source = f"def add_up():\n    {FAULTY_LINE}" + generate_python_source("cart")
    repo.commit("Start", {"cart.py": source, "other.py": generate_python_source("other")})
    repo.branch("topic")
    repo.write({"tests/test_cart.py": "def test_total():\n    pass\n"})
    fix_id = repo.edit("Use the whole price", "cart.py", FAULTY_LINE, FIXED_LINE)
    repo.switch("main")
    repo.rename("cart.py", "basket.py")
    repo.merge("topic", "fix: the total is too low")
    repo.rename("tests/test_cart.py", "tests/test_basket.py")
    repo.edit("fix: a crash", "basket.py", "cart_5 =", "cart_five =", days=3650)
    return fix_id


def revert_old_fix(work_tree):
    path = work_tree / "basket.py"
    path.write_text(path.read_text().replace(FIXED_LINE, FAULTY_LINE))


def test_old_fix_is_listed_and_its_revert_is_reported(repo, old_fix):
    file = dormant.explain("basket.py", repo, **WINDOW)
    assert file.history_start > file.bugs[1].known_at
    assert (file.bugs[1].fix.commit, file.bugs[1].tests) == (old_fix, ("tests/test_basket.py",))
    assert (file.former_paths, file.bugs_since) == (("cart.py",), None)
    assert [unit.id for unit in file.units] == [
        unit.id for unit in dormant.explain("basket.py", repo).units
    ]
    assert old_fix in dormant.report(repo, **WINDOW).html

    revert_old_fix(repo.path)
    [finding], _ = collect_rewritten_fixes(repo, details=False, **WINDOW)
    assert finding.message.startswith(f"Reverts 1 line of the fix {old_fix[:7]}")
    assert finding.message.endswith("“test_total” in tests/test_basket.py.")


def test_fixes_in_the_window_that_depend_on_older_history_are_found(repo):
    source = generate_python_source("cart")
    repo.commit("Start", {"cart.py": source})
    repo.branch("topic")
    branch_fix_id = repo.edit("BUG-1: it fails", "cart.py", "cart_1 =", "value_1 =")
    repo.switch("main")
    repo.rename("cart.py", "basket.py")
    repo.commit("Add more", {"other.py": generate_python_source("other")}, days=100)
    repo.merge("topic", days=1500)
    late_fix_id = repo.edit("BUG-2: it still fails", "basket.py", "cart_6 =", "value_6 =")
    bugs = write_tracker_export(
        repo, "BUG-1,2015-01-02,2015-01-03,", "BUG-2,2015-01-02,2015-01-03,"
    )
    repo.write({"basket.py": source})
    findings, lines_by_path = collect_rewritten_fixes(repo, bugs=bugs, **WINDOW)
    assert [lines.commit for lines in lines_by_path["basket.py"]] == [late_fix_id, branch_fix_id]
    assert (findings, lines_by_path) == collect_rewritten_fixes(repo, bugs=bugs)


def test_revert_is_reported_after_a_subtree_merge(repo, old_fix, tmp_path):
    parent = Repo(tmp_path / "parent")
    parent.now = repo.now
    parent.commit("Start", {"main.py": generate_python_source("main")})
    parent.git("fetch", "-q", str(repo), "main")
    parent.git("merge", "-sours", "--no-commit", "--allow-unrelated-histories", "FETCH_HEAD")
    parent.git("read-tree", "--prefix=shop/", "-u", "FETCH_HEAD")
    parent.commit("Import the shop")
    parent.commit("Resume the work", days=800)
    revert_old_fix(parent.path / "shop")
    [finding], _ = collect_rewritten_fixes(parent, details=False, **WINDOW)
    assert finding.message.startswith(f"Reverts 1 line of the fix {old_fix[:7]}")


def test_warm_run_reads_no_older_history_without_a_new_fix_of_the_file(repo, old_fix, monkeypatch):
    def run_queries():
        repo.write({"basket.py": (repo.path / "basket.py").read_text().replace("price_of", "sum")})
        results = collect_rewritten_fixes(repo, **WINDOW)
        repo.git("reset", "--hard")
        return results, dormant.explain("basket.py:2", repo, **WINDOW).bugs

    expected = run_queries()
    assert [lines.commit for lines in expected[0][1]["basket.py"]] == [old_fix]
    repo.edit("fix: another crash", "other.py", "other_1 =", "other_one =")
    repo.tag("v2.0")
    for history_class in (
        untruncated.FileFocusedHistory,
        untruncated.CommitFocusedHistory,
        PathLimitedHistory,
    ):
        monkeypatch.setattr(history_class, "get_commits", lambda _: pytest.fail("It was read."))
    assert run_queries() == expected
    repo.edit("feat: more", "basket.py", "cart_7 =", "cart_seven =")
    assert len(dormant.explain("basket.py", repo, **WINDOW).bugs) == 2


@pytest.mark.parametrize("options", [{}, WINDOW])
def test_shallow_clone_shows_no_boundary_commit_and_fails_the_gate(
    repo, old_fix, tmp_path, options
):
    complete_bug = dormant.explain("basket.py", repo).bugs[0]
    clone = tmp_path / "clone"
    repo.git("clone", "--depth=3", f"file://{repo}", str(clone))
    file = dormant.explain("basket.py", clone, **options)
    [bug] = file.bugs
    assert (bug.fix, bug.origins, bug.predates_history) == (complete_bug.fix, (), True)
    assert complete_bug.introduced_at < bug.introduced_at == file.bugs_since
    text = format_explanation_table(file, width=200, show_all=True)
    assert "Past bugs since 2015-01-05" in text
    assert "origin    unknown, possibly before 2015-01-05" in text

    revert_old_fix(clone)
    review = dormant.review(repo=clone, fail_on="fixed-lines", **options)
    [finding] = review.findings
    assert review.failed
    assert finding.incomplete
    assert "`git fetch --unshallow origin`" in finding.message
    with pytest.raises(DormantError, match="shallow clone"):
        dormant.report(clone)
