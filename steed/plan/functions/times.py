"""Functions of times and intervals. `sql/times.py` binds every call of one."""

from functools import partial
from itertools import product

from steed.model import numbers
from steed.model.errors import QueryError
from steed.model.kinds import DOMAINS
from steed.model.shapes import (
    ANYTHING,
    FLOAT,
    INTEGER,
    INTERVAL,
    STRING,
    Clock,
    Shape,
    array_of,
    time_shape,
    union,
)
from steed.model.vectors import coalesce, constant, has_kind
from steed.model.zones import between_zones
from steed.plan.functions.function import (
    ANY,
    INTEGERS,
    NO_CAST,
    Function,
    Kernel,
    always,
    named,
    too_many,
)
from steed_ext import arithmetic, civil, time_math
from steed_ext import kinds as k
from steed_ext.gather import choose
from steed_ext.interval_parser import cast_interval
from steed_ext.logic import combine
from steed_ext.time_formats import compile_format, format_times, parse_times
from steed_ext.vector import Vector

TEMPORAL = k.TIMES | k.INTERVALS
DATES, TIMESTAMPS = 1 << k.DATE, 1 << k.TIMESTAMP

ZONE_HINT = "name a zone as in 'Europe/Paris', 'UTC' or 'UTC+9'"

_DATE = Shape(DATES)
_BEYOND = {k.OUT_OF_RANGE: ("a value whose result lies outside the years 1 to 9999", "")}
_NO_WIDTH = _BEYOND | {k.NOT_CONVERTIBLE: ("a width that is not positive, for a time", "")}
_NO_ZONE = _BEYOND | {k.NOT_CONVERTIBLE: ("an unknown zone, for a time", ZONE_HINT)}
_NO_SUCH_TIME = {k.NOT_CONVERTIBLE: ("a field out of its range, in a year", "")}
_MONTHS_HINT = "add it to a time, or use it in time_bucket or range; or count days: INTERVAL 30 DAY"

# For each operator: kinds on its left, kinds on its right, and the kinds of the result.
_OPERATORS = {
    "+": [(k.TIMES, k.INTERVALS, k.TIMES), (DATES, INTEGERS, DATES), (k.INTERVALS,) * 3],
    "-": [
        (k.TIMES, k.INTERVALS, k.TIMES),
        (DATES, INTEGERS, DATES),
        (k.INTERVALS,) * 3,
        (DATES, DATES, INTEGERS),
        (k.TIMES & ~DATES, k.TIMES, k.INTERVALS),
        (k.TIMES, k.TIMES & ~DATES, k.INTERVALS),
    ],
    "*": [(k.INTERVALS, k.NUMBERS, k.INTERVALS)],
    "/": [(k.INTERVALS, k.NUMBERS, k.INTERVALS)],
}


def _moved(*shapes: Shape) -> Shape:
    """A time once it has been moved: no longer a date, and on the same clock."""
    times = union(shape.only(k.TIMES) for shape in shapes)
    nanos = times.kinds & 1 << k.NANOTIME
    return time_shape(nanos | TIMESTAMPS, times.clock)


def _floored(shape: Shape, *_: Shape) -> Shape:
    times = time_shape(TIMESTAMPS, shape.clock)
    return union([times] * bool(shape.kinds != k.INTERVALS) + [shape.only(k.INTERVALS)])


def operator_shape(sign: str, a: Shape, b: Shape) -> Shape:
    """It has no kinds if the operator takes no pair of these."""
    orders = [(a, b), (b, a)] if sign in "+*" else [(a, b)]
    rules = [*_OPERATORS.get(sign, ()), (k.NUMBERS,) * 3]
    shape = union(
        _moved(a, b) if result == k.TIMES else Shape(result)
        for (x, y), (left, right, result) in product(orders, rules)
        if x.kinds & left and y.kinds & right
    )
    is_mixed = sum(bool(shape.kinds & domain) for domain in DOMAINS) > 1
    return ANYTHING if is_mixed and ANYTHING in (a, b) else shape


def _in_words(values: Vector) -> Vector:
    """Decimals as floats."""
    if not values.kinds & 1 << k.DECIMAL:
        return values
    floats = numbers.cast(k.FLOAT, (0, 0), False, values)
    return choose(has_kind(values, 1 << k.DECIMAL), floats, values)


