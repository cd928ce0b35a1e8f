"""Fuzzes the way of documents in and out, under AddressSanitizer and UBSan.

    python tests/fuzz/run.py SECONDS [--target json|protobuf] [libFuzzer options]
    python tests/fuzz/run.py 0 build/fuzz/crash-...      # Repeats one finding.

It needs clang, atheris and the ordinary build. Its own kernels, its corpus and its findings go to
build/fuzz. The exit status is not zero after a finding.
"""

import argparse
import importlib.util
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path("build/fuzz")

# What a document passes through on its way in and out. The rest come from the ordinary build.
KERNELS = [
    *("memory", "interner", "tree", "builder", "numbers", "json_parser", "json_stream"),
    *("encoder", "levels", "packing", "columns", "stored", "vector", "json_writer", "objects"),
    *("row_encoder", "records", "refill"),
    *("wire", "protobuf_decoder", "protobuf_writer", "defaults", "times", "nested", "gather"),
]
SANITIZERS = [
    "-fsanitize=address,undefined,fuzzer-no-link",
    "-fno-sanitize=function,vptr",  # These need a C++ runtime that atheris does not carry.
    "-fno-sanitize-recover=all",
    "-fno-omit-frame-pointer",
    "-O1",
    "-gline-tables-only",
    "-w",
]

# The instrumented kernels must come first on the package's path before any kernel is imported.
LAUNCH = f"""
import steed_ext
steed_ext.__path__.insert(0, {str(CHECKOUT / BUILD / "lib" / "steed_ext")!r})
"""


def build():
    from Cython.Build import cythonize
    from setuptools import Distribution, Extension

    ordinary = runpy.run_path("setup.py")
    kernels = [
        Extension(
            f"steed_ext.{name}",
            [f"steed_ext/{name}.pyx"],
            language="c++",
            include_dirs=["steed_ext"],
            depends=[ordinary["HEADER"], __file__],
            extra_compile_args=ordinary["FLAGS"] + SANITIZERS,
        )
        for name in KERNELS
    ]
    modules = cythonize(
        kernels, compiler_directives=ordinary["DIRECTIVES"], build_dir=str(BUILD / "cython")
    )
    os.environ.update(CC="clang", CXX="clang++")
    command = Distribution({"ext_modules": modules}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(BUILD / "lib"), str(BUILD / "temp")
    command.parallel = ordinary["JOBS"]
    command.ensure_finalized()
    command.run()


def fuzz(target, seconds, options, runtime):
    corpus = BUILD / f"{target}-corpus"
    corpus.mkdir(exist_ok=True)
    environment = {
        **os.environ,
        "LD_PRELOAD": str(runtime),
        "PYTHONPATH": str(CHECKOUT),
        "PYTHONMALLOC": "malloc",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",  # CPython itself leaks.
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    launch = f"{LAUNCH}from tests.fuzz.{target}_target import main; main()"
    command = [sys.executable, "-c", launch, f"-max_total_time={seconds}"]
    command += ["-max_len=4096", "-timeout=20", f"-artifact_prefix={BUILD}/", *options]
    if all(option.startswith("-") for option in options):
        seeds = importlib.import_module(f"tests.fuzz.{target}_seeds")
        seeds.write_seeds(corpus)
        dictionary = BUILD / f"{target}.dict"
        escaped = ("".join(f"\\x{byte:02x}" for byte in token) for token in seeds.TOKENS)
        dictionary.write_text("".join(f'"{token}"\n' for token in escaped))
        command += [f"-dict={dictionary}", str(corpus)]
    return subprocess.run(command, env=environment).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], add_help=False)
    # With no -h, which would swallow libFuzzer's -help and -handle_... options.
    parser.add_argument("--help", action="help")
    parser.add_argument("seconds", type=int, help="0 runs until there is a finding")
    parser.add_argument("--target", choices=("json", "protobuf"), default="json")
    arguments, options = parser.parse_known_args()  # The rest is libFuzzer's.
    atheris = importlib.util.find_spec("atheris")
    if atheris is None or shutil.which("clang++") is None:
        sys.exit("fuzzing needs clang, and atheris from PyPI")
    os.chdir(CHECKOUT)
    sys.path.insert(0, str(CHECKOUT))
    build()
    runtime = Path(atheris.origin).parents[1] / "asan_with_fuzzer.so"
    sys.exit(fuzz(arguments.target, arguments.seconds, options, runtime))


if __name__ == "__main__":
    main()
