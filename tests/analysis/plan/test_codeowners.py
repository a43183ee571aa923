"""The syntax of CODEOWNERS on GitHub and GitLab, and the plan's options for owners."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dormant
from dormant.analysis.plan.codeowners import CodeOwners, parse_github_rules, parse_gitlab_rules
from dormant.analysis.plan.globs import Glob
from tests.repos import generate_python_source

GITHUB_RULES = """\ufeff# Everything else
*            @acme/core
/web/        @acme/Web ada@example.org  # ask @nobody first
docs/*       @writer
/web/free.py
broken[      @nobody
"""
GITLAB_SECTIONS = """
* @admin
[Back end][2] @back
*.py
/web/ @web
^[Security]
auth.py @security
keys/*.py @security
!test.py
/keys/test.py @ignored
[BACK END]
/web/own.py @ada
[Payments #help-payments] @acme/finance/payments # ask @nobody
/payments/
[Unclosed
/refunds/
"""


def get_owners(parse_rules, text, path):
    return " ".join(CodeOwners(parse_rules(text)).get_owners(path))


@pytest.mark.parametrize(
    ("pattern", "path", "github_matches", "gitlab_matches"),
    [
        ("*", "a/.b/c.py", True, True),
        ("*.py", "a/b.py", True, True),
        ("*.PY", "a/b.py", False, False),
        ("/*", "a/b.py", False, False),
        ("/", "a.py", False, True),
        ("/src/*.py", "src/old cart.py", True, True),
        ("/src/cart", "src/cart v2/total.py", False, False),
        (r"/src/cart\ v2/", "src/cart v2/total.py", True, True),
        ("/src/c#/", "src/c#/a.cs", True, True),
        (r"\#a.py", "#a.py", False, True),
        ("/src", "src/a.py", True, False),
        ("src", "app/src/a.py", True, False),
        ("src/", "app/src/a.py", True, True),
        ("src/", "src", False, False),
        ("src/a.py", "app/src/a.py", False, True),
        ("docs/*", "docs/a.py", True, True),
        ("docs/*", "docs/deep/a.py", False, False),
        ("/docs/*/", "docs/a.py", False, False),
        ("/docs/*/", "docs/deep/er/a.py", True, True),
        ("/docs/**", "docs/a.py", True, True),
        ("/docs/**", "docs/deep/a.py", True, False),
        ("/docs/**/*.py", "docs/a.py", True, True),
        ("/docs/**.py", "docs/deep/a.py", False, False),
        ("**/logs", "a/b/logs/c.py", True, False),
        ("/a?b.py", "a/b.py", False, False),
        ("/é?.py", "éü.py", True, True),
        ("/(shop)/a+.py", "(shop)/a+.py", True, True),
        ("/*.{js,ts}", "a.js", False, False),
        ("/src/[ab].py", "src/a.py", False, True),
        ("/src/[!a-c].py", "src/b.py", False, False),
        ("/src/[^a-c].py", "src/d.py", False, True),
        ("/src/[z-a].py", "src/a.py", False, True),
        ("/src[!a]b.py", "src/b.py", False, False),
        ("/src/[a.py", "src/[a.py", False, False),
        ("/app/[id]/", "app/[id]/a.py", False, False),
        (r"/app/\[id\]/", "app/[id]/a.py", True, True),
    ],
)
def test_pattern_matches_path_by_dialect(pattern, path, github_matches, gitlab_matches):
    text = f"{pattern} @ada"
    assert bool(get_owners(parse_github_rules, text, path)) == github_matches
    assert bool(get_owners(parse_gitlab_rules, text, path)) == gitlab_matches


@pytest.mark.parametrize(
    ("line", "github_owners", "gitlab_owners"),
    [
        ("a.py\t@acme/Web  ada+ci@example.org\r", *["@acme/Web ada+ci@example.org"] * 2),
        ("a.py", "", ""),
        ("a.py @api\ra.py @web", "@web", "@web"),
        ("  # a.py @web", "@all", "@all"),
        ("a.py @web # and @api.", "@web", "@web @api"),
        ("a.py @web nobody", "@all", "@web"),
        ("a.py @web, @api", "@all", "@web @api"),
        ("a.py @acme/web/ui @@maintainers", "@all", "@acme/web/ui @@maintainer"),
        ("!a.py", "@all", ""),
        ("!a.py\na.py @web", "@web", "@web"),
        ("a.py @web\n* @api", "@api", "@api"),
    ],
)
def test_line_assigns_owners_by_dialect(line, github_owners, gitlab_owners):
    assert get_owners(parse_github_rules, f"* @all\n{line}", "a.py") == github_owners
    assert get_owners(parse_gitlab_rules, f"* @all\n{line}", "a.py") == gitlab_owners


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("auth.py", "@admin @back @security"),
        ("api/keys/a.py", "@admin @back @security"),
        ("keys/test.py", "@admin @back"),
        ("web/a.py", "@admin @web"),
        ("web/own.py", "@admin @ada"),
        ("payments/a.js", "@admin @acme/finance/payments"),
        ("refunds/a.js", "@admin @acme/finance/payments"),
    ],
)
def test_gitlab_combines_last_matching_rule_of_each_section(path, expected):
    assert get_owners(parse_gitlab_rules, GITLAB_SECTIONS, path) == expected


