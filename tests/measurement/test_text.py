from dataclasses import replace

import numpy as np
import pytest

from passband.measurement import subjects_of
from passband.statistics.silent_groups import silent_chance, silent_share
from passband.statistics.text_features import text_features
from passband.types import Prompt
from testbed.simulation import measure


def test_texts_that_share_words_are_close_in_any_script():
    texts = [
        "Area of a circle",
        "area of the circle",
        "求圆的面积",
        "求三角形的面积",
        "",
        "\ud800 1",
        "x" * 10**5,
    ]
    similarity = (text_features(texts) @ text_features(texts).T).toarray()
    assert similarity[0, 1] > 0.9 and similarity[2, 3] > 0.9
    assert similarity[0, 2] == 0 == similarity[4, 4]


def test_prompts_without_a_subject_are_clustered_under_readable_names():
    topics = ["Find the radius of circle number {}", "How many marbles remain after {} draws"]
    prompts = [Prompt(str(i), topics[i % 2].format(i)) for i in range(200)]
    prompts[0] = replace(prompts[0], subject="Geometry")
    names = subjects_of(prompts)
    assert names[0] == "Geometry"
    assert len(set(names[2::2])) == len(set(names[1::2])) == 1
    assert "circle" in names[2] and "draws" in names[1]
    assert subjects_of(prompts[::-1]) == names[::-1]


def test_the_chance_of_a_silent_group():
    assert silent_chance([0, 0.1, 0.5], 4) == pytest.approx([1, 0.6562, 0.125])


@pytest.mark.parametrize("group_size", [4, 8, 16])
def test_the_silent_share_allows_for_uncertain_pass_rates(group_size):
    rates = np.random.default_rng(0).beta(0.5, 0.5, 4000)
    result = measure(rates, luck=1)
    kept = result.bucket == 0
    truth = silent_chance(rates[kept], group_size).mean()
    estimate = silent_share(result.p_hat[kept], result.low[kept], result.high[kept], group_size)
    assert estimate == pytest.approx(truth, abs=0.012)
    assert silent_chance(result.p_hat[kept], group_size).mean() < truth - 0.012