def _operator(sign: str, operation: int, on_times: Kernel) -> Function:
    def kernel(a: Vector, b: Vector) -> Vector:
        result = on_times(_in_words(a), _in_words(b))
        if not (a.kinds & k.NUMBERS and b.kinds & k.NUMBERS):
            return result
        both = combine(k.FALSE, has_kind(a, k.NUMBERS), has_kind(b, k.NUMBERS))
        return choose(both, numbers.calculate(operation, a, b), result)

    return Function(
        (TEMPORAL | k.NUMBERS,) * 2,
        partial(operator_shape, sign),
        kernel,
        f"({{0}} {sign} {{1}})",
        failures={
            k.WRONG_KIND: ("two kinds that it cannot combine", "test typeof first"),
            k.OUT_OF_RANGE: (
                "a value whose result overflows",
                "a time lies in the years 1 to 9999, and an interval is under 292,000 years",
            ),
        },
    )


def _no_length(text: str) -> Kernel:
    raise QueryError(f"{text} counts months, which have no exact length", _MONTHS_HINT)


def _program(text: str) -> bytes:
    try:
        return compile_format(text)
    except ValueError as error:
        hint = "docs/times.md lists the specifiers; write %% for a percent sign"
        raise QueryError(f"the format '{text}' has an unknown specifier, {error}", hint) from None


def _formatter(text: str, names_zone: bool = False) -> Kernel:
    return partial(format_times, _program(text), names_zone)


def _parsed_shape(formats: tuple[str, ...], *_: object) -> Shape:
    letters = {chr(letter) for text in formats for letter in _program(text)[::2]}
    kinds = 1 << k.NANOTIME if "n" in letters else TIMESTAMPS
    # A format that spells out the offset of UTC reads instants, though DuckDB would not say so.
    spells_utc = any(mark in text for text in formats for mark in ("Z", "UTC", "GMT", "+00"))
    clock = Clock.UTC if letters & {"z", "Z"} else None if spells_utc else Clock.LOCAL
    return time_shape(kinds, clock)


def _parser(lenient: bool, formats: tuple[str, ...]) -> Kernel:
    target = _parsed_shape(formats).kinds.bit_length() - 1
    *others, last = map(_program, formats)

    def kernel(texts: Vector) -> Vector:
        tries = [parse_times(program, target, True, texts) for program in others]
        return coalesce(*tries, parse_times(last, target, lenient, texts))

    return kernel


def _strptime(lenient: bool, doc: str) -> Function:
    return Function(
        (k.STRINGS,),
        _parsed_shape,
        _by_binder,
        doc=doc,
        parameters="text, format",
        prepare=partial(_parser, lenient),
        failures={
            k.NOT_CONVERTIBLE: ("text that is no such time", "try_strptime gives NULL instead"),
            k.WRONG_KIND: (
                "a zone other than UTC",
                "%Z reads only UTC and GMT; leave the name out, and pass it to assume_timezone",
            ),
        },
    )


def _by_binder(*_: object) -> Vector:
    raise AssertionError("the binder turns this call into others")


def _rewritten(parameters: str, doc: str, *aliases: str) -> Function:
    """A function that the binder composes from the others."""
    return Function((), union, _by_binder, doc=doc, parameters=parameters, aliases=aliases)


def _from_epoch(unit: int, counts: Vector) -> Vector:
    return time_math.from_epoch(unit, _in_words(counts))


def _epoch_ms(values: Vector) -> Vector:
    if not values.kinds & k.NUMBERS:
        return time_math.part_of(civil.EPOCH_MILLIS, values)
    times = _from_epoch(1000, values)
    if not values.kinds & TEMPORAL:
        return times
    return choose(has_kind(values, k.NUMBERS), times, time_math.part_of(civil.EPOCH_MILLIS, values))


def _epoch_ms_shape(shape: Shape) -> Shape:
    return Shape(
        INTEGERS * bool(shape.kinds & TEMPORAL) | TIMESTAMPS * bool(shape.kinds & k.NUMBERS)
    )


def _truncate(unit: int, values: Vector) -> Vector:
    if unit == civil.ISO_YEAR:
        return time_math.floor_iso_year(values)
    return time_math.floor_months(0, values, constant(civil.unit_size(unit)))


