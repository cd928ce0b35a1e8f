"""The short cuts for keys that repeat or rise give what hashing and sorting would."""

from itertools import groupby
from random import Random

import duckdb
import orjson
import pytest

import steed
from steed.model.numbering import Numbering
from steed_ext.memory import Rows
from steed_ext.objects import from_objects, to_objects
from steed_ext.runs import find_runs, is_sorted, rows_of_runs, run_lengths, spread_runs

# In SQL's order. Neighbours in one list are equal.
LADDER = [
    [False], [True], [-3], [1, 1.0], [1.5], [2**70], [""], ["a"], ["abcdefgh"], ["abcdefgh1"],
    ["abcdefgh12345678"], ["abcdefgh12345679"], ["é"], [[1], [1.0]], [{"a": 1}], [None],
]  # fmt: skip


def spelled(chance, ranks):
    return from_objects([chance.choice(LADDER[rank]) for rank in ranks])


@pytest.mark.parametrize("seed", range(30))
def test_rising_stretches_are_numbered_as_a_dict_would(seed):
    chance = Random(seed)
    table, numbers = Numbering(2), {}
    for _ in range(6):
        rows = []
        for _ in range(chance.choice([0, 1, 2, 3])):
            rank, start = chance.randrange(len(LADDER)), chance.randrange(3000)
            for n in range(start, start + chance.choice([1, 5, 400])):
                rows += [(rank, f"user {n:05}")] * chance.choice([1, 1, 2, 11])
        keys = [spelled(chance, [row[0] for row in rows]), from_objects([row[1] for row in rows])]
        expected = [numbers.setdefault(row, len(numbers)) for row in rows]
        assert list(table.assign(keys, len(rows))) == expected
    assert to_objects(table.keys()[1]) == [name for _, name in numbers]


def test_only_keys_that_rise_go_unhashed():
    names = [f"user {n:05}" for n in range(5000)]
    table = Numbering(1)
    for start, stop in [(0, 1000), (3000, 4000), (999, 3001), (4000, 5000)]:
        table.assign([from_objects(names[start:stop])], stop - start)
    assert (table.is_sorted, table.size) == (True, 5000)
    order = Random(0).sample(range(5000), 5000)
    ids = table.assign([from_objects([names[i] for i in order])], 5000)
    assert table.is_hashed
    assert to_objects(table.keys()[0].take(ids)) == [names[i] for i in order]


