"""The manual's snippets run, its commands parse, and its links and reference are current."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from daskclust.cli.commands import daskclust
from docs.make_reference import PAGE, SHARED_OPTIONS, render_reference

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [
    README,
    ROOT / "CHANGELOG.md",
    ROOT / "benchmarks" / "papers" / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def read_page(page):
    return page.read_text(encoding="utf-8")


def get_relative_path(page):
    return page.relative_to(ROOT).as_posix()


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read_page(page), re.DOTALL | re.MULTILINE)


def find_commands(page):
    """Return the arguments of each daskclust command in the code blocks of `page`."""
    lines = "".join(find_code_blocks(page, r"\w*")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("daskclust ")]


def list_anchors(page):
    """Return the fragment that GitHub generates for each heading of `page`."""
    headings = re.findall(r"^#+ (.+)", read_page(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_code_blocks(page, "python")], ids=get_relative_path
)
def test_snippets_run(page, tmp_path):
    code = "\n".join(find_code_blocks(page, "python"))
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    "command", [command for page in PAGES for command in find_commands(page)], ids=" ".join
)
def test_commands_parse(command):
    name, *arguments = command
    assert daskclust.commands[name].make_context(name, arguments).args == []


@pytest.mark.parametrize("page", PAGES, ids=get_relative_path)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_page(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_readme_links_to_every_page():
    paths = [get_relative_path(page) for page in PAGES if page != README]
    assert [path for path in paths if f"]({path})" not in read_page(README)] == []


def test_reference_is_current():
    assert read_page(PAGE) == render_reference(), "run python -m docs.make_reference"


@pytest.mark.parametrize("name", SHARED_OPTIONS)
def test_reference_describes_shared_option_once(name):
    assert render_reference().count(f"| {SHARED_OPTIONS[name].help} |") == 1
