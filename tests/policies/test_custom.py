import pytest

from passband.errors import PassbandError
from passband.types import Rollout
from tests.policies.driving import PROMPTS, draw, echo, expected, in_event_loop, ready


class Plain:
    def generate(self, prompt, seeds):
        return [Rollout(echo(prompt, seed)) for seed in seeds]


class Awaited:
    async def generate(self, prompt, seeds):
        return [Rollout(echo(prompt, seeds[0]))]


class Crashing:
    def generate(self, prompt, seeds):
        raise KeyError("weights")


class Wordy:
    def generate(self, prompt, seeds):
        return ["text" for _ in seeds]


@pytest.mark.parametrize("policy", [Plain(), Awaited()])
@in_event_loop
async def test_a_users_policy_may_be_plain_or_async(policy):
    async with ready(policy=policy) as engine:
        assert await draw(engine, PROMPTS, 20) == expected(PROMPTS, 20)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Crashing(), "Crashing.generate raised KeyError"),
        (Wordy(), "one Rollout per seed"),
        (7, "needs a method"),
    ],
)
@in_event_loop
async def test_a_broken_policy_is_named(policy, message):
    with pytest.raises(PassbandError, match=message):
        async with ready(policy=policy) as engine:
            await engine.generate("Hello", range(2))
