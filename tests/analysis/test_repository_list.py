"""Reading repository lists, naming their repositories and hiding credentials."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dormant.analysis.repository_list import RepositoryLocation, assign_names, read_repository_list
from dormant.common.errors import DormantError
from dormant.common.urls import strip_credentials

URL_A = "https://example.org/acme/a"
URL_B = "git@example.org:acme/b.git"


def list_assigned_names(*addresses, existing_names=()):
    locations = [RepositoryLocation(address) for address in addresses]
    names_by_key = assign_names(locations, dict(existing_names))
    return [names_by_key[location.key] for location in locations]


@pytest.mark.parametrize(
    "text",
    [
        f"{URL_A}\n{URL_B}",
        f'\ufeff# Roles\r\n\r\n  {URL_A}  # ours\r\n"{URL_B}"\r\n',
        f"{URL_A}\r{URL_B}\r",
        f"{URL_A}\n{URL_B}\n{URL_A}.git\n{URL_A}/\nhttps://token@example.org/acme/b\nssh://git@example.org/acme/a",
        f"URL\n{URL_A}\n{URL_B}\n",
        f'url,stars,description\n{URL_A},3,"Roles, mostly"\n{URL_B},4,\n',
        f"My list\n\nStars;Url\n3;{URL_A}\n;\n4;{URL_B}\n",
    ],
)
def test_text_and_csv_variants_give_the_same_repositories(tmp_path, text):
    (tmp_path / "list").write_bytes(text.encode())
    assert [location.address for location in read_repository_list(tmp_path / "list")] == [
        URL_A,
        URL_B,
    ]


def test_listing_file_supplies_the_metadata():
    fixture = Path(__file__).parents[1] / "fixtures/formats/repositories-1.json"
    [location] = read_repository_list(fixture)
    assert location.address == json.loads(fixture.read_text())["repositories"][0]["url"]
    assert location.listing.issues == 9


def test_relative_path_resolves_beside_the_list_or_else_in_the_working_directory(
    tmp_path, monkeypatch
):
    for directory in ("lists/my repo #1", "other"):
        (tmp_path / directory).mkdir(parents=True)
    (tmp_path / "link").symlink_to("other")
    (tmp_path / "lists/all").write_text("my repo #1\nother\nlink/\n./other/.git\n")
    monkeypatch.chdir(tmp_path)
    paths = [Path(location.address) for location in read_repository_list("lists/all")]
    assert paths == [tmp_path / "lists/my repo #1", tmp_path / "other"]


def test_empty_unreadable_or_remote_list_is_rejected(tmp_path):
    (tmp_path / "empty").write_text("# nothing\n")
    (tmp_path / "utf16").write_text(URL_A, encoding="utf-16")
    for name, expected_message in (
        ("empty", "no repository"),
        ("utf16", "UTF-8"),
        ("missing", "Cannot read"),
    ):
        with pytest.raises(DormantError, match=expected_message):
            read_repository_list(tmp_path / name)
    with pytest.raises(DormantError, match=f"^{URL_A} is not a list"):
        read_repository_list(URL_A.replace("//", "//me:secret@"))


def test_names_are_extended_only_on_a_collision():
    assert list_assigned_names(URL_A, URL_B, "/x/c/.git") == ["a", "b", "c"]
    assert list_assigned_names("/x/role", "/y/Role.git", "/z/other") == [
        "x-role",
        "y-Role",
        "other",
    ]
    assert list_assigned_names("/x/role", "/y/role", existing_names={"/x/role": "role"}) == [
        "role",
        "y-role",
    ]
    first, second = list_assigned_names("https://one.example/o/r", "https://two.example/o/r")
    assert first != second and first.startswith("r-") and second.startswith("r-")


@given(st.lists(st.text("aA/.-: @\\é*", min_size=1, max_size=8).map("/{}".format), min_size=1))
def test_names_are_always_distinct_file_names(addresses):
    addresses = {RepositoryLocation(address).key: address for address in addresses}.values()
    names = list_assigned_names(*addresses)
    assert len({name.casefold() for name in names}) == len(names)
    assert all(name and name[0] not in ".-" and not set(name) & set("/\\:*") for name in names)


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://SECRET@example.org:8443/a", "https://example.org:8443/a"),
        ("https://me@example.org:SECRET@example.org/a", "https://example.org/a"),
        ("HTTPS://me:12/SECRET@example.org/a", "HTTPS://example.org/a"),
        ("https://example.org/a?private_token=SECRET", "https://example.org/a"),
        ("me:SECRET@example.org/a", "example.org/a"),
        ("ssh://me:SECRET@example.org/a", "ssh://example.org/a"),
        (
            "mongodb://me:SECRET@a:1,b:2/db?tlsCertificateKeyFilePassword=SECRET",
            "mongodb://a:1,b:2/db",
        ),
        ("ssh://git@example.org:22/a", "ssh://git@example.org:22/a"),
        (URL_B, URL_B),
        ("/home/a@b/what?", "/home/a@b/what?"),
    ],
)
def test_credentials_are_removed_from_every_representation(address, expected):
    location = RepositoryLocation(address)
    assert strip_credentials(address) == expected
    redacted_text = location.redact_credentials(f"At {address}/x")
    assert "SECRET" not in f"{location}{location.key}{location.name_parts}{redacted_text}"


@given(st.text("Z:/@?#%1 ", min_size=1))
def test_any_password_is_removed(password):
    assert strip_credentials(f"https://me:{password}@example.org/a") == "https://example.org/a"