@pytest.mark.parametrize("seed", range(20))
def test_runs_are_found_and_spread(seed):
    chance = Random(seed)
    rows = []
    for _ in range(chance.randrange(1, 12)):
        row = chance.choice([None, 1, 2, True]), chance.randrange(2)
        rows += [row] * chance.choice([1, 15, 511, 512, 700])
    lengths = [len(list(run)) for _, run in groupby(map(repr, rows))]
    vectors = [from_objects(column) for column in zip(*rows, strict=True)]
    offsets = find_runs(vectors, len(rows), 1)
    assert to_objects(run_lengths(offsets)) == lengths
    owners = [i for i, length in enumerate(lengths) for _ in range(length)]
    assert list(spread_runs(offsets, Rows(range(len(lengths))))) == owners
    odd = rows_of_runs(offsets, Rows(range(1, len(lengths), 2)))
    assert list(odd) == [row for row, owner in enumerate(owners) if owner % 2]
    assert find_runs(vectors, len(rows), len(rows) // len(lengths) + 1) is None


def test_sorted_rows_are_told_from_others():
    chance, null = Random(0), len(LADDER) - 1
    for _ in range(600):
        ways = [(chance.random() < 0.5, chance.random() < 0.5) for _ in range(2)]

        def place(row, ways=ways):
            return [
                (-99 if first else 99) if rank == null else -rank if down else rank
                for rank, (down, first) in zip(row, ways, strict=True)
            ]

        ranks = [*chance.sample(range(null), 2), null]
        rows = [chance.choices(ranks, k=2) for _ in range(3)]
        keys = [(spelled(chance, [row[i] for row in rows]), *way) for i, way in enumerate(ways)]
        assert is_sorted(keys, len(rows)) == (rows == sorted(rows, key=place))


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    """Three files, each sorted; their ranges of keys touch, and the last lies over the others."""
    chance, directory = Random(0), tmp_path_factory.mktemp("sorted")
    rows = [
        (chance.choice("aab"), f"long.shared.prefix.{chance.choice('wxxxyz')}",
         f"user {chance.randrange(4000):04}", 1_700_000_000_000_000 + n * 7_654_321)
        for n in range(18_000)
    ]  # fmt: skip
    first, last = sorted(rows[:12_000]), sorted(rows[12_000:])
    with steed.connect(directory / "db") as db:
        for i, piece in enumerate([first[:6000], first[6000:], last]):
            documents = [
                {"kind": kind, "topic": None if "z" in topic else topic, "who": who, "us": us}
                for kind, topic, who, us in piece
            ]
            (directory / f"{i}.jsonl").write_bytes(b"\n".join(map(orjson.dumps, documents)))
            db.import_json("e", directory / f"{i}.jsonl")
    peer = duckdb.connect()
    peer.execute(f"CREATE TABLE e AS FROM '{directory}/*.jsonl'")
    return directory / "db", peer


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT topic, count(*), count(topic), sum(us % 7) FROM e GROUP BY ALL ORDER BY ALL",
        "SELECT upper(kind), topic IS NULL, count(*) FROM e GROUP BY ALL ORDER BY ALL",
        "SELECT topic, count(DISTINCT who) FROM e WHERE kind = 'a' GROUP BY ALL ORDER BY ALL",
        """SELECT who, min(us), max(us) FROM e WHERE kind = 'a' AND topic = 'long.shared.prefix.x'
           GROUP BY ALL ORDER BY ALL""",
        """SELECT topic, hour(make_timestamp(us)), minute(make_timestamp(-us)), count(*) FROM e
           WHERE topic NOT LIKE '%x' AND us % 3 = 0 GROUP BY ALL ORDER BY ALL""",
        "SELECT count(*), sum(us % 11) FROM e WHERE kind = 'b' OR topic IS NULL",
        "SELECT count(*) FROM e WHERE kind = 'c'",
        "SELECT us FROM e ORDER BY kind, topic, who, us LIMIT 50",
        """SELECT count(*), sum(a.us - b.us) FROM e AS a ASOF JOIN e AS b
           ON a.kind = b.kind AND a.topic = b.topic AND a.us > b.us""",
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_queries_on_sorted_parts_agree_with_duckdb(events, sql, threads):
    path, peer = events
    expected = peer.execute(sql).fetchall()
    with steed.connect(path, threads=threads) as db:
        for _ in range(2):  # Runs are known only of what has been decoded.
            assert db.sql(sql).fetchall() == expected


def test_parts_of_one_string_each_get_their_own_verdict(tmp_path):
    with steed.connect(tmp_path / "db") as db:
        for a, b in ["xy", "yx", "xx", "xy", "x5"]:
            documents = [{"a": a, "b": b, "n": n} for n in range(2100)]
            db.insert("t", documents, partition_by="a || b")
        for _ in range(2):
            assert db.sql("SELECT count(*) FROM t WHERE a < b AND n > 99").fetchall() == [(4000,)]
            with pytest.raises(steed.DataError):
                db.sql("SELECT count(*) FROM t WHERE b::INT = 5").fetchall()


def test_an_error_in_a_stretch_is_raised_only_if_its_rows_are_kept(tmp_path):
    with steed.connect(tmp_path / "db") as db:
        db.insert("t", [{"v": v, "w": w} for v, w in [(5, 1), ("5", 2)] for _ in range(3000)])
        for _ in range(2):
            assert db.sql("SELECT count(*) FROM t WHERE v = 5 AND w = 1").fetchall() == [(3000,)]
            with pytest.raises(steed.DataError):
                db.sql("SELECT count(*) FROM t WHERE v = 5 AND w > 0").fetchall()
