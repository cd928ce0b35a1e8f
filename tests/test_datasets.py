"""The generators are repeatable, and their data is as hard as the streams they stand for."""

import json
from collections import Counter, defaultdict
from functools import cache
from io import BytesIO
from pathlib import Path

import pytest
import zstandard
from click.testing import CliRunner
from google.protobuf import proto

import datasets
from datasets.__main__ import main
from datasets.carts import product
from datasets.schemas import SPAN, TWEET, message_class
from datasets.streams import BLOCK_LINES
from datasets.tweet_protobuf import frames

COUNTS = {"tweets": 4000, "bluesky": 10_000, "github": 4000}


@cache
def lines(name):
    return list(datasets.lines(name, count=COUNTS.get(name, 2000)))


@cache
def documents(name):
    return [json.loads(line) for line in lines(name)]


def statuses():
    return [tweet for tweet in documents("tweets") if "delete" not in tweet]


def walk(value, path=""):
    yield path, value
    if isinstance(value, dict):
        for key, child in value.items():
            yield from walk(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from walk(child, f"{path}[]")


@cache
def leaves(name):
    """Count the documents that hold each (path, kind)."""
    counts = Counter()
    for document in documents(name):
        counts.update({(p, type(v)) for p, v in walk(document) if not isinstance(v, dict | list)})
    return counts


def shares(values):
    counts = Counter(values)
    return {value: count / counts.total() for value, count in counts.items()}


@pytest.mark.parametrize("name", datasets.GENERATORS)
def test_output_depends_on_the_seed_but_not_on_the_processes(name, tmp_path):
    count, path = 2 * BLOCK_LINES + 7, tmp_path / "out.jsonl"
    assert datasets.generate(name, path, count=count, processes=2) == count
    assert path.read_bytes() == b"".join(lines(name)[:count])
    assert set(datasets.lines(name, count=20, seed=1)).isdisjoint(lines(name))


def test_the_sample_is_current():
    sample = Path(datasets.__file__).with_name("sample-tweets.jsonl")
    assert sample.read_bytes().splitlines() == [line.rstrip() for line in lines("tweets")[:100]]


def test_a_size_ends_with_the_line_that_reaches_it():
    taken = list(datasets.lines("bluesky", size=50_000))
    assert sum(map(len, taken[:-1])) < 50_000 <= sum(map(len, taken))


@pytest.mark.parametrize(
    ("name", "mean_size", "ratio"),
    [("tweets", 4000, 8.1), ("bluesky", 480, 3.6), ("github", 2300, 8.9)],
)
def test_size_and_compression(name, mean_size, ratio):
    text = b"".join(lines(name))
    assert len(text) / COUNTS[name] == pytest.approx(mean_size, rel=0.08)
    assert len(text) / len(zstandard.compress(text, 3)) == pytest.approx(ratio, rel=0.08)


def test_tweets_are_wide_and_sparse():
    counts = leaves("tweets")
    assert len(counts) >= 800
    assert sum(count < COUNTS["tweets"] / 100 for count in counts.values()) > 0.35 * len(counts)
    assert {(".user.location", str), (".user.location", type(None))} <= counts.keys()
    assert (".place.bounding_box.coordinates[][][]", float) in counts


def test_tweets_are_escaped_ascii_with_crlf():
    text = b"".join(lines("tweets"))
    assert text.isascii()
    assert text.count(b"\r\n") == text.count(b"\n") == COUNTS["tweets"]
    assert text.count(b"\\/") == text.count(b"/") > 0
    assert 6 * text.count(b"\\u") / len(text) == pytest.approx(0.09, abs=0.015)


def test_some_objects_have_keys_out_of_order():
    orders = defaultdict(Counter)
    for tweet in documents("tweets")[:1000]:
        for path, value in walk(tweet):
            if isinstance(value, dict):
                orders[path, frozenset(value)][tuple(value)] += 1
    usual = sum(max(counts.values()) for counts in orders.values())
    total = sum(counts.total() for counts in orders.values())
    assert 1 - usual / total == pytest.approx(0.07, abs=0.02)


def test_tweet_mix():
    keys = Counter(key for tweet in documents("tweets") for key in tweet)
    expected = {"retweeted_status": 0.36, "delete": 0.14, "quoted_status": 0.04, "user": 0.86}
    assert {key: keys[key] / COUNTS["tweets"] for key in expected} == pytest.approx(
        expected, abs=0.02
    )
    assert 25 <= len({tweet["user"]["lang"] for tweet in statuses()}) <= 37
    assert 0.97 < len({tweet["user"]["id"] for tweet in statuses()}) / len(statuses()) < 1


def test_retweets_repeat_their_originals():
    by_id = {tweet["id"]: tweet for tweet in statuses()}
    assert len(by_id) == len(statuses())
    copies = [tweet["retweeted_status"] for tweet in statuses() if "retweeted_status" in tweet]
    matched = [copy for copy in copies if copy["id"] in by_id]
    assert len(matched) > 0.3 * len(copies)
    for copy in matched:
        original = by_id[copy["id"]]
        assert (copy["id_str"], copy["text"]) == (str(original["id"]), original["text"])
        assert copy["user"]["screen_name"] == original["user"]["screen_name"]


def test_hashtags_are_skewed_and_point_into_the_text():
    tags = Counter()
    for tweet in statuses():
        for tag in tweet["entities"]["hashtags"]:
            assert tweet["text"][slice(*tag["indices"])] == f"#{tag['text']}"
            tags[tag["text"]] += 1
    assert max(tags.values()) > 10
    assert len(tags) > 0.4 * tags.total()


def messages(data, schema=TWEET):
    stream = BytesIO(data)
    return list(iter(lambda: proto.parse_length_prefixed(message_class(schema), stream), None))


def as_json(value):
    """Read a Protobuf value as JSON would hold it, with the fields that are unset left out."""
    if isinstance(value, str | int | float):
        return value
    if not hasattr(value, "DESCRIPTOR"):
        return dict(value) if hasattr(value, "keys") else [as_json(item) for item in value]
    found = {
        field.name: as_json(getattr(value, field.name))
        for field in value.DESCRIPTOR.fields
        if not field.has_presence or value.HasField(field.name)
    }
    return found.popitem()[1] if value.DESCRIPTOR.name in ("Ring", "Position") else found


def without_blanks(value):
    """Drop nulls and empty arrays, which Protobuf cannot tell from absent keys."""
    if isinstance(value, dict):
        return {k: without_blanks(v) for k, v in value.items() if v is not None and v != []}
    return [without_blanks(item) for item in value] if isinstance(value, list) else value


def test_protobuf_tweets_lose_nothing_and_gain_nothing():
    found = messages(b"".join(frames(lines("tweets"))))
    for message, tweet in zip(found, documents("tweets"), strict=True):
        # As text, false is not 0 and 1.0 is not 1.
        expected = json.dumps(without_blanks(tweet), sort_keys=True)
        assert json.dumps(without_blanks(as_json(message)), sort_keys=True) == expected


def test_every_route_gives_the_same_protobuf_tweets(tmp_path):
    source, out = tmp_path / "tweets.jsonl", tmp_path / "tweets.pb"
    count = datasets.generate("tweets", source, size=5_000_000)
    expected = b"".join(frames(lines("tweets")[:count]))
    options = ["--size", "5MB", "--format", "protobuf", "--processes", "2"]
    assert CliRunner().invoke(main, ["tweets", str(out), *options]).exit_code == 0
    assert out.read_bytes() == expected
    assert datasets.convert_tweets(source, tmp_path / "twin.pb") == count > 2 * BLOCK_LINES
    assert (tmp_path / "twin.pb").read_bytes() == expected


@pytest.mark.parametrize(
    "line",
    [
        '{"mood": 1}',
        '{"mood": null}',
        '{"user": {"mood": 1}}',
        '{"entities": {"urls": [{"mood": null}]}}',
        '{"id": "1"}',
        '{"id": 1.5}',
        "[]",
    ],
)
def test_a_tweet_that_does_not_fit_the_schema_is_an_error(line, tmp_path):
    source = tmp_path / "tweets.jsonl"
    source.write_text(line)
    with pytest.raises(ValueError, match=r"does not fit tweet\.proto"):
        datasets.convert_tweets(source, tmp_path / "tweets.pb")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(("name", "format"), [("github", "protobuf"), ("traces", "json")])
def test_only_tweets_come_in_both_formats(name, format, tmp_path):
    options = ["--count", "5", "--format", format]
    result = CliRunner().invoke(main, [name, str(tmp_path / "out.pb"), *options])
    assert result.exit_code == 2
    assert "only tweets" in result.output


def test_bluesky_mix():
    commits = [event["commit"] for event in documents("bluesky") if event["kind"] == "commit"]
    found = shares(commit["collection"].rpartition(".")[2] for commit in commits)
    expected = {"like": 0.45, "follow": 0.36, "post": 0.09, "repost": 0.06, "block": 0.014}
    assert {kind: found[kind] for kind in expected} == pytest.approx(expected, rel=0.2)
    subjects = [commit.get("record", {}).get("subject") for commit in commits]
    assert {type(subject) for subject in subjects} == {str, dict, type(None)}


def test_github_mix():
    found = shares(event["type"].removesuffix("Event") for event in documents("github"))
    expected = {"Push": 0.54, "Create": 0.11, "Watch": 0.1, "IssueComment": 0.08}
    assert {kind: found[kind] for kind in expected} == pytest.approx(expected, rel=0.2)
    assert {type(event["actor"]) for event in documents("github")} == {str, dict}
    assert len(leaves("github")) >= 600
    assert not b"".join(lines("github")).isascii()


def test_logs_are_flat_and_in_order_of_time():
    assert set(leaves("logs").values()) == {len(lines("logs"))}
    times = [entry["ts"] for entry in documents("logs")]
    assert times == sorted(times)
    assert len({entry["client"] for entry in documents("logs")}) > 0.7 * len(times)


def test_parcels_are_closed_rings_and_mostly_coordinates():
    polygons = [feature["geometry"]["coordinates"] for feature in documents("parcels")]
    assert all(ring[0] == ring[-1] and len(ring) > 4 for rings in polygons for ring in rings)
    assert len(json.dumps(polygons, separators=",:")) > 0.6 * sum(map(len, lines("parcels")))


def test_carts_have_more_keys_than_columns_could_hold():
    keys = Counter(key for cart in documents("carts") for key in cart["items"])
    assert len(keys) > 5000
    assert keys[product(0)] > 50


def test_each_trace_is_a_tree():
    traces = defaultdict(list)
    for span in messages(b"".join(lines("traces")), SPAN):
        traces[span.trace_id].append(span)
    assert len(traces) > 100
    for root, *others in traces.values():
        assert root.parent_id == 0
        seen = {root.span_id}
        for span in others:
            assert span.parent_id in seen and span.span_id not in seen
            seen.add(span.span_id)


def test_command_writes_the_file_and_nothing_else(tmp_path):
    out = tmp_path / "events.jsonl"
    result = CliRunner().invoke(main, ["bluesky", str(out), "--size", "20KB", "--processes", "1"])
    assert result.exit_code == 0
    assert out.read_bytes() == b"".join(datasets.lines("bluesky", size=20_000))
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("options", [[], ["--size", "big"], ["--size", "1MB", "--count", "5"]])
def test_command_rejects_an_unclear_amount(options, tmp_path):
    result = CliRunner().invoke(main, ["tweets", str(tmp_path / "out.jsonl"), *options])
    assert result.exit_code == 2
    assert not list(tmp_path.iterdir())


def test_tpch_is_a_plain_export(tmp_path):
    assert CliRunner().invoke(main, ["tpch", str(tmp_path), "--scale", "0.001"]).exit_code == 0
    tables = {file.stem: file.read_text().splitlines() for file in tmp_path.iterdir()}
    counts = {"region": 5, "nation": 25, "supplier": 10, "customer": 150, "part": 200}
    counts |= {"partsupp": 800, "orders": 1500, "lineitem": 6005}
    assert {name: len(list(map(json.loads, rows))) for name, rows in tables.items()} == counts
    assert '"p_retailprice":901.00,' in tables["part"][0]
    item = json.loads(tables["lineitem"][0])
    assert (item["l_quantity"], item["l_discount"], item["l_shipdate"]) == (17, 0.04, "1996-03-13")


@pytest.mark.parametrize(
    "options",
    [
        ["tpch"],
        ["tpch", "--scale", "1", "--count", "5"],
        ["tweets", "--scale", "1", "--count", "5"],
    ],
)
def test_a_scale_is_for_tpch_alone(options, tmp_path):
    assert CliRunner().invoke(main, [*options, str(tmp_path / "out")]).exit_code == 2
    assert not list(tmp_path.iterdir())
