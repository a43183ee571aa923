"""The `dormant` executable."""

import os
import sys

EXIT_INTERRUPTED = 130


def main() -> None:
    """Run the command line, and exit without a traceback on Ctrl-C."""
    # The matrices are small, so more BLAS threads would only spin and make forking unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        # These imports are inside the block, because Ctrl-C can arrive while they run.
        from dormant.cli.main import main as run_command_line
        from dormant.common.temporary import install_termination_handlers

        install_termination_handlers()
        run_command_line()
    except (KeyboardInterrupt, SystemExit) as error:
        # typer converts KeyboardInterrupt to SystemExit(130).
        if isinstance(error, SystemExit) and error.code != EXIT_INTERRUPTED:
            raise
        print("\nInterrupted. Nothing is lost: run the command again.", file=sys.stderr)
        sys.exit(EXIT_INTERRUPTED)


if __name__ == "__main__":
    main()
