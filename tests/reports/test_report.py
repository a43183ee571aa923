"""Tests for the content of the report, as a file and in a real browser."""

import re
import subprocess
from dataclasses import replace
from urllib.parse import unquote

import pytest

import dormant
from dormant import DormantError, explain, report
from tests.repos import Repo, generate_python_source

MARKUP = "</script><!--<script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}"
MARKUP_PATH = f"{MARKUP} #1+50%?.py"
ADDRESSES = ["ada@example.org", "o'neil+x@mail.example.co.uk", "<root@laptop>", "zoë@bücher.de"]
EXPAND_ALL_SCRIPT = "document.querySelectorAll('details').forEach((item) => (item.open = true))"


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """Yield a directory for the module's reports, and keep the cache in it."""
    directory = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DORMANT_CACHE_DIR", str(directory / "cache"))
        yield directory


@pytest.fixture(scope="module")
def demo_report(demo, output_directory):
    """Return the path of the report on a clone of the demo that has a GitHub remote."""
    clone = output_directory / "shop"
    subprocess.run(["git", "clone", "-q", demo, clone], check=True)
    arguments = ["remote", "set-url", "origin", "git@github.com:o/shop.git"]
    subprocess.run(["git", "-C", clone, *arguments], check=True)
    report(clone, output_directory / "shop.html")
    return output_directory / "shop.html"


@pytest.fixture(scope="module")
def ranked_files(demo, output_directory):
    return dormant.scan(demo).files


@pytest.fixture(scope="module")
def markup_report(output_directory):
    """Return the report on a short history with markup and addresses in all user-written text."""
    repo = Repo(output_directory / "<b>ada@example.org")
    repo.git("remote", "add", "origin", "https://ada@example.org:hunter2@gitlab.com/o/r.git")
    files = {
        MARKUP_PATH: generate_python_source("odd", 60),
        "ada@example.org.py": generate_python_source("a"),
        "tasks/main.yml": f"- name: |-\n    {MARKUP} {ADDRESSES[0]}\n  command: run\n",
        "__proto__/constructor.py": generate_python_source("b"),
        "empty/__init__.py": "",
        "bob@example.org.py": generate_python_source("c"),
    }
    repo.commit(f"Start {'x' * 180} {ADDRESSES[0]}", files, author=("Zebedee", "zeb@example.org"))
    repo.edit(f"Fix crash {MARKUP} {' '.join(ADDRESSES)}", MARKUP_PATH, "odd_1 =", "odd_one =")
    report(repo, output_directory / "markup.html")
    return output_directory / "markup.html"


def get_table_paths(page):
    return page.locator("#files td .path").all_text_contents()


def test_plan_comes_first_and_needs_no_script(demo_report, demo):
    html_before_map = demo_report.read_text().partition('<section id="map">')[0]
    plan = dormant.plan(demo)
    linked_paths = list(map(unquote, re.findall('href="#file=(.*?)"', html_before_map)))
    assert linked_paths == [passage.path for passage in plan.passages]
    assert plan.summary.headline in html_before_map and plan.passages[0].name in html_before_map


def test_source_code_is_included_only_on_request(repo, visit, tmp_path):
    secrets = {"app.py": 'TOKEN = "hunter2"\n' * 6, "Dockerfile": "FROM a\nENV KEY=hunter2\n"}
    repo.commit("Start", secrets | {"b.clj": f"(def key hunter2 {MARKUP})\n"})
    assert "hunter2" not in report(repo).html
    report(repo, tmp_path / "page.html", code=True)
    page = visit(tmp_path / "page.html")
    lines = page.locator("pre span").all_text_contents()
    assert len(lines) == 9 and f"(def key hunter2 {MARKUP})" in lines


def test_table_sorts_by_the_clicked_column(visit, demo_report, ranked_files):
    page = visit(demo_report)
    while page.is_visible("#show-more"):
        page.click("#show-more")
    assert get_table_paths(page) == [file.path for file in ranked_files]
    for sign, direction in ((-1, "descending"), (1, "ascending")):
        page.click("th >> text=Lines")
        expected_files = sorted(ranked_files, key=lambda file: sign * file.lines)
        assert get_table_paths(page) == [file.path for file in expected_files]
        assert page.get_attribute("[data-sort-key=lines]", "aria-sort") == direction
    page.press("[data-sort-key=bugs] button", "Enter")
    bug_counts = list(map(int, page.locator("#files td:nth-child(5)").all_text_contents()))
    assert bug_counts == sorted(bug_counts, reverse=True) and bug_counts[0] > bug_counts[-1]


