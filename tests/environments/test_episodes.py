import asyncio
import random
import subprocess
import threading
from collections import Counter

import pytest

import passband
from passband.environments import EpisodeOver
from passband.errors import PassbandError
from passband.types import USABLE
from testbed import shop
from testbed.shop import Shop
from tests.building.lab import write_rows

NAME = "testbed.shop:Shop"


def episodes(lab):
    with passband.Folder(lab.out) as folder:
        return {row["shelf"]: folder.stored(row) for bucket in USABLE for row in folder.rows(bucket)}


def test_tasks_that_differ_only_in_their_columns_are_each_measured_once(store):
    rows = shop.tasks([0, 0.5, 0.5, 1] * 3)
    built = store.build([*rows, rows[0]], environment=Shop())
    assert [row["reason"] for row in store.bucket("removed")] == ["duplicate"]
    assert {row["rate"] for row in store.bucket("prompts")} == {0.5}
    assert [row["shelf"] for row in store.bucket("never_solved") if not row["rate"]] == [0, 4, 8]
    assert (
        built.cost.rollouts == 72 and len({turn.seeds for turn in store.turns()}) == len(store.turns()) == 144
    )
    assert passband.audit(store.out)

    ids = {row["shelf"]: row["id"] for row in store.bucket("always_solved")}
    assert store.build(rows[::-1], environment=Shop()).cost.rollouts == 0
    assert ids == {row["shelf"]: row["id"] for row in store.bucket("always_solved")}


def test_the_ledger_holds_an_episodes_transcript_reward_tokens_and_stop_reason(store):
    store.build(environment=NAME)
    episode = episodes(store)[3][0]
    assert [message["role"] for message in episode.messages] == ["assistant", "tool", "assistant"]
    assert episode.episode.opening == [{"role": "user", "content": shop.PROMPT}]
    assert episode.episode.tools == shop.TOOLS and episode.text == episode.messages[-1]["content"]
    assert (episode.reward, episode.stop) == (1, "done")
    assert episode.tokens == sum(tokens for _, tokens, _ in episode.episode.replies) > 8
    assert store.provenance()["environment"]["version"] == "1"


def test_episodes_are_reused_while_the_version_and_the_tasks_state_stay(store):
    rows, environment = shop.tasks([0.5] * 4), Shop()
    store.build(rows, environment=environment)
    assert store.build(rows, environment=NAME, episodes_in_flight=3).cost.rollouts == 0
    rows[0]["rate"] = 0.6
    assert store.build(rows, environment=environment).cost.rollouts == 6
    environment.version = "2"
    assert store.build(rows, environment=environment).cost.rollouts == 24


def test_columns_that_look_like_a_gold_or_an_id_still_reach_the_environment(store):
    seen = []

    class Reading(Shop):
        async def run(self, task, chat):
            seen.append((task.text, task.columns))
            return await super().run(task, chat)

    extra = {"answer": "So #### 4", "question": "Why?", "choices": ["a", "b"], "tests": ["assert f(1) == 2"]}
    rows = [
        row | extra | {"question": f"Why {i}?", "task_id": f"t{i}"}
        for i, row in enumerate(shop.tasks([0.5] * 3))
    ]
    store.build(rows, environment=Reading())
    assert (shop.PROMPT, {name: value for name, value in rows[0].items() if name != "prompt"}) in seen


def test_a_crash_is_played_again_and_its_turns_are_not_drawn_again(store, tmp_path):
    plays = Counter()

    class Flaky(Shop):
        async def stock(self, task, chat):
            plays[chat.seed] += 1
            if task.columns["shelf"] == 1 or plays[chat.seed] == 1:
                raise KeyError("aisle")
            return await super().stock(task, chat)

    Flaky.__name__ = "Shop"
    store.build(environment=Flaky())
    (lost,) = store.bucket("removed")
    assert (lost["shelf"], lost["reason"]) == (1, "environment_error") and "KeyError: 'aisle'" in lost[
        "detail"
    ]
    assert len({turn.seeds for turn in store.turns()}) == len(store.turns())
    flaky = episodes(store)
    assert store.build(environment=Shop()).cost.rollouts == 6
    store.out = tmp_path / "sound"
    store.build(environment=Shop())
    assert flaky.items() <= episodes(store).items()


@pytest.mark.parametrize("blocks", [False, True])
def test_an_episode_that_hangs_is_a_missing_observation(store, blocks):
    release, hung = threading.Event(), []

    class Hanging(Shop):
        async def stock(self, task, chat):
            if not hung:
                hung.append(task.id)
                release.wait() if blocks else await asyncio.Event().wait()
            return await super().stock(task, chat)

    try:
        store.build(shop.tasks([1, 0.5, 0.5]), environment=Hanging(), episode_timeout=1)
    finally:
        release.set()
    assert not store.bucket("removed") and [e.reward for e in episodes(store)[0]] == [1] * 6


