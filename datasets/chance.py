"""Seeded random draws in the shapes that real streams have."""

import time
from collections.abc import Mapping, Sequence
from random import Random
from string import ascii_letters, digits
from typing import Any, TypeVar

T = TypeVar("T")
Document = dict[str, Any]


def alphabet(letters: str) -> bytes:
    """Make a table that translates random bytes into `letters`."""
    return (letters * 256)[:256].encode()


ALPHANUMERIC = alphabet(ascii_letters + digits)
URL_SAFE = alphabet(ascii_letters + digits + "-_")


def weighted(weights: Mapping[T, int]) -> list[T]:
    """Repeat each value by its weight, so that a weighted draw is one `pick`."""
    return [value for value, weight in weights.items() for _ in range(weight)]


def iso_milliseconds(microseconds: int) -> str:
    seconds, fraction = divmod(microseconds, 1_000_000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{fraction // 1000:03}Z"


class Dice(Random):
    """A random source named by a key.

    A user or a post draws from its own dice, so it comes out the same wherever it is mentioned.
    """

    def __init__(self, key: str) -> None:
        super().__init__(key)

    def chance(self, share: float) -> bool:
        return self.random() < share

    def between(self, low: int, high: int) -> int:
        """Draw from `low` up to, but not including, `high`; quicker than `randrange`."""
        return low + int(self.random() * (high - low))

    def pick(self, values: Sequence[T]) -> T:
        return values[int(self.random() * len(values))]

    def zipf(self, size: int, exponent: float, head: float = 1.0) -> int:
        """Draw a rank below `size`, with weight `(rank + head) ** -exponent`; exponent is not 1."""
        power = 1.0 - exponent
        low, high = head**power, (size + head) ** power
        return min(int((low + self.random() * (high - low)) ** (1.0 / power) - head), size - 1)

    def favourite(self, values: Sequence[T], exponent: float = 1.2) -> T:
        """Pick a value, the early ones most often."""
        return values[self.zipf(len(values), exponent)]

    def magnitude(self, power: float, spread: float) -> int:
        """Draw a log-normal count whose median is `10 ** power`."""
        return int(10.0 ** self.gauss(power, spread))

    def streak(self, first: float, further: float) -> int:
        """Draw a length: nonzero with chance `first`, then one longer with chance `further`."""
        length = 0
        while self.random() < (further if length else first):
            length += 1
        return length

    def token(self, length: int, letters: bytes = ALPHANUMERIC) -> str:
        return self.randbytes(length).translate(letters).decode()

    def hex(self, length: int) -> str:
        return f"{self.getrandbits(4 * length):0{length}x}"
