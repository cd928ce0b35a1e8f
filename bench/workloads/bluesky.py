"""Bluesky events: the five questions of JSONBench, with ties broken, and a range of time."""

from pathlib import Path
from random import Random

from bench.workloads.base import Literals, Query, Workload, first_and_last, stretches

# The order in which JSONBench has ClickHouse keep the events.
SORT_BY = ("kind", "commit.operation", "commit.collection", "did", "time_us")

_CREATED = "FROM events WHERE `kind` = 'commit' AND `commit.operation` = 'create'"
POSTS = f"{_CREATED} AND `commit.collection` = 'app.bsky.feed.post'"

_BY_COLLECTION = "SELECT `commit.collection` AS event, count(*) AS n FROM events GROUP BY event"
_BY_HOUR = f"""SELECT `commit.collection` AS event, {{}} AS h, count(*) AS n {_CREATED}
    AND `commit.collection` IN ('app.bsky.feed.post', 'app.bsky.feed.repost', 'app.bsky.feed.like')
    GROUP BY event, h ORDER BY h, event"""

FIVE = (
    Query(
        "events by collection",
        f"{_BY_COLLECTION} ORDER BY n DESC, event",
        ordered=True,
        dialects={
            # With a type hint, a string that is missing reads as empty.
            "clickhouse-tuned": f"""SELECT nullIf(event, '') AS collection, n
            FROM ({_BY_COLLECTION}) ORDER BY n DESC, collection"""
        },
    ),
    Query(
        "users by collection",
        f"""SELECT `commit.collection` AS event, count(*) AS n, count(DISTINCT `did`) AS users
        {_CREATED} GROUP BY event ORDER BY n DESC, event""",
        ordered=True,
    ),
    Query(
        "events by hour",
        _BY_HOUR.format("hour(make_timestamp(`time_us`))"),
        ordered=True,
        dialects={
            "clickhouse": _BY_HOUR.format("hour(fromUnixTimestamp64Micro(`time_us`, 'UTC'))"),
            "polars": _BY_HOUR.format("EXTRACT(hour FROM CAST(`time_us` AS TIMESTAMP))"),
        },
    ),
    Query(
        "first to post",
        f"""SELECT `did` AS who, min(`time_us`) AS earliest {POSTS}
        GROUP BY who ORDER BY earliest, who LIMIT 3""",
        ordered=True,
    ),
    Query(
        "longest span of posts",
        f"""SELECT `did` AS who, max(`time_us`) - min(`time_us`) AS span {POSTS}
        GROUP BY who ORDER BY span DESC, who LIMIT 3""",
        ordered=True,
    ),
)

_TIME_RANGE = Query(
    "time range",
    """SELECT `commit.operation` AS operation, count(*) AS n FROM events
    WHERE `time_us` >= {since} AND `time_us` < {until} GROUP BY operation""",
)

_ON_FILE = Query(
    "group on the raw file",
    "SELECT `commit.collection` AS event, count(*) AS n FROM {file} GROUP BY event",
)


def _literals(file: Path, runs: int, random: Random) -> list[Literals]:
    first, last = (event["time_us"] for event in first_and_last(file))
    return [{"since": a, "until": b} for a, b in stretches(first, last, runs, random)]


BLUESKY = Workload(
    dataset="bluesky",
    table="events",
    queries=FIVE,
    kinds=dict.fromkeys([*SORT_BY, "commit.record.text", "commit.record.subject.uri"], str)
    | {"time_us": int},
    analyst_queries=(_TIME_RANGE,),
    on_file=_ON_FILE,
    literals=_literals,
)
