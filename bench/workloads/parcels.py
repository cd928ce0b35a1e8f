"""GeoJSON, which is mostly floats, three arrays deep."""

from bench.workloads.base import Query, Workload

CLICKHOUSE_RINGS = 'doc.geometry.coordinates.:"Array(Array(Array(Nullable(Float64))))"'

_CORNERS = """SELECT floor({x} * 10) AS strip, count(*) AS n, max({y}) AS north FROM {corners}
    GROUP BY strip"""

QUERIES = (
    Query(
        "means of floats",
        """SELECT `properties.zone` AS kind, sum(`properties.area`) AS total,
        avg(`properties.slope`) AS mean_slope, avg(`properties.height`) AS mean_height,
        max(`properties.elevation`) AS highest FROM parcels GROUP BY kind""",
    ),
    Query(
        "few rows of text",
        """SELECT `id` AS parcel, `properties.address` AS place FROM parcels
        WHERE `properties.lon` BETWEEN 4.0 AND 4.4 AND `properties.lat` BETWEEN 50.0 AND 50.8
        AND `properties.slope` > 12.5""",
    ),
    Query(
        "unnest and group",
        _CORNERS.format(
            x="p[0]",
            y="p[1]",
            corners="parcels, unnest(`geometry.coordinates`) AS ring, unnest(ring) AS p",
        ),
        dialects={
            "duckdb": _CORNERS.format(
                x="p[1]",
                y="p[2]",
                corners="(SELECT unnest(flatten(`geometry.coordinates`)) AS p FROM parcels)",
            ),
            "clickhouse": _CORNERS.format(
                x="p[1]",
                y="p[2]",
                corners=f"parcels ARRAY JOIN {CLICKHOUSE_RINGS} AS ring ARRAY JOIN ring AS p",
            ),
            "polars": _CORNERS.format(
                x="array_get(p, 1)",
                y="array_get(p, 2)",
                corners="""(SELECT unnest(ring) AS p FROM
                (SELECT unnest(`geometry.coordinates`) AS ring FROM parcels) AS rings) AS points""",
            ),
        },
    ),
    Query(
        "full sort",
        """SELECT `id` AS parcel, `properties.address` AS place FROM parcels
        ORDER BY `properties.area` DESC, parcel""",
        ordered=True,
        full_sort=True,
    ),
)

_ON_FILE = Query(
    "group on the raw file",
    "SELECT `properties.zone` AS kind, sum(`properties.area`) AS total FROM {file} GROUP BY kind",
)

PARCELS = Workload(
    dataset="parcels",
    table="parcels",
    queries=QUERIES,
    kinds={"id": int, "properties.district": int, "properties.address": str, "properties.zone": str}
    | {
        f"properties.{key}": float for key in ("lon", "lat", "area", "slope", "elevation", "height")
    },
    on_file=_ON_FILE,
)
