"""The audit page in a real browser, through the exported verdicts to the ledger."""

import csv

import pytest

import dormant
from tests.research.audit.conftest import UNSAFE_PATH, UNSAFE_TEXT


class AuditPage:
    def __init__(self, project, directory, visit, of, width=1200):
        self.project, self.directory = project, directory
        self.items = dormant.audit_sample(project, directory / "audit.html", of=of).items
        self.page = visit(directory / "audit.html", width=width)
        self.page.wait_for_selector("#item h2")

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def enter_text(self, shortcut, text):
        self.press_keys(shortcut, "Control+a")
        self.page.keyboard.type(text)
        self.press_keys("Enter")

    def enter_name(self, name):
        self.page.fill("#rater", name)
        self.press_keys("Enter")

    def go_to_item(self, fix, path):
        [index] = [
            index
            for index, item in enumerate(self.items)
            if item.fix.commit == fix and path in item.files
        ]
        self.press_keys(*"k" * len(self.items), *"j" * index)

    def reload_page(self):
        self.page.wait_for_timeout(50)  # The browser passes stored values to another process.
        self.page.reload()
        self.page.wait_for_selector("#item h2")

    def get_judged_count(self):
        return int(self.page.inner_text("#progress").split()[0])

    def save_verdicts(self, name="verdicts.csv"):
        with self.page.expect_download() as download:
            self.press_keys("s")
        download.value.save_as(self.directory / name)
        return self.directory / name

    def correct_ledger(self):
        """Export the verdicts, run `audit correct`, and return the origins by fix and path."""
        output = self.project.path / "dormant-corrections.toml"
        dormant.audit_correct(self.save_verdicts(), output)
        return read_origins(self.project)


@pytest.fixture
def open_audit(project, tmp_path, visit):
    return lambda of, **options: AuditPage(project, tmp_path, visit, of, **options)


def read_origins(project):
    ledger = dormant.mine_dataset(project).ledger
    return {(fix, path): origins for fix, path, origins in ledger["fix", "path", "origins"].rows()}


def read_answered_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        rows = [*csv.DictReader(stream)]
    columns = "verdict", "wrong_files", "true_origin", "note"
    return [row for row in rows if any(row[column] for column in columns)]


@pytest.mark.parametrize("of", ["fixes", "origins"])
def test_page_works_by_keyboard_and_stores_verdicts(open_audit, project, tmp_path, of):
    audit, page_text = open_audit(of, width=360), ""
    for item in audit.items:
        page_text += audit.page.inner_text("#item")
        assert not audit.page.query_selector("#item img")
        assert audit.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if item.fix.commit == project.first_fix:
            audit.enter_text("c", "=no, yes")
            audit.press_keys("1")
        audit.press_keys("y" if item.fix.commit == project.first_fix else "n", "j")
        audit.reload_page()
    assert f"Fix a crash {UNSAFE_TEXT[:-1]}\\u{{202e}}" in page_text
    assert UNSAFE_PATH in page_text and "+b_1 =" in page_text
    audit.enter_name("Rater 1")
    verdicts = audit.save_verdicts()
    assert "'=no, yes" in verdicts.read_text()
    assert dormant.audit_score(verdicts).judged == len(audit.items)
    corrections = dormant.audit_correct(verdicts, tmp_path / "corrections.toml")
    expected = {"fixes": ["no-fix", "no-fix", "wrong-file"], "origins": ["wrong-origin"] * 2}
    assert sorted(entry.kind for entry in corrections) == expected[of]
    assert {entry.reason for entry in corrections} <= {"Rater 1", "Rater 1: =no, yes"}


def test_origin_verdicts_reach_only_their_ledger_row_and_can_be_changed(open_audit, project):
    baseline, audit, key = read_origins(project), open_audit("origins"), (project.first_fix, "a.py")
    audit.go_to_item(project.first_fix, UNSAFE_PATH)
    audit.press_keys("y")
    audit.go_to_item(*key)
    assert audit.page.locator(".blamed").all_inner_texts() == ["+a_3 = calculate('a', 3)"]
    audit.press_keys("n")
    assert audit.correct_ledger() == baseline | {key: None}
    audit.enter_text("o", project.root[:8].upper())
    assert audit.correct_ledger() == baseline | {key: project.root}
    audit.press_keys("y")
    assert "requires the verdict No" in audit.page.inner_text("#errors")
    assert audit.correct_ledger() == baseline


