"""A commit that changes only formatting is neither a fix nor an origin."""

import pytest

import dormant
from tests.labels.helpers import get_defective_releases

PYTHON_LOOP = "def total(xs):\n    n = 0\n    for x in xs:\n        n += x\n    return n\n"
ANSIBLE_TASKS = "- apt:\n    name: a\n  when: b\n- shell: |\n    if x; then\n      y\n    fi\n"
PYTHON_STRING = 'STYLE = """\nbody {\n  color: #000;\n  margin: 0;\n}\n"""\n'
JAVA_CLASS = "class A {\n  /**\n   * Doc.\n   */\n  void f() {\n    one();\n    two();\n  }\n}\n"
HELM_TEMPLATE = "type: a\n{{- /* Note. */ -}}\nport: b\n"
JINJA_TEMPLATE = "listen a\n{#- Note. -#}\nroot b\n"

# Each case is (path, old text, new text).
FORMATTING_CHANGES = [
    ("templates/a.yaml", HELM_TEMPLATE, HELM_TEMPLATE.replace("Note.", "A longer\nnote.")),
    ("a.conf.j2", JINJA_TEMPLATE, JINJA_TEMPLATE.replace("Note.", "Another note.")),
    ("a.py", "x = get(a, 'id')\n", 'x = get(a, "id")\n'),
    ("a.py", "x = f'it\\'s {a}'\n", 'x = f"it\'s {a}"\n'),
    ("a.py", "x = '''a\nb'''\n", 'x = """a\nb"""\n'),
    ("a.py", "x = get(a, 'id')\n", 'x = get(\n    a,\n    "id",\n)\n'),
    ("a.py", "x = [\n    a,\n    b\n]\n", "x = [\n    a,\n    b,\n]\n"),
    ("a.py", "x = (a,)\n", "x = (\n    a,\n)\n"),
    ("a.py", PYTHON_LOOP, PYTHON_LOOP.replace("    ", "  ")),
    ("a.py", "if a:\n    f(b,\n      c,\n        d)\n", "if a:\n    f(b,\n      c,\n      d)\n"),
    ("a.js", "let a = f('x')\nlet b = {c: 1}\n", 'let a = f("x");\nlet b = {\n  c: 1,\n};\n'),
    ("a.py", "total = f(a) + g(')')\n", 'total = (\n    f(a)\n    + g(")")\n)\n'),
    ("a.py", "from x import a, b\n", "from x import (\n    a,\n    b,\n)\n"),
    ("a.py", "if (a):\n    return (b)\n", "if a:\n    return b\n"),
    ("a.py", "x = a + \\\n    b\n", "x = a + b\n"),
    ("a.py", "x = u'a', 0Xff\n", 'x = "a", 0xFF\n'),
    ("a.py", "assert a == b, 'no'\n", 'assert (\n    a == b\n), "no"\n'),
    ("a.js", "f(x => x, {'a': 1})\n", "f((x) => x, { a: 1 });\n"),
    ("a.jsx", "return <A b={c} />\n", "return (\n  <A b={c} />\n);\n"),
    ("a.ts", "type A = B | C\n", "type A =\n  | B\n  | C;\n"),
    ("a.sh", "run a b\n", "run a \\\n  b\n"),
    ("a.rb", "puts 'a'\n", 'puts "a"\n'),
    ("a.go", "x := f(a, b)\n", "x := f(\n\ta,\n\tb,\n)\n"),
    ("A.java", JAVA_CLASS, JAVA_CLASS.replace("Doc.", "Doc; it's f();")),
    ("tasks/main.yml", "- apt:\n    name: 'a'\n", '- apt:\n    name: "a"\n'),
    ("tasks/main.yml", ANSIBLE_TASKS, ANSIBLE_TASKS.replace("    ", "      ")),
]
# These resemble formatting changes, but change the meaning of the code.
CODE_CHANGES = [
    ("templates/a.yaml", HELM_TEMPLATE, HELM_TEMPLATE.replace(" -}}", "}}")),
    ("templates/a.yaml", HELM_TEMPLATE, HELM_TEMPLATE.replace("{{- ", "{{")),
    ("templates/a.yaml", "type: a\nport: b\n", HELM_TEMPLATE),
    ("a.tpl", HELM_TEMPLATE, HELM_TEMPLATE.replace(" -}}", "}}")),
    ("a.conf.j2", JINJA_TEMPLATE, JINJA_TEMPLATE.replace("-#}", "#}")),
    ("a.conf.j2", JINJA_TEMPLATE, JINJA_TEMPLATE.replace("{#-", "{#+")),
    ("a.conf.erb", "a\n<%# Note. %>\nb\n", "a\n<%# Note. -%>\nb\n"),
    ("a.py", PYTHON_LOOP, PYTHON_LOOP.replace("    return", "        return")),
    ("a.py", PYTHON_STRING, PYTHON_STRING.replace("#000", "#fff")),
    ("a.py", PYTHON_STRING, PYTHON_STRING.replace("  margin", "    margin")),
    ("a.py", PYTHON_STRING, PYTHON_STRING.replace("margin: 0", "margin:0")),
    ("a.py", 'x = [\n    "a",\n    "b"\n]\n', 'x = [\n    "a"\n    "b"\n]\n'),
    ("a.py", "x = (a,)\n", "x = (a)\n"),
    ("a.py", "x = (\n    a,\n)\n", "x = (\n    a\n)\n"),
    ("a.py", "x = \"a = 'b'\"\n", "x = 'a = \"b\"'\n"),
    ("a.js", "s = `\nhttp://a\n`\n", "s = `\nhttp://b\n`\n"),
    ("a.py", "x = (a + b) * c\n", "x = a + b * c\n"),
    ("a.py", "x = (a + b) * (c + d)\n", "x = a + b * c + d\n"),
    ("a.py", "x = f(a)\n", "x = f, a\n"),
    ("a.py", "x = Value\n", "x = value\n"),
    ("a.py", "x = -a\n", "x = a\n"),
    ("a.js", "return a + 1;\n", "return\n  a + 1;\n"),
    ("a.js", "f = () => ({ a });\n", "f = () => { a };\n"),
    ("a.js", "if (a)\n  b()\n", "if (a);\n  b()\n"),
    ("a.rb", 'puts "#{a}"\n', "puts '#{a}'\n"),
    ("a.sh", 'echo "$a"\n', "echo '$a'\n"),
    ("a.sh", "cat <<END\n# one\nEND\n", "cat <<END\n# two\nEND\n"),
    ("a.c", 'f("a");\n', "f('a');\n"),
    ("a.c", "int a = b\n  * c\n  + d;\n", "int a = b\n  * e\n  + d;\n"),
    ("tasks/main.yml", ANSIBLE_TASKS, ANSIBLE_TASKS.replace("  when", "    when")),
    ("tasks/main.yml", ANSIBLE_TASKS, ANSIBLE_TASKS.replace("      y", "      # y")),
    ("tasks/main.yml", "- file:\n    mode: '0644'\n", "- file:\n    mode: 0644\n"),
    ("tasks/main.yml", "- replace:\n    regexp: '\\n'\n", '- replace:\n    regexp: "\\n"\n'),
]


