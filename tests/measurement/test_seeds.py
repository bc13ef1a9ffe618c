import numpy as np

from passband.measurement.seeds import base_seeds


def test_seeds_of_many_prompts_never_meet():
    bases = base_seeds((i.to_bytes(16) for i in range(100_000)), seed=0, most=128)
    assert np.diff(np.sort(bases)).min() >= 128
    assert bases.min() >= 0
    assert bases.max() + 128 < 2**31
