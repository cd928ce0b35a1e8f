"""Runs any number of random queries, a hundred to a seed, and prints the totals."""

import argparse
import sys
import time
from collections import Counter
from itertools import cycle

from .against_duckdb import AgainstDuckDB
from .against_python import AgainstPython
from .trials import QUERIES_A_SEED, run_seed

_ORACLES = {oracle.name: oracle for oracle in (AgainstDuckDB, AgainstPython)}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sql.random_queries", description=__doc__)
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--oracle", choices=_ORACLES, help="without this, they take turns")
    options = parser.parse_args()
    totals = {name: Counter() for name in _ORACLES if options.oracle in (None, name)}
    started, starts = time.monotonic(), range(0, options.queries, QUERIES_A_SEED)
    for turn, (start, name) in enumerate(zip(starts, cycle(totals))):
        count = min(QUERIES_A_SEED, options.queries - start)
        seed = options.seed + turn // len(totals)
        counts, failures = run_seed(_ORACLES[name], seed, count)
        totals[name].update(counts)
        for failure in failures:
            print(
                f"\n{failure}\nagain: --oracle {name} --seed {seed} --queries {count}\n", flush=True
            )
        if turn % 10 == 9:
            failed = sum(each["failed"] for each in totals.values())
            seconds = time.monotonic() - started
            print(f"{start + count:,} queries, {failed} failed, {seconds:.0f} s", flush=True)
    for name, counts in totals.items():
        queries = counts.pop("queries", 0)
        print(f"against {name}: {queries:,} queries, each in five modes")
        for what, count in counts.most_common():
            print(f"  {count:7,} {count / queries:6.1%}  {what}")
    return any(counts["failed"] for counts in totals.values())


if __name__ == "__main__":
    sys.exit(main())
