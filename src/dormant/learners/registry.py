"""The learners by name. No heavy library is imported until a learner is created."""

from importlib import import_module
from typing import TYPE_CHECKING

from dormant.common.errors import create_unknown_name_error

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_Parameters = dict[str, str | int]

_ENTROPY_PARAMETERS: _Parameters = {"criterion": "entropy"}
_RANDOM_TREE_PARAMETERS: _Parameters = _ENTROPY_PARAMETERS | {"max_features": "log2"}
# The class and the constructor arguments of each learner. A leading "." means this package.
_LEARNERS: dict[str, tuple[str, _Parameters]] = {
    "auto": (".auto.AutoLearner", {}),
    "decision-stump": (
        "sklearn.tree.DecisionTreeClassifier",
        _ENTROPY_PARAMETERS | {"max_depth": 1},
    ),
    "decision-table": (".decision_table.DecisionTable", {}),
    "decision-tree": ("sklearn.tree.DecisionTreeClassifier", {}),
    "ibk": (".ibk.IBk", {}),
    "j48": (".c45.J48", {}),
    "jrip": (".ripper.JRip", {}),
    "kstar": (".kstar.KStar", {}),
    "logistic-regression": ("sklearn.linear_model.LogisticRegression", {"max_iter": 1000}),
    "naive-bayes": (".bayes.NaiveBayes", {}),
    "naive-bayes-updateable": (".bayes.NaiveBayesUpdateable", {}),
    "oner": (".oner.OneR", {}),
    "part": (".part.PART", {}),
    "random-forest": ("sklearn.ensemble.RandomForestClassifier", _RANDOM_TREE_PARAMETERS),
    "random-tree": ("sklearn.tree.DecisionTreeClassifier", _RANDOM_TREE_PARAMETERS),
    "rep-tree": (".rep_tree.REPTree", {}),
    "smo": (".smo.SMO", {}),
    "svm": ("sklearn.svm.SVC", {}),
}

LEARNER_NAMES = tuple(_LEARNERS)
# The learners that the snoring study compares.
SNORING_LEARNERS = (
    "decision-stump",
    "decision-table",
    "ibk",
    "j48",
    "jrip",
    "kstar",
    "naive-bayes",
    "naive-bayes-updateable",
    "oner",
    "part",
    "random-forest",
    "random-tree",
    "rep-tree",
    "smo",
)
# The learners that the infrastructure-as-code study compares.
IAC_LEARNERS = ("decision-tree", "logistic-regression", "naive-bayes", "random-forest", "svm")


def make_learner(name: str, seed: int = 0) -> "BaseEstimator":
    """Return a new, unfitted estimator. `seed` is its `random_state`, if it has one.

    Raise `DormantError` if `name` is not in `LEARNER_NAMES`.
    """
    if name not in _LEARNERS:
        raise create_unknown_name_error("learner", name, LEARNER_NAMES)
    class_path, parameters = _LEARNERS[name]
    module_name, _, class_name = class_path.rpartition(".")
    learner = getattr(import_module(module_name, __package__), class_name)(**parameters)
    if "random_state" in learner.get_params():
        learner.set_params(random_state=seed)
    return learner