def get_head_origins(repo):
    return dormant.szz(repo, "HEAD", variant="basic")[0].origins


@pytest.mark.parametrize(("path", "old_text", "new_text"), FORMATTING_CHANGES)
def test_formatting_change_is_neither_fix_nor_origin(repo, path, old_text, new_text):
    first_commit = repo.commit("Start", {path: old_text})
    repo.commit("Fix the crash", {path: new_text})
    assert dormant.fixes(repo) == []
    repo.commit("Fix the crash", {path: "- other: 1\n"})
    assert get_head_origins(repo) == [first_commit]


@pytest.mark.parametrize(("path", "correct_text", "faulty_text"), CODE_CHANGES)
def test_code_change_resembling_formatting_can_be_fix_and_origin(
    repo, path, correct_text, faulty_text
):
    repo.commit("Start", {path: correct_text})
    repo.tag("v1")
    origin = repo.commit("Tidy", {path: faulty_text})
    repo.tag("v2")
    repo.commit("Fix the crash", {path: correct_text})
    assert get_head_origins(repo) == [origin]
    assert get_defective_releases(repo) == {path: "v2"}


def test_new_block_is_blamed_for_nesting_of_line_but_not_for_its_content(repo):
    first_commit = repo.commit("Start", {"a.py": "def f():\n    a(1)\n    b(2)\n"})
    wrapping_commit = repo.commit(
        "Guard", {"a.py": "def f():\n    if c:\n        a(1)\n        b(2)\n"}
    )
    repo.edit("Rename", "a.py", "if c", "if d")
    repo.edit("Fix the argument", "a.py", "a(1)", "a(3)")
    assert get_head_origins(repo) == [first_commit]
    repo.edit("Fix the skipped call", "a.py", "        b", "    b")
    assert get_head_origins(repo) == [wrapping_commit]


def test_commenting_code_out_or_in_is_code_change(repo):
    repo.commit("Start", {"A.java": JAVA_CLASS})
    repo.commit(
        "Fix the crash", {"A.java": JAVA_CLASS.replace("    one();\n", "/*\n    one();\n*/\n")}
    )
    assert len(dormant.fixes(repo)) == 1
    uncommenting_commit = repo.commit("Try again", {"A.java": JAVA_CLASS})
    repo.edit("Fix the crash", "A.java", "one", "three")
    assert get_head_origins(repo) == [uncommenting_commit]
