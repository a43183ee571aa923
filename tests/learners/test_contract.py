"""The contract that every estimator in `dormant.learners` meets."""

import inspect
import pkgutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator

import dormant.learners
from dormant.common.errors import DormantError
from dormant.learners.auto import AutoLearner
from dormant.learners.registry import IAC_LEARNERS, LEARNER_NAMES, SNORING_LEARNERS, make_learner


def limit_search_trials(estimator):
    return estimator.set_params(trials=1) if isinstance(estimator, AutoLearner) else estimator


def find_estimators():
    """Yield an instance of each concrete estimator class that the package defines."""
    for module in pkgutil.iter_modules(dormant.learners.__path__, "dormant.learners."):
        for _, member_class in inspect.getmembers(import_module(module.name), inspect.isclass):
            if member_class.__module__ != module.name or inspect.isabstract(member_class):
                continue
            if issubclass(member_class, BaseEstimator):
                yield limit_search_trials(member_class())


ESTIMATORS = list(find_estimators())
CLASSIFIERS = [estimator for estimator in ESTIMATORS if is_classifier(estimator)]
BASE_CLASSIFIERS = [
    classifier for classifier in CLASSIFIERS if not isinstance(classifier, AutoLearner)
]


def parametrize_estimators(estimators):
    class_names = [type(estimator).__name__ for estimator in estimators]
    return pytest.mark.parametrize("estimator", estimators, ids=class_names)


def compute_outputs(estimator, X):
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.transform(X)


@pytest.fixture
def training_data():
    generator = np.random.default_rng(0)
    X = generator.poisson(4, (120, 4)).astype(float)
    return X, X[:, 0] + X[:, 1] + generator.normal(size=120) > 9


@parametrize_estimators(ESTIMATORS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_passes_scikit_learn_checks(estimator):
    check_estimator(estimator)


def test_every_classifier_is_registered():
    registered_classes = {type(make_learner(name)) for name in LEARNER_NAMES}
    dormant_classes = {
        learner_class
        for learner_class in registered_classes
        if learner_class.__module__.startswith("dormant.")
    }
    assert dormant_classes == set(map(type, CLASSIFIERS))
    assert (len(SNORING_LEARNERS), len(IAC_LEARNERS)) == (14, 5)
    assert {*SNORING_LEARNERS, *IAC_LEARNERS, "auto"} == set(LEARNER_NAMES)


def test_unknown_learner_name_raises_error_with_suggestion():
    with pytest.raises(DormantError, match="Did you mean 'random-forest'"):
        make_learner("RandomForest")


def test_registry_does_not_import_numpy():
    code = "import sys, dormant.learners.registry; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_out_of_range_parameter_raises_error_with_name_and_bounds(training_data):
    with pytest.raises(DormantError, match=r"'confidence' must be between 0\.001 and 0\.5, got 25"):
        make_learner("j48").set_params(confidence=25).fit(*training_data)


@pytest.mark.parametrize("learner_name", ["jrip", "random-tree", "rep-tree"])
def test_seed_determines_predictions(learner_name, training_data):
    X, y = training_data
    first_result, same_seed_result, other_seed_result = (
        make_learner(learner_name, seed).fit(X, y).predict_proba(X + 0.6) for seed in (1, 1, 2)
    )
    assert (first_result == same_seed_result).all()
    assert (first_result != other_seed_result).any()


@pytest.mark.parametrize("learner_name", [*SNORING_LEARNERS, "auto"])
@pytest.mark.parametrize("defective_count", [0, 1])
def test_fit_accepts_zero_or_one_defective_row(learner_name, defective_count, training_data):
    X, y = training_data[0][:30], np.arange(30) < defective_count
    model = limit_search_trials(make_learner(learner_name)).fit(X, y)
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (30, 1 + defective_count)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert model.predict(X).sum() < 5


@parametrize_estimators(ESTIMATORS)
def test_serialized_estimator_needs_only_estimator_classes_trusted(estimator, training_data):
    X, y = training_data
    fitted_estimator = clone(estimator).fit(X, y)
    data = skops.io.dumps(fitted_estimator)
    untrusted_types = skops.io.get_untrusted_types(data=data)
    assert set(untrusted_types) <= {
        f"{estimator_class.__module__}.{estimator_class.__name__}"
        for estimator_class in map(type, ESTIMATORS)
    }
    loaded_estimator = skops.io.loads(data, trusted=untrusted_types)
    assert (compute_outputs(loaded_estimator, X) == compute_outputs(fitted_estimator, X)).all()


@pytest.mark.parametrize(
    ("attribute", "value", "expected_error"),
    [("child_", 10**9, IndexError), ("feature_", 10**9, IndexError), ("child_", 1, DormantError)],
)
def test_corrupt_tree_raises_error(attribute, value, expected_error, training_data):
    X, y = training_data
    model = make_learner("j48").fit(X, y)
    getattr(model, attribute)[:] = value
    with pytest.raises(expected_error):
        model.predict(X)


@st.composite
def generate_edge_case_data(draw):
    """Draw labels, and extreme feature values for three more rows than there are labels."""
    row_count, feature_count = draw(st.integers(1, 25)), draw(st.integers(1, 3))
    edge_values = st.sampled_from([0, 1, np.nextafter(1, 2), 2, -3, 1e-30, 1e30, -1e30])
    X = draw(arrays(float, (row_count + 3, feature_count), elements=edge_values, fill=st.nothing()))
    return X, draw(arrays(int, row_count, elements=st.integers(0, 2), fill=st.nothing()))


@parametrize_estimators(BASE_CLASSIFIERS)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:The number of unique classes")
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(generate_edge_case_data())
def test_probabilities_are_valid_and_independent_of_row_order(estimator, data):
    X, y = data
    X_train = X[: len(y)]
    probabilities = clone(estimator).fit(X_train, y).predict_proba(X)
    assert (probabilities >= 0).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    reversed_model = clone(estimator).fit(X_train[::-1], y[::-1])
    assert reversed_model.predict_proba(X) == pytest.approx(probabilities)
