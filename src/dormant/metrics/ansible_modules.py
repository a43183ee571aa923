"""Classify the module of an Ansible task by its name, with the lists in ansible_modules.toml."""

from functools import cache
from pathlib import Path

from dormant.languages.definitions.playbook import Task


def has_external_module(task: Task) -> bool:
    """Return whether `task` calls a module that neither Ansible nor its community maintains."""
    names_by_list = _load_name_lists()
    if task.collection:
        is_maintained = task.collection in names_by_list["collections"]
        return not (is_maintained or task.collection.startswith("community."))
    if not task.module or "{" in task.module:
        return False  # A module that a template selects at run time is unknown, not external.
    return not (
        task.module in names_by_list["current"] or task.module in names_by_list["deprecated"]
    )


def has_known_module(task: Task) -> bool:
    """Return whether `task` calls a module of ansible-core or of a community collection."""
    return bool(task.module) and "{" not in task.module and not has_external_module(task)


def has_deprecated_module(task: Task) -> bool:
    """Return whether `task` calls a module that Ansible has deprecated or removed."""
    return task.module in _load_name_lists()["deprecated"] and not has_external_module(task)


def has_fact_module(task: Task) -> bool:
    """Return whether `task` calls a module that only gathers facts about a system."""
    return task.module == "setup" or task.module.endswith(("_facts", "_info"))


@cache
def _load_name_lists() -> dict[str, frozenset[str]]:
    """Return the maintained "collections", and the "current" and "deprecated" module names."""
    import tomllib

    text = Path(__file__).with_name("ansible_modules.toml").read_text(encoding="utf-8")
    return {key: frozenset(names.split()) for key, names in tomllib.loads(text).items()}
