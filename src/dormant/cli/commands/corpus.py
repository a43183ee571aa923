"""The `dormant corpus` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dormant.cli.arguments import FormatOption, TableFormat
from dormant.cli.commands.score import OfflineOption, ThresholdOption, parse_threshold_flags
from dormant.cli.flag_groups import (
    GRAIN_FLAGS,
    LABEL_FLAGS,
    METRIC_FLAGS,
    WORKER_FLAGS,
    expand_flag_groups,
)
from dormant.cli.flags import convert_options_to_flags
from dormant.cli.output import get_output_width, write_output, write_rows
from dormant.cli.terminal import print_notes
from dormant.common.errors import DormantError
from dormant.config.options import MiningOptions, WorkerOptions

_LIST_HELP = "The output of `dormant collect`, or a text file with one URL or path on each line."
_OUTPUT_HELP = "The directory for the data sets and the catalogue."
_BUGS_HELP = (
    "Read bugs from a tracker's URL or export file. {url} and {name} are replaced with each"
    " repository's. Repeatable."
)


@expand_flag_groups
def corpus(
    list_path: Annotated[str, Argument(metavar="LIST", help=_LIST_HELP)],
    output: Annotated[str, Option("--output", "-o", metavar="DIRECTORY", help=_OUTPUT_HELP)],
    no_filter: Annotated[
        bool, Option("--no-filter", help="Also mine the repositories that fail a criterion.")
    ] = False,
    thresholds: ThresholdOption = None,
    offline: OfflineOption = False,
    store_url: Annotated[
        str | None, Option("--store", metavar="URL", help="Copy the corpus to this MongoDB URL.")
    ] = None,
    timeout_seconds: Annotated[
        float,
        Option(
            "--timeout", metavar="SECONDS", help="The timeout for each repository. 0 disables it."
        ),
    ] = 1800,
    rebuild: Annotated[
        bool, Option("--again", help="Also score and mine the unchanged repositories.")
    ] = False,
    prune: Annotated[
        bool, Option("--prune", help="Remove the repositories that are no longer in the list.")
    ] = False,
    as_of: Annotated[
        str | None, Option("--as-of", metavar="DATE", help="Use the labels known at this date.")
    ] = None,
    bugs: Annotated[list[str] | None, Option("--bugs", metavar="SOURCE", help=_BUGS_HELP)] = None,
    output_format: FormatOption = TableFormat.TABLE,
    *,
    workers: Annotated[WorkerOptions, WORKER_FLAGS],
    options: Annotated[MiningOptions, GRAIN_FLAGS, METRIC_FLAGS, LABEL_FLAGS],
) -> None:
    """Clone, score, filter and mine many repositories. A rerun mines only those that changed."""
    from dormant.formats.corpus import (
        CSV_COLUMNS,
        format_corpus_json,
        format_corpus_table,
        list_corpus_notes,
    )
    from dormant.research.corpus.command import CorpusRequest, run_corpus
    from dormant.research.corpus.criteria import resolve_thresholds

    request = CorpusRequest(
        output_directory=output,
        thresholds=resolve_thresholds(parse_threshold_flags(thresholds)),
        apply_filter=not no_filter,
        offline=offline,
        store_url=store_url,
        timeout_seconds=timeout_seconds,
        rebuild=rebuild,
        prune=prune,
        as_of=as_of,
        workers=workers,
        options={**options, "bugs": bugs},
    )
    result = run_corpus(list_path, request)
    if output_format is TableFormat.JSON:
        write_output(format_corpus_json(result), None)
    elif output_format is TableFormat.CSV:
        write_rows(result.repositories, CSV_COLUMNS, output_format, None)
    else:
        write_output(
            format_corpus_table(result, get_output_width(), convert_options_to_flags), None
        )
        if no_filter:
            print_notes("With --no-filter, a criterion counts what it would have discarded.")
    print_notes(*list_corpus_notes(result, Path(output)))
    if all(entry.status == "failed" for entry in result.repositories):
        raise DormantError(
            "Every repository failed. The output gives the reasons.", code="worker-failed"
        )
