"""The YAML parser that records line numbers."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dormant.languages.yaml_tree import parse_yaml

yaml_strings = st.text("ab :#-{'\"\n", min_size=1, max_size=8)
yaml_values = st.recursive(
    yaml_strings,
    lambda children: st.lists(children) | st.dictionaries(yaml_strings, children),
    max_leaves=12,
)


@given(yaml_values, st.booleans())
def test_parse_yaml_round_trips_pyyaml_output(tree, is_flow_style):
    assert parse_yaml(yaml.dump([tree, tree], default_flow_style=is_flow_style).encode()) == [
        [tree, tree]
    ]


def test_explicit_keys_override_merged_keys():
    (document,) = parse_yaml(b"a: &a {x: 1, y: 2}\nb: {x: 3, <<: *a, z: }")
    assert document["b"] == {"x": "3", "y": "2", "z": None}


def test_unicode_line_separators_do_not_count_as_lines():
    (document,) = parse_yaml("a: 'b\u2028c\x85d'\ne: f".encode())
    assert document.line_ranges["e"] == (1, 1)


@pytest.mark.parametrize(
    "text",
    [b"a: [", b"a: *b", b"&a [*a]", b"a: {{ b }}", b"<<: a", b"a: \x01", b"[" * 1_000_000],
    ids=lambda text: text[:9],
)
def test_invalid_or_too_deep_yaml_returns_none(text):
    assert parse_yaml(text) is None
