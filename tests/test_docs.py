"""Every `sh` and `python` example in the docs runs, page by page, in the demo repository."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def extract_examples(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text())


def extract_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*filter(extract_examples, PAGES)], ids=lambda page: page.stem)
def test_examples_run(page, demo, tmp_path):
    clone = shutil.copytree(demo, tmp_path / "demo")
    # One program for the page, since an example may use what an earlier one defined.
    program = "\n".join(
        code
        if language == "python"
        else f"__import__('subprocess').check_call({['bash', '-ec', code]})"
        for language, code in extract_examples(page)
    )
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.run(
        [sys.executable, "-c", program],
        cwd=clone,
        env=os.environ | {"PATH": search_path},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in extract_anchors(target), (path, anchor)
