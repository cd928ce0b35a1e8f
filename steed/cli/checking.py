"""The `check` command."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from steed.cli.options import open_existing, resource_options

if TYPE_CHECKING:
    from steed.checking import Problem


@click.command("check")
@click.argument("db")
@click.option("--set-aside", is_flag=True, help="Move damaged parts out of their tables.")
@resource_options
def check_command(db: str, set_aside: bool, **resources: Any) -> None:
    """Verify every stored byte, and name what is damaged.

    The exit status is 1 if anything was wrong. --set-aside moves damaged parts to DB/damaged, so
    that the rest of their tables can be used.

    \b
    Examples:
      steed check social.steed
      steed check social.steed --set-aside
    """
    from steed.model.errors import printable
    from steed.model.kinds import plural

    with open_existing(db, read_only=not set_aside, **resources) as database:
        report = database.check(set_aside=set_aside)
    lines = [line for problem in report.problems for line in _described(problem)]
    amounts = {"table": report.tables, "part": report.parts, "document": report.documents}
    checked = ", ".join(plural(count, noun) for noun, count in amounts.items())
    verdict = "ok" if report.ok else plural(len(report.problems), "problem")
    lines.append(f"checked {checked}: {verdict}")
    if any(problem.can_set_aside and not problem.is_set_aside for problem in report.problems):
        hint = "--set-aside keeps the rest of a table usable"
        lines.append(f"hint: {hint}" + ", once all else in it can be read" * set_aside)
    if any(problem.is_covered for problem in report.problems):
        lines.append("hint: steed rebalance restores what fallback covers")
    # The status matters more than the text, which a closed pipe may refuse.
    try:
        print("\n".join(map(printable, lines)), flush=True)
    finally:
        if not report.ok:
            sys.exit(1)


def _described(problem: Problem) -> list[str]:
    lines, held = [problem.message], problem.documents
    if held:
        lines.append(
            f'  it held documents {held.start + 1:,} to {held.stop:,} of table "{problem.table}"'
        )
    if problem.is_set_aside:
        lines.append("  it is now set aside" if problem.file else "  they are now counted again")
    return lines
