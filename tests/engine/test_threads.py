import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gmbl.engine.kdtree.build import build_tree
from gmbl.engine.runtime.workers import checkpoint, parallel_map, thread_count, working_on
from gmbl.errors import GmblError
from gmbl.report import Reporter, reporting_to
from tests.engine.cases import leave_out, memory_of, wavy

PATIENCE = 30


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_and_progress_adds_up(threads):
    seen = []

    class Recorder(Reporter):
        @contextmanager
        def task(self, label, total):
            seen.append((label, total))
            yield seen.append

    with working_on(threads=threads), reporting_to(Recorder()):
        assert parallel_map(pow, 2, range(50), "powers") == [2**n for n in range(50)]
        assert parallel_map(pow, 2, []) == []
    assert seen == [("powers", 50), *[1] * 50]


def test_tasks_run_side_by_side_and_nested_maps_stay_on_their_thread():
    def task(barrier, _):
        barrier.wait(PATIENCE)
        return {threading.get_ident(), *parallel_map(lambda *_: threading.get_ident(), 0, "ab")}

    with working_on(threads=3):
        threads = parallel_map(task, threading.Barrier(3), range(3))
    assert [len(used) for used in threads] == [1, 1, 1]


def test_settings_nest():
    outside = thread_count()
    with working_on(threads=5), working_on():
        assert thread_count() == 5
    assert thread_count() == outside


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_bad_thread_counts(threads):
    with pytest.raises(GmblError, match="threads must be"), working_on(threads=threads):
        pass


def fail():
    raise GmblError("bad")


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.parametrize(("end", "error"), [(fail, GmblError), (press_ctrl_c, KeyboardInterrupt)])
def test_an_ended_map_returns_at_once_and_its_tasks_stop(end, error):
    both, returned = threading.Barrier(2), threading.Event()
    started, workers, survivors = [], [], []

    def task(_, number):
        started.append(number)
        workers.append(threading.current_thread())
        both.wait(PATIENCE)
        if number == 0:
            end()
        returned.wait(PATIENCE)
        checkpoint()
        survivors.append(number)

    with pytest.raises(error), working_on(threads=2):
        parallel_map(task, None, range(100))
    returned.set()
    for worker in workers:
        worker.join()
    assert (sorted(started), survivors) == ([0, 1], [])


@pytest.mark.parametrize(("text", "spread"), [("L20:9", 1), ("L09:9", 0)])
def test_ctrl_c_ends_a_job_of_hours(text, spread):
    """One far row crowds the others together, so that each counts for every query."""
    x, y = wavy(1_000_000, 1)
    memory = memory_of(np.append(1e3, spread * x[1:]), y)
    leave_out(memory, text, rows=np.arange(300), ordered=True)
    threading.Timer(0.2, press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt), working_on(threads=1):
        leave_out(memory, text, ordered=True)


def tree_order(seed):
    with working_on(threads=2):
        return build_tree(np.random.default_rng(seed).random((300_000, 3))).order


def test_concurrent_callers():
    with ThreadPoolExecutor(3) as callers:
        orders = list(callers.map(tree_order, range(3)))
    assert all(np.array_equal(order, tree_order(seed)) for seed, order in enumerate(orders))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork():
    expected = tree_order(0)

    def child():
        assert np.array_equal(tree_order(0), expected)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == 0


@pytest.mark.parametrize("threads", [1, 2])
def test_blas_has_one_thread_inside_a_map_only(threads, monkeypatch):
    def blas_threads(*_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    with threadpool_limits(2, "blas"), working_on(threads=threads):
        assert parallel_map(blas_threads, None, "ab") == [{1}, {1}]
        assert blas_threads() == {2}
