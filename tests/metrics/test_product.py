"""The product metrics of source code, Terraform and plain text."""

import pytest

from dormant.metrics.catalogue import list_metric_ids
from dormant.metrics.product import measure_file

JAVA_SOURCE = """\
/** Sums.

 * TODO: more */
class A {
  int f(List<? extends B> all) { // if
    for (B b : all) {
      if (b.x && b.y) { return b.z ? 1 : 2; }
    }
    return "if (a || b) {".length();
  }

  void g() {}
}
"""
TERRAFORM_SOURCE = """\
variable "a" {}
data "b" "c" {}
module "d" {}
resource "e" "f" {
  count = var.a ? 1 : 0
  name  = "${var.a}-$${literal}"
  tags  = { for k in keys(var.a) : k => k }
  dynamic "rule" {
    content {}
  }
}
output "g" { value = e.f[*].id }
"""


def test_java_file_has_expected_source_metrics():
    values = measure_file("A.java", JAVA_SOURCE.encode(), ["source"])
    del values["text_entropy"]
    assert values == {
        "lines_code": 9,
        "lines_blank": 2,
        "lines_comment": 3,
        "num_suspicious_comments": 1,
        "num_tokens": 59,
        "num_functions": 2,
        "cyclomatic_complexity": 6,
        "max_complexity": 5,
        "avg_complexity": 3,
        "max_nesting": 2,
        "num_units": 2,
        "max_unit_size": 6,
        "avg_unit_size": 3.5,
    }


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f(a):\n  for b in a:\n    if b and a:\n      c = [\n        b]\n"),
        ("a.rb", "def f(a)\n  while a\n    if b && a\n      c\n    end\n  end\nend\n"),
        ("a.sh", "f() {\nfor b in a; do if [ b ] && c; then\n:\nfi; done\n}\n"),
        ("a.go", "func f() {\n for a { if b || c {} }\n}\n"),
        ("a.rs", "fn f() { for a in b { if c || d { e(|| 1) } } }"),
        ("a.cpp", "void f(A&& a) { while (a) { if (b && c) {} } }"),
        ("a.ts", "function f(a?: A) { while (a?.b) { if (b ?? c) { d.catch(e) } } }"),
        ("a.cs", "void F(int? a) { foreach (var b in a) { if (b || c) {} } }"),
        ("a.php", "<?php function f(?A $if) { foreach ($a as $b) { if ($b or $c) {} } }"),
    ],
)
def test_condition_in_loop_has_same_complexity_in_every_language(path, text):
    values = measure_file(path, text.encode(), ["source"])
    metric_ids = ("num_functions", "cyclomatic_complexity", "max_complexity", "max_nesting")
    assert [values[metric_id] for metric_id in metric_ids] == [1, 4, 4, 2]


def test_nested_function_decisions_do_not_count_for_outer_function():
    text = b"def f():\n  def g():\n    return a or b or c\n  return a or b\n"
    values = measure_file("a.py", text, ["source"])
    assert (values["max_complexity"], values["cyclomatic_complexity"]) == (3, 5)


def test_terraform_file_has_expected_block_metrics():
    values = measure_file("main.tf", TERRAFORM_SOURCE.encode(), ["terraform"])
    assert list(values) == list_metric_ids(["terraform"])
    assert list(values.values())[-8:] == [7, 1, 1, 1, 1, 1, 1, 6]
    assert values["num_functions"] == 0


def test_plain_text_has_only_text_metrics():
    values = measure_file("notes.txt", b"a # a\n\n  \nb", ["source", "ansible"])
    assert list(values) == list_metric_ids(["text"])
    assert list(values.values()) == [2, 2, 0, 0, 4, 1.5]
