import threading
from contextlib import contextmanager

import pytest

WORKERS = 2


@pytest.fixture(scope="module")
def dask_client(tmp_path_factory):
    """A client of a real cluster on 127.0.0.1: two worker processes, each replaced if it dies."""
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    folder = str(tmp_path_factory.mktemp("dask"))
    with (
        distributed.LocalCluster(n_workers=WORKERS, threads_per_worker=1, local_directory=folder, **settings) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(dask_client):
    """The address to give to --cluster."""
    dask_client.wait_for_workers(WORKERS, timeout=120)
    return dask_client.cluster.scheduler_address


@pytest.fixture
def killing_a_worker(dask_client, cluster):
    """`with killing_a_worker(): ...` kills a worker's process once one piece is done and it is busy with another."""
    import psutil
    from distributed import SchedulerPlugin

    scheduler, killed = dask_client.cluster.scheduler, threading.Event()

    class Killer(SchedulerPlugin):
        name = "killer"

        def transition(self, key, start, finish, *_, **__):
            busy = [address for address, worker in scheduler.workers.items() if worker.processing]
            if finish == "memory" and busy and not killed.is_set():
                nanny = next(each for each in dask_client.cluster.workers.values() if each.worker_address == busy[0])
                psutil.Process(nanny.pid).kill()
                killed.set()

    @contextmanager
    def killing():
        scheduler.add_plugin(Killer())
        try:
            yield
        finally:
            scheduler.remove_plugin(name="killer")
        assert killed.is_set(), "the work was over before a worker could be killed"

    return killing
