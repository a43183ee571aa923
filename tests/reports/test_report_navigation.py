"""Tests for the report's layout, browser history and keyboard navigation."""

import json
import shutil
import subprocess
from itertools import product

import pytest

import dormant
from tests.repos import Repo, generate_python_source

DEEP_DIRECTORY = "platform/infrastructure/deployment/ansible/roles"
# Lists the elements that are clipped by their own box, or overflow their tile or the viewport.
FIND_CLIPPED_SCRIPT = """() => [...document.querySelectorAll("body *")].filter((element) => {
  if (!element.checkVisibility() || element.matches("input")) return false;
  const isClipped = getComputedStyle(element).overflowX !== "visible"
    && element.scrollWidth > element.clientWidth + 1;
  const isTileLabel = element.matches(".name");
  const range = document.createRange();
  range.selectNodeContents(element);
  const content = (isTileLabel ? range : element).getBoundingClientRect();
  const container = (isTileLabel ? element.parentNode : document.body).getBoundingClientRect();
  const overflowsBottom = isTileLabel && content.bottom > container.bottom + 1;
  const overflowsSide = content.width && (content.right > container.right + 1 || content.left < -1);
  return isClipped || overflowsBottom || overflowsSide;
}).map((element) => element.outerHTML.slice(0, 120))"""
COUNT_UNLABELLED_TILES_SCRIPT = """() => [...document.querySelectorAll(".tile")].filter(
  (tile) => tile.offsetWidth > 100 && tile.offsetHeight > 70 && !tile.querySelector(".name")
).length"""


@pytest.fixture(scope="module")
def deep_report(tmp_path_factory):
    """Return the path of the report on a repository with deep directories and long names."""
    directory = tmp_path_factory.mktemp("deep")
    repo = Repo(directory / "deep")
    files = {"my tools/c++.py": generate_python_source("tool", 70)}
    for role in ("database", "balancer", "monitor"):
        files[f"{DEEP_DIRECTORY}/{role}_with_a_long_name/tasks/main.yml"] = "".join(
            f"- name: Install {role} {index}\n  package: name={role}{index}\n"
            for index in range(40)
        )
    for index in range(1, 9):
        source = generate_python_source(f"f{index}", 9 * index)
        files[f"app/m{index}/{'Long' * 12}{index}.py"] = source
    files |= {f"{name}.py": generate_python_source(name, 60) for name in ("old", "b", "c")}
    repo.commit("Start", files)
    repo.rename("old.py", "new.py")
    repo.edit(f"Fix a crash in {'x' * 90}", "new.py", "old_1 =", "old_one =", days=400)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DORMANT_CACHE_DIR", str(directory / "cache"))
        dormant.report(repo, directory / "deep.html", code=True)
    return directory / "deep.html"


def get_breadcrumbs(page):
    return page.locator("#breadcrumbs button").all_text_contents()


@pytest.mark.parametrize("width", [320, 480, 768, 1400])
def test_no_element_is_clipped(visit, deep_report, tmp_path, width):
    joint_report = tmp_path / "joint.html"
    # Whether a very long name fits a tile of about 100 by 70 pixels depends on the exact layout, so
    # the second repository has a fixed size.
    second_repo = Repo(tmp_path / "second")
    files = {f"src/m{index}.py": generate_python_source(f"m{index}", 100) for index in range(10)}
    second_repo.commit("Start", files)
    dormant.report([second_repo.path, deep_report.with_suffix("")], joint_report)
    fragments = (
        "",
        f"#in={DEEP_DIRECTORY}/",
        "#file=new.py",
        f"#file={DEEP_DIRECTORY}/monitor_with_a_long_name/tasks/main.yml",
    )
    for path, fragment in [*product([deep_report], fragments), (joint_report, "")]:
        page = visit(path, fragment, width=width)
        page.evaluate("document.querySelectorAll('details').forEach((item) => (item.open = true))")
        assert page.evaluate(FIND_CLIPPED_SCRIPT) == []
        assert page.evaluate(COUNT_UNLABELLED_TILES_SCRIPT) == 0
    file_table = page.locator("#files .table-container")
    assert file_table.evaluate("table => table.scrollWidth <= table.clientWidth")

    # This style clips the paths, which verifies that the script detects clipping.
    page.add_style_tag(
        content=".path { display: block; overflow: hidden; white-space: nowrap; width: 9em }"
    )
    assert page.evaluate(FIND_CLIPPED_SCRIPT)


@pytest.mark.parametrize(
    "selector", ["#treemap [aria-label^='b.py']", "#files td a", ".passages a"]
)
def test_double_click_leaves_the_file_dialog_open(visit, deep_report, selector):
    page = visit(deep_report, width=1900)
    history_length = page.evaluate("history.length")
    page.locator(selector).first.dblclick()
    page.wait_for_timeout(100)
    assert page.is_visible("dialog") and page.evaluate("history.length") == history_length + 1
    page.mouse.click(5, 300)
    page.wait_for_selector("dialog", state="hidden")


def test_back_undoes_zoom_and_closed_dialog_leaves_no_history_entry(visit, deep_report):
    page = visit(deep_report)
    page.dblclick("#treemap > [aria-label^='app/'] > .name")
    assert get_breadcrumbs(page) == ["deep", "app"]
    for close_dialog in (lambda: page.click("#close"), lambda: page.keyboard.press("Escape")):
        page.click("#files td a")
        close_dialog()
        page.wait_for_url("**#in=app/")
    page.go_back()
    assert get_breadcrumbs(page) == ["deep"] and not page.is_visible("dialog")


