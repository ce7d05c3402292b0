import gc
import os
import signal
import time
from itertools import count, islice

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from team_parts import HOST, free_ports

from affetto.errors import UserError
from affetto.hardware import own_torch_state
from affetto.parallel import CAN_FORK, forked_map, one_torch_thread, parallel_map


@given(st.lists(st.integers()), st.booleans())
def test_results_come_in_the_order_of_their_jobs(jobs, threaded):
    assert list(parallel_map(str, jobs, threaded=threaded)) == list(map(str, jobs))


def test_jobs_are_drawn_only_a_little_ahead_of_their_results():
    jobs = count()
    assert list(islice(parallel_map(abs, islice(jobs, 10_000)), 3)) == [0, 1, 2]
    assert next(jobs) <= 3 + 2 * os.cpu_count()


def test_a_ray_address_that_leads_nowhere_is_named(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", f"{HOST}:{free_ports(1)[0]}")
    with pytest.raises(UserError, match="RAY_ADDRESS"):
        list(parallel_map(abs, [1]))


@pytest.mark.skipif(not CAN_FORK, reason="jobs run in turn here")
def test_workers_end_with_their_block_and_a_killed_one_is_reported(monkeypatch):
    monkeypatch.setattr("affetto.parallel.cores", lambda: 2)
    others, began = set(psutil.Process().children()), time.monotonic()
    with forked_map(lambda seconds: time.sleep(seconds) or os.getpid(), [0, 60], 2) as results:
        assert next(results) != os.getpid()
    assert set(psutil.Process().children()) <= others and time.monotonic() - began < 30
    with (
        pytest.raises(UserError, match="was killed"),
        forked_map(signal.raise_signal, [signal.SIGKILL] * 2, 2) as results,
    ):
        list(results)


def test_a_forked_worker_finalises_none_of_its_parents_garbage(tmp_path):
    class Session:
        def __del__(self):
            (tmp_path / str(os.getpid())).touch()

    gc.disable()
    try:
        session = Session()
        session.cycle = session
        del session
        with forked_map(lambda _: gc.collect(), [1, 2], 2) as collected:
            list(collected)
    finally:
        gc.enable()
    gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == [str(os.getpid())]


@pytest.mark.skipif(not CAN_FORK, reason="jobs run in turn here")
@pytest.mark.parametrize(("jobs", "most", "expected"), [(6, 8, 2), (7, 8, 4), (7, 2, 2), (3, 8, 3)])
def test_jobs_share_cores_only_where_the_last_would_run_alone(monkeypatch, jobs, most, expected):
    monkeypatch.setattr("affetto.parallel.cores", lambda: 2)
    others = set(psutil.Process().children())
    with forked_map(abs, range(jobs), most) as results:
        assert list(results) == list(range(jobs))
        assert len(set(psutil.Process().children()) - others) == expected


@pytest.mark.skipif(not CAN_FORK, reason="torch may have another kind of threads here")
def test_a_job_holds_torch_to_one_thread_without_holding_others():
    def threads():
        torch.ones(1 << 17).exp()
        return torch.get_num_threads()

    with own_torch_state():
        torch.set_num_threads(3)
        assert list(parallel_map(lambda _: one_torch_thread()(threads)(), [0])) == [1]
        with one_torch_thread():
            assert list(parallel_map(lambda _: threads(), [0])) == [3]
        assert threads() == 3
