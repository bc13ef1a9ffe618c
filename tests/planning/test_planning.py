import json

import pytest

import passband
from passband.cli import main
from passband.errors import PassbandError
from passband.planning import plan
from passband.types import Rollout
from testbed.server import StandIn, uniform

RATES = {f"What is {i} + 0?": i / 39 for i in range(40)}


def respond(prompt, seed):
    """Any 16 consecutive seeds give the same outcomes, so builds with other settings see the same ones."""
    if prompt not in RATES:
        return f"Thought {seed}."
    tokens = (40, 100, 190)[int(3 * uniform("length", prompt, seed % 16))]
    answer = prompt.split()[2] if uniform(prompt, seed % 16) < RATES[prompt] else -1
    return Rollout(f"Try {seed}. \\boxed{{{answer}}}".rjust(4 * tokens, "."), tokens)


def build(out, **settings):
    pool = [{"id": text.split()[2], "prompt": text, "gold": text.split()[2]} for text in RATES]
    with StandIn(respond) as server:
        options = {"model": server.model, "checkpoint": "a", "license": "MIT", "no_eval": True}
        built = passband.build(pool, endpoint=server.url, out=out, progress=False, **options, **settings)
    return built, {json.loads(line)["id"] for line in (out / "prompts.jsonl").read_text().splitlines()}


@pytest.mark.parametrize("length", [{"passes": 2}, {"steps": 125}, {"generations": 16_100}])
def test_passes_steps_and_generations_describe_the_same_run(length):
    result = plan(prompts=1000, batch_size=16, group_size=8, **length)
    assert (result.passes, result.steps, result.generations) == (2, 125, 16_000)
    assert result.sizes[:3] == [(1, 2000), (2, 1000), (3, 667)]


@pytest.mark.parametrize("length", [{"steps": 125}, {"generations": 16_100}])
def test_a_budget_alone_plans_one_pass(length):
    assert plan(batch_size=16, **length) == plan(prompts=2000, batch_size=16)


def test_the_silent_share_at_a_given_pass_rate():
    rows = plan(prompts=10, pass_rate=0.1).group_sizes
    assert [round(row.silent["p = 0.1"], 2) for row in rows[:3]] == [0.66, 0.43, 0.19]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "--prompts"),
        ({"prompts": 10, "passes": 1, "steps": 5}, "only one"),
        ({"prompts": 10, "generations": 5}, "One step takes 512"),
        ({"prompts": 10, "max_tokens": [100]}, "needs a build folder"),
        ({"prompts": 10, "group_size": 1}, "group_size"),
    ],
)
def test_a_run_that_is_not_defined_is_refused(settings, message):
    with pytest.raises(PassbandError, match=message):
        plan(**settings)


def test_a_shorter_limit_is_foreseen_exactly_for_fixed_rollouts(tmp_path):
    long, kept = build(tmp_path / "long", rollouts=16)
    short, kept_short = build(tmp_path / "short", rollouts=16, max_tokens=130)
    (limit,) = plan(tmp_path / "long", max_tokens=[130]).limits
    assert set(limit.leave) == kept - kept_short != set()
    assert set(limit.enter) == kept_short - kept != set()
    assert limit.saved == pytest.approx(1 - short.counts.tokens / long.counts.tokens)


def test_the_command_plans_a_build(tmp_path, passband_command):
    _, kept = build(tmp_path / "run")
    result = json.loads(passband_command("plan", tmp_path / "run", "--json", "--batch-size", 4).stdout)
    assert result["generations"] == 8 * len(kept)
    assert result["tokens"] == pytest.approx(110 * result["generations"], rel=0.1)
    assert result["limits"]
    assert all(0 < limit["cut"] <= 0.5 for limit in result["limits"])
    silent = result["group_sizes"][1]["silent"]
    assert 0 < silent["the set"] < silent["all measured"]
    text = passband_command("plan", tmp_path / "run").stdout
    assert f"{len(kept)} prompts, 1 pass" in text
    assert "leaving" in text


@pytest.mark.parametrize(
    ("steps", "told"),
    [(25, "after step 25, so it lasts for the planned 25 steps."), (26, "after step 25 of 26. Instead:")],
)
def test_the_plan_says_when_a_fixed_set_runs_dry(capsys, steps, told):
    assert plan(prompts=200, batch_size=16, steps=steps).dry_after == 25
    main(["plan", "--prompts", "200", "--batch-size", "16", "--steps", str(steps)])
    printed = capsys.readouterr().out
    assert told in printed
    assert ("Curriculum.load" in printed, "208 prompts or more" in printed) == (steps > 25, steps > 25)
