import numpy as np

from passband.measurement.offline import shards
from passband.measurement.offline.request_ids import RequestId


def test_shards_cost_the_same_and_hold_each_request_once():
    costs = np.random.default_rng(0).lognormal(0, 1, 2000)
    shared = shards.shared_out(costs, [100] * 2000, 7)
    loads = [costs[items].sum() for items in shared]
    assert len(shared) == 7 and max(loads) < 1.01 * min(loads)
    assert sorted(item for items in shared for item in items) == list(range(2000))


def test_no_shard_is_empty():
    assert shards.shared_out([1, 1], [9, 9], 5) == [[0], [1]]


def test_no_shard_passes_a_hosted_limit():
    assert sorted(map(len, shards.shared_out([1e9] + [1] * 100_000, [1] * 100_001, 1))) == [1, 50_000, 50_000]
    sizes = np.full(9, 70_000_000)
    shared = shards.shared_out([1] * 9, sizes.tolist(), 2)
    assert max(sizes[items].sum() for items in shared) <= 200_000_000 and sum(map(len, shared)) == 9


def test_the_longest_id_fits_a_hosted_api_and_is_read_back():
    request = RequestId("0123abcd", bytes(range(16)), 65_472, 65_536, 2**31 - 1)
    assert len(str(request)) <= 64 and RequestId.parse(str(request)) == request
    assert RequestId.parse("request-1") is None
