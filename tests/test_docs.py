"""The manual's examples run, and its lists match the product."""

import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import steed
from steed.cli.main import cli
from steed.plan.functions import ALIASES, FUNCTIONS, TOPICS
from steed.sql.reference import with_tables
from steed.sql.special_calls import SPECIAL_TOPICS

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = "datasets/sample-tweets.jsonl"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [line for line in lines if line.startswith(("steed ", "python -m datasets "))]


def queries(page):
    """Those in blocks, and those on `tweets` that fill a table's cell."""
    cells = re.findall(r"\| `(SELECT [^`]* tweets\b[^`]*)` \|", page.read_text())
    return [*(query for block in blocks(page, "sql") for query in block.splitlines()), *cells]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "datasets").mkdir()
    shutil.copy(ROOT / SAMPLE, tmp_path / SAMPLE)
    shutil.copytree(ROOT / "schemas", tmp_path / "schemas")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) or blocks(page, "python")],
    ids=lambda p: p.name,
)
def test_commands_and_programs_run(page, clone):
    for line in commands(page):
        command = [
            sys.executable,
            "-m",
            *shlex.split(line.removeprefix("python -m"), comments=True),
        ]
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
    for program in blocks(page, "python"):
        exec(program, {})


@pytest.mark.parametrize("page", [page for page in PAGES if queries(page)], ids=lambda p: p.name)
def test_queries_run(page, clone):
    with steed.connect() as db:
        db.import_json("tweets", ROOT / SAMPLE)
        for query in queries(page):
            result = db.sql(query)
            assert result.to_arrow().num_rows == len(result.fetchall())


def test_the_page_of_functions_is_current():
    page = (ROOT / "docs/functions.md").read_text()
    assert with_tables(page) == page, "run `make docs`"
    named = [name for name, function in FUNCTIONS.items() if function.doc]
    assert [name for name in named if f"| `{name}(" not in page] == []
    assert [alias for alias in ALIASES if f"`{alias}`" not in page] == []


def test_no_two_functions_share_a_name():
    entries = [
        pair for topic in (*TOPICS.values(), *SPECIAL_TOPICS.values()) for pair in topic.items()
    ]
    names = Counter(n for name, entry in entries if entry.doc for n in (name, *entry.aliases))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_command_and_option_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    wanted = [f"steed {name} " for name in cli.commands]
    wanted += [o for c in cli.commands.values() for p in c.params for o in p.opts if o[0] == "-"]
    assert [word for word in wanted if word not in text] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            text = (page.parent / target if target else page).read_text()
            headings = re.findall(r"^#+ (.*)$", text, re.MULTILINE)
            assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings]
