"""The command `python -m bench`."""

import os
import shutil
import sys
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import datasets
from bench import cluster, limits, markdown, placement, protobuf, python_api, report
from bench.answers import disagreements, has_failed
from bench.engines import ENGINES, ONE_THREAD, STEED_PROTOBUF, TENTH, engines_for
from bench.engines.base import WARM_UP_RUNS, Stage
from bench.figures import Setup
from bench.files import CORES, DATA, generated, gzip_twin, protobuf_twin, tpch_directory
from bench.measure import measure_each
from bench.workloads import HELD_OUT_SEED, WORKLOADS, with_held_out

POSITIVE = click.IntRange(1)
SECONDS = click.FloatRange(0, min_open=True)
DIRECTORY = click.Path(file_okay=False, resolve_path=True, path_type=Path)
# Each takes the setup of the tweets, its own input, and a directory to make.
_OF_FIGURES = {
    "limits": limits.measure,
    "cluster": cluster.measure,
    "placement": placement.measure,
}
_SECTIONS = ["workloads", "protobuf", "python", *_OF_FIGURES]
_SMALLEST_TPCH_SCALE = 0.01

Section = tuple[Any, bool]  # The figures to save, and whether the section failed.


def _names(flag: str, choices: Collection[str], help: str, all: bool = True) -> Callable[..., Any]:
    """Make an option for some of the choices. By default it is all of them, or else none."""

    def parse(text: str) -> list[str]:
        names = text.split(",") if text else []
        if unknown := [name for name in names if name not in choices]:
            raise ValueError(f"{unknown[0]!r} is none of {', '.join(choices)}")
        return names

    default, help = ",".join(choices if all else []), help.format(", ".join(choices))
    return click.option(
        flag, type=parse, metavar="NAME,...", default=default, show_default=False, help=help
    )


