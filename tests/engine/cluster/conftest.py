import logging
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


class Loopback:
    """A real Dask scheduler on this machine, with a process for each worker."""

    def __init__(self):
        from distributed import LocalCluster

        self._local = LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
        self.scheduler, self.address = self._local.scheduler, self._local.scheduler_address
        self.workers = []

    def start_workers(self, count, folder=ROOT):
        """Modules in `folder` hide the installed ones."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address]
        command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address=127.0.0.1:0"]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}
        for _ in range(count):
            self.workers.append(
                subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
            )
        self._settle()

    @contextmanager
    def extra_worker(self, folder=ROOT):
        self.start_workers(1, folder)
        try:
            yield self.workers[-1]
        finally:
            self._stop_last_worker()
            self._settle()

    def stop_scheduler(self):
        self._local.close()

    def close(self):
        while self.workers:
            self._stop_last_worker()
        self.stop_scheduler()

    def _stop_last_worker(self):
        worker = self.workers.pop()
        worker.kill()
        worker.wait()

    def _settle(self):
        deadline = time.monotonic() + 120
        while not len(self.scheduler.workers) == len(self.scheduler.running) == len(self.workers):
            assert time.monotonic() < deadline, "the workers did not start or stop"
            time.sleep(0.02)


@pytest.fixture(scope="module")
def cluster():
    loopback = Loopback()
    try:
        loopback.start_workers(2)
        yield loopback
    finally:
        loopback.close()


@pytest.fixture
def empty_cluster():
    loopback = Loopback()
    yield loopback
    loopback.close()
