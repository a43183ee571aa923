"""Infrastructure languages that are not YAML: Terraform, Bicep, Puppet and Dockerfile."""

import re
from collections.abc import Collection, Iterator, Sequence

from dormant.languages import token_patterns as tokens
from dormant.languages.base import Language
from dormant.languages.lexer import CommentSyntax, LexedText, Lexer
from dormant.languages.style import INTERPOLATING_STYLE, SHELL_STYLE, TRAILING_COMMA_STYLE
from dormant.languages.syntax import Grammar
from dormant.languages.unit_names import name_statements
from dormant.languages.units import Unit, iter_sections

# An interpolation can contain strings of its own, as in "${join("#", names)}".
_TERRAFORM_INTERPOLATION = rb'\$\{(?:[^"}\n]++|"[^"\n]*+"?)*+'
_TERRAFORM_STRING = rb'"(?:[^"\\\n$]++|\\.|\$\$|%s|\$)*+"?' % _TERRAFORM_INTERPOLATION
_TERRAFORM_HEREDOC = (
    rb"<<-?(?P<tag>[\w-]++)"
    rb"(?:\n(?![ \t]*+(?P=tag)[ \t]*+(?:\n|\Z))[^\n]*+)*+"  # the lines of the body
    rb"(?:\n[^\n]*+)?"  # the line with the closing tag
)
# A masked line that only assigns a string to `description`.
_MASKED_DESCRIPTION = rb'\s*+description\s*+=\s*+"++\s*+'

# The parser directives `# syntax=` and `# escape=` are code.
_DOCKERFILE_COMMENT = CommentSyntax(b"#", rb"(?<!\S#)(?! ?(?:syntax|escape) ?=)[^\n]*+")
_DOCKERFILE_INSTRUCTION = (
    rb"(?im)^(?<!\\\n)"  # the start of a line that does not continue the previous one
    rb"(?P<keyword>from|run|cmd|label|expose|env|add|copy|entrypoint|volume|user|workdir|arg"
    rb"|onbuild|stopsignal|healthcheck|shell)\b"
    rb"(?:[ \t]++--\S++)*+"  # options such as `--from=build`
    rb"(?P<arguments>[^\n\\]*+)"
)


class TerraformLanguage(Language):
    """Terraform, OpenTofu and Terragrunt."""

    def find_caption_lines(self, text: bytes, line_indexes: Collection[int]) -> set[int]:
        """Return those of `line_indexes` that contain only a `description` attribute."""
        if b"description" not in text:
            return set()
        masked_lines = self.lexer.tokenize(text).mask_tokens().split(b"\n")
        caption_indexes = set()
        is_in_description = False
        for index, line in enumerate(masked_lines):
            # Each line of a here-document is empty, or is masked with quotes from its first column.
            continues_description = is_in_description and line[:1] in b'"'
            is_in_description = continues_description or bool(
                b"description" in line and re.fullmatch(_MASKED_DESCRIPTION, line)
            )
            if is_in_description and line:
                caption_indexes.add(index)
        return caption_indexes.intersection(line_indexes)


def _find_instructions(lexed: LexedText, code_lines: Sequence[bytes]) -> Iterator[Unit]:
    """Yield a unit such as `RUN curl` for each instruction of a Dockerfile."""
    sections = iter_sections(_DOCKERFILE_INSTRUCTION, lexed.mask_tokens(), code_lines)
    for instruction, start, end in sections:
        statement = instruction["keyword"].upper() + b" " + instruction["arguments"]
        yield Unit(name_statements([statement]), "instruction", start, end)


TERRAFORM = TerraformLanguage(
    "terraform",
    [".tf", ".tfvars", ".tofu", "terragrunt.hcl"],
    lexer=Lexer(
        strings=(_TERRAFORM_STRING, _TERRAFORM_HEREDOC),
        comments=(tokens.HASH_COMMENT, tokens.SLASH_COMMENT, tokens.BLOCK_COMMENT),
    ),
    grammar=Grammar("hcl", query_names=("terraform",)),
    style=TRAILING_COMMA_STYLE,
)

BICEP = Language(
    "bicep",
    [".bicep"],
    lexer=tokens.create_c_style_lexer(
        b"'''" + tokens.build_pattern_until(b"'''"), tokens.SINGLE_QUOTED_STRING
    ),
    grammar=Grammar("bicep", query_names=("bicep",)),
)

PUPPET = Language(
    "puppet",
    [".pp"],
    lexer=Lexer(
        strings=(
            tokens.MULTILINE_DOUBLE_QUOTED_STRING,
            tokens.MULTILINE_SINGLE_QUOTED_STRING,
            tokens.build_heredoc_pattern(rb"@\("),  # @(END)
            tokens.REGEX_LITERAL,
        ),
        comments=(tokens.HASH_COMMENT, tokens.BLOCK_COMMENT),
    ),
    grammar=Grammar("puppet", query_names=("puppet",), has_qualified_names=False),
    style=INTERPOLATING_STYLE,
)

DOCKERFILE = Language(
    "dockerfile",
    ["dockerfile", "containerfile", ".dockerfile", ".containerfile"],
    lexer=Lexer(
        strings=(
            tokens.DOUBLE_QUOTED_STRING,
            rb"'[^'\n]*+'?",  # Single quotes have no escapes.
            tokens.build_heredoc_pattern(b"<<(?<!<<<)-?"),  # <<EOF, but not the here-string <<<
        ),
        comments=(_DOCKERFILE_COMMENT,),
    ),
    style=SHELL_STYLE,
    unit_finder=_find_instructions,
)
