"""The manual builds as a site, and its links, paths and commands lead somewhere."""

import inspect
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from markdown.extensions.toc import slugify
from public_api import members, public
from typer.main import get_command

from kids_bo import Tuner
from kids_bo.cli import app

ROOT = Path(__file__).parents[1]
OUTSIDE_THE_SITE = [ROOT / "README.md", ROOT / "CHANGELOG.md"]
PAGES = [*OUTSIDE_THE_SITE, *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(path):
    return path.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), flags=re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def build(config, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "-f", config, "-d", site]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    done = build(ROOT / "mkdocs.yml", folder)
    assert done.returncode == 0, done.stderr
    return folder


def test_the_site_builds_with_a_search_and_loads_nothing_from_other_hosts(site):
    assert "backlash" in read(site / "search/search_index.json")
    assert "Upgrading" in read(site / "changelog/index.html")
    for page in site.rglob("*.html"):
        assert not re.search(r'<(?:script|link|img)[^>]*(?:src|href)="(?:https?:)?//', read(page))


def test_a_broken_link_or_anchor_or_a_page_outside_the_nav_fails_the_build(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text("[A link](gone.md), [an anchor](index.md#nowhere)")
    (tmp_path / "docs/orphan.md").write_text("# Orphan")
    config = tmp_path / "mkdocs.yml"
    config.write_text(f"INHERIT: {ROOT / 'mkdocs.yml'}\nnav: [index.md]\nhooks: []\nwatch: []\n")
    done = build(config, tmp_path / "site")
    assert done.returncode != 0
    warnings = "".join(re.findall(r"^WARNING.*", done.stderr, flags=re.MULTILINE))
    assert "gone.md" in warnings
    assert "#nowhere" in warnings
    assert '"nav"' in warnings


def test_the_api_page_shows_every_public_name_and_nothing_else(site):
    shown = set(re.findall(r'<h[3-6] id="(kids_bo[\w.]+)"', read(site / "api/index.html")))
    names = public()
    classes = {name: thing for name, thing in names.items() if inspect.isclass(thing)}
    allowed = {f"{name}.{member}" for name, kind in classes.items() for member in members(kind)}
    assert shown - allowed == set(names)
    assert {"kids_bo.tuning.Tuner.ask", "kids_bo.policies.OFUGLB.tell"} <= shown


@pytest.mark.parametrize("page", OUTSIDE_THE_SITE, ids=lambda page: page.name)
def test_the_links_and_anchors_outside_the_site(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    assert links
    for path, anchor in links:
        target = ROOT / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), flags=re.MULTILINE)
            assert anchor in {slugify(heading, "-") for heading in headings}


@each_page
def test_the_files_and_tests_that_a_page_names_exist(page):
    folders = "benchmarks|examples|kids_bo|tests|tutorials"
    for path in re.findall(rf"[` ]((?:{folders})/[\w./-]*\w)", read(page)):
        assert (ROOT / path).exists()
    for path, test in re.findall(r"`([\w/]+\.py)::(test_\w+)`", read(page)):
        assert f"def {test}(" in read(ROOT / "tests" / path)


@each_page
def test_the_command_lines_parse(page):
    program = get_command(app)
    lines = re.findall(r"\bkids-bo (.*)", "".join(blocks(page, "sh")))
    mentions = re.findall(r"`kids-bo (\w[^`]*)`", prose(page))
    for line in lines + mentions:
        name, *arguments = shlex.split(line)
        assert name in program.commands
        # A sentence may name a command without its arguments.
        if arguments or line in lines:
            program.commands[name].make_context(name, arguments)


@each_page
def test_the_task_files_hold_arguments_of_the_tuner(page):
    for block in blocks(page, "toml"):
        task = tomllib.loads(block)
        task.pop("machine", None)
        if "variables" in task:
            Tuner(**task).ask(context=dict.fromkeys(task.get("context", ()), 0.0) or None)
