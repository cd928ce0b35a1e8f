"""Where the Protobuf fuzzer starts, and a mutator that keeps lengths right."""

from contextlib import suppress
from random import Random

from tests.protobuf.library import SYNTAXES, every_feature
from tests.protobuf.random_messages import UNKNOWN_FIELDS, unusual_wire
from tests.protobuf.wire_format import GROUP, LENGTH, encode, fields_in, varint

# Between the messages of an input. Unlike a length, it survives a mutation of the message.
SEPARATOR = b"\xfe\xed\xfa\xce"

TOKENS = [
    *(SEPARATOR, *UNKNOWN_FIELDS, b"$unknown", b"\x80\x00", b"\xed\xa0\x80", b"\xf4\x8f\xbf\xbf"),
    *map(varint, (-1, 2**31, 2**32, 2**63, 10**9, 9223372036, 253402300800, -62135596800)),
    b"\x63" * 64,  # Groups that open.
    b"\x64" * 64,
]


def kind_for(byte):
    return every_feature(SYNTAXES[byte % len(SYNTAXES)])


def write_seeds(corpus):
    random = Random(0)
    for i in range(60):
        wires = [unusual_wire(random, kind_for(i), i % 4) for _ in range(1 + i % 2)]
        settings = bytes([i, random.randrange(256)])
        (corpus / f"seed-{i}").write_bytes(settings + SEPARATOR.join(wires))
    for depth in (99, 511, 512):
        (corpus / f"seed-deep-{depth}").write_bytes(b"\2\0" + b"\x63" * depth + b"\x64" * depth)


def _mutate_inside(random, data, mutate_bytes):
    with suppress(ValueError):
        fields = [field[:3] for field in fields_in(data)]
        holders = [i for i, field in enumerate(fields) if field[1] in (LENGTH, GROUP)]
        if holders and random.random() < 0.75:
            number, wire, value = fields[i := random.choice(holders)]
            fields[i] = number, wire, _mutate_inside(random, value, mutate_bytes)
            return b"".join(encode(*field) for field in fields)
    return mutate_bytes(data or b"\0", len(data) + 16)


def mutate(data, limit, seed, mutate_bytes):
    random = Random(seed)
    pick = random.random()
    if len(data) < 2 or pick < 0.3:
        return mutate_bytes(data, limit)
    wires = data[2:].split(SEPARATOR)
    i = random.randrange(len(wires))
    if pick < 0.9:
        wires[i] = _mutate_inside(random, wires[i], mutate_bytes)
    else:
        wires[i] = wires[i] * (pick < 0.95) + unusual_wire(random, kind_for(data[0]), 2)
    return (data[:2] + SEPARATOR.join(wires))[:limit]
