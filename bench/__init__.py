"""Run Steed beside its peers, check that their answers agree, and score it against its targets.

    python -m bench --size 1GB --threads 2
    python -m bench --only workloads --workloads logs --size 60MB --engines steed,duckdb
    python -m bench.publish .data/bench.json --details --chart docs/benchmark.svg

A workload (`bench.workloads`) is a dataset and its queries. An engine (`bench.engines`) is a small
class that stores a file and answers SQL. `bench.measure` takes an engine through `bench.stages`, in
processes of their own. `bench.answers` compares results, `bench.summary` and `bench.targets` do the
arithmetic, and `bench.report` prints and saves the figures. From those, `bench.publish` makes
Markdown and a chart.

The other sections each have a module: `protobuf`, `python_api`, `limits`, `cluster`, `placement`.
"""
