"""Spans in Protobuf. Every engine has their schema, so no path needs a cast."""

from bench.workloads.base import Query, Workload
from datasets.schemas import SPAN

_KEYS = "SELECT {} AS attribute, count(*) AS n FROM {} GROUP BY attribute"

QUERIES = (
    Query(
        "latency by operation",
        """SELECT resource.service AS service, name, count(*) AS n,
        max(end_nanos - start_nanos) AS longest FROM spans
        GROUP BY service, name ORDER BY longest DESC, service, name LIMIT 20""",
        ordered=True,
    ),
    Query(
        "unnest and group",
        _KEYS.format("a.key", "spans, unnest(attributes) AS a"),
        dialects={
            "duckdb": _KEYS.format(
                "key",
                "(SELECT unnest(list_transform(attributes, lambda a: a.key)) AS key FROM spans)",
            ),
            "clickhouse": _KEYS.format("key", "spans ARRAY JOIN attributes.key AS key"),
        },
    ),
    Query(
        "group on many ids",
        """SELECT min(start_nanos) AS began, max(end_nanos) - min(start_nanos) AS took,
        count(*) AS n FROM spans GROUP BY trace_id ORDER BY took DESC, began LIMIT 20""",
        ordered=True,
    ),
    Query(
        "few rows of text",
        """SELECT start_nanos, name, status.message AS failure FROM spans
        WHERE status.code = 2 AND resource.service = 'payments'""",
    ),
)

TRACES = Workload("traces", "spans", QUERIES, schema=SPAN)
