"""Classifiers and feature selection, as scikit-learn estimators.

Stored models refer to the modules, estimator classes, constructor parameters and fitted attributes
of this package by name, so none of those names may change.
"""