def test_table_filters_by_path_and_flag(visit, demo_report, ranked_files):
    page = visit(demo_report)
    paths = [file.path for file in ranked_files]
    page.fill("#filter", "TASKS .yml")
    assert get_table_paths(page) == [path for path in paths if "tasks/" in path] != []
    page.fill("#filter", "/shop/")
    assert get_table_paths(page) == [path for path in paths if path.startswith("shop/")]
    assert any("/shop/" in path for path in paths)
    page.fill("#filter", "(")
    assert (get_table_paths(page), page.inner_text("#match-count")) == ([], "No file matches.")
    page.fill("#filter", "")
    page.check("#flagged")
    assert get_table_paths(page) == [file.path for file in ranked_files if file.flagged] != []


def test_treemap_zooms_and_sizes_tiles_by_lines(visit, demo_report, ranked_files):
    page = visit(demo_report)
    page.click("#treemap > .has-header > .name:text-is('shop/')")
    assert page.locator("#breadcrumbs button").all_text_contents() == ["shop", "shop"]
    line_counts = {file.path: file.lines for file in ranked_files if file.path.startswith("shop/")}
    tile = page.locator("#treemap > [aria-label^='shop/checkout.py']")
    tile_box, map_box = tile.bounding_box(), page.locator("#treemap").bounding_box()
    area_fraction = tile_box["width"] * tile_box["height"] / (map_box["width"] * map_box["height"])
    line_fraction = line_counts["shop/checkout.py"] / sum(line_counts.values())
    assert area_fraction == pytest.approx(line_fraction, rel=0.01)
    tile.click()
    assert page.inner_text("dialog[open] .path") == "shop/checkout.py"
    page.click("#close")
    page.click("#breadcrumbs button")
    assert page.locator("#breadcrumbs button").count() == 1


def test_file_dialog_matches_explain(visit, demo_report, demo, ranked_files):
    page, explanation = visit(demo_report), explain(ranked_files[0].path, demo)
    page.click("#files td a")
    page.click("dialog summary")
    assert page.locator(".reasons li").all_text_contents() == list(explanation.reasons)
    assert page.locator("dialog details").count() == len(explanation.bugs)

    repository_url = "https://github.com/o/shop"
    first_bug, passage = explanation.bugs[0], explanation.passages[0]
    assert [link.get_attribute("href") for link in page.locator("details[open] a").all()] == [
        f"{repository_url}/commit/{commit.commit}" for commit in (first_bug.fix, *first_bug.origins)
    ]
    file_url = f"{repository_url}/blob/{explanation.commit}/{explanation.path}"
    passage_url = f"{file_url}#L{passage.start}-L{passage.end}"
    assert page.get_attribute("dialog .passages a", "href") == passage_url
    assert page.locator(".dates").all_text_contents() == [
        f"{bug.introduced_at:%Y-%m-%d} to {bug.known_at:%Y-%m-%d}" for bug in explanation.bugs
    ]


def test_backtest_text_and_recall_curve_match_plan_and_scan(visit, demo_report, demo):
    page = visit(demo_report)
    assert dormant.plan(demo).summary.track_record in page.inner_text("#backtest-summary")
    assert dormant.scan(demo).summary.track_record in page.inner_text("#backtest")
    rankings = set(filter(str.islower, page.locator("#backtest th").all_text_contents()))
    assert rankings - set(page.locator(".glossary dt").all_text_contents()) == {"dormant"}
    points = page.get_attribute(".recall-chart div .dormant", "points").split()
    y_values = [float(point.split(",")[1]) for point in points]
    assert y_values == sorted(y_values, reverse=True) and (y_values[0], y_values[-1]) == (100, 0)


