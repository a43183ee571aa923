"""Backtests: folds, baselines, measures and statistical tests.

This package never imports a model. The caller passes in the model, or the model's predictions.
"""
