"""Sampling, scoring and correcting through verdict sheets and the public functions."""

import csv
import json
import re
from pathlib import Path

import pytest
from pytest import approx

import dormant
from dormant.common.errors import DormantError
from dormant.research.audit.sample import compute_sample_size
from dormant.research.audit.score import compute_wilson_interval
from tests.research.audit.conftest import UNSAFE_PATH

STORED_FORMATS = Path(__file__).parents[2] / "fixtures" / "formats"


def write_verdict_sheet(project, path, answers, of="fixes", **csv_dialect):
    """Draw a sample to `path`, and fill in `answers`: cells by fix, or by fix and file."""
    dormant.audit_sample(project, path, of=of)
    with path.open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], **csv_dialect)
        writer.writeheader()
        for row in rows:
            fix_answer = answers.get(row["fix"], {})
            writer.writerow(row | answers.get((row["fix"], row["files"]), fix_answer))
    return path


def test_sample_sizes_and_intervals_match_published_values():
    # The first two populations are those of the IaC paper, and the first interval is from
    # Newcombe (1998).
    sizes = [compute_sample_size(population) for population in (4937, 4434, 10, 1)]
    assert sizes == [357, 354, 10, 1]
    assert compute_wilson_interval(81, 263, 0, 0.95) == approx((0.2553, 0.3662), abs=5e-5)
    assert compute_wilson_interval(30, 40, 40, 0.95) == (0.75, 0.75)


def test_sample_depends_on_the_seed_and_a_larger_one_extends_it(demo):
    def draw_fix_ids(**options):
        return [item.fix.commit for item in dormant.audit_sample(demo, **options).items]

    sample = dormant.audit_sample(demo, margin="10%")
    expected_size = compute_sample_size(sample.population, margin=0.1)
    assert len(sample.items) == expected_size < sample.population
    assert draw_fix_ids(size=5) == draw_fix_ids(size=9)[:5] != draw_fix_ids(size=5, seed=1)


def test_score_reports_precision_kappa_and_disagreements(project, tmp_path, cli):
    def write_rater_sheet(rater, *verdicts, **csv_dialect):
        fixes = project.first_fix, project.second_fix, project.third_fix
        answers = {fix: {"verdict": verdict} for fix, verdict in zip(fixes, verdicts, strict=True)}
        return write_verdict_sheet(project, tmp_path / f"{rater}.csv", answers, **csv_dialect)

    paths = [
        write_rater_sheet("first", "yes", "no", "yes"),
        write_rater_sheet("second", "Y", "FALSE", " No", delimiter=";"),
    ]
    audit = dormant.audit_score(paths)
    assert (audit.judged, audit.decided, audit.precision) == (3, 2, 0.5)
    [agreement], [disagreement] = audit.agreements, audit.disagreements
    assert (agreement.items, agreement.agreed, agreement.kappa) == (3, 2, approx(0.4))
    assert (disagreement.fix, disagreement.decided) == (project.third_fix, "tie")

    paths.append(write_rater_sheet("third", "", "?", "1"))
    assert "2 of 3 fixes are correct: a precision of 66.7%" in cli("audit", "score", *paths).stdout
    document = json.loads(cli("audit", "score", *paths, "--format=json").stdout)
    assert document["disagreements"][0]["decided"] == "yes"
    with pytest.raises(DormantError, match="already contains verdicts"):
        dormant.audit_sample(project, paths[0])


@pytest.mark.parametrize(
    "answer, expected_message",
    [
        ({"verdict": "perhaps"}, "Write yes, no or unsure"),
        ({"verdict": "yes", "wrong_files": "z.py"}, "not among its files"),
        ({"verdict": "no", "fix": "1.23E+39"}, "only the id, formatted as text"),
        ({"verdict": "no", "format_version": "2"}, "Upgrade"),
        ({}, "contain no verdict"),
    ],
)
def test_invalid_verdict_sheet_is_rejected(project, tmp_path, answer, expected_message):
    with pytest.raises(DormantError, match=expected_message):
        dormant.audit_score(
            write_verdict_sheet(project, tmp_path / "verdicts.csv", {project.first_fix: answer})
        )


