import pytest

from passband.policies.local.threads import ThreadSearch


class Machine:
    """Steps take time in proportion to the threads' share, and ten times as long with more threads than free cores."""

    def __init__(self, cores):
        self.now, self.threads = 1.0, cores
        self.search = ThreadSearch(cores, lambda count: setattr(self, "threads", count), lambda: self.now)

    def seconds_for(self, steps, free):
        began = self.now
        for step in range(steps):
            if step % 40 == 0:
                self.search.start()
            self.search.step()
            self.now += 1 / self.threads if self.threads <= free else 10 / free
        return self.now - began


@pytest.mark.parametrize(("cores", "free"), [(1, 1), (2, 2), (2, 1), (16, 16), (16, 4), (6, 3)])
def test_decoding_slows_only_in_proportion_to_the_load(cores, free):
    assert Machine(cores).seconds_for(2000, free) < 1.08 * 2000 / free


def test_threads_follow_the_load_both_ways_and_are_given_back():
    machine = Machine(8)
    for free in (8, 2, 8, 1):
        machine.seconds_for(1500, free)
        assert machine.seconds_for(1000, free) < 1.08 * 1000 / free
    machine.search.close()
    assert machine.threads == 8
