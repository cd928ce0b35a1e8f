"""Binds the syntax and the functions of times: parts, buckets, formats, casts and zones."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial

from sqlglot import exp

from steed.model.kinds import join_words
from steed.model.paths import closest
from steed.model.shapes import Clock
from steed.model.zones import find_zone, zone_names
from steed.plan.calls import call, fold, literal
from steed.plan.expressions import Expr, Literal, show, text_of, verbatim, wrapped
from steed.plan.functions import ALIASES
from steed.plan.functions.times import (
    DATES,
    FUNCTIONS,
    PART_FUNCTIONS,
    TEMPORAL,
    TO_UNITS,
    ZONE_HINT,
)
from steed.sql import intervals
from steed.sql.context import Binder, Form
from steed.sql.dialect import to_sql
from steed.sql.intervals import combine, unit_named
from steed.sql.names import make_object
from steed.sql.time_operands import (
    NO_TIME,
    Months,
    Site,
    cast_to,
    folded,
    interval_from,
    months_in,
    on_clock,
    read_as,
)
from steed_ext import civil
from steed_ext import kinds as k

_Type = exp.DataType.Type
# Each type's name, and the digits that it keeps of a second's fraction.
_TIMESTAMP_TYPES = {
    **dict.fromkeys((_Type.TIMESTAMP, _Type.TIMESTAMPNTZ, _Type.DATETIME), ("TIMESTAMP", 6)),
    _Type.TIMESTAMPTZ: ("TIMESTAMPTZ", 6),
    _Type.TIMESTAMP_S: ("TIMESTAMP_S", 0),
    _Type.TIMESTAMP_MS: ("TIMESTAMP_MS", 3),
    _Type.TIMESTAMP_NS: ("TIMESTAMP_NS", 9),
}
_FIRST_BUCKET = literal(datetime(2000, 1, 3))
_UTC = literal("UTC")
_NAMES_ZONE = re.compile(r":\d[\d.]*\s*[-+A-Za-z]")


def cast(binder: Binder, node: exp.Cast) -> Expr | None:
    """A cast to an interval or to a type of timestamp."""
    to, lenient = node.to, isinstance(node, exp.TryCast)
    word = "TRY_CAST" if lenient else "CAST"
    if to.this is _Type.INTERVAL and not to.expressions:
        value = binder.bind(node.this)
        if months_in(value):
            return value
        template = f"{word}({{0}} AS INTERVAL)"
        known = interval_from(text_of(value) or "")
        return known or folded("to interval", value, options=(lenient,), template=template)
    if isinstance(to.this, exp.Expr):
        raise binder.statement.unsupported(node, f"a cast to {to_sql(to)}")
    if to.this not in _TIMESTAMP_TYPES or to.expressions:
        return None
    name, digits = _TIMESTAMP_TYPES[to.this]
    value, template = binder.bind(node.this), f"{word}({{0}} AS {name})"
    time = cast_to(k.NANOTIME if digits == 9 else k.TIMESTAMP, value, template, lenient)
    if digits < 6:
        time = folded("round time", time, options=(10 ** (6 - digits),), template="{0}")
    if to.this is _Type.TIMESTAMPTZ:
        return on_clock(time, Clock.UTC)
    text = text_of(value)  # One that names its zone has been converted to UTC.
    is_local = value.shape.clock is Clock.LOCAL if text is None else not _NAMES_ZONE.search(text)
    return on_clock(time, Clock.LOCAL if is_local else None)


def _part(site: Site, name: str, time: Expr) -> Expr:
    part = civil.PARTS.get(name.lower())
    if part is None:
        near = closest(name.lower(), civil.PARTS)
        hint = f"did you mean '{near}'?" if near else "docs/times.md lists the parts"
        raise site.error(f"a time has no part '{name.lower()}'", hint)
    function = PART_FUNCTIONS[part][0]
    return site.call(function, [time], template=f"{function}({{0}})")


def _date_part(site: Site, part: Expr, time: Expr) -> Expr:
    if isinstance(part, Literal) and isinstance(part.value, list) and part.value:
        names = [site.constant(literal(name), "part") for name in part.value]
        return fold(make_object({name: _part(site, name, time) for name in names}))
    return _part(site, site.constant(part, "part"), time)


def _calendar_unit(site: Site, unit: Expr) -> int:
    """A unit, which the name of any part that counts it may stand for."""
    name = site.constant(unit, "unit")
    part = civil.PARTS.get(name.lower())
    if part in (civil.WEEKDAY, civil.ISO_WEEKDAY, civil.DAY_OF_YEAR, civil.JULIAN):
        return civil.DAYS
    if part == civil.ISO_YEAR and site.name not in ("date_sub", "datesub"):
        return civil.ISO_YEAR
    return {civil.EPOCH: civil.SECONDS, civil.YEAR_WEEK: civil.WEEKS}.get(part or 0) or unit_named(
        site, name
    )


def _date_trunc(site: Site, name: Expr, time: Expr) -> Expr:
    unit, template = _calendar_unit(site, name), f"{site.name}({verbatim(show(name))}, {{0}})"
    if unit > civil.WEEKS:
        return site.call("truncate time", [time], (unit,), template)
    width = literal(timedelta(microseconds=civil.unit_size(unit)))
    return site.call("floor time", [time, width], template=template)


def _difference(function: str, site: Site, name: Expr, start: Expr, end: Expr) -> Expr:
    template = f"{site.name}({verbatim(show(name))}, {{all}})"
    return site.call(function, [start, end], (_calendar_unit(site, name),), template)


def _time_bucket(site: Site, width: Expr, time: Expr, start: Expr | None = None) -> Expr:
    width, time = site.operand(width, k.INTERVALS), site.operand(time, k.TIMES)
    months = months_in(width)
    if months and months.rest != NO_TIME:
        raise site.error(f"the width {show(width)} mixes months with days or hours")
    if start is not None:
        start = read_as(TEMPORAL, start)
        if start.shape.kinds == k.STRINGS and (
            isinstance(start, Literal) or time.shape.clock is Clock.UTC
        ):
            return _zoned_bucket(site, width, time, _zone(site, start))
        start = site.operand(start, TEMPORAL)
    bucket = _bucket(site, width, time, start)
    return cast_to(k.DATE, bucket) if time.shape.kinds == DATES else bucket


def _bucket(site: Site, width: Expr, time: Expr, start: Expr | None = None) -> Expr:
    """`start` is an origin, or an offset from the usual one."""
    months = months_in(width)
    if start is None:
        template = f"time_bucket({verbatim(show(width))}, {{0}})"
        if months:
            return site.call("floor months", [time, months.months], template=template)
        return site.call("floor time", [time, width], template=template)
    if start.shape.kinds & k.TIMES:
        usual = _bucket(site, width, start)
        if months:  # Only the origin's month counts.
            count = site.call("date_diff", [usual, start], (civil.MONTHS,))
            start = Months(count, NO_TIME).bound(f"to_months({show(count)})")
        else:
            start = combine(site, "-", start, usual)
    return combine(site, "+", _bucket(site, width, combine(site, "-", time, start)), start)


def _zoned_bucket(site: Site, width: Expr, time: Expr, zone: Expr) -> Expr:
    """Days and months are those of the zone's calendar; shorter buckets keep their exact width."""
    if not (months_in(width) or isinstance(width, Literal)):
        raise site.error("with a zone, the width of time_bucket must be a constant")
    if isinstance(width, Literal) and width.value and width.value % timedelta(days=1):
        origin = site.call("assume_timezone", [_FIRST_BUCKET, zone])
        return on_clock(_bucket(site, width, time, origin), Clock.UTC)
    local = site.call("timezone", [time, zone], template="({0} AT TIME ZONE {1})")
    return _assume_timezone(site, _bucket(site, width, local), zone)


