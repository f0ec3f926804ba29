"""The docs' examples run, their links and quotations are true, and the reference is complete."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import phonokern
from phonokern.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = sorted((ROOT / "src").rglob("*.py"))

# What the docs of version 0.1.0 showed and today's do not. It must go on working.
RELEASED_COMMANDS = """
phonokern check demo/train/voice01 --lexicon demo/lexicon.dict
phonokern train demo/train/voice01 my.model --lexicon demo/lexicon.dict
phonokern align my.model demo/train/voice01 aligned --check-tier --report aligned.html
audio=demo/train/voice01/voice01_01.flac
phonokern align demo/synthetic.model $audio one --text "where is your book now"
"""
RELEASED_PROGRAM = """
import phonokern

audio = phonokern.read_audio("demo/train/voice01/voice01_01.flac")
results = phonokern.align(
    "demo/synthetic.model", audio.samples, rate=audio.rate, text="Where is your book now?"
)
for word in results.annotation.tier("words").intervals:
    print(word.start, word.end, word.label, word.confidence)
print(results.flagged, results.checks)
"""


def examples(page):
    """Blocks marked console or text need the reader's own files, and are not run."""
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


EXAMPLES = {page.name: examples(page) for page in PAGES if examples(page)}
EXAMPLES["0.1.0"] = [("sh", RELEASED_COMMANDS), ("python", RELEASED_PROGRAM)]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run_beside_a_demo(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo.folder, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in EXAMPLES[page]:
        if language == "python":
            exec(code, names)
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_on_the_readers_own_files_have_real_options(page):
    for line in re.findall(r"^\w*\$ +phonokern (.*)", page.read_text("utf-8"), re.M):
        command, words = main, shlex.split(line.partition(" > ")[0])
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command, line
        command.make_context("phonokern", words)


def test_the_source_names_only_pages_that_exist():
    named = {
        name for one in SOURCES for name in re.findall(r"docs/\S+\.md", one.read_text("utf-8"))
    }
    assert named and not [name for name in named if not (ROOT / name).exists()]


def test_troubleshooting_quotes_real_messages():
    nodes = (node for one in SOURCES for node in ast.walk(ast.parse(one.read_text("utf-8"))))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    cells = re.findall(
        r"^\| (`.*?`) \|", (ROOT / "docs/troubleshooting.md").read_text("utf-8"), re.M
    )
    quoted = re.findall(r"`(.*?)`", "".join(cells))
    assert quoted and not [message for message in quoted if message not in texts]


def commands(group):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from commands(command) if isinstance(command, click.Group) else [command]


def test_the_reference_names_every_option_and_public_name():
    named = set(re.findall(r"[\w-]+", (ROOT / "docs/reference.md").read_text("utf-8")))
    options = {o for c in commands(main) for p in c.params for o in p.opts if o.startswith("--")}
    assert not {*options, *phonokern.__all__} - named
