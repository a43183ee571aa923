"""Rows dated after `observed_until` have no label, and are neither trained on nor scored."""

import json
from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import dormant
from dormant.common.errors import DormantError
from tests.tables import START, generate_table

OBSERVED_UNTIL = START + timedelta(days=2000)
IS_OBSERVED = pl.col("released_at") <= OBSERVED_UNTIL


def create_stored_table(seed=0):
    """Return a table whose last four releases are labelled although they are unobserved."""
    table = generate_table(release_count=14, file_count=30, seed=seed, days_apart=210)
    is_known = (pl.col("known_at") <= OBSERVED_UNTIL).fill_null(False)
    has_earlier_fix = ~IS_OBSERVED & (pl.col("path") == "src/f0.py")
    return table.with_columns(
        defective=is_known | has_earlier_fix,
        known_at=pl.when(is_known).then("known_at").when(has_earlier_fix).then(pl.lit(START)),
        observed_until=pl.lit(OBSERVED_UNTIL),
    )


STORED_TABLE = create_stored_table()
OBSERVED_TABLE = STORED_TABLE.filter(IS_OBSERVED)


def convert_to_commits(table):
    return table.select(
        "defective",
        "known_at",
        "observed_until",
        commit=pl.col("release") + pl.col("path"),
        landed_at="released_at",
        la="lines_code",
    )


@pytest.mark.parametrize("extension", ["parquet", "csv", "arff"])
@pytest.mark.parametrize(("grain", "format_version"), [("file", 1), ("commit", 2)])
def test_stored_tables_are_read_without_unobserved_labels(
    tmp_path, extension, grain, format_version
):
    table = convert_to_commits(STORED_TABLE) if grain == "commit" else STORED_TABLE
    path = tmp_path / f"table.{extension}"
    dormant.write_table(table, path, {"rows": {"grain": grain}})
    assert dormant.read_provenance(path)["format_version"] == format_version
    loaded_table = dormant.read_table(path)
    assert loaded_table["defective"].to_list() == [*OBSERVED_TABLE["defective"], *[None] * 120]
    assert loaded_table["known_at"].equals(table["known_at"])


@pytest.mark.parametrize("options", [{}, {"learner": "oner"}, {"drop_last": 1}])
def test_training_skips_unobserved_rows_and_prediction_ranks_them(options, caplog):
    model = dormant.train(STORED_TABLE, **options)
    assert "120 rows with no label: dated after observed_until" in caplog.text
    risks = dormant.predict(model, STORED_TABLE)
    assert risks["risk"].count() == STORED_TABLE.height
    expected_model = dormant.train(OBSERVED_TABLE, **options)
    assert_frame_equal(risks, dormant.predict(expected_model, STORED_TABLE))


@pytest.mark.parametrize(
    "evaluate_table",
    [
        lambda table: dormant.evaluate(table, mature_days=0),
        lambda table: dormant.evaluate(table, split="ordered", mature_days=0),
        lambda table: dormant.evaluate(convert_to_commits(table), split="random"),
        lambda table: dormant.evaluate(train=table, test=table, labels="hindsight", mature_days=0),
        lambda table: dormant.evaluate(
            {"old": table, "new": generate_table(days_apart=400)}, labels="hindsight"
        ),
    ],
    ids=["walk-forward", "ordered", "random", "train-test", "projects"],
)
def test_no_split_uses_unobserved_rows(evaluate_table):
    assert_frame_equal(evaluate_table(STORED_TABLE).folds, evaluate_table(OBSERVED_TABLE).folds)


def test_studies_skip_unobserved_rows():
    def run_studies(table):
        snoring_study = dormant.study_snoring(
            table, learners=["oner"], max_snoring=1, drop_last=1, permutations=10, jobs=1
        )
        iac_study = dormant.study_iac(table, questions=[2], folds=1, tune=0, trees=3, jobs=1)
        return snoring_study.tables["scores"], iac_study.tables["projects"]

    for actual, expected in zip(*map(run_studies, (STORED_TABLE, OBSERVED_TABLE)), strict=True):
        assert_frame_equal(actual, expected)


