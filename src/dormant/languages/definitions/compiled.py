"""The compiled languages outside the C family and the JVM: Dart, Go, Rust and Swift."""

from dormant.languages import token_patterns as tokens
from dormant.languages.base import Language
from dormant.languages.lexer import CommentSyntax, Lexer
from dormant.languages.style import INTERPOLATING_STYLE, TRAILING_COMMA_STYLE
from dormant.languages.syntax import Grammar

DART = Language(
    "dart",
    [".dart"],
    lexer=tokens.create_c_style_lexer(
        tokens.TRIPLE_DOUBLE_QUOTED_STRING,
        tokens.TRIPLE_SINGLE_QUOTED_STRING,
        tokens.DOUBLE_QUOTED_STRING,
        tokens.SINGLE_QUOTED_STRING,
        has_nested_comments=True,
    ),
    style=INTERPOLATING_STYLE,
)

_GO_RAW_STRING = rb"`[^`]*+`?"
# A directive such as `//go:build` is code.
_GO_LINE_COMMENT = CommentSyntax(b"//", rb"(?!go:[a-z])[^\n]*+")
GO = Language(
    "go",
    [".go"],
    lexer=Lexer(
        strings=(tokens.DOUBLE_QUOTED_STRING, tokens.CHARACTER_LITERAL, _GO_RAW_STRING),
        comments=(_GO_LINE_COMMENT, tokens.BLOCK_COMMENT),
    ),
    grammar=Grammar("go", query_names=("go",)),
    style=TRAILING_COMMA_STYLE,
)


def _build_rust_literal_patterns(group_name: bytes) -> tuple[bytes, ...]:
    """Return the patterns of Rust's literals. `group_name` must be unique within one lexer."""
    return (
        rb'#(?<=r#)(?P<%s>#{0,8})".*?(?:"#(?P=%s)|\Z)' % (group_name, group_name),  # r##"text"##
        rb'"(?<=\Wr")[^"]*+"?',  # r"text"
        tokens.MULTILINE_DOUBLE_QUOTED_STRING,
        tokens.CHARACTER_LITERAL,
    )


# Rust keeps tests in the source file, so a top-level test item is lexed as a comment.
_RUST_TEST_ITEM = CommentSyntax(
    b"#[",
    # The item starts in column 0 with #[cfg(test)], #[cfg(all(test, ...))] or #[test].
    rb"(?<![^\n]#\[)(?:cfg\((?:test\)|all\(test,[^\]\n]*+)|(?:tokio::)?test)\]"
    # Other attributes and comments can follow.
    rb"(?:\s++|#\[[^\n]*+|//[^\n]*+)*+"
    # The item is one line that ends in `;` or `}`,
    rb"(?:[^\n]*+(?<=[;}])"
    # or it extends to the first `}` in column 0 that is outside all literals.
    rb"""|(?:[^"'/#\n]++|%s|//[^\n]*+|\n(?!\})|[^\n])*+(?:\n\};?)?)"""
    % b"|".join(_build_rust_literal_patterns(b"test_hashes")),
)
RUST = Language(
    "rust",
    [".rs"],
    lexer=tokens.create_c_style_lexer(
        *_build_rust_literal_patterns(b"hashes"),
        has_nested_comments=True,
        extra_comments=(_RUST_TEST_ITEM,),
    ),
    grammar=Grammar("rust", query_names=("rust",)),
    style=TRAILING_COMMA_STYLE,
)

# This matches #"text"#, and its multi-line form with three quotes.
_SWIFT_RAW_STRING = rb'#"(?:""%s|(?:[^"\n]|"(?!#))*+"?)' % tokens.build_pattern_until(b'"""#')
SWIFT = Language(
    "swift",
    [".swift"],
    lexer=tokens.create_c_style_lexer(
        _SWIFT_RAW_STRING,
        tokens.TRIPLE_DOUBLE_QUOTED_STRING,
        tokens.DOUBLE_QUOTED_STRING,
        has_nested_comments=True,
    ),
    grammar=Grammar("swift", query_names=("swift",)),
    style=TRAILING_COMMA_STYLE,
)
