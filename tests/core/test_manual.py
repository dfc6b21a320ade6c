import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer

from pwd_cli import data, models
from pwd_cli.running import build_app

ROOT = Path(__file__).parents[2]
PAGES = {page.relative_to(ROOT).as_posix(): page for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


def text(page):
    return page.read_text(encoding="utf-8")


def command_lines(page):
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^    (pwd-(?:data|models) .*)", text(page))]


def test_the_command_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs" / "write_commands.py"))["page"]()
    assert text(PAGES["docs/commands.md"]) == written, "Run: python docs/write_commands.py"


def test_every_command_line_in_the_manual_has_real_options():
    apps = {"pwd-data": data, "pwd-models": models}
    apps = {name: typer.main.get_command(build_app(app.__name__, "", app.COMMANDS)) for name, app in apps.items()}
    lines = [line for page in PAGES.values() for line in command_lines(page)]
    assert len(lines) > 50
    for program, name, *words in lines:
        known = {flag for each in apps[program].commands[name].params for flag in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if re.match("--?[a-z]", word)} <= known, (program, name, words)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text(PAGES[name])):
        file = PAGES[name].parent / target if target else PAGES[name]
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text(file))
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


def test_both_readmes_give_the_same_commands_and_figures():
    english, chinese = PAGES["README.md"], PAGES["README.zh-CN.md"]
    assert command_lines(english) == command_lines(chinese)
    assert set(re.findall(r"\d+\.\d+", text(english))) == set(re.findall(r"\d+\.\d+", text(chinese)))
