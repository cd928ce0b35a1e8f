"""Builds the Cython kernels. Everything else about the package is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

JOBS = os.cpu_count() or 1
HEADER = "steed_ext/intrinsics.h"

# No -march: a wheel must run on any x86-64 or aarch64 machine. Kernels read one buffer as
# several types and let integers wrap, so both are declared to the compiler.
FLAGS = ["-std=c++17", "-O3", "-g0", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "annotation_typing": False,
}


def kernels(names, flags):
    extensions = [
        Extension(
            f"steed_ext.{name}",
            [f"steed_ext/{name}.pyx"],
            language="c++",
            include_dirs=["steed_ext"],
            depends=[HEADER],
            extra_compile_args=FLAGS + flags,
        )
        for name in names
    ]
    return cythonize(
        extensions, compiler_directives=DIRECTIVES, build_dir="build/cython", nthreads=JOBS
    )


if __name__ == "__main__":
    names = sorted(source.stem for source in Path("steed_ext").glob("*.pyx"))
    setup(ext_modules=kernels(names, []), options={"build_ext": {"parallel": JOBS}})
