import ast
import pickle
import re
from pathlib import Path

import pytest
from typer.main import get_command

import dormant
from dormant.cli.command import DormantCommand
from dormant.cli.flags import convert_options_to_flags
from dormant.cli.main import app
from dormant.common.errors import OPTION_PATTERN, format_option

SOURCE_DIRECTORY = Path(dormant.__file__).parent


def iter_flags(command):
    yield from (name for parameter in command.params for name in parameter.opts)
    for subcommand in getattr(command, "commands", {}).values():
        yield from iter_flags(subcommand)


def iter_library_strings():
    """Yield the path and value of each string literal outside cli/, except docstrings."""
    for path in set(SOURCE_DIRECTORY.rglob("*.py")) - set(SOURCE_DIRECTORY.glob("cli/**/*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in set(nodes) - docstrings:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield path, node.value


def is_command_line_text(path):
    """Return whether the module at `path` has terminal output or shell examples."""
    return "formats" in path.parts or path.name == "reference.py"


def test_library_messages_contain_no_command_line_flags():
    dormant_flags = set(iter_flags(get_command(app))) - {
        "--all",
        "--limit",
    }  # git and gh have these too.
    mentioned_flags = {
        (path.name, flag)
        for path, text in iter_library_strings()
        for flag in re.findall(r"(?<= )--[a-z-]+(?![=a-z-])", text)
        if flag in dormant_flags and not is_command_line_text(path)
    }
    assert not mentioned_flags


def test_every_option_that_a_message_names_has_a_flag():
    mentioned_flags = {
        convert_options_to_flags(match[0]).split()[0]
        for _, text in iter_library_strings()
        for match in OPTION_PATTERN.finditer(text)
    }
    assert len(mentioned_flags) > 20
    # `key=` is Ansible's own, and `checkout=` is an argument of the server's tools.
    assert mentioned_flags - set(iter_flags(get_command(app))) == {"--key", "--checkout"}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Lower `drop_last=`.", "Lower --drop-last."),
        ("Add `prune=True`.", "Add --prune."),
        ("Use `max_rows=0` or `label=`.", "Use --max-rows 0 or --label-column."),
        (format_option("ignore", 'a "b` $(c)'), "--ignore 'a \"b` $(c)'"),
        ("Run `git fsck`.", "Run `git fsck`."),
    ],
)
def test_options_are_converted_to_flags(message, expected):
    assert convert_options_to_flags(message) == expected


def test_error_has_code_and_options_which_the_cli_prints_as_flags(repo, cli):
    repo.commit("Start", {"notes.txt": "words\n"})
    with pytest.raises(dormant.DormantError) as error_info:
        dormant.explain("notes.txt", repo)
    for error in (error_info.value, pickle.loads(pickle.dumps(error_info.value))):
        assert (error.code, error.about) == ("nothing-selected", "notes.txt")
        assert error.options == ("add",)
    assert "--add /notes.txt" in cli("explain", "notes.txt", "--repo", repo, code=2).stderr


def iter_leaf_commands(command):
    subcommands = getattr(command, "commands", {})
    if not subcommands:
        yield command
    for subcommand in subcommands.values():
        yield from iter_leaf_commands(subcommand)


def test_every_command_uses_the_shared_argument_handling():
    assert {type(command) for command in iter_leaf_commands(get_command(app))} == {DormantCommand}


def test_usage_error_of_a_subcommand_redacts_credentials(cli):
    process = cli("study", "iac", "data", "--seed", "https://user:secret@example.org/", code=2)
    assert "https://example.org/" in process.stderr
    assert "secret" not in process.stderr
