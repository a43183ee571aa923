"""Utilities that any package may use. They know nothing about git, bugs or models."""
