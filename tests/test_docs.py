"""Links lead somewhere, and commands are spelt as the program takes them. The guides' examples run in tests/web."""

import re
import shlex
from importlib.metadata import version

import pytest
import typer

from adheed.cli.main import app
from tests.support.tools import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], path


def test_commands_and_their_options():
    text = "\n".join(page.read_text() for page in PAGES)
    lines = re.findall(
        r"(?:^(?:\$ )?|\$\()adheed ([a-z].*?)(?:\)|  +#| [|>]|$)",
        "\n".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL)),
        re.MULTILINE,
    )
    lines += re.findall(r"`adheed ([a-z][^`\n]*)`", text)
    assert len(lines) > 80
    for line in lines:
        command, words = typer.main.get_command(app), shlex.split(line.replace("…", ""))
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= known, line


def test_the_changelog_has_this_version():
    assert f"\n## {version('adheed')}\n" in (ROOT / "CHANGELOG.md").read_text()
