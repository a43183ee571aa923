"""Web languages: JavaScript, TypeScript, Vue, Svelte and PHP.

Most of them can contain HTML. Their lexers treat that markup as a string, so that an apostrophe or
a `//` in the text of a page does not open a string or a comment.
"""

import re

from dormant.languages import token_patterns as tokens
from dormant.languages.base import Language
from dormant.languages.lexer import CommentSyntax, LexedText, Lexer, blank_text
from dormant.languages.style import INTERPOLATING_STYLE, JAVASCRIPT_STYLE
from dormant.languages.syntax import Grammar

# These two languages only normalize embedded markup. No file is detected as one of them.
_HTML = Language(
    "html",
    lexer=Lexer(
        strings=(
            tokens.build_string_pattern(b'"', not_after=rb"\w"),
            tokens.build_string_pattern(b"'", not_after=rb"\w"),
        ),
        comments=(tokens.HTML_COMMENT,),
    ),
    style=JAVASCRIPT_STYLE,
)
_CSS = Language(
    "css",
    lexer=Lexer(
        strings=(tokens.DOUBLE_QUOTED_STRING, tokens.SINGLE_QUOTED_STRING),
        comments=(tokens.BLOCK_COMMENT,),
    ),
    style=JAVASCRIPT_STYLE,
)


class MarkupLanguage(Language):
    """A language whose lexer returns embedded HTML as string tokens."""

    def normalize_string(self, token: bytes) -> bytes:
        """Normalize a markup token as HTML and CSS, and any other token as a string."""
        is_markup = token[0] in b"<>}?" and not token.startswith(b"<<<")  # `<<<` is PHP's heredoc.
        if not is_markup:
            return self.style.normalize_string(token)
        html, style_tag, css = token.partition(b"<style")
        code = _HTML.normalize_code(_HTML.lexer.tokenize(html))
        if style_tag:
            code += _CSS.normalize_code(_CSS.lexer.tokenize(style_tag + css))
        return code.replace(b"\n", b"\r")


def _build_template_literal_pattern(max_depth: int) -> bytes:
    """Return the pattern of `text ${code}`, with substitutions nested up to `max_depth` levels."""
    substitution = rb"\$\{%s\}?|" % _build_substitution_pattern(max_depth - 1) if max_depth else b""
    return rb"`(?:[^`\\$]++|\\.|%s\$)*+`?" % substitution


def _build_substitution_pattern(max_depth: int) -> bytes:
    """Return the pattern of the code inside `${}`, which can contain more literals and braces."""
    strings = rb""""(?:[^"\n`]*+")?+|'(?:[^'\n`]*+')?+"""
    template_literal = _build_template_literal_pattern(max_depth)
    braces = rb"|\{%s\}?" % _build_substitution_pattern(max_depth - 1) if max_depth else b""
    alternatives = (strings, tokens.REGEX_LITERAL, template_literal, braces)
    return rb"""(?:[^`{}"'/]++|%s|%s|/|%s%s)*+""" % alternatives


_JAVASCRIPT_STRINGS = (
    tokens.DOUBLE_QUOTED_STRING,
    tokens.build_string_pattern(b"'", not_after=rb"\w"),  # The apostrophe in `don't` is no quote.
    _build_template_literal_pattern(max_depth=3),
    tokens.REGEX_LITERAL,
)

_JSX_LINE_TEXT = rb"[^<>{}\n]*+"
_JSX_MARKUP = (
    # An opening tag and its text on any number of lines. The lookarounds exclude a self-closing
    # tag, and type arguments such as `Array<T>` or `<T>(a) => a`.
    rb"<(?<![\w)\]]<)(?:[A-Za-z][\w.]*+(?:[ \t](?:=>|[^<>\n])*+)?)?(?<!/)>(?!\()[^<>{}]*+",
    # After a closing tag, another `>` or a `}`, the markup may have ended. Text there counts only
    # if more markup follows on the same line.
    rb"</[\w.]*+>%s(?=[<{])" % _JSX_LINE_TEXT,
    rb">%s(?=</)" % _JSX_LINE_TEXT,
    rb"\}%s(?=</)" % _JSX_LINE_TEXT,
)
# `_JSX_MARKUP` misses some text. There, a URL or a glob such as `src/*` must not open a comment.
_JSX_COMMENTS = (
    CommentSyntax(b"{/*", rb"(?:[^*\n]|\*(?!/)){0,200}+\*/\}"),
    CommentSyntax(b"//", rb"(?<!http://)(?<!https://)[^\n]*+"),
    CommentSyntax(
        b"/*", rb"(?:(?<![\w*.]/\*)|(?=[^\n]{0,200}?\*/))" + tokens.build_pattern_until(b"*/")
    ),
)
_JSX_LEXER = Lexer(strings=(*_JAVASCRIPT_STRINGS, *_JSX_MARKUP), comments=_JSX_COMMENTS)
# The TSX grammar also parses JavaScript.
_TSX_GRAMMAR = Grammar("typescript", query_names=("typescript",), loader_name="language_tsx")

