"""Convert a fitted estimator to text and back with skops, which stores data but never code."""

import base64
import logging
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator
from importlib import import_module

import numpy as np
import skops.io
from sklearn.base import BaseEstimator
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.svm import SVC, NuSVC
from sklearn.tree._tree import TREE_LEAF, Tree

from dormant.common.errors import DormantError

log = logging.getLogger(__name__)

# skops does not trust this type, but it is safe once `_validate_tree` has checked its indexes.
_TREE_TYPE_NAME = "sklearn.tree._tree.Tree"


def encode_estimator(estimator: BaseEstimator) -> str:
    """Return `estimator` as a compressed skops archive in Base64."""
    try:
        archive = skops.io.dumps(estimator, compression=zipfile.ZIP_DEFLATED)
    except (TypeError, skops.io.exceptions.UnsupportedTypeException) as error:
        raise DormantError(
            f"This estimator cannot be stored as plain data: {error}", code="bad-file"
        ) from error
    return base64.b64encode(archive).decode()


def decode_estimator(text: str, file_name: str, trusted_types: Collection[str]) -> BaseEstimator:
    """Return the estimator that `encode_estimator` stored in `text`.

    Raise `DormantError`, which names `file_name`, if the estimator contains a type that is neither
    known to be safe nor in `trusted_types`. Damaged text can raise any exception.
    """
    archive = base64.b64decode(text, validate=True)
    unverified_types = skops.io.get_untrusted_types(data=archive)
    rejected_types = [
        type_name
        for type_name in unverified_types
        if type_name not in {_TREE_TYPE_NAME, *trusted_types} and not _is_learner_type(type_name)
    ]
    if rejected_types:
        raise DormantError(
            f"{file_name} contains types that could run code: {', '.join(rejected_types)}. If you"
            " trust them, load the file in Python with dormant.load_model(path, trusted=[...]).",
            code="bad-file",
            about=file_name,
        )
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always", InconsistentVersionWarning)
        estimator = skops.io.loads(archive, trusted=unverified_types)
    if any(warning.category is InconsistentVersionWarning for warning in caught_warnings):
        log.warning(
            f"{file_name} was saved with another version of scikit-learn, so its predictions may"
            " differ. Train the model again."
        )
    # The compiled code of scikit-learn follows stored indexes without checking their bounds.
    for component in _iter_reachable_objects(estimator, set()):
        if hasattr(component, "tree_") and hasattr(component.tree_, "children_left"):
            _validate_tree(component.tree_, component.n_features_in_)  # type: ignore[attr-defined]
        elif isinstance(component, SVC | NuSVC) and hasattr(component, "support_"):
            _validate_svm(component)
    return estimator


def _is_learner_type(type_name: str) -> bool:
    """Return whether `type_name` is a class that is defined in `dormant.learners`.

    A name that such a module merely imports does not count, because it could be any function.
    """
    module_name, _, class_name = type_name.rpartition(".")
    if not module_name.startswith("dormant.learners."):
        return False
    attribute = getattr(import_module(module_name), class_name, None)
    return isinstance(attribute, type) and attribute.__module__ == module_name


def _iter_reachable_objects(value: object, visited_ids: set[int]) -> Iterator[object]:
    """Yield `value` and each object that it contains, skipping and extending `visited_ids`."""
    if id(value) in visited_ids:
        return
    visited_ids.add(id(value))
    yield value
    children: Iterable[object]
    if isinstance(value, dict):
        children = value.values()
    elif isinstance(value, list | tuple):
        children = value
    elif isinstance(value, np.ndarray) and value.dtype == object:
        children = value.flat
    else:
        children = () if isinstance(value, type) else getattr(value, "__dict__", {}).values()
    for child in children:
        yield from _iter_reachable_objects(child, visited_ids)


def _validate_tree(tree: Tree, feature_count: int) -> None:
    """Raise `ValueError` if prediction with `tree` could loop or read out of bounds."""
    if not 0 < tree.node_count <= tree.capacity:
        raise ValueError("A decision tree has an invalid node count")
    split_nodes = np.flatnonzero(tree.children_left != TREE_LEAF)
    child_nodes = np.array([tree.children_left[split_nodes], tree.children_right[split_nodes]])
    has_valid_children = ((child_nodes > split_nodes) & (child_nodes < tree.node_count)).all()
    if not (has_valid_children and np.isin(tree.feature[split_nodes], range(feature_count)).all()):
        raise ValueError("A decision tree has a node index or a feature index out of range")


def _validate_svm(svm: SVC | NuSVC) -> None:
    """Raise `ValueError` unless the arrays of `svm` are consistent with a binary classifier."""
    vector_count = len(svm.support_)
    expected_shapes = {
        "support_vectors_": (vector_count, svm.n_features_in_),
        "_dual_coef_": (1, vector_count),
        "_intercept_": (1,),
        "_n_support": (2,),
    }
    if (
        svm.kernel == "precomputed"
        or any(getattr(svm, name).shape != shape for name, shape in expected_shapes.items())
        or svm._n_support.min() < 0
        or svm._n_support.sum() != vector_count
    ):
        raise ValueError("A support vector machine has arrays of inconsistent shapes")