@pytest.mark.parametrize("parse_rules", [parse_github_rules, parse_gitlab_rules])
@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        pytest.param("*a" * 40 + "*b", "a" * 200, id="wildcards"),
        pytest.param("*?" * 40 + "b", "a" * 200, id="single characters"),
        pytest.param("**/a*/" * 40 + "*b", "a/" * 200 + "a", id="recursive wildcards"),
        pytest.param("**/" * 200 + "*b", "a/" * 200 + "a", id="adjacent recursive wildcards"),
    ],
)
def test_matching_does_not_backtrack_exponentially(parse_rules, pattern, path):
    assert get_owners(parse_rules, f"{pattern} @ada", path) == ""
    assert get_owners(parse_rules, f"{pattern} @ada", f"{path}b") == "@ada"


def match_exhaustively(segments, components):
    """Match by backtracking, as a slow but simple reference for `Glob`."""
    if not segments:
        return not components
    if segments[0] == "**":
        starts = range(len(components) + 1)
        return any(match_exhaustively(segments[1:], components[start:]) for start in starts)
    return (
        bool(components)
        and fnmatchcase(components[0], segments[0])
        and match_exhaustively(segments[1:], components[1:])
    )


@given(
    st.lists(st.just("**") | st.text("ab*?", min_size=1, max_size=4), min_size=1, max_size=5),
    st.lists(st.lists(st.text("ab", min_size=1, max_size=4), min_size=1, max_size=5), min_size=5),
)
def test_glob_agrees_with_exhaustive_search(segments, paths):
    glob = Glob("/".join(segments))
    for components in paths:
        assert glob.matches("/".join(components)) == match_exhaustively(segments, components)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("parse_rules", [parse_github_rules, parse_gitlab_rules])
@given(text=st.text("ab/*?[]^!-\\#@&~| \n\0", max_size=30))
def test_arbitrary_text_does_not_affect_a_later_section_or_rule(parse_rules, text):
    owners = get_owners(parse_rules, f"{text}\n[Last]\n/a/b @last", "a/b")
    assert "@last" in owners.split()


@pytest.fixture
def repo_with_owners(repo):
    paths = ("a.py", "web/b.py", "web/free.py")
    files = {path: generate_python_source(Path(path).stem) for path in paths}
    repo.commit("Start", files | {".github/CODEOWNERS": GITHUB_RULES.replace("\n", "\r\n")})
    return repo


@pytest.mark.parametrize("owner", ["@acme/Web", "acme/web", "web", "ADA@example.org"])
def test_owner_option_selects_owned_files(repo_with_owners, owner):
    passages = dormant.plan(repo_with_owners, owner=owner).passages
    assert {passage.path for passage in passages} == {"web/b.py"}


@pytest.mark.parametrize(
    ("owner", "message"), [("@acme/cor", "Did you mean '@acme/core'"), ("writer", "owns no ranked")]
)
def test_owner_without_code_is_an_error(repo_with_owners, owner, message):
    with pytest.raises(dormant.DormantError, match=message):
        dormant.plan(repo_with_owners, owner=owner)


def test_by_owner_groups_checklist_under_owner_headings(repo_with_owners, cli):
    checklist = cli("plan", repo_with_owners, "--by-owner", "--format", "markdown").stdout
    first_paths_by_heading = dict(re.findall(r"### (.*): .*\n\n- \[ \] `(.*?):", checklist))
    assert first_paths_by_heading == {
        "`@acme/core`": "a.py",
        "`@acme/Web` `ada@example.org`": "web/b.py",
        "No owner": "web/free.py",
    }


def test_owner_options_report_missing_codeowners(demo, cli):
    assert "no CODEOWNERS" in cli("plan", demo, "--owner", "ada", code=2).stderr
    assert "No CODEOWNERS" in cli("plan", demo, "--by-owner").stderr


def test_oversized_codeowners_is_ignored_unless_required(repo):
    repo.commit("Start", {"a.py": "a = 1\n", "CODEOWNERS": "* @ada\n" * 500_000})
    assert dormant.plan(repo).passages[0].owners == ()
    with pytest.raises(dormant.DormantError, match="over 3 MB"):
        dormant.plan(repo, owner="ada")


def test_utf16_codeowners_is_read_and_generated_code_stays_excluded(repo):
    generated_parser = "class << self\n  attr_accessor :_trans_keys\nend\n"
    codeowners = "* @ada\n".encode("utf-16")
    repo.commit("Start", {"a.py": "a = 1\n", "p.rb": generated_parser, "CODEOWNERS": codeowners})
    assert [passage.path for passage in dormant.plan(repo, owner="ada").passages] == ["a.py"]


@pytest.mark.parametrize(
    ("location", "header", "other_files", "expected"),
    [
        ("CODEOWNERS", "", {}, "@web"),
        ("docs/CODEOWNERS", "[Bb]in/ @build", {}, "@web"),
        (".github/CODEOWNERS", "[Section]", {".gitlab-ci.yml": "a: 1\n"}, "@web"),
        ("CODEOWNERS", "[Section #channel]", {}, "@all"),
        ("CODEOWNERS", "", {".gitlab-ci.yml": "a: 1\n"}, "@all"),
        (".gitlab/CODEOWNERS", "", {}, "@all"),
    ],
)
def test_dialect_is_detected(repo, location, header, other_files, expected):
    text = f"{header}\n* @all\n/src @web\n"  # On GitLab, /src matches only a file.
    repo.commit("Start", {"src/a.py": generate_python_source("a"), location: text, **other_files})
    passages = dormant.plan(repo, budget="100%").passages
    owners_by_path = {passage.path: passage.owners for passage in passages}
    assert owners_by_path["src/a.py"] == (expected,)