JAVASCRIPT = MarkupLanguage(
    "javascript",
    [".js", ".mjs", ".cjs", ".jsx"],
    lexer=_JSX_LEXER,
    grammar=_TSX_GRAMMAR,
    style=JAVASCRIPT_STYLE,
)

TSX = MarkupLanguage(
    "typescript", [".tsx"], lexer=_JSX_LEXER, grammar=_TSX_GRAMMAR, style=JAVASCRIPT_STYLE
)

TYPESCRIPT = Language(
    "typescript",
    [".ts", ".mts", ".cts"],
    lexer=tokens.create_c_style_lexer(*_JAVASCRIPT_STRINGS),
    grammar=Grammar("typescript", query_names=("typescript",), loader_name="language_typescript"),
    style=JAVASCRIPT_STYLE,
)

# The markup of a component extends from `</script`, or from another tag at the start of a line, to
# the next `<script`.
_COMPONENT_MARKUP = rb"<(?:/script|(?<![^\n]<)(?!script))[^<]*+(?:<(?!script\b)[^<]*+)*+"
_SCRIPT_TAG = rb"""<script\b(?:"[^"]*+"|[^>"])*+>?"""


def _extract_component_scripts(lexed: LexedText) -> bytes:
    """Return a component with spaces in place of everything but the code in its scripts."""
    return re.sub(_SCRIPT_TAG, lambda tag: blank_text(tag[0]), lexed.blank_tokens(b"<"))


def _create_component_language(name: str) -> Language:
    """Return a language of single-file components, whose extension is `name`."""
    return MarkupLanguage(
        name,
        [f".{name}"],
        lexer=tokens.create_c_style_lexer(*_JAVASCRIPT_STRINGS, _COMPONENT_MARKUP),
        grammar=Grammar(
            "typescript",
            query_names=("typescript",),
            loader_name="language_typescript",
            preprocess=_extract_component_scripts,
        ),
        style=JAVASCRIPT_STYLE,
        family="javascript",
    )


VUE = _create_component_language("vue")
SVELTE = _create_component_language("svelte")

_TEXT_BEFORE_PHP_TAG = rb"[^<]*+(?:<(?!\?)[^<]*+)*+"  # This extends to the next `<?`.
_PHP_LINE_COMMENT_BODY = rb"[^\n?]*+(?:\?(?!>)[^\n?]*+)*+"  # It ends with the line or at `?>`.
PHP = MarkupLanguage(
    "php",
    [".php"],
    lexer=Lexer(
        strings=(
            tokens.MULTILINE_DOUBLE_QUOTED_STRING,
            tokens.MULTILINE_SINGLE_QUOTED_STRING,
            tokens.build_heredoc_pattern(b"<<< ?"),
            rb"\?>" + _TEXT_BEFORE_PHP_TAG,  # the markup after a block of PHP
            rb"<(?<![^\n]<)[a-zA-Z!]" + _TEXT_BEFORE_PHP_TAG,  # markup that starts in column 0
        ),
        comments=(
            CommentSyntax(b"//", _PHP_LINE_COMMENT_BODY),
            tokens.BLOCK_COMMENT,
            CommentSyntax(b"#", rb"(?!\[)" + _PHP_LINE_COMMENT_BODY),  # `#[` starts an attribute.
        ),
    ),
    grammar=Grammar("php", query_names=("php",), loader_name="language_php"),
    style=INTERPOLATING_STYLE,
)