# Each part's function: its name, whether an interval has one, and what it is.
PART_FUNCTIONS = {
    civil.YEARS: ("year", True, "The year."),
    civil.QUARTERS: ("quarter", False, "The quarter of the year, from 1 to 4."),
    civil.MONTHS: ("month", True, "The month, from 1 to 12."),
    civil.WEEKS: ("week", True, "The ISO week of the year, or an interval's whole weeks."),
    civil.DAYS: ("day", True, "The day of the month, or an interval's whole days."),
    civil.HOURS: ("hour", True, "The hour, from 0 to 23."),
    civil.MINUTES: ("minute", True, "The minute of the hour."),
    civil.SECONDS: ("second", True, "The whole seconds past the minute."),
    civil.MILLISECONDS: ("millisecond", True, "The milliseconds past the minute."),
    civil.MICROSECONDS: ("microsecond", True, "The microseconds past the minute."),
    civil.NANOSECONDS: ("nanosecond", True, "The nanoseconds past the minute."),
    civil.WEEKDAY: ("dayofweek", False, "The day of the week, from Sunday's 0."),
    civil.ISO_WEEKDAY: ("isodow", False, "The day of the week, from Monday's 1."),
    civil.DAY_OF_YEAR: ("dayofyear", False, "The day of the year, from 1."),
    civil.ISO_YEAR: ("isoyear", False, "The year that the ISO week belongs to."),
    civil.YEAR_WEEK: ("yearweek", False, "The ISO year and week as one number, such as 202453."),
    civil.DAYS_IN_MONTH: ("days_in_month", False, "How many days the month has."),
    civil.DECADES: ("decade", True, "The year over ten."),
    civil.CENTURIES: ("century", True, "The century; the 21st starts in 2001."),
    civil.MILLENNIA: ("millennium", True, "The millennium; the third starts in 2001."),
    civil.ERA: ("era", False, "1, as no time lies before year 1."),
    civil.ZONE_OFFSET: ("timezone_hour", False, "0, as times are in UTC."),
    civil.JULIAN: ("julian", False, "The Julian day, with its fraction."),
    civil.EPOCH: ("epoch", True, "The seconds since 1970, or in an interval, with their fraction."),
    civil.EPOCH_MICROS: ("epoch_us", True, "The microseconds since 1970, or in an interval."),
    civil.EPOCH_NANOS: ("epoch_ns", True, "The nanoseconds since 1970, or in an interval."),
}
_PART_ALIASES = {
    "day": ("dayofmonth",),
    "week": ("weekofyear",),
    "dayofweek": ("weekday",),
    "timezone_hour": ("timezone_minute",),
}

# The functions such as `to_days`, and their units.
TO_UNITS = {
    f"to_{name}": civil.PARTS[name]
    for name in (
        *("microseconds", "milliseconds", "seconds", "minutes", "hours", "days", "weeks"),
        *("months", "quarters", "years", "decades", "centuries", "millennia"),
    )
}

_ONE, _TWO = (k.TIMES,), (k.TIMES, k.TIMES)

