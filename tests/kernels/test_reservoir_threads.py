import sys
import threading

import pytest
import torch

from emotion.kernels.threads import run_in_threads


def flushes(_=None):
    return sys.float_info.min / 2 == 0


@pytest.fixture(params=[1, 2])
def threads(request, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: request.param)
    return request.param


def test_jobs_run_side_by_side_and_results_keep_their_order(threads):
    together = threading.Barrier(threads, timeout=60)

    def job(number):
        together.wait()
        return -number

    assert run_in_threads(job, iter(range(4))) == [0, -1, -2, -3]


@pytest.mark.parametrize("before", [True, False])
def test_jobs_flush_denormals_and_the_caller_keeps_its_flag_even_after_an_error(threads, before):
    original = flushes()
    torch.set_flush_denormal(before)
    try:
        assert run_in_threads(flushes, range(2)) == [True, True]
        with pytest.raises(ZeroDivisionError):
            run_in_threads(lambda number: 1 / number, range(2))
        assert flushes() == before
    finally:
        torch.set_flush_denormal(original)
