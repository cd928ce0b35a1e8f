"""Runs the files in `golden/`. A file is blocks with blank lines between, and `#` comments.

    load TABLE      then a document a line
    query           then SQL, `----`, and a row a line: an object, or an array if names do not
                    matter. Order counts if the SQL has ORDER BY. A time is {"$time": ISO 8601},
                    and an interval {"$seconds": number}
    error           then SQL, `----`, and on each line a fragment of the message or its hint

`query` and `error` may be followed by parameters, as JSON. The files named `dialect_*` hold only
what DuckDB can run too, and it must give the same answers.
"""

import json
import re
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

import duckdb
import pytest

import steed

from .modes import EVERY_MODE, PLACED_MODES, PLAIN, connect, load
from .rows import assert_none_failed, difference, parse_json

FILES = sorted((Path(__file__).parent / "golden").glob("*.test"))


class Block(NamedTuple):
    place: str
    verb: str
    argument: str
    body: list[str]
    expected: list[str]

    @property
    def sql(self):
        return "\n".join(self.body)

    @property
    def parameters(self):
        return parse_json(self.argument) if self.argument else None

    def differs_from(self, rows, keeps_input_order=True):
        sql = self.sql
        while not keeps_input_order and (outer := re.sub(r"\([^()]*\)", "", sql)) != sql:
            sql = outer  # Then only the outermost ORDER BY counts.
        expected = list(map(parse_json, self.expected))
        return difference(list(map(_times_as_json, rows)), expected, "ORDER BY" in sql)


@cache
def read_blocks(file):
    blocks, section = [], None
    for number, line in enumerate(file.read_text(encoding="utf-8").split("\n"), 1):
        if not line:
            section = None
        elif section is None and not line.startswith("#"):
            verb, _, argument = line.partition(" ")
            assert verb in ("load", "query", "error"), f"{file.name}:{number}: {line}"
            blocks.append(Block(f"{file.name}:{number}", verb, argument, section := [], []))
        elif line == "----":
            section = blocks[-1].expected
        elif section is not None:
            section.append(line)
    assert all(block.expected for block in blocks if block.verb == "error")
    return blocks


def _times_as_json(value):
    if isinstance(value, date):
        return {"$time": value.isoformat()}
    if isinstance(value, timedelta):
        return {"$seconds": value.total_seconds()}
    if isinstance(value, dict):
        return {key: _times_as_json(item) for key, item in value.items()}
    return list(map(_times_as_json, value)) if isinstance(value, list | tuple) else value


def _fault(db, block, spills=False):
    wants_names = block.verb == "query" and any(line[0] == "{" for line in block.expected)
    try:
        result = db.sql(block.sql, block.parameters)
        rows = list(result) if wants_names else result.fetchall()
    except steed.Error as error:
        # Not `str(error)`: that quotes the query, in which most fragments would be found.
        text = f"{error.message}\n{error.hint}"
        if block.verb == "query":
            return f"raised {text}"
        lacking = [fragment for fragment in block.expected if fragment not in text]
        return f"{lacking} not in {text!r}" if lacking else None
    except Exception as error:
        return f"crashed with {error!r}"
    return (
        f"no error, but {rows[:5]}"
        if block.verb == "error"
        else block.differs_from(rows, not spills)
    )


@pytest.mark.parametrize("mode", EVERY_MODE, ids=str)
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_golden(file, mode):
    failures = []
    with connect(mode) as db:
        for block in read_blocks(file):
            if block.verb == "load":
                load(db, block.argument, block.body, mode.parts)
            elif fault := _fault(db, block, spills=bool(mode.piece)):
                failures.append(f"{block.place}: {block.sql}\n{fault}")
    assert_none_failed(failures)


def _follows_the_stored_order(db, plain, block):
    """Whether `plain` has the same documents, and in this order they give the same answer."""
    with connect(PLAIN) as twin:
        for name in db.tables():
            documents = [list(each.table(name).documents()) for each in (db, plain)]
            assert difference(*_times_as_json(documents), ordered=False) is None
            twin.insert(name, documents[0])
        ours, theirs = (_outcome(each, block) for each in (db, twin))
    if isinstance(ours, str) or isinstance(theirs, str):
        return ours == theirs
    return difference(ours, theirs, "ORDER BY" in block.sql) is None


def _outcome(db, block):
    try:
        return _times_as_json(db.sql(block.sql, block.parameters).fetchall())
    except steed.Error as error:
        return error.message


@pytest.mark.parametrize("mode", PLACED_MODES, ids=str)
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_golden_on_placed_tables(file, mode):
    """Some answers show the order of the input, as `list(x)` does, and ties."""
    failures = []
    with connect(mode) as db, connect(PLAIN) as plain:
        for block in read_blocks(file):
            if block.verb == "load":
                load(db, block.argument, block.body, mode.parts, mode.placed)
                load(plain, block.argument, block.body)
                continue
            if is_change := re.search(
                r"\b(CREATE|INSERT|DELETE|UPDATE|DROP|TRUNCATE)\b", block.sql
            ):
                _fault(plain, block)
            fault = _fault(db, block)
            if fault and (is_change or not _follows_the_stored_order(db, plain, block)):
                failures.append(f"{block.place}: {block.sql}\n{fault}")
    assert_none_failed(failures)


@pytest.mark.parametrize(
    "file", [file for file in FILES if file.stem != "edits"], ids=lambda file: file.stem
)
def test_golden_on_files_in_place(file, tmp_path):
    """Only the paths that a query names are read from a file, which must change no answer."""
    failures, tables = [], []

    def as_file(found):
        lead, table, alias = found.groups()
        return f"{lead} '{tmp_path / table}.jsonl'{alias or f' AS {table}'}"

    with connect(PLAIN) as db:
        for block in read_blocks(file):
            if block.verb == "load":
                tables.append(block.argument)
                (tmp_path / f"{block.argument}.jsonl").write_bytes(block.sql.encode())
                continue
            names = "|".join(table for table in tables if f"WITH {table} " not in block.sql)
            place = rf"(FROM|JOIN|,) ({names})\b(?![.\[])( AS| (?=[a-z]))?"
            text = re.sub(place, as_file, block.sql)
            if fault := _fault(db, block._replace(body=[text])):
                failures.append(f"{block.place}: {block.sql}\n{fault}")
    assert_none_failed(failures)


@pytest.mark.parametrize(
    "file", [file for file in FILES if file.name.startswith("dialect_")], ids=lambda file: file.stem
)
def test_duckdb_gives_the_expected_answers(file, tmp_path):
    failures = []
    with duckdb.connect(config={"threads": 1}) as duck:
        for block in read_blocks(file):
            if block.verb == "load":
                path = tmp_path / f"{block.argument}.json"
                path.write_text(json.dumps(list(map(json.loads, block.body))))
                duck.execute(f"CREATE TABLE {block.argument} AS FROM read_json('{path}')")
                continue
            try:
                cursor = duck.execute(block.sql, block.parameters)
                names, rows = [column[0] for column in cursor.description], cursor.fetchall()
            except duckdb.Error as error:
                fault = None if block.verb == "error" else f"raised {error}"
            else:
                if any(line[0] == "{" for line in block.expected):
                    rows = [dict(zip(names, row, strict=True)) for row in rows]
                fault = f"no error: {rows}" if block.verb == "error" else block.differs_from(rows)
            if fault:
                failures.append(f"{block.place}: {block.sql}\n{fault}")
    assert_none_failed(failures)
