import multiprocessing
import threading
import time

import pytest

from phonokern.core.parallel import parallel_map, spread, stop_if_cancelled, workers

MUCH_WORK = 1e9


def covered(count):
    seen = []
    spread(lambda start, stop: seen.extend(range(start, stop)), count, MUCH_WORK)
    return sorted(seen)


def meet_on_two_threads():
    """The threads of both kinds of call. Each must have two at work at once, or it fails."""
    barrier, spread_threads = threading.Barrier(2, timeout=30), set()

    def meet(*_):
        barrier.wait()
        return threading.current_thread()

    with workers(2):
        map_threads = set(parallel_map(meet, range(2)))
        spread(lambda *_: spread_threads.add(meet()), 2, MUCH_WORK)
    return map_threads, spread_threads


@pytest.mark.parametrize("jobs", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 37])
def test_each_item_is_done_once_and_results_keep_their_order(jobs, count):
    with workers(jobs):
        assert covered(count) == list(range(count))
        assert list(parallel_map(pow, range(count), 2)) == [n**2 for n in range(count)]


def test_spread_and_map_share_their_threads():
    map_threads, spread_threads = meet_on_two_threads()
    assert spread_threads - map_threads == {threading.current_thread()}


def test_calls_that_ask_for_threads_of_their_own_do_not_deadlock():
    def nested(count):
        with workers(2):
            return sum(parallel_map(abs, covered(count)))

    with workers(2):
        assert list(parallel_map(nested, [5] * 6)) == [10] * 6


def test_an_interrupted_map_stops_its_running_calls_and_leaves_the_pool_usable():
    running, stopped = threading.Event(), threading.Event()

    def work(item):
        if item == 0:
            running.wait(30)
            raise KeyboardInterrupt
        running.set()
        for _ in range(3000):
            time.sleep(0.01)
            try:
                stop_if_cancelled()
            except BaseException:
                stopped.set()
                raise

    with workers(2), pytest.raises(KeyboardInterrupt):
        list(parallel_map(work, range(20)))
    assert stopped.is_set()
    meet_on_two_threads()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_threads_of_its_own():
    meet_on_two_threads()
    child = multiprocessing.get_context("fork").Process(target=meet_on_two_threads)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
