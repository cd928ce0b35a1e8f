"""The eight tables of TPC-H, from `tpchgen-cli`, as a plain export to JSON lines would give them.

Prices are numbers with two decimals, and dates are ISO strings.
"""

import csv
import subprocess
import sysconfig
from collections.abc import Generator
from pathlib import Path

from datasets.streams import write_records

TABLES = ("region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem")

_PROGRAM = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
# How the names of the numeric columns end.
_NUMBERS = (
    *("key", "linenumber", "size", "shippriority", "quantity", "availqty"),
    *("price", "acctbal", "supplycost", "discount", "tax"),
)


def files(directory: Path) -> dict[str, Path]:
    return {table: directory / f"{table}.jsonl" for table in TABLES}


def generate(directory: Path, scale: float) -> int:
    """Write a file for each table, and count their rows. Scale 1 has six million line items."""
    return sum(write_records(file, _lines(name, scale)) for name, file in files(directory).items())


def _lines(table: str, scale: float) -> Generator[bytes, None, None]:
    command = [str(_PROGRAM), "csv", f"--scale-factor={scale}", f"--tables={table}", "--stdout"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="ascii") as process:
        assert process.stdout
        rows = csv.reader(process.stdout)
        # Numbers keep their spelling. TPC-H's text has no character that JSON must escape.
        fields = (
            f'"{name}":%s' if name.endswith(_NUMBERS) else f'"{name}":"%s"'
            for name in next(rows, [])
        )
        line = "{" + ",".join(fields) + "}\n"
        for row in rows:
            yield (line % tuple(row)).encode()
    if process.returncode:
        raise OSError(f"{_PROGRAM.name} failed on the table {table} at scale {scale}")
