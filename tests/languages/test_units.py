"""The units and captions of each language."""

import pytest

from dormant.languages import syntax
from dormant.languages.registry import extract_units, get_language

PLAYBOOK = b"""\
- name: Web
  hosts: web
  tasks:
    - name: Install
        the server
      package:
        name: nginx

    # a comment
    - block:
        - shell: |
            true

        - {name: Inline, ping: }
- hosts: db
  roles: [db]
"""


def list_unit_ranges(path, text):
    return [(unit.name, unit.start, unit.end) for unit in extract_units(path, text.encode())]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (
            "A.java",
            'class A {\n @B({1}) A() throws E {\n  if (a) { s = "}"; }\n }\n abstract void g();\n'
            " <T> List<T> f(int a,\n  int b)\n {\n  new R() {\n   void run() {}\n  };\n }\n}",
            [("A.A", 2, 4), ("A.f", 6, 12), ("A.f.run", 10, 10)],
        ),
        (
            "a.c",
            "int *f(void)\n{\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n }\n each(x) {\n }\n}\n"
            "void __attribute__((cold)) g() {}",
            [("f", 1, 11), ("g", 12, 12)],
        ),
        (
            "a.cpp",
            "A::A() : a(1), b{2} {}\nbool operator==(A a) const {\n}",
            [("A.A", 1, 1), ("operator==", 2, 3)],
        ),
        ("a.cs", "class A(int a) {\n T F<T>() where T : new() {\n }\n}", [("A.F", 2, 3)]),
        (
            "a.ts",
            "function f({a}: B): {c: D} {\n}\nconst g = async (a) => {\n}\n"
            "class A {\n m(): void {\n  x(function () {})\n }\n}",
            [("f", 1, 2), ("g", 3, 4), ("A.m", 6, 8), ("(anonymous) in A.m", 7, 7)],
        ),
        ("a.go", "func (s *S) F(a interface{}) (int, error) {\n}", [("S.F", 1, 2)]),
        ("a.rs", "fn g();\nfn f<'a>(a: &'a A) -> [u8; 2] {\n}", [("f", 2, 3)]),
        ("a.php", "<?php\nfunction &f($a): ?int\n{\n}", [("f", 2, 4)]),
        (
            "a.py",
            'class A:\n  def f(\n    a,\n  ):\n    s = """\nx\n"""\n\n  async def g(): pass\n',
            [("A.f", 2, 7), ("A.g", 9, 9)],
        ),
        ("a.rb", "def a?\n  1\nrescue\n  2\nend\ndef b; end\n", [("a?", 1, 5), ("b", 6, 6)]),
        ("a.sh", 'f() {\necho "}" ${a}\n}\nfunction g {\n:\n}', [("f", 1, 3), ("g", 4, 6)]),
        ("a.pp", "class a (\n) {\n  file { '/a':\n  }\n}", [("a", 1, 5), ("file[/a]", 3, 4)]),
        ("a.kt", "fun a() = 1\nfun b(): Int {\n}", [("a", 1, 1), ("b", 2, 3)]),
        ("a.scala", "def f(a: A): B = {\n}", [("f", 1, 2)]),
        ("a.swift", "func f(a: A) -> B {\n}", [("f", 1, 2)]),
        ("a.pl", "sub f {\n}", [("f", 1, 2)]),
        ("a.ps1", "Function Get-A {\n}", [("Get-A", 1, 2)]),
        ("a.lua", "local function f()\n  a()\nend", [("f", 1, 3)]),
        ("a.ex", "defmodule A do\n  def f do\n    1\n  end\nend", [("A.f", 2, 4)]),
        ("a.clj", "(defn f [a]\n  a)\n\n(def b 1)", [("defn f", 1, 4)]),
        (
            "a.tf",
            'resource "aws_vpc" "a" {\n  ingress {\n  }\n}\nlocals {\n}',
            [("aws_vpc.a", 1, 4), ("locals", 5, 6)],
        ),
        ("vars/a.yml", "a: 1\n\nb:\n  - [c,\n    ]\n# d\n", [("a", 1, 1), ("b", 3, 5)]),
        ("tasks/a.yml", "- a: [", []),
        (
            "k.yml",
            "apiVersion: v1\nkind: A\nmetadata:\n  labels:\n    name: no\n  name: a\n"
            "---\nkind: B\nmetadata: {name: b, x: y}\n",
            [("A/a", 1, 6), ("B/b", 8, 9)],
        ),
        (
            "a.sql",
            "CREATE INDEX CONCURRENTLY i ON t(a);\nCREATE DEFINER=`a`@`b` PROCEDURE p()\n"
            "with b (x) as materialized (select 1) select 2;",
            [("i", 1, 1), ("p", 2, 3), ("b", 3, 3)],
        ),
        (
            "a.js",
            "const f = (a) => (b) => {\n};\nconst B = memo(ref(() => 1));",
            [("f", 1, 2), ("B", 3, 3)],
        ),
        ("a.rs", "#[cfg(all(test, unix))]\nmod t {\n  fn helper() {}\n}", []),
        ("a.kt", "fun String.slug() = 1\n", [("String.slug", 1, 1)]),
        ("a.cs", "class A {\n ~A() {}\n}", [("A.~A", 2, 2)]),
        ("a.swift", "class A {\n var n = 0 {\n  didSet { f() }\n }\n}", [("A.n.didSet", 3, 3)]),
        ("recipes/a.rb", "require 'a'\npackage 'git'\n", [("package[git]", 2, 2)]),
        ("a.j2", "{% block a %}{% raw %}{% endblock %}\n{% endraw %}{% endblock %}", [("a", 1, 2)]),
        (
            "form.ts",
            "export type Reset<T> = (\n  values?: T,\n) => {\n  dirty: boolean;\n};\n"
            "export const set = <\n  T extends A,\n>(\n  a: T = {},\n): void => {\n};\n"
            "const isEmpty = (a) =>\n  a === '';\ninterface I { f(): void }",
            [("set", 6, 11), ("isEmpty", 12, 13)],
        ),
        (
            "a.jsx",
            "const api = { get() {}, put: () => 1 };\nconst B = memo(() => <p>a/*</p>);\n"
            "A.prototype.c = function () {};\nexport default () => {};\nd.map((x) => x);",
            [("api.get", 1, 1), ("api.put", 1, 1), ("B", 2, 2), ("A.c", 3, 3), ("default", 4, 4)],
        ),
        (
            "m.c",
            "int a(int n)\n{\n#if 0\n  if (n) {\n#endif\n}\n#if 0\nint dead() {}\n#else\n"
            "EFI_STATUS\nEFIAPI\nB (IN UINTN *X)\n{\n}\n#endif\nint (*c(void))(int) {}",
            [("a", 1, 6), ("B", 10, 14), ("c", 16, 16)],
        ),
        (
            "a.h",
            "class EXPORT A {\n  Q_OBJECT\n public:\n  ~A() {}\n  int f() LOCKED(mu) {}\n"
            "  void operator()(int) {}\n  A() = default;\n};\ntemplate <class T> T B<T>::g() {}",
            [("A.~A", 4, 4), ("A.f", 5, 5), ("A.operator()", 6, 6), ("B.g", 9, 9)],
        ),
        (
            "a.h",
            "struct A {\n  int f() const { return 1; }\n  ~A() {}\n};",
            [("A.f", 2, 2), ("A.~A", 3, 3)],
        ),
        ("a.c", "static void printflike(1, 2)\nf(char *s, ...)\n{\n}\n", [("f", 1, 4)]),
        (
            "a.cs",
            "class A {\n int P => 1;\n int Q { get { return 1; } set; }\n int F() => 2;\n}",
            [("A.P", 2, 2), ("A.Q.get", 3, 3), ("A.F", 4, 4)],
        ),
        (
            "a.kt",
            "class A {\n  fun label(p: Int): String =\n    when (p) {\n      else -> 1\n    }\n}\n",
            [("A.label", 2, 5)],
        ),
        (
            "a.rs",
            "impl<T> Show for A<T> {\n  fn f() {}\n  #[cfg(test)]\n  fn helper() {}\n}\n"
            "#[cfg(test)]\nmod tests {\n  #[test]\n  fn t() {}\n}\nfn g() {}",
            [("A.f", 2, 2), ("g", 11, 11)],
        ),
        (
            "a.py",
            "def f():\n  a\n  # b\n\ndef broken(:\n  c\ndef g():\n  d\n",
            [("f", 1, 2), ("broken", 5, 6), ("g", 7, 8)],
        ),
        (
            "A.vue",
            '<template>\n  <p>function x() {}</p>\n</template>\n<script setup lang="ts">\n'
            "function f(a: A) {\n}\n</script>\n<style>\na {}\n</style>",
            [("f", 5, 6)],
        ),
        (
            "recipes/a.rb",
            "package 'nginx' do\n  action :install\nend\n",
            [("package[nginx]", 1, 3)],
        ),
        (
            "a.bicep",
            "param a string\nresource r 'x@1' = {\n  n: a\n}\n",
            [("a", 1, 1), ("r", 2, 4)],
        ),
        (
            "a.conf.j2",
            "listen 80;\n{# {% macro no() %} #}\n{% block root -%}\n/;\n{% endblock %}\n",
            [("listen", 1, 1), ("root", 3, 5)],
        ),
        (
            "templates/_helpers.tpl",
            '{{- define "a.name" -}}\n{{ if .A }}b{{ end }}\n{{- end }}\n',
            [("a.name", 1, 3)],
        ),
        (
            "templates/a.yaml",
            "{{- if .Values.a }}\nkind: Role\n{{- end }}\n---\nkind: Pod\nmetadata:\n  name: b\n",
            [("Role", 1, 3), ("Pod/b", 5, 7)],
        ),
        ("compose.yaml", "services:\n  web:\n    image: a\n", [("web", 2, 3)]),
        (
            "stack.yml",
            "Resources:\n  Bucket:\n    Type: AWS::S3::Bucket\n    Name: !Ref A\n",
            [("Bucket", 2, 4)],
        ),
        (
            "Dockerfile",
            "FROM a\n# b\nRUN make \\\nrun\n\nCMD c\n",
            [("FROM a", 1, 1), ("RUN make", 3, 4), ("CMD c", 6, 6)],
        ),
        (
            "a.sql",
            "{% macro m(a) %}\n1\n{% endmacro %}\ncreate or replace view v as\n"
            "with c as (\n  select ')'\n)\nselect * from c;\n",
            [("m", 1, 3), ("v", 4, 8), ("c", 5, 7)],
        ),
    ],
)
def test_units_have_expected_names_and_lines(path, text, expected):
    assert list_unit_ranges(path, text) == expected
    assert list_unit_ranges(path, "\ufeff" + text.replace("\n", "\r\n")) == expected


