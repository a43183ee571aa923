from dataclasses import fields
from pathlib import Path

import pytest

from dormant.common.errors import DormantError
from dormant.config.settings import PRESETS, Settings, merge_settings, parse_settings

ROOT = Path(__file__).parents[2]
SETTING_NAMES = [field.name for field in fields(Settings)]


def test_example_file_lists_every_setting_with_its_default():
    file_values = parse_settings((ROOT / "dormant.example.toml").read_bytes(), "example")
    assert list(file_values) == SETTING_NAMES
    assert merge_settings(file_values, {}) == Settings()


def test_manual_documents_every_setting():
    manual = (ROOT / "docs/settings.md").read_text()
    assert [name for name in SETTING_NAMES if f"| `{name}`" not in manual] == []


def test_version_1_file_overrides_preset_and_is_overridden_by_options():
    file_values = parse_settings(
        (ROOT / "tests/fixtures/formats/settings-1.toml").read_bytes(), "fixture"
    )
    settings = merge_settings(file_values, {"szz": "basic", "exclude": None})
    assert (settings.szz, settings.tests, settings.links) == ("basic", False, "first")
    assert (settings.exclude, settings.fix_patterns) == (("legacy/",), ("^PATCH:",))


@pytest.mark.parametrize("name", PRESETS)
def test_preset_equals_its_individual_settings(name):
    assert merge_settings({}, {"preset": name}) == merge_settings(
        {}, PRESETS[name] | {"preset": name}
    )


def test_bom_crlf_letter_case_and_hyphens_are_accepted():
    content = b'\xef\xbb\xbfNot-Fixes = "abcd"\r\nszz = "Most_Recent"\r\npreset = "IaC"\r\n'
    assert parse_settings(content, "x") == {
        "not_fixes": ("abcd",),
        "szz": "most-recent",
        "preset": "iac",
    }


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        (b"version = 2", "Upgrade Dormant"),
        (b"exlude = []", "exclude"),
        (b"[fixes]\npatterns = []", "Remove the heading"),
        (b"tests = 'yes'", "true or false"),
        (b"fixes = [1234567]", "strings in quotes"),
        (b"szz = 'newest'", "most-recent"),
        (b"preset = 'ica'", "iac"),
        (b"fix_patterns = ['(']", "not a valid regular expression"),
        (b"tags = ", "not TOML"),
        ("tags = 'v*'".encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_setting_error_names_the_cause(content, expected_error):
    with pytest.raises(DormantError, match=f"^dormant.toml.*{expected_error}"):
        parse_settings(content, "dormant.toml")


def test_quoted_version_is_accepted_and_oversized_file_is_rejected():
    assert parse_settings(b'version = "1"\ntests = true', "a.toml") == {"tests": True}
    with pytest.raises(DormantError, match="over 10 MB"):
        parse_settings(b"#" * 10_000_001, "a.toml")