FUNCTIONS: dict[str, Function] = {
    "time +": _operator("+", arithmetic.ADD, partial(time_math.add, 1)),
    "time -": _operator("-", arithmetic.SUBTRACT, partial(time_math.add, -1)),
    "time *": _operator("*", arithmetic.MULTIPLY, partial(time_math.scale, False)),
    "time /": _operator("/", arithmetic.DIVIDE, partial(time_math.scale, True)),
    "whole number": Function(
        (k.NUMBERS,), always(INTEGER), lambda n: time_math.whole(_in_words(n)), "{0}"
    ),
    # A count of months and an interval. The binder takes it apart wherever it is allowed.
    "with months": Function((ANY, ANY), always(INTERVAL), _by_binder, prepare=_no_length),
    "add months": Function(
        (k.TIMES, INTEGERS), lambda _, s, __: _moved(s), time_math.add_months, failures=_BEYOND
    ),
    "floor time": Function(
        (TEMPORAL, k.INTERVALS), _floored, time_math.floor_time, failures=_NO_WIDTH
    ),
    "floor months": Function(
        (k.TIMES, INTEGERS), _floored, partial(time_math.floor_months, 2000), failures=_NO_WIDTH
    ),
    "truncate time": Function(
        _ONE, lambda _, s: _floored(s.only(k.TIMES)), _truncate, failures=_BEYOND
    ),
    "round time": Function(_ONE, lambda _, s: _floored(s), time_math.round_time, failures=_BEYOND),
    "to interval": Function(
        (ANY,),
        always(INTERVAL),
        cast_interval,
        failures=NO_CAST
        | {
            k.WRONG_KIND: ("months, which have no exact length", "write INTERVAL (n) MONTH"),
        },
    ),
    "time range": Function(
        (k.TIMES, k.TIMES, INTEGERS, k.INTERVALS),
        lambda _, start, *__: array_of(time_shape(TIMESTAMPS, start.clock)),
        time_math.series,
        takes_constants=False,
        failures=too_many(time_math.MAX_SERIES)
        | {k.NOT_CONVERTIBLE: ("a step of zero or of mixed signs, for a start", "")},
    ),
    "from fields": Function(
        (*[INTEGERS] * 5, k.NUMBERS),
        always(time_shape(TIMESTAMPS, Clock.LOCAL)),
        lambda *fields: time_math.make_time(*map(_in_words, fields)),
        failures=_NO_SUCH_TIME,
    ),
    **{
        name: Function(
            (TEMPORAL if of_intervals else k.TIMES,),
            always(FLOAT if part in (civil.EPOCH, civil.JULIAN) else INTEGER),
            partial(time_math.part_of, part),
            doc=doc,
            parameters="time",
            aliases=_PART_ALIASES.get(name, ()),
        )
        for part, (name, of_intervals, doc) in PART_FUNCTIONS.items()
    },
    "date_part": _rewritten(
        "part, time", "The named part, as `EXTRACT(part FROM time)` gives it.", "datepart"
    ),
    **named("dayname(time)", _ONE, always(STRING), _formatter("%A"), "The weekday's English name."),
    **named("monthname(time)", _ONE, always(STRING), _formatter("%B"), "The month's English name."),
    **named("last_day(time)", _ONE, always(_DATE), time_math.last_day, "The month's last day."),
    "date": _rewritten("x", "`CAST(x AS DATE)`."),
    "date_trunc": _rewritten(
        "unit, time", "The start of the year, month, week, day or other unit.", "datetrunc"
    ),
    "time_bucket": _rewritten(
        "width, time[, origin | offset | zone]",
        "The start of the time's bucket. One opens on Monday 2000-01-03, or for months 2000-01-01.",
    ),
    **named(
        "date_diff(unit, start, end)",
        _TWO,
        always(INTEGER),
        time_math.units_crossed,
        "How many of the unit's boundaries lie between two times.",
        "datediff",
    ),
    **named(
        "date_sub(unit, start, end)",
        _TWO,
        always(INTEGER),
        time_math.units_between,
        "How many whole units lie between two times.",
        "datesub",
    ),
    "date_add": _rewritten("time, interval", "`time + interval`."),
    **{
        name: _rewritten("n", f"An interval of `n` {name.removeprefix('to_')}.")
        for name in TO_UNITS
    },
    **named(
        "make_date(year, month, day)",
        (INTEGERS,) * 3,
        always(_DATE),
        time_math.make_time,
        "A date from its fields; or from one number, the days since 1970.",
        failures=_NO_SUCH_TIME,
    ),
    **named(
        "make_timestamp(microseconds)",
        (k.NUMBERS,),
        always(Shape(TIMESTAMPS)),
        partial(_from_epoch, 1),
        "A time from the microseconds since 1970; or from six fields, year to second.",
        failures=_BEYOND,
    ),
    **named(
        "make_timestamp_ns(nanoseconds)",
        (INTEGERS,),
        always(Shape(1 << k.NANOTIME)),
        partial(_from_epoch, 0),
        "A time from the nanoseconds since 1970.",
    ),
    "make_timestamptz": _rewritten(
        "year, month, day, hour, minute, second[, zone]",
        "The instant at which a zone's clocks, or UTC's, show this.",
    ),
    **named(
        "to_timestamp(seconds)",
        (k.NUMBERS,),
        always(time_shape(TIMESTAMPS, Clock.UTC)),
        partial(_from_epoch, 1_000_000),
        "The instant so many seconds after 1970.",
        failures={
            k.OUT_OF_RANGE: (
                _BEYOND[k.OUT_OF_RANGE][0],
                "epoch_ms(n) takes milliseconds, and make_timestamp(n) microseconds",
            )
        },
    ),
    **named(
        "epoch_ms(x)",
        (TEMPORAL | k.NUMBERS,),
        _epoch_ms_shape,
        _epoch_ms,
        "From a time, the milliseconds since 1970; from those, the time.",
        "make_timestamp_ms",
        failures=_BEYOND,
    ),
    **named(
        "strftime(time, format)",
        _ONE,
        always(STRING),
        _by_binder,
        "A time as text.",
        prepare=_formatter,
    ),
    "strptime": _strptime(False, "The time that text spells, in a format or any of a list."),
    "try_strptime": _strptime(True, "As `strptime`, but NULL for text that does not fit."),
    "now": _rewritten(
        "",
        "The instant at which the statement began; also `current_timestamp`.",
        "get_current_timestamp",
        "transaction_timestamp",
    ),
    "today": _rewritten("", "The date of `now()`, in UTC.", "current_date"),
    **named(
        "timezone(zone, time)",
        (k.TIMES, k.STRINGS),
        lambda shape, _: time_shape(_moved(shape).kinds, Clock.LOCAL),
        partial(between_zones, False),
        "`time AT TIME ZONE zone`.",
        failures=_NO_ZONE,
    ),
    **named(
        "assume_timezone(time, zone)",
        (k.TIMES, k.STRINGS),
        lambda shape, _: time_shape(_moved(shape).kinds, Clock.UTC),
        partial(between_zones, True),
        "The instant at which the zone's clocks show this time.",
        failures=_NO_ZONE,
    ),
}
