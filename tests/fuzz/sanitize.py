"""Runs Python, and every process that it starts, under AddressSanitizer and UBSan.

    python -m tests.fuzz.sanitize -m pytest [its options]

It needs clang. The command runs in a copy of the checkout, under build/sanitize, that has kernels
of its own. The exit status is not zero if the command fails, or if any process makes a report.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fuzz import sanitizers
from tests.fuzz.sanitizers import CHECKOUT

BUILD = CHECKOUT / "build" / "sanitize"


def copy_checkout(place):
    """Tests find the package from their own paths, so a copy makes them all find these kernels."""
    unwanted = shutil.ignore_patterns(".*", "build", "*.so", "*.egg-info")
    shutil.copytree(CHECKOUT, place, ignore=unwanted)
    shutil.copytree(BUILD / "lib", place, dirs_exist_ok=True)
    (place.parent / "shared").symlink_to(CHECKOUT.parent / "shared")  # Samples, if there are any.


def runtime():
    question = f"-print-file-name=libclang_rt.asan-{platform.machine()}.so"
    return subprocess.check_output(["clang", question], text=True).strip()


def main():
    if shutil.which("clang++") is None:
        sys.exit("the sanitizers need clang")
    os.chdir(CHECKOUT)
    names = sorted(source.stem for source in Path("steed_ext").glob("*.pyx"))
    # Unoptimized code compiles several times faster, and keeps every access for the checks to see.
    sanitizers.build(names, ["-O0"], BUILD / "lib", BUILD / "temp")
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        place = Path(scratch, "checkout")
        copy_checkout(place)
        # Reports go to files, as a test may hide the output of a process or expect it to fail.
        options = (f"log_path={scratch}/report", "malloc_context_size=0", "quarantine_size_mb=32")
        environment = sanitizers.environment(runtime(), place, *options)
        done = subprocess.run([sys.executable, *sys.argv[1:]], cwd=place, env=environment)
        logs = (path.read_text(errors="replace") for path in Path(scratch).glob("report.*"))
        reports = [log for log in logs if "ERROR: " in log or "runtime error: " in log]
    print(*reports, f"{len(reports)} sanitizer reports", sep="\n")
    sys.exit(1 if reports or done.returncode else 0)


if __name__ == "__main__":
    main()
