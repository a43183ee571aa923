"""Tests for the terminal, Markdown, SARIF and Code Quality outputs of a review."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import dormant
from dormant import review
from dormant.analysis.review.result import CodeClone, Finding, NewPassage, Review
from dormant.common.escaping import escape_for_terminal
from dormant.formats.markdown import escape_markdown
from dormant.formats.plan import build_plan_sarif
from dormant.formats.review import format_review_markdown, format_review_table
from dormant.formats.review_annotations import build_code_quality_report, build_review_sarif
from tests.analysis.review.shop import read_file, undo_fix

MARKUP_PATH = "=1+1 <img src=x> @team #123 [a](b) `c` *d* \x1b[31m|%20\n::error::.py"
MARKUP_SUBJECT = (
    "Fix crash <script>x</script> @ada GH-7 [a](1) {0} www.example.org :tada: \x1b]0;t\x07"
)


@pytest.fixture
def markup_shop(shop):
    """Return a shop whose last commit reverts a fix, with markup in its path and subject."""
    shop.rename("cart.py", MARKUP_PATH)
    shop.edit(MARKUP_SUBJECT, MARKUP_PATH, "'pay', 1)", "'pay', 2)")
    shop.edit("Change", MARKUP_PATH, "'pay', 2)", "'pay', 1)")
    return shop


def render_markdown(markdown):
    """Return the rendered text without code spans, and all tokens. Only bold markup is allowed."""
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown.replace("<br>\n", " "))
    tokens = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in tokens} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert "html_block" not in {block.type for block in blocks}
    return "".join(token.content for token in tokens if token.type == "text"), tokens


def test_paths_and_subjects_are_escaped_in_every_format(markup_shop, cli, tmp_path):
    formats = ("json", "markdown", "sarif", "codequality")
    also_flags = [f"--also={name}={tmp_path / name}" for name in formats]
    terminal_output = cli("review", "HEAD^!", "--repo", markup_shop, *also_flags).stdout
    outputs_by_format = {name: (tmp_path / name).read_text() for name in formats}
    for output in (terminal_output, *outputs_by_format.values()):
        assert not re.search("[\x1b\x07]|^(=|::)", output, re.MULTILINE)
    assert (
        escape_for_terminal(MARKUP_PATH) in terminal_output
        and escape_for_terminal(MARKUP_SUBJECT)[:70] in terminal_output
    )
    assert (
        json.loads(outputs_by_format["json"])["files"][0]["fixed_lines"][0]["subject"]
        == MARKUP_SUBJECT
    )

    rendered_text, tokens = render_markdown(outputs_by_format["markdown"])
    assert not re.search(r"[@#<\[]|GH-7|www|:tada", rendered_text)
    assert f"{escape_for_terminal(MARKUP_PATH)}:21" in [token.content for token in tokens]

    result = json.loads(outputs_by_format["sarif"])["runs"][0]["results"][-1]
    assert r"\[a\](1) {{0}}" in result["message"]["text"]
    assert (
        unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])
        == MARKUP_PATH
    )
    issues = json.loads(outputs_by_format["codequality"])
    assert [issue["location"] for issue in issues] == [
        {"path": MARKUP_PATH, "lines": {"begin": 21}}
    ]


@given(st.text(st.sampled_from("ab1 `*_@#<>[]()!&;:.|~$\\\n-=/'“”\xa0") | st.characters()))
def test_escaped_markdown_renders_as_the_original_text(text):
    rendered_text, tokens = render_markdown(f"x {escape_markdown(text)} x")
    assert "".join(token.content for token in tokens) == f"x {escape_for_terminal(text)} x"
    assert not re.search(r"[@#<\[$]|\w[.:][a-z]", rendered_text)


def test_comment_fits_on_one_screen():
    clones = (CodeClone("b.py", 1, 4, ("```",) * 4, ("x" * 500,) * 8),)
    long_review = Review(
        base="a",
        head="b",
        headline="Look.",
        speaks_up=True,
        failed=True,
        to_answer=("abc123",) * 1000,
        risk=0.9,
        reasons=("many lines",),
        findings=(Finding("missed-copy", "a.py", 1, 1, "word " * 40, "", "abc123", clones),) * 1000,
        read_first=(NewPassage("a.py", 1, 9, "name" * 100),) * 3,
        unread={f"{index}.png": "not source code" for index in range(1000)},
    )
    comment = format_review_markdown(long_review)
    assert len(comment.splitlines()) <= 24
    assert len(format_review_table(long_review, 120, show_all=False).splitlines()) <= 36
    assert "And 996 more findings" in comment and "and 997 more" in comment
    [diff_block] = (token for token in MarkdownIt().parse(comment) if token.type == "fence")
    assert diff_block.content.startswith("- ```\n") and diff_block.content.endswith("…\n")
    assert len(format_review_markdown(long_review, show_all=True)) < 65_536


def test_fingerprints_are_stable_when_lines_shift(shop):
    undo_fix(shop)
    old_issues = build_code_quality_report(review(repo=shop))
    shop.write({"cart.py": "# A note\n" + read_file(shop, "cart.py")})
    new_issues = build_code_quality_report(review(repo=shop))
    assert [issue["fingerprint"] for issue in old_issues] == [
        issue["fingerprint"] for issue in new_issues
    ]
    assert old_issues[0]["location"] != new_issues[0]["location"]


def test_terminal_output_wraps_to_the_width(shop):
    undo_fix(shop)
    assert (
        max(map(len, format_review_table(review(repo=shop), 60, show_all=False).splitlines())) <= 60
    )


@pytest.mark.skipif(
    "DORMANT_SARIF_SCHEMA" not in os.environ,
    reason="set DORMANT_SARIF_SCHEMA to the path of the SARIF 2.1.0 schema, as .ci/run does",
)
def test_sarif_matches_the_schema(markup_shop):
    schema = json.loads(Path(os.environ["DORMANT_SARIF_SCHEMA"]).read_bytes())
    logs = [build_review_sarif(review(revisions, markup_shop)) for revisions in ("HEAD^!", None)]
    assert [len(log["runs"][0]["results"]) for log in logs] == [1, 0]
    for log in (*logs, build_plan_sarif(dormant.plan(markup_shop).passages)):
        jsonschema.validate(log, schema)
