"""A third of the queries, and a seed, that show whether speed holds where nobody tuned for it.

Do not profile these, or change Steed for their sake. TPC-H has none: Steed was built on all 22.
"""

from bench.workloads.base import Query
from bench.workloads.bluesky import POSTS
from bench.workloads.carts import on_items
from bench.workloads.parcels import CLICKHOUSE_RINGS

HELD_OUT_SEED = 4177


def _commonest(name: str, sql: tuple[str, str], **dialects: tuple[str, str]) -> Query:
    """Make a query for the twenty commonest values, from an expression and its FROM clause."""
    text = "SELECT {} AS item, count(*) AS n {} GROUP BY item ORDER BY n DESC, item LIMIT 20"
    texts = {dialect: text.format(*parts) for dialect, parts in dialects.items()}
    return Query(name, text.format(*sql), ordered=True, dialects=texts)


def _polars_elements(path: str, table: str) -> str:
    return f"FROM (SELECT unnest(`{path}`) AS e FROM {table} WHERE array_length(`{path}`) > 0) AS t"


_TWEETS = (
    _commonest(
        "hashtags",
        ("e.text", "FROM tweets, unnest(`entities.hashtags`) AS e"),
        duckdb=("e.text", "FROM (SELECT unnest(`entities.hashtags`) AS e FROM tweets)"),
        clickhouse=("e", "FROM tweets ARRAY JOIN doc.entities.hashtags[].text.:String AS e"),
        polars=("e.text", _polars_elements("entities.hashtags", "tweets")),
    ),
    _commonest("screen names", ("`user.screen_name`", "FROM tweets WHERE `user.id` IS NOT NULL")),
    _commonest("words in the text", ("`lang`", "FROM tweets WHERE `text` LIKE '%the%sha%'")),
    Query(
        "distinct users",
        """SELECT `lang` AS tongue, count(DISTINCT `user.id`) AS users FROM tweets
        WHERE `lang` IS NOT NULL GROUP BY tongue""",
    ),
    Query(
        "retweets by client",
        """SELECT `source` AS client, count(*) AS n,
        sum(CASE WHEN `retweeted_status.id` IS NULL THEN 0 ELSE 1 END) AS retweets FROM tweets
        WHERE `user.statuses_count` > 1000 GROUP BY client ORDER BY n DESC, client LIMIT 20""",
        ordered=True,
    ),
    Query(
        "full sort by name",
        """SELECT `user.screen_name` AS author, `id` AS tweet, `text` AS body FROM tweets
        WHERE `user.id` IS NOT NULL ORDER BY author, tweet""",
        ordered=True,
        full_sort=True,
    ),
)

_LIKES = (
    "FROM events WHERE `commit.collection` = 'app.bsky.feed.like' AND `commit.operation` = 'create'"
)
_BLUESKY = (
    _commonest(
        "languages of posts",
        ("e", "FROM events, unnest(`commit.record.langs`) AS e"),
        duckdb=("e", "FROM (SELECT unnest(`commit.record.langs`) AS e FROM events)"),
        clickhouse=(
            "e",
            'FROM events ARRAY JOIN doc.commit.record.langs.:"Array(Nullable(String))" AS e',
        ),
        polars=("e", _polars_elements("commit.record.langs", "events")),
    ),
    # A subject is a string or an object, so DuckDB keeps it as JSON and Polars as text.
    _commonest(
        "most liked",
        ("`commit.record.subject.uri`", _LIKES),
        duckdb=("`commit.record.subject` ->> 'uri'", _LIKES),
        polars=("`commit.record.subject` ->> 'uri'", _LIKES),
    ),
    Query(
        "posts with a word",
        f"""SELECT `did` AS who, `commit.record.text` AS body {POSTS}
        AND `commit.record.text` LIKE '%#sta%'""",
    ),
)

_GITHUB = (
    Query(
        "merged by language",
        """SELECT `payload.pull_request.base.repo.language` AS written_in, count(*) AS n,
        avg(`payload.pull_request.additions`) AS added FROM events
        WHERE `payload.pull_request.merged` GROUP BY written_in""",
    ),
    Query(
        "repositories by organization",
        """SELECT `org.login` AS organization, count(DISTINCT `repo.id`) AS repositories,
        count(DISTINCT `type`) AS kinds, count(*) AS n FROM events WHERE `org.login` IS NOT NULL
        GROUP BY organization ORDER BY n DESC, organization LIMIT 20""",
        ordered=True,
    ),
)

_PERCENTILE = "SELECT `service` AS name, {} AS slow FROM logs WHERE `method` = 'POST' GROUP BY name"
_LOGS = (
    Query(
        "percentile",
        _PERCENTILE.format("quantile_cont(`latency`, 0.99)"),
        dialects={"clickhouse": _PERCENTILE.format("quantileExactInclusive(0.99)(`latency`)")},
    ),
    Query(
        "failures by host",
        """SELECT `host` AS machine, count(*) AS n,
        sum(CASE WHEN `message` LIKE '%timed out%' THEN 1 ELSE 0 END) AS timeouts,
        max(`latency`) AS slowest FROM logs WHERE `status` <> 304 GROUP BY machine""",
    ),
)

_CORNERS = """SELECT `properties.zone` AS kind, max({0}) AS most, avg({0}) AS mean FROM parcels
    GROUP BY kind"""
_PARCELS = (
    Query(
        "corners of outlines",
        _CORNERS.format("len(list_extract(`geometry.coordinates`, 1))"),
        dialects={
            "clickhouse": _CORNERS.format(f"length({CLICKHOUSE_RINGS}[1])"),
            "polars": _CORNERS.format("array_length(array_get(`geometry.coordinates`, 1))"),
        },
    ),
    Query(
        "rough districts",
        """SELECT `properties.district` AS place, stddev_samp(`properties.elevation`) AS spread,
        sum(`properties.area` * `properties.slope`) / sum(`properties.area`) AS steepness
        FROM parcels GROUP BY place ORDER BY steepness DESC LIMIT 20""",
        ordered=True,
    ),
)

_CARTS = (
    on_items(
        "dear products",
        """SELECT state, count(DISTINCT product) AS products FROM {items}
        WHERE cents > 14000 GROUP BY state ORDER BY state""",
    ),
    _commonest("returning customers", ("`customer`", "FROM carts WHERE `state` <> 'abandoned'")),
)

_ROUTE = "WHERE a.key = 'http.route'"
_TRACES = (
    _commonest(
        "routes",
        ("a.text", f"FROM spans, unnest(attributes) AS a {_ROUTE}"),
        duckdb=("a.text", f"FROM (SELECT unnest(attributes) AS a FROM spans) {_ROUTE}"),
        clickhouse=("a.text", f"FROM spans ARRAY JOIN attributes AS a {_ROUTE}"),
    ),
    Query(
        "calls between services",
        """SELECT p.resource.service AS caller, c.resource.service AS callee, count(*) AS n
        FROM spans AS c JOIN spans AS p ON c.parent_id = p.span_id GROUP BY caller, callee""",
    ),
)

HELD_OUT = {
    "tweets": _TWEETS,
    "bluesky": _BLUESKY,
    "github": _GITHUB,
    "logs": _LOGS,
    "parcels": _PARCELS,
    "carts": _CARTS,
    "traces": _TRACES,
}