def test_backtest_sentences_match_the_rendered_tables(visit, demo_report):
    page = visit(demo_report)
    sentences = page.locator("#backtest p b").all_text_contents()
    for sentence, table in zip(sentences, page.locator("#backtest table").all(), strict=True):
        rows = [
            [float(cell.rstrip("%")) for cell in row.locator("td").all_text_contents()[1:5]]
            for row in table.locator("tbody tr").all()
        ]
        means = rows.pop()
        best_index = means.index(max(means[1:]), 1)
        if means[0] < means[best_index]:
            count = sum(row[0] < row[best_index] for row in rows)
        else:
            count = sum(row[0] > max(row[1:]) for row in rows)
        assert ("lost to" in sentence) == (means[0] < means[best_index])
        assert sentence.endswith(f"at {count} of {len(rows)} past releases.")


def test_every_planned_passage_is_in_its_file_dialog(repo, visit, tmp_path):
    repo.commit("Start", {f"{name}.py": generate_python_source(name, 300) for name in "ab"})
    report(repo, tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.evaluate(EXPAND_ALL_SCRIPT)
    items = page.locator("#plan .passages li").all()
    assert len(items) > 6
    for item in items:
        item.locator("a.path").click()
        line_ranges = page.locator("dialog .passages .location").all_text_contents()
        assert item.locator(".nowrap").text_content() in line_ranges
        page.click("#close")
        page.wait_for_url(lambda url: "file=" not in url, wait_until="commit")


def test_treemap_status_shows_risk_and_rank(visit, demo_report, ranked_files):
    page = visit(demo_report, "#in=shop/")
    descriptions = {
        file.path: f"risk {file.risk:.0%}, rank {rank} of {len(ranked_files)}"
        for rank, file in enumerate(ranked_files, start=1)
        if file.path.startswith("shop/")
    }
    first_path, second_path, *_ = descriptions
    status = page.locator("#treemap-status")
    assert status.inner_text().endswith(f"Its riskiest file has {descriptions[first_path]}")
    page.hover(f"#treemap > [aria-label^='{second_path}']")
    assert status.inner_text().startswith(f"{second_path}: {descriptions[second_path]}")


def test_every_table_cell_fits_the_viewport(visit, demo_report):
    page = visit(demo_report)
    page.evaluate(EXPAND_ALL_SCRIPT)
    assert page.locator("table:visible").count() == 6
    count_overflows = "all => all.filter((item) => item.scrollWidth > item.clientWidth + 1).length"
    for width in (320, 390, 600, 770, 840, 1030, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".table-container, td").evaluate_all(count_overflows) == 0, width
    page.set_viewport_size({"width": 390, "height": 800})
    verdict_cell = page.locator("#dormancy td:last-child").first
    assert verdict_cell.is_visible()
    label = verdict_cell.evaluate("cell => getComputedStyle(cell, '::before').content")
    assert label == '"Safe as test data"'


def test_tile_colour_shows_risk_per_line_and_not_size(repo, visit, tmp_path):
    files = {
        "large.py": generate_python_source("large", 300),
        "small.py": generate_python_source("small", 20),
    }
    repo.commit("Start", files)
    for index in range(1, 6):
        repo.edit("Fix a crash", "small.py", f"small_{index} =", f"small_x{index} =", days=200)
    report(repo, tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    large_class, small_class = (tile.get_attribute("class") for tile in page.locator(".tile").all())
    assert large_class < small_class  # The classes differ only in the digit of the risk level.


def test_dormancy_charts_and_table_match_the_dormancy_command(visit, demo_report, demo):
    page, dormancy = visit(demo_report), dormant.dormancy(demo)
    circles = page.locator("#dormancy .chart:not(.stem-chart) circle").all()
    y_values = [float(circle.get_attribute("cy").removesuffix("%")) for circle in circles]
    assert y_values == [100 - round(100 * point.surfaced) for point in dormancy.curve] != []
    latest = dormancy.releases[-1]
    tooltips = page.locator("#dormancy .stem-chart title").all_text_contents()
    assert tooltips[-1] == f"{latest.name}, {latest.date:%Y-%m-%d}: {latest.snoring:.1%}"
    page.click("#dormancy >> text=Show every release")
    assert page.locator("#dormancy td:last-child").all_text_contents() == [
        "yes" if release.snoring < 0.01 else "no" for release in reversed(dormancy.releases)
    ]
    assert "e-0" not in page.inner_text("main")
    assert page.locator("#dormancy tbody tr:visible").count() == len(dormancy.releases)


def test_page_fits_a_phone_in_dark_mode(visit, demo_report, markup_report):
    for path in (demo_report, markup_report):
        page = visit(path, width=340, color_scheme="dark")
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", background))) < 40
        page.click("#files td a")
        assert page.locator("dialog[open]").evaluate("dialog => dialog.scrollWidth") == 340


def test_markup_in_paths_and_subjects_is_escaped(visit, markup_report):
    page = visit(markup_report)
    paths = get_table_paths(page)
    assert MARKUP_PATH in paths and "__proto__/constructor.py" in paths
    assert len(set(paths)) == 6
    page.click("#files td a")
    assert page.inner_text("dialog[open] .path").replace("\n", "") == MARKUP_PATH
    assert page.text_content("summary .subject").startswith(f"Fix crash {MARKUP}")
    assert MARKUP[:30] in "".join(page.locator(".passages code").all_text_contents())
    assert (page.locator("img, h1 b").count(), page.locator("script").count()) == (0, 2)


def test_page_contains_no_address_author_or_password(markup_report):
    html = markup_report.read_text()
    assert "https://gitlab.com/o/r/-/commit/" in html and "[e-mail]" in html
    for private_text in ("ada@", "example.", "neil", "laptop", "cher.de", "Zebedee", "hunter2"):
        assert private_text not in html


@pytest.mark.parametrize(
    "name", ["button@2x.ios.js", "icon@dark.android.js", "lodash@4.17.fix.js", "getty@tty.sh"]
)
def test_file_name_with_at_sign_is_not_redacted(repo, name):
    repo.commit("Start", {f"ui/{name}": "a = 1\n"})
    repo.edit(f"Fix a crash in {name}", f"ui/{name}", "1", "2")
    html = report(repo).html
    assert f"ui/{name}" in html and "[e-mail]" not in html


def test_address_in_truncated_subject_is_redacted(repo):
    repo.commit("Start", {"a.py": generate_python_source("a")})
    subject = "Fix crash in the hook which was reported by harriet.smith@corp.example"
    repo.edit(subject, "a.py", "a_1 =", "a_one =")
    assert "harriet" not in report(repo).html


def test_snoring_fraction_is_not_rounded_across_the_threshold(demo):
    dormancy = dormant.dormancy(demo)
    releases = [
        replace(dormancy.releases[0], snoring=fraction, safe=fraction < 0.01)
        for fraction in (0.00996, 0.01004, 8e-4)
    ]
    assert list(map(dormancy.shown, releases)) == ["0.996%", "1.0%", "0.1%"]
    conclusion = replace(dormancy, releases=releases, last_safe_release="v1").conclusion
    assert "Of the 2 before it, 1 is not safe" in conclusion


def test_short_history_explains_the_missing_backtest(visit, markup_report):
    page = visit(markup_report)
    assert "could not be tested" in page.inner_text("#backtest-summary")
    assert "too short" in page.inner_text("#backtest")
    assert page.locator("#dormancy svg, #backtest svg").count() == 0


def test_report_on_one_empty_file_without_fix_or_remote(visit, repo, tmp_path):
    repo.commit("Start", {"a.py": ""})
    report(repo, tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert "No fixes were found" in page.inner_text("#about")
    page.click(".tile")
    assert "No past bug" in page.inner_text("dialog[open]")
    assert page.locator("a[href^=http]").count() == 0


def test_command_writes_the_same_page_as_the_function(demo_report, cli, tmp_path):
    process = cli("report", "-o", tmp_path / "new/page.html", cwd=demo_report.with_suffix(""))
    assert not process.stdout and "flagged" in process.stderr
    assert (tmp_path / "new/page.html").read_text() == demo_report.read_text()


def test_only_an_html_file_is_overwritten(demo, tmp_path):
    (tmp_path / "app.py").write_text("original")
    for name, expected_message in (("app.py", r"in \.html"), (".", "is a directory")):
        with pytest.raises(DormantError, match=expected_message):
            report(demo, tmp_path / name)
    assert (tmp_path / "app.py").read_text() == "original"
