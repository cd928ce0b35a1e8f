"""Run Steed beside its peers on one file, and check that their answers agree.

    python -m bench --size 1GB --threads 2

A workload (`bench.workloads`) is a dataset and its queries. An engine (`bench.engines`) is a small
class that stores a file and answers SQL. `bench.measure` takes an engine through `bench.stages`, in
processes of its own. `bench.answers` compares results, `bench.summary` does the arithmetic, and
`bench.report` prints and saves the figures. `bench.protobuf` is a second section, which times
imports of the same tweets as Protobuf, and `bench.tpch` a third, which times the queries of TPC-H.
`bench.python_api` is a fourth, for dicts, DataFrames and the start of a process.
"""
