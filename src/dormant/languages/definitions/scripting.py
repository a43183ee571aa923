"""Scripting languages: Ruby and Chef, Elixir, Lua, Perl, PowerShell and the Unix shells."""

from dormant.languages import token_patterns as tokens
from dormant.languages.base import Language
from dormant.languages.lexer import CommentSyntax, Lexer
from dormant.languages.style import (
    INTERPOLATING_STYLE,
    LUA_STYLE,
    SHELL_STYLE,
    TRAILING_COMMA_STYLE,
)
from dormant.languages.syntax import Grammar


def _build_operand_string_patterns(quote: bytes) -> tuple[bytes, bytes]:
    """Return the patterns of a string that can span lines only if it starts where an operand can.

    Any other quote could be part of unrecognized syntax, so its string ends with the line. The
    quote in a special variable such as `$'` or in a character literal such as `?'` opens no string.
    """
    return (
        tokens.build_string_pattern(quote, is_multiline=True, not_after=rb"[^\s(,=\[>.]"),
        tokens.build_string_pattern(quote, not_after=rb"[$?]"),
    )


def _build_ruby_string_body(*, is_multiline: bool) -> bytes:
    """Return the pattern of what follows the opening quote in "text #{code("nested")}"."""
    interpolation = rb'#\{(?:[^"}\n]++|"[^"\n]*+"?)*+'
    ordinary_text = rb'[^"\\#%s]++' % (b"" if is_multiline else rb"\n")
    return rb'(?:%s|\\.|%s|#)*+"?' % (ordinary_text, interpolation)


def _build_percent_literal_pattern(opener: bytes, closer: bytes) -> bytes:
    """Return the pattern of a Ruby literal such as `%w(a b)`, with one level of nested brackets.

    `opener` and `closer` are the patterns of its brackets.
    """
    prefix = rb"%(?<![\w)]%)[qQwWiIrx]?"  # After an operand, `%` is the modulo operator.
    nested_brackets = rb"%s[^%s]*+%s?" % (opener, closer, closer)
    body = rb"(?:[^%s%s\\]++|\\.|%s)*+" % (opener, closer, nested_brackets)
    return prefix + opener + body + closer + b"?"


_RUBY_LEXER = Lexer(
    strings=(
        # Like a single-quoted string, this can span lines only where an operand can start.
        rb'"(?<![^\s(,=\[>]")' + _build_ruby_string_body(is_multiline=True),
        rb'"(?<!\$")' + _build_ruby_string_body(is_multiline=False),
        *_build_operand_string_patterns(b"'"),
        _build_percent_literal_pattern(rb"\(", rb"\)"),
        _build_percent_literal_pattern(rb"\[", rb"\]"),
        _build_percent_literal_pattern(rb"\{", rb"\}"),
        tokens.build_heredoc_pattern(b"<<[-~]?"),
        tokens.REGEX_LITERAL,
    ),
    comments=(
        # `?#`, `$#` and an interpolation `#{` within a line are code.
        CommentSyntax(b"#", rb"(?!(?<=[^\n]#)\{)(?<![?$]#)[^\n]*+"),
        CommentSyntax(b"=begin", rb"(?<![^\n]=begin)" + tokens.build_pattern_until(b"\n=end")),
    ),
)
RUBY = Language(
    "ruby",
    [".rb", ".rake"],
    lexer=_RUBY_LEXER,
    grammar=Grammar("ruby", query_names=("ruby",)),
    style=INTERPOLATING_STYLE,
)
# Chef has no extension of its own. `registry.detect_dialect` selects it by the file's directory.
CHEF = Language(
    "chef",
    lexer=_RUBY_LEXER,
    grammar=Grammar("ruby", query_names=("ruby", "chef"), has_qualified_names=False),
    style=INTERPOLATING_STYLE,
    family="ruby",
)

