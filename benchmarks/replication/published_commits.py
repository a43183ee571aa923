"""Reproduce the results of Kamei et al. and of Zeng et al. on commits, with `evaluate`."""

import argparse
import logging
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, LogisticRegression

import dormant
from dormant.datasets.table import list_metric_names

EALR_EXCLUDED_METRICS = ("la", "ld", "nm", "rexp")
ZENG_TRAIN_FRACTION = 0.8


class EALR(ClassifierMixin, BaseEstimator):
    """Kamei et al.'s effort-aware linear regression of defects per changed line.

    `metric_names` names the columns of `X`. The features are the logarithms of those metrics.
    """

    def __init__(self, metric_names: tuple[str, ...] = ()) -> None:
        self.metric_names = metric_names

    def fit(self, X: np.ndarray, y: np.ndarray) -> "EALR":
        """Fit the regression to each commit's label divided by its number of changed lines."""
        metrics = dict(zip(self.metric_names, X.T, strict=True))
        # This estimates the changed lines, taking la and ld as fractions of the files' size.
        effort = (metrics["la"] + metrics["ld"]) * np.fmax(metrics["lt"] * metrics["nf"], 1) / 2
        self.classes_ = np.array([False, True])
        self.regression_ = LinearRegression().fit(self._compute_features(X), y / (effort + 1))
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return the predicted defect density, mapped to 0..1 by a function that retains order."""
        risk = 1 / (1 + np.exp(-self.regression_.predict(self._compute_features(X))))
        return np.column_stack([1 - risk, risk])

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return whether each commit's predicted defect density is positive."""
        return self.predict_proba(X)[:, 1] > 0.5

    def _compute_features(self, X: np.ndarray) -> np.ndarray:
        column_indexes = [
            index
            for index, name in enumerate(self.metric_names)
            if name not in EALR_EXCLUDED_METRICS
        ]
        return np.log1p(X[:, column_indexes].clip(0))


def print_kamei_row(path: Path) -> None:
    """Print the effort-aware measures of EALR, the default model and smallest-first on a table."""
    options = {"split": "random", "parts": 10, "jobs": 1}
    learner = EALR(tuple(list_metric_names(dormant.read_table(path))))
    summary = dormant.evaluate(path, learner, balance="under", order="risk", **options).summary
    summary |= dormant.evaluate(path, **options).summary
    cells = (
        "{recall_at_20:.0%}, {popt:.2f}, {ifa:.0f}".format_map(summary[name])
        for name in ("EALR", "default", "smallest-first")
    )
    print(f"| {path.stem} |", " | ".join(cells), "|")


def print_zeng_row(path: Path) -> None:
    """Print the AUC-ROC of LApredict, which uses only the added lines, and of the default model."""
    table = dormant.read_table(path).drop("landed_at")
    train_size = int(table.height * ZENG_TRAIN_FRACTION)
    ignored_metrics = [name for name in list_metric_names(table) if name != "la"]
    split = {"train": table[:train_size], "test": table[train_size:]}
    summary = dormant.evaluate(None, LogisticRegression(), ignore=ignored_metrics, **split).summary
    summary |= dormant.evaluate(**split).summary
    cells = (f"{summary[name]['auc_roc']:.4f}" for name in ("LogisticRegression", "default"))
    print(f"| {path.stem} |", " | ".join(cells), "|")


def main() -> None:
    """Print one row of a Markdown table for each input file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kamei", nargs="*", type=Path, default=[], help="Kamei et al.'s tables.")
    parser.add_argument(
        "--zeng", nargs="*", type=Path, default=[], help="Zeng et al.'s *_k_feature.csv files."
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for path in arguments.kamei:
        print_kamei_row(path)
    for path in arguments.zeng:
        print_zeng_row(path)


if __name__ == "__main__":
    main()
