"""The effect of corrections on the ledger."""

import json
import random

import pytest

import dormant
from dormant.analysis.workspace import open_history
from dormant.datasets.builder import build_ledger_table
from dormant.labels.ledger import build_ledger
from tests.repos import generate_python_source

PATHS = ["orders.py", "invoices.py", "users.py"]


def read_ledger(repo, *corrections, **options):
    """Return the ledger's rows by fix and path."""
    with open_history(repo, {"corrections": corrections, **options}) as history:
        table = build_ledger_table(
            history, build_ledger(history).load_defects(), history.get_releases()
        )
    return {(row["fix"], row["path"]): row for row in table.iter_rows(named=True)}


def make_correction(kind, fix, **fields):
    return {"kind": kind, "fix": fix, **fields}


def write_bug_export(path, keys, affected_version):
    rows = [f"{key},Bug,Fixed,{affected_version}\n" for key in keys]
    path.write_text("Issue key,Issue Type,Resolution,Affects Version/s\n" + "".join(rows))
    return path


def build_random_history(repo, generator):
    """Commit features and fixes that rewrite or insert lines in several files. Return the ids."""
    lines = {
        path: ["import os\n", *generate_python_source(path[:-3], 5).splitlines(True)]
        for path in PATHS
    }
    commit_ids = [repo.commit("Start", {path: "".join(lines[path]) for path in PATHS})]
    repo.tag("v1.0.0")
    for step in range(1, 10):
        for path in generator.sample(PATHS, generator.randint(2, 3)):
            for index in generator.sample(range(6), generator.randint(1, 2)):
                text = (
                    f"value_{step}_{index} = load({step}, '{path}')" if index else f"import m{step}"
                )
                lines[path][index : index + (generator.random() < 0.8)] = [f"{text}\n"]
        message = f"SHOP-{step} Fix a crash" if step % 3 == 0 else f"Add feature {step}"
        files = {path: "".join(lines[path]) for path in PATHS}
        commit_ids.append(repo.commit(message, files, days=generator.randint(1, 90)))
        repo.tag(f"v1.{step}.0")
    return commit_ids


@pytest.mark.parametrize(
    "seed, variant, uses_tracker",
    [(0, "default", False), (1, "default", False), (2, "default", True), (3, "basic", False)],
)
def test_correction_changes_no_row_outside_its_fix_and_path(
    repo, tmp_path, seed, variant, uses_tracker
):
    generator, options = random.Random(seed), {"szz": variant}
    commit_ids = build_random_history(repo, generator)
    if uses_tracker:
        keys = ["SHOP-3", "SHOP-6", "SHOP-9"]
        options["bugs"] = write_bug_export(tmp_path / "bugs.csv", keys, "1.1.0")
    baseline = read_ledger(repo, **options)
    assert len(baseline) >= 4
    for (fix, path), row in baseline.items():
        rejection = {"path": path, "not_origin": row["origins"].split()[0]}
        true_origin = generator.choice(commit_ids[: commit_ids.index(fix)])
        for correction in (
            make_correction("wrong-origin", fix, **rejection),
            make_correction("wrong-origin", fix, **rejection, origin=true_origin),
            make_correction("wrong-file", fix, path=path),
            make_correction("no-fix", fix),
        ):
            ledger = read_ledger(repo, correction, **options)
            affects_all_files = correction["kind"] == "no-fix"
            expected_keys = {
                key for key in baseline if key[0] == fix and (affects_all_files or key[1] == path)
            }
            changed_keys = {
                key for key in baseline | ledger if baseline.get(key) != ledger.get(key)
            }
            assert changed_keys == expected_keys, json.dumps(correction)
            assert ((fix, path) in ledger) == (correction["kind"] == "wrong-origin")


