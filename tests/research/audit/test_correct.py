"""Deriving corrections from verdict files, and updating a corrections file."""

import csv
import shutil
from pathlib import Path

import pytest

import dormant
from dormant.common.errors import DormantError
from dormant.config.settings import parse_corrections

STORED_FORMATS = Path(__file__).parents[2] / "fixtures" / "formats"
FIX, ORIGIN, FIRST_ID, SECOND_ID = "f" * 40, "0a" * 20, "1234567" + "a" * 33, "1234567" + "b" * 33
FIX_ITEM = {"fix": FIX, "files": "a.py\nb.py"}
ORIGIN_ITEM = {"fix": FIX, "files": "a.py", "origin": ORIGIN}


@pytest.fixture
def write_verdicts(tmp_path):
    """A function that writes a sheet with one verdict, and returns its path."""

    def write_sheet(name, item, verdict, **cells):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        row = item | {"verdict": verdict} | cells
        with path.open("w", newline="") as stream:
            csv.writer(stream).writerows([row, row.values()])
        return path

    return write_sheet


@pytest.fixture
def output(tmp_path):
    return tmp_path / "corrections.toml"


def read_corrections(path):
    entries = parse_corrections(path.read_bytes(), str(path))
    return [(entry.kind, entry.path, entry.origin) for entry in entries]


@pytest.mark.parametrize(
    "item, old_verdict, old_cells, new_verdict, new_cells, expected",
    [
        (FIX_ITEM, "no", {}, "yes", {}, []),
        (FIX_ITEM, "no", {}, "unsure", {}, []),
        (FIX_ITEM, "yes", {"wrong_files": "a.py"}, "no", {}, [("no-fix", "", "")]),
        (
            FIX_ITEM,
            "yes",
            {"wrong_files": "a.py"},
            "yes",
            {"wrong_files": "b.py"},
            [("wrong-file", "b.py", "")],
        ),
        (ORIGIN_ITEM, "no", {"true_origin": FIRST_ID}, "yes", {}, []),
        (ORIGIN_ITEM, "no", {"true_origin": FIRST_ID}, "no", {}, [("wrong-origin", "a.py", "")]),
        (
            ORIGIN_ITEM,
            "no",
            {"true_origin": FIRST_ID},
            "no",
            {"true_origin": SECOND_ID},
            [("wrong-origin", "a.py", SECOND_ID)],
        ),
    ],
)
def test_changed_verdict_replaces_its_correction(
    write_verdicts, output, caplog, item, old_verdict, old_cells, new_verdict, new_cells, expected
):
    [old_entry] = dormant.audit_correct(
        write_verdicts("old.csv", item, old_verdict, **old_cells), output
    )
    dormant.audit_correct(write_verdicts("new.csv", item, new_verdict, **new_cells), output)
    assert read_corrections(output) == expected
    assert f"Removed correction {old_entry.id}" in caplog.text


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_manual_entries_and_comments_are_retained(write_verdicts, output, caplog, newline):
    dormant.audit_correct(
        write_verdicts("verdicts.csv", ORIGIN_ITEM, "no", note='a "b"\n\\'), output
    )
    header, generated_entry = output.read_text().split("\n\n")
    manual_entry = "[[corrections]]\n" + generated_entry.split("\n", 1)[1]
    edited_entry = f'{generated_entry}origin = "{FIRST_ID}"\n'
    commented_entry = generated_entry.replace("path =", "# Inner comment\npath =")
    text = f"{header}\n\n{manual_entry}\n# Outer comment\n{commented_entry}\n{edited_entry}"
    output.write_text(text, newline=newline)
    dormant.audit_correct(write_verdicts("verdicts.csv", ORIGIN_ITEM, "yes"), output)
    expected = text.replace(commented_entry, "# Inner comment\n").replace("\n", newline)
    assert output.read_bytes().decode() == expected
    assert "written or edited manually" in caplog.text


