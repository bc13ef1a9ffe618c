"""A set whose domains have fixed shares."""

import json
import re
from collections import Counter

import pytest

import passband
from passband import EmptySet, PassbandError
from passband.cli import main
from passband.recipe import Recipe
from tests.building.lab import problems
from tests.measurement.offline.cluster import Cluster


@pytest.fixture
def pools(lab):
    return lab.add_pool("math", problems(90, 100)), lab.add_pool("code", problems(24, 300))


def domains(rows):
    return Counter(row["domain"] for row in rows)


def test_each_domain_gets_its_quota_of_keep(lab, pools):
    built = lab.build(*pools, mix={"math": 0.75, "code": 0.25}, keep=16, accumulation_window=1)
    assert domains(built.prompts) == {"math": 12, "code": 4}
    assert all(domains(built.prompts[at : at + 4])["code"] == 1 for at in range(0, 16, 4))
    assert "ran short" not in str(built)
    assert passband.audit(lab.out)
    assert (
        lab.build(*pools, mix={"code": 0.25, "math": 0.75}, keep=16, accumulation_window=1).cost.rollouts == 0
    )


@pytest.mark.parametrize("keep", [None, 60])
def test_a_domain_that_runs_short_is_named_and_the_shares_hold(lab, pools, keep):
    built = lab.build(*pools, mix={"math": 0.5, "code": 0.5}, keep=keep)
    held, record = domains(built.prompts), built.provenance.measuring.value.domains
    assert held["math"] == held["code"] == record["code"].in_band
    assert record["code"].short > 0 == record["math"].short
    assert not keep or record["code"].short == 30 - held["code"]
    for text in (str(built), (lab.out / "report.html").read_text()):
        assert re.search(r"The domain code ran short: .* Add about \d+ rows", text)
    assert "The pool ran out" not in str(built)
    assert passband.audit(lab.out)


def test_in_band_rows_beyond_a_share_have_their_own_reason(lab, pools):
    lab.build(*pools, rollouts=8)
    built = lab.build(*pools, rollouts=8, mix={"math": 0.1, "code": 0.9})
    spare = [row for row in lab.bucket("reserve") if row["reason"] == "over_mix"]
    assert spare and all(row["domain"] == "math" and 0.2 <= row["p_hat"] <= 0.8 for row in spare)
    assert built.cost.rollouts == 0 and passband.audit(lab.out)


def test_adding_rows_to_the_short_domain_makes_it_good(lab, pools):
    lab.build(*pools, mix={"math": 0.5, "code": 0.5}, keep=40)
    more = lab.add_pool("more", problems(50, 400))
    with pytest.raises(PassbandError, match="no share to 'more'"):
        passband.build(config=lab.out, add=more)
    built = passband.build(config=lab.out, add=f"{more}::domain=code")
    assert domains(built.prompts) == {"math": 20, "code": 20}


def test_the_command_takes_a_column_and_repeated_shares(lab, capsys):
    rows = [{**row, "area": "ab"[at % 2]} for at, row in enumerate(problems(60, 100))]
    lab.pool = lab.add_pool("both", rows)
    main([*lab.arguments(domain_column="area", keep=9, mix="a=2/3"), "--mix", "b=1/3"])
    assert domains(lab.bucket("prompts")) == {"a": 6, "b": 3}
    assert re.search(r"domain +share +prompts", capsys.readouterr().out)


def test_a_domain_with_nothing_in_the_band_leaves_no_set(lab, pools):
    rows = problems(10, 500)
    lab.rates.update({row["question"]: (row["answer"], 0) for row in rows})
    with pytest.raises(EmptySet, match="The domain hard ran short: it has 0 prompts"):
        lab.build(pools[0], lab.add_pool("hard", rows), mix={"math": 0.5, "hard": 0.5})


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ({"maths": 0.5, "code": 0.5}, "'maths', which no row has. Did you mean 'math'"),
        ({"math": 1}, "no share to 'code'"),
        ({"math": 0.5, "code": 0.4}, "add up to 0.9"),
        ({"math": 2, "code": 1}, "from 0 to 1"),
        ({"math": 1.5, "code": -0.5}, "from 0 to 1"),
        (["math=nan", "code=1/0"], "from 0 to 1"),
        (["math", "code"], "DOMAIN=SHARE"),
        (["math=0.5", "math=0.5"], "given twice"),
    ],
)
def test_a_wrong_mix_is_refused_before_any_rollout(lab, pools, mix, message):
    with pytest.raises(PassbandError, match=message):
        lab.build(*pools, mix=mix)
    assert not lab.server.log


def test_a_domain_without_a_usable_row_is_refused(lab, pools):
    copies = lab.add_pool("copies", problems(5, 100))
    with pytest.raises(PassbandError, match="'copies' was set aside, most as duplicate"):
        lab.build(pools[0], copies, mix={"math": 0.5, "copies": 0.5})
    assert not lab.asked()


def test_shares_may_be_percentages_or_rounded():
    assert Recipe.of(mix=["a=b=25%", "c=3/4"]).mix == {"a=b": 0.25, "c": 0.75}
    assert Recipe.of(mix=dict.fromkeys("abc", 0.33)).mix == dict.fromkeys("abc", 0.33)


def test_audit_holds_the_set_to_the_mix(lab, pools):
    lab.build(*pools, mix={"math": 0.75, "code": 0.25}, keep=16)
    record = lab.provenance()
    record["recipe"]["mix"] = {"math": 0.5, "code": 0.5}
    (lab.out / "provenance.json").write_text(json.dumps(record))
    assert "has 4 prompts of code, but the mix gives it 8" in str(passband.audit(lab.out))


def test_batch_jobs_hold_the_mix_and_each_pools_limit(tmp_path):
    cluster = Cluster(tmp_path)
    code = f"{cluster.add_pool('code', problems(60, 1000))}::max_tokens=200"
    settings = {"mix": {"pool": 0.5, "code": 0.5}, "keep": 20, "max_tokens": 100}
    assert {request["body"]["max_tokens"] for request in cluster.wanted(cluster.pool, code, **settings)} == {
        100,
        200,
    }
    assert domains(cluster.finish(cluster.pool, code, **settings).prompts) == {"pool": 10, "code": 10}
    assert len(cluster.jobs) <= 8 and passband.audit(cluster.out)
