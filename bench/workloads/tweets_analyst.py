"""Five everyday queries on tweets that the paper's seven do not cover."""

from bench.workloads.base import Query

_WINDOW = """SELECT nth, count(*) AS n, sum(followers) + {shift} AS reach FROM (
    SELECT row_number() OVER (PARTITION BY `user.id` ORDER BY `id`) AS nth,
    `user.followers_count` AS followers FROM tweets WHERE `user.id` IS NOT NULL
    ) AS numbered GROUP BY nth"""

# Each retweet meets the latest earlier tweet of its original's author. Ids rise with time.
_AS_OF = """SELECT o.`user.lang` AS user_lang, count(*) AS n,
    sum(o.`user.statuses_count`) + {shift} AS statuses FROM tweets AS r ASOF JOIN tweets AS o
    ON r.`retweeted_status.user.id` = o.`user.id` AND r.`id` > o.`id` GROUP BY o.`user.lang`"""
# ClickHouse cannot order an as-of join by a column that may be null.
_CLICKHOUSE_AS_OF = """SELECT o.user_lang, count(*) AS n,
    sum(o.statuses) + {shift} AS statuses FROM (
    SELECT assumeNotNull(`id`) AS tweet, `retweeted_status.user.id` AS author FROM tweets
    WHERE `retweeted_status.user.id` IS NOT NULL
    ) AS r ASOF JOIN (
    SELECT assumeNotNull(`id`) AS tweet, `user.id` AS author, `user.lang` AS user_lang,
    `user.statuses_count` AS statuses FROM tweets WHERE `user.id` IS NOT NULL
    ) AS o ON r.author = o.author AND r.tweet > o.tweet GROUP BY o.user_lang"""

_REGEX = """SELECT regexp_extract(`text`, '@([A-Za-z0-9_]+)', 1) AS handle, count(*) + {shift} AS n
    FROM tweets WHERE `text` LIKE '%@%' GROUP BY handle ORDER BY n DESC, handle LIMIT 20"""

_BUCKET = """SELECT time_bucket(INTERVAL 5 MINUTE, `created_at`::TIMESTAMP) AS bucket,
    count(*) AS n, max(`user.followers_count`) + {shift} AS followers
    FROM tweets WHERE `created_at` IS NOT NULL GROUP BY bucket ORDER BY bucket"""

_PARSED = "strptime(`created_at`, '%a %b %d %H:%M:%S +0000 %Y')"

_MENTIONING = "SELECT count(*) AS n, sum(`user.followers_count`) AS reach FROM tweets WHERE "

QUERIES = (
    Query("window", _WINDOW),
    Query("as-of join", _AS_OF, dialects={"clickhouse": _CLICKHOUSE_AS_OF, "polars": None}),
    Query(
        "regular expression",
        _REGEX,
        ordered=True,
        dialects={"clickhouse": _REGEX.replace("regexp_extract", "regexpExtract")},
    ),
    Query(
        "time bucket",
        _BUCKET,
        ordered=True,
        dialects={
            # With %z in place of +0000, DuckDB would take its slower route for time zones.
            "duckdb": _BUCKET.replace("`created_at`::TIMESTAMP", _PARSED),
            # ClickHouse turned these strings into times as it imported them.
            "clickhouse": """SELECT
            toDateTime64(toStartOfFiveMinutes(doc.created_at.:DateTime), 0, 'UTC') AS bucket,
            count(*) AS n, max(`user.followers_count`) + {shift} AS followers FROM tweets
            WHERE doc.created_at.:DateTime IS NOT NULL GROUP BY bucket ORDER BY bucket""",
            "polars": _BUCKET.replace(
                "time_bucket(INTERVAL 5 MINUTE, `created_at`::TIMESTAMP)",
                f"({_PARSED}::BIGINT // 300000000 * 300000000)::TIMESTAMP",
            ),
        },
    ),
    Query(
        "subquery in a document",
        _MENTIONING
        + """EXISTS (SELECT 1 FROM unnest(`entities.user_mentions`) AS m
        WHERE m.id > {median_account} AND length(m.screen_name) > 10)""",
        dialects={
            # DuckDB's quickest form. The subquery takes it over a hundred times as long.
            "duckdb": _MENTIONING
            + """list_contains(list_transform(`entities.user_mentions`,
            lambda m: m.id > {median_account} AND length(m.screen_name) > 10), true)""",
            "clickhouse": _MENTIONING
            + """arrayExists((id, name) -> id > {median_account} AND length(name) > 10,
            doc.entities.user_mentions[].id.:Int64,
            doc.entities.user_mentions[].screen_name.:String)""",
            "polars": """SELECT count(*) AS n, sum(followers) AS reach FROM (
            SELECT DISTINCT id, followers FROM (SELECT id, `user.followers_count` AS followers,
            unnest(`entities.user_mentions`) AS m FROM tweets) AS mentions
            WHERE m.id > {median_account} AND length(m.screen_name) > 10) AS found""",
        },
    ),
)
