"""The manual's examples run, and its lists match the product."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import steed
from steed.cli.main import cli
from steed.plan.functions import ALIASES, FUNCTIONS

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = "datasets/sample-tweets.jsonl"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "datasets").mkdir()
    shutil.copy(ROOT / SAMPLE, tmp_path / SAMPLE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_commands_and_programs_run(page, clone):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    for line in lines:
        if line.startswith("steed "):
            command = [sys.executable, "-m", *shlex.split(line, comments=True)]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    programs = blocks(page, "python")
    assert programs
    for program in programs:
        exec(program, {})


def test_queries_run():
    queries = [q for block in blocks(ROOT / "docs/sql.md", "sql") for q in block.splitlines()]
    assert queries
    with steed.connect() as db:
        db.import_json("tweets", ROOT / SAMPLE)
        for query in queries:
            result = db.sql(query)
            assert result.to_arrow().num_rows == len(result.fetchall())


def test_every_function_is_listed_with_its_description():
    page = (ROOT / "docs/sql.md").read_text()
    listed = dict(re.findall(r"^\| `(\w+)`.*?\| (.*) \|$", page.partition("## Functions")[2], re.M))
    assert listed == {name: function.doc for name, function in FUNCTIONS.items() if function.doc}
    assert [alias for alias in ALIASES if f"`{alias}`" not in page] == []


def test_every_command_and_option_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    wanted = [f"steed {name} " for name in cli.commands]
    wanted += [o for c in cli.commands.values() for p in c.params for o in p.opts if o[0] == "-"]
    assert [word for word in wanted if word not in text] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./]*)(?:#([\w-]+))?\)", page.read_text()):
            text = (page.parent / target if target else page).read_text()
            headings = re.findall(r"^#+ (.*)$", text, re.MULTILINE)
            assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings]
