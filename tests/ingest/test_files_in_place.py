"""A query on a raw file answers as the imported table does, and reads no more than it must."""

import gzip

import pytest

import steed
from tests.support.documents import numbered
from tests.support.oracle import assert_same, dump_lines
from tests.support.routes import WHOLE_AND_CUT

pytestmark = WHOLE_AND_CUT

DOCUMENTS = [*numbered(60), {"N": 1, "n": 60, "late": {"a": {"b": 1}, "c": [2]}}]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM {} AS t",
        "SELECT count(*) FROM {} AS t",
        "SELECT note, sum(n) FROM {} AS t GROUP BY ALL ORDER BY note",
        "SELECT late, late.a.b FROM {} AS t WHERE n > 58",
        "SELECT t['late']['c'], NOTE FROM {} AS t WHERE late IS NOT MISSING OR n = 1",
        "SELECT n, e FROM {} AS t, unnest(t.in) AS e",
        "SELECT e.x FROM {} AS t, unnest(t.in) AS e WHERE e.y IS MISSING",
        "SELECT keys(t) FROM {} AS t",
        "SELECT late.a FROM {} AS t LIMIT 2",
        "SELECT n FROM {} AS t LIMIT 9 OFFSET 20",
        "SELECT n FROM {} AS t WHERE n > 50 LIMIT 2",
        "SELECT max(n) FROM {} AS t LIMIT 1",
    ],
)
def test_same_answer_as_the_table(db, write, tmp_path, query):
    write(dump_lines(DOCUMENTS[:25]), "logs/a.json")
    write(gzip.compress(dump_lines(DOCUMENTS[25:])), "logs/b.json.gz")
    db.insert("stored", DOCUMENTS)
    expected = list(db.sql(query.format("stored")))
    assert expected
    assert_same(db.sql(query.format(f"'{tmp_path}/logs/*'")), expected)
    assert db.tables() == ["stored"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_bare_limit_stops_before_a_later_fault(db, write, pack):
    path = write(pack(dump_lines(DOCUMENTS) + b'{"unused":@}\n'))
    assert_same(db.sql(f"SELECT * FROM '{path}' LIMIT 20"), DOCUMENTS[:20])
    with pytest.raises(steed.InputError, match="line 62"):
        db.sql(f"SELECT n FROM '{path}' ORDER BY n LIMIT 20")


def test_a_bare_limit_counts_across_files(db, write, tmp_path):
    write(dump_lines(DOCUMENTS[:15]), "logs/a.json")
    write(dump_lines(DOCUMENTS[15:20]) + b"oops\n", "logs/b.json")
    assert_same(db.sql(f"SELECT * FROM '{tmp_path}/logs' LIMIT 20"), DOCUMENTS[:20])


def test_a_changed_file_is_read_again(db, write):
    for n in (1, 2):
        path = write(f'{{"n":{n}}}')
        assert db.sql(f"SELECT n FROM '{path}'").fetchall() == [(n,)]
