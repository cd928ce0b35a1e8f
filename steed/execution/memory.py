"""The memory limit. It is held against all that kernels have allocated in this process."""

from pathlib import Path

from steed.storage.parts import shrink_caches
from steed_ext.memory import bytes_in_use, set_ceiling

# However low the limit, work is not cut finer than this.
LEAST_ROOM = 32 << 20
LEAST_PIECE = 8 << 20
_LARGEST_PIECE = 256 << 20
_LEAST_FOR_THREAD = 3 * LEAST_PIECE
_SPARE_POOL = 48 << 20


class Memory:
    def __init__(self, limit: int = 1 << 60, directory: Path | None = None) -> None:
        self.limit = limit
        self.directory = directory  # For temporary files; None for the system's.
        # For the cache, and for what operators hold. The rest is for the batches in flight.
        self.room = max(limit * 3 // 5, LEAST_ROOM)

    def claim(self) -> None:
        """Fit the allocator's pool of free blocks to this limit."""
        set_ceiling(self.limit + _SPARE_POOL)

    def fits(self, more: int = 0) -> bool:
        """Whether there is room for `more` bytes, once caches have given way."""
        most = self.room - more
        if bytes_in_use() > most:
            shrink_caches(lambda: bytes_in_use() > most)
        return bytes_in_use() <= most

    def threads_for(self, threads: int, each: int = _LEAST_FOR_THREAD) -> int:
        """How many of the threads may work at once, if `each` takes so many bytes."""
        return max(min(threads, (self.limit // 2 + 3 * _LEAST_FOR_THREAD) // max(each, 1)), 1)

    def piece(self, threads: int) -> int:
        """The bytes of spilled rows that one thread may work on, in a few copies, at a time."""
        return max(min(self.limit // (6 * (threads + 1)), _LARGEST_PIECE), LEAST_PIECE)
