"""Completion, as a function of text and cursor. In each text, `|` is the cursor."""

import json
import random
from pathlib import Path

import pytest

import steed
from steed import vocabulary
from steed.cli.shell.catalog import Catalog
from steed.cli.shell.commands import COMMANDS
from steed.cli.shell.completion import complete
from steed.sql.dialect import Steed

POSTS = [
    {
        "id": 1,
        "user": {"name": "a", "home": {"city": "x"}, "from": 1},
        "tags": [{"text": "t", "spans": [{"at": 1}]}],
        "fee": 1,
        "record": {"$type": "p", "a.b": 1},
    },
    {"fee": "n/a"},
]
USER = ["name", "home", "from"]
ODD_KEYS = [
    "a b",
    'q"r',
    "it's",
    "select",
    "odd",
    "\x1b[2J",
    "a\nb",
    "\u202e",
    "",
    "*",
    "[*]",
    "名",
]


@pytest.fixture(scope="module")
def database():
    with steed.connect() as db:
        db.insert("posts", POSTS)
        db.insert("my likes", [{"post": 1, "who": {"nick": "n"}}])
        db.sql("CREATE VIEW people AS SELECT user AS person, tags FROM posts")
        yield db


def suggestions(database, marked):
    return complete(marked.replace("|", ""), marked.index("|"), Catalog(database), COMMANDS)


def texts(database, marked):
    return [found.text for found in suggestions(database, marked)]


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("SELECT user.| FROM posts", USER),
        ("SELECT user.|", USER),
        ("UPDATE peo|", ["people"]),
        ("TRUNCATE pos|", ["posts"]),
        ("UPDATE posts AS p SET p.user.| = 1", USER),
        ('UPDATE posts SET fee = l.who.| FROM "my likes" l', ["nick"]),
        ("DELETE FROM posts p WHERE p.user.|", USER),
        ("SELECT USER.H| FROM Posts", ["home"]),
        ("SELECT user.h|xx, id FROM posts", ["home"]),
        ("SELECT p.user.home.| FROM posts AS p", ["city"]),
        ("SELECT count(p.user.| FROM posts p", USER),
        ("SELECT user.from, p.user.|\n-- FROM x\nFROM posts p", USER),
        ("SELECT p['user'].| FROM posts p", USER),
        ("SELECT tags.| FROM posts", ["text", "spans"]),
        ("SELECT tags[0].spans[*].| FROM posts", ["at"]),
        ("SELECT g.| FROM posts, unnest(posts.tags) AS g", ["text", "spans"]),
        ("SELECT s.| FROM posts LEFT JOIN unnest(tags) g ON true, unnest(g.spans) s", ["at"]),
        ("SELECT e.t| FROM posts, unnest(tags) WITH ORDINALITY AS g(e, n)", ["text"]),
        ("FROM posts p WHERE EXISTS (SELECT 1 FROM unnest(p.tags) g WHERE g.s|)", ["spans"]),
        ("FROM posts p, unnest(p.t|", ["tags"]),
        ('FROM posts p JOIN "my likes" l ON p.id = l.who.|', ["nick"]),
        ("SELECT list_filter(tags, x -> x.t|) FROM posts", ["text"]),
        ("SELECT list_filter(tags, lambda x: x.t|) FROM posts", ["text"]),
        ("WITH c AS (SELECT user AS u, id FROM posts) SELECT c.| FROM c", ["u", "id"]),
        ("WITH c(v) AS (SELECT user FROM posts) SELECT 1 UNION SELECT v.| FROM c", USER),
        ('WITH c AS (SELECT who.| FROM posts) FROM "my likes"', []),
        ("SELECT s.g.| FROM (SELECT unnest(tags) g FROM posts) s", ["text", "spans"]),
        ("SELECT s.user.| FROM (SELECT * FROM posts) s", USER),
        ("SELECT s.| FROM (SELECT user.* FROM posts) s", USER),
        ('SELECT x.| FROM "my likes" x; SELECT 1 FROM posts x', ["post", "who"]),
        ('SELECT 1 FROM posts x UNION SELECT x.| FROM "my likes" x', ["post", "who"]),
        (".mode csv\nSELECT user.| FROM posts", USER),
        ("SELECT extract(year FROM user.|) FROM posts", USER),
        ("SELECT person.home.| FROM people", ["city"]),
        ("SELECT g.spans.| FROM people, unnest(tags) g", ["at"]),
        ("SELECT record.| FROM posts", ['"$type"', '"a.b"']),
        ("SELECT record.ty| FROM posts", ['"$type"']),
        ('SELECT record."$t| FROM posts', ['"$type"']),
        ('SELECT record."a|.b" FROM posts', ['"a.b"']),
        ("SELECT cit| FROM posts", ["user.home.city"]),
        ("SELECT count(*) AS total FROM posts ORDER BY tot|", ["total"]),
        ("SELECT pp| FROM posts ppp", ["ppp"]),
        ("SELECT * FROM |", ['"my likes"', "posts", "people", "unnest("]),
        ("SUMMARIZE po|", ["posts"]),
        ("sel|", ["select"]),
        ("SELECT * FROM posts GRO|", ["GROUP BY", "GROUPING SETS"]),
        ("SELECT * f|", ["false", "filter", "following", "from", "full join"]),
        ("SELECT date_tr|", ["date_trunc("]),
        ("SELECT 'user.|' FROM posts", []),
        ("SELECT 1 -- user.|", []),
        ("SELECT user.| FROM absent", []),
        (".t|", [".tables", ".timer"]),
        (".mode j|", ["jsonl", "json"]),
        (".schema posts user.h|", ["user.home"]),
        (".import t a.json --r|", ["--replace", "--root"]),
    ],
)
def test_suggestions(database, marked, expected):
    assert texts(database, marked) == expected