def _zone(site: Site, zone: Expr) -> Expr:
    name = text_of(zone)
    if name is not None and find_zone(name) is None:
        names = zone_names()
        city = name.lower().replace(" ", "_")
        near = next((n for n in names if n.endswith(f"/{city}")), None) or closest(city, names)
        hint = f"did you mean '{names[near]}'?" if near else ZONE_HINT
        raise site.error(f"there is no time zone {show(zone)}", hint)
    return site.operand(zone, k.STRINGS)


def _assume_timezone(site: Site, time: Expr, zone: Expr) -> Expr:
    template = "assume_timezone({all})"
    return site.call("assume_timezone", [time, _zone(site, zone)], template=template)


def _at_time_zone(site: Site, zone: Expr, time: Expr) -> Expr:
    """An instant becomes a local time, and a local time an instant.

    DuckDB takes every plain timestamp as local. One from a document is mostly in UTC, and would
    then move the wrong way, so it has to say which it is.
    """
    time, zone = site.operand(time, k.TIMES, "TIMESTAMPTZ"), _zone(site, zone)
    clock, is_utc = time.shape.clock, (text_of(zone) or "").upper() in ("UTC", "ETC/UTC", "GMT")
    if clock is None and time.shape.kinds and not is_utc:
        instant = wrapped(time, "CAST({} AS TIMESTAMPTZ)")
        if (text := show(time)).startswith("CAST(") and text.endswith(" AS TIMESTAMP)"):
            instant = text.removesuffix(")") + "TZ)"
        raise site.error(
            f"{site.name} cannot tell whether {show(time)} is in UTC or is a local time",
            f"for the time on that zone's clocks, write {instant} AT TIME ZONE {show(zone)};"
            f" if it was read off those clocks, assume_timezone({show(time)}, {show(zone)})"
            " gives UTC",
        )
    function = "timezone" if clock is Clock.UTC else "assume_timezone"
    return site.call(function, [time, zone], template="({0} AT TIME ZONE {1})")


