"""How files are split into segments, and how segments are merged into named passages."""

import random
import re
from itertools import pairwise

import numpy as np
import pytest

import dormant
from dormant.analysis.plan.passages import MAX_MERGE_SPAN_LINES, find_passage_starts
from dormant.analysis.plan.segments import (
    MAX_UNSPLIT_UNIT_LINES,
    MIN_SEGMENT_LINES,
    split_into_segments,
)
from dormant.metrics.lines.code import (
    CAPTION_LINE,
    CONDITION_LINE,
    IMPORT_STATEMENT_LINE,
    LINE_DTYPE,
    PLAIN_LINE,
    encode_code,
    tokenize_code,
)
from tests.analysis.helpers import make_function_source


def parse_code_lines(path, text):
    return np.frombuffer(encode_code(path, text.encode()).rows, LINE_DTYPE)


def find_signed_starts(path, text):
    return split_into_segments(path, text.encode(), parse_code_lines(path, text)).signed_starts


def list_passages(repo, text):
    """Commit `text` as a Python file, and return the start, end and name of each passage."""
    repo.commit("Start", {"a.py": text})
    passages = dormant.plan(repo, budget="100%").passages
    return sorted((passage.start, passage.end, passage.name) for passage in passages)


@pytest.mark.parametrize("seed", range(20))
def test_segments_have_minimum_length_and_split_only_long_units(seed):
    rng = random.Random(seed)
    sizes = [rng.choice([2, 3, 5, 9, 12, 13, 40]) for _ in range(rng.randint(3, 12))]
    text = "".join(make_function_source(f"f{index}", size) for index, size in enumerate(sizes))
    starts = [abs(start) for start in find_signed_starts("a.py", text)]
    assert starts[0] == 0
    assert all(stop - start >= MIN_SEGMENT_LINES for start, stop in pairwise([*starts, sum(sizes)]))
    for unit_start, unit_stop in pairwise(np.cumsum([0, *sizes])):
        is_split = any(unit_start < start < unit_stop for start in starts)
        if unit_stop - unit_start <= MAX_UNSPLIT_UNIT_LINES:
            assert not is_split
        elif unit_stop - unit_start >= 20:
            assert is_split


def test_consecutive_short_units_form_one_passage(repo):
    text = "".join(map(make_function_source, "abcd", (2, 2, 2, 8)))
    assert list_passages(repo, text) == [(1, 10, "a, b and 1 more"), (13, 20, "d")]


def test_long_unit_is_split_only_where_its_risk_changes(repo):
    simple_code = "".join(f"    x = {index}\n" for index in range(15))
    complex_code = "".join(
        f"    if a{index}(b.c / d, e[{index}]) & f(g): raise Bad(h + i)\n" for index in range(5)
    )
    passages = list_passages(repo, f"def long():\n{simple_code}\n{complex_code}")
    assert passages[-1] == (18, 22, "long (part)")
    assert len(passages) <= 3


def test_segments_of_equal_density_merge_up_to_maximum_span():
    start_lines, is_continuation = np.arange(20) * 5, np.arange(20) > 0
    starts_passage = find_passage_starts(np.ones(20), start_lines, is_continuation)
    assert np.flatnonzero(starts_passage).tolist() == [0, 8, 16]
    assert MAX_MERGE_SPAN_LINES == 8 * 5


def test_no_passage_spans_a_long_comment(repo):
    text = "import os\nimport re\n" + "# words\n" * 100 + "limit = 1\n"
    assert list_passages(repo, text) == [(1, 2, "imports"), (103, 103, "limit")]


def test_code_outside_units_is_named_after_its_block(repo):
    simple_items = "".join(f"    {index},\n" for index in range(14))
    complex_items = "".join(
        f"    f(a{index}.b / c, d[{index}]) | g(h + i.j),\n" for index in range(15)
    )
    passages = list_passages(repo, f"LIMITS = [\n{simple_items}{complex_items}]\n")
    assert [name for _, _, name in passages] == ["LIMITS", "LIMITS (part)"]


def test_no_segment_starts_inside_a_call_or_consists_mostly_of_closing_brackets():
    call = "".join(["\tshow(\n", *(f'\t\t"word {index}"\n' for index in range(12)), "\t)\n"])
    opening_lines = "".join("\t" * depth + f"if a{depth} {{\n" for depth in range(1, 7))
    innermost_line = "\t" * 7 + "break\n"
    closing_lines = "".join("\t" * depth + "}\n" for depth in range(6, 0, -1))
    text = f"func f() {{\n{call}{opening_lines}\n{innermost_line}{closing_lines}}}\n"
    assert find_signed_starts("a.go", text) == [0, -15]


def test_code_lines_are_classified_by_kind():
    kinds_by_line = {
        "import (": IMPORT_STATEMENT_LINE,
        '\t"os"': IMPORT_STATEMENT_LINE,
        ")": IMPORT_STATEMENT_LINE,
        "format(x)": PLAIN_LINE,
        "\t} else if x {": CONDITION_LINE,
        "- name: x": CAPTION_LINE,
        "important()": PLAIN_LINE,
    }
    rows = parse_code_lines("a.go", "\n".join(kinds_by_line))
    assert rows["kind"].tolist() == list(kinds_by_line.values())


@pytest.mark.parametrize("seed", range(20))
def test_tokenizer_agrees_with_regular_expression(seed):
    text = bytes(random.Random(seed).choices(b"abAB12_ \n(.\xc3", k=300))
    matches = list(re.finditer(rb"[A-Z]+[a-z\d\x80-\xff]*|[a-z\d\x80-\xff]+|[\n(.]", text))
    starts, hashes = tokenize_code(text)
    assert starts.tolist() == [match.start() for match in matches]
    # Tokens that differ only in case or in their digits must have the same hash.
    normalized_tokens = [re.sub(rb"\d", b"0", match[0].lower()) for match in matches]
    token_hash_pairs = set(zip(normalized_tokens, hashes.tolist(), strict=True))
    assert len(token_hash_pairs) == len(set(normalized_tokens))