def test_file_marked_after_yes_belongs_to_the_same_item(open_audit, project):
    baseline, audit = read_origins(project), open_audit("fixes")
    audit.go_to_item(project.first_fix, "a.py")
    audit.press_keys("y", "1")
    audit.enter_text("c", "Only a caller")
    [row] = read_answered_rows(audit.save_verdicts())
    assert (row["fix"], row["note"]) == (project.first_fix, "Only a caller")
    del baseline[project.first_fix, UNSAFE_PATH]
    assert audit.correct_ledger() == baseline


def test_double_click_judges_only_the_displayed_item(open_audit):
    audit = open_audit("origins")
    audit.page.dblclick("#no")
    audit.press_keys("n", "n")
    audit.page.dblclick("#next")
    rows = read_answered_rows(audit.save_verdicts())
    assert [(row["item"], row["verdict"]) for row in rows] == [("1", "no")]


def test_editing_the_name_retains_the_verdicts(open_audit, tmp_path, visit):
    audit = open_audit("fixes")
    audit.press_keys("y", "j", "n")
    for name in "Ratre 1", "", "Rater one":
        audit.enter_name(name)
        audit.reload_page()
        assert audit.get_judged_count() == 2
    other_tab = visit(tmp_path / "audit.html")
    other_tab.wait_for_selector("#item h2")
    audit.enter_name("Rater 1")
    other_tab.wait_for_function("() => document.querySelector('#rater').value === 'Rater 1'")
    assert [row["rater"] for row in read_answered_rows(audit.save_verdicts())] == ["Rater 1"] * 2


def test_second_rater_has_separate_verdicts(open_audit):
    audit = open_audit("fixes")
    audit.enter_name("First")
    audit.press_keys("y", "j", "y")
    audit.page.click("#new-rater")
    audit.enter_name("Second")
    assert audit.get_judged_count() == 0
    audit.press_keys("n")
    for name, expected in ("First", ["yes", "yes"]), ("Second", ["no"]):
        audit.enter_name(name)
        assert [row["verdict"] for row in read_answered_rows(audit.save_verdicts())] == expected


def test_invalid_true_origin_is_reported_and_the_verdict_counts(open_audit, project):
    baseline, audit, key = read_origins(project), open_audit("origins"), (project.first_fix, "a.py")
    audit.go_to_item(*key)
    audit.press_keys("n")
    for commit_id, expected_error in [
        ("12345g7", "is not a commit id"),
        (project.root[:5], "is not a commit id"),
        (project.refactoring, "is the origin in question"),
        (project.first_fix, "did not land before the fix"),
        (project.root[:-1] + ("1" if project.root[-1] == "0" else "0"), "is not a commit of this"),
    ]:
        audit.enter_text("o", commit_id)
        assert expected_error in audit.page.inner_text("#errors")
    audit.go_to_item(project.third_fix, "c.py")
    assert audit.page.is_visible("#errors")
    assert [row["true_origin"] for row in read_answered_rows(audit.save_verdicts())] == [""]
    assert audit.correct_ledger() == baseline | {key: None}


def test_unnamed_raters_with_conflicting_true_origins_are_a_dispute(open_audit, project, cli):
    baseline, audit, key = (
        read_origins(project),
        open_audit("origins"),
        (project.third_fix, "c.py"),
    )
    audit.go_to_item(*key)
    audit.press_keys("n")
    paths = []
    for directory, commit_id in ("first", project.refactoring), ("second", project.second_fix):
        audit.enter_text("o", commit_id[:10])
        paths.append(audit.save_verdicts(f"{directory}/origins-verdicts.csv"))
    assert project.refactoring in cli("audit", "score", *paths).stdout
    messages = cli(
        "audit", "correct", *paths, "-o", project.path / "dormant-corrections.toml"
    ).stderr
    assert project.refactoring in messages and project.second_fix in messages
    assert read_origins(project) == baseline | {key: None}
