"""The engines, by name. A module is imported only in the process that runs its engine."""

from importlib import import_module

from bench.engines.base import Engine, NotInstalledError

SUBJECT, ROWS, BOTH, GENERAL = "steed", "steed-rows", "steed-both", "steed-general"
POSTGRES, MONGODB = "postgres", "mongodb"
STEED_FORMS = {
    SUBJECT: "steed_engine.Steed",
    ROWS: "steed_engine.RowLayout",
    BOTH: "steed_engine.BothLayouts",
    GENERAL: "steed_engine.GeneralRoute",
}
ENGINES = STEED_FORMS | {
    "duckdb": "duckdb_engine.Sampled",
    "duckdb-full": "duckdb_engine.FullScan",
    "duckdb-variant": "duckdb_engine.Variant",
    "chdb": "chdb_engine.Chdb",
    "polars": "polars_engine.Sampled",
    "polars-full": "polars_engine.FullScan",
    POSTGRES: "postgres_engine.Postgres",
    MONGODB: "mongodb_engine.Mongodb",
}
# These load Protobuf, and take part in that section alone.
STEED_PROTOBUF = "steed-protobuf"
PROTOBUF_PEERS = {"chdb-protobuf": "chdb_engine.Protobuf", "ptars": "ptars_engine.Ptars"}
# These load a directory of TPC-H's tables.
STEED_TPCH = "steed-tpch"
TPCH_ENGINES = {STEED_TPCH: "steed_engine.Tpch", "duckdb-tpch": "duckdb_engine.Tpch"}
_CLASSES = ENGINES | PROTOBUF_PEERS | TPCH_ENGINES | {STEED_PROTOBUF: "steed_engine.Protobuf"}


def is_steed(name: str) -> bool:
    return name in STEED_FORMS or name in (STEED_PROTOBUF, STEED_TPCH)


def engine_class(name: str) -> type[Engine]:
    module, _, attribute = _CLASSES[name].partition(".")
    try:
        found: type[Engine] = getattr(import_module(f"bench.engines.{module}"), attribute)
    except ModuleNotFoundError as error:
        if is_steed(name):
            raise
        raise NotInstalledError(f"the Python package {error.name} is not installed") from error
    return found
