"""The wire format and the framings in plain Python."""

from typing import NamedTuple

VARINT, FIXED64, LENGTH, GROUP, GROUP_END, FIXED32 = range(6)
STREAM_FRAMINGS = ("varint", "u32be", "u32le", "tfrecord")


class Field(NamedTuple):
    number: int
    wire: int
    value: int | bytes  # A varint's value; else the bytes, without length or tags.
    is_padded: bool = False  # Its tag or length takes more than five bytes.


def varint(value, padding=0):
    value %= 1 << 64
    size = min(max(-(-value.bit_length() // 7), 1) + padding, 10)
    return bytes(value >> 7 * i & 127 | 128 * (i < size - 1) for i in range(size))


def read_varint(data, at):
    value = 0
    for i, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * i
        if byte < 128:
            return value % (1 << 64), at + i + 1
    raise ValueError("a bad varint")


def encode(number, wire, value, padding=0):
    tag = varint(number << 3 | wire, padding if number < 1 << 14 else 0)
    if wire == VARINT:
        return tag + varint(value, 4 * padding)
    if wire == LENGTH:
        return tag + varint(len(value), padding) + value
    return tag + value + (varint(number << 3 | GROUP_END) if wire == GROUP else b"")


def _read_field(data, start):
    tag, at = read_varint(data, start)
    number, wire, is_padded = tag >> 3, tag & 7, at - start > 5
    if wire == VARINT:
        value, stop = read_varint(data, at)
        return Field(number, wire, value, is_padded), stop
    if wire == GROUP:
        stop = at
        while (found := _read_field(data, stop))[0].wire != GROUP_END:
            stop, is_padded = found[1], is_padded or found[0].is_padded
        return Field(number, wire, data[at:stop], is_padded or found[0].is_padded), found[1]
    size = {FIXED64: 8, FIXED32: 4, GROUP_END: 0}.get(wire)
    if wire == LENGTH:
        size, body = read_varint(data, at)
        at, is_padded = body, is_padded or body - at > 5
    if size is None or at + size > len(data):
        raise ValueError("a bad field")
    return Field(number, wire, data[at : at + size], is_padded), at + size


def fields_in(data):
    found, at = [], 0
    while at < len(data):
        field, at = _read_field(data, at)
        found.append(field)
    return found


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ _CRC_TABLE[crc & 255 ^ byte]
    return crc ^ 0xFFFFFFFF


def _checksum(data):
    crc = crc32c(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % (1 << 32)).to_bytes(4, "little")


def frame(wire, framing):
    if framing == "single":
        return wire
    if framing == "varint":
        return varint(len(wire)) + wire
    if framing == "tfrecord":
        length = len(wire).to_bytes(8, "little")
        return length + _checksum(length) + wire + _checksum(wire)
    return len(wire).to_bytes(4, "big" if framing == "u32be" else "little") + wire


def framed(messages, framing="varint"):
    """Each is a message object, or its bytes."""
    wires = (m if isinstance(m, bytes) else m.SerializePartialToString() for m in messages)
    return b"".join(frame(wire, framing) for wire in wires)


def unframed(data, framing="varint"):
    """The messages of a stream, whose lengths and checksums must be exactly right."""
    if framing == "single":
        return [data]
    found, at = [], 0
    while at < len(data):
        if framing == "varint":
            size, body = read_varint(data, at)
        else:
            size = int.from_bytes(data[at : at + 4], "big" if framing == "u32be" else "little")
            body = at + (12 if framing == "tfrecord" else 4)
        found.append(data[body : body + size])
        again = frame(found[-1], framing)
        assert data.startswith(again, at), f"the frame at byte {at}"
        at += len(again)
    return found
