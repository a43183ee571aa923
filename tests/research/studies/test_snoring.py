"""The snoring experiment: its labels, its release selection and its tables."""

import re

import polars as pl
import pytest
from pytest import approx

from dormant.analysis.project_tables import ProjectTables
from dormant.common.errors import DormantError
from dormant.datasets.table import list_release_names
from dormant.research.studies import snoring_tables
from dormant.research.studies.snoring import SnoringDesign, run_snoring_experiment
from tests.tables import generate_table


@pytest.fixture
def run_study(create_runner):
    """A function that studies one table, or a list of projects, with few permutations."""

    def run_experiment(projects, learners=("oner",), **parameters):
        if isinstance(projects, pl.DataFrame):
            projects = [ProjectTables("project", projects)]
        design = SnoringDesign(learners, permutations=9, **parameters)
        return run_snoring_experiment(projects, design, create_runner())

    return run_experiment


def test_each_condition_uses_the_labels_known_at_its_date(run_study, training_tables):
    table = generate_table(release_count=6, days_after=4000)
    study = run_study(table, ["naive-bayes"], drop_last=2, clean_only=False)
    dates = table["released_at"].unique().sort()

    def count_defects(first, last, known_by=None):
        """Count the defective rows in a range of releases. All arguments are release indexes."""
        rows = table.filter(pl.col("released_at").is_between(dates[first], dates[last]))
        return (
            rows["defective"] if known_by is None else rows["known_at"] <= dates[known_by]
        ).sum()

    scores = study.tables["scores"].filter(ranking="naive-bayes")
    assert scores.select("labels", "dropped", "train_defective", "test_defective").rows() == [
        ("hindsight", 0, count_defects(0, 3), count_defects(4, 5)),
        ("snoring", 0, count_defects(0, 3, known_by=3), count_defects(4, 5)),
        ("snoring", 1, count_defects(0, 2, known_by=3), count_defects(4, 5)),
        ("snoring", 2, count_defects(0, 1, known_by=3), count_defects(4, 5)),
        ("snoring evaluation", 0, count_defects(0, 3, known_by=5), count_defects(4, 5, known_by=5)),
    ]
    assert count_defects(0, 3, known_by=3) < count_defects(0, 3, known_by=5) < count_defects(0, 3)
    assert sorted(train.height for train in training_tables) == [80, 120, 160, 160, 160]
    train_releases = {name for train in training_tables for name in list_release_names(train)}
    assert train_releases == {"1.5", "1.6", "1.7", "1.8"}
    rankings = set(study.tables["summary"].filter(labels="snoring")["ranking"])
    assert rankings == {"learners", "largest-first", "smallest-first", "hotspot", "recent-fixes"}
    assert "previous-label" in study.tables["summary"].filter(labels="hindsight")["ranking"]


def test_dropping_retains_the_defective_rows_by_default(run_study):
    study = run_study(generate_table(days_after=4000), drop_last=2)
    scores = study.tables["scores"].filter(ranking="oner", labels="snoring")
    assert scores["train_defective"].n_unique() == 1 and scores["train_rows"].n_unique() == 3


def test_threshold_excludes_recent_releases_and_the_error_suggests_a_sufficient_one(run_study):
    def count_used_releases(table, **parameters):
        row = run_study(table, drop_last=1, **parameters).tables["projects"].row(0, named=True)
        return row["train_releases"] + row["test_releases"]

    long_table = generate_table(release_count=16, days_after=0)
    strict_count = count_used_releases(long_table, max_snoring=0.05)
    assert 3 <= strict_count < count_used_releases(long_table, max_snoring=0.3) < 16
    recent_table = generate_table(release_count=6, file_count=80, days_apart=60, days_after=100)
    with pytest.raises(DormantError, match="`max_snoring=") as error_info:
        count_used_releases(recent_table)
    suggested_threshold = float(re.search(r"snoring=([\d.]+)", str(error_info.value))[1])
    assert count_used_releases(recent_table, max_snoring=suggested_threshold) >= 3


