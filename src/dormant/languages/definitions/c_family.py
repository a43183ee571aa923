"""C, C++ and C#, and the preprocessing that lets a grammar parse them.

A grammar cannot expand macros or evaluate `#if`, so directives and most macros are removed before
parsing. Every line keeps its line number.
"""

import re
from bisect import bisect_left
from typing import NamedTuple

from dormant.common.patterns import compile_lazily
from dormant.languages import token_patterns as tokens
from dormant.languages.base import Language
from dormant.languages.lexer import LINE_FEED, CommentSyntax, LexedText, interleave_tokens
from dormant.languages.style import TRAILING_COMMA_STYLE
from dormant.languages.syntax import Grammar

_ByteRange = tuple[int, int]  # A start offset and an exclusive end offset.

# A directive with its continuation lines. Group 1 is its keyword, such as `ifdef`.
_DIRECTIVE = compile_lazily(rb"(?m)^[ \t]*+#[ \t]*+(\w*+)(?:[^\n\\]++|\\\n?)*+")
_BRANCH_ENDING_KEYWORDS = (b"else", b"elif", b"elifdef", b"elifndef", b"endif")

_MACRO_NAME = rb"(?:_*+[A-Z][A-Z\d_]{2,}+|__[a-z_]++)\b"  # `EXPORT` or `__cdecl`
# An argument list, with up to three levels of parentheses.
_ARGUMENTS = rb"\((?:[^(){};]++|\((?:[^(){};]++|\([^(){};]*+\))*+\))*+\)"
_TYPE_OR_NAME = rb"[\w:~]++(?:<[^(){};]{0,80}>[\w:~]*+)?"  # `int` or `Cart<T>::total`
# The effect of a macro on a declaration is unknown, but in these positions it is neither the type
# nor the name. Group 1 of each pattern is the text to remove.
_REMOVABLE_MACROS = (
    # __attribute__((unused))
    rb"(__attribute__ ?%s)" % _ARGUMENTS,
    # Type printflike(1, 2), with the function's name on the next line
    rb"[ *](\w++\([\d, ]++\))(?=\n\w++ ?\()",
    # class EXPORT Name {
    rb"(?:class|struct) ++(%s(?:%s)?) ++(?=(?!final)\w++\s*+(?:[:{<]|final))"
    % (_MACRO_NAME, _ARGUMENTS),
    # name() NOEXCEPT {
    rb"\)(?: const)?((?:\s++%s(?:%s)?){1,4}+)(?=\s*+(?:[{:;]|override|const))"
    % (_MACRO_NAME, _ARGUMENTS),
    # DECLARE(a), alone on its line and without a semicolon
    rb"\n[ \t]*+(%s%s)(?=[ \t]*+\n(?!\s*+(?:[{:.<,)=|&+?-]|[a-z_]\w*+ ?\()))"
    % (_MACRO_NAME, _ARGUMENTS),
    # Qt's Q_OBJECT and signals:, or G_BEGIN_DECLS, alone on its line
    rb"\n[ \t]*+(Q_[A-Z_]++:?|\w*_(?:BEGIN|END)_(?:NAMESPACE|DECLS)\w*+|signals:)(?=\s*?\n)",
    # Qt's emit, or a macro on the line above a declaration
    rb"\n[ \t]*+(emit(?= \w++\()|%s(?=\s*?\n\s*+(?:template|namespace|class|using|typedef)\b))"
    % _MACRO_NAME,
    # Qt's public slots:
    rb"(?:public|protected|private) (slots|Q_SLOTS)(?=:)",
    # Type API name(
    rb"\n(?:(?:static|inline|extern|const) )*+(?!return|else|static\b)"
    rb"%s[\s*&]++((?:%s\s++){1,4})(?=%s\s*+\()" % (_TYPE_OR_NAME, _MACRO_NAME, _TYPE_OR_NAME),
    # INLINE Type name(, or INLINE Type::Type(
    rb"\n[ \t]*+(?:(?:static|inline|extern|template ?<[^\n>]*+>)\s++)*+((?:%s\s++){1,4})"
    rb"(?=(?:(?:const|unsigned|struct|static|inline) )*+%s[\s*&]++(?:%s\s++)?%s\s*+\("
    rb"|(\w++)(?:<[^(){};]{0,80}>)?::~?\2\()"
    % (_MACRO_NAME, _TYPE_OR_NAME, _MACRO_NAME, _TYPE_OR_NAME),
)
# The white space before a top-level macro that defines a function, such as `TEST(suite, name) {`.
_BEFORE_FUNCTION_MACRO = rb"(?<=[;}]\n)(\s*+)(?<=\n)(?=%s%s\s*+\{)" % (_MACRO_NAME, _ARGUMENTS)


class _Branch(NamedTuple):
    """The current branch of an `#if` that has not reached its `#endif`."""

    start: int  # The offset of the end of the directive that opens the branch.
    is_first: bool


def remove_directives(lexed: LexedText) -> bytes:
    """Return the code without preprocessor directives, comments and the content of strings.

    The first branch of an `#if` is always retained. A later branch is retained only if it consists
    of complete statements, because two alternative fragments would not parse in sequence.
    """
    text = _strip_token_contents(lexed)
    removed_ranges: list[_ByteRange] = []
    open_branches: list[_Branch] = []
    for directive in _DIRECTIVE.finditer(text):
        keyword = directive[1]
        if keyword.startswith(b"if"):
            open_branches.append(_Branch(directive.end(), is_first=True))
        elif open_branches and keyword in _BRANCH_ENDING_KEYWORDS:
            branch = open_branches.pop()
            if not branch.is_first:
                first_inner_index = bisect_left(removed_ranges, (branch.start, 0))
                inner_ranges = removed_ranges[first_inner_index:]
                branch_code = _remove_ranges(text, inner_ranges, branch.start, directive.start())
                if not _has_complete_statements(branch_code):
                    removed_ranges[first_inner_index:] = [(branch.start, directive.start())]
            if keyword != b"endif":
                open_branches.append(_Branch(directive.end(), is_first=False))
        removed_ranges.append(directive.span())
    return _remove_ranges(text, removed_ranges)


