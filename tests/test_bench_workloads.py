"""Every workload runs, hopeless passes are stopped, and scores are fair to the peers."""

import os
import time
from dataclasses import asdict, replace

import duckdb
import orjson
import pyarrow as pa
import pytest
from click.testing import CliRunner

import datasets
from bench import isolation, markdown, measure, publish
from bench.__main__ import main
from bench.answers import difference, digest
from bench.engines.base import Stage
from bench.engines.duckdb_engine import FullScan
from bench.engines.steed_engine import Steed
from bench.figures import Figures, QueryFigures, Setup
from bench.summary import summarize
from bench.targets import scores
from bench.workloads import WORKLOADS, Query, Workload, with_held_out

LOGS = WORKLOADS["logs"]


@pytest.mark.parametrize("name", ["tweets", "bluesky", "github", "logs", "parcels", "carts"])
def test_steed_and_duckdb_agree_on_every_query(name, tmp_path):
    workload, file = with_held_out(WORKLOADS[name]), tmp_path / "input.jsonl"
    datasets.generate(name, file, count=1000)
    (literals,) = workload.runs(file, 1, seed=0)
    answers = []
    for engine in (kind(tmp_path, 1, 1 << 28, workload) for kind in (Steed, FullScan)):
        engine.open()
        engine.load(file)
        results = [engine.query(engine.sql(query, literals)) for query in workload.asked]
        answers.append(list(map(engine.rows, [*results, engine.query_file(file, literals)])))
        engine.close()
    for query, rows, expected in zip((*workload.asked, workload.on_file), *answers, strict=True):
        assert difference(rows, expected, query.ordered) is None, query.name


def test_a_third_of_the_queries_are_held_out_and_only_asked_on_request():
    for workload in (each for each in WORKLOADS.values() if each.dataset != "tpch"):
        assert not workload.held_out
        whole = with_held_out(workload)
        assert 3 * len(whole.held_out) == len({query.name for query in whole.asked})


def test_no_two_runs_have_the_same_text(tmp_path):
    tpch = WORKLOADS["tpch"]
    engine = Steed(tmp_path, 1, 0, tpch)
    assert len({engine.sql(tpch.queries[0], each) for each in tpch.runs(tmp_path, 5, 0)}) == 5


def test_a_digest_follows_the_rows_and_their_order_but_not_their_types():
    table = pa.table({"n": [1, 2], "s": ["a", "b"]})
    other = duckdb.sql("FROM (VALUES (1::TINYINT, 'a'), (2, 'b'))").to_arrow_table()
    assert digest(table) == digest(other) == digest(pa.concat_tables([table[:1], table[1:]]))
    assert digest(table) != digest(table.take([1, 0]))


def hopeless():
    yield "begun"
    isolation.timed(0.01, time.sleep, 60)


def crashing():
    os._exit(3)


def test_a_hopeless_pass_is_stopped_and_what_came_before_is_kept():
    found = isolation.isolated(hopeless)
    assert next(found) == "begun"
    with pytest.raises(isolation.OutOfTimeError):
        next(found)


def test_a_crash_is_an_error():
    with pytest.raises(RuntimeError, match="status 3"):
        list(isolation.isolated(crashing))


def test_the_queries_after_a_stopped_one_are_still_asked(tmp_path, monkeypatch):
    def in_this_process(task, *arguments):
        for found in task(*arguments):
            if isinstance(found, QueryFigures) and "hopeless" in found.sql:
                raise isolation.OutOfTimeError
            yield found

    monkeypatch.setattr(measure, "isolated", in_this_process)
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")
    (file := tmp_path / "input.jsonl").write_text('{"n": 1}')
    queries = tuple(Query(name, f"SELECT n AS {name} FROM t") for name in ("a", "hopeless", "b"))
    setup = Setup(Workload("t", "t", queries), file, 1, 1 << 28, 1, 1, [{}] * 4)
    setups = {"duckdb": replace(setup, stages=frozenset({Stage.QUERIES}))}
    (figures,) = measure.measure_each(setups, tmp_path).values()
    assert figures.errors() == ["hopeless: stopped after 60 s"]
    assert [len(figures.seconds(query.name)) for query in queries] == [1, 0, 1]


