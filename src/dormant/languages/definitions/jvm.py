"""The languages of the Java virtual machine: Clojure, Groovy, Java, Kotlin and Scala."""

from dormant.languages import token_patterns as tokens
from dormant.languages.base import Language
from dormant.languages.lexer import CommentSyntax, Lexer
from dormant.languages.style import INTERPOLATING_STYLE, TRAILING_COMMA_STYLE
from dormant.languages.syntax import Grammar

_CLOJURE_CHARACTER = rb"\\."  # As tokens, `\"` opens no string and `\;` opens no comment.
CLOJURE = Language(
    "clojure",
    [".clj", ".cljs", ".cljc"],
    lexer=Lexer(
        strings=(_CLOJURE_CHARACTER, tokens.MULTILINE_DOUBLE_QUOTED_STRING),
        comments=(CommentSyntax(b";"),),
    ),
)

GROOVY = Language(
    "groovy",
    [".groovy"],
    lexer=tokens.create_c_style_lexer(
        tokens.TRIPLE_DOUBLE_QUOTED_STRING,
        tokens.TRIPLE_SINGLE_QUOTED_STRING,
        tokens.DOUBLE_QUOTED_STRING,
        tokens.SINGLE_QUOTED_STRING,
    ),
    style=INTERPOLATING_STYLE,
)

JAVA = Language(
    "java",
    [".java"],
    lexer=tokens.create_c_style_lexer(
        tokens.TRIPLE_DOUBLE_QUOTED_STRING, tokens.DOUBLE_QUOTED_STRING, tokens.CHARACTER_LITERAL
    ),
    grammar=Grammar("java", query_names=("java",)),
    style=TRAILING_COMMA_STYLE,
)

# A raw string has no escapes, and any quotes directly after its third closing quote belong to it.
_RAW_STRING = b'"""' + tokens.build_pattern_until(b'"""') + b'"*+'
_KOTLIN_AND_SCALA_LEXER = tokens.create_c_style_lexer(
    _RAW_STRING, tokens.DOUBLE_QUOTED_STRING, tokens.CHARACTER_LITERAL, has_nested_comments=True
)

KOTLIN = Language(
    "kotlin",
    [".kt"],
    lexer=_KOTLIN_AND_SCALA_LEXER,
    grammar=Grammar("kotlin", query_names=("kotlin",)),
    style=TRAILING_COMMA_STYLE,
)

SCALA = Language(
    "scala",
    [".scala"],
    lexer=_KOTLIN_AND_SCALA_LEXER,
    grammar=Grammar("scala", query_names=("scala",)),
    style=TRAILING_COMMA_STYLE,
)
