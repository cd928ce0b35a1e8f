"""Carts whose items are keyed by product id. DuckDB infers a MAP for them."""

from bench.workloads.base import Query, Workload
from datasets.carts import product


def on_items(name: str, sql: str) -> Query:
    """Make a query on `{items}`, which has a row for each item of each cart."""
    columns = "SELECT country, state, e.key AS product, e.value.quantity, e.value.cents"
    duckdb = "(SELECT country, state, unnest(map_entries(items)) AS e FROM carts)"
    clickhouse = """SELECT `country` AS country, `state` AS state, e.1 AS product,
        e.2.1 AS quantity, e.2.2 AS cents FROM carts ARRAY JOIN JSONExtractKeysAndValues(
        toJSONString(doc.^items), 'Tuple(quantity Int64, cents Int64)') AS e"""
    return Query(
        name,
        sql.format(items=f"({columns} FROM carts, unnest(entries(items)) AS e)"),
        ordered=True,
        dialects={
            "duckdb": sql.format(items=f"({columns} FROM {duckdb})"),
            "clickhouse": sql.format(items=f"({clickhouse})"),
            "polars": None,
        },
    )


def _of_one_product(name: str, rank: int) -> Query:
    sql = "SELECT count({0}) AS n, coalesce(sum({0}), 0) AS sold FROM carts"
    return Query(
        name,
        sql.format(f"items['{product(rank)}'].quantity"),
        dialects={
            "clickhouse": sql.format(f"doc.items.{product(rank)}.quantity.:Int64"),
            "polars": sql.format(f"items.{product(rank)}.quantity"),
        },
    )


QUERIES = (
    _of_one_product("a common key", 0),
    _of_one_product("a rare key", 5000),
    on_items(
        "group on the keys",
        """SELECT product, sum(quantity) AS sold FROM {items}
        GROUP BY product ORDER BY sold DESC, product LIMIT 20""",
    ),
    on_items(
        "sum over the values",
        """SELECT country, sum(quantity * cents) AS revenue FROM {items}
        WHERE state = 'paid' GROUP BY country ORDER BY country""",
    ),
)

_ON_FILE = Query(
    "group on the raw file",
    "SELECT `country` AS place, count(*) AS n FROM {file} WHERE `state` = 'paid' GROUP BY place",
)

CARTS = Workload(
    dataset="carts",
    table="carts",
    queries=QUERIES,
    kinds={"id": int, "customer": str, "country": str, "state": str, "updated": int},
    on_file=_ON_FILE,
)
