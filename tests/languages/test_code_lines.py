"""Lexing: which parts of each language's lines count as code."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.languages.registry import LANGUAGES, TEXT, get_language

ALL_LANGUAGES = [*LANGUAGES.values(), TEXT]
SYNTAX_FRAGMENTS = [
    *(bytes([byte]) for byte in b"\"'`\\/*#()[]{}<>=:;,|-?\n\r\t a\x00\xff"),
    *(b'"""', b"/*", b"*/", b"//", b"<<EOF", b"\nEOF", b'R"(', b'r#"', b"=>", b": |\n ", b"- "),
    *(b"def ", b"function ", b"fn ", b"func ", b"name: ", b"\xef\xbb\xbf", b"#else", b"&a ", b"*a"),
    *(b"#if 0", b"#endif", b"#[test]", b"<p>", b"</script>", b"?>", b"{%", b"{#", b"---\n", b"%w("),
]
random_sources = st.lists(st.sampled_from(SYNTAX_FRAGMENTS), max_size=40).map(b"".join)


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("A.java", 'int a = 1; // why\n/* a\n b */ f( "x // y" );\n', 'inta=1;||f("x // y");'),
        ("A.java", "c = '\"'; // \"\n", "c='\"';"),
        ("A.java", 's = """\n  // kept\n  """;', 's="""|// kept|""";'),
        ("A.java", "\ufeffa ;\r\n\r\nb ;\r\n", "a;||b;"),
        ("A.java", "a\x0cb\x0bc\rd\n", "abcd"),
        ("A.java", "   * b;\n", "*b;"),
        ("A.java", 'glob("**/*.java");\n', 'glob("**/*.java");'),
        ("a.c", "*p = 1;\n#include <a.h> /* x */\n", "*p=1;|#include<a.h>"),
        ("a.cpp", 'n = 1\'000; s = R"x(")// )x"; // c', 'n=1\'000;s=R"x(")// )x";'),
        ("a.cs", 'p = @"c:\\"; // c', 'p=@"c:\\";'),
        ("a.go", "s := `\\` // c", "s:=`\\`"),
        ("a.rs", 'fn f<\'a>(s: &\'a str) { r#"//""#; } // c', 'fnf<\'a>(s:&\'astr){r#"//""#;}'),
        ("a.js", 'r = /[/*"]/; a = b / c; // d', 'r=/[/*"]/;a=b/c;'),
        ("a.js", "a = 1\nr = /b.*/\n", "a=1|r=/b.*/"),
        ("a.tf", "a {\nb = <<E\nls */\nE\n", "a{|b=<<E|ls */|E"),
        ("a.ts", "u = `http://${h}`; // c", "u=`http://${h}`;"),
        ("a.py", 'def f():\n    r"""Doc\n    more."""\n    g("#")  # c\n', 'deff():|||g("#")'),
        ("a.py", 'run(\n    """select\n    1"""\n)\n', 'run(|"""select|1"""|)'),
        ("a.rb", 'puts "#{a["#"]}" # c\n=begin\nx\n=end\n', 'puts"#{a["#"]}"|||'),
        ("a.php", "#[Pure]\n$a = 1; # c\n", "#[Pure]|$a=1;"),
        ("a.sh", "#!/bin/sh\necho $# ${#a} a#b # c\n", "#!/bin/sh|echo$#${#a}a#b"),
        ("a.sh", "cat <<EOF\n# kept\nEOF\n# c\n", "cat<<EOF|# kept|EOF|"),
        ("a.pp", "file { '/a#b': } # c\n", "file{'/a#b':}"),
        ("a.tf", 'a = "${join("#", b)}" # c\n// d\n', 'a="${join("#", b)}"|'),
        ("a.lua", "a = 1 -- c\n--[[ d\n]] b = 2\n", "a=1||b=2"),
        ("a.yml", "---\nurl: http://a/#b # c\n", "|url:http://a/#b"),
        ("a.yml", "name: don't # c\nb: 'a # b'\n", 'name:don\'t|b:"a#b"'),
        ("a.yml", "a: |\n  #!/bin/sh\n\n  x\n# c\n", "a:||#!/bin/sh||x|"),
        ("a.yml", 'a: "{{ b }}"', 'a:"{{b}}"'),
        ("a.php", '$a = "\n see http://b\n"; // c', '$a="|see http://b|";'),
        ("a.php", "// a ?> b // c <!-- d -->\n<?php e(); // f", "?>b//c|<?phpe();"),
        ("a.sh", "a='\n fg #000\n' # b", 'a="|fg #000|"'),
        ("a.sh", 'a="$(b "it\'s")"\n# c', 'a="$(b "it\'s")"|'),
        ("a.sh", "cat <<'end'\n# kept\nend\n# c", "cat<<'end'|# kept|end|"),
        ("a.rb", 'q = "a\n #b\n"\nw = %w[it\'s #c]\n# d', 'q="a|#b|"|w=%w[it\'s #c]|'),
        ("a.ps1", '$a = @"\n# "kept\n"@\n# b', '$a=@"|# "kept|"@|'),
        ("a.lua", "a = [==[\n-- ]] b\n]==] -- c", "a=[==[|-- ]] b|]==]"),
        ("a.kt", 'a = """\\"""\nb = """/*"""\nc', 'a="""\\"""|b="""/*"""|c'),
        ("a.kt", "/* a /* b */\nc */ d", "|d"),
        ("a.rs", "/* a /* b */\nc */ d", "|d"),
        ("a.swift", '/* /* */ */ a = #"\\"# // b', 'a=#"\\"#'),
        ("a.c", "/* a /* b */ c", "c"),
        ("a.c", "#if 0\n#if A\na\n#else\n#endif\nb\n#else\nc\n#endif", "||||||#else|c|#endif"),
        ("a.rs", 'a\n#[cfg(test)]\nmod t {\n  s = r#"\n}\n"#;\n}\nb', "a|||||||b"),
        ("a.rs", "#[cfg(test)]\nmod tests;\nb", "||b"),
        ("a.jsx", "a = <p>in src/* or\n // b</p>; // c\nd", "a=<p>insrc/*or|//b</p>;|d"),
        ("a.tsx", "<b>{a} // b</b>\nlet c: A<B> // d", "<b>{a}//b</b>|letc:A<B>"),
        (
            "a.vue",
            "<template>\n a/* <!-- b -->\n</template>\n<script>\nc // d\n</script>",
            "<template>|a/*|</template>|<script>|c|</script>",
        ),
        ("a.py", 'DOCUMENTATION = r"""\na: b\n"""\nQUERY = """c"""', '|||QUERY="""c"""'),
        ("a.ex", '@doc """\nA.\n"""\ndef a', "|||defa"),
        (
            "a.j2",
            "{# a\nb #}\n# c\n#!/bin/sh\n{{ d }} ${#e}\n# {% if f %}",
            "|||#!/bin/sh|{{d}}${#e}|#{%iff%}",
        ),
        ("a.go", "//go:embed a\n// b", "//go:embeda|"),
        ("a.html.erb", "#<%= a %><% # b %>\n<!-- c -->", "#<%=a%>|"),
        ("a.jsx", "<p>\n{/* a */}\n</p>", "<p>||</p>"),
        ("a.vue", "<style>\n/* a */\n</style>", "<style>||</style>"),
        ("a.cs", "#region A\nb", "|b"),
        ("a.erb", "<%# a %>\n<%= b %>", "|<%=b%>"),
        ("templates/a.yaml", "{{- /* a\n*/ -}}\nb: c", "{{-|-}}|b:c"),
        ("a.sql", "select '--\n' -- a\n{# b #}\n/* c */ d", "select'--|'||d"),
        ("Dockerfile", "# syntax=a\n# b\nRUN c#d", "#syntax=a||RUNc#d"),
    ],
)
def test_code_lines_omit_comments_and_white_space(path, text, expected):
    """`expected` has a bar between each two code lines."""
    assert b"|".join(get_language(path).extract_code_lines(text.encode())).decode() == expected