def test_corrections_of_fix_file_and_origin_apply_to_every_command(project, tmp_path, cli):
    project.branch("1.1.x", "v1.1.0")
    project.git("cherry-pick", project.second_fix)
    project.tag("v1.1.1")
    project.switch("main")
    defective_rows = dormant.mine(project).filter("defective")
    assert defective_rows.filter(path="a.py")["release"][0] == "v1.1.0"

    fix_answers = {
        project.first_fix: {"verdict": "yes", "wrong_files": f"'{UNSAFE_PATH}"},
        project.second_fix: {"verdict": "no", "note": 'A "feature"\\\n'},
    }
    origin_answers = {
        (project.first_fix, "a.py"): {"verdict": "no", "true_origin": project.root[:8]}
    }
    sheets = (
        write_verdict_sheet(project, tmp_path / "fixes.csv", fix_answers),
        write_verdict_sheet(project, tmp_path / "origins.csv", origin_answers, "origins"),
    )
    output = project.path / "dormant-corrections.toml"
    assert "Added 3 corrections" in cli("audit", "correct", *sheets, "-o", output).stderr
    output.write_text(f"# A comment\n{output.read_text()}")
    assert dormant.audit_correct(sheets, output) == []
    assert output.read_text().startswith("# A comment")
    correction_ids = set(re.findall(r"]]  # (\w+)", output.read_text()))

    assert [(fix.commit, fix.files) for fix in dormant.fixes(project)] == [
        (project.first_fix, ("a.py",)),
        (project.third_fix, ("c.py",)),
    ]
    [rejection_reason] = {fix.reason for fix in dormant.rejected_fixes(project)}
    assert dormant.szz(project, project.first_fix)[0].origins == [project.root]
    dataset = dormant.mine_dataset(project)
    assert dataset.table.filter("defective", path="a.py")["release"][0] == "v1.0.0"
    origin_correction_id = dataset.ledger["corrections"][0]
    assert {origin_correction_id, rejection_reason.split()[1]} < correction_ids
    assert dataset.ledger["origin_evidence"][0] == f"correction {origin_correction_id}"
    commit_rows = dormant.mine(project, grain="commit")
    assert commit_rows.filter("defective")["commit"].to_list() == [project.root]

    # The corrections also apply from a commit, and from a table's provenance.
    project.commit("Add the corrections")
    project.git("clone", "-q", "--bare", ".", str(tmp_path / "bare"))
    assert len(dormant.fixes(tmp_path / "bare")) == 2
    output.unlink()
    assert len(dormant.fixes(project, **dataset.provenance["settings"])) == 2
    assert len(dormant.fixes(project)) > 2


def test_review_ignores_a_correction_that_the_reviewed_change_adds(project):
    entry = f'[[corrections]]\nkind="no-fix"\nfix="{project.third_fix}"'
    project.write({"dormant-corrections.toml": entry})
    project.edit("Simplify", "c.py", ".lock()", "")
    assert dormant.review("HEAD^!", project, fail_on="fixed-lines").failed


@pytest.mark.parametrize(
    "text, expected_message",
    [
        ("version = 2", "Upgrade"),
        ('[[corrections]]\nkind = "nofix"\nfix = "abcdef12"', "Did you mean 'no-fix'"),
        ('[[corrections]]\nkind = "no-fix"\nfix = 1234567', "Put the value in quotes"),
        ('[[corrections]]\nkind = "wrong-file"\nfix = "abcdef12"', "needs a path"),
        ('corrections = "/etc/hostname"', r"under \[\[corrections]]"),
        ('exclude = ["a.py"]', "Move it to dormant.toml"),
    ],
)
def test_invalid_corrections_file_is_rejected(project, text, expected_message):
    project.write({"dormant-corrections.toml": text})
    with pytest.raises(DormantError, match=expected_message):
        dormant.fixes(project)


def test_version_1_verdicts_and_corrections_open(project, caplog):
    assert dormant.audit_score(STORED_FORMATS / "verdicts-1.csv").precision == 0.5
    assert len(dormant.fixes(project, corrections=STORED_FORMATS / "corrections-1.toml")) == 3
    assert "Not using 3 corrections" in caplog.text


def test_inapplicable_correction_is_ignored_with_a_warning(demo, caplog):
    fix, *_, later_fix = dormant.mine_dataset(demo).ledger["fix"]
    corrections = [
        {"kind": "wrong-file", "fix": fix, "path": "tpyo.py"},
        {"kind": "wrong-origin", "fix": fix, "origin": later_fix},
    ]
    assert dormant.mine(demo, corrections=corrections).equals(dormant.mine(demo))
    assert "does not change tpyo.py" in caplog.text and "did not land before" in caplog.text


def test_corrections_file_accepts_crlf_other_letter_case_and_dot_paths(repo):
    repo.commit("Start", {"a.py": "a = 1\n", "b.py": "b = 1\n"})
    repo.commit("Fix a crash", {"a.py": "a = 2\n", "b.py": "b = 2\n"})
    entry = f'[[corrections]]\r\nkind = "wrong-file"\r\nfix = "{repo.head}"\r\npath = "./b.py"\r\n'
    repo.write({"Dormant-Corrections.toml": entry})
    assert [*dormant.fixes(repo)[0].files] == ["a.py"]
