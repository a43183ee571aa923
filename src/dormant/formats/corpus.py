"""Format the result of `corpus` for a terminal or as JSON."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from dormant.analysis.corpus_store.catalogue import DATASETS_DIRECTORY
from dormant.common.text import format_count
from dormant.formats.tables import format_json, format_table
from dormant.research.corpus.builder import Corpus

CSV_COLUMNS = ("name", "source", "status", "rows", "defective_rows", "reason")
_JSON_KEYS = (*CSV_COLUMNS, "head", "seconds", "notes", "criteria")


def format_corpus_table(corpus: Corpus, width: int, convert_message: Callable[[str], str]) -> str:
    """Return the funnel as a table, followed by a table of the failures if there are any.

    `convert_message` adapts the option names in a failure's reason to the caller's syntax.
    """
    funnel_rows = []
    for step in corpus.funnel:
        # The percentage is text, so it must be padded to align on the right like a number.
        percentage = f"{step.discarded / max(step.of, 1):.0%}".rjust(len("share"))
        funnel_rows.append((step.step, step.of, step.discarded, percentage, step.unknown))
    tables = [format_table(("step", "of", "discarded", "share", "unknown"), funnel_rows, width)]
    failure_rows = []
    for entry in corpus.repositories:
        if entry.status == "failed":
            reason = " ".join(convert_message(str(entry.reason)).split())
            if entry.sha256:
                reason += " Its earlier data set is retained."
            failure_rows.append((entry.name, entry.source, reason))
    if failure_rows:
        tables.append(format_table(("failed", "source", "reason"), failure_rows, width))
    return "\n".join(tables)


def format_corpus_json(corpus: Corpus) -> str:
    """Return the documented JSON, which omits the catalogue's internal columns."""
    repositories = [
        {key: getattr(entry, key) for key in _JSON_KEYS} for entry in corpus.repositories
    ]
    return format_json(
        {"repositories": repositories, "funnel": corpus.funnel, "updated": corpus.updated}
    )


def list_corpus_notes(corpus: Corpus, directory: Path) -> list[str]:
    """Return the number of repositories with each outcome, and warnings about empty results."""
    entries = corpus.repositories
    status_counts = Counter(entry.status for entry in entries)
    updated_count = len(corpus.updated)
    row_count = sum(entry.rows or 0 for entry in entries)
    notes = [
        f"{format_count(len(entries), 'repository', 'repositories')}: {updated_count:,} mined,"
        f" {status_counts['mined'] - updated_count:,} unchanged,"
        f" {status_counts['filtered']:,} filtered out, {status_counts['failed']:,} failed."
        f" {format_count(row_count, 'row')} in {directory / DATASETS_DIRECTORY}."
    ]
    if clean_count := sum(
        entry.status == "mined" and not entry.defective_rows for entry in entries
    ):
        notes.append(
            f"No row is defective in {format_count(clean_count, 'data set')}. The notes in"
            " --format json give the reason."
        )
    if status_counts["filtered"] and not status_counts["mined"]:
        notes.append(
            "Warning: no repository was mined. Change a criterion, as in --threshold"
            " iac_ratio=off, or use --no-filter."
        )
    return notes