def remove_directives_and_macros(lexed: LexedText) -> bytes:
    """Return the result of `remove_directives` without the macros that would break parsing."""
    prefix = b";\n"  # This lets the patterns match on the first line.
    text = prefix + remove_directives(lexed)
    for pattern in _REMOVABLE_MACROS:
        text = _remove_ranges(text, [match.span(1) for match in re.finditer(pattern, text)])
    # With a return type, a macro that defines a function parses as a function definition.
    return re.sub(_BEFORE_FUNCTION_MACRO, rb"\1int ", text)[len(prefix) :]


def _strip_token_contents(lexed: LexedText) -> bytes:
    """Return the text without comments and with empty strings, which no pattern can match in."""
    replacements = [
        (b" " if is_comment else b' "" ') + b"\n" * token.count(LINE_FEED)
        for token, is_comment in zip(lexed.tokens, lexed.is_comment, strict=True)
    ]
    # The prefix of a raw, verbatim or interpolated string is removed together with its content.
    segments = [segment.removesuffix(b"R").rstrip(b"@$") for segment in lexed.code_segments]
    return interleave_tokens(segments, replacements)


def _has_complete_statements(code: bytes) -> bool:
    """Return whether `code` is empty, or has balanced brackets and only whole statements."""
    is_balanced = code.count(b"{") == code.count(b"}") and code.count(b"(") == code.count(b")")
    return (
        is_balanced
        and code.rstrip()[-1:] in b";}"
        and not code.lstrip().startswith((b";", b"{", b"="))
    )


def _remove_ranges(
    text: bytes, sorted_ranges: list[_ByteRange], start: int = 0, stop: int | None = None
) -> bytes:
    """Return `text[start:stop]` with each range replaced by a space and its line breaks."""
    parts: list[bytes] = []
    offset = start
    for range_start, range_end in sorted_ranges:
        line_breaks = b"\n" * text.count(LINE_FEED, range_start, range_end)
        parts += text[offset:range_start], b" ", line_breaks
        offset = range_end
    return b"".join([*parts, text[offset:stop]])


def _build_branch_lines_pattern(max_depth: int, closing_keywords: bytes) -> bytes:
    """Return the pattern of the lines before a directive that starts with `closing_keywords`.

    It skips the directives of other `#if` blocks that are nested up to `max_depth` levels.
    """
    nested_block = b""
    if max_depth:
        nested_lines = _build_branch_lines_pattern(max_depth - 1, b"endif")
        nested_block = rb"\n[ \t]*+#[ \t]*+if[^\n]*+%s(?:\n[^\n]*+)?|" % nested_lines
    ordinary_line = rb"\n(?![ \t]*+#[ \t]*+(?:%s))[^\n]*+" % closing_keywords
    return rb"(?:%s%s)*+" % (nested_block, ordinary_line)


# The code from `#if 0` to its `#else`, `#elif` or `#endif` is lexed as a comment.
_DISABLED_CODE = CommentSyntax(
    b"#",
    rb"[ \t]*+if[ \t]++(?:0|false|\(0\))[ \t]*+(?![^/\n])[^\n]*+"
    + _build_branch_lines_pattern(max_depth=4, closing_keywords=b"el|endif"),
)
_CPP_RAW_STRING = rb'"(?<=R")(?P<tag>\w{0,16})\(.*?(?:\)(?P=tag)"|\Z)'  # R"tag(text)tag"
_C_LEXER = tokens.create_c_style_lexer(
    _CPP_RAW_STRING,
    tokens.DOUBLE_QUOTED_STRING,
    tokens.CHARACTER_LITERAL,
    extra_comments=(_DISABLED_CODE,),
)

C = Language(
    "c",
    [".c", ".h"],
    lexer=_C_LEXER,
    grammar=Grammar("c", query_names=("c",), preprocess=remove_directives_and_macros),
    style=TRAILING_COMMA_STYLE,
)

CPP = Language(
    "c++",
    [
        *(".cc", ".cpp", ".cxx", ".c++", ".hh", ".hpp", ".hxx", ".h++"),
        *(".ipp", ".tpp", ".inl", ".cu", ".cuh"),
    ],
    lexer=_C_LEXER,
    grammar=Grammar("cpp", query_names=("cpp",), preprocess=remove_directives_and_macros),
    style=TRAILING_COMMA_STYLE,
)

_CSHARP_RAW_STRING = b'"""(?<!@""")' + tokens.build_pattern_until(b'"""')
_CSHARP_VERBATIM_STRING = rb'"(?:(?<=@")|(?<=@\$"))(?:[^"]++|"")*+"?'  # @"a ""quoted"" word"
CSHARP = Language(
    "c#",
    [".cs"],
    lexer=tokens.create_c_style_lexer(
        _CSHARP_RAW_STRING,
        _CSHARP_VERBATIM_STRING,
        tokens.DOUBLE_QUOTED_STRING,
        tokens.CHARACTER_LITERAL,
        extra_comments=(_DISABLED_CODE, CommentSyntax(b"#region"), CommentSyntax(b"#endregion")),
    ),
    grammar=Grammar("c_sharp", query_names=("csharp",), preprocess=remove_directives),
    style=TRAILING_COMMA_STYLE,
)
