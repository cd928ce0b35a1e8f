"""The shell as a person meets it: keys in, a screen out."""

import os
import shlex
import stat
import sys

import pytest

import steed
from tests.shell.terminal import CTRL_C, CTRL_D, CTRL_R, TAB, UP, Terminal

LEFT = "\x1b[D"
POSTS = [
    {"id": i, "user": {"name": f"名{i}", "karma": i, "\x1b]0;x\x07<b>": 1}, "tags": [{"text": "a"}]}
    for i in range(300)
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shell")


@pytest.fixture(scope="module")
def terminal(folder):
    with steed.connect(folder / "db") as db:
        db.insert("posts", POSTS)
    program = "import sys; print('paged', len(sys.stdin.readlines()))"
    with Terminal(folder, "db", PAGER=shlex.join([sys.executable, "-c", program])) as terminal:
        yield terminal


def test_a_statement_spans_lines_until_its_semicolon(terminal):
    terminal.type("\x0cSELECT ';' AS mark, -- ;\r")
    terminal.wait_until(lambda: terminal.line == "  ...>")
    terminal.press("40 + 2 AS answer;\r")
    assert [";", "42"] in [line.split() for line in terminal.lines]


def test_help_needs_no_dot(terminal):
    assert ".schema" in terminal.enter("help")


def test_highlighting(terminal):
    terminal.type("\x0cselect 'a', b.from ")
    terminal.wait_until(lambda: terminal.lines[0] == "steed> select 'a', b.from")
    keyword, string, key = (terminal.screen.buffer[0][x].fg for x in (7, 15, 22))
    assert (keyword, string, key) == ("green", "brown", "default")
    terminal.press(CTRL_C)


def test_completion_shows_kinds_and_enter_takes_the_choice(terminal):
    tail = " FROM posts p WHERE id = 7;"
    terminal.type(f"\x0cSELECT p.user{tail}{LEFT * len(tail)}.")
    terminal.wait_for("<b>")
    menu = [line.split() for line in terminal.lines]
    assert ["name", "string"] in menu and ["karma", "integer"] in menu
    assert terminal.screen.title == ""
    terminal.type(TAB)
    terminal.wait_for("p.user.name FROM")
    terminal.type("\r")
    terminal.wait_until(lambda: "karma" not in terminal.text)
    terminal.press("\r")
    assert "名7" in terminal.text


def test_completion_sees_a_new_table(terminal):
    terminal.enter("CREATE TABLE fresh AS SELECT {'crisp': true} AS a;")
    terminal.type("FROM fresh SELECT a.")
    terminal.wait_for("crisp  boolean")
    terminal.press(CTRL_C)


def test_tab_looks_into_a_view(terminal):
    terminal.enter("CREATE VIEW people AS SELECT user AS person FROM posts;")
    terminal.type("FROM people SELECT person.")
    terminal.wait_for("SELECT person.")
    terminal.type(TAB)
    terminal.wait_for("karma")
    terminal.press(CTRL_C)


def test_an_error_or_ctrl_c_keeps_the_shell(terminal):
    assert 'did you mean "user"?' in terminal.enter("SELECT usr FROM posts; SELECT 6 * 7;")
    assert "42" not in terminal.text
    assert "error: " in terminal.enter(".schema \udcff")  # A byte that is not UTF-8.
    terminal.type("DROP TABLE posts;")
    terminal.wait_for("DROP TABLE posts;")
    terminal.press(CTRL_C)
    assert "300" in terminal.enter("SELECT count(*) FROM posts;")


def test_ctrl_c_stops_a_query(terminal):
    tables = ", ".join(f"posts {name}" for name in "abcde")
    endless = f"SELECT max(a.id * b.id + c.id * d.id + e.id) FROM {tables};"
    terminal.type(f"\x0cSELECT 'under' || 'way'; {endless}\r")
    terminal.wait_for("underway")
    terminal.press(CTRL_C)
    assert "interrupted" in terminal.text
    assert "300" in terminal.enter("SELECT count(*) FROM posts;")


def test_a_long_result_is_cut_short_and_can_be_paged(terminal):
    assert "300 rows" in terminal.enter("SELECT id FROM posts;")
    assert int(terminal.enter(".page").removeprefix("paged")) > 300


def test_a_chart_fills_the_window(terminal):
    terminal.enter("SELECT user.name, id FROM posts WHERE id IN (1, 2) ORDER BY id;")
    terminal.enter(".chart")
    assert terminal.lines[1:4] == ["id by name", "名1  1  " + "█" * 36, "名2  2  " + "█" * 72]


def test_history_is_private_and_outlives_the_shell(tmp_path):
    with Terminal(tmp_path) as first:
        assert "temporary" in first.text
        first.enter("SELECT 'old' ||\r'est';")
        first.enter("SELECT 'new' || 'er';")
        first.type(CTRL_D)
        assert first.exit_status() == 0
    assert stat.S_IMODE((tmp_path / "state/steed/history").stat().st_mode) == 0o600
    with Terminal(tmp_path, "made", columns=200) as second:
        second.type(UP)
        second.wait_for("'new' || 'er'")
        second.press(CTRL_C)
        second.type(f"{CTRL_R}old")
        second.wait_for("'est';")
        second.press("\r\r")
        assert "oldest" in second.text
        second.type(".quit\r")
        assert second.exit_status() == 0
    assert sorted(os.listdir(tmp_path)) == ["made", "state"]


def test_the_shell_works_with_no_place_for_history_and_no_pager(tmp_path):
    (tmp_path / "state").touch()
    with Terminal(tmp_path, PAGER=str(tmp_path / "absent")) as terminal:
        assert "history will not be kept" in terminal.text
        assert "42" in terminal.enter("SELECT 6 * 7;")
        assert "cannot run the pager" in terminal.enter(".page")
