"""The parts of a time, and their names. `civil.pxd` has the calendar."""

_SPELLINGS = {
    NANOSECONDS: "nanosecond nanoseconds",
    MICROSECONDS: "microsecond microseconds us usec usecs usecond useconds",
    MILLISECONDS: "millisecond milliseconds ms msec msecs msecond mseconds",
    SECONDS: "second seconds s sec secs",
    MINUTES: "minute minutes m min mins",
    HOURS: "hour hours h hr hrs",
    DAYS: "day days d dayofmonth",
    WEEKS: "week weeks w weekofyear",
    MONTHS: "month months mon mons",
    QUARTERS: "quarter quarters",
    YEARS: "year years y yr yrs",
    DECADES: "decade decades dec decs",
    CENTURIES: "century centuries c cent",
    MILLENNIA: "millennium millennia millenniums millenium mil mils",
    ISO_YEAR: "isoyear",
    WEEKDAY: "dayofweek dow weekday",
    ISO_WEEKDAY: "isodow",
    DAY_OF_YEAR: "dayofyear doy",
    YEAR_WEEK: "yearweek",
    ERA: "era",
    ZONE_OFFSET: "timezone timezone_hour timezone_minute",
    EPOCH: "epoch",
    JULIAN: "julian jd",
}

PARTS = {name: part for part, names in _SPELLINGS.items() for name in names.split()}


def unit_size(int unit):
    return size_of_unit(unit)
