"""Matching of the file names in a coverage report to repository paths."""

import pytest

import dormant
from dormant.analysis.coverage.parsers import CoverageReport, CoverageSpan, FileCoverage
from dormant.analysis.coverage.path_matching import match_paths

PATHS = [
    *("utils.py", "b.py", "B.py", "tests/utils.py", "src/shop/cart.py", "src/shop/tax.py"),
    *("app/__init__.py", "app/b.py", "app/requests/api.py", "app/main.py", "main.py"),
    *("index.js", "web/index.js", "web/lib/view.js"),
]


@pytest.mark.parametrize(
    "expected",
    [
        {"/ci/tests/utils.py": "tests/utils.py"},
        {"./utils.py": "utils.py"},
        {"other/cart.py": None},
        {"C:\\CI\\SRC\\Shop\\Cart.py": "src/shop/cart.py"},
        {"/ci/B.py": "B.py", "/ci/b.py": "b.py"},
        # The project's own package is installed, beside its dependencies.
        {"/venv/site-packages/shop/cart.py": "src/shop/cart.py", "/ci/utils.py": "utils.py"},
        {"/venv/site-packages/requests/utils.py": None},
        {"/usr/lib/python3/dist-packages/requests/api.py": None},
        {".venv\\Lib\\site-packages\\other\\shop\\cart.py": None},
        {"/ci/node_modules/other/lib/view.js": None, "node_modules/other/index.js": None},
        # Other files lie outside the checkout, or in an untracked directory of it.
        {"/opt/other/utils.py": None, "/ci/src/shop/cart.py": "src/shop/cart.py"},
        {"/opt/other/shop/tax.py": None, "/ci/src/shop/cart.py": "src/shop/cart.py"},
        {"/opt/other/utils.py": None, "/ci/utils.py": "utils.py", "/ci/b.py": "b.py"},
        {"/ci/build/utils.py": None, "/ci/app/b.py": "app/b.py"},
        {"../other/utils.py": None, "app/b.py": "app/b.py"},
        {"/home/ci/.cargo/registry/src/index/other-1.0/app/b.py": None},
        {
            **{f"/ci/{path}": path for path in ("src/shop/cart.py", "app/b.py")},
            **{f"/opt/other/app/{name}.py": None for name in ("b", "main", "x", "y")},
        },
        # The checkout's directory has the name of a directory in it.
        {"/app/main.py": "main.py", "/app/src/shop/cart.py": "src/shop/cart.py"},
        # One package was measured in a container.
        {"/srv/index.js": "web/index.js", "/srv/lib/view.js": "web/lib/view.js"},
        # Reports of two machines were merged.
        {
            "/ci/src/shop/cart.py": "src/shop/cart.py",
            "/ci/src/shop/tax.py": "src/shop/tax.py",
            "D:/a/app/b.py": "app/b.py",
            "D:/a/tests/utils.py": "tests/utils.py",
            "D:/a/utils.py": "utils.py",
        },
    ],
)
def test_report_names_match_expected_repository_paths(expected):
    spans_by_name = {
        name: [CoverageSpan(line, line, True)] for line, name in enumerate(expected, 1)
    }
    report = CoverageReport([FileCoverage(name, spans) for name, spans in spans_by_name.items()])
    spans_by_path, unmatched_names = match_paths(report, PATHS, {})
    assert spans_by_path == {path: spans_by_name[name] for name, path in expected.items() if path}
    assert unmatched_names == [name for name, path in expected.items() if not path]


def list_untested_paths(repo, report_path, report_text):
    repo.write({report_path: report_text})
    plan = dormant.plan(repo, budget="100%", coverage=repo.path / report_path)
    return sorted({passage.path for passage in plan.passages if passage.untested})


@pytest.mark.parametrize(
    ("import_paths", "expected"),
    [
        (["example.org/ledger/curve/v2/point.go"], ["curve/point.go"]),
        (["example.org/ledger/point.go"], ["point.go"]),
        (["example.org/vanity/point.go"], ["tools/point.go"]),
        (["example.org/vanity/point.go", "example.org/other/curve/point.go"], ["tools/point.go"]),
    ],
)
def test_go_import_paths_resolve_through_go_mod(repo, import_paths, expected):
    manifests = {
        "": "module example.org/ledger\n",
        "curve/": "// module comment\r\nmodule example.org/ledger/curve/v2 // Deprecated\r\n",
        "tools/": 'module "example.org/vanity"\n',
    }
    source = "package point\n\nfunc GetLimit(count int) int {\n\treturn count + 1\n}\n"
    for directory, manifest in manifests.items():
        repo.commit("Add", {f"{directory}go.mod": manifest, f"{directory}point.go": source})
    profile = "mode: set\n" + "".join(f"{path}:3.30,5.2 1 0\n" for path in import_paths)
    assert list_untested_paths(repo, "cover.out", profile) == expected


@pytest.mark.parametrize(
    ("report_path", "packages", "expected"),
    [
        ("jacoco.xml", ["org/shop/tax"], ["api/src/tax/Total.kt"]),
        ("api/build/reports/jacoco/jacoco.xml", ["org/shop"], ["api/src/Total.kt"]),
        ("web/build/reports/jacoco/jacoco.xml", ["org/shop"], ["web/src/Total.kt"]),
        ("web/build/jacoco.xml", ["org/shop", "org/other/tax"], ["web/src/Total.kt"]),
    ],
)
def test_kotlin_files_resolve_through_package_declarations(repo, report_path, packages, expected):
    source = "/*\npackage comment\n*/\npackage {}\nfun getTotal(price: Int) = price * 2\n"
    declarations = {"api/src": "org.shop", "api/src/tax": "org.shop.`tax`", "web/src": "org.shop"}
    repo.commit(
        "Add", {f"{path}/Total.kt": source.format(name) for path, name in declarations.items()}
    )
    elements = "".join(
        f'<package name="{name}"><sourcefile name="Total.kt"><line nr="5" ci="0"/></sourcefile>'
        "</package>"
        for name in packages
    )
    assert list_untested_paths(repo, report_path, f"<report>{elements}</report>") == expected
