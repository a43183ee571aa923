"""Measure the cost of generating a report, and how soon its page is usable in Chromium."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from playwright.sync_api import Browser, sync_playwright

from benchmarks.speed.timing import DORMANT_COMMAND, time_command, use_cold_cache

# Both scripts yield the milliseconds until the frame that shows the result has been painted.
WAIT_FOR_PAINT = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"
TIME_LOAD_SCRIPT = f"""window.usableTime = (async () => {{
  while (!document.querySelector(".tile") || !document.querySelector("#files td")) {{
    {WAIT_FOR_PAINT}
  }}
  {WAIT_FOR_PAINT}
  return performance.now();
}})()"""
TIME_CLICK_SCRIPT = f"""async (element) => {{
  const startTime = performance.now();
  element.click();
  {WAIT_FOR_PAINT}
  return performance.now() - startTime;
}}"""
# A click on these zooms the treemap, sorts the table, and opens the dialog of a file.
ACTION_SELECTORS = ("#treemap > .tile", "[data-sort-key=path]", ".passages a")


class PageTimes(NamedTuple):
    """The measurements of one page load."""

    usable_seconds: float  # until the treemap and the table are painted
    cpu_seconds: float  # of the tab, until then
    slowest_action_seconds: float


def measure_generation(repo: str, page_path: Path) -> None:
    """Write the report of `repo` to `page_path`, and print its cost relative to a cold scan."""
    scan_path = page_path.with_suffix(".json")
    with use_cold_cache() as env:
        scan_usage = time_command(
            *DORMANT_COMMAND, "scan", repo, "--format", "json", "-o", scan_path, env=env
        )
    riskiest_path = json.loads(scan_path.read_text())["files"][0]["path"]
    arguments_by_label = {
        "report, cold": ["report", repo, "-o", page_path],
        "report, warm": ["report", repo, "-o", page_path],
        "explain, warm": ["explain", riskiest_path, "--repo", repo],
    }
    with use_cold_cache() as env:
        for label, arguments in arguments_by_label.items():
            usage = time_command(*DORMANT_COMMAND, *arguments, env=env)
            cpu_ratio = usage.cpu_seconds / scan_usage.cpu_seconds
            memory_ratio = usage.peak_megabytes / scan_usage.peak_megabytes
            print(
                f"  {label}: {usage.seconds:.2f} s, {usage.cpu_seconds:.2f} CPU s,"
                f" {usage.peak_megabytes:.0f} MB; {cpu_ratio:.2f}x the CPU time and"
                f" {memory_ratio:.2f}x the memory of a cold scan"
            )


def measure_page(browser: Browser, page_path: Path) -> PageTimes:
    """Load the page in a new offline tab, and perform each action once."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.add_init_script(TIME_LOAD_SCRIPT)
        devtools = context.new_cdp_session(page)
        devtools.send("Performance.enable")
        page.goto(page_path.resolve().as_uri())
        usable_milliseconds = page.evaluate("window.usableTime")
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        cpu_seconds = next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
        slowest_milliseconds = max(
            page.locator(selector).first.evaluate(TIME_CLICK_SCRIPT)
            for selector in ACTION_SELECTORS
        )
    return PageTimes(usable_milliseconds / 1000, cpu_seconds, slowest_milliseconds / 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "inputs", nargs="+", metavar="REPO", help="a repository, or an existing report to load"
    )
    parser.add_argument("--chromium", default=shutil.which("chromium"), help="the executable")
    parser.add_argument("--runs", type=int, default=5, help="the page loads to take the median of")
    args = parser.parse_args()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        browser = playwright.chromium.launch(executable_path=args.chromium)
        for source in args.inputs:
            print(source, flush=True)
            page_path = Path(source)
            if not page_path.is_file():
                page_path = Path(directory, "report.html")
                measure_generation(source, page_path)
            runs = [measure_page(browser, page_path) for _ in range(args.runs)]
            times = PageTimes(*map(median, zip(*runs, strict=True)))
            print(
                f"  page: {page_path.stat().st_size / 1e6:.2f} MB, usable in"
                f" {times.usable_seconds:.2f} s, {times.cpu_seconds:.2f} CPU s; slowest action"
                f" {times.slowest_action_seconds:.2f} s"
            )


if __name__ == "__main__":
    main()
