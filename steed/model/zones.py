"""Time zones by name. The rules are those of the `tzdata` package, never the machine's."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache, partial
from importlib.resources import files
from zoneinfo import ZoneInfo

from steed_ext.hashing import KeyTable
from steed_ext.objects import to_objects
from steed_ext.vector import Vector
from steed_ext.zones import Zone, convert

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = 1_000_000
_DAY = 86_400  # In seconds, as are the two below.
_EARLIEST = (datetime(1, 1, 3, tzinfo=UTC) - _EPOCH).days * _DAY
_LATEST = (datetime(9999, 12, 29, tzinfo=UTC) - _EPOCH).days * _DAY
_FIXED_OFFSET = re.compile(r"(?:utc|gmt)([+-])([01]?[0-9])(?::?([0-5][0-9]))?")


@cache
def zone_names() -> dict[str, str]:
    """By their lower case."""
    return {name.lower(): name for name in files("tzdata").joinpath("zones").read_text().split()}


def find_zone(name: object) -> Zone | None:
    return _find_zone(name.lower()) if isinstance(name, str) else None


@lru_cache(1024)
def _find_zone(name: str) -> Zone | None:
    if name in zone_names():
        with files("tzdata").joinpath(f"zoneinfo/{zone_names()[name]}").open("rb") as file:
            return Zone(partial(_periods, ZoneInfo.from_file(file)))
    if found := _FIXED_OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return Zone(partial(_periods, timezone(offset if found[1] == "+" else -offset)))
    return None


def _periods(rules: tzinfo, start: int, end: int) -> Iterator[tuple[int, int]]:
    """`zoneinfo` lists no changes of offset, so each is found by bisecting the day that has it."""

    def offset_at(second: int) -> int:
        moment = _EPOCH + timedelta(seconds=min(max(second, _EARLIEST), _LATEST))
        return (moment.astimezone(rules).utcoffset() or timedelta()) // timedelta(microseconds=1)

    def has_changed(second: int) -> bool:
        return offset_at(second) != offset

    offset = offset_at(start // _SECOND)
    for day in range(start // _SECOND, end // _SECOND + 1, _DAY):
        if (later := offset_at(day + _DAY)) != offset:
            seconds = range(day, day + _DAY)
            yield (day + bisect_left(seconds, True, key=has_changed)) * _SECOND, offset
            offset = later
    yield end, offset


def between_zones(to_utc: bool, times: Vector, names: Vector) -> Vector:
    """What the named zones' clocks show at these times in UTC; or the reverse."""
    ids, firsts = KeyTable().assign([names], names.size)
    zones = tuple(map(find_zone, to_objects(names.take(firsts))))
    return convert(to_utc, times, names, ids, zones)
