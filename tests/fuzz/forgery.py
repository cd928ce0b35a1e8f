"""Changes a part behind its checksums, as a faulty writer or a stranger could have."""

import struct
from array import array
from itertools import accumulate, pairwise

import zstandard
from xxhash import xxh3_64_intdigest as checksum

from steed.storage.store import Store

_EDGES = [0, 1, 2, -1, 255, 1 << 16, 1 << 28, (1 << 31) - 2, 1 << 31, 1 << 40, (1 << 63) - 1]


class OpenedPart:
    """A part's sections, as docs/format.md gives them. Each is a bytearray, to be changed."""

    def __init__(self, data):
        (size,) = struct.unpack_from("<Q", data, len(data) - 24)
        footer = bytearray(zstandard.decompress(data[-24 - size : -24]))
        ends = list(accumulate(struct.unpack_from("<3Q", footer, 8), initial=32))
        self.head = footer[:8]
        self.tree, self.directory, table = (footer[a:b] for a, b in pairwise(ends))
        table = array("Q", table)
        bounds = len(table) // 3 + 1
        places = pairwise(table[bounds : 2 * bounds])
        self.pages = [bytearray(zstandard.decompress(data[a:b])) for a, b in places]

    def nodes(self):
        """Where each node's record starts in `tree`."""
        places = [0]
        while places[-1] < len(self.tree):
            places.append(places[-1] + 18 + struct.unpack_from("<I", self.tree, places[-1] + 12)[0])
        return places[:-1]

    def to_bytes(self, spoil=lambda stage, data: data):
        """`spoil` may change what is made on the way, before any checksum of it is taken."""
        packed = [spoil("page", zstandard.compress(page, 1)) for page in self.pages]
        starts, offsets = (accumulate(map(len, run), initial=0) for run in (self.pages, packed))
        table = array("Q", [*starts, *offsets, *map(checksum, packed)]).tobytes()
        sections = (self.tree, self.directory, spoil("table", table))
        head = spoil("head", self.head + struct.pack("<3Q", *map(len, sections)))
        footer = spoil("footer", zstandard.compress(b"".join((head, *sections)), 1))
        trailer = struct.pack("<QQ8s", len(footer), checksum(footer), b"STEEDPRT")
        return b"".join((*packed, footer, trailer))


def put_part(path, table, file, data):
    """Give a part these bytes, and have the catalog vouch for them."""
    (path / "parts" / file).write_bytes(data)

    def vouch(old):
        new = {"size": len(data), "checksum": data[-16:-8]}
        return old._replace(parts=[p._replace(**new) if p.file == file else p for p in old.parts])

    store = Store(path, False, 0)
    store.catalog.commit({table: vouch})
    store.close()


def _change_byte(random, data, place):
    nearby = data[place] + random.choice((-1, 1)), data[place] ^ 1 << random.randrange(8)
    data[place] = (
        random.choice((*nearby, 0, 255, random.randrange(17), random.randrange(256))) % 256
    )


def _change_word(random, data, place):
    old = int.from_bytes(data[place : place + 8], "little")
    new = random.choice((old + 1, old - 1, old * 2, old // 2, *random.sample(_EDGES, 3)))
    data[place : place + 8] = (new % (1 << 64)).to_bytes(8, "little")


def forged(random, data):
    part = OpenedPart(data)
    stage = random.choices(
        ["values", "tree", "directory", "page", "table", "head", "footer"], [12, 5, 4, 1, 1, 1, 1]
    )[0]
    nodes = part.nodes()
    for _ in range(random.choice((1, 1, 2, 8))):
        # The later nodes of a wide part are all alike.
        node = random.randrange(random.choice((len(nodes), min(len(nodes), 40))))
        if stage == "values":
            page = random.choice(part.pages)
            _change_byte(random, page, random.randrange(len(page)))
        elif stage == "directory":
            _change_word(random, part.directory, 96 * node + 8 * random.randrange(12))
        elif stage == "tree" and random.random() < 0.2:
            _change_word(random, part.tree, nodes[node])
        elif stage == "tree":  # The parent, the kind, the traits or the name.
            place = nodes[node] + random.choice((8, 16, 16, 16, 17, 18))
            _change_byte(random, part.tree, min(place, len(part.tree) - 1))

    def spoil(now, data):
        data = bytearray(data)
        if now == stage and random.random() < 0.2:
            del data[random.randrange(len(data)) :]
        elif now == stage and now in ("table", "head"):
            _change_word(random, data, 8 * random.randrange(len(data) // 8))
        elif now == stage:
            _change_byte(random, data, random.randrange(random.choice((12, len(data)))))
        return bytes(data)

    return part.to_bytes(spoil)
