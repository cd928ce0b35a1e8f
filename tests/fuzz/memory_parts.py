"""Parts that are written to memory and opened at once."""

from pathlib import Path

from steed.storage import part_file


def stored(builder, layout):
    record, tree = part_file.write_part(builder, layout, Path("part"), file := _File())
    builder.clear()
    return record, tree, part_file.open_part(record, Path("part"), file).columns


class _File:
    data = b""

    def create(self, path):
        return 0

    def write(self, descriptor, data):
        self.data += data

    def close(self, descriptor):
        pass

    def read(self, path, offset, size):
        return self.data[offset : offset + size]
