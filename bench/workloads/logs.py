"""Narrow log lines, where the cost of each document counts for most."""

from datetime import UTC, datetime
from pathlib import Path
from random import Random

from bench.workloads.base import Literals, Query, Workload, first_and_last, stretches

_TIME_RANGE = """SELECT `service` AS name, count(*) AS n, avg(`latency`) AS mean FROM logs
    WHERE `ts` >= '{since}' AND `ts` < '{until}' GROUP BY name"""

QUERIES = (
    Query(
        "time range",
        _TIME_RANGE,
        # ClickHouse turned these strings into times as it imported them, as DuckDB did.
        dialects={"clickhouse": _TIME_RANGE.replace("`ts`", 'doc.ts.:"DateTime64(9)"')},
    ),
    Query(
        "LIKE",
        "SELECT `method` AS verb, count(*) AS n FROM logs WHERE `path` LIKE '%/12%' GROUP BY verb",
    ),
    Query(
        "group on many strings",
        """SELECT `client` AS address, count(*) AS n, sum(`bytes`) AS sent FROM logs
        GROUP BY address ORDER BY sent DESC, address LIMIT 20""",
        ordered=True,
    ),
    Query(
        "full sort",
        "SELECT `seq` AS line, `bytes` AS sent, `host` AS machine FROM logs ORDER BY sent, line",
        ordered=True,
        full_sort=True,
    ),
)

_ON_FILE = Query(
    "group on the raw file",
    """SELECT `service` AS name, count(*) AS n, avg(`latency`) AS mean FROM {file}
    WHERE `status` >= 500 GROUP BY name""",
)


def _literals(file: Path, runs: int, random: Random) -> list[Literals]:
    def spelled(seconds: int) -> str:
        return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S")

    first, last = (datetime.fromisoformat(line["ts"]).timestamp() for line in first_and_last(file))
    chosen = stretches(first, last, runs, random)
    return [{"since": spelled(since), "until": spelled(until)} for since, until in chosen]


LOGS = Workload(
    dataset="logs",
    table="logs",
    queries=QUERIES,
    kinds=dict.fromkeys(["ts", "service", "host", "client", "method", "path", "message"], str)
    | {"seq": int, "status": int, "bytes": int, "latency": float},
    on_file=_ON_FILE,
    literals=_literals,
    gzipped=True,
)