@given(random_sources)
def test_code_line_count_matches_source_for_lf_and_crlf(text):
    line_count = text.count(b"\n") + (text[-1:] not in b"\n")
    for language in ALL_LANGUAGES:
        code_lines = language.extract_code_lines(text)
        assert len(code_lines) == line_count
        assert language.extract_code_lines(text.replace(b"\n", b"\r\n")) == code_lines


@given(random_sources)
def test_units_and_captions_lie_within_file(text):
    for language in ALL_LANGUAGES:
        line_count = len(language.extract_code_lines(text))
        assert all(1 <= unit.start <= unit.end <= line_count for unit in language.find_units(text))
        assert language.find_caption_lines(text, [0, 2, 99]) <= {0, 2}


@pytest.mark.parametrize(
    "opener",
    [b'\\"', b"/*", b'"""a', b"<<AB ", b"(/[", b": |\n", b"'${", b"<a ", b"%w(", b"#if 0 "],
)
def test_unterminated_tokens_are_lexed_in_linear_time(opener):
    text = opener * 30_000  # A quadratic lexer would take minutes.
    for language in ALL_LANGUAGES:
        assert len(language.extract_code_lines(text)) in (1, 30_000)


def test_notebook_code_cells_retain_json_line_numbers():
    cells = [
        {"cell_type": "markdown", "source": ["prose"]},
        {"source": ["def f():  # a\n", '    return "b"'], "cell_type": "code"},
        {"cell_type": "code", "outputs": [{"source": ["out"]}], "source": "c = 1  # d\ne = 2"},
    ]
    text = json.dumps({"cells": cells, "metadata": {"source": "f"}}, indent=1).encode()
    notebook, json_lines = get_language("a.ipynb"), text.split(b"\n")
    code_by_prefix = {
        json_lines[index].strip()[:6]: code_line
        for index, code_line in enumerate(notebook.extract_code_lines(text))
        if code_line
    }
    assert code_by_prefix == {b'"def f': b"deff():", b'"    r': b'return"b"', b'"sourc': b"c=1;e=2"}
    assert notebook.find_units(text) == [("f", "function", 11, 12)]