def test_rejecting_the_only_candidate_retains_the_defect_and_its_releases(project, caplog):
    key = project.third_fix, "c.py"
    correction = make_correction("wrong-origin", project.third_fix, not_origin=project.root)
    row = read_ledger(project, correction, releases="tags")[key]
    assert (row["origins"], row["releases"]) == (None, "v1.0.0 v1.1.0")
    assert row["origin_evidence"] == f"origin unknown, after correction {row['corrections']}"
    assert read_ledger(project, correction, releases="tags")[key] == row  # From the cache.
    [result] = dormant.szz(project, project.third_fix, corrections=[correction])
    assert result.origins == result.files[0].origins == []
    assert "corrections reject every candidate" in caplog.text
    assert "origin unknown" in str(
        dormant.affected(project.third_fix, project, corrections=[correction])
    )


def test_correction_without_path_changes_only_files_with_the_rejected_origin(project):
    baseline = read_ledger(project)
    ledger = read_ledger(
        project, make_correction("wrong-origin", project.first_fix, not_origin=project.refactoring)
    )
    changed_keys = [
        key
        for key, row in ledger.items()
        if row["origin_evidence"] != baseline[key]["origin_evidence"]
    ]
    assert changed_keys == [(project.first_fix, "a.py")]


def test_wrong_file_does_not_label_a_file_that_the_fix_did_not_label(repo):
    repo.commit(
        "Start",
        {"a.py": generate_python_source("a"), "b.py": "import os\n" + generate_python_source("b")},
    )
    repo.write({"b.py": "import sys\n" + generate_python_source("b")})
    fix = repo.edit("Fix a crash", "a.py", "'a', 3)", "'a', 4)")
    assert [*read_ledger(repo)] == [(fix, "a.py")]
    assert read_ledger(repo, make_correction("wrong-file", fix, path="a.py")) == {}


@pytest.mark.parametrize("kind", ["wrong-file", "wrong-origin"])
def test_correction_does_not_change_the_affected_releases_of_another_file(repo, tmp_path, kind):
    """v1.0.0 has the faulty code of a.py, so the later code of b.py does not count for it."""
    root = repo.commit(
        "Start", {"a.py": generate_python_source("a"), "b.py": generate_python_source("b")}
    )
    repo.tag("v1.0.0")
    repo.commit("Extend b", {"b.py": generate_python_source("b") + generate_python_source("extra")})
    repo.tag("v1.1.0")
    repo.write(
        {
            "b.py": generate_python_source("b")
            + generate_python_source("extra").replace("'extra', 4)", "'extra', 40)")
        }
    )
    fix = repo.edit("SHOP-1 Fix a crash", "a.py", "'a', 3)", "'a', 4)")
    bugs = write_bug_export(tmp_path / "bugs.csv", ["SHOP-1"], "1.0.0")
    fields = {"origin": root} if kind == "wrong-origin" else {}
    correction = make_correction(kind, fix, path="a.py", **fields)
    for corrections in [], [correction]:
        ledger = read_ledger(repo, *corrections, bugs=bugs, releases="tags")
        assert ledger[fix, "b.py"]["releases"] == "v1.1.0"


@pytest.mark.parametrize("true_origin", ["0123456789", "later"])
def test_invalid_true_origin_leaves_the_rejection_in_force(project, caplog, true_origin):
    origin = project.third_fix if true_origin == "later" else true_origin
    fields = {"path": "a.py", "not_origin": project.refactoring, "origin": origin}
    ledger = read_ledger(project, make_correction("wrong-origin", project.first_fix, **fields))
    assert ledger[project.first_fix, "a.py"]["origins"] is None
    assert "Not using origin of correction" in caplog.text


def test_later_correction_overrides_an_earlier_one(project):
    def make_replacement(old_origin, new_origin):
        return make_correction(
            "wrong-origin", project.first_fix, path="a.py", not_origin=old_origin, origin=new_origin
        )

    first, second = (
        make_replacement(project.refactoring, project.root),
        make_replacement(project.root, project.refactoring),
    )
    assert (
        read_ledger(project, first, second)[project.first_fix, "a.py"]["origins"]
        == project.refactoring
    )


def test_szz_accepts_a_true_origin_that_changed_only_other_files(project):
    correction = make_correction("wrong-origin", project.third_fix, origin=project.refactoring)
    assert dormant.szz(project, project.third_fix, corrections=[correction])[0].origins == [
        project.refactoring
    ]
