import os
import shutil
import socket
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import gmbl
from gmbl.engine.runtime import cluster as client
from gmbl.engine.runtime.workers import parallel_map, working_on
from gmbl.errors import GmblError
from tests.engine.cluster import tasks

TABLE = np.random.default_rng(0).random((100, 500))
SUMS = [row.sum() for row in TABLE]


def test_work_is_shared_out_and_nested_maps_stay_where_they_are(cluster):
    with working_on(scheduler=cluster.address):
        places = parallel_map(tasks.where_nested, None, range(12))
        assert parallel_map(tasks.where, None, []) == []
    assert {frozenset(pids) for pids in places} == {frozenset([w.pid]) for w in cluster.workers}
    assert parallel_map(tasks.where, None, "a") == [os.getpid()]


def test_results_follow_a_changed_array(cluster):
    table = TABLE.copy()
    with working_on(scheduler=cluster.address):
        assert parallel_map(tasks.row_sum, table, range(100)) == SUMS
        table[0] = 1
        assert parallel_map(tasks.row_sum, table, range(100)) == [500, *SUMS[1:]]


def test_data_go_to_each_worker_once_and_are_dropped_at_the_end(cluster, monkeypatch):
    sent, on_workers = [], client.Cluster._on_workers

    def spy(self, function, *arguments, **options):
        if function is client.receive and isinstance(arguments[1], np.ndarray):
            sent.extend(options["workers"])
        return on_workers(self, function, *arguments, **options)

    monkeypatch.setattr(client.Cluster, "_on_workers", spy)
    counter, uses = tasks.Counter(TABLE), []
    with working_on(scheduler=cluster.address):
        for setting in range(3):
            uses += parallel_map(tasks.use, (counter, setting), range(8))
        parallel_map(tasks.row_sum, TABLE, range(8))
    assert sorted(sent) == sorted(cluster.scheduler.workers)
    assert len(set(uses)) == 24  # no count began again
    with working_on(scheduler=cluster.address):
        assert parallel_map(tasks.use, (counter, 0), "a")[0][2] == 1


def test_an_error_comes_back_as_it_is_and_stops_other_tasks(cluster, tmp_path):
    with working_on(scheduler=cluster.address):
        with pytest.raises(GmblError, match=r"^failed$"):
            parallel_map(tasks.fail_or_wait, tmp_path, range(2))
        while len(set(parallel_map(tasks.where, None, range(8)))) < 2:
            pass
    assert not (tmp_path / "never stopped").exists()


def test_a_worker_killed_midway(cluster):
    with cluster.extra_worker() as victim, working_on(scheduler=cluster.address):
        assert parallel_map(tasks.row_sum_unless_killed, (TABLE, victim.pid), range(100)) == SUMS
        assert victim.poll() == -9


def test_a_worker_that_has_not_got_the_data_gets_them(cluster, monkeypatch):
    with working_on(scheduler=cluster.address):
        monkeypatch.setattr(client.Cluster, "_deliver", lambda *_: monkeypatch.undo())
        assert parallel_map(tasks.row_sum, TABLE, range(10)) == SUMS[:10]


def test_workers_that_never_keep_the_data(cluster, monkeypatch):
    with working_on(scheduler=cluster.address), pytest.raises(GmblError, match="lack of memory"):
        monkeypatch.setattr(client.Cluster, "_deliver", lambda *_: None)
        parallel_map(tasks.row_sum, TABLE, [0])


def test_a_worker_with_another_gmbl(cluster, tmp_path):
    shutil.copytree(Path(gmbl.__file__).parent, tmp_path / "gmbl")
    (tmp_path / "gmbl" / "extra.py").write_text("NEWS = 1")
    with cluster.extra_worker(tmp_path), pytest.raises(GmblError, match=r"worker at \S+ has gmbl"):
        working_on(scheduler=cluster.address).__enter__()


def test_a_worker_without_gmbl(cluster, tmp_path):
    (tmp_path / "gmbl.py").write_text("raise ModuleNotFoundError(\"No module named 'gmbl'\")")
    with cluster.extra_worker(tmp_path), pytest.raises(GmblError, match=r"cannot load.*install"):
        working_on(scheduler=cluster.address).__enter__()


def test_no_workers(empty_cluster, monkeypatch):
    monkeypatch.setattr(client, "WORKER_SECONDS", 0.2)
    with working_on(scheduler=empty_cluster.address), pytest.raises(GmblError, match="no workers"):
        parallel_map(tasks.where, None, "a")


def test_the_scheduler_goes_away(empty_cluster, monkeypatch):
    monkeypatch.setattr(client, "CONNECT_SECONDS", 1)
    with working_on(scheduler=empty_cluster.address), pytest.raises(GmblError, match="was lost"):
        threading.Timer(0.2, empty_cluster.stop_scheduler).start()
        parallel_map(tasks.where, None, "a")


def test_a_scheduler_of_an_older_dask(empty_cluster, monkeypatch):
    """As 2025.1 does, it refuses an argument that later clients send."""
    monkeypatch.setitem(empty_cluster.scheduler.handlers, "identity", lambda: {})
    with pytest.raises(GmblError, match=r"not understand.*same version of dask"):
        working_on(scheduler=empty_cluster.address).__enter__()


def test_a_failure_is_put_down_to_another_version_of_dask(empty_cluster, monkeypatch):
    older = {"packages": {"distributed": "2025.1.0"}}
    monkeypatch.setitem(empty_cluster.scheduler.handlers, "versions", lambda packages: older)
    monkeypatch.setattr(client, "WORKER_SECONDS", 0.2)
    named = pytest.raises(GmblError, match=r"Dask is version \S+ here, but 2025.1.0 on the sched")
    with working_on(scheduler=empty_cluster.address), named:
        parallel_map(tasks.where, None, "a")


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(client, "CONNECT_SECONDS", 0.3)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
    with pytest.raises(GmblError, match=f"no Dask scheduler answers at {address}"):
        working_on(scheduler=address).__enter__()


@pytest.mark.parametrize("address", ["", 8786, "127.0.0.1:port"])
def test_not_an_address(address):
    with pytest.raises(GmblError, match="such as tcp://"):
        working_on(scheduler=address).__enter__()


@pytest.mark.parametrize("scheme", ["http", "tls"])
def test_a_wrong_scheme_is_not_blamed_on_versions(cluster, scheme):
    with pytest.raises(GmblError, match="such as tcp://"):
        working_on(scheduler=cluster.address.replace("tcp", scheme)).__enter__()


def test_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(GmblError, match="pip install distributed"):
        working_on(scheduler="").__enter__()
