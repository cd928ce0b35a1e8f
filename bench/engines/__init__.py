"""The engines, by name. A module is imported only in the process that runs its engine."""

from importlib import import_module

from bench.engines.base import Engine

SUBJECT = "steed"
ENGINES = {
    SUBJECT: "steed_engine.Steed",
    "duckdb": "duckdb_engine.Sampled",
    "duckdb-full": "duckdb_engine.FullScan",
    "duckdb-variant": "duckdb_engine.Variant",
    "chdb": "chdb_engine.Chdb",
    "polars": "polars_engine.Sampled",
    "polars-full": "polars_engine.FullScan",
}


def engine_class(name: str) -> type[Engine]:
    module, _, attribute = ENGINES[name].partition(".")
    found: type[Engine] = getattr(import_module(f"bench.engines.{module}"), attribute)
    return found
