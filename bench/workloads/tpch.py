"""The 22 queries of TPC-H, from `tpch.sql`. Every engine is given the same text."""

import re
from pathlib import Path

from bench.workloads.base import Query, Workload

# A comment that starts with the query's number names it. Further comments may follow.
_QUERY = re.compile(r"^-- (\d+) ([^\n]+)\n(?:--[^\n]*\n)*([^;]+);", re.MULTILINE)

QUERIES = {
    int(number): Query(f"Q{number} {title}", sql, ordered=True)
    for number, title, sql in _QUERY.findall(Path(__file__).with_suffix(".sql").read_text())
}

_ON_FILE = Query(
    "group on the raw file",
    """SELECT `l_shipmode` AS mode, count(*) AS n, sum(`l_quantity`) AS items FROM {file}
    GROUP BY mode""",
)

TPCH = Workload(
    dataset="tpch",
    table="lineitem",
    queries=tuple(QUERIES.values()),
    kinds={"l_shipmode": str, "l_quantity": int},
    on_file=_ON_FILE,
)
