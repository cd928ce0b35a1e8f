"""Seeded times through every function, against DuckDB; and the parser against a plain one."""

import io
import json
import random
import re
from datetime import UTC, date, datetime, timedelta

import duckdb
import pytest

import steed

UNITS = "microsecond millisecond second minute hour day week month quarter year decade century"
PARTS = f"{UNITS} millennium dow isodow doy isoyear yearweek era epoch julian"
FORMAT = "%a %A %w %u %d %-d %b %B %m %-m %y %-y %Y %G %H %-H %I %-I %p %M %-M %S %-S %f %g %n %z"
ZONES = ["America/New_York", "asia/tokyo", "Australia/Lord_Howe", "Asia/Kathmandu", "UTC-3"]

# On timestamps a and b, dates c and d, instant z and local time w, integer n, float f, and a zone.
EXPRESSIONS = [
    *(f"date_part('{part}', a), EXTRACT({part} FROM c)" for part in PARTS.split()),
    *(f"date_trunc('{unit}', a)" for unit in [*UNITS.split(), "isoyear", "doy", "epoch"]),
    *(
        f"{function}('{unit}', a, b), {function}('{unit}', c, d)"
        for function in ("date_diff", "date_sub")
        for unit in UNITS.split()
    ),
    *(f"a + INTERVAL (n) {unit}, c - INTERVAL (n) {unit}" for unit in UNITS.split()[:10]),
    *(
        f"time_bucket(INTERVAL '{width}', {arguments})"
        for width in ("7 minutes", "36 hours", "2 weeks", "1 month", "5 months", "1 year")
        for arguments in ("a", "c", "a, b", "a, INTERVAL 50 HOUR", "z, 'America/New_York'")
    ),
    "a - b, c - d, a - d, c + n, n + c, c - n, (a - b) + (b - c), -(a - b), (a - b)::VARCHAR",
    "to_seconds(f), to_minutes(n) * 3, to_seconds(n) / 7, to_seconds(n) * f, INTERVAL (f) HOUR",
    "day(a - b), hour(a - b), minute(a - b), millisecond(a - b), date_trunc('hour', a - b)",
    "a + INTERVAL '1 year 2 months 3 days 04:05:06.7', a - (INTERVAL 1 MONTH * n + to_days(2))",
    "a + INTERVAL '1.5 months', a + INTERVAL '2.3 years ago', a + INTERVAL '1.5 quarters -2h'",
    "epoch_ms(a), epoch_us(a), epoch_ms(n * 99999), to_timestamp(f)::TIMESTAMP, make_timestamp(n)",
    "make_date(n), make_date(year(a), month(a), day(a)), make_timestamp(2020, 2, 29, 23, 5, 1.25)",
    "last_day(a), days_in_month(c), dayname(a), monthname(c), date(a), date_add(c, n)",
    "a::TIMESTAMP_MS::TIMESTAMP, a::TIMESTAMP_S::TIMESTAMP",
    f"strftime(a, '{FORMAT}'), strftime(c, '%j %-j %U %V %W %c|%x|%X %% é'), strftime(z, '%H %Z')",
    *(
        f"strptime(strftime(a, '{pattern}'), '{pattern}')"
        for pattern in (
            "%Y%m%d%H%M%S%f",
            "%A, %-d %B %Y %I:%M %p",
            "%d/%b/%y %T.%g",
            "%Y %j",
            "%G-W%V-%u",
            "%Y %U %w",
            "%Y %W %w",
        )
    ),
    *(
        f"z AT TIME ZONE {zone}, (w AT TIME ZONE {zone})::TIMESTAMP"
        for zone in ["zone", *map(repr, ZONES)]
    ),
    "w AT TIME ZONE 'UTC' AT TIME ZONE zone, timezone('Europe/Paris', to_timestamp(n * 99999))",
    "range(c, c + 70, INTERVAL 1 MONTH), generate_series(a, a - to_days(2), INTERVAL '-12 hours')",
]

TYPED = """(SELECT id, a::TIMESTAMP AS a, b::TIMESTAMP AS b, a::DATE AS c, b::DATE AS d,
    z::TIMESTAMPTZ AS z, strptime(z, '%Y-%m-%d %H:%M:%S') AS w, n::INT AS n, f, zone FROM t)"""


def _moment(rng):
    """Often at the turn of a month or a year, where calendars go wrong."""
    year = rng.choice([rng.randrange(1000, 9000), rng.randrange(1965, 2030), 2000, 1900])
    month = datetime(year, rng.choice([1, 3, rng.randrange(1, 13)]), 1)
    clock = rng.choice([0, rng.randrange(86_400_000_000)])
    return month + timedelta(rng.choice([-1, 0, rng.randrange(-15, 15)]), microseconds=clock)


