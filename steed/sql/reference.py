"""Fills in the tables of the reference page: `python -m steed.sql.reference docs/functions.md`."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from steed.plan.aggregates import AGGREGATES
from steed.plan.functions import TOPICS
from steed.plan.windows import WINDOW_FUNCTIONS
from steed.sql.special_calls import SPECIAL_TOPICS

_HEADER = "| Call | Gives | Other names |\n|---|---|---|\n"


def topics() -> dict[str, Mapping[str, Any]]:
    return {
        **{name: {**entries, **SPECIAL_TOPICS.get(name, {})} for name, entries in TOPICS.items()},
        "Aggregates": AGGREGATES,
        "Window functions": WINDOW_FUNCTIONS,
    }


def _row(name: str, entry: Any) -> str:
    cells = f"`{name}({entry.parameters})`", entry.doc, ", ".join(f"`{a}`" for a in entry.aliases)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def with_tables(page: str) -> str:
    """The page with the table under each topic's heading made anew. Its prose stays."""
    for topic, entries in topics().items():
        start = page.index(_HEADER, page.index(f"\n## {topic}\n")) + len(_HEADER)
        rows = (_row(name, entry) for name, entry in sorted(entries.items()) if entry.doc)
        page = page[:start] + "".join(rows) + re.sub(r"\A(\|.*\n)*", "", page[start:])
    return page


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
