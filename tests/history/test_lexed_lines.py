"""Incremental lexing gives the same result as lexing the whole file."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dormant.history.lexed_lines import LexedLines
from dormant.languages.registry import LANGUAGES, get_language

# These lines open and close each kind of string, comment and embedded block of a language.
SAMPLE_LINES = {
    "c": ["int f() {", "x = 1; // one", "/* a", "b */ y;", "*/", 's = "/*\\', '";', "", "}\r"],
    "shell": ["a='", 'b="', "#!/bin/sh", "cat <<END", "# kept", "END", "x=1 # gone", ""],
    "javascript": ["s = `a ${", "}`;", "`", "// `", "x =", "/a'/;", "  b", ""],
    "python": [
        'EXAMPLES = """',
        "def f():",
        "f(",
        ")",
        '    """',
        '    """One."""',
        "    x  # c",
        "# c",
        "  y",
        "",
    ],
    "ansible": ["- a: |", "  b: >-", "    # kept", "      c", "# gone", "  d: 'e'", "---", ""],
    "terraform": ["a = <<-E", "  # kept", "  E", "/*", "*/", 'b = "#"', ""],
    "ruby": ["=begin", "=end", "x = <<~END", "  END", "  a # b", "", 'y = "a', "%w(", ")"],
    "c++": ["#if 0", "#if A", "#else", "#endif", "x;", "// a", ""],
    "rust": ["#[cfg(test)]", "#[a]", "mod t {", "}", "x;", "/* a", "*/", "// b", ""],
    "jsx": ["x = <p>", "</p>;", "// a", "{b} /* </p>", "*/", ""],
    "vue": ["<template>", "<script>", "</script>", "<!--", "-->", "// a", "x", ""],
    "php": ["<?php", "?>", "<p>", "$a = '", "// b", ""],
    "jinja": ["{#", "#}", "# a", "  # b {", "x", ""],
    "sql": ["'", "-- a", "{#", "#}", "x", ""],
}


@pytest.mark.parametrize("language_name", SAMPLE_LINES)
@settings(max_examples=300)
@given(data=st.data())
def test_lexing_around_the_hunks_equals_lexing_the_whole_file(language_name, data):
    sample_lines = [line.encode() for line in SAMPLE_LINES[language_name]]
    line_lists = st.lists(st.sampled_from(sample_lines), max_size=6)
    edits = data.draw(st.lists(st.tuples(line_lists, line_lists, line_lists), max_size=3))
    old_lines, new_lines, hunks, all_added_lines = [], [], [], []
    for unchanged_lines, removed_lines, added_lines in edits:
        old_lines += unchanged_lines
        new_lines += unchanged_lines
        hunks.append((len(old_lines), len(removed_lines), len(new_lines), len(added_lines)))
        old_lines += removed_lines
        new_lines += added_lines
        all_added_lines += added_lines
    language = LANGUAGES.get(language_name) or get_language(f"a.{language_name}")
    final_lines = data.draw(line_lists)
    old_text = LexedLines.from_lines(language, old_lines + final_lines)
    new_text, _ = old_text.apply_hunks(hunks, all_added_lines)
    assert new_text == LexedLines.from_lines(language, new_lines + final_lines)
