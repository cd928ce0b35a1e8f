"""Fuzzes the way of documents in and out, under AddressSanitizer and UBSan.

    python -m tests.fuzz.run SECONDS [--target json|protobuf] [libFuzzer options]
    python -m tests.fuzz.run 0 build/fuzz/crash-...      # Repeats one finding.

It needs clang, atheris and the ordinary build. Its own kernels, its corpus and its findings go to
build/fuzz. The exit status is not zero after a finding.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.fuzz import sanitizers
from tests.fuzz.sanitizers import CHECKOUT

BUILD = Path("build/fuzz")

# What a document passes through on its way in and out. The rest come from the ordinary build.
KERNELS = [
    *("memory", "interner", "tree", "builder", "numbers", "json_parser", "json_stream"),
    *("encoder", "levels", "packing", "columns", "stored", "vector", "json_writer", "objects"),
    *("row_encoder", "records", "refill"),
    *("wire", "protobuf_decoder", "protobuf_writer", "defaults", "times", "nested", "gather"),
]

# The instrumented kernels must come first on the package's path before any kernel is imported.
LAUNCH = f"""
import steed_ext
steed_ext.__path__.insert(0, {str(CHECKOUT / BUILD / "lib" / "steed_ext")!r})
"""


def fuzz(target, seconds, options, runtime):
    corpus = BUILD / f"{target}-corpus"
    corpus.mkdir(exist_ok=True)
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
    return subprocess.run(command, env=sanitizers.environment(runtime, CHECKOUT)).returncode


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
    sanitizers.build(KERNELS, ["-fsanitize=fuzzer-no-link", "-O1"], BUILD / "lib", BUILD / "temp")
    runtime = Path(atheris.origin).parents[1] / "asan_with_fuzzer.so"
    sys.exit(fuzz(arguments.target, arguments.seconds, options, runtime))


if __name__ == "__main__":
    main()