def test_presplit_tables_answer_only_rq1_and_rq3_and_unsuitable_ones_are_skipped(run_study):
    table = generate_table().select("release", "path", "defective", "lines_code")
    train, test = table[:280], table[280:]
    snoring_train = train.with_columns(pl.col("defective") & (pl.int_range(280) < 100))
    projects = [
        ProjectTables("split", train, snoring_train, test),
        ProjectTables("undated", table),
        ProjectTables("short", generate_table(release_count=2)),
        ProjectTables("clean", train, snoring_train, test.with_columns(defective=False)),
    ]
    study = run_study(projects, ["naive-bayes", "oner", "ibk"])
    assert {name[:3] for name in study.tables if name.startswith("rq")} == {"rq1", "rq3"}
    assert any("RQ1 and RQ3 only" in note for note in study.notes)
    assert study.projects == ["split"]
    assert "when its labels became known" in study.skipped["undated"]
    assert "2 releases" in study.skipped["short"]
    assert "no test row is defective" in study.skipped["clean"]


def test_auto_learner_is_reproducible_with_a_trial_budget(run_study):
    table = generate_table(release_count=6, days_after=4000)
    first_scores, second_scores = (
        run_study(table, drop_last=1, auto_trials=2).tables["scores"] for _ in range(2)
    )
    assert first_scores.equals(second_scores) and "auto" in first_scores["ranking"]


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"learners": ["j84"]}, "Did you mean 'j48'"),
        ({"learners": ["auto"]}, "one budget"),
        ({"max_snoring": 5}, "from 0 to 1"),
        ({"max_snoring": float("nan")}, "from 0 to 1"),
        ({"drop_last": 0}, "`drop_last="),
    ],
)
def test_invalid_design_is_rejected(parameters, expected_message):
    with pytest.raises(DormantError, match=expected_message):
        SnoringDesign(**parameters)


def test_tables_match_a_manually_computed_example():
    # The scores of the learners a, b and c, by labels and drop count.
    values_by_condition = {
        ("hindsight", 0): [0.8, 0.4, 0.2],
        ("snoring", 0): [0.2, 0.2, None],  # c flags no file, so its scores are undefined.
        ("snoring", 1): [0.3, 0.2, 0.1],
        ("snoring evaluation", 0): [0.6, 0.6, 0.1],
    }
    scores = pl.DataFrame(
        {"project": "p", "labels": labels, "dropped": dropped, "model": name, "ranking": name}
        | dict.fromkeys(snoring_tables.MEASURES, value)
        | {"auc_roc": 0.5, "auc_pr": 0.5}
        for (labels, dropped), values in values_by_condition.items()
        for name, value in zip("abc", values, strict=True)
    )
    tables = snoring_tables.build_tables(scores, 99, 0)

    def get_cell(table_name, measure, column):
        return tables[table_name].filter(measure=measure)[column][0]

    assert get_cell("rq1-loss", "mcc", "median") == approx(0.75)  # Of 0.75, 0.5 and 1.
    assert get_cell("rq1-loss", "precision", "median") == approx(0.625)
    assert get_cell("rq1-tests", "mcc", "cliffs_delta") == 1
    assert get_cell("rq2-bias", "mcc", "median") == approx(0.5)  # Of 0.25, 0.5 and 0.5.
    assert tables["rq2-selection"]["mcc"][0] == 0.5  # a and b tie, and only a is the best.
    assert get_cell("rq2-ranking", "mcc", "spearman") == approx(0.75**0.5)
    assert get_cell("rq2-ranking", "auc_roc", "spearman") is None
    assert get_cell("rq3-gain", "mcc", "gain") == approx(0.5)
    assert get_cell("rq3-gain", "precision", "gain") == approx(0.25)
    assert tables["rq3-permutation"].filter(measure="mcc")["df"].to_list() == [1, 2, 2, 0]
    single_learner_tables = snoring_tables.build_tables(scores.filter(model="a"), 9, 0)
    assert single_learner_tables["rq2-selection"]["mcc"][0] is None