def taking(workload, seconds, **by_name):
    """Figures of an engine that took the same time for all but the queries named."""
    each = {q.name: by_name.get(q.name.replace(" ", "_"), seconds) for q in workload.asked}
    queries = {name: QueryFigures(seconds=[found] if found else []) for name, found in each.items()}
    return Figures(import_seconds=[seconds], queries=queries)


def scored(workload, results):
    return {score.label: score for score in scores(workload, summarize(workload, results))}


def test_each_score_is_against_the_best_peer_on_each_item():
    peers = {"duckdb": taking(LOGS, 8, LIKE=1), "chdb": taking(LOGS, 4)}
    found = scored(LOGS, {"steed": taking(LOGS, 1), **peers})
    assert (found["import"].ratio, found["import"].met) == (4, True)
    assert (found["warm queries"].ratio, found["warm queries"].met) == (
        pytest.approx(8**0.5),
        False,
    )
    assert (found["worst warm query"].ratio, found["worst warm query"].item) == (1, "LIKE")
    assert found["export"].met is None


def test_a_query_that_steed_failed_leaves_no_score():
    found = scored(LOGS, {"steed": taking(LOGS, 1, LIKE=None), "duckdb": taking(LOGS, 9)})
    assert found["warm queries"].met is found["worst warm query"].met is None


def test_held_out_queries_are_scored_apart():
    logs = with_held_out(LOGS)
    found = scored(logs, {"steed": taking(logs, 1, percentile=16), "duckdb": taking(logs, 4)})
    assert found["warm queries"].ratio == pytest.approx(4)
    assert found["held out: warm queries"].ratio == pytest.approx(1)


def test_tuned_chdb_is_no_peer_but_has_a_score():
    bluesky = WORKLOADS["bluesky"]
    seconds = {"steed": 1, "chdb": 6, "chdb-tuned": 2}
    found = scored(bluesky, {name: taking(bluesky, each) for name, each in seconds.items()})
    assert found["warm queries"].ratio == pytest.approx(6)
    assert found["the five, against tuned chDB"].ratio == pytest.approx(2)


def test_threads_are_judged_on_long_work_and_growth_has_ceilings():
    results = {
        "steed": taking(LOGS, 1, LIKE=0.09, full_sort=1.2),
        "steed-1-thread": taking(LOGS, 2, LIKE=0.09, full_sort=1.8),
        "steed-tenth": taking(LOGS, 0.1, LIKE=0.0075),
    }
    found = [score for score in scored(LOGS, results).values() if score.ratio]
    assert [(round(score.ratio, 6), score.met, score.item) for score in found] == [
        (2, True, None),
        (1.5, False, "full sort"),
        (10, True, None),
        (12, True, "full sort"),
        (12, False, "LIKE"),
    ]


def test_the_scoreboard_marks_misses():
    found = scored(LOGS, {"steed": taking(LOGS, 1), "duckdb": taking(LOGS, 3.5)})
    text = markdown.scoreboard({"logs": {"scores": list(map(asdict, found.values()))}})
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
    assert rows[2:4] == [["import", "≥ 4", "**3.50**"], ["warm queries", "≥ 3", "3.50"]]
    assert "Of 3 targets, 2 are met" in text


def test_the_command_saves_figures_that_can_be_published(tmp_path):
    output = tmp_path / "figures.json"
    options = "--only workloads --workloads logs --engines steed,duckdb --queries full --size 50KB"
    options += " --stages first-runs,export --imports 1 --runs 1"
    places = [f"--data={tmp_path}", f"--scratch={tmp_path}", f"--output={output}"]
    result = CliRunner().invoke(main, [*options.split(), *places])
    assert result.exit_code == 0, result.output
    assert "2 engines agree" in result.output
    for engine in orjson.loads(output.read_bytes())["workloads"]["logs"]["engines"].values():
        assert (len(engine["queries"]), engine["errors"]) == (4, [])
    published = CliRunner().invoke(publish.main, [str(output), "--details"])
    assert "| first run from disk" in published.output
    assert "| full sort (ms)" in published.output
