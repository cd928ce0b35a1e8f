"""The benchmark notices wrong answers, and its arithmetic favours no one."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from importlib.util import find_spec
from itertools import accumulate

import pytest

import datasets
from bench import files, limits, placement, protobuf, python_api
from bench.answers import difference, disagreements, has_failed
from bench.engines import server, shards
from bench.figures import Figures, QueryFigures, Setup
from bench.summary import ratios, summarize
from bench.workloads import WORKLOADS
from datasets.tweet_protobuf import frames
from tests.support.processes import SANITIZED

TWEETS = WORKLOADS["tweets"]
BIG_ID = 864718793212465155


@pytest.mark.parametrize(
    ("rows", "expected", "ordered", "same"),
    [
        ([(1, "a"), (None, "b")], [(None, "b"), (1, "a")], False, True),
        ([(1,), (2,)], [(2,), (1,)], True, False),
        ([(1,), (1,), (2,)], [(1,), (2,), (2,)], False, False),
        ([(1,)], [(1,), (1,)], False, False),
        ([(1,)], [(1, 2)], False, False),
        ([(0,)], [(None,)], False, False),
        ([(0.1 + 0.2,)], [(0.3,)], False, True),
        ([(0.3001,)], [(0.3,)], False, False),
        ([(Decimal(BIG_ID),)], [(BIG_ID,)], False, True),
        ([(BIG_ID + 1,)], [(BIG_ID,)], False, False),
        ([("2020-01-02",)], [(date(2020, 1, 2),)], False, True),
        ([(date(2020, 1, 3),)], [("2020-01-02",)], False, False),
        ([(float(BIG_ID),)], [(BIG_ID,)], False, False),
    ],
)
def test_difference(rows, expected, ordered, same):
    assert (difference(rows, expected, ordered) is None) == same


def answering(*values, query="filter"):
    """Figures of an engine that gave one value in each run of a query."""
    return Figures(queries={query: QueryFigures("", answers=[[(value,)] for value in values])})


def test_an_engine_with_fewer_runs_is_compared_as_far_as_it_went():
    results = {"steed": answering(1, 2, 3), "postgres": answering(1, 2), "mongodb": answering(1, 5)}
    assert list(disagreements(TWEETS, results)) == [
        "filter, run 2: mongodb against steed: (5,) against (2,)"
    ]


def test_the_reference_is_a_peer_that_made_every_run():
    results = {"steed-rows": answering(1, 9), "postgres": answering(1), "duckdb": answering(1, 2)}
    assert list(disagreements(TWEETS, results)) == [
        "filter, run 2: steed-rows against duckdb: (9,) against (2,)"
    ]


@pytest.mark.parametrize(
    ("query", "reference"),
    [
        ("filter, first run", "filter"),
        ("filter, first run from disk", "filter"),
        *[(name, name) for name in ("window", "fetch one document", "export", "import from gzip")],
    ],
)
def test_every_kind_of_answer_is_compared(query, reference):
    results = {"steed": answering(9, query=query), "duckdb": answering(1, query=reference)}
    assert len(list(disagreements(TWEETS, results))) == 1


def taking(warm, *, first=None, fetch=None, indexed=None, export=None, **others):
    """Figures of an engine, from its seconds for all queries or for each."""
    each = warm if isinstance(warm, list) else [warm] * len(TWEETS.queries)
    seconds = {query.name: found for query, found in zip(TWEETS.queries, each, strict=True)}
    seconds["export"] = export
    seconds |= {query.first_run_name: first for query in TWEETS.queries}
    seconds[TWEETS.fetch.name] = fetch
    seconds[TWEETS.fetch.indexed_name] = indexed
    queries = {name: QueryFigures("", [found] if found else []) for name, found in seconds.items()}
    return Figures(queries=queries, **others)


def summary(results):
    return {line.label: line for line in summarize(replace(TWEETS, analyst_queries=()), results)}


def test_a_form_of_steed_is_never_the_best_peer():
    results = {"steed": taking(2), "steed-rows": taking(1)}
    assert summary(results)["filter"].ratio is None
    assert summary(results | {"duckdb": taking(6), "chdb": taking(8)})["filter"].ratio == 3


def test_a_figure_is_the_median():
    assert summary({"steed": Figures(import_seconds=[9, 1, 2])})["import"].values == {"steed": 2}


def test_the_mean_ratio_is_against_the_best_peer_on_each_query():
    results = {"steed": taking(1), "duckdb": taking([256, *[2] * 6]), "chdb": taking([2, *[4] * 6])}
    mean = summary(results)["geometric mean"]
    assert mean.values["duckdb"] == pytest.approx(4)
    assert mean.ratio == pytest.approx(2)


def test_an_engine_that_failed_a_query_has_no_mean():
    mean = summary({"steed": taking(1), "duckdb": taking([None, *[2] * 6])})["geometric mean"]
    assert (list(mean.values), mean.ratio) == (["steed"], None)


def test_ratios():
    results = {
        "steed": taking(1, first=4, fetch=9, import_seconds=[2], disk_bytes=5, export=8),
        "steed-rows": taking(50, import_seconds=[2.5]),
        "steed-both": taking(1, fetch=2),
        "steed-general": taking(1.1, first=7, import_seconds=[3], disk_bytes=6, export=16),
        "duckdb": taking(3, fetch=10, indexed=1),
        "duckdb-full": taking(3, fetch=6),
        "postgres": taking(300),
        "mongodb": taking(400),
    }
    assert ratios(TWEETS, summarize(TWEETS, results)) == pytest.approx(
        {
            "import: rows / columns": 1.25,
            "warm queries: MongoDB / rows": 8,
            "warm queries: PostgreSQL / rows": 6,
            "warm queries: MongoDB / columns": 400,
            "warm queries: PostgreSQL / columns": 300,
            "one document: best DuckDB / both": 3,
            "one document: indexed DuckDB / both": 0.5,
            "import: general route / simple paths": 1.5,
            "size: general route / simple paths": 1.2,
            "first runs: general route / simple paths": 1.75,
            "warm queries: general route / simple paths": 1.1,
            "export: general route / simple paths": 2,
        }
    )


def test_an_absent_peer_gives_no_ratio():
    results = {"steed": taking(1), "mongodb": Figures(absent="mongod is not on PATH")}
    assert ratios(TWEETS, summarize(TWEETS, results)) == {}


def test_tpch_answers_are_compared():
    name = "Q6 revenue forecast"
    results = {
        "steed": answering(1 + 1e-12, 1.001, query=name),
        "duckdb-tpch": answering(1.0, 1.0, query=name),
    }
    assert list(disagreements(WORKLOADS["tpch"], results)) == [
        f"{name}, run 2: steed against duckdb-tpch: (1.001,) against (1.0,)"
    ]


def importing(seconds, documents=600):
    return Figures(import_seconds=[seconds], queries=answering(documents, query="check").queries)


def test_protobuf_ratios_are_against_the_faster_peer_and_json():
    seconds = {"steed-protobuf": 2, "chdb-protobuf": 12, "ptars": 10, "steed": 3}
    section = protobuf.Section(None, {name: importing(each) for name, each in seconds.items()})
    assert list(section.ratios().values()) == [5, 1.5]
    assert list(section.rates().values()) == [300, 50, 60, 200]
    assert section.problems() == []


def test_a_protobuf_import_that_loses_documents_is_noticed():
    section = protobuf.Section(None, {"steed-protobuf": importing(1, 599), "ptars": importing(9)})
    assert section.problems() == [
        "check, run 1: steed-protobuf against ptars: (599,) against (600,)"
    ]


@pytest.mark.parametrize(("name", "failed"), [("ptars", False), ("steed-protobuf", True)])
def test_only_an_error_of_steed_fails_the_benchmark(name, failed):
    assert has_failed({name: Figures(error="import: refused")}, []) == failed


def test_the_protobuf_twin_is_kept_until_its_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CORES", 1)
    file = tmp_path / "tweets.jsonl"
    file.write_text('{"id": 1}')
    files.protobuf_twin(file, tmp_path / "data").write_bytes(b"kept")
    assert files.protobuf_twin(file, tmp_path / "data").read_bytes() == b"kept"
    file.write_text('{"id": 22}')
    assert files.protobuf_twin(file, tmp_path / "data").read_bytes() == b"\x02\x10\x16"


@pytest.mark.parametrize(("count", "expected"), [(1, 1), (100, 4)])
def test_shards_hold_whole_messages(tmp_path, monkeypatch, count, expected):
    monkeypatch.setattr(shards, "_SHARD_BYTES", 70_000)
    file = tmp_path / "tweets.pb"
    datasets.generate("tweets", file, count=count, format="protobuf")
    pieces = [shard.read_bytes() for shard in shards.cut_into_shards(file, tmp_path / "shards", 2)]
    assert len(pieces) == expected
    assert b"".join(pieces) == file.read_bytes()
    ends = accumulate(map(len, frames(datasets.lines("tweets", count=count))))
    assert set(accumulate(map(len, pieces))) <= set(ends)


@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_loaders_share_whole_lines(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(server, "_SPAN_BYTES", 10)
    text = b"\n".join(b"x" * size for size in range(25)) + ending
    file = tmp_path / "lines"
    file.write_bytes(text)
    pieces = [server.read_span(file, span) for span in server.spans(file)]
    assert b"".join(pieces) == text
    assert len(pieces) > 1
    assert all(piece.endswith(b"\n") for piece in pieces[:-1])


def test_the_python_section_agrees_with_its_peers(tmp_path, monkeypatch):
    monkeypatch.setattr(python_api, "PROCESS_RUNS", 1)
    file = tmp_path / "tweets.jsonl"
    datasets.generate("tweets", file, count=300)
    setup = Setup(TWEETS, file, threads=1, cache_bytes=1 << 28, imports=1, runs=1, literals=[])
    races = list(python_api.measure(setup, tmp_path / "scratch"))
    assert [(race.agree, len(race.seconds)) for race in races] == [(True, 1)] * 8


def test_a_lost_or_changed_document_is_noticed():
    assert not python_api.same_items([{"a": 1}], [{"a": 1}, None])
    assert not python_api.same_items([{"a": 1}], [{"a": 2}])


def test_the_limits_section_agrees_with_duckdb_and_with_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "APPENDS", 40)
    monkeypatch.setattr(limits, "_in_new_processes", lambda _, *work: limits._costed(*work))
    file = tmp_path / "tweets.jsonl"
    datasets.generate("tweets", file, count=100)
    datasets.tpch.generate(tmp_path / "tpch", 0.001)
    setup = Setup(TWEETS, file, threads=1, cache_bytes=1 << 28, imports=1, runs=1, literals=[])
    found = limits.measure(setup, tmp_path / "tpch", tmp_path / "scratch")
    assert [figure.agrees for figure in found] == [True] * 16


def test_the_placement_section_agrees_with_a_plain_table(tmp_path):
    file = tmp_path / "events.jsonl"
    datasets.generate("bluesky", file, count=600)
    setup = Setup(TWEETS, file, threads=1, cache_bytes=1 << 28, imports=1, runs=1, literals=[])
    found = placement.one_day(setup, file, tmp_path / "scratch")
    assert [figure.agrees for figure in found] == [True] * 2


def test_the_placement_section_agrees_with_chdb(tmp_path):
    if SANITIZED or not find_spec("chdb"):
        pytest.skip("it needs chdb, of the extra bench, which cannot load under AddressSanitizer")
    file = tmp_path / "events.jsonl"
    datasets.generate("bluesky", file, count=600)
    setup = Setup(TWEETS, file, threads=1, cache_bytes=1 << 28, imports=1, runs=1, literals=[])
    found = placement.measure(setup, file, tmp_path / "scratch")
    assert [figure.agrees for figure in found] == [True] * 8
