"""Argument handling that all commands share: --repo, repeated options, and the format of -o."""

from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperOption

from dormant.common.errors import DormantError
from dormant.common.urls import redact_credentials

is_output_to_file: ContextVar[bool] = ContextVar("is_output_to_file", default=False)

# These suffixes imply a format even for a command that does not support it, which is an error.
_FORMATS_BY_SUFFIX = {".md": "markdown", ".htm": "html", ".tex": "latex"} | {
    f".{name}": name for name in ("json", "csv", "sarif", "html", "parquet", "xlsx", "pdf")
}


class DormantCommand(TyperCommand):
    """The class of every command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse `args`, accepting --repo also where the repository is the first argument."""
        arguments = [param for param in self.params if param.param_type_name == "argument"]
        if arguments and arguments[0].name == "repo":
            args = _convert_repo_options_to_arguments(args)
        self._reject_repeated_options(args)
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if message := getattr(error, "message", None):  # A usage error may quote a URL.
                error.message = redact_credentials(message)  # type: ignore[attr-defined]
            raise

    def invoke(self, ctx: Any) -> Any:
        """Run the command. The suffix of -o is the default format, and `-o -` is stdout."""
        options = {option.name: option for option in self.params}
        format_name = next((param.name for param in self.params if "--format" in param.opts), None)
        if format_name and "output" in options and not options["output"].required:
            if str(ctx.params["output"]) == "-":
                ctx.params["output"] = None
            if output := ctx.params["output"]:
                is_output_to_file.set(True)
                if ctx.get_parameter_source(format_name).name == "DEFAULT":
                    choices = getattr(options[format_name].type, "choices", ())
                    if inferred_format := _infer_format(Path(output), choices):
                        ctx.params[format_name] = inferred_format
        return super().invoke(ctx)

    def _reject_repeated_options(self, args: list[str]) -> None:
        """Raise an error for two values of a single-valued option; typer would keep the last."""
        options_by_flag = {
            flag: param
            for param in self.params
            if isinstance(param, TyperOption) and not param.is_flag
            for flag in param.opts
        }
        first_values: dict[str | None, str] = {}
        words = takewhile(lambda word: word != "--", args)
        for word in words:
            flag, has_inline_value, value = word.partition("=")
            if option := options_by_flag.get(flag):
                value = value if has_inline_value else next(words, "")
                if not option.multiple and first_values.setdefault(option.name, value) != value:
                    raise DormantError(f"{flag} is given twice, but takes one value. Remove one.")


def _convert_repo_options_to_arguments(args: list[str]) -> list[str]:
    """Return `args` with the value of each --repo moved to the front, as a positional argument."""
    args = [
        part for arg in args for part in (arg.split("=", 1) if arg.startswith("--repo=") else [arg])
    ]
    while "--repo" in args[:-1]:
        index = args.index("--repo")
        args = [args[index + 1], *args[:index], *args[index + 2 :]]
    return args


def _infer_format(output: Path, choices: tuple[str, ...]) -> str | None:
    """Return the format that the suffix of `output` implies, or None if it implies none."""
    output_format = _FORMATS_BY_SUFFIX.get(output.suffix.lower())
    if output_format and output_format not in choices:
        raise DormantError(
            f"This command does not write {output_format}, which the name {output} implies. Change"
            f" the suffix, or pass --format with one of: {', '.join(choices)}.",
            about=output,
        )
    return output_format
