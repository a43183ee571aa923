"""Jinja, ERB and Go templates, independent of the language that they generate."""

import re
from collections.abc import Iterator, Sequence

from dormant.languages.base import Language, UnitFinder
from dormant.languages.lexer import CommentSyntax, LexedText, Lexer, blank_text
from dormant.languages.style import TEMPLATE_STYLE
from dormant.languages.token_patterns import DOUBLE_QUOTED_STRING, HTML_COMMENT, build_pattern_until
from dormant.languages.units import Unit, iter_matches_with_lines

# The lookbehind excludes the shell's `${#array[@]}`.
JINJA_COMMENT = CommentSyntax(b"{#", rb"(?<!\$\{#)" + build_pattern_until(b"#}"))
GO_TEMPLATE_COMMENTS = tuple(
    CommentSyntax(opener, build_pattern_until(b"*/") + rb"(?: ?-?\}\})?")
    for opener in (b"{{/*", b"{{- /*")
)
_ERB_COMMENTS = (
    CommentSyntax(b"<%#", build_pattern_until(b"%>")),
    CommentSyntax(b"<% #", rb"(?:[^%\n]|%(?!>))*+%>"),
)
# Most templates generate configuration files, in which a line that starts with `#` is a comment.
_CONFIGURATION_COMMENT = CommentSyntax(
    b"#",
    # The `#` must not follow text directly or after one space.
    rb"(?<!\S#)(?<![^\s] #)"
    # A `#!` line and a directive are code.
    rb"(?!!|include|define|if|else|endif|pragma|cloud-config|SBATCH|jinja2)"
    # So are a line with a template statement, which still runs, and a CSS rule such as `#id {`.
    rb"(?![^\n]{0,500}?(?:\{%|<%[^=]|\{\{-? ?(?:if|else|end|range|with)\b|\w \{\n))"
    rb"[^\n]*+",
)

# This matches `{% macro name` and `{%- endmacro`. The last three kinds are dbt's.
_JINJA_BLOCK_TAG = (
    rb"\{%[-+]?\s*+(?P<end>end)?(?P<kind>macro|block|test|materialization|snapshot)\b"
    rb"(?:[ \t]++(?P<name>[\w.]++))?"
)
_JINJA_RAW_BLOCK = rb"(?s)\{%-? ?raw\b.*?(?:endraw|\Z)"
# This matches `{{ define "name"`, `{{ if` and `{{- end`. Only `end` matches no group.
_GO_BLOCK_ACTION = (
    rb'\{\{-?\s*+(?:(?:define|block)\s++"(?P<name>[^"\n]*+)"|(?P<control>if|range|with)\b|end\b)'
)


def find_jinja_blocks(lexed: LexedText, _code_lines: Sequence[bytes]) -> Iterator[Unit]:
    """Yield each macro, block and dbt definition that has an end tag, outside `raw` blocks."""
    text = re.sub(_JINJA_RAW_BLOCK, lambda match: blank_text(match[0]), lexed.blank_comments())
    open_blocks: list[tuple[bytes, int]] = []  # Each has a name and a first line.
    for tag, line_number in iter_matches_with_lines(_JINJA_BLOCK_TAG, text):
        if not tag["end"]:
            open_blocks.append((tag["name"] or tag["kind"], line_number))
        elif open_blocks:
            name, start = open_blocks.pop()
            yield Unit(name.decode(), tag["kind"].decode(), start, line_number)


def find_go_definitions(lexed: LexedText, _code_lines: Sequence[bytes]) -> Iterator[Unit]:
    """Yield each named template that a Go template declares with `define` or `block`."""
    # Control structures have no name, but are tracked because they also close with `end`.
    open_blocks: list[tuple[bytes | None, int]] = []
    for action, line_number in iter_matches_with_lines(_GO_BLOCK_ACTION, lexed.blank_comments()):
        if action.lastindex:
            open_blocks.append((action["name"], line_number))
        elif open_blocks:
            name, start = open_blocks.pop()
            if name:
                yield Unit(name.decode(errors="replace"), "template", start, line_number)


def _find_jinja_and_go_units(lexed: LexedText, code_lines: Sequence[bytes]) -> Iterator[Unit]:
    """Search for both syntaxes, because any unknown file under `templates/` counts as Jinja."""
    yield from find_jinja_blocks(lexed, code_lines)
    yield from find_go_definitions(lexed, code_lines)


def _create_template_languages(output_comment: CommentSyntax) -> tuple[Language, ...]:
    """Return Jinja, ERB and Go templates of a language whose comments are `output_comment`."""

    def create_language(
        name: str,
        extensions: list[str],
        comments: tuple[CommentSyntax, ...],
        unit_finder: UnitFinder | None = None,
    ) -> Language:
        lexer = Lexer((DOUBLE_QUOTED_STRING,), (*comments, output_comment))
        return Language(
            name, extensions, lexer=lexer, style=TEMPLATE_STYLE, unit_finder=unit_finder
        )

    return (
        create_language(
            "jinja",
            [".j2", ".jinja", ".jinja2"],
            (JINJA_COMMENT, *GO_TEMPLATE_COMMENTS),
            _find_jinja_and_go_units,
        ),
        create_language("erb", [".erb", ".epp"], _ERB_COMMENTS),
        create_language(
            "go-template",
            [".tmpl", ".tpl", ".gotmpl", ".gohtml", ".tftpl"],
            GO_TEMPLATE_COMMENTS,
            find_go_definitions,
        ),
    )


TEMPLATE_LANGUAGES = _create_template_languages(_CONFIGURATION_COMMENT)
JINJA = TEMPLATE_LANGUAGES[0]
# The variant of each language for web pages, in which `<!--` starts a comment and `#` does not.
HTML_TEMPLATE_VARIANTS = dict(
    zip(TEMPLATE_LANGUAGES, _create_template_languages(HTML_COMMENT), strict=True)
)
