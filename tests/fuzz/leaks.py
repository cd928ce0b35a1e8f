"""Runs many different queries on one connection, and checks that memory stays flat.

python -m tests.fuzz.leaks QUERIES
"""

import gc
import io
import os
import sys
from contextlib import suppress
from random import Random
from typing import NamedTuple

import steed
from steed.model import regexes, texts
from steed_ext.memory import bytes_in_use
from tests.fuzz import specimens

KERNEL_SLACK = 8 << 10  # With threads, a few KB come and go from one round to the next.
_ROUNDS = 10
_TEXTS = [
    "SELECT * FROM t WHERE id <> {n} ORDER BY text LIMIT 5",
    "SELECT user.name AS c{n}, count(DISTINCT text), median(score), list(id) FROM t GROUP BY 1",
    "SELECT a.id, b.tags FROM t AS a JOIN t AS b ON a.id = b.id + {n} % 7",
    "SELECT tag.name, sum(id + {n}) OVER (ORDER BY id) FROM t, unnest(tags) AS tag",
    "SELECT id FROM t WHERE regexp_matches(text, 'w{n}|é') OR text LIKE '%{n}%'",
    "SELECT strftime(seen, '%Y {n}'), {{'k{n}': grid}}, exact * {n}.5 FROM t",
    "SELECT id, (SELECT max(u.id + {n}) FROM t AS u WHERE u.user = t.user) FROM t",
    "WITH RECURSIVE r(i) AS (SELECT {n} UNION ALL SELECT i + 1 FROM r WHERE i < {n} + 3) FROM r",
    "SELECT t['key {n}'], json_extract(user, '$.k{n}') FROM t WHERE id IN ({n}, 3)",
    "EXPLAIN ANALYZE SELECT id % 3, count(*) FROM t WHERE id < {n} GROUP BY ROLLUP (1)",
    "SELECT count(*) FROM t",
    # These fail: in the parser, in the binder, and while they run.
    "SELECT {n} FROM WHERE",
    "SELECT nothing{n}(id) FROM t",
    "SELECT * FROM t{n}",
    "SELECT CAST(text || '{n}' AS BIGINT) FROM t ORDER BY 1",
]
_FORMS = [
    lambda result: result.fetchall(),
    list,
    lambda result: next(iter(result), None),
    lambda result: None,
    repr,
    lambda result: result.to_arrow(),
    lambda result: next(iter(result.to_arrow_reader(3)), None),
    lambda result: result.to_pandas(),
    lambda result: result.write(io.BytesIO(), "csv"),
    lambda result: result.write(io.BytesIO(), "json"),
    lambda result: result.write(io.BytesIO(), "parquet"),
]


class Use(NamedTuple):
    kernel_bytes: int
    objects: int  # Blocks of Python's allocator, which count strings and numbers too.
    descriptors: int
    resident_bytes: int


def _use():
    for bounded in (regexes.compile_regex, regexes._bytes_of, texts._compile_like):
        bounded.cache_clear()  # Or they would still be filling, in a short run.
    gc.collect()
    with open("/proc/self/statm") as statm:
        resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")
    objects = sys.getallocatedblocks() or len(gc.get_objects())
    return Use(bytes_in_use(), objects, len(os.listdir("/proc/self/fd")), resident)


def measure(queries, rounds=_ROUNDS):
    """What is in use after each round. Each ends with the same table, so that they compare."""
    random = Random(0)
    documents = list(specimens.documents(random, 0, 50))
    with steed.connect(threads=2) as db:
        for turn in range(rounds):
            db.insert("t", documents)
            for n in range(turn * queries // rounds, (turn + 1) * queries // rounds):
                if n % 100 == 50:
                    db.insert("t", random.sample(documents, 2))
                text = _TEXTS[n % len(_TEXTS)]
                with suppress(*[steed.Error] * (text in _TEXTS[-4:])):
                    _FORMS[n % len(_FORMS)](db.sql(text.format(n=n)))
            db.sql("CREATE OR REPLACE TABLE t AS FROM t LIMIT 1")
            db.sql("FROM t").fetchall()
            yield _use()


def main():
    uses = []
    for use in measure(int(sys.argv[1])):
        print(use, flush=True)
        uses.append(use)
    # Libraries fill their caches in the first half.
    allowed = Use(KERNEL_SLACK, 2000, 0, 8 << 20)
    growth = Use(*(b - a for a, b in zip(uses[_ROUNDS // 2 - 1], uses[-1], strict=True)))
    print(f"Over the second half: {growth}")
    sys.exit(any(grown > most for grown, most in zip(growth, allowed, strict=True)))


if __name__ == "__main__":
    main()
