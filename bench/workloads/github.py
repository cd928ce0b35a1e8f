"""GitHub events, which are wide, and have another shape for each type."""

from bench.workloads.base import Query, Workload

_AUTHORS = (
    "SELECT {} AS author, count(*) AS n FROM {} GROUP BY author ORDER BY n DESC, author LIMIT 20"
)

QUERIES = (
    Query(
        "unnest and group",
        _AUTHORS.format("c.author.name", "events, unnest(`payload.commits`) AS c"),
        ordered=True,
        dialects={
            "duckdb": _AUTHORS.format(
                "name",
                """(SELECT unnest(list_transform(`payload.commits`, lambda c: c.author.name))
                AS name FROM events)""",
            ),
            "clickhouse": _AUTHORS.format(
                "name", "events ARRAY JOIN doc.payload.commits[].author.name.:String AS name"
            ),
            "polars": _AUTHORS.format(
                "c.author.name",
                """(SELECT unnest(`payload.commits`) AS c FROM events
                WHERE array_length(`payload.commits`) > 0) AS commits""",
            ),
        },
    ),
    Query(
        "group on many strings",
        """SELECT `repo.name` AS repository, count(*) AS n, sum(`payload.size`) AS commits
        FROM events WHERE `type` = 'PushEvent'
        GROUP BY repository ORDER BY n DESC, repository LIMIT 20""",
        ordered=True,
    ),
    Query(
        "LIKE",
        """SELECT `type` AS event, count(*) AS n FROM events
        WHERE `payload.comment.body` LIKE '%stan%' GROUP BY event""",
    ),
    Query(
        "few rows of text",
        """SELECT `repo.name` AS repository, `payload.pull_request.title` AS title,
        `payload.pull_request.body` AS body FROM events
        WHERE `payload.pull_request.additions` > 5000""",
    ),
)

_ON_FILE = Query(
    "group on the raw file",
    "SELECT `type` AS event, count(*) AS n, max(`repo.id`) AS newest FROM {file} GROUP BY event",
)

GITHUB = Workload(
    dataset="github",
    table="events",
    queries=QUERIES,
    kinds={
        "type": str,
        "org.login": str,
        "repo.id": int,
        "repo.name": str,
        "payload.size": int,
        "payload.comment.body": str,
        "payload.pull_request.additions": int,
        "payload.pull_request.base.repo.language": str,
        "payload.pull_request.body": str,
        "payload.pull_request.merged": bool,
        "payload.pull_request.title": str,
    },
    on_file=_ON_FILE,
    gzipped=True,
)
