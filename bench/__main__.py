"""The command `python -m bench`."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import click

import datasets
from bench import cluster, limits, placement, protobuf, python_api, report, tpch
from bench.answers import disagreements, has_failed
from bench.engines import ENGINES, STEED_PROTOBUF, TPCH_ENGINES
from bench.engines.base import WARM_UP_RUNS
from bench.figures import Figures, Setup
from bench.files import CORES, DATA, files_at, generated_file, protobuf_twin, tpch_directory
from bench.measure import Extent, measure
from bench.workloads import WORKLOADS
from bench.workloads.tpch import QUERIES as TPCH_QUERIES

POSITIVE = click.IntRange(1)
SMALLEST_TPCH_SCALE = 0.01
# Each takes the setup, the directory of TPC-H's tables, and a directory to make.
_OF_FIGURES = {"limits": limits.measure, "cluster": cluster.measure}


def _engine_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in ENGINES]:
        raise ValueError(f"no engine is named {unknown[0]!r}; choose from {', '.join(ENGINES)}")
    return names


def _query_numbers(text: str) -> list[int]:
    numbers = sorted({int(word) for word in text.split(",")})
    if unknown := [number for number in numbers if number not in TPCH_QUERIES]:
        raise ValueError(f"TPC-H has no query {unknown[0]}; choose from 1 to {len(TPCH_QUERIES)}")
    return numbers


def _tpch_tables(text: str) -> Path:
    directory = Path(text).resolve()
    if not directory.is_dir() or not all(file.exists() for file in files_at(directory)):
        raise ValueError(f"{text} lacks TPC-H's tables; `python -m datasets tpch` writes them")
    return directory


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
@click.option(
    "--only",
    type=click.Choice(["json", "protobuf", "python", "tpch", "placement", *_OF_FIGURES]),
    help="Run one section: the imports and queries of JSON, the imports of Protobuf, the Python "
    "API and start-up, TPC-H, placed tables (where FILE is of Bluesky events), large and living "
    "tables, or a cluster.",
)
@click.option(
    "--engines",
    type=_engine_names,
    default=",".join(ENGINES),
    metavar="NAME,...",
    help="Of the JSON section.",
)
@click.option(
    "--tpch-data",
    type=_tpch_tables,
    metavar="DIRECTORY",
    help="Tables to use in place of generated ones, whose scale is SIZE in GB.",
)
@click.option("--tpch-queries", type=_query_numbers, metavar="NUMBER,...", help="[default: all 22]")
@click.option("--tpch-runs", type=POSITIVE, default=5, help="Timed runs of each TPC-H query.")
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
    only: str | None,
    engines: list[str],
    tpch_data: Path | None,
    tpch_queries: list[int] | None,
    tpch_runs: int,
    scratch: Path | None,
    output: Path | None,
) -> None:
    """Time Steed and its peers, one at a time. Exit with 1 if answers differ or Steed fails."""
    workload = WORKLOADS[workload_name]
    if only != "tpch":
        dataset = "bluesky" if only == "placement" else workload.dataset
        file = file or generated_file(dataset, size, seed)
        setup = Setup(workload, file, threads, cache, imports, runs, literals=[])
    subject = only if only in ("tpch", "placement") else workload_name
    output = output or DATA / f"bench-{subject}.json"

    figures: dict[str, Any] = {}
    failed = False
    # The system's temporary directory may be in memory, where a sync costs nothing.
    scratch = scratch or DATA
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=scratch) as directory:
        os.chmod(directory, 0o711)  # A server's user must pass through.
        if only in (None, "json"):
            figures, failed = _json_section(setup, engines, seed, Path(directory))
            report.save(output, setup, figures)
        if only in (None, "protobuf") and (
            section := _protobuf_section(setup, Path(directory), bool(only))
        ):
            figures["protobuf"] = report.protobuf_figures(section)
            report.save(output, setup, figures)
            failed |= has_failed(section.results, section.problems())
        if only in (None, "python"):
            click.echo("measuring the Python API", err=True)
            races = list(python_api.measure(setup, Path(directory) / "python"))
            report.show_python(setup, races)
            figures["python"] = [asdict(race) | {"ratio": race.ratio} for race in races]
            report.save(output, setup, figures)
            failed |= not all(race.agree for race in races)
        if only in (None, "tpch", *_OF_FIGURES):
            tables = tpch_data or tpch_directory(max(size / 1e9, SMALLEST_TPCH_SCALE))
        if only in (None, "tpch"):
            of_tpch = tpch.setup(tables, tpch_queries or TPCH_QUERIES, threads, cache, tpch_runs)
            figures["tpch"], tpch_failed = _tpch_section(of_tpch, Path(directory))
            report.save(output, of_tpch if only else setup, figures)
            failed |= tpch_failed
        for name, section_of in (_OF_FIGURES | {"placement": placement.measure}).items():
            if only in (None, name):
                click.echo(f"measuring {name}", err=True)
                if name == "placement":
                    source = setup.file if only else generated_file("bluesky", size, seed)
                else:
                    source = tables
                found = list(section_of(setup, source, Path(directory) / name))
                shutil.rmtree(Path(directory) / name)
                report.show_figures(name.title(), setup, found)
                figures[name] = list(map(asdict, found))
                report.save(output, setup, figures)
                failed |= not all(figure.agrees for figure in found)
    if failed:
        sys.exit(1)


def _json_section(
    setup: Setup, engines: list[str], seed: int, directory: Path
) -> tuple[dict[str, Any], bool]:
    """Measure and show. Give the figures to save, and whether the section failed."""
    try:
        literals = setup.workload.literals(setup.file, WARM_UP_RUNS + setup.runs, Random(seed))
    except ValueError as error:
        raise click.ClickException(f"cannot fit the queries to the file: {error}") from error
    setup = replace(setup, literals=literals)
    results = _measure_each(dict.fromkeys(engines, setup), directory, Extent.EVERYTHING)
    problems = list(disagreements(setup.workload, results))
    report.show(setup, results, problems)
    failed = has_failed(results, problems)
    return report.json_figures(setup, results, problems), failed


def _protobuf_section(setup: Setup, directory: Path, required: bool) -> protobuf.Section | None:
    """Measure and show, unless the file has tweets that the schema cannot hold."""
    try:
        setups = protobuf.setups(setup, protobuf_twin(setup.file))
    except ValueError as error:
        if required:
            raise click.ClickException(f"cannot convert the file: {error}") from error
        click.echo(f"The Protobuf section is left out, as {error}")
        return None
    results = _measure_each(setups, directory, Extent.IMPORTS)
    section = protobuf.Section(setups[STEED_PROTOBUF], results)
    report.show_protobuf(section)
    return section


def _tpch_section(setup: Setup, directory: Path) -> tuple[dict[str, Any], bool]:
    """Measure and show. Give the figures to save, and whether the section failed."""
    results = _measure_each(dict.fromkeys(TPCH_ENGINES, setup), directory, Extent.WARM_RUNS)
    section = tpch.Section(setup, results)
    report.show_tpch(section)
    return report.tpch_figures(section), has_failed(results, section.problems())


def _measure_each(
    setups: Mapping[str, Setup], directory: Path, extent: Extent
) -> dict[str, Figures]:
    results = {}
    for name, setup in setups.items():
        click.echo(f"measuring {name}", err=True)
        results[name] = measure(name, setup, directory / name, extent)
    return results


if __name__ == "__main__":
    main()
