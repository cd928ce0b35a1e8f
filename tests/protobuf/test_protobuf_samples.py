"""Protobuf files that break other tools, and public data. They lie beside the checkout."""

from collections import Counter

import pytest
import zstandard
from google.transit.gtfs_realtime_pb2 import FeedMessage
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.protobuf.reading import read
from tests.protobuf.tables import assert_holds_messages, exported_wires, refusal
from tests.protobuf.wire_format import unframed
from tests.support.oracle import assert_same
from tests.support.processes import CHECKOUT
from tests.support.routes import exported

CASES = CHECKOUT.parent / "shared" / "cases"
REAL = CHECKOUT.parent / "shared" / "real"
ROWS = [{"n": 1, "name": "bay"}, {"n": 0, "name": ""}, {"n": 3, "name": "roan"}]
TIME = "2023-06-09T08:15:00.123456789Z"

pytestmark = pytest.mark.skipif(
    not (CASES.is_dir() and REAL.is_dir()), reason="../shared/cases or ../shared/real is absent"
)


def test_framing_cases(db):
    db.import_protobuf("t", CASES / "framing-varint.bin", proto=CASES / "framing.proto")
    db.import_protobuf("t", CASES / "framing-u32be.bin", framing="u32be")
    assert_same(exported(db.table("t")), ROWS * 2)
    assert "--framing u32be" in refusal(db, CASES / "framing-u32be.bin", framing="varint")
    assert "--framing varint" in refusal(db, CASES / "framing-varint.bin", framing="u32be")
    assert db.import_protobuf("t", CASES / "framing-single.bin", framing="single").documents == 1
    assert exported_wires(db.table("t"))[-1] == (CASES / "framing-single.bin").read_bytes()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("oneof-presence", [{"place": 0}, {"excuse": ""}, {"faults": 0}, {}]),
        ("map-timestamp", [{"feed": {"oats": 2, "hay": 7}, "at": TIME, "flags": 4000000000}]),
        ("unknown-enum", [{"n": 1, "gait": "TROT"}, {"n": 2, "gait": 6}]),
    ],
)
def test_case(db, name, expected):
    db.import_protobuf("t", CASES / f"{name}.bin", proto=CASES / f"{name}.proto")
    assert_same(exported(db.table("t")), expected)


@pytest.mark.parametrize("layout", ["column", "row"])
def test_subway_feed(db, layout):
    path = REAL / "subway.gtfsrt"
    feed = FeedMessage.FromString(path.read_bytes())
    options = {"proto": FeedMessage, "framing": "single", "layout": layout}
    assert db.import_protobuf("feed", path, **options).unknown_fields  # The operator's extensions.
    assert FeedMessage.FromString(*exported_wires(db.table("feed"), "single")) == feed

    assert db.import_protobuf("t", path, root="entity", **options).documents == 460
    assert_holds_messages(db, feed.entity)
    trips = Counter(e.trip_update.trip.route_id for e in feed.entity if e.HasField("trip_update"))
    query = """SELECT trip_update.trip.route_id, count(*) FROM t
        WHERE trip_update IS NOT MISSING GROUP BY ALL"""
    assert dict(db.sql(query).fetchall()) == trips


def test_traces(db):
    path = REAL / "otlp-traces.u32be.zst"
    with zstandard.open(path) as file:
        messages = [TracesData.FromString(wire) for wire in unframed(file.read(), "u32be")]
    summary = db.import_protobuf("t", path, proto=TracesData, framing="u32be")
    assert summary.documents == 465
    assert [TracesData.FromString(wire) for wire in exported_wires(db.table("t"))] == messages
    assert_same(db.sql("SELECT * FROM t LIMIT 1"), [read(messages[0])])

    slowest = {}
    for batch in (batch for message in messages for batch in message.resource_spans):
        services = [a.value for a in batch.resource.attributes if a.key == "service.name"]
        for span in (span for scope in batch.scope_spans for span in scope.spans):
            key = services[0].string_value, span.name
            took = span.end_time_unix_nano - span.start_time_unix_nano
            slowest[key] = max(slowest.get(key, took), took)
    query = """SELECT a.value.string_value AS service, s.name,
            max(s.end_time_unix_nano - s.start_time_unix_nano) AS took
        FROM t, unnest(t.resource_spans) AS r, unnest(r.resource.attributes) AS a,
            unnest(r.scope_spans.spans) AS s
        WHERE a.key = 'service.name' GROUP BY ALL ORDER BY service, took DESC, s.name"""
    expected = [(service, name, took) for (service, name), took in slowest.items()]
    assert db.sql(query).fetchall() == sorted(expected, key=lambda row: (row[0], -row[2], row[1]))