def test_corrections_of_other_items_are_retained(write_verdicts, output):
    dormant.audit_correct(
        write_verdicts("verdicts.csv", FIX_ITEM, "yes", wrong_files="b.py"), output
    )
    dormant.audit_correct(write_verdicts("verdicts.csv", ORIGIN_ITEM, "no"), output)
    expected = output.read_text()
    for item in (
        FIX_ITEM | {"files": "a.py"},  # Drawn with the wrong-file correction in force.
        ORIGIN_ITEM | {"origin": FIRST_ID},
        ORIGIN_ITEM | {"files": "b.py"},
        ORIGIN_ITEM | {"fix": "f" * 39 + "e"},
    ):
        dormant.audit_correct(write_verdicts("verdicts.csv", item, "yes"), output)
        assert output.read_text() == expected


def test_version_1_files_are_updated_without_loss(output):
    shutil.copy(STORED_FORMATS / "corrections-1.toml", output)
    assert dormant.audit_correct(STORED_FORMATS / "verdicts-1.csv", output) == []
    assert output.read_bytes() == (STORED_FORMATS / "corrections-1.toml").read_bytes()


def test_inline_array_is_not_corrupted(write_verdicts, output):
    output.write_text(text := 'corrections = [{ kind = "no-fix", fix = "abcdef12" }]\n')
    with pytest.raises(DormantError, match="Cannot append"):
        dormant.audit_correct(write_verdicts("verdicts.csv", FIX_ITEM, "no"), output)
    assert output.read_text() == text


@pytest.mark.parametrize(
    "true_origins, expected_origin, is_disputed",
    [
        ([FIRST_ID, SECOND_ID], "", True),
        ([FIRST_ID, SECOND_ID, FIRST_ID[:9]], FIRST_ID, True),
        ([FIRST_ID, FIRST_ID[:7], ""], FIRST_ID, False),
    ],
)
def test_conflicting_true_origins_are_a_dispute(
    write_verdicts, output, caplog, true_origins, expected_origin, is_disputed
):
    paths = [
        write_verdicts(f"rater{index}.csv", ORIGIN_ITEM, "no", true_origin=commit_id)
        for index, commit_id in enumerate(true_origins)
    ]
    disputes = [dispute.verdicts["rater1"] for dispute in dormant.audit_score(paths).disagreements]
    assert disputes == ([f"no, true origin {SECOND_ID}"] if is_disputed else [])
    assert [entry.origin for entry in dormant.audit_correct(paths, output)] == [expected_origin]
    assert (SECOND_ID in caplog.text) == is_disputed


def test_files_with_the_same_name_are_different_raters(write_verdicts, output):
    first = write_verdicts("first/sample.csv", FIX_ITEM, "yes", wrong_files="a.py; a.py")
    second = write_verdicts("second/sample.csv", FIX_ITEM, "yes")
    for paths in (
        [first, second],
        [second, first],
        [first, second, first.parent / "../first/sample.csv"],
    ):
        [dispute] = dormant.audit_score(paths).disagreements
        assert dispute.verdicts == {
            "first/sample.csv": "yes, wrong file a.py",
            "second/sample.csv": "yes",
        }
        assert dormant.audit_correct(paths, output) == []


def test_one_rater_with_different_details_is_refused(write_verdicts):
    first = write_verdicts("first.csv", FIX_ITEM, "yes", rater="A", wrong_files="a.py")
    second = write_verdicts("second.csv", FIX_ITEM, "yes", rater="A")
    with pytest.raises(DormantError, match="A has two different verdicts"):
        dormant.audit_score([first, second])


@pytest.mark.parametrize("true_origin", ["12345g7", "1.23E+39", "abc", ORIGIN[:8], FIX])
def test_invalid_true_origin_does_not_block_the_verdict(
    write_verdicts, output, caplog, true_origin
):
    path = write_verdicts("verdicts.csv", ORIGIN_ITEM, "no", true_origin=true_origin)
    [correction] = dormant.audit_correct(path, output)
    assert (correction.not_origin, correction.origin) == (ORIGIN, "")
    assert "Line 2 counts without its true origin" in caplog.text