@click.command(context_settings={"show_default": True})
@_names("--only", _SECTIONS, "Sections to run, of: {}.")
@_names("--workloads", WORKLOADS, "Of: {}.")
@_names("--engines", ENGINES, "Each runs on the workloads that it is for. Of: {}.")
@_names("--without", ENGINES, "Engines to leave out.", all=False)
@_names("--stages", list(Stage), "What to time beside the import, of: {}.")
@click.option("--queries", metavar="START,...", help="Only those whose names start so.")
@click.option("--size", type=datasets.parse_size, default="1GB", metavar="SIZE")
@click.option(
    "--file",
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="The input of the one workload named, in place of a generated one; of tpch, a directory.",
)
@click.option("--held-out", is_flag=True, help="Add the held-out queries, and use their seed.")
@click.option("--seed", type=int, help="Of the generated data and the literals.  [default: 0]")
@click.option("--threads", type=POSITIVE, default=CORES)
@click.option(
    "--cache",
    type=datasets.parse_size,
    default="4GB",
    metavar="SIZE",
    help="Of Steed, PostgreSQL and MongoDB. It should hold the table.",
)
@click.option(
    "--imports",
    type=POSITIVE,
    default=3,
    help="Timed imports, exports and queries on a file. A peer's slow one is not repeated.",
)
@click.option("--runs", type=POSITIVE, default=25, help="Timed warm runs of each query.")
@click.option(
    "--query-seconds",
    type=SECONDS,
    default=Setup.query_seconds,
    help="A query's warm runs end once they have taken this long.",
)
@click.option(
    "--first-runs",
    type=POSITIVE,
    default=Setup.first_runs,
    help="Fresh processes for each query: from disk, from the page cache, and of the command.",
)
@click.option(
    "--timeout",
    type=SECONDS,
    default=Setup.timeout,
    help="Seconds after which one import, pass or run is stopped.",
)
@click.option("--data", type=DIRECTORY, help="Where to keep generated inputs.  [default: .data]")
@click.option("--generate", is_flag=True, help="Make the workloads' inputs, and time nothing.")
@click.option(
    "--scratch",
    type=DIRECTORY,
    help="Where to keep the databases. Under root, PostgreSQL runs as another user, who must be "
    "able to reach it.  [default: .data]",
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the figures as JSON, which `python -m bench.publish` reads.  "
    "[default: .data/bench.json]",
)
def main(
    only: list[str],
    workloads: list[str],
    engines: list[str],
    without: list[str],
    stages: list[str],
    queries: str | None,
    size: int,
    file: Path | None,
    held_out: bool,
    seed: int | None,
    cache: int,
    data: Path | None,
    generate: bool,
    scratch: Path | None,
    output: Path | None,
    **counts: Any,
) -> None:
    """Time Steed and its peers, one at a time. Exit with 1 if answers differ or Steed fails."""
    if file and len(workloads) != 1:
        raise click.UsageError("--file needs --workloads to name the one workload that it is of")
    seed = seed if seed is not None else HELD_OUT_SEED if held_out else 0
    data, output = data or DATA, output or DATA / "bench.json"

    def input_of(dataset: str) -> Path:
        return file if file and workloads == [dataset] else generated(dataset, size, seed, data)

    def setup_of(dataset: str) -> Setup:
        workload = with_held_out(WORKLOADS[dataset]) if held_out else WORKLOADS[dataset]
        if queries:
            workload = workload.narrowed(queries.split(","))
        chosen = frozenset(map(Stage, stages))
        return Setup(
            workload, input_of(dataset), cache_bytes=cache, literals=[], stages=chosen, **counts
        )

    def setups_of(dataset: str) -> dict[str, Setup]:
        setup = setup_of(dataset)
        names = [n for n in engines_for(setup.workload) if n in engines and n not in without]
        setups = dict.fromkeys(names, _fitted(setup, seed, data))
        if ONE_THREAD in setups:
            setups[ONE_THREAD] = replace(setups[ONE_THREAD], threads=1)
        if file:
            setups.pop(TENTH, None)
        elif TENTH in setups:
            tenth = replace(setup, file=generated(dataset, size // 10, seed, data))
            setups[TENTH] = _fitted(tenth, seed, data)
        return setups

    if generate:
        for name in workloads:
            setups_of(name)
        return

    figures: dict[str, Any] = {"seed": seed, "cache_bytes": cache, **counts, "workloads": {}}
    failures = []

    def keep(place: dict[str, Any], name: str, section: Section) -> None:
        place[name], failed = section
        report.save(output, figures)
        if failed:
            failures.append(name)

    # The system's temporary directory may be in memory, where a sync costs nothing.
    scratch = scratch or DATA
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=scratch) as temporary:
        directory = Path(temporary)
        os.chmod(directory, 0o711)  # A server's user must pass through.
        for name in workloads if "workloads" in only else []:
            if setups := setups_of(name):
                keep(figures["workloads"], name, _workload(setups, directory))
        if "protobuf" in only:
            keep(figures, "protobuf", _protobuf(setup_of("tweets"), data, directory))
        if "python" in only:
            keep(figures, "python", _python(setup_of("tweets"), directory / "python"))
        for name in filter(only.__contains__, _OF_FIGURES):
            if name == "placement":
                source = input_of("bluesky")
            else:
                source = tpch_directory(max(size / 1e9, _SMALLEST_TPCH_SCALE), data)
            keep(figures, name, _of_figures(name, setup_of("tweets"), source, directory / name))
    if figures["workloads"]:
        click.echo("\n" + markdown.scoreboard(figures["workloads"]))
    if failures:
        sys.exit(f"answers differ, or Steed failed, in: {', '.join(failures)}")


def _fitted(setup: Setup, seed: int, data: Path) -> Setup:
    """Add what depends on the file: the literals, and its twin in gzip."""
    workload, count = (
        setup.workload,
        max(WARM_UP_RUNS + setup.runs, setup.imports, setup.first_runs),
    )
    try:
        literals = workload.runs(setup.file, count, seed)
    except (KeyError, ValueError) as error:
        raise click.ClickException(f"cannot fit the queries to {setup.file}: {error}") from error
    gzipped = workload.gzipped and Stage.GZIP in setup.stages
    twin = gzip_twin(setup.file, data) if gzipped else None
    return replace(setup, literals=literals, gzip_file=twin)


def _workload(setups: dict[str, Setup], directory: Path) -> Section:
    setup, results = next(iter(setups.values())), measure_each(setups, directory)
    problems = list(disagreements(setup.workload, results))
    report.show(setup, results, problems)
    return report.json_figures(setup, results, problems), has_failed(results, problems)


def _protobuf(setup: Setup, data: Path, directory: Path) -> Section:
    try:
        setups = protobuf.setups(setup, protobuf_twin(setup.file, data))
    except ValueError as error:
        click.echo(f"The Protobuf section is left out, as {error}")
        return None, False
    section = protobuf.Section(setups[STEED_PROTOBUF], measure_each(setups, directory))
    report.show_protobuf(section)
    return report.protobuf_figures(section), has_failed(section.results, section.problems())


def _python(setup: Setup, directory: Path) -> Section:
    click.echo("measuring the Python API", err=True)
    races = list(python_api.measure(setup, directory))
    report.show_python(setup, races)
    saved = [asdict(race) | {"ratio": race.ratio} for race in races]
    return saved, not all(race.agree for race in races)


def _of_figures(name: str, setup: Setup, source: Path, directory: Path) -> Section:
    click.echo(f"measuring {name}", err=True)
    found = list(_OF_FIGURES[name](setup, source, directory))
    shutil.rmtree(directory)
    report.show_figures(name.title(), setup, found)
    return list(map(asdict, found)), not all(figure.agrees for figure in found)


if __name__ == "__main__":
    main()
