"""Detect code lines that identify no particular logic: imports, punctuation and bare keywords."""

from functools import cached_property

from dormant.common.patterns import compile_lazily

# The most common imports: `import a`, `from a import b`, `#include`, `using A;` and `use a::b`.
IMPORT_LINE = compile_lazily(
    rb"\s*(?:import |from [\w.]+ import |#\s*include\b|using [\w.]+;|use [\w\\:]+)"
)
_OTHER_IMPORT_FORMS = (
    rb"[#@]import\b",  # Objective-C and CSS
    rb"extern crate |pub use ",  # Rust
    rb"(?:global )?using (?:static )?[\w.]+;",  # C#
    rb"package [\w.]+;?\s*$",  # Go and the JVM languages
    rb"""(?:require|include)(?:_relative|_once)?[ (]['"]""",  # require_once("a.php")
    rb"export (?:\*|\{[^}]*\}) from\b",  # export { a } from "a"
    # const a = require("a");
    rb"""(?:const|let|var|local) [^=]{1,200}= ?require ?\(?['"][^'"]*['"]\)?;?\s*$""",
)
_ANY_IMPORT_LINE = compile_lazily(
    IMPORT_LINE.pattern + rb"|\s*(?:%s)" % b"|".join(_OTHER_IMPORT_FORMS)
)
# An import whose first line ends in a bracket, such as `from a import (`, up to the closing one.
# The pattern starts with the preceding line break, because a literal is much faster to find than ^.
_MULTILINE_IMPORT = compile_lazily(
    rb"\n(?:import|from|use|pub use) [^\n(){}]*+[({][ \t\r]*+\n[^(){};=]*+[)}]"
)

_KEYWORDS = rb"""else try catch finally except ensure rescue begin do done then fi esac default
    end(?:if|for\w*|while|block|macro)? break continue pass return next throw raise yield public
    private protected static unsafe loop true false null nil none ok if block always"""
_STRUCTURAL_ELEMENTS = (
    rb"</\w+>",  # a closing tag
    rb"[^\w#/@\x80-\xff]",  # punctuation or white space
    rb"(?:%s|[01])\b" % b"|".join(_KEYWORDS.split()),  # a keyword, 0 or 1
    rb"@\w+",  # an annotation
    rb"#\s*e(?:lse|ndif)\b",  # a preprocessor directive without a condition
    rb"/(?![/*])",  # a slash that does not open a comment
)
_LINE_END_OR_COMMENT = rb"(?:$|#(?!\w)|//|/\*)"
_STRUCTURAL_LINE = compile_lazily(
    rb"(?i)(?:%s)*+%s" % (b"|".join(_STRUCTURAL_ELEMENTS), _LINE_END_OR_COMMENT)
)


class BoilerplateClassifier:
    """Classifies the lines of one text on demand. Line indexes start at 0."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self._lines = text.split(b"\n")

    def __len__(self) -> int:
        return len(self._lines)

    def is_import(self, line_index: int) -> bool:
        """Return whether the line is an import statement, or part of one."""
        if _ANY_IMPORT_LINE.match(self._lines[line_index]):
            return True
        return line_index in self._multiline_import_lines

    def is_trivial(self, line_index: int) -> bool:
        """Return whether the line is an import, or has only punctuation and keywords."""
        return bool(_STRUCTURAL_LINE.match(self._lines[line_index])) or self.is_import(line_index)

    @cached_property
    def _multiline_import_lines(self) -> set[int]:
        """The indexes of all lines of the import statements that span several lines."""
        line_indexes: set[int] = set()
        first_line = offset = 0
        # With the added line break, each match starts at the offset of its import in the text.
        for match in _MULTILINE_IMPORT.finditer(b"\n" + self._text):
            first_line += self._text.count(b"\n", offset, match.start())
            offset = match.start()
            line_indexes.update(range(first_line, first_line + match[0].count(b"\n")))
        return line_indexes
