"""In a monorepo, only the tags of a package that contains the fixed file are affected."""

import pytest

from tests.analysis.affected.helpers import FAULTY_JAVASCRIPT, JAVASCRIPT_FIX, find_only_bug


def list_affected_tags(repo, path, tag_names, manifests, **options):
    """Tag a release of each package, fix the file at `path`, and return the affected tags."""
    repo.commit("Start", {path: FAULTY_JAVASCRIPT, **manifests})
    for tag in tag_names:
        repo.commit("Release", {"CHANGES.md": tag})
        repo.tag(tag)
    bug = find_only_bug(repo, repo.edit("Fix crash", path, *JAVASCRIPT_FIX), **options)
    return {release.name for release in bug.releases if release.status == "affected"}


NPM_MANIFESTS = {
    "package.json": '{"name": "workspace"}',
    "packages/parse/package.json": '{\n  "name": "@acme/parser"\n}',
    "packages/log/package.json": '{\n  "name": "@acme/logger"\n}',
    "packages/private/package.json": '{"name": "@acme/private"}',
}
NPM_TAGS = ["@acme/parser@1.0.0", "@acme/logger@1.0.0"]
CARGO_MANIFESTS = {"Cargo.toml": 'name = "acme"', "s3/Cargo.toml": '[package]\nname = "acme_s3"'}
GO_MANIFESTS = {"go.mod": "module acme", "extra/otel/go.mod": "module acme/extra/otel"}


@pytest.mark.parametrize(
    ("path", "manifests", "tags", "expected_tags"),
    [
        ("packages/parse/a.js", NPM_MANIFESTS, NPM_TAGS, NPM_TAGS[:1]),
        ("packages/parse/a.js", NPM_MANIFESTS, NPM_TAGS[1:], []),
        ("packages/parse/a.js", NPM_MANIFESTS, ["v1.0.0", *NPM_TAGS], ["v1.0.0", NPM_TAGS[0]]),
        ("packages/private/a.js", NPM_MANIFESTS, NPM_TAGS, []),
        ("shared/a.js", NPM_MANIFESTS, NPM_TAGS, NPM_TAGS),
        ("src/a.js", CARGO_MANIFESTS, ["acme-1.0.0", "acme-s3-v1.0.0"], ["acme-1.0.0"]),
        ("src/a.js", GO_MANIFESTS, ["v1.0.0", "extra/otel/v1.0.0"], ["v1.0.0"]),
        ("extra/otel/a.js", GO_MANIFESTS, ["v1.0.0", "extra/otel/v1.0.0"], ["extra/otel/v1.0.0"]),
        ("apps/api/a.js", {"apps/web/b.js": "b()"}, ["api-v1.0", "web-v1.0"], ["api-v1.0"]),
        ("core/a.js", {"acme/pom.xml": "<project/>"}, ["acme-1.0"], ["acme-1.0"]),
        ("core/a.js", {"acme/b.js": "b()"}, ["acme-1.0", "v2.0"], ["acme-1.0", "v2.0"]),
    ],
)
def test_only_packages_with_the_file_are_affected(repo, path, manifests, tags, expected_tags):
    assert list_affected_tags(repo, path, tags, manifests) == set(expected_tags)


def test_explicit_tag_series_is_judged_by_the_whole_tree(repo):
    tags = list_affected_tags(
        repo, "packages/parse/a.js", NPM_TAGS, NPM_MANIFESTS, tags="*logger@*"
    )
    assert tags == {"@acme/logger@1.0.0"}


def test_table_replaces_other_packages_with_a_note(repo, cli):
    list_affected_tags(repo, "packages/parse/a.js", NPM_TAGS, NPM_MANIFESTS)
    table, note = cli("affected", "HEAD", "--repo", repo).stdout.split("The bug is in 1 release")
    assert "@acme/logger" not in table
    assert "@acme/logger" in note
    assert "--tags" in note