def test_reload_restores_the_view(visit, deep_report):
    page = visit(deep_report)
    page.click("#treemap > [aria-label^='my tools/'] > .name")
    page.click("#list-files")
    page.click("th >> text=Lines")
    page.click("nav >> text=Trend")
    page.click("#files td a")
    page.reload()
    assert page.inner_text("#file-title .path") == "my tools/c++.py"
    page.click("#close")
    page.wait_for_function("() => !location.hash.includes('file=')")
    assert get_breadcrumbs(page) == ["deep", "my tools"]
    assert page.input_value("#filter") == '"/my tools/"'
    assert page.inner_text("[aria-sort]") == "Lines"
    assert page.inner_text("#match-count") == "Showing 1 of 1 file"


def test_section_link_changes_the_url_and_keeps_the_view(visit, deep_report):
    is_in_viewport = "section => section.getBoundingClientRect().top < innerHeight"
    page = visit(deep_report)
    for _ in range(2):
        page.click("nav >> text=Trend")
    assert page.url.endswith("#trend") and page.locator("#trend").evaluate(is_in_viewport)
    page.go_back()
    page.wait_for_function("() => location.hash === '' && scrollY === 0")
    page.click("nav >> text=Map")
    page.click("#treemap > [aria-label^='app/'] > .name")
    assert page.url.endswith("#in=app/")
    page.click("nav >> text=Dormancy")
    assert page.url.endswith("#dormancy&in=app/")
    linked_page = visit(deep_report, "#dormancy&in=app/")
    assert get_breadcrumbs(linked_page) == ["deep", "app"]
    assert linked_page.locator("#dormancy").evaluate(is_in_viewport)


def test_link_to_a_missing_path_shows_an_explanation(visit, deep_report):
    page = visit(deep_report, "#file=old.py")
    assert "was renamed" in page.inner_text("dialog")
    page.click("dialog >> text=new.py")
    assert "1 past bug" in page.inner_text("dialog")
    page = visit(deep_report, "#file=%E0<b>.py&sort=constructor")
    assert "no such file" in page.inner_text("dialog")
    page = visit(deep_report, "#in=app/deleted/")
    assert "no directory app/deleted/" in page.inner_text("#treemap-status")
    assert page.evaluate("scrollY")


def test_arrow_keys_move_the_focus_in_their_direction(visit, deep_report):
    page = visit(deep_report)
    directions = {
        "ArrowRight": ("x", 1),
        "ArrowLeft": ("x", -1),
        "ArrowDown": ("y", 1),
        "ArrowUp": ("y", -1),
    }
    tiles = page.locator("#treemap > *").all()
    move_count = 0
    for tile, (key, (axis, sign)) in product(tiles, directions.items()):
        tile.press(key)
        old_box, new_box = tile.bounding_box(), page.locator(":focus").bounding_box()
        assert old_box == new_box or sign * (new_box[axis] - old_box[axis]) > 1
        move_count += old_box != new_box
    assert move_count >= 2 * len(tiles)
    outline = page.locator(":focus").evaluate("tile => getComputedStyle(tile, '::after').boxShadow")
    assert "3px" in outline
    page.press("#treemap > [aria-label^='app/']", "Enter")
    assert get_breadcrumbs(page) == ["deep", "app"]
    page.keyboard.press("Escape")
    assert page.get_attribute(":focus", "aria-label").startswith("app/")


def test_layout_and_history_work_in_firefox(deep_report, tmp_path):
    """Playwright cannot drive the system's Firefox, so a script in the page prints the results."""
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("There is no firefox on PATH.")
    script = f"""<script type="module">
      const $ = (selector) => document.querySelector(selector);
      const findClipped = {FIND_CLIPPED_SCRIPT};
      const waitForPopState = () => new Promise((resolve) => addEventListener("popstate", resolve));
      const results = [innerWidth, findClipped()];
      $("#treemap > [aria-label^='app/']").click();
      $("#files td a").click();
      results.push($("#breadcrumbs").children.length, $("dialog").open, findClipped());
      $("#close").click();
      await waitForPopState();
      history.back();
      await waitForPopState();
      results.push($("#breadcrumbs").children.length, $("dialog").open);
      dump(`results ${{JSON.stringify(results)}}\\n`);
    </script>"""
    (tmp_path / "page.html").write_text(deep_report.read_text() + script)
    (tmp_path / "frame.html").write_text('<iframe src="page.html" width="320" height="700">')
    # Disabling DNS prevents the browser from making network requests.
    preferences = ("browser.dom.window.dump.enabled", "network.dns.disabled")
    (tmp_path / "user.js").write_text(
        "".join(f'user_pref("{name}", true);\n' for name in preferences)
    )
    command = [firefox, "--headless", "--no-remote", "--profile", tmp_path, tmp_path / "frame.html"]
    with subprocess.Popen(
        ["timeout", "90", *command], env={"HOME": str(tmp_path)}, stdout=subprocess.PIPE, text=True
    ) as browser:
        result_lines = (line for line in browser.stdout if line.startswith("results "))
        results_json = next(result_lines, "null").removeprefix("results ")
        browser.terminate()
    assert json.loads(results_json) == [320, [], 2, True, [], 1, False]