def _strftime(site: Site, time: Expr, pattern: Expr) -> Expr:
    if text_of(time) is not None and text_of(pattern) is None:
        time, pattern = pattern, time
    options = (site.constant(pattern, "format"), time.shape.clock is Clock.UTC)
    return site.call("strftime", [time], options, f"strftime({{0}}, {verbatim(show(pattern))})")


def _strptime(site: Site, text: Expr, pattern: Expr) -> Expr:
    listed = pattern.value if isinstance(pattern, Literal) else None
    patterns = map(literal, listed) if listed and isinstance(listed, list) else [pattern]
    formats = tuple(site.constant(one, "format") for one in patterns)
    template = f"{site.name}({{0}}, {verbatim(show(pattern))})"
    return site.call(site.name, [text], (formats,), template)


def _date_from_days(site: Site, days: Expr) -> Expr:
    return combine(site, "+", literal(date(1970, 1, 1)), site.operand(days, 1 << k.INTEGER))


def _from_fields(site: Site, *fields: Expr) -> Expr:
    return site.call("from fields", fields)


def _make_timestamptz(site: Site, *args: Expr) -> Expr:
    if len(args) == 1:
        return on_clock(site.call("make_timestamp", args), Clock.UTC)
    return _assume_timezone(site, _from_fields(site, *args[:6]), (*args, _UTC)[6])


def _to_unit(site: Site, count: Expr) -> Expr:
    return intervals.counted(site, count, TO_UNITS[site.name], f"{site.name}({show(count)})")


def _now(binder: Binder, node: exp.Expr | None = None) -> Expr:
    if binder.context.now is None:
        binder.context.now = on_clock(literal(datetime.now(UTC).replace(tzinfo=None)), Clock.UTC)
    return binder.context.now


def _today(binder: Binder, node: exp.Expr | None = None) -> Expr:
    return cast_to(k.DATE, _now(binder))


def _range(binder: Binder, site: Site) -> Expr | None:
    step = read_as(k.INTERVALS, binder.bind(site.node.expressions[2]))
    if step.shape.kinds != k.INTERVALS:
        return None
    ends = list(map(binder.bind, site.node.expressions[:2]))
    template = f"{site.name}({{0}}, {{1}}, {verbatim(show(step))})"
    steps = months_in(step) or (literal(0), step)
    operands = [*(site.operand(end, k.TIMES) for end in ends), *steps]
    # Not folded: as a literal, a long list would be spelled out.
    return call("time range", *operands, options=(site.name != "range",), template=template)


