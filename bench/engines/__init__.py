"""The engines, by name. A module is imported only in the process that runs its engine."""

from importlib import import_module

from bench.engines.base import Engine, NotInstalledError
from bench.workloads import Workload

SUBJECT, ROWS, BOTH, GENERAL = "steed", "steed-rows", "steed-both", "steed-general"
CLI, ONE_THREAD, TENTH = "steed-cli", "steed-1-thread", "steed-tenth"
POSTGRES, MONGODB, TUNED = "postgres", "mongodb", "chdb-tuned"

_STEED = {
    SUBJECT: "steed_engine.Steed",
    CLI: "steed_cli.CommandLine",
    ONE_THREAD: "steed_engine.Scaled",
    TENTH: "steed_engine.Scaled",
}
# The quickest peers come first, so that the others' passes can be cut short.
_JSON_PEERS = {
    "duckdb": "duckdb_engine.Sampled",
    "chdb": "chdb_engine.Chdb",
    "duckdb-declared": "duckdb_engine.Declared",
    "duckdb-full": "duckdb_engine.FullScan",
    "duckdb-parquet": "duckdb_engine.Parquet",
    "duckdb-parquet-full": "duckdb_engine.FullScanParquet",
    "polars": "polars_engine.Sampled",
    "polars-full": "polars_engine.FullScan",
    "duckdb-variant": "duckdb_engine.Variant",
}
PROTOBUF_PEERS = {"chdb-protobuf": "chdb_engine.Protobuf", "ptars": "ptars_engine.Ptars"}
_TPCH_PEERS = {
    "duckdb-tpch": "duckdb_engine.Tpch",
    **{name: _JSON_PEERS[name] for name in ("duckdb-declared", "duckdb-parquet")},
}
_OF_TWEETS = {
    ROWS: "steed_engine.RowLayout",
    BOTH: "steed_engine.BothLayouts",
    GENERAL: "steed_engine.GeneralRoute",
    POSTGRES: "postgres_engine.Postgres",
    MONGODB: "mongodb_engine.Mongodb",
}
_OF_BLUESKY = {TUNED: "chdb_engine.Tuned"}
ENGINES = _STEED | _JSON_PEERS | PROTOBUF_PEERS | _TPCH_PEERS | _OF_TWEETS | _OF_BLUESKY
# The name of Steed in the section that sets Protobuf beside JSON.
STEED_PROTOBUF = "steed-protobuf"


def engines_for(workload: Workload) -> list[str]:
    peers = {
        "tweets": _JSON_PEERS | _OF_TWEETS,
        "bluesky": _JSON_PEERS | _OF_BLUESKY,
        "tpch": _TPCH_PEERS,
    }
    usual = PROTOBUF_PEERS if workload.schema else _JSON_PEERS
    return [*_STEED, *peers.get(workload.dataset, usual)]


def is_steed(name: str) -> bool:
    return name.startswith(SUBJECT)


def is_peer(name: str) -> bool:
    """Say whether an engine can be the best peer. One that is tuned has a target of its own."""
    return not is_steed(name) and name != TUNED


def engine_class(name: str) -> type[Engine]:
    module, _, attribute = ENGINES[SUBJECT if name == STEED_PROTOBUF else name].partition(".")
    try:
        found: type[Engine] = getattr(import_module(f"bench.engines.{module}"), attribute)
    except ModuleNotFoundError as error:
        if is_steed(name):
            raise
        raise NotInstalledError(f"the Python package {error.name} is not installed") from error
    return found