# This matches `@doc`, `@moduledoc` or `@typedoc`, with its string.
_ELIXIR_DOCUMENTATION = CommentSyntax(
    b"@",
    rb"(?:module|type)?doc (?:~[sS])?(?:%s|%s)"
    % (tokens.TRIPLE_DOUBLE_QUOTED_STRING, tokens.DOUBLE_QUOTED_STRING),
)
ELIXIR = Language(
    "elixir",
    [".ex", ".exs"],
    lexer=Lexer(
        strings=(
            tokens.TRIPLE_DOUBLE_QUOTED_STRING,
            *_build_operand_string_patterns(b'"'),
            tokens.SINGLE_QUOTED_STRING,
        ),
        comments=(tokens.SPACED_HASH_COMMENT, _ELIXIR_DOCUMENTATION),
    ),
    grammar=Grammar("elixir", query_names=("elixir",)),
    style=TRAILING_COMMA_STYLE,
)

_LUA_LONG_STRING = rb"\[(?P<level>=*+)\[.*?(?:\](?P=level)\]|\Z)"  # [==[text]==]
# This matches --[==[text]==], or else the remainder of the line.
_LUA_COMMENT = CommentSyntax(b"--", rb"(?:\[(?P<depth>=*+)\[.*?(?:\](?P=depth)\]|\Z)|[^\n]*+)")
LUA = Language(
    "lua",
    [".lua"],
    lexer=Lexer(
        strings=(tokens.DOUBLE_QUOTED_STRING, tokens.SINGLE_QUOTED_STRING, _LUA_LONG_STRING),
        comments=(_LUA_COMMENT,),
    ),
    grammar=Grammar("lua", query_names=("lua",)),
    style=LUA_STYLE,
)

# POD documentation extends from a line such as `=head1` to `=cut`.
_PERL_DOCUMENTATION = CommentSyntax(
    b"=", rb"(?<![^\n]=)[a-z]" + tokens.build_pattern_until(b"\n=cut")
)
PERL = Language(
    "perl",
    [".pl", ".pm"],
    lexer=Lexer(
        strings=(
            *_build_operand_string_patterns(b'"'),
            *_build_operand_string_patterns(b"'"),
            tokens.build_heredoc_pattern(b"<<~?"),
            tokens.REGEX_LITERAL,
        ),
        comments=(tokens.SPACED_HASH_COMMENT, _PERL_DOCUMENTATION),
    ),
    grammar=Grammar("perl", query_names=("perl",)),
    style=INTERPOLATING_STYLE,
)

POWERSHELL = Language(
    "powershell",
    [".ps1", ".psm1"],
    lexer=Lexer(
        strings=(
            rb'"(?<=@")(?=\n)' + tokens.build_pattern_until(b'\n"@'),  # the here-string @"..."@
            rb"'(?<=@')(?=\n)" + tokens.build_pattern_until(b"\n'@"),  # the here-string @'...'@
            rb'"(?<!`")(?:[^"`]++|`.)*+"?',  # The escape character is the backtick.
            rb"'[^']*+'?",
        ),
        comments=(
            CommentSyntax(b"<#", tokens.build_pattern_until(b"#>")),
            tokens.SPACED_HASH_COMMENT,
        ),
    ),
    grammar=Grammar("powershell", query_names=("powershell",)),
    style=SHELL_STYLE,
)

# A command substitution inside a string can have quotes of its own: "$(basename "$path")".
_COMMAND_SUBSTITUTION = (
    rb"""\$\((?:[^()"'\n]++|\([^()\n]*+\)|"(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+')*+"""
)
SHELL = Language(
    "shell",
    [".sh", ".bash", ".zsh", ".ksh"],
    lexer=Lexer(
        strings=(
            # A quote after one backslash is escaped, but a quote after two opens a string.
            rb'"(?:(?<!\\")|(?<=\\\\"))(?:[^"\\$]++|\\.|%s|\$)*+"?' % _COMMAND_SUBSTITUTION,
            rb"'(?<=\$')(?:[^'\\]++|\\.)*+'?",  # $'text', which has escapes
            rb"'(?<!\\')[^']*+'?",  # 'text', which has none
            tokens.build_heredoc_pattern(b"<<(?<!<<<)-? ?"),  # <<EOF, but not the here-string <<<
        ),
        # A comment follows white space or a semicolon. The `#!` at the start of the file is code.
        comments=(CommentSyntax(b"#", rb"(?<![^\s;]#)(?!(?<!.#)!)[^\n]*+"),),
    ),
    grammar=Grammar("bash", query_names=("shell",), has_qualified_names=False),
    style=SHELL_STYLE,
)