def test_paths_come_with_their_kinds(database):
    about = {found.text: found.about for found in suggestions(database, "SELECT | FROM posts")}
    assert about["fee"] == "integer | string"
    assert about["tags"] == "array of object"
    assert about["user"] == "object"


def test_files(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my data").mkdir()
    for name in ("a.json", "a\x1b.json"):
        Path("my data", name).touch()
    assert texts(database, ".read m|") == ["my\\ data/"]
    assert texts(database, ".import t my\\ data/|") == ["my\\ data/a.json"]
    assert texts(database, "FROM 'my data/a|") == ["my data/a.json"]


@pytest.mark.parametrize("lead", ["", "odd.", "odd.odd.odd."])
def test_every_key_is_offered_as_printable_sql_that_reads_it(db, lead):
    inner = {key: i for i, key in enumerate(ODD_KEYS)}
    db.insert("odd", inner | {"odd": {"odd": inner}})
    document = inner if lead.count(".") > 1 else inner | {"odd": {"odd": inner}}
    start, read = f"SELECT {lead}", []
    for text, replaces, about in suggestions(db, f"{start}| FROM odd"):
        assert text.isprintable()
        if about != "alias":
            read += db.sql(f"{start[: len(start) - replaces]}{text} FROM odd").fetchall()[0]
    assert sorted(map(json.dumps, read)) == sorted(map(json.dumps, document.values()))


def test_a_tree_is_read_once(db, monkeypatch):
    db.insert("wide", {f"g{i}": {f"k{j}": j for j in range(25)} for i in range(40)})
    catalog = Catalog(db)
    assert len(complete("FROM wide SELECT g7.", 20, catalog, COMMANDS)) == 25
    monkeypatch.delattr(steed.Database, "table")
    assert len(complete("FROM wide SELECT k24", 20, catalog, COMMANDS)) == 40


def test_any_text_can_be_completed(database):
    words = "SELECT FROM WITH AS JOIN UNION unnest posts people user tags x lambda group by"
    pieces = [*(f" {word}" for word in words.split()), *"..,,(())[]*;'\"\n ", "->", "/*", "İ"]
    generator, catalog = random.Random(7), Catalog(database)
    samples = ["".join(generator.choices(pieces, k=generator.randrange(14))) for _ in range(3000)]
    for text in [*samples, "(" * 3000, "FROM (" * 500, "SELECT " + "DISTINCT " * 3000]:
        cursor = generator.choice([len(text), generator.randint(0, len(text))])
        assert all(s.replaces <= cursor for s in complete(text, cursor, catalog, COMMANDS))


def test_the_reserved_words_are_those_that_need_quotes(db):
    words = [word for word in Steed.Tokenizer.KEYWORDS if word.isidentifier()]
    db.insert("t", dict.fromkeys(words, 7))

    def reads(word):
        try:
            return db.sql(f"SELECT {word} FROM t WHERE {word} = 7").fetchall() == [(7,)]
        except steed.Error:
            return False

    assert {word for word in words if not reads(word)} == vocabulary.RESERVED