@pytest.mark.parametrize(
    ("result", "said"), [(None, "returned None"), (float("nan"), "returned nan"), ("1", "'1'")]
)
def test_an_environment_that_always_fails_stops_the_build(store, result, said):
    class Broken(Shop):
        async def run(self, task, chat):
            await chat(task.prompt)
            return result

    with pytest.raises(PassbandError, match=f"the environment fails on most prompts.*{said}"):
        store.build(environment=Broken())


def test_the_limit_on_turns_ends_an_episode_which_may_still_be_rewarded(store):
    class Endless(Shop):
        async def run(self, task, chat):
            try:
                while True:
                    await chat(task.prompt)
            except EpisodeOver:
                if task.columns["shelf"]:
                    return chat.seed % 2
                raise

    store.build(shop.tasks([1, 1]), environment=Endless(), max_turns=3)
    stored = episodes(store)
    assert {(e.reward, e.stop, len(e.episode.replies)) for e in stored[0]} == {(0, "max_turns", 3)}
    assert [row["shelf"] for row in store.bucket("prompts")] == [1]


def test_a_context_that_fills_ends_the_episode_but_a_first_turn_that_is_too_long_sets_the_task_aside(store):
    class Wordy(Shop):
        async def stock(self, task, chat):
            return await super().stock(task, chat) + " ." * 5000 * (task.columns["shelf"] == 0)

    store.server.context, rows = 500, shop.tasks([1, 1, 0.5, 0.5])
    rows[1]["prompt"] *= 200
    store.build(rows, environment=Wordy())
    assert {(e.reward, e.stop, e.truncated) for e in episodes(store)[0]} == {(0, "context", True)}
    assert [(row["shelf"], row["reason"]) for row in store.bucket("removed")] == [(1, "too_long")]


def test_no_more_episodes_are_in_flight_than_allowed(store):
    under_way = Counter()

    class Counting(Shop):
        async def run(self, task, chat):
            under_way["now"] += 1
            under_way["most"] = max(under_way["most"], under_way["now"])
            try:
                return await super().run(task, chat)
            finally:
                under_way["now"] -= 1

    store.build(environment=Counting(), episodes_in_flight=3)
    assert 1 < under_way["most"] <= 3


def test_keep_budget_and_from_hold_for_episodes(store, tmp_path):
    rates = [random.Random(i).choice([0, 0.5, 1]) for i in range(60)]
    store.pool = write_rows(tmp_path / "more.jsonl", shop.tasks(rates))
    built = store.build(environment=NAME, rollouts=None, keep=5, budget=400)
    assert len(store.bucket("prompts")) == 5 and built.cost.rollouts <= 400
    later = passband.build(from_=store.out, checkpoint="step-200", out=tmp_path / "later")
    assert later.provenance.environment == built.provenance.environment
    assert "new" not in later.provenance.movement.moves and passband.audit(tmp_path / "later")


def test_a_build_from_objects_is_not_repeated_without_them(store):
    store.build(environment=Shop())
    with pytest.raises(PassbandError, match="Pass environment= again"):
        passband.build(config=store.out)
    assert passband.build(config=store.out, environment=Shop()).cost.rollouts == 0


def test_the_command_resumes_after_a_kill(store, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, pathlib\nfrom testbed.shop import Shop as Base\n"
        "class Shop(Base):\n"
        "    def __init__(self, plays): self.plays = plays\n"
        "    async def stock(self, task, chat):\n"
        "        self.plays -= 1\n"
        "        if not self.plays and os.environ.get('DIE'): os.kill(os.getpid(), 9)\n"
        "        return await super().stock(task, chat)\n"
    )
    command = store.command(environment=f"{tmp_path}/mine.py:Shop", episodes_in_flight=4)
    command += ["--environment-options.plays", "40"]
    assert subprocess.run(["env", "DIE=1", *command], capture_output=True).returncode == -9
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert 32 < store.provenance()["cost"]["rollouts"] <= 72 - 32 and passband.audit(store.out)


def test_episodes_with_a_turn_from_a_server_that_had_gone_bad_are_played_again(store, tmp_path):
    rows = shop.tasks([0.5] * 40)
    store.build(rows, environment=Shop())
    sound, store.out = episodes(store), tmp_path / "again"
    turns = iter(range(10**6))
    store.server.respond = lambda *asked: "!" * 64 if 200 <= next(turns) < 260 else shop.respond(*asked)
    store.build(rows, environment=Shop(), episodes_in_flight=8)
    assert episodes(store) == sound


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"environment": "testbed.shop:Mall"}, "cannot be loaded: AttributeError"),
        ({"environment": "shop"}, "Name it as module:name"),
        ({"environment": object()}, "needs a method `async def run"),
        ({"environment": NAME, "verifier": "math"}, "Leave out --verifier"),
        ({"environment": NAME, "tools": [len]}, "Leave out --tools"),
        ({"environment": NAME, "api": "completions"}, "needs --api chat"),
        ({"environment": NAME, "environment_options": {"size": 2}}, "cannot be made"),
        ({"verifier": "environment"}, "Name the environment"),
    ],
)
def test_mistakes_are_refused_before_any_request(store, settings, said):
    with pytest.raises(PassbandError, match=said):
        store.build(**settings)
    assert not store.server.log
