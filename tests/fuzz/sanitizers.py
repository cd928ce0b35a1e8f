"""Builds kernels with AddressSanitizer and UBSan, and sets up a process to load them."""

import os
import runpy
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

FLAGS = [
    "-fsanitize=address,undefined",
    "-fno-sanitize=function,vptr",  # These need a C++ runtime that atheris does not carry.
    "-fno-sanitize-recover=all",
    "-fno-omit-frame-pointer",
    "-gline-tables-only",
    "-w",
]


def build(names, flags, library, scratch):
    """Put the kernels in `library`/steed_ext. Only those that have changed are compiled."""
    from setuptools import Distribution

    ordinary = runpy.run_path("setup.py")
    modules = ordinary["kernels"](names, FLAGS + flags)
    os.environ.update(CC="clang", CXX="clang++")
    command = Distribution({"ext_modules": modules}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(library), str(scratch)
    command.parallel = ordinary["JOBS"]
    command.ensure_finalized()
    command.run()


def environment(runtime, path, *options):
    """CPython is not built with the sanitizers, so their runtime has to be loaded first."""
    leaks = "detect_leaks=0"  # CPython itself leaks.
    return {
        **os.environ,
        "LD_PRELOAD": str(runtime),
        "PYTHONPATH": str(path),
        "PYTHONMALLOC": "malloc",
        "ASAN_OPTIONS": ":".join((leaks, "allocator_may_return_null=1", *options)),
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
