"""How much of an input has been imported, and the fingerprint of that much."""

from dataclasses import dataclass, field

from isal.isal_zlib import crc32, crc32_combine
from xxhash import xxh3_64_hexdigest

from steed.ingest.faults import Spot
from steed_ext.json_stream import START

HEAD_BYTES = 4096


@dataclass
class Digest:
    """Of a run of text. It is a CRC, as threads can take those of pieces and then join them."""

    size: int = 0
    crc: int = 0
    head: bytes = b""

    def add(self, text: bytes | memoryview) -> None:
        if len(self.head) < HEAD_BYTES:
            self.head += text[: HEAD_BYTES - len(self.head)]
        self.crc = crc32(text, self.crc)
        self.size += len(text)

    def join(self, later: "Digest") -> None:
        self.head += later.head[: HEAD_BYTES - len(self.head)]
        self.crc = crc32_combine(self.crc, later.crc, later.size)
        self.size += later.size

    def head_keys(self) -> list[str]:
        """A hash of the first 0, 1, 2, 4... bytes. Any start of the text has one as its last."""
        sizes = (1 << power >> 1 for power in range(len(self.head).bit_length() + 1))
        return [xxh3_64_hexdigest(self.head[:size]) for size in sizes]

    @property
    def fingerprint(self) -> str:
        return f"{self.head_keys()[-1]}-{self.crc:08x}"


@dataclass(eq=False)
class Tally:
    """The readers keep it up. An import starts from where it stands."""

    text: Digest = field(default_factory=Digest)  # After decompression and any change of encoding.
    spot: Spot = Spot()  # noqa: RUF009 (a tuple)
    place: tuple[int, int, int] = START
    documents: int = 0  # Since the last commit.
    is_finished: bool = False
    can_go_on: bool = True  # Whether text that came after this could be read alone.
    may_wait: bool = False  # Whether to leave a half-written last line for a later import.
    left_a_line: bool = False
