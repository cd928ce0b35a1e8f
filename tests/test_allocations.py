"""Failed allocations and leaks. `make endurance` tries far more."""

import io
import json
import resource
import threading
from itertools import product
from pathlib import Path

import pytest

import steed
from steed.execution import threads
from tests.fuzz import leaks
from tests.fuzz.allocations import Sweep
from tests.support.processes import SANITIZED, run_capped


@pytest.mark.parametrize("form", [("json", "both"), ("protobuf", "row")], ids="-".join)
def test_imports_and_exports_survive_a_failed_allocation(tmp_path, form):
    sweep = Sweep(tmp_path, most_turns=3)
    sweep.specimen(*form)
    assert sweep.tally["failed"] == 0
    assert sweep.tally["refused"] > 20


def test_queries_survive_a_failed_allocation(tmp_path):
    sweep = Sweep(tmp_path, most_turns=4)
    sweep.goldens(25)
    assert sweep.tally["failed"] == 0
    assert sweep.tally["refused"] > 50


def test_many_queries_leave_memory_flat():
    _, early, late = leaks.measure(3 * 165, rounds=3)  # Each round has each text in each form.
    assert late.kernel_bytes <= early.kernel_bytes + leaks.KERNEL_SLACK
    assert late.descriptors <= early.descriptors
    assert late.objects - early.objects < 3 * 165


def with_little_address_space():
    documents = [{"n": n, "text": "x" * 1000 + str(n)} for n in range(5000)]
    text = "\n".join(map(json.dumps, documents)).encode()
    jobs = (
        lambda: db.import_json("u", io.BytesIO(text), replace=True).documents,
        lambda: len(db.sql("SELECT text, count(*) FROM t GROUP BY 1 ORDER BY 1").fetchall()),
    )
    with steed.connect(threads=1) as db:  # What is imported on first use is not under test.
        db.insert("t", documents)
        assert [job() for job in jobs] == [5000] * 2
    threads.SHORTEST_SHARED_TASK = 0
    threading.stack_size(64 << 20)
    refusals = set()
    for megabytes, job in product((1, 40), jobs):
        with steed.connect(threads=1) as db:
            db.insert("t", documents[:9])
            db.insert("t", documents[9:])
            db._workers.threads = 2
            mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (mapped + (megabytes << 20), -1))
            try:
                assert job() == 5000
            except steed.Error as error:
                refusals.add(error.message)
            resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            assert job() == 5000
    assert "out of memory: can't start new thread" in refusals
    assert all(message.startswith("out of memory") for message in refusals)


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer needs all of the address space")
def test_a_real_lack_of_memory():
    run_capped(with_little_address_space)
