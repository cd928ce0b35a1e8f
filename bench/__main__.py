"""The command `python -m bench`."""

import os
import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from zlib import crc32

import click

import datasets
from bench import report
from bench.answers import disagreements
from bench.engines import ENGINES, STEED_FORMS
from bench.engines.base import WARM_UP_RUNS
from bench.figures import Setup
from bench.measure import measure
from bench.workloads import WORKLOADS

DATA = Path(__file__).resolve().parent.parent / ".data"
CORES = os.cpu_count() or 1
POSITIVE = click.IntRange(1)


def _engine_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in ENGINES]:
        raise ValueError(f"no engine is named {unknown[0]!r}; choose from {', '.join(ENGINES)}")
    return names


def _generated_file(dataset: str, size: int, seed: int) -> Path:
    """Generate a file, or find it from an earlier run of the same generator."""
    fingerprint = crc32(b"".join(datasets.lines(dataset, count=500, seed=seed)))
    file = DATA / f"{dataset}-{size}-{fingerprint:08x}.jsonl"
    if not file.exists():
        click.echo(f"generating {file}", err=True)
        datasets.generate(dataset, file, size=size, seed=seed, processes=CORES)
    return file


@click.command(context_settings={"show_default": True})
@click.option("--workload", "workload_name", type=click.Choice(list(WORKLOADS)), default="tweets")
@click.option("--size", type=datasets.parse_size, default="1GB", metavar="SIZE")
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="JSON lines to use in place of generated ones.",
)
@click.option("--seed", default=0, help="Of the generated data and the literals.")
@click.option("--threads", type=POSITIVE, default=CORES)
@click.option(
    "--cache",
    type=datasets.parse_size,
    default="4GB",
    metavar="SIZE",
    help="Of Steed, PostgreSQL and MongoDB. It should hold the table.",
)
@click.option("--imports", type=POSITIVE, default=3, help="Timed imports for each engine.")
@click.option("--runs", type=POSITIVE, default=25, help="Timed runs of each query.")
@click.option("--engines", type=_engine_names, default=",".join(ENGINES), metavar="NAME,...")
@click.option(
    "--scratch",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Where to keep the databases. Under root, PostgreSQL runs as another user, who must be "
    "able to reach it.  [default: .data]",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the figures as JSON.  [default: .data/bench-WORKLOAD.json]",
)
def main(
    workload_name: str,
    size: int,
    file: Path | None,
    seed: int,
    threads: int,
    cache: int,
    imports: int,
    runs: int,
    engines: list[str],
    scratch: Path | None,
    output: Path | None,
) -> None:
    """Time Steed and its peers, one at a time. Exit with 1 if answers differ or Steed fails."""
    workload = WORKLOADS[workload_name]
    file = file or _generated_file(workload.dataset, size, seed)
    try:
        literals = workload.literals(file, WARM_UP_RUNS + runs, Random(seed))
    except ValueError as error:
        raise click.ClickException(f"cannot fit the queries to the file: {error}") from error
    setup = Setup(workload, file, threads, cache, imports, runs, literals)

    results = {}
    # The system's temporary directory may be in memory, where a sync costs nothing.
    scratch = scratch or DATA
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=scratch) as directory:
        os.chmod(directory, 0o711)  # A server's user must pass through.
        for name in engines:
            click.echo(f"measuring {name}", err=True)
            results[name] = measure(name, setup, Path(directory) / name)

    problems = list(disagreements(workload, results))
    report.show(setup, results, problems)
    report.save(output or DATA / f"bench-{workload_name}.json", setup, results, problems)
    if problems or any(results[name].errors() for name in results if name in STEED_FORMS):
        sys.exit(1)


if __name__ == "__main__":
    main()
