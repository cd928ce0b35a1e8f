"""Small databases of every stored form, and ways to read all that they hold."""

import io
import json
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random

import steed
from tests.protobuf.library import every_feature
from tests.protobuf.random_messages import random_message
from tests.protobuf.wire_format import framed
from tests.support.routes import LAYOUTS, exported_text

FORMS = [(source, layout) for source in ("json", "protobuf") for layout in LAYOUTS]

_QUERIES = {
    "json": [
        "SELECT * FROM t WHERE id % 3 = 1 ORDER BY text DESC, id",
        "SELECT mixed, count(*), sum(score), max(text), min(seen), sum(exact) FROM t"
        " GROUP BY ALL ORDER BY ALL",
        "SELECT id, upper(text), reverse(text), text.substr(2, 5), length(text), text LIKE '%é_',"
        " regexp_extract(text, '[a-z]+'), exact + 1, seen + lasted, year(day), hex(raw),"
        " CAST(seen AS VARCHAR), keys.k1030, grid[0][1], grid FROM t WHERE id > 2",
        "SELECT tag.name, count(DISTINCT id), list(tag.at) FROM t, unnest(tags) AS tag"
        " GROUP BY ALL ORDER BY 1",
        "SELECT a.id, b.user FROM t AS a JOIN t AS b ON a.user = b.user ORDER BY ALL LIMIT 9",
    ],
    "protobuf": [
        "SELECT * FROM t WHERE t IS NOT NULL",
        "SELECT t, count(*) FROM t GROUP BY ALL ORDER BY ALL",
    ],
}


def documents(random, start, stop):
    for id in range(start, stop):
        document = {
            "id": id,
            "text": "".join(random.choices(["word ", "é", "日本", "😀", '"\n'], k=id % 9)),
            "score": random.random(),
            "price": id / 4 if id % 9 else -0.0,
            "mixed": random.choice([1, 2.5, "one", None, True, [1, "a"], {"a": 1}]),
            "user": {"name": f"user {id % 5}", "verified": id % 2 == 0},
            "tags": [{"name": f"tag {n}", "at": [n, id][: id % 3]} for n in range(id % 4)],
            "grid": [[[n] * (id % 3), n, {"x": [[n]]}] for n in range(id % 3)],
            "exact": Decimal(f"{id}.12345678901234567890123"),
            "seen": datetime(2020, 1, 1) + timedelta(hours=id),
            "day": date(2020, 1, 1 + id % 28),
            "lasted": timedelta(seconds=id),
            "raw": random.randbytes(id % 4),
        }
        yield {
            key: value for key, value in document.items() if key == "id" or random.random() < 0.9
        }


def _messages(random, count):
    kind = every_feature("three")
    return kind, io.BytesIO(
        framed([random_message(random, kind, 2) for _ in range(count)], "varint")
    )


def create(path, source, layout):
    """The table `t` in two parts, beside another table and a view."""
    random = Random(0)
    with steed.connect(path, threads=1) as db:
        db.insert("other", [{"n": 0}])
        db.insert("other", [{"n": 1}])
        db.sql("CREATE OR REPLACE TABLE other AS SELECT n + 1 AS n FROM other")
        db.sql("CREATE VIEW seen AS SELECT n FROM other")
        if source == "json":
            deep = json.loads("[" * 40 + "1" + "]" * 40)
            wide = {"id": 90, "keys": {f"k{n}": n if n % 7 else [{"a": "b"}] for n in range(1040)}}
            db.insert("t", [*documents(random, 0, 70), {"id": 80, "deep": deep}], layout=layout)
            db.insert("t", [wide, *documents(random, 100, 104)])
        else:
            for count in (6, 2):
                kind, file = _messages(random, count)
                db.import_protobuf("t", file, proto=kind, layout=layout)


def append(db, source):
    if source == "json":
        db.insert("t", list(documents(Random(1), 200, 202)))
    else:
        db.import_protobuf("t", _messages(Random(1), 1)[1])


def _exported_messages(db):
    db.table("t").export(file := io.BytesIO(), framing="varint")
    return file.getvalue()


def _query(text):
    return lambda db: db.sql(text).fetchall()


def readings(source):
    """Functions of a database, by name. The text of their results can be compared."""
    found = {
        "names": lambda db: (db.tables(), db.views()),
        "documents": lambda db: list(db.table("t").documents()),
        "export": lambda db: exported_text(db.table("t")),
        **{text: _query(text) for text in ("FROM seen", *_QUERIES[source])},
    }
    return found | ({"messages": _exported_messages} if source == "protobuf" else {})