@given(st.integers(0, 4000))
def test_as_of_labels_exactly_the_observed_rows(days):
    view = dormant.as_of(STORED_TABLE, START + timedelta(days=days))
    assert view["defective"].is_null().equals(view["released_at"] > OBSERVED_UNTIL)


def test_drop_last_counts_only_observed_releases():
    assert_frame_equal(dormant.drop_last(STORED_TABLE, 2), dormant.drop_last(OBSERVED_TABLE, 2))


def test_training_rejects_table_with_only_unobserved_rows():
    with pytest.raises(DormantError, match="all are dated after observed_until"):
        dormant.train(STORED_TABLE.filter(~IS_OBSERVED))


@pytest.fixture
def bug_export(repo, tmp_path):
    """Build a history whose last release comes 400 days after the export's last bug."""
    source = "def total(items):\n    amount = sum(items)\n    return round(amount, 2)\n"
    repo.commit("Start", {"cart.py": source})
    repo.tag("v1.0.0")
    repo.origin = repo.edit("Discount", "cart.py", "sum(items)", "sum(items) - discount")
    repo.tag("v1.1.0")
    repo.edit("SHOP-1 Clamp", "cart.py", "sum(items) - discount", "max(sum(items) - discount, 0)")
    repo.tag("v1.2.0")
    fields = {
        "issuetype": {"name": "Bug"},
        "resolution": {"name": "Fixed"},
        "created": (repo.now - timedelta(hours=1)).isoformat(),
        "resolutiondate": repo.now.isoformat(),
        "versions": [{"name": "1.1.0"}],
    }
    path = tmp_path / "bugs.json"
    path.write_text(json.dumps({"issues": [{"key": "SHOP-1", "fields": fields}]}))
    repo.edit("Round more", "cart.py", "amount, 2", "amount, 1", days=400)
    repo.tag("v2.0.0")
    return path


@pytest.mark.parametrize("grain", ["file", "commit", "function", "line"])
def test_mining_gives_unobserved_rows_no_label(repo, bug_export, tmp_path, grain, caplog):
    options = {"bugs": [str(bug_export)], "releases": "tags", "grain": grain}
    table = dormant.mine(repo, **options)
    is_last = table["landed_at" if grain == "commit" else "released_at"] == repo.now
    assert is_last.any() and table["defective"].is_null().equals(is_last)
    assert table["defective"].sum() == 1
    assert "No label is given" in caplog.text
    assert_frame_equal(dormant.mine(repo, as_of="v2.0.0", **options), table)
    dormant.mine_to(repo, tmp_path / "table.csv", **options)
    assert pl.read_csv(tmp_path / "table.csv")["defective"].equals(table["defective"])


def test_stored_corpus_is_read_without_unobserved_labels(repo, bug_export, tmp_path):
    corpus_directory = tmp_path / "corpus"
    options = {"bugs": [str(bug_export)], "releases": "tags"}
    dormant.build_corpus([repo.path], corpus_directory, filter=False, offline=True, **options)
    [path] = corpus_directory.rglob("*.parquet")
    stored_table = pl.read_parquet(path)
    assert stored_table["defective"].to_list() == [False, True, False, None]
    stored_table.with_columns(pl.col("defective").fill_null(False)).write_parquet(path)
    [(_, table)] = dormant.read_corpus(corpus_directory)
    assert_frame_equal(table, stored_table)


def test_commit_ledger_cites_only_szz(repo, bug_export):
    options = {"bugs": [str(bug_export)], "releases": "tags"}
    columns = "origins", "affected", "origin_evidence"
    file_ledger = dormant.mine_dataset(repo, **options).ledger
    assert file_ledger.select(columns).rows() == [
        (repo.origin, "v1.1.0", "affected version: v1.1.0")
    ]
    commit_ledger = dormant.mine_dataset(repo, grain="commit", **options).ledger
    assert commit_ledger.select(columns).rows() == [
        (repo.origin, None, "szz: wrote the fixed lines")
    ]