def _document(rng, number):
    a = _moment(rng)
    b = rng.choice([_moment(rng), a + timedelta(rng.randrange(-70, 70))])
    # Around the Sundays on which clocks change.
    z = datetime(rng.randrange(1975, 2060), rng.choice([3, 4, 10, 11]), rng.randrange(1, 15))
    z += timedelta(6 - z.weekday(), minutes=30 * rng.randrange(-24, 24))
    values = {"a": str(a), "b": str(b), "z": str(z), "zone": rng.choice(ZONES)}
    values |= {"n": rng.randrange(-900, 900), "f": rng.uniform(-1e4, 1e4)}
    return {"id": number} | {key: value for key, value in values.items() if rng.random() > 0.05}


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    rng = random.Random(6)
    path = tmp_path_factory.mktemp("times") / "t.jsonl"
    path.write_text("\n".join(json.dumps(_document(rng, number)) for number in range(600)))
    columns = dict.fromkeys(["a", "b", "z", "zone"], "TEXT") | {
        "id": "INT",
        "n": "INT",
        "f": "DOUBLE",
    }
    with steed.connect() as db, duckdb.connect(config={"threads": 1}) as duck:
        db.import_json("t", path)
        duck.execute("SET timezone = 'UTC'")
        duck.execute(f"CREATE TABLE t AS FROM read_json('{path}', columns = {columns})")
        yield db, duck


@pytest.mark.parametrize("expressions", EXPRESSIONS)
def test_duckdb_agrees(engines, expressions):
    if expressions.endswith("York')"):
        expressions += "::TIMESTAMP"
    query = f"SELECT id, {expressions} FROM {TYPED} ORDER BY id"
    ours, theirs = engines[0].sql(query).fetchall(), engines[1].execute(query).fetchall()
    assert [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]][:3] == []


_CLOCK = r"(?P<H>\d\d?):(?P<M>[0-5]\d)(?::(?P<S>[0-5]\d)(?:[.,](?P<f>\d+))?)?"
_OFFSET = r"(?P<sign>[+-])(?P<zh>[01]\d|2[0-3])"
_ISO = re.compile(
    r" *(?P<Y>\d{4})-(?P<m>\d\d?)-(?P<d>\d\d?)"
    rf"(?:[Tt ]{_CLOCK} ?(?:(?i:z|utc)|{_OFFSET}(?::?(?P<zm>[0-5]\d))?)?)? *"
)
_TWITTER = re.compile(
    r"[A-Za-z]{3} (?P<m>[A-Z][a-z]{2}) (?P<d>\d\d) (?P<H>\d\d):(?P<M>[0-5]\d):(?P<S>[0-5]\d)"
    rf" {_OFFSET}(?P<zm>[0-5]\d) (?P<Y>\d{{4}})"
)
_MONTHS = {date(1, month, 1).strftime("%b"): month for month in range(1, 13)}


def _reference_time(text):
    if not (found := _ISO.fullmatch(text) or _TWITTER.fullmatch(text)):
        return None
    part = {"f": "0"} | found.groupdict("0")
    seconds = int(part["H"]) * 3600 + int(part["M"]) * 60 + int(part["S"])
    clock = timedelta(seconds=seconds, microseconds=int(part["f"].ljust(6, "0")[:6]))
    offset = timedelta(hours=int(part["zh"]), minutes=int(part["zm"]))
    try:
        day = datetime(int(part["Y"]), int(_MONTHS.get(part["m"], part["m"])), int(part["d"]))
        moment = day + (clock + (offset if part["sign"] == "-" else -offset))
    except (ValueError, OverflowError):
        return None
    return moment if clock <= timedelta(1) else None


def test_casts_read_just_what_a_plain_parser_reads():
    rng = random.Random(7)
    patterns = ["%F", "%FT%TZ", "%F %T.%f+05:30", "%F %H:%M", "%a %b %d %T -0330 %Y"]
    texts = []
    for _ in range(20_000):
        letters = list(_moment(rng).strftime(rng.choice(patterns)))
        for _ in range(rng.randrange(3)):
            place = rng.randrange(len(letters))
            letters[place : place + rng.randrange(2)] = rng.sample(
                "0123469/:-+. TZa°", rng.randrange(2)
            )
        texts.append("".join(letters))
    with steed.connect() as db:
        db.insert("t", [{"s": text} for text in texts])
        rows = db.sql("SELECT s, TRY_CAST(s AS TIMESTAMP) FROM t").fetchall()
    assert [row for row in rows if row[1] != _reference_time(row[0])][:5] == []
    assert 5000 < sum(row[1] is None for row in rows) < 15_000


def test_now_is_one_value_for_a_statement_and_new_for_the_next():
    query = "SELECT now(), current_timestamp, x, current_date, today() FROM (SELECT now() AS x)"
    with steed.connect() as db:
        for _ in range(2):
            before = datetime.now(UTC).replace(tzinfo=None)
            [(now, *rest)] = db.sql(query).fetchall()
            assert before <= now <= datetime.now(UTC).replace(tzinfo=None)
            assert rest == [now, now, now.date(), now.date()]


def test_constant_expressions_fold():
    with steed.connect() as db:
        db.import_json("t", io.BytesIO(b'{"d": "1998-01-01"}'))
        ends = "DATE '1998-12-01' - INTERVAL 90 DAY AND DATE '1998-11-30' + INTERVAL '3' MONTH"
        plan = str(db.sql(f"EXPLAIN SELECT 1 FROM t WHERE d::DATE BETWEEN {ends}").fetchall())
    assert "1998-09-02" in plan
    assert "1999-02-28" in plan
    assert "INTERVAL" not in plan
