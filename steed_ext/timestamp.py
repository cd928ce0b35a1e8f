"""A datetime that keeps nanoseconds."""

from datetime import datetime
from typing import Any


class Timestamp(datetime):
    """A time in UTC that is finer than a microsecond. Arithmetic and comparisons ignore that."""

    nanosecond: int = 0  # From 0 to 999, after the microseconds.

    @classmethod
    def of(cls, moment: datetime, nanosecond: int) -> "Timestamp":
        made = cls.combine(moment.date(), moment.time())
        made.nanosecond = nanosecond
        return made

    def isoformat(self, sep: str = "T", timespec: str = "auto") -> str:
        if timespec != "auto" or not self.nanosecond:
            return super().isoformat(sep, timespec)
        return f"{super().isoformat(sep, 'microseconds')}{self.nanosecond:03d}"

    def __repr__(self) -> str:
        return f"<Timestamp {self}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Timestamp.of, (datetime.combine(self.date(), self.time()), self.nanosecond)