def test_playbook_units_are_tasks_and_plays_without_tasks():
    assert get_language("site.yml").find_units(PLAYBOOK) == [
        ("Install the server", "task", 4, 7),
        ("shell", "task", 11, 12),
        ("Inline", "task", 14, 14),
        ("db", "play", 15, 16),
    ]


def test_task_name_is_caption_and_package_name_is_not():
    find_caption_lines = get_language("site.yml").find_caption_lines
    assert find_caption_lines(PLAYBOOK, range(16)) == {0, 3, 4}
    assert find_caption_lines(PLAYBOOK, [4]) == {4}
    assert find_caption_lines(b"users:\n  - name: root\n", [1]) == set()


def test_terraform_description_is_caption():
    text = b'variable "a" {\n description = "b"\n type = c\n description = <<E\n d\n E\n}\n'
    assert get_language("a.tf").find_caption_lines(text, range(7)) == {1, 3, 4, 5}


@pytest.mark.parametrize(
    "template",
    [
        r"`${all.map((x) => `\`${x}\``).join(', ')}`",
        "`${f({a: `//{`})} // {`",
        "`${'{'} $ {`",
        "`<a b='${x.replace(/'/g, y / 2)}'>`",
    ],
)
def test_nested_template_literal_does_not_extend_function(template):
    text = f"function f() {{\n  return {template};\n}}\nfunction g() {{\n}}\n".encode()
    units = get_language("a.ts").find_units(text)
    assert [(unit.name, unit.start, unit.end) for unit in units] == [("f", 1, 3), ("g", 4, 5)]


def test_language_without_grammar_is_divided_into_line_groups():
    text = "a\n\nb\nc\nd\ne\n\n// f\n" + "g\n" * 70
    line_ranges = [(start, end) for _, start, end in list_unit_ranges("a.dart", text)]
    assert line_ranges == [(1, 6), (9, 32), (33, 56), (57, 78)]


def test_parse_timeout_falls_back_to_line_groups(monkeypatch):
    monkeypatch.setattr(syntax, "TIMEOUT_SECONDS", 1e-6)
    monkeypatch.setattr(syntax, "TIMEOUT_SECONDS_PER_MB", 0)
    assert {unit.kind for unit in extract_units("a.py", b"def f(): pass\n" * 50_000)} == {"lines"}
