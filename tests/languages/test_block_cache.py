"""`extract_file_code_lines`, which lexes a file in cached blocks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.languages.base import extract_file_code_lines
from dormant.languages.registry import LANGUAGES

FRAGMENTS_BY_LANGUAGE = {
    "c": [
        "int f() {\n",
        "  x = 1; // one\n",
        "}\n",
        "}\r\n",
        "/* a\n}\nb */\n",
        's = "}";\n',
        "\n",
    ],
    "rust": ["#[cfg(test)]\nmod t {\n", "    }\n", "}\n", "x;\n"],
    "c++": ["#if 0\n", "}\n", "#endif\n", "x;\n"],
    "vue": ["<template>\n", "<script>\n", "}\n", "// a\n", "</script>\n"],
    "shell": ["f() {\n", "}\n", "cat <<END\n}\n# code\nEND\n", "x=1 # comment\n"],
    "go": ["func f() {\n", "}\n", "s := `\n}\n// code\n`\n", "// comment\n", "\ufeff"],
    "python": ["def f():\n", "    x = 1  # one\n", '    """\n    def g():\n    """\n', "\n"],
    "ansible": ["- name: a\n", "  shell: |\n    # code\n", "# comment\n", "  - name: b\n", "\n"],
}


@pytest.mark.parametrize("name", FRAGMENTS_BY_LANGUAGE)
@given(data=st.data())
def test_lexing_by_blocks_equals_lexing_the_whole_file(name, data):
    text = "".join(
        data.draw(st.lists(st.sampled_from(FRAGMENTS_BY_LANGUAGE[name]), max_size=12))
    ).encode()
    language = LANGUAGES[name]
    assert extract_file_code_lines(language, text) == language.extract_code_lines(text)


def test_byte_order_mark_at_the_start_of_a_block_is_retained():
    text = "func f() {\n}\n\ufeffx := 1\n".encode()
    assert extract_file_code_lines(LANGUAGES["go"], text)[2] == "\ufeffx:=1".encode()
