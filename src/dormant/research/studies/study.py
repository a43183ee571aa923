"""The result of a study, and the functions that both studies use to build and validate it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from dormant.analysis.project_tables import ProjectTables
from dormant.common.errors import DormantError

Tables = dict[str, pl.DataFrame]  # By table name, which is the stem of the table's CSV file.


@dataclass(frozen=True)
class Study:
    """The result of `study_snoring` or `study_iac`."""

    name: str  # "snoring" or "iac".
    settings: dict[str, Any]  # The parameters of the experiment, by keyword.
    projects: list[str]  # The names of the projects that were studied.
    skipped: dict[str, str]  # The reason for each project that could not be studied.
    findings: list[str]  # The answers to the research questions, as sentences.
    notes: list[str]  # Caveats on the results.
    tables: Tables  # A null cell is an undefined value.
    inputs: list[dict[str, str]]  # The "project", "name" and "sha256" of each input.


def list_input_hashes(projects: Iterable[ProjectTables]) -> list[dict[str, str]]:
    """Return the value of `Study.inputs` for `projects`."""
    return [
        {"project": project.name, **record} for project in projects for record in project.inputs
    ]


def check_range(option_name: str, value: float, minimum: float, maximum: float = 1e9) -> None:
    """Raise an error if `value` is NaN or outside the inclusive range."""
    if not minimum <= value <= maximum:
        raise DormantError(
            f"`{option_name}=` must be a number from {minimum} to {maximum:,.0f}, got {value}."
        )
