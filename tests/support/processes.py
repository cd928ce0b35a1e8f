"""Steed in a process of its own, with a cap on memory and processor time."""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(CHECKOUT), "PYTHONUTF8": "1"}
ENVIRONMENT.pop("COLUMNS", None)  # Workers of pytest may have it, and it would cut tables short.
STEED = [sys.executable, "-m", "steed"]
MEMORY_CAP = 1 << 30
CPU_SECONDS = 30
# AddressSanitizer maps terabytes, holds on to freed memory, and is several times slower.
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")

# The data limit counts what is allocated, and not address space that is only reserved.
_CAPS = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_CAP}, {MEMORY_CAP}))
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
"""


def run(command, stdin=b""):
    command = list(map(str, command))
    return subprocess.run(command, input=stdin, capture_output=True, env=ENVIRONMENT, timeout=120)


def steed_command(*words, stdin=b"", status=0):
    done = run([*STEED, *words], stdin)
    assert b"Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done.stdout, done.stderr.decode()


def run_capped(function, *arguments):
    """Call a module-level function there. Its arguments must be literals."""
    path = function.__code__.co_filename
    call = f"import runpy; runpy.run_path({path!r})[{function.__name__!r}](*{arguments!r})"
    done = run([sys.executable, "-X", "faulthandler", "-c", call if SANITIZED else _CAPS + call])
    assert done.returncode == 0, done.stderr.decode()[-3000:]