# How a function is bound, by its number of arguments, where that is more than a plain call.
_CALLS: dict[str, dict[int, Callable[..., Expr]]] = {
    "date": {1: lambda site, value: cast_to(k.DATE, value, "date({0})")},
    "date_add": {2: lambda site, a, b: combine(site, "+", site.operand(a, TEMPORAL), b)},
    "date_diff": {3: partial(_difference, "date_diff")},
    "date_sub": {3: partial(_difference, "date_sub")},
    "date_part": {2: _date_part},
    "date_trunc": {2: _date_trunc},
    "time_bucket": dict.fromkeys((2, 3), _time_bucket),
    "timezone": {1: lambda site, time: _part(site, "timezone", time), 2: _at_time_zone},
    "assume_timezone": {2: _assume_timezone},
    "strftime": {2: _strftime},
    "strptime": {2: _strptime},
    "try_strptime": {2: _strptime},
    "make_date": {1: _date_from_days, 3: lambda site, *fields: site.call("make_date", fields)},
    "make_timestamp": {1: lambda site, n: site.call("make_timestamp", [n]), 6: _from_fields},
    "make_timestamptz": dict.fromkeys((1, 6, 7), _make_timestamptz),
    **{name: {1: _to_unit} for name in TO_UNITS},
}


def bind_call(binder: Binder, node: exp.Anonymous) -> Expr | None:
    site, given = Site(binder.statement, node, node.name.lower()), len(node.expressions)
    name = ALIASES.get(site.name, site.name)
    if name in ("range", "generate_series") and given == 3:
        return _range(binder, site)
    if name == "age":
        hint = "subtract the times, or count whole units with date_sub('year', start, end)"
        raise site.error("age is not supported, as months have no exact length", hint)
    if name not in FUNCTIONS or not FUNCTIONS[name].doc:
        return None
    ways = _CALLS.get(name) or {
        len(FUNCTIONS[name].accepts): lambda _, *args: site.call(name, args)
    }
    if given not in ways:
        counts = join_words(list(map(str, ways)), "or")
        raise site.error(f"{site.name} takes {counts} argument{'s' * (counts != '1')}, not {given}")
    if name in ("now", "today"):
        return _now(binder) if name == "now" else _today(binder)
    return ways[given](site, *map(binder.bind, node.expressions))


def _extract(binder: Binder, node: exp.Extract) -> Expr:
    if not isinstance(node.this, exp.Var | exp.Literal):
        raise binder.statement.unsupported(node)
    site = Site(binder.statement, node, "EXTRACT")
    return _part(site, node.this.name, binder.bind(node.expression))


def _extract_weekday(binder: Binder, node: exp.DayOfWeek) -> Expr:
    return _part(Site(binder.statement, node, "EXTRACT"), "dow", binder.bind(node.this))


def _in_zone(binder: Binder, node: exp.AtTimeZone) -> Expr:
    time, zone = binder.bind(node.this), binder.bind(node.args["zone"])
    return _at_time_zone(Site(binder.statement, node, "AT TIME ZONE"), zone, time)


FORMS: dict[type[exp.Expr], Form] = {
    exp.Interval: Form(intervals.bind_interval, frozenset(("this", "unit", "fraction_in_string"))),
    exp.Extract: Form(_extract),
    exp.DayOfWeek: Form(_extract_weekday, frozenset(("this", "zero_based"))),
    exp.AtTimeZone: Form(_in_zone, frozenset(("this", "zone"))),
    exp.CurrentTimestamp: Form(_now, frozenset()),
    exp.CurrentDate: Form(_today, frozenset()),
    exp.Localtimestamp: Form(lambda binder, _: on_clock(_now(binder), Clock.LOCAL), frozenset()),
}
