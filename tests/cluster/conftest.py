import pytest
from distributed import Client

from steed.cluster.connection import Cluster
from steed.cluster.local import LocalProcesses


@pytest.fixture(scope="session")
def client():
    """Of two one-thread worker processes on loopback. One that is killed is started again."""
    processes = LocalProcesses(2, 2 << 30)
    with Client(processes.address, set_as_default=False) as connected:
        yield connected
    processes.close()


@pytest.fixture
def cluster(client):
    client.wait_for_workers(2)
    return Cluster(client)
