"""The IaC experiment: its two protocols, its tested releases and its tables."""

from collections import Counter
from itertools import combinations

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from dormant.analysis.project_tables import ProjectTables
from dormant.common.errors import DormantError
from dormant.datasets.table import list_release_names
from dormant.research.studies import iac_tables
from dormant.research.studies.iac import IacDesign, run_iac_experiment
from dormant.research.studies.iac_tables import describe_top_metrics
from tests.tables import generate_table


@pytest.fixture
def run_study(create_runner):
    """A function that studies one table, or a list of projects, with a minimal budget."""

    def run_experiment(projects, **parameters):
        if isinstance(projects, pl.DataFrame):
            projects = [ProjectTables("project", projects)]
        design = IacDesign(**{"tune": 0, "trees": 3, "folds": 1} | parameters)
        return run_iac_experiment(projects, design, create_runner())

    return run_experiment


def generate_ansible_table(**options):
    """Return a table with Ansible, delta and process metrics."""
    new_names = {"noise": "delta_lines_code", "fixes_count": "additions"}
    table = generate_table(**options).rename(new_names)
    return table.with_columns(num_tasks=pl.col("lines_code") // 5)


def clear_defects(table, release):
    """Return `table` with every row of `release` labelled clean."""
    is_other_release = pl.col("release") != release
    return table.with_columns(
        pl.col("defective") & is_other_release, pl.when(is_other_release).then("known_at")
    )


def test_all_three_questions_are_answered_under_both_protocols(run_study):
    tables = run_study(generate_ansible_table(release_count=5), tune=1).tables
    for labels in ("known", "hindsight"):
        model_scores = tables["scores"].filter(pl.col("ranking") == pl.col("model"), labels=labels)
        assert model_scores.filter(rq=1).height == 5 and model_scores.filter(rq=2).height == 7
        assert model_scores.filter(rq=1)["tuned"].str.contains("balance=").all()
        assert tables["rq1-pairs"].filter(labels=labels, measure="mcc").height == 10
        assert tables["rq2-pairs"].filter(labels=labels, measure="mcc").height == 21
        assert "lines_code" in tables["rq3-selected"].filter(labels=labels)["metrics"][0]
        for table_name in ("summary", "rq2-statistics", "rq3-statistics"):
            rankings = set(tables[table_name].filter(labels=labels)["ranking"])
            assert "largest-first" in rankings
            assert ("previous-label" in rankings) == (labels == "hindsight")


def test_only_hindsight_protocol_uses_later_fixes_and_drops_clean_releases(
    run_study, training_tables
):
    table = clear_defects(generate_ansible_table(release_count=5), "1.6")
    run_study(table, questions=[2, 3])
    test_date = table["released_at"].max()
    known_tables = [train for train in training_tables if "known_at" in train.columns]
    hindsight_tables = [train for train in training_tables if "known_at" not in train.columns]
    assert len(known_tables) == len(hindsight_tables) == 8
    earlier_rows = table.filter(pl.col("released_at") < test_date)
    known_defect_count = (earlier_rows["known_at"] <= test_date).sum()
    for train in known_tables:
        assert list_release_names(train) == ["1.5", "1.6", "1.7", "1.8"]
        assert train["defective"].sum() == known_defect_count
    for train in hindsight_tables:
        assert list_release_names(train) == ["1.5", "1.7", "1.8"]
        assert train["defective"].sum() == earlier_rows["defective"].sum() > known_defect_count


def test_max_rows_limits_the_models_but_not_the_baselines(run_study, training_tables):
    table = generate_table(release_count=4)
    sampled_study = run_study(table, questions=[2, 3], max_rows=70)
    assert {train.height for train in training_tables} == {70}
    assert any("max_rows=0" in note for note in sampled_study.notes)
    full_study = run_study(table, questions=[2, 3], max_rows=0)
    sampled_scores = sampled_study.tables["scores"].filter(ranking="hotspot")
    full_scores = full_study.tables["scores"].filter(ranking="hotspot")
    assert sampled_scores["auc_pr"].equals(full_scores["auc_pr"])
    assert set(full_scores["train_rows"]) == {120}


@pytest.mark.parametrize(
    ("folds", "expected_releases"),
    [(2, "1.8; 1.10"), (0, "1.6; 1.8; 1.9; 1.10"), (9, "1.6; 1.8; 1.9; 1.10")],
)
def test_tested_releases_are_mature_defective_and_evenly_spaced(
    run_study, folds, expected_releases
):
    table = clear_defects(generate_table(release_count=8, days_after=500), "1.7")
    study = run_study(table.drop("commits_count", "fixes_count"), questions=[2], folds=folds)
    assert study.tables["projects"]["tested"][0] == expected_releases
    assert "rq2-pairs" not in study.tables and any("RQ2" in note for note in study.notes)


def test_undated_table_uses_only_hindsight_and_unsuitable_ones_are_skipped(run_study):
    table = generate_table(release_count=3)
    first_eight_defects = pl.col("defective") & (pl.col("defective").cum_sum() <= 8)
    projects = [
        ProjectTables("undated", table.select("release", "defective", "lines_code")),
        ProjectTables("eight-defects", table.with_columns(first_eight_defects)),
        ProjectTables("recent", generate_table(release_count=3, days_after=300)),
        ProjectTables("no-releases", table.select("defective", "lines_code")),
        ProjectTables("split", table, table, table),
    ]
    study = run_study(projects, questions=[1])
    assert set(study.tables["summary"]["labels"]) == {"hindsight"}
    assert "hindsight" not in study.tables and any("as given" in note for note in study.notes)
    expected_hints = ["`min_defective=", "`mature_days=", "`release=", "study snoring"]
    for hint, reason in zip(expected_hints, study.skipped.values(), strict=True):
        assert hint in reason


def test_unknown_question_is_rejected():
    with pytest.raises(DormantError, match="1, 2 and 3"):
        IacDesign(questions=[4])


def test_project_without_known_training_defects_selects_no_metric(run_study):
    table = generate_table(release_count=2).with_columns(known_at=pl.col("observed_until"))
    study = run_study(table, questions=[3])
    assert study.tables["rq3-selected"]["count"].is_null().to_list() == [True, False]
    assert set(study.tables["rq3-metrics"]["labels"]) == {"hindsight"}
    assert "RQ3 under 'known' excludes" in study.notes[-1]


def test_tie_counts_for_each_learner_and_projects_have_equal_weight():
    # For each project and fold, the hindsight scores of the three rankings.
    scores_by_project = {
        "a": [(0.9, 0.9, 0.5)],
        "b": [(0.2, 0.5, 0.6), (0.4, 0.5, 0.6), (0.6, 0.5, 0.6)],
    }
    rows = pl.DataFrame(
        {"project": project, "rq": 1, "labels": labels, "model": "", "ranking": ranking}
        | dict.fromkeys([*iac_tables.MEASURES, "auc_roc"], score - penalty)
        for labels, penalty in (("known", 0.1), ("hindsight", 0))
        for project, folds in scores_by_project.items()
        for fold_scores in folds
        for ranking, score in zip(("random-forest", "svm", "hotspot"), fold_scores, strict=True)
    )
    tables = iac_tables.build_tables(rows)
    win_counts = tables["rq1-best"].filter(labels="known").drop("labels")
    assert win_counts.rows() == [("random-forest", 2, 1, 1), ("svm", 2, 2, 1)]
    assert tables["summary"].filter(labels="hindsight")["auc_pr"][0] == approx(0.65)
    assert tables["hindsight"]["difference"].to_list() == approx([0.1] * 4)
    assert tables["rq1-pairs"]["difference"].to_list() == approx([-0.05] * 4)


@given(st.lists(st.sets(st.sampled_from("abcde")), max_size=6))
def test_frequent_combinations_equal_an_exhaustive_count(selections):
    counts = Counter(
        combination
        for selection in selections
        for size in range(2, 6)
        for combination in combinations(sorted(selection), size)
    )
    expected = sorted(counts.items(), key=lambda item: (-item[1], len(item[0]), item[0]))
    assert list(iac_tables.iter_frequent_combinations(selections)) == expected


def test_tied_metrics_are_all_named_all_omitted_or_counted():
    seven_tied_counts = dict.fromkeys("abcdefg", 2)
    assert describe_top_metrics(seven_tied_counts).startswith("7 metrics tie")
    assert describe_top_metrics({"z": 3} | seven_tied_counts).endswith(": z (3)")
    description = describe_top_metrics({"z": 3, "a": 2, "b": 2, "c": 2, "d": 1})
    assert description.endswith("z (3), a (2), b (2), c (2)")


def test_lines_of_code_alone_do_not_form_the_ansible_metric_set(run_study):
    table = generate_ansible_table(release_count=5).drop("num_tasks")
    study = run_study(table, questions=[2])
    assert "ansible" not in " ".join(study.findings)
    assert any("lack at least one of those families" in note for note in study.notes)
