"""Parsing tag names as versions."""

import pytest

from dormant.history.tags import parse_tag


@pytest.mark.parametrize(
    "name",
    [
        "v1",
        "r7",
        "1.0",
        "v1.2.3",
        "release-3.4.0",
        "REL_1_2",
        "slurm-23-02-1-1",
        "edk2-stable202405",
        "2020.01.31",
        "1.0.0.Final",
        "4.2.RELEASE",
        "0.9.2-incubating",
        "1.2.post1",
        "@scope/pkg@1.2.3",
        "api/v2.1.0",
        "log4j-2.1",
        "v1.0.0+build.5",
        "test-utils-1.2.0",
        "OpenSSL_1_0_2k",
    ],
)
def test_final_version_is_parsed(name):
    assert parse_tag(name).is_prerelease is False


@pytest.mark.parametrize(
    "name",
    [
        "v1.0-rc1",
        "2.0rc1",
        "1.0.0-beta.2",
        "3.1a1",
        "2.0.0b3",
        "2.0.0-M4",
        "1.0.dev0",
        "v2-rc1",
        "nightly-1.2",
    ],
)
def test_prerelease_is_recognized(name):
    assert parse_tag(name).is_prerelease is True


@pytest.mark.parametrize(
    "name", ["latest", "ABC-123", "before-1.2-merge", "build-77", "stable", "1.2-eol"]
)
def test_tag_that_is_not_a_version_is_rejected(name):
    assert parse_tag(name) is None
