"""Compare the predictions and speed of CFS and the snoring paper's 14 learners with Weka's.

    python -m benchmarks.replication.weka WEKA_JAR TABLES [--hindsight] [--seed N]

TABLES is a directory with the paper's PROJECT_train, _train_star and _test .csv.gz files. The
benchmark needs a JDK. Each tool runs in its own process, and exchanges files named PROJECT.* in a
temporary directory; a `stem` is such a path without its suffixes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
from sklearn.metrics import matthews_corrcoef, roc_auc_score

from benchmarks.speed.timing import ResourceUsage, time_command
from dormant.common.arrays import FloatArray
from dormant.learners.cfs import CfsSelector
from dormant.learners.registry import SNORING_LEARNERS, make_learner

WEKA_CLASS_NAMES = {
    "decision-stump": "trees.DecisionStump",
    "decision-table": "rules.DecisionTable",
    "ibk": "lazy.IBk",
    "j48": "trees.J48",
    "jrip": "rules.JRip",
    "kstar": "lazy.KStar",
    "naive-bayes": "bayes.NaiveBayes",
    "naive-bayes-updateable": "bayes.NaiveBayesUpdateable",
    "oner": "rules.OneR",
    "part": "rules.PART",
    "random-forest": "trees.RandomForest",
    "random-tree": "trees.RandomTree",
    "rep-tree": "trees.REPTree",
    "smo": "functions.SMO",
}
SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class StepResult(TypedDict):
    """The result of CFS or of one learner on one project, as both tools write it."""

    seconds: float
    values: list[float]  # The indexes of the selected features, or the risk of each test row.


ProjectResults = dict[str, StepResult]  # By "cfs" or by the learner's name.


class LearnerSummary(NamedTuple):
    """The results of one learner over all projects."""

    mean_mcc: float
    mean_auc: float
    total_seconds: float


def write_arff_files(train_path: Path, test_path: Path, stem: Path) -> None:
    """Write both tables as ARFF, with missing values imputed, so both tools read equal data."""
    # These imports are local, so that the timed child process does not load polars.
    from dormant.datasets.reader import read_table
    from dormant.datasets.table import list_metric_names, to_feature_matrix, to_label_array

    train_table, test_table = read_table(train_path), read_table(test_path)
    metric_names = list_metric_names(train_table)
    medians = np.nanmedian(to_feature_matrix(train_table, metric_names), axis=0)
    attributes = "".join(f"@attribute f{index} numeric\n" for index in range(len(metric_names)))
    header = f"@relation table\n{attributes}@attribute defective {{0,1}}\n@data"
    for split, table in (("train", train_table), ("test", test_table)):
        X = to_feature_matrix(table, metric_names)
        rows = np.column_stack([np.where(np.isnan(X), medians, X), to_label_array(table)])
        np.savetxt(f"{stem}.{split}.arff", rows, "%.17g", ",", header=header, comments="")


def read_arff_file(stem: Path, split: str) -> tuple[FloatArray, FloatArray]:
    """Return the features and labels of the `split` "train" or "test"."""
    rows = np.loadtxt(f"{stem}.{split}.arff", delimiter=",", comments="@")
    return rows[:, :-1], rows[:, -1]


def run_dormant(stem: Path, seed: int) -> None:
    """Run CFS and every learner on one project, and write the results as WekaRun.java does."""
    (X_train, y_train), (X_test, _) = read_arff_file(stem, "train"), read_arff_file(stem, "test")
    start_time = time.perf_counter()
    features = CfsSelector().fit(X_train, y_train).get_support(indices=True)
    results = {
        "cfs": StepResult(seconds=time.perf_counter() - start_time, values=features.tolist())
    }
    for name in SNORING_LEARNERS:
        start_time = time.perf_counter()
        model = make_learner(name, seed).fit(X_train[:, features], y_train)
        risks = model.predict_proba(X_test[:, features])[:, 1]
        results[name] = StepResult(seconds=time.perf_counter() - start_time, values=risks.tolist())
    Path(f"{stem}.dormant.json").write_text(json.dumps(results))


def run_weka(jar: Path, directory: str, projects: Iterable[str]) -> ResourceUsage:
    """Compile WekaRun.java, and return the resource usage of running it on all `projects`."""
    source_path = Path(__file__).with_name("WekaRun.java")
    subprocess.run(["javac", "-cp", jar, "-d", directory, source_path], check=True)
    return time_command(
        *("java", "--add-opens", "java.base/java.lang=ALL-UNNAMED"),
        *("-cp", f"{jar.parent}/*:{directory}", "WekaRun"),
        *(directory, ",".join(WEKA_CLASS_NAMES.values()), *projects),
        env={"WEKA_HOME": directory},
    )


def summarise_learner(
    name: str, project_results: list[ProjectResults], test_labels: list[FloatArray]
) -> LearnerSummary:
    """Return the summary of the learner `name`. Both lists have one item for each project."""
    risks = [np.array(results[name]["values"]) for results in project_results]
    pairs = list(zip(test_labels, risks, strict=True))
    return LearnerSummary(
        np.mean([matthews_corrcoef(y_true, y_score > 0.5) for y_true, y_score in pairs]),
        np.mean([roc_auc_score(y_true, y_score) for y_true, y_score in pairs]),
        sum(results[name]["seconds"] for results in project_results),
    )


def print_comparison(stems: list[Path]) -> None:
    """Print how often CFS agrees, and each learner's scores and time beside Weka's."""
    test_labels = [read_arff_file(stem, "test")[1] for stem in stems]
    dormant_results, weka_results = (
        [json.loads(Path(f"{stem}.{tool}.json").read_text()) for stem in stems]
        for tool in ("dormant", "weka")
    )
    agreement_count = sum(
        dormant_result["cfs"]["values"] == weka_result["cfs"]["values"]
        for dormant_result, weka_result in zip(dormant_results, weka_results, strict=True)
    )
    print(f"CFS selects the same features on {agreement_count} of {len(stems)} projects.\n")
    print("| Learner | MCC | Weka's | AUC | Weka's | Seconds | Weka's |\n" + "|---" * 7 + "|")
    differences = []
    for name, weka_name in WEKA_CLASS_NAMES.items():
        mcc, auc, seconds = summarise_learner(name, dormant_results, test_labels)
        weka_mcc, weka_auc, weka_seconds = summarise_learner(weka_name, weka_results, test_labels)
        differences.append((abs(mcc - weka_mcc), f"MCC of {name}"))
        differences.append((abs(auc - weka_auc), f"AUC of {name}"))
        scores = " | ".join(f"{score:.3f}" for score in (mcc, weka_mcc, auc, weka_auc))
        print(f"| `{name}` | {scores} | {seconds:.2f} | {weka_seconds:.2f} |")
    print("\nLargest difference: {:.3f}, in the {}.".format(*max(differences)))


def main() -> None:
    """Run both tools on every project, and print the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jar", type=Path, help="weka.jar, in a directory with its dependencies.")
    parser.add_argument("tables", type=Path)
    parser.add_argument("--hindsight", action="store_true", help="Train on the _train_star files.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    train_suffix = "train_star" if arguments.hindsight else "train"
    test_paths = {
        path.name.split("_")[0]: path for path in sorted(arguments.tables.glob("*_test.csv.gz"))
    }
    if not test_paths:
        parser.error(f"{arguments.tables} contains no file named PROJECT_test.csv.gz.")

    with tempfile.TemporaryDirectory() as directory:
        stems = [Path(directory, project) for project in test_paths]
        for stem in stems:
            train_path = arguments.tables / f"{stem.name}_{train_suffix}.csv.gz"
            write_arff_files(train_path, test_paths[stem.name], stem)
        child_command = [sys.executable, "-m", __spec__.name, "--child", arguments.seed, *stems]
        dormant_usage = time_command(*child_command, env=SINGLE_THREAD_ENVIRONMENT)
        weka_usage = run_weka(arguments.jar, directory, test_paths)
        print_comparison(stems)
    for measure, dormant_value in vars(dormant_usage).items():
        weka_value = getattr(weka_usage, measure)
        ratio = weka_value / dormant_value
        print(f"{measure}: {dormant_value:.1f}, Weka {weka_value:.1f} ({ratio:.1f}x)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:  # The arguments are --child SEED STEM...
        for stem_argument in sys.argv[3:]:
            run_dormant(Path(stem_argument), int(sys.argv[2]))
    else:
        main()
