import os

import pytest

import steed
from steed.cluster.worker import worker_memory
from steed.model.errors import DataError


def test_tasks_run_in_other_processes(cluster, db):
    cluster.check(db._store)
    futures = [cluster.client.submit(os.getpid, workers=[w], pure=False) for w in cluster.slots()]
    cluster.wait(futures)
    assert len({os.getpid(), *map(cluster.result, futures)}) == 3


def test_a_task_keeps_within_its_workers_memory(cluster):
    limit = cluster.result(cluster.client.submit(lambda: worker_memory().limit))
    assert 1 << 30 < limit < 2 << 30


def test_errors_arrive_whole(cluster):
    def fail():
        raise DataError("what", "try", "where")

    with pytest.raises(DataError, match="what\nwhere\nhint: try"):
        cluster.wait([cluster.client.submit(fail)])


def test_a_client_is_left_open(client):
    with steed.connect(cluster=client) as db:
        assert len(db._cluster.slots()) == 2
    assert client.status == "running"
