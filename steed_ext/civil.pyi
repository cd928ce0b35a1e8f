NANOSECONDS: int
MICROSECONDS: int
MILLISECONDS: int
SECONDS: int
MINUTES: int
HOURS: int
DAYS: int
WEEKS: int
MONTHS: int
QUARTERS: int
YEARS: int
DECADES: int
CENTURIES: int
MILLENNIA: int
ISO_YEAR: int
WEEKDAY: int
ISO_WEEKDAY: int
DAY_OF_YEAR: int
YEAR_WEEK: int
DAYS_IN_MONTH: int
ERA: int
ZONE_OFFSET: int
EPOCH: int
JULIAN: int
EPOCH_MILLIS: int
EPOCH_MICROS: int
EPOCH_NANOS: int
PARTS: dict[str, int]

def unit_size(unit: int) -> int: ...
