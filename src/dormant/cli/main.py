"""The command line's entry point, and the only module that converts errors to exit codes."""

import gc
import logging
import os
import sys
import traceback
from typing import Annotated, NoReturn

import typer

from dormant.cli.command_group import DormantGroup
from dormant.cli.terminal import (
    StandardErrorHandler,
    discard_stream,
    print_notes,
    show_progress_bar,
)
from dormant.common.errors import DormantError, create_disk_error

EXIT_BAD_INPUT = 2
EXIT_INTERNAL_ERROR = 70
EXIT_CLOSED_PIPE = 141
# A command allocates millions of objects and leaves little garbage, so it rarely needs to collect.
GC_THRESHOLD = 20_000_000

app = typer.Typer(
    cls=DormantGroup,
    rich_markup_mode=None,  # Importing rich's help formatter would double the startup time.
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"dormant {version('dormant')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find where in a git repository undiscovered bugs most likely lie.

    Start with `dormant plan` in a clone. `dormant COMMAND --help` lists a command's options.
    """


def main() -> None:
    """Run the command in `sys.argv`, and exit with one of the codes in docs/commands.md."""
    gc.set_threshold(GC_THRESHOLD)
    logger = logging.getLogger("dormant")
    logger.setLevel(logging.INFO)
    logger.handlers = [StandardErrorHandler()]
    # A stream is None if the caller closed its descriptor, as with `>&-`.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: PTH123, SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115
    try:
        _run_app()
    except BrokenPipeError:
        discard_stream(sys.stdout)
        sys.exit(EXIT_CLOSED_PIPE)
    except DormantError as error:
        _exit_with_error(str(error))
    except OSError as error:
        discard_stream(sys.stdout)
        _exit_with_error(str(create_disk_error(error)))
    except RecursionError:
        _exit_with_error("The input is nested too deeply. Flatten it, or skip it with --exclude.")
    except MemoryError:
        _exit_with_error("Dormant ran out of memory. Reduce the input, for example with --include.")
    except Exception:
        print_notes(*traceback.format_exc().splitlines())
        _exit_with_error(
            "This is a bug in Dormant. Please report it, with the traceback above.",
            EXIT_INTERNAL_ERROR,
        )
    finally:
        gc.freeze()  # Otherwise Python traverses every object once more before it exits.


def _run_app() -> None:
    try:
        with show_progress_bar():
            app(prog_name="dormant")
    except SystemExit as exit_request:
        # typer converts these errors to exit code 1, which must only ever mean a failed gate.
        cause = exit_request.__context__
        if isinstance(cause, BrokenPipeError | typer.Abort):
            raise cause from cause.__cause__
        raise


def _exit_with_error(message: str, exit_code: int = EXIT_BAD_INPUT) -> NoReturn:
    print_notes(f"Error: {message}")
    sys.exit(exit_code)
